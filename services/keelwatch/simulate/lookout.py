"""Renders what a rolling lookout camera sees of a round Earth, with ships at known ranges and bearings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.earth import RADIUS_M
from keelwatch.core.settings import Mounting
from keelwatch.simulate.plumes import sample, turbulence
from keelwatch.simulate.ship import WATERLINE_SHARE, container_ship

_REFRACTED_RADIUS_M = RADIUS_M / (1 - 0.13)
_AIRLIGHT, _ZENITH, _DEEP = np.array([(205, 212, 220), (95, 140, 205), (22, 56, 88)], np.float32)


class Ship(NamedTuple):
    range_m: float
    azimuth_deg: float
    """To the right of the lens."""
    length_m: float = 120


class Lookout:
    """The world's axes are right, down and ahead, from the camera. Each ship lies beam on."""

    def __init__(self, mounting: Mounting, size_wh: tuple[int, int], visibility_m: float = 60_000, seed: int = 0):
        self._mounting, self._size_wh, self._visibility_m = mounting, size_wh, visibility_m
        rng, (width, height) = np.random.default_rng(seed), size_wh
        self._waves, self._clouds, self._ship = turbulence(rng, 1.2), turbulence(rng, 2.0), container_ship(1000, rng)
        self._focal = width / 2 / math.tan(math.radians(mounting.fov_deg / 2))
        across, down = np.meshgrid(np.arange(width) + 0.5 - width / 2, np.arange(height) + 0.5 - height / 2)
        rays = np.dstack([across, down, np.full_like(across, self._focal)]).astype(np.float32)
        self._rays = rays / np.linalg.norm(rays, axis=2, keepdims=True)

    def frame(
        self, ships: Sequence[Ship], roll_deg: float = 0, pitch_deg: float = 0, time_s: float = 0
    ) -> tuple[Pixels, list[list[float]]]:
        """The picture, and each ship's box."""
        turn = Rotation.from_euler("ZX", (roll_deg, -pitch_deg - self._mounting.tilt_deg), degrees=True).as_matrix()
        picture = self._sea_and_sky(self._rays @ turn.T.astype(np.float32), time_s)
        boxes = {ship: self._draw(picture, ship, turn) for ship in sorted(ships, reverse=True)}
        return np.asarray(picture.clip(0, 255), np.uint8), [boxes[ship] for ship in ships]

    def _sea_and_sky(self, rays: Floats, time_s: float) -> Floats:
        (right, down, ahead), height_m = np.moveaxis(rays, 2, 0), self._mounting.height_m
        grazing = math.sqrt(2 * height_m / _REFRACTED_RADIUS_M)
        reach_m = height_m / np.maximum(down, grazing / 2)
        swell = sample(self._waves, right * reach_m / 260 + time_s * 0.01, ahead * reach_m / 420 + time_s * 0.02)
        sea = _DEEP + (swell * 13 / (1 + reach_m / 1500) + 22 * np.exp(-9 * down.clip(0)))[..., None]
        sea += (1 - np.exp(-3.9 * reach_m / self._visibility_m))[..., None] * (_AIRLIGHT - sea)
        up = (-down).clip(0)
        cloud = (sample(self._clouds, right * 0.2 / (up + 0.3), 0.25 / (up + 0.2)) * 0.3).clip(0, 0.7) * up**0.3
        sky = _AIRLIGHT + (up**0.6)[..., None] * (_ZENITH - _AIRLIGHT)
        sky += cloud[..., None] * (238 - sky)
        wet = ((down - grazing) * self._focal + 0.5).clip(0, 1)
        return np.asarray(sky + wet[..., None] * (sea - sky), np.float32)

    def _draw(self, picture: Floats, ship: Ship, turn: Floats) -> list[float]:
        rows, columns = self._ship.opacity.shape
        azimuth, tall_m = math.radians(ship.azimuth_deg), ship.length_m * rows / columns
        water_m = self._mounting.height_m + ship.range_m**2 / (2 * _REFRACTED_RADIUS_M)
        middle = np.array([ship.range_m * math.sin(azimuth), water_m, ship.range_m * math.cos(azimuth)])
        abeam = np.array([math.cos(azimuth), 0, -math.sin(azimuth)]) * ship.length_m
        unit = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
        seen = np.array([middle + (x - 0.5) * abeam + (0, (y - WATERLINE_SHARE) * tall_m, 0) for x, y in unit]) @ turn
        corners = self._focal * seen[:, :2] / seen[:, 2:] + np.divide(self._size_wh, 2) - 0.5
        length = max(4, min(columns, round(float(np.ptp(corners[:, 0])) * 1.5)))
        colour = self._ship.rgb + (1 - math.exp(-3.9 * ship.range_m / self._visibility_m)) * (
            _AIRLIGHT - self._ship.rgb
        )
        layer = np.dstack([colour * self._ship.opacity[..., None], self._ship.opacity]).astype(np.float32)
        small = cv2.resize(layer, (length, max(2, length * rows // columns)), interpolation=cv2.INTER_AREA)
        edges = (unit * small.shape[1::-1] - 0.5).astype(np.float32)
        placed = cv2.warpPerspective(
            small, cv2.getPerspectiveTransform(edges, corners.astype(np.float32)), self._size_wh
        )
        picture += placed[..., :3] - picture * placed[..., 3:]
        left, top, width, height = cv2.boundingRect((placed[..., 3] > 0.5).astype(np.uint8))
        return [left, top, left + width, top + height]
