"""keelwatch demo: the real commands, one after another, or a simulated fleet."""

import shlex
from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path

from keelwatch.cli import log_store, log_verify
from keelwatch.cli.arguments import parser
from keelwatch.cli.output import Exit, say
from keelwatch.cli.scan import scan
from keelwatch.runtime.site_store import SiteStore
from keelwatch.simulate.footage import write_footage
from keelwatch.simulate.seascape import Voyage

_NOTICE = "This footage is simulated. The detections, the incident and the signed records come from the real pipeline."


def demo(options: Namespace) -> Exit:
    folder = options.out / f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
    folder.mkdir(parents=True, exist_ok=True)
    return _scan(folder, options) if options.footage or options.scan else _fleet(folder, options)


def _fleet(folder: Path, options: Namespace) -> Exit:
    from keelwatch.cli.demo_fleet import sail  # noqa: PLC0415 - the servers are slow to import

    shore, trust = sail(folder, options)
    log_store.export(_shown("log", "export", "--shore", shore, "--out", bundle := folder / "bundle.zip"))
    status = log_verify.verify(_shown("log", "verify", bundle, "--trust", trust))
    return Exit.OK if status == Exit.PARTIAL else status  # a clip may have been on its way still


def _scan(folder: Path, options: Namespace) -> Exit:
    store, bundle, footage = folder / "store", folder / "bundle.zip", options.footage
    if not footage:
        footage, voyage = folder / "simulated.mp4", Voyage()
        say(f"Rendering simulated footage: a ship crosses in haze, and a fire breaks out after {voyage.fire_at_s} s.")
        write_footage(footage, voyage)
    scanned = scan(_shown("scan", footage, "--store", store, "--report", folder), "" if options.footage else _NOTICE)
    log_store.export(_shown("log", "export", "--store", store, "--out", bundle))
    key = SiteStore.open(store, create=False).key().verifier
    return log_verify.verify(_shown("log", "verify", bundle, "--key", key)) or scanned


def _shown(*words: object) -> Namespace:
    say()
    say(f"$ keelwatch {shlex.join(map(str, words))}")
    return parser().parse_args(list(map(str, words)))
