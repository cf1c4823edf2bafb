"""Range and bearing of a waterline, from how far below the horizon it lies.

Rays are in the camera's frame: x to the right, y down, z along the lens.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keelwatch.core.arrays import Floats
from keelwatch.core.earth import RADIUS_M
from keelwatch.core.messages_pb2 import Frame
from keelwatch.core.settings import Mounting

_OPTICAL_RADIUS_M = RADIUS_M * 7 / 6
"""Standard refraction bends light round the Earth, which so looks larger."""
_BOX_ERROR_OF_WIDTH, _BOX_ERROR_OF_HEIGHT = 1.5 / 640, 0.08
"""How far a box's lower edge may be off: a share of the picture's width, plus a share of the box's height."""
_HEIGHT_ERROR = 0.05
_TILT_ERROR_DEG = 0.3
_MAX_USEFUL_BOUNDS_RATIO = 3


class Angles(NamedTuple):
    azimuth_deg: float
    half_width_deg: float
    depression: float
    error: float
    """Of the depression; both in radians."""


class Lens:
    """One frame's view of the sea."""

    def __init__(self, mounting: Mounting, frame: Frame) -> None:
        self._width, self._height = frame.width, frame.height
        self._focal = frame.width / 2 / math.tan(math.radians(mounting.fov_deg / 2))
        tilt = math.radians(mounting.tilt_deg)
        if frame.HasField("horizon"):
            left, right = frame.horizon.left, frame.horizon.right
            a, b = (self._ray(x * frame.width, (left + x * (right - left)) * frame.height) for x in (0.2, 0.8))
            # Down is the direction from which both lie below the horizontal by the dip.
            along = (a + b) * math.sin(dip(mounting.height_m)) / (1 + a @ b)
            normal = np.cross(a, b)
            self._down = along + normal / np.linalg.norm(normal) * math.sqrt(1 - along @ along)
            self._error = frame.horizon.error * frame.height / self._focal
        else:
            self._down = np.array([0, math.cos(tilt), math.sin(tilt)])
            self._error = math.radians(mounting.sway_deg + _TILT_ERROR_DEG)
        across = np.cross(self._down, (0, -math.sin(tilt), math.cos(tilt)))  # the way it faces with the ship at rest
        self._right = across / np.linalg.norm(across)
        self._ahead = np.cross(self._right, self._down)

    @property
    def half_vertical_fov(self) -> float:
        """In radians."""
        return math.atan(self._height / 2 / self._focal)

    @property
    def min_error(self) -> float:
        """The error of the smallest box's depression, in radians."""
        return self._error + _BOX_ERROR_OF_WIDTH * self._width / self._focal

    def angles(self, xyxy: Sequence[float]) -> Angles:
        x1, y1, x2, y2 = xyxy
        corners = np.array([self._ray(x1, y2), self._ray(x2, y2)])
        # In a rolled picture the waterline slants, and touches the box only at the corner that lies farther off.
        depression = math.asin(float((corners @ self._down).min()))
        ends = np.array([self._ray(x, (y1 + y2) / 2) for x in (x1, x2)])
        left, right = np.degrees(np.arctan2(ends @ self._right, ends @ self._ahead)).tolist()
        error = self.min_error + _BOX_ERROR_OF_HEIGHT * (y2 - y1) / self._focal
        if y2 >= self._height - 1:
            # The waterline may lie far below the picture but not above its edge, so only the nearest bound moves.
            hidden = max(depression, 0)
            depression += hidden
            error = self.min_error + hidden
        return Angles((left + right) / 2, (right - left) / 2, depression, error)

    def _ray(self, x: float, y: float) -> Floats:
        ray = np.array([x - self._width / 2, y - self._height / 2, self._focal])
        return np.asarray(ray / np.linalg.norm(ray))


def dip(height_m: float) -> float:
    return math.acos(_OPTICAL_RADIUS_M / (_OPTICAL_RADIUS_M + height_m))


def range_m(depression: float, height_m: float) -> float:
    """Along the sea. At or above the horizon, the horizon's own."""
    depression = min(max(depression, dip(height_m)), math.pi / 2)
    return _OPTICAL_RADIUS_M * (depression - math.acos(min(1, math.cos(depression) / math.cos(dip(height_m)))))


def compute_depression(distance_m: float, height_m: float) -> float:
    """Return the angle below the horizontal of a waterline at `distance_m`: the inverse of `range_m`."""
    arc = min(distance_m / _OPTICAL_RADIUS_M, dip(height_m))
    return math.atan2(height_m + _OPTICAL_RADIUS_M * (1 - math.cos(arc)), _OPTICAL_RADIUS_M * math.sin(arc))


def is_useful_range(nearest_m: float, farthest_m: float) -> bool:
    """Return whether the bounds are close enough together to state a range."""
    return farthest_m < _MAX_USEFUL_BOUNDS_RATIO * nearest_m


def bounds_m(depression: float, error: float, height_m: float) -> tuple[float, float]:
    """The nearest and the farthest that it can be; the farthest is infinite if it may be beyond the horizon."""
    nearest = range_m(depression + error, height_m) * (1 - _HEIGHT_ERROR)
    if depression - error <= dip(height_m):
        return nearest, math.inf
    return nearest, range_m(depression - error, height_m) * (1 + _HEIGHT_ERROR)
