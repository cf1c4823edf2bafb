"""Finds the sea horizon: the straight edge that runs across most of the picture, near where the mounting puts it."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from keelwatch.core.areas import Area
from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.messages_pb2 import Horizon
from keelwatch.core.picture import shrunk
from keelwatch.core.settings import Mounting

_SIDE, _STRIPS, _EDGES_A_STRIP = 640, 32, 4
_REACH = 5
"""Rows averaged above and below an edge."""
_FAINTEST_STEP, _CLEAR_STEP = 2.5, 12.0
_ON_THE_LINE = 1.2
_LEAST_SUPPORT = 0.45
_SLACK_DEG = 3.0
"""For a tilt that was guessed by eye, and the ship's trim."""


def find_horizon(pixels: Pixels, mounting: Mounting, masks: Iterable[Area] = ()) -> Horizon | None:
    pixels = shrunk(pixels, _SIDE)
    height, width = pixels.shape[:2]
    if min(height, width) < 2 * _STRIPS:
        return None
    x = (np.arange(_STRIPS) + 0.5) * width / _STRIPS - width / 2
    y, steps = _edges(pixels)
    places = np.stack(np.broadcast_arrays((x / width + 0.5)[:, None], y / height), axis=-1).reshape(-1, 2)
    for mask in masks:  # such as the ship's own rail, which is straighter than any horizon
        steps[mask.holds(places).reshape(steps.shape)] = 0
    middles, slopes = _plausible_lines(x, y, steps, mounting, (width, height))
    if not len(middles):
        return None
    near = np.abs(y - (middles[:, None] + slopes[:, None] * x)[..., None]) < _ON_THE_LINE
    votes = (near * np.sqrt(steps.clip(0, _CLEAR_STEP))).max(axis=2)
    # Among lines that do about as well, the highest: swell, wakes and rails all lie below the horizon.
    totals = votes.sum(axis=1)
    rivals = np.flatnonzero(totals >= 0.8 * totals.max())
    highest = rivals[middles[rivals] < middles[rivals].min() + 3]
    best = highest[totals[highest].argmax()]
    strips, edges = np.nonzero(near[best] & (steps > 0))
    if len(strips) < _LEAST_SUPPORT * _STRIPS:
        return None
    slope, middle = np.polyfit(x[strips], y[strips, edges], 1)
    scatter = float(np.std(y[strips, edges] - middle - slope * x[strips]))
    left, right = ((middle + slope * side * width / 2) / height for side in (-1, 1))
    return Horizon(left=left, right=right, error=(0.3 + scatter) / height)


def _edges(pixels: Pixels) -> tuple[Floats, Floats]:
    """For each upright strip, the rows of its sharpest changes of colour, and their size."""
    height = pixels.shape[0]
    strips = cv2.resize(pixels, (_STRIPS, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    ramp = np.linspace(1, _REACH, _REACH, dtype=np.float32)
    kernel = np.concatenate([-ramp, ramp[::-1]])[:, None] / ramp.sum()
    steps = np.linalg.norm(cv2.filter2D(strips, -1, kernel, borderType=cv2.BORDER_REPLICATE), axis=2).T / math.sqrt(3)
    above, here, below = steps[:, :-2], steps[:, 1:-1], steps[:, 2:]
    peaks = np.where((here > above) & (here >= below) & (here > _FAINTEST_STEP), here, 0)
    rows = np.argpartition(-peaks, _EDGES_A_STRIP, axis=1)[:, :_EDGES_A_STRIP]
    above, here, below, peaks = (np.take_along_axis(part, rows, axis=1) for part in (above, here, below, peaks))
    return rows + 1 + (0.5 * (below - above) / np.maximum(2 * here - above - below, 1e-6)).clip(-0.5, 0.5), peaks


def _plausible_lines(
    x: Floats, y: Floats, steps: Floats, mounting: Mounting, size_wh: tuple[int, int]
) -> tuple[Floats, Floats]:
    """Lines through edges half a picture apart: their rows at the middle, and their slopes."""
    half, (width, height) = _STRIPS // 2, size_wh
    slopes = (y[half:, None] - y[:half, :, None]) / (width / 2)
    middles = y[:half, :, None] - slopes * x[:half, None, None]
    focal = width / 2 / math.tan(math.radians(mounting.fov_deg / 2))
    tilts = np.degrees(np.arctan((height / 2 - middles) / focal))
    most = mounting.sway_deg + _SLACK_DEG
    plausible = (np.abs(tilts - mounting.tilt_deg) < most) & (np.abs(np.degrees(np.arctan(slopes))) < most)
    plausible &= (steps[half:, None] > 0) & (steps[:half, :, None] > 0)
    return middles[plausible], slopes[plausible]
