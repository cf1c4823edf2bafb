"""Time and memory of the commands that no other benchmark runs, on a usual input and on one ten times as large."""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.timing import timed
from keelwatch.core.picture import encoded
from keelwatch.simulate.footage import write_footage
from keelwatch.simulate.seascape import Seascape, Voyage
from tests.support import nmea

with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    timed("--help", "--help")
    sea = Seascape(Voyage(size_wh=(1920, 1080), fire_at_s=None))
    pictures = [encoded(sea.frame(n), ".jpg") for n in range(10)]
    for count in (1, 10, 100):
        (folder := Path(f"stills{count}")).mkdir()
        for n in range(count):
            (folder / f"{n}.jpg").write_bytes(pictures[n % 10] + b"%d" % n)  # each is stored, as each differs
        timed(f"scan {count} 1080p pictures", "scan", folder, "--json", "--store", f"store{count}")
    for count in (1, 10):
        timed(f"dehaze {count} 1080p pictures", "dehaze", *Path(f"stills{count}").iterdir(), "--out", f"clear{count}")
    for seconds in (3, 30):
        write_footage(Path("clip.mp4"), Voyage(seconds=seconds, fire_at_s=2))
        timed(f"scan --fps all, {seconds * 10} 720p frames", "scan", "clip.mp4", "--fps", "all", "--json")
        timed(f"model frames, {seconds} s of video", "model", "frames", "clip.mp4", "--out", f"frames{seconds}")
    for count in (10, 100):
        folder = Path(f"stills{count}")
        (folder / "classes.txt").write_text("vessel\n")
        for n in range(count):
            (folder / f"{n}.txt").write_text("0 0.5 0.55 0.46 0.22\n")
        timed(f"model evaluate, {count} pictures", "model", "evaluate", folder)
    for count in (10, 100):
        grids = [Path(f"grid{n}.csv") for n in range(count)]
        for grid in grids:
            grid.write_text((",".join(["21.5"] * 640) + "\n") * 512)
        timed(f"hold read, {count} grids of 640 x 512", "hold", "read", *grids)
    for count in (10_000, 100_000):
        Path("log.nmea").write_bytes((nmea("GPRMC,120000,A,5000.000,N,00800.000,W,9.0,90,020127,,,A") + b"\n") * count)
        timed(f"nmea, {count:,} sentences", "nmea", "log.nmea", "--json")
    for count in (16, 160):
        camera = {"url": "rtsp://192.0.2.1/stream", "zones": {"hatch": {"box": [0, 0, 0.5, 0.5]}}}
        Path("site.yaml").write_text(json.dumps({"cameras": {f"camera {n}": camera for n in range(count)}}))
        timed(f"check --file-only, {count} cameras", "check", "--file-only")
