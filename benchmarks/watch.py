"""How well the live watch does, on real footage and rendered scenes: `python -m benchmarks.watch [PART...]`."""

import contextlib
import json
import math
import os
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from keelwatch.core.messages_pb2 import Frame
from keelwatch.core.picture import Picture, shrunk
from keelwatch.core.settings import Analysis, Mounting
from keelwatch.dehaze.stage import Dehaze
from keelwatch.detect.card import load_model
from keelwatch.detect.detector import Detector
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.dri.stage import Dri
from keelwatch.incidents.stage import Incidents
from keelwatch.ingest.horizon import find_horizon
from keelwatch.ingest.live_decoding import decoded
from keelwatch.ingest.reel import Piece, Reel
from keelwatch.ingest.stills import read_still
from keelwatch.ingest.video import Sampler
from keelwatch.runtime.models import Look
from keelwatch.simulate.lookout import Lookout, Ship
from stack.cameras import Footage, Publisher, WebhookReceiver, mediamtx
from stack.watch import RunningWatch
from tests.support import report, settings_of, swayed

DATA = Path(os.environ["KEELWATCH_DATA"])
BLAZES = ("fire", "smoke", "vessel_fire")


class Stages:
    def __init__(self):
        self._look = Look({"visible": load_model("watch")}, lambda m: Detector(m, OpenVinoEngine(m, 1)), Analysis())

    def watch(self, shots, **camera):
        """Each report and its events, for shots of time, pixels and further facts of the frame."""
        dehaze, dri, incidents = Dehaze("auto"), Dri(Analysis()), Incidents(Analysis())
        self._look.process(Picture(report(1, start={})))
        for step, (time_s, pixels, facts) in enumerate(shots, 1):
            frame = Frame(width=pixels.shape[1], height=pixels.shape[0], **facts)
            one = report(step, time_s, frame=frame, settings_json=settings_of(**camera))
            (tracked,) = dri.process(self._look.process(dehaze.process(Picture(one, pixels))))
            yield tracked, incidents.process(tracked)


def clips():
    """Each clip is played once over RTSP, in real time, to a running watch with the default settings."""
    for clip in json.loads((DATA / "clips/clips.json").read_text()):
        with av.open(DATA / "clips" / clip["file"]) as file, contextlib.ExitStack() as running:
            film = Footage(
                (f.to_ndarray(format="rgb24") for f in file.decode(video=0)), file.streams.video[0].average_rate
            )
            folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
            running.callback((server := mediamtx(folder).start().wait()).kill)
            crew, camera = (
                running.enter_context(contextlib.closing(WebhookReceiver())),
                Publisher(server, "open", film, loop=False),
            )
            site = RunningWatch(
                folder, cameras={"c": {"url": camera.url()}}, alerts={"crew": {"webhook": {"url": crew.url}}}
            )
            running.callback(site.start().kill)
            camera.start()
            time.sleep(len(film.packets) / float(film.fps) + 1)
            told = [(at - camera.began, json.loads(body)) for at, _, body in crew.received]
            story = [f"{a['kind']} at {at:.1f} s" for at, a in told if a["kind"] in BLAZES and a["targets"]]
            plain = clip.get("flame_plain_at_s", "no time")
            print(f"{clip['file']}: flame plain at {plain}; told of {story or 'nothing'}")


def stills():
    """Each calm picture for 20 s with a slight sway, through H.264, at the default 2 frames a second."""
    stages, alarms = Stages(), []
    paths = sorted(path for name in ("no-fire", "shore-cameras") for path in (DATA / "val" / name).glob("images/*"))
    for path in paths:
        pixels, reel = shrunk(read_still(path), 640), Reel()
        film, reel.codec = Footage((swayed(pixels, n / 2) for n in range(40)), 2), "h264"
        pieces = (Piece(packet.pts * 500_000, packet.is_keyframe, bytes(packet)) for packet in film.packets)
        shots = ((shot.time_s, shot.pixels, {}) for shot in decoded(pieces, reel, Sampler(2), 640))
        if any(event.incident for _, events in stages.watch(shots, role="deck") for event in events):
            alarms.append(path.name)
    print(f"{len(alarms)} of {len(paths)} calm pictures raised an incident: {alarms}")


def ranges():
    """The real detector, on a camera 30 m up that rolls 5 degrees and pitches 2."""
    stages = Stages()
    for fov_deg in (40, 60):
        mounting = Mounting(height_m=30, fov_deg=fov_deg)
        scene = Lookout(mounting, (1280, 720))
        for ship in (Ship(250, -8, 60), Ship(500, 12), Ship(750, -3), Ship(1000, 10), Ship(1000, -12, 200)):
            times = np.arange(0, 12, 0.5)
            pictures = [scene.frame([ship], 5 * math.sin(t * math.pi / 6), 2 * math.sin(t), t)[0] for t in times]
            facts = ({"horizon": find_horizon(pixels, mounting), "far": True} for pixels in pictures)
            reports = stages.watch(zip(times, pictures, facts, strict=True), role="lookout", mounting=mounting)
            seen = [max(r.frame.tracks, key=lambda t: t.confidence).sighting for r, _ in reports if r.frame.tracks]
            errors = np.array([sighting.range_m / ship.range_m - 1 for sighting in seen] or [np.nan])
            bounded = sum(sighting.nearest_m <= ship.range_m <= sighting.farthest_m for sighting in seen)
            print(
                f"{fov_deg} degrees, {ship.length_m} m ship at {ship.range_m} m: "
                f"ranged in {len(seen)} of {len(times)} frames, "
                f"median error {np.median(errors):+.1%}, worst {np.abs(errors).max():.1%}, {bounded} within the bounds"
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("clips", "stills", "ranges"):
        {"clips": clips, "stills": stills, "ranges": ranges}[part]()
