"""Tells a frozen image from a live one, although a printed clock ticks over it and an encoder requantizes it.

The image is divided into tiles. A tile is novel if its exact pixels are in none of the recent frames. Sensor noise
makes nearly every tile novel at each keyframe, however still the scene. An encoder that is given the same image
again produces a limited set of versions of each tile, so that many of them recur.
"""

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels

TILE_SIDE = 8
OVERLAY_BAND_FRACTION = 0.2
"""Cameras print their clock and name within this fraction of the image's height from its top or bottom edge."""
_HISTORY_LENGTH = 128
_MIN_MOTION_LEVELS = 5
"""Requantization keeps a tile's mean level within this."""
_MAX_OVERLAY_TILE_FRACTION = 0.08
_MIN_TEXTURE_VARIANCE = 9
_MIN_TEXTURED_TILE_COUNT = 8
_MIN_NOVEL_FRACTION = 0.9
_MIN_NOVEL_FRACTION_INTRA_ONLY = 0.1
"""JPEG predicts no block from another, so a clock changes only its own tiles."""


class RepeatDetector:
    def __init__(self, unmasked: Pixels) -> None:
        """`unmasked` is (H, W), with sides that are multiples of TILE_SIDE, and is 0 where changes are ignored."""
        height, width = unmasked.shape
        self._grid_wh = (width // TILE_SIDE, height // TILE_SIDE)
        self._hash_weights = np.random.default_rng(0).uniform(0.5, 1.5, unmasked.shape).astype(np.float32)
        self._unmasked_tiles = self._average_tiles(unmasked.astype(np.float32)) == unmasked.max()
        row_count = self._grid_wh[1]
        band_rows = round(OVERLAY_BAND_FRACTION * row_count)
        self._central_tiles = self._unmasked_tiles.copy()
        self._central_tiles[:band_rows] = False
        self._central_tiles[row_count - band_rows :] = False
        if not self._central_tiles.any():
            self._central_tiles = self._unmasked_tiles
        self._hashes = np.full((_HISTORY_LENGTH, *self._unmasked_tiles.shape), np.nan, np.float32)
        self._next_index = 0
        self._last_live_means = np.full(self._unmasked_tiles.shape, np.inf, np.float32)

    def is_repeat(self, grey: Pixels, *, intra_only: bool) -> bool:
        """Add an (H, W) frame, and return whether it shows neither motion nor sensor noise."""
        levels = grey.astype(np.float32)
        hashes = self._average_tiles(levels * self._hash_weights)
        novel = (self._hashes != hashes).all(axis=0) & self._unmasked_tiles
        if not novel.any():
            return True
        self._hashes[self._next_index] = hashes
        self._next_index = (self._next_index + 1) % _HISTORY_LENGTH
        means = self._average_tiles(levels)
        min_novel_fraction = _MIN_NOVEL_FRACTION_INTRA_ONLY if intra_only else _MIN_NOVEL_FRACTION
        if self._has_motion(novel, means) or self._has_noise(novel, levels, means, min_novel_fraction):
            self._last_live_means = means
            return False
        return True

    def _has_motion(self, novel: np.ndarray, means: Floats) -> bool:
        moved = novel & (np.abs(means - self._last_live_means) > _MIN_MOTION_LEVELS)
        return bool(moved[self._central_tiles].any() or moved.mean() > _MAX_OVERLAY_TILE_FRACTION)

    def _has_noise(self, novel: np.ndarray, levels: Floats, means: Floats, min_novel_fraction: float) -> bool:
        if np.count_nonzero(novel & self._central_tiles) > min_novel_fraction * np.count_nonzero(self._central_tiles):
            return True
        # An encoder removes the noise from flat tiles, and a saturated tile has none.
        variances = self._average_tiles(levels * levels) - means * means
        textured = self._central_tiles & (variances >= _MIN_TEXTURE_VARIANCE)
        return bool(textured.sum() >= _MIN_TEXTURED_TILE_COUNT and novel[textured].mean() > min_novel_fraction)

    def _average_tiles(self, levels: Floats) -> Floats:
        return np.asarray(cv2.resize(levels, self._grid_wh, interpolation=cv2.INTER_AREA), np.float32)
