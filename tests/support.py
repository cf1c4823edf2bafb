"""Builders that several test modules share."""

import contextlib
import functools
import io
import json
import math
import operator
import sys
from dataclasses import dataclass

import av
import cv2

from keelwatch.cli.main import main
from keelwatch.core.messages_pb2 import Detection, Event, Frame, Position, Report
from keelwatch.core.settings import InForce
from keelwatch.evidence.note import SigningKey
from keelwatch.simulate.seascape import Seascape, Voyage

ORIGIN = "test/ship"
KEY = SigningKey(ORIGIN, bytes(range(32)))
COMMAND = (sys.executable, "-m", "keelwatch")


@dataclass
class Result:
    status: int
    out: str
    err: str

    def lines(self, kind=None):
        return [line for line in map(json.loads, self.out.splitlines()) if kind in (None, line.get("type"))]


def keelwatch(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    out.seek(0)
    return Result(status, out.read(), err.getvalue())


def exported_records(store, out):
    """The records of a store, which must verify."""
    assert keelwatch("log", "export", "--store", store, "--out", out).status == 0
    verified = keelwatch("log", "verify", out, "--key", keelwatch("log", "key", "--store", store).out)
    assert verified.status == 0, verified.out
    return records_in(out)


def records_in(bundle):
    return [json.loads(line) for file in bundle.glob("*/records.jsonl") for line in file.read_bytes().splitlines()]


def seascape(time_s=0.0, **voyage):
    return Seascape(Voyage(**{"size_wh": (640, 360), "haze": 0, "fire_at_s": None} | voyage)).frame(time_s)


def seen(label, xyxy, confidence=0.9, **more):
    return Detection(label=label, xyxy=xyxy, confidence=confidence, **more)


def report(step, time_s=0.0, sensor="bow", epoch=1, **what):
    at = Position(origin=ORIGIN, sensor=sensor, epoch=epoch, step=step, time_s=time_s, observed_at_us=int(time_s * 1e6))
    return Report(at=at, settings="s", **what)


def frames(script, fps=5, first_step=1, **where):
    """A report for each list of detections."""
    return [
        report(n + first_step, n / fps, frame=Frame(width=1000, height=500, detections=detections), **where)
        for n, detections in enumerate(script)
    ]


def event(sequence, kind="heartbeat", **more):
    return Event(at=report(1).at, sequence=sequence, kind=kind, **more)


def settings_of(**camera):
    return InForce(sensor=camera).json_text


def swayed(pixels, time_s):
    """As a camera on a mast sees a still scene."""
    height, width = pixels.shape[:2]
    sway = cv2.getRotationMatrix2D((width / 2, height / 2), 0.8 * math.sin(time_s * 0.9), 1.04)
    sway[:, 2] += (0.008 * width * math.sin(time_s * 0.7), 0.008 * height * math.sin(time_s * 1.3))
    return cv2.warpAffine(pixels, sway, (width, height), borderMode=cv2.BORDER_REFLECT)


def nmea(sentence):
    return f"${sentence}*{functools.reduce(operator.xor, sentence.encode()):02X}".encode()


def write_video(path, pictures, rate=10, codec="h264", stamps=None, time_base=None, options=None):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, rate)
        stream.cctx.height, stream.cctx.width = pictures[0].shape[:2]
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if time_base:
            stream.codec_context.time_base = time_base
        for n, pixels in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            if stamps:
                frame.pts, frame.time_base = stamps[n], time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
