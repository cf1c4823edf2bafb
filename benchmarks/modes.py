"""Frames a second, CPU a frame and frame-to-record latency, embedded and as services, on the same 720p JPEG frames."""

import contextlib
import queue
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from keelwatch.core.picture import encoded
from keelwatch.core.settings import Analysis, InForce
from keelwatch.detect.card import load_model
from keelwatch.detect.detector import Detector, working_side
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.ingest.files import FilePlayer
from keelwatch.ingest.originals import Originals
from keelwatch.ingest.run import Run
from keelwatch.runtime.embedded import Pipeline, Recorder
from keelwatch.runtime.site_store import SiteStore
from keelwatch.services.client import IngestClient
from keelwatch.services.wire_pb2 import Source
from keelwatch.simulate.seascape import Seascape, Voyage
from stack import servers
from stack.deployment import Deployment

FRAMES, CAMERAS, TIMED = 400, 4, 100
IMAGES = [encoded(pixels, ".jpg", 85) for pixels in Seascape(Voyage(seconds=5, fire_at_s=None)).frames()]
# Frames that are stamped an hour apart each get a heartbeat, and so a record to wait for.
HOUR_S = 3600


def footage(count, step_s):
    return [(n * step_s, IMAGES[n % len(IMAGES)]) for n in range(count)]


def show(mode, wall_s, cpu_s, latencies_s):
    median, worst = np.percentile(latencies_s, (50, 99)) * 1000
    parts = ", ".join(f"{name} {used / FRAMES * 1000:.1f}" for name, used in cpu_s.items())
    print(f"{mode}: {FRAMES / wall_s:.1f} frames a second; frame to record {median:.0f} ms, p99 {worst:.0f} ms")
    print(f"  CPU ms a frame: {sum(cpu_s.values()) / FRAMES * 1000:.1f} ({parts})", flush=True)


class Unobserved:
    def saw(self, *_):
        pass


def embedded(folder):
    model, store = load_model("watch"), SiteStore.open(folder / "store", create=True)
    recorder = Recorder(store.database, store.key())
    pipeline = Pipeline(Analysis(), Detector(model, OpenVinoEngine(model)), recorder, Unobserved())

    def play(frames):
        run = Run(store.key().verifier.name, "camera", InForce(), Originals(store.blobs.put))
        player = FilePlayer(run, working_side(model))
        for time_s, image in frames:
            began = time.perf_counter()
            pipeline.process(player.frame(image, time_s), run)
            recorder.flush()
            yield time.perf_counter() - began

    latencies, cpu_before = list(play(footage(TIMED, HOUR_S))), time.process_time()
    wall_s = sum(play(footage(FRAMES, 0.5)))
    show("embedded", wall_s, {"all": time.process_time() - cpu_before}, latencies)


def as_services(mode, site, postgres, processes):
    client = IngestClient(site.address, (site.folder / "site0.token").read_text().strip())
    connection = postgres.connect(database=site.name)

    def await_heartbeats(count, every_s):
        while connection.execute("SELECT count(*) FROM records WHERE kind = 'heartbeat'").fetchone()[0] < count:
            time.sleep(every_s)

    def push(sensor, frames):
        return list(client.push_frames(Source(sensor=sensor, footage="0" * 64), frames))

    latencies, feed = [], queue.Queue()
    with ThreadPoolExecutor(CAMERAS) as pool:
        pool.submit(push, "timed", iter(feed.get, None))
        for count, frame in enumerate(footage(TIMED + 20, HOUR_S), 1):
            began = time.perf_counter()
            feed.put(frame)
            await_heartbeats(count, 0.003)
            latencies.append(time.perf_counter() - began)
        feed.put(None)
        await_heartbeats(len(latencies) + 1, 0.05)
        for turn in (1, 2):  # the first lets the broker's compiler settle
            before, began = [process.cpu_s() for process in processes], time.perf_counter()
            list(pool.map(lambda n: push(f"camera {n}", footage(FRAMES // CAMERAS, 0.5)), range(CAMERAS)))
            await_heartbeats(len(latencies) + 1 + 2 * CAMERAS * turn, 0.05)
    wall_s = time.perf_counter() - began
    show(mode, wall_s, {p.name: p.cpu_s() - then for p, then in zip(processes, before, strict=True)}, latencies[20:])


def main(modes):
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # or the servers would outlive us
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as running:
        folder = Path(scratch)
        folder.chmod(0o711)
        embedded(folder)
        kafka, postgres = servers.kafka(folder, servers.free_port()), servers.Postgres(folder, servers.free_port())
        for server in (kafka, postgres):
            running.callback(server.start().kill)
            server.wait()
        port = servers.free_port()
        for name, settings in (("inprocess", {}), ("triton", {"triton": {"url": f"{servers.HOST}:{port}"}})):
            if name not in modes:
                continue
            site = Deployment(folder / name, name, kafka, postgres, ["bench/site"], **settings)
            running.callback(site.kill)
            if settings:
                site.command("triton-models", "--backend", "python", "--out", folder / "models")
                site.services["triton"] = servers.triton(folder, folder / "models", port).start().wait()
            as_services(f"services, {name}", site, postgres, [*site.start().services.values(), kafka, postgres])
            site.kill()


if __name__ == "__main__":
    main(sys.argv[1:] or ("inprocess", "triton"))
