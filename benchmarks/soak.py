"""Memory must stay flat while cameras drop, fall silent and return: `python -m benchmarks.soak [MINUTES]`."""

import contextlib
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from stack.cameras import Publisher, WebhookReceiver, mediamtx
from stack.watch import RunningWatch
from tests.support import exported_records
from tests.watch.support import footage

MOST_GROWTH_MB = 20


def main(minutes):
    chance, films = random.Random(0), [footage(), footage("hevc", ship=False), footage(fire_at_s=-5)]
    with contextlib.ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        running.callback((server := mediamtx(folder).start().wait()).kill)
        crew = running.enter_context(contextlib.closing(WebhookReceiver()))
        cameras = [Publisher(server, f"open{n}", film).start() for n, film in enumerate(films)]
        for camera in cameras:
            running.callback(camera.stop)
        settings = {f"camera {n}": {"url": camera.url(), "fps": 1} for n, camera in enumerate(cameras)}
        site = RunningWatch(folder, cameras=settings, alerts={"crew": {"webhook": {"url": crew.url}}})
        running.callback(site.start().kill)
        samples, outages, ends_at = [], 0, time.monotonic() + 60 * minutes
        while time.monotonic() < ends_at:
            camera, unplug = chance.choice(cameras), chance.random() < 0.6
            camera.silent, outages = True, outages + 1
            if unplug:
                camera.stop()
            time.sleep(chance.uniform(1, 25))
            camera.silent = False
            if unplug:
                camera.start()
            time.sleep(chance.uniform(2, 10))
            samples.append(
                (site.memory_mb(), *(len(list(Path(f"/proc/{site.pid}/{d}").iterdir())) for d in ("fd", "task")))
            )
        status, records = site.stop(), exported_records(site.store, folder / "bundle")
        fires = sum(r["kind"] == "incident.opened" and r["body"]["kind"] != "sensor_fault" for r in records)
        quarters = [np.median(part, axis=0) for part in np.array_split(np.array(samples), 4)]
        print(f"{outages} outages, {len(records)} records, {fires} fire incident(s), exit status {status}")
        print(
            "\n".join(
                "Quarter {}: {:.0f} MB, {:.0f} files, {:.0f} threads".format(n, *q) for n, q in enumerate(quarters, 1)
            )
        )
        return status or fires != 1 or quarters[3][0] - quarters[1][0] > MOST_GROWTH_MB


if __name__ == "__main__":
    sys.exit(int(main(float(sys.argv[1]) if sys.argv[1:] else 30)))
