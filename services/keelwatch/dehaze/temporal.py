"""Smooths one camera's haze estimate over time, so that the dehazed video does not flicker."""

from dataclasses import dataclass

import cv2
import numpy as np

from keelwatch.core.arrays import Pixels
from keelwatch.dehaze.veil import Veil, estimate

_TIME_CONSTANT_S = 3.0
_SCENE_CUT_HAZE_CHANGE = 0.2
"""A larger change is another scene, such as after a pan or the lights going out, and is not smoothed."""
_MEASUREMENT_INTERVAL_S = 0.44
"""Short against `_TIME_CONSTANT_S`, and below the frame interval at 2 frames a second."""
_SAMPLE_GRID_WH = (16, 9)
_MAX_MEAN_SAMPLE_CHANGE = 6
"""In 8-bit levels. A view that has changed by more is measured again at once."""


@dataclass(frozen=True)
class _Measurement:
    """One frame's own estimate, with a grid of its pixels."""

    time_s: float
    samples: Pixels
    veil: Veil

    def is_valid_for(self, samples: Pixels, time_s: float) -> bool:
        if abs(time_s - self.time_s) >= _MEASUREMENT_INTERVAL_S:
            return False
        return cv2.norm(samples, self.samples, cv2.NORM_L1) <= _MAX_MEAN_SAMPLE_CHANGE * samples.size


class HazeFilter:
    """A first-order low-pass filter. Its input is measured about twice a second, and whenever the view changes."""

    def __init__(self, min_haze: float) -> None:
        self._min_haze = min_haze
        self._measurement: _Measurement | None = None
        self._smoothed: Veil | None = None
        self._time_s = 0.0

    def update_estimate(self, pixels: Pixels, time_s: float) -> Veil:
        """Take the camera's next frame, and return the smoothed estimate for it."""
        samples = np.asarray(cv2.resize(pixels, _SAMPLE_GRID_WH, interpolation=cv2.INTER_LINEAR), np.uint8)
        if self._measurement is None or not self._measurement.is_valid_for(samples, time_s):
            self._measurement = _Measurement(time_s, samples, estimate(pixels, self._min_haze))
        measured = self._measurement.veil
        if self._smoothed is None or abs(measured.haze - self._smoothed.haze) > _SCENE_CUT_HAZE_CHANGE:
            self._smoothed = measured
        else:
            elapsed_s = abs(time_s - self._time_s)
            self._smoothed = self._smoothed.towards(measured, elapsed_s / (elapsed_s + _TIME_CONSTANT_S))
        self._time_s = time_s
        return self._smoothed
