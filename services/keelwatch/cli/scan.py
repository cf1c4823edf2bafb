"""keelwatch scan"""

import sys
import time
from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path

from keelwatch.cli.output import Exit, counted, say
from keelwatch.cli.scan_observer import Watcher
from keelwatch.core.settings import Analysis, InForce, SensorSettings
from keelwatch.detect.card import DEFAULT_MODELS, load_model
from keelwatch.detect.detector import Detector
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.ingest.folders import VIDEO_SUFFIXES, expand
from keelwatch.report.geojson import write_features
from keelwatch.report.scan_report import ScanReport
from keelwatch.report.tally import Tally
from keelwatch.runtime.models import describe_model
from keelwatch.runtime.scan import scan as scan_files
from keelwatch.runtime.site_store import SiteStore

_MOST_LISTED = 20


def chosen_detector(options: Namespace, *, expect_one_shape: bool = False) -> Detector:
    model = load_model(options.model or DEFAULT_MODELS[options.sensor])
    return Detector(model, OpenVinoEngine(model, expect_one_shape=expect_one_shape))


def scan(options: Namespace, notice: str = "") -> Exit:
    began = time.monotonic()
    sensor = SensorSettings(kind=options.sensor, fps=options.fps, far=options.far)
    analysis = Analysis(dehaze=options.dehaze, min_confidence=options.min_confidence)
    paths = expand(options.paths, avoid=filter(None, (options.store, options.report)))
    detector = chosen_detector(options, expect_one_shape=_starts_with_one_shape(paths, sensor))
    settings = InForce(sensor=sensor, analysis=analysis, model=describe_model(detector.model))
    store = SiteStore.open(options.store, create=True)
    report = None
    if options.report or not options.json:
        report = ScanReport(options.report or store.folder / "reports" / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
    with Watcher(len(paths), report, json=options.json, progress=sys.stderr.isatty() and not options.json) as watcher:
        records = scan_files(paths, settings, detector, store, watcher)

    tally, written = watcher.tally, [("Store", store.folder)]
    if report:
        key = store.key().verifier
        written.append(
            ("Report", report.write(tally=tally, records=records, model=detector.model, key=key, notice=notice))
        )
    if geojson := options.geojson or (report and watcher.features and report.folder / "ships.geojson"):
        write_features(geojson, watcher.features)
        written.append(("GeoJSON", geojson))
    _summarise(tally, records, time.monotonic() - began, written, aside=options.json)
    store.database.close()
    return Exit.BAD_INPUT if tally.failed else Exit.OK


def _starts_with_one_shape(paths: list[Path], sensor: SensorSettings) -> bool:
    """Whether the first file is a video whose frames each get one view. A still, `far` and tiling use more shapes."""
    if sensor.far or sensor.kind == "satellite":
        return False
    return bool(paths) and paths[0].suffix.lower() in VIDEO_SUFFIXES


def _summarise(tally: Tally, records: int, elapsed_s: float, written: list[tuple[str, Path]], *, aside: bool) -> None:
    lines = [f"{file.source}: {file.incident_titles()}" for file in tally.files if file.incidents and not aside]
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"… and {len(lines) - _MOST_LISTED} more files with incidents"]
    lines.append(
        f"{counted(len(tally.files), 'file')}, {counted(tally.frames, 'frame')} in {elapsed_s:.1f} s: "
        f"{counted(tally.incidents, 'incident')}, {counted(tally.vessels, 'vessel')}, "
        f"{counted(records, 'signed record')}."
    )
    if tally.failed:
        lines.append(f"{counted(tally.failed, 'file')} could not be read in full; each is named above.")
    if tally.vessels:
        lines.append("Range is unknown, so vessels are graded on confidence and screen ratio alone.")
    for line in lines + [f"{name}: {path}" for name, path in written]:
        say(line, aside=aside)
