"""Levels a rolled picture for the detector, which would otherwise cut a slanting hull's waterline short."""

from collections.abc import Callable

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.messages_pb2 import Horizon

_LEVEL_ENOUGH = 0.01


def search_levelled(search: Callable[[Pixels], Floats], pixels: Pixels, horizon: Horizon) -> Floats:
    """By a shear onto a taller canvas, which loses no corner. The boxes come back around the slanting things."""
    height, width = pixels.shape[:2]
    slope = (horizon.right - horizon.left) * height / width
    if abs(slope) < _LEVEL_ENOUGH:
        return search(pixels)
    raised = max(slope * width, 0)
    shear, size_wh = np.array([[1, 0, 0], [-slope, 1, raised]]), (width, height + round(abs(slope) * width))
    found = search(np.asarray(cv2.warpAffine(pixels, shear, size_wh, borderMode=cv2.BORDER_REPLICATE), np.uint8))
    drops = slope * found[:, [0, 2]] - raised
    found[:, 1] = (found[:, 1] + drops.min(axis=1)).clip(0, height)
    found[:, 3] = (found[:, 3] + drops.max(axis=1)).clip(0, height)
    return found[found[:, 3] - found[:, 1] >= 1]
