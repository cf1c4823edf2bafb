"""How haze lies over a picture, as a small network tells it, and how to lift it.

A hazy picture is I = J t + A (1 - t), for a scene J, transmission t and airlight A.
"""

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.dehaze.prior import Air, measure_air, thumbnail

NETWORK = Path(__file__).with_name("veil.onnx")
"""Trained by `benchmarks/fit_dehazing.py`."""
CLUE_SIDE, MAP_SIDE = 32, 8
"""The map of transmission is too coarse to follow an outline, so it makes no halo and cannot pick out a plume."""
_CELL = np.ones((5, 5), np.uint8)
_STRIP_PIXELS = 40_000
"""Few enough to stay in the processor's cache from one step to the next."""
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Veil:
    haze: float
    """As the prior measures it."""
    light: Floats
    passed: Floats

    def towards(self, other: Self, share: float) -> Veil:
        return Veil(
            self.haze + share * (other.haze - self.haze),
            self.light + share * (other.light - self.light),
            self.passed + share * (other.passed - self.passed),
        )


def clues(small: Pixels, air: Air) -> Pixels:
    """Rows x columns x 14: each cell's mean, darkest and brightest colour, its height, and the prior's estimate."""
    size = (CLUE_SIDE, CLUE_SIDE)
    planes = np.empty((*size, 14), np.uint8)
    planes[..., :3] = cv2.resize(small, size, interpolation=cv2.INTER_AREA)
    planes[..., 3:6] = cv2.resize(cv2.erode(small, _CELL), size, interpolation=cv2.INTER_NEAREST_EXACT)
    planes[..., 6:9] = cv2.resize(cv2.dilate(small, _CELL), size, interpolation=cv2.INTER_NEAREST_EXACT)
    planes[..., 9] = np.linspace(255, 0, CLUE_SIDE)[:, None]
    planes[..., 10:] = (*air.light, 255 * air.haze)
    return planes


def estimate(pixels: Pixels, least_haze: float) -> Veil:
    """A picture with no more than the least haze costs only the prior."""
    air = measure_air(small := thumbnail(pixels))
    if air.haze <= least_haze:
        return Veil(air.haze, np.array(air.light, np.float32), np.ones((MAP_SIDE, MAP_SIDE), np.float32))
    with _ONE_AT_A_TIME:
        _network().setInput(np.ascontiguousarray(clues(small, air).transpose(2, 0, 1)[None], np.float32))
        light, passed = (np.array(output, np.float32) for output in _network().forward(["light", "passed"]))
    return Veil(air.haze, light.ravel(), passed.reshape(MAP_SIDE, MAP_SIDE))


@cache
def _network() -> cv2.dnn.Net:
    return cv2.dnn.readNetFromONNX(str(NETWORK))


def recover(pixels: Pixels, passed: Floats, airlight: Floats) -> Pixels:
    """J = I + (I - A)(1/t - 1), in bytes throughout, which is several times faster than in floats."""
    height, width = pixels.shape[:2]
    boost = 1 / passed - 1
    unit = max(float(boost.max()), 1e-3) / 255
    boosts = cv2.resize(cv2.convertScaleAbs(boost, alpha=1 / unit), (width, height))
    rows = min(height, max(1, _STRIP_PIXELS // width))
    light, change, mask = np.empty((3, rows, width, 3), np.uint8)
    light[:] = np.tile(np.round(airlight).astype(np.uint8), (width, 1))
    clear = np.empty(pixels.shape, np.uint8)
    for top in (*range(0, height - rows, rows), height - rows):  # the last strip overlaps, so that all are one size
        strip = slice(top, top + rows)
        hazy = pixels[strip]
        result = clear[strip]
        cv2.absdiff(hazy, light, change)
        cv2.cvtColor(boosts[strip], cv2.COLOR_GRAY2RGB, result)
        cv2.multiply(change, result, change, unit)
        # Inverting a byte before and after a saturating subtraction makes it a saturating addition.
        cv2.compare(hazy, light, cv2.CMP_GT, mask)
        cv2.bitwise_xor(hazy, mask, result)
        cv2.subtract(result, change, result)
        cv2.bitwise_xor(result, mask, result)
    return clear
