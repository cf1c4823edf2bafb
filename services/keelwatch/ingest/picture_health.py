"""Tells when a camera that still sends pictures is frozen, covered or blinded."""

import cv2
import numpy as np

from keelwatch.core.arrays import Pixels
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.frozen_image import OVERLAY_BAND_FRACTION, TILE_SIDE, RepeatDetector

_SIDE = 320
_GLARE, _GLARING_SHARE = 245, 0.6
_DETAIL, _DETAILED_SHARE = 4, 0.004
_MAX_TEXT_WIDTH_FRACTION = 0.75
"""The printed text of one band spans no more of the image's columns than this. A horizon spans them all."""


class PictureHealth:
    def __init__(self, camera: CameraSettings) -> None:
        self._camera = camera
        self._patience_s = {"blinded": camera.obscured_s, "covered": camera.obscured_s, "frozen": camera.frozen_s}
        self._since_s: dict[str, float] = {}
        self._reset_for_size((TILE_SIDE, TILE_SIDE))

    def judge(self, pixels: Pixels, time_s: float, *, intra_only: bool = True) -> tuple[str, bool]:
        """The trouble that has lasted long enough to count, and whether there is any sign of one.

        `intra_only` is true for separately encoded images, and false for H.264 and H.265.
        """
        stride = -(-max(pixels.shape) // _SIDE)  # sampled, as averaging would hide the noise that shows life
        height, width = (max(side // stride // TILE_SIDE, 1) * TILE_SIDE for side in pixels.shape[:2])
        grey = cv2.cvtColor(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_NEAREST), cv2.COLOR_RGB2GRAY)
        if grey.shape != self._watched.shape:
            self._reset_for_size((width, height))
        signs = {
            "blinded": self._glares(grey),
            "covered": self._is_blank(grey),
            "frozen": self._repeats.is_repeat(np.asarray(grey, np.uint8), intra_only=intra_only),
        }
        self._since_s = {name: self._since_s.get(name, time_s) for name, shows in signs.items() if shows}
        lasting = (name for name, since_s in self._since_s.items() if time_s - since_s >= self._patience_s[name])
        return next(lasting, ""), bool(self._since_s)

    def _reset_for_size(self, size_wh: tuple[int, int]) -> None:
        """Masks apply here too, for a clock that is printed away from the top and bottom edges."""
        watched = np.full(size_wh[::-1], 255, np.uint8)
        for mask in self._camera.masks.values():
            cv2.fillPoly(watched, [(mask.corners() * size_wh).round().astype(np.int32)], (0,))
        if not watched.any():  # such as a mask that only turns one class off
            watched.fill(255)
        self._watched = watched
        self._min_detail_pixels = _DETAILED_SHARE * cv2.countNonZero(watched)
        self._repeats = RepeatDetector(watched)

    def _glares(self, grey: np.ndarray) -> bool:
        return cv2.mean((grey >= _GLARE).view(np.uint8), self._watched)[0] > _GLARING_SHARE

    def _is_blank(self, grey: np.ndarray) -> bool:
        """Return whether there is no detail, other than text printed near the top and bottom edges."""
        height = grey.shape[0]
        band_height = round(OVERLAY_BAND_FRACTION * height)
        detail_pixels = np.count_nonzero(self._find_detail(grey, slice(band_height, height - band_height)))
        for band in (slice(0, band_height), slice(height - band_height, height)):
            if detail_pixels >= self._min_detail_pixels:
                return False
            detail = self._find_detail(grey, band)
            if detail.any(axis=0).mean() > _MAX_TEXT_WIDTH_FRACTION:
                detail_pixels += np.count_nonzero(detail)
        return bool(detail_pixels < self._min_detail_pixels)

    def _find_detail(self, grey: np.ndarray, rows: slice) -> np.ndarray:
        """Return a boolean map of the unmasked detail in `rows` that is coarser than a dark image's noise."""
        contrast = cv2.absdiff(cv2.blur(grey[rows], (5, 5)), cv2.blur(grey[rows], (15, 15)))
        return np.asarray((contrast & self._watched[rows]) >= _DETAIL)
