"""The dark channel prior, on a thumbnail: whether a picture is hazy, and a first guess at the colour of the haze."""

from dataclasses import dataclass

import cv2
import numpy as np

from keelwatch.core.arrays import Pixels
from keelwatch.core.picture import size_within

_THUMBNAIL_SIDE = 160
_BLACK = 6
"""Rows and columns no brighter than this are letterbox bars."""
# Fitted on synthetic haze. The network of `veil` is trained on the result, so train it again if these change.
_FLOOR_GAIN, _FLOOR_OFFSET, _COLOUR_RELIEF = 1.021, 0.027, 0.071
_AIRLIGHT_GAIN, _AIRLIGHT_TINT, _PATCH_SHARE = 1.062, 0.409, 0.173


@dataclass(frozen=True)
class Air:
    light: tuple[float, float, float]
    haze: float
    """The share of light lost on the way from the nearest dark thing."""


def thumbnail(pixels: Pixels) -> Pixels:
    """Without any letterbox bars, which would pass for clear air."""
    # Sampled, not averaged: averaging would lighten the small dark details that the prior relies on.
    size_wh = size_within(pixels.shape[1], pixels.shape[0], _THUMBNAIL_SIDE)
    small = np.asarray(cv2.resize(pixels, size_wh, interpolation=cv2.INTER_LINEAR), np.uint8)
    left, top, width, height = cv2.boundingRect((_brightest_channel(small) > _BLACK).view(np.uint8))
    return small[top : top + height, left : left + width] if width else small


def measure_air(small: Pixels) -> Air:
    if small.max() <= _BLACK:
        return Air((255, 255, 255), 0)
    darkest = _darkest_channel(small)
    side = 2 * round(_PATCH_SHARE * max(small.shape) / 2) + 1
    dark_channel = cv2.erode(darkest, np.ones((side, side), np.uint8))
    haziest = (dark_channel >= _percentile(dark_channel, 0.999)).view(np.uint8)
    colour = np.array(cv2.mean(small, haziest)[:3])
    light = ((colour.mean() + _AIRLIGHT_TINT * (colour - colour.mean())) * _AIRLIGHT_GAIN).clip(40, 255)
    # Haze lifts the blacks and drains colour. A bright, blue sea does only the first.
    colourfulness = cv2.mean(_brightest_channel(small))[0] - cv2.mean(darkest)[0]
    floor = (_percentile(darkest, 0.004) - _COLOUR_RELIEF * colourfulness) / light.min()
    red, green, blue = light.tolist()
    return Air((red, green, blue), float(np.clip(_FLOOR_GAIN * floor - _FLOOR_OFFSET, 0, 0.95)))


def _darkest_channel(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(pixels)
    return cv2.min(cv2.min(red, green), blue)


def _brightest_channel(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(pixels)
    return cv2.max(cv2.max(red, green), blue)


def _percentile(levels: np.ndarray, share: float) -> float:
    counts = cv2.calcHist([levels], [0], None, [256], [0, 256]).ravel().cumsum()
    return float(np.searchsorted(counts, share * counts[-1]))
