"""Keelwatch and each peer in turn, on one core and the same inputs: `python -m benchmarks.peers [PART...]`.

The parts are pipeline, dehazing, grading and sizes. Set MODEL to a shipped name or an absolute path to scan with it.
"""

import functools
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks import textbook
from keelwatch.core.grading import Grading
from keelwatch.dehaze.stage import dehazed
from keelwatch.dri.fuzzy import grader_for
from keelwatch.simulate.footage import write_footage
from keelwatch.simulate.seascape import Seascape, Voyage
from stack.deployment import KEELWATCH

ROUNDS, SHORT, LONG = 3, 20, 220
CORES = os.sched_getaffinity(0)
MODEL = os.environ.get("MODEL")


def cpu_ms(work, items):
    """For each item, once the first has warmed it up."""
    items = iter(items)
    work(next(items))
    began = time.process_time()
    return 1000 / sum(1 for _ in map(work, items)) * (time.process_time() - began)


def compare(title, ours, **peers):
    """Each measure is taken in turn, several times over, so that a busy spell falls on all alike."""
    ours_ms, *peers_ms = np.median([[measure() for measure in (ours, *peers.values())] for _ in range(ROUNDS)], axis=0)
    for name, peer_ms in zip(peers, peers_ms, strict=True):
        print(f"{title}: {ours_ms:.3g} CPU ms; {name}: {peer_ms:.4g}; {peer_ms / ours_ms:,.2f} times", flush=True)


def write_clips(size_wh):
    """Return a short clip without a fire, and a long one whose second half has one."""
    paths = [Path(f"{size_wh[1]}p-{count}.mp4") for count in (SHORT, LONG)]
    write_footage(paths[0], Voyage(size_wh, seconds=SHORT / 10, fire_at_s=None))
    write_footage(paths[1], Voyage(size_wh, seconds=LONG / 10, fire_at_s=LONG / 20))
    return paths


def measure_scan_s(clip, cores):
    """Return the CPU time of the whole command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = ["taskset", "-c", ",".join(map(str, cores)), *KEELWATCH, "scan", clip, "--fps", "all", "--json"]
    if MODEL:
        command += ["--model", MODEL]
    subprocess.run(command, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def measure_scan_ms(clips, cores):
    """The difference between a long clip and a short one, which leaves the start-up out, as it is for the peers."""
    short_s, long_s = (measure_scan_s(clip, cores) for clip in clips)
    return (long_s - short_s) / (LONG - SHORT) * 1000


@functools.cache
def build_small_peer():
    """Return YOLOv10n INT8, calibrated on simulated frames."""
    seascape = Seascape(Voyage(textbook.SEEN_WH))
    return textbook.yolo_in_eight_bits(Path.cwd(), [seascape.frame(time_s) for time_s in range(4)])


def compare_scan(clips, height, **other_peers):
    """Compare `scan` with decoding and YOLOv10n, over the same frames of the long clip."""
    measure_scan_s(clips[0], CORES)  # makes the store, and fills any cache
    small_peer = build_small_peer()

    def measure_peer_ms():
        return cpu_ms(small_peer, itertools.islice(textbook.frames(clips[1], textbook.SEEN_WH[0]), SHORT - 1, None))

    compare(
        f"scan --fps all, a hazy {height}p frame",
        lambda: measure_scan_ms(clips, os.sched_getaffinity(0)),
        **{"decoding and YOLOv10n INT8": measure_peer_ms},
        **other_peers,
    )


def pipeline():
    clips = write_clips((1280, 720))
    medium, grade = textbook.untrained_yolo("yolov10m", Path.cwd()), textbook.control_system()

    def papers_way(pixels):
        medium.predict(textbook.dark_channel_dehazed(pixels), imgsz=textbook.INPUT_HW, verbose=False)
        grade(0.8, 0.05, 450)

    def measure_papers_way_ms():
        return cpu_ms(papers_way, itertools.islice(textbook.frames(clips[1]), 5))

    compare_scan(clips, 720, **{"the papers' way": measure_papers_way_ms})
    print(f"  on {len(CORES)} cores: {measure_scan_ms(clips, CORES):.1f} CPU ms")


def compare_sizes():
    """Run only when named, as rendering the 4K clip takes minutes."""
    for size_wh in ((640, 360), (1920, 1080), (3840, 2160)):
        compare_scan(write_clips(size_wh), size_wh[1])


def dehazing():
    frame = Seascape(Voyage(size_wh=(1920, 1080))).frame(0)
    compare(
        "dehazing a 1080p frame",
        lambda: cpu_ms(dehazed, [frame] * 50),
        textbook=lambda: cpu_ms(textbook.dark_channel_dehazed, [frame] * 4),
    )


def grading():
    inputs = np.random.default_rng(0).random((1000, 3)) * (1, 0.2, 1000)
    grader, grade = grader_for(Grading()), textbook.control_system()
    compare(
        "grading a vessel, in batches of 1,000",
        lambda: cpu_ms(grader.evaluate, [inputs] * 200) / len(inputs),
        **{"scikit-fuzzy": lambda: cpu_ms(lambda row: grade(*row), inputs[:30])},
    )


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(CORES)})
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in sys.argv[1:] or ("pipeline", "dehazing", "grading"):
            {"pipeline": pipeline, "dehazing": dehazing, "grading": grading, "sizes": compare_sizes}[part]()
