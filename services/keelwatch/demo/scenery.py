"""What the simulated cameras see. Each picture says that it is simulated."""

import functools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from keelwatch.core.arrays import Pixels
from keelwatch.core.picture import encoded
from keelwatch.core.settings import Mounting
from keelwatch.simulate.lookout import Lookout, Ship
from keelwatch.simulate.plumes import Sprite, flame, sample, smoke, turbulence

SIZE_WH = (960, 540)
BOW = Mounting(height_m=30, fov_deg=60)
_BRIDGE = Mounting(height_m=42, fov_deg=60, tilt_deg=9)
_FOCAL = SIZE_WH[0] / 2 / math.tan(math.radians(_BRIDGE.fov_deg / 2))
_PHASES, _PHASE_S, _GROWTH_S = 12, 0.5, 4
_AIRLIGHT = np.array([205, 211, 216], np.float32)
_PAINTS = ((128, 52, 44), (36, 72, 128), (150, 152, 156), (44, 98, 76), (196, 194, 186), (92, 60, 50), (28, 44, 84))
_BOX_M, _SEAT_M = (2.44, 2.6, 12.2), (3.8, 11.6, 47)
"""Right, down and ahead from the camera."""


class BowView:
    def __init__(self, ships: Sequence[Ship]) -> None:
        self._lookout, self._ships = Lookout(BOW, SIZE_WH), ships
        self._rendered = functools.cache(self._render)

    def jpeg(self, time_s: float, ships: int) -> bytes:
        """With the first `ships` in view."""
        return _filmed(self._rendered(_phase(time_s), ships))

    def _render(self, phase: int, ships: int) -> Pixels:
        roll_deg = 0.5 * math.sin(2 * math.pi * phase / _PHASES)
        return self._lookout.frame(self._ships[:ships], roll_deg, time_s=phase * _PHASE_S)[0]


class DeckView:
    """The container stacks, from the bridge."""

    def __init__(self, visibility_m: float, seed: int) -> None:
        rng, self._visibility_m = np.random.default_rng(seed), visibility_m
        self._lookout = Lookout(_BRIDGE, SIZE_WH, visibility_m, seed)
        self._flames, self._smoke = turbulence(rng, 1.7), turbulence(rng, 1.8)
        self._deck, self._rendered = self._stacks(rng), functools.cache(self._render)

    def jpeg(self, time_s: float, burning_s: float = 0) -> bytes:
        picture = self._rendered(_phase(time_s)).copy()
        if burning_s > 0:
            (x, y), reach = _projected(_SEAT_M), 480 * min(1, 0.4 + burning_s / _GROWTH_S)
            width, height, lean = round(reach * 0.7), round(reach * 0.66), -0.4
            plume = smoke(self._smoke, (width, height), time_s, shade=35, lean=lean)
            self._veiled(plume).draw(picture, round(x - width * (1 - lean) / 2), round(y - height - reach * 0.03))
            width, height = round(reach * 0.22), round(reach * 0.27)
            blaze = flame(self._flames, (width, height), time_s)
            self._veiled(blaze).draw(picture, round(x - width / 2), round(y - height))
        return _filmed(picture)

    def _render(self, phase: int) -> Pixels:
        picture = self._lookout.frame([], 0.6 * math.sin(2 * math.pi * phase / _PHASES), time_s=phase * _PHASE_S)[0]
        self._deck.draw(picture, 0, 0)
        return picture

    def _veiled(self, sprite: Sprite) -> Sprite:
        return Sprite(self._hazed(sprite.rgb, _SEAT_M[2]), sprite.opacity)

    def _hazed(self, rgb: np.ndarray, range_m: float) -> np.ndarray:
        return np.asarray(rgb + (1 - math.exp(-3.9 * range_m / self._visibility_m)) * (_AIRLIGHT - rgb), np.float32)

    def _stacks(self, rng: np.random.Generator) -> Sprite:
        (width, height), (wide, tall, long) = SIZE_WH, _BOX_M
        canvas = np.zeros((2 * height, 2 * width, 4), np.uint8)

        def face(paint: np.ndarray, *corners: tuple[float, float, float]) -> None:
            points = np.array([_projected(corner) for corner in corners]) * 2
            colour = (*self._hazed(paint, corners[0][2]).tolist(), 255)
            cv2.fillPoly(canvas, [points.round().astype(np.int32)], colour)

        face(np.array([52, 60, 58]), (-15, 24, 90), (-15, 24, 150), (0, 22, 195), (15, 24, 150), (15, 24, 90))
        face(np.array([30, 34, 36]), (-15, 24, 20), (-15, 24, 90), (15, 24, 90), (15, 24, 20))
        for near in np.arange(9, -1, -1) * (long + 1.6) + 17:
            for column in sorted(range(-5, 6), key=abs, reverse=True):
                left, far, tiers = column * (wide + 0.12) - wide / 2, near + long, int(rng.choice((3, 4, 4, 5, 5)))
                tiers = 5 if near < _SEAT_M[2] < far and column in (1, 2) else min(tiers, 4) if near < 40 else tiers
                right, side = left + wide, left + wide * (column < 0)
                for tier in range(tiers):
                    paint, foot = np.array(_PAINTS[rng.integers(len(_PAINTS))]), 24.6 - tier * tall
                    top = foot - tall + 0.06
                    face(paint * 0.6, (side, top, near), (side, top, far), (side, foot, far), (side, foot, near))
                    face(paint * 0.8, (left, top, near), (right, top, near), (right, foot, near), (left, foot, near))
                    for x in np.linspace(left + 0.4, right - 0.45, 4):
                        face(
                            paint * 0.55, (x, top, near), (x + 0.05, top, near), (x + 0.05, foot, near), (x, foot, near)
                        )
                for n, z in enumerate(np.arange(near, far - 0.1, long / 30)):
                    back = z + long / 30
                    face(
                        paint * (1.08, 0.97)[n % 2],
                        (left, top, z),
                        (right, top, z),
                        (right, top, back),
                        (left, top, back),
                    )
        small = cv2.resize(canvas, SIZE_WH, interpolation=cv2.INTER_AREA).astype(np.float32)
        across, down = np.linspace(0, 2, width, dtype=np.float32), np.linspace(0, 2, height, dtype=np.float32)
        weathering = 1 + 0.025 * sample(turbulence(rng, 1.2), across[None], down[:, None])
        opacity = small[..., 3] / 255
        return Sprite(small[..., :3] * (weathering / np.maximum(opacity, 1e-3))[..., None], opacity)


def _projected(point: tuple[float, float, float]) -> tuple[float, float]:
    (right, down, ahead), tilt = point, math.radians(_BRIDGE.tilt_deg)
    down, ahead = down * math.cos(tilt) - ahead * math.sin(tilt), down * math.sin(tilt) + ahead * math.cos(tilt)
    return SIZE_WH[0] / 2 + _FOCAL * right / ahead, SIZE_WH[1] / 2 + _FOCAL * down / ahead


def _phase(time_s: float) -> int:
    return int(time_s / _PHASE_S) % _PHASES


def _filmed(scene: Pixels) -> bytes:
    """With a sensor's noise, without which a loop of pictures is rightly taken for a frozen camera."""
    pixels = np.asarray(cv2.add(scene, np.random.default_rng().integers(0, 4, scene.shape, np.uint8)), np.uint8)
    cv2.putText(pixels, "SIMULATED", (16, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
    return encoded(pixels, ".jpg", 80)
