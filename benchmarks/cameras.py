"""`keelwatch run` on many 720p deck cameras at 15 frames a second: `python -m benchmarks.cameras [COUNT [SECONDS]]`."""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from keelwatch.simulate.seascape import Seascape, Voyage
from stack.cameras import Footage, Publisher, mediamtx
from stack.watch import RunningWatch

SETTLING_S = 15


def main(count=16, seconds=60):
    film = Footage(Seascape(Voyage(seconds=8, fps=15, fire_at_s=None)).frames(), 15)
    with contextlib.ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        running.callback((server := mediamtx(folder).start().wait()).kill)
        running.callback((camera := Publisher(server, "open", film).start()).stop)
        # All read one stream, so their frames come due at the same instant, which is the worst case. It loops.
        cameras = {f"deck {n}": {"url": camera.url(), "frozen_s": 86400} for n in range(count)}
        site = RunningWatch(folder, cameras=cameras, analysis={"heartbeat_s": 1})
        running.callback(site.start().kill)
        time.sleep(SETTLING_S)
        first = seen = len(site.records())
        began, cpu_before, latencies, peak_mb = time.monotonic(), site.cpu_s(), [], 0
        while time.monotonic() - began < seconds:
            times = site.query("SELECT observed_at_us FROM records WHERE position >= ?", seen)
            latencies += [time.time() - at_us / 1e6 for at_us in times]
            seen, peak_mb = seen + len(times), max(peak_mb, site.memory_mb())
            time.sleep(0.03)
        cores = (site.cpu_s() - cpu_before) / seconds
        records = list(map(json.loads, site.query("SELECT leaf FROM records WHERE position >= ?", first)))
    analysed, skipped = (
        sum(r["body"]["frames"] for r in records if r["kind"] == kind and r["sensor"] in cameras)
        for kind in ("heartbeat", "gap")
    )
    median, worst = np.percentile(latencies, (50, 99))
    kbit_s = sum(packet.size for packet in film.packets) / 1000
    print(
        f"{count} cameras of {kbit_s:.0f} kbit/s for {seconds} s: {analysed} frames analysed, {skipped} skipped; "
        f"frame to record {median:.2f} s, p99 {worst:.2f} s; {peak_mb:.0f} MB; {cores:.2f} cores"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
