"""A still has no later frames to confirm it, so it is looked at twice: as it is, and mirrored and smaller."""

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.boxes import areas, ious
from keelwatch.detect.detector import Detector
from keelwatch.detect.found import CLASS, CONFIDENCE
from keelwatch.detect.view import view_scale

_SHRINK = 0.7
_FAINTEST = 0.01
_TOO_SMALL, _LARGE_ENOUGH = 12, 24
"""A target's side in the first view's pixels. Between these, the smaller view gains its say."""


class SecondLook(Detector):
    def look(self, pixels: Pixels, floor: float, scale: float | None = None) -> Floats:
        height, width = pixels.shape[:2]
        scale, faintest = scale or view_scale(width, height), min(floor, _FAINTEST)
        first = super().look(pixels, faintest, scale)
        second = super().look(np.asarray(cv2.flip(pixels, 1), np.uint8), faintest, scale * _SHRINK)
        second[:, [0, 2]] = width - second[:, [2, 0]]
        found = _agreed(first, second, scale)
        return found[found[:, CONFIDENCE] >= floor]


def _agreed(first: Floats, second: Floats, scale: float) -> Floats:
    """Average the two views of each target. A view that missed it counts as a confidence of 0."""
    both = np.concatenate([first, second])
    is_second = np.arange(len(both)) >= len(first)
    same = (ious(both[:, :4], both[:, :4]) > 0.5) & (both[:, None, CLASS] == both[:, CLASS])
    say = np.interp(np.sqrt(areas(both[:, :4])) * scale, (_TOO_SMALL, _LARGE_ENOUGH), (0.05, 0.5))
    votes = both[:, CONFIDENCE] * np.where(is_second, say, 1 - say)
    left, rows = np.ones(len(both), bool), []
    for n in np.argsort(-votes):
        if left[n]:
            group = same[n] & left
            left &= ~group
            confidence = sum(votes[group & view].max(initial=0) for view in (is_second, ~is_second))
            xyxy = np.average(both[group, :4], axis=0, weights=votes[group] ** 2 + 1e-12)
            rows.append((*xyxy, min(confidence, 1), both[n, CLASS]))
    return np.array(rows, np.float32).reshape(-1, 6)
