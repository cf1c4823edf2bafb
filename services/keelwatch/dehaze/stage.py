"""The dehaze stage. It changes only what the detector sees; evidence stays the camera's own."""

from dataclasses import replace

import numpy as np

from keelwatch.core.arrays import Pixels
from keelwatch.core.messages_pb2 import VISIBLE, Frame
from keelwatch.core.picture import Picture
from keelwatch.core.settings import DehazeMode
from keelwatch.dehaze.temporal import HazeFilter
from keelwatch.dehaze.veil import Veil, estimate, recover

_CLEAR, _HAZY = 0.06, 0.14
"""In auto mode, dehazing fades in between these, so that a frame at the threshold does not flicker."""


def strength(haze: float, mode: DehazeMode) -> float:
    return 1.0 if mode == "on" else float(np.clip((haze - _CLEAR) / (_HAZY - _CLEAR), 0, 1))


def dehazed(pixels: Pixels, mode: DehazeMode = "auto") -> Pixels:
    """A clear picture comes back as the very same array."""
    return lifted(pixels, _to_lift(estimate(pixels, _least_haze(mode)), mode))


def lifted(pixels: Pixels, veil: Veil | None) -> Pixels:
    return recover(pixels, veil.passed, veil.light) if veil else pixels


def _least_haze(mode: DehazeMode) -> float:
    return 0 if mode == "on" else _CLEAR


def _to_lift(veil: Veil, mode: DehazeMode) -> Veil | None:
    if veil.haze <= _least_haze(mode):
        return None
    return replace(veil, passed=1 + strength(veil.haze, mode) * (veil.passed - 1))


class Dehaze:
    def __init__(self, mode: DehazeMode) -> None:
        self._mode = mode
        self._filters: dict[tuple[str, str], HazeFilter] = {}

    def applies(self, frame: Frame) -> bool:
        """The prior is about daylight: it has no meaning for heat or radar. Indoors, haze is smoke."""
        return self._mode == "on" or (self._mode == "auto" and frame.modality == VISIBLE and not frame.indoor)

    def process(self, picture: Picture) -> Picture:
        if (veil := self.measure(picture)) and isinstance(picture.pixels, np.ndarray):
            return Picture(picture.report, lifted(picture.pixels, veil))
        return picture

    def measure(self, picture: Picture) -> Veil | None:
        """What is to be lifted from it, if anything."""
        report, pixels = picture.report, picture.pixels
        sensor = (report.at.origin, report.at.sensor)
        if report.WhichOneof("what") in ("start", "end"):
            self._filters.pop(sensor, None)
        if not self.applies(report.frame) or not isinstance(pixels, np.ndarray):
            return None
        if report.HasField("still"):
            veil = estimate(pixels, _least_haze(self._mode))
        else:
            if sensor not in self._filters:
                self._filters[sensor] = HazeFilter(_least_haze(self._mode))
            veil = self._filters[sensor].update_estimate(pixels, report.at.time_s)
        to_lift = _to_lift(veil, self._mode)
        report.frame.haze, report.frame.dehazed = veil.haze, to_lift is not None
        return to_lift
