"""Adds small, distant vessels to a picture, cut from close views: the fixed cameras show the same few boats."""

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.boxes import ious
from keelwatch.training.corpus import Corpus

_CUT_WIDTH, _MARGIN = 96, 3
_WIDTHS = (10, 70)
_TRIES = 6
_FAINTEST = 8
_CALM = 9
"""Water varies by fewer levels than this along a row."""


class Flotilla:
    def __init__(self, corpus: Corpus) -> None:
        cuts = (
            _cut_out(pixels := corpus.pixels(part, picture), picture.xyxy(pixels.shape[1], pixels.shape[0])[0])
            for part in corpus.parts
            for picture in part.training
            if [box.label for box in picture.boxes] == ["vessel"]
        )
        self._vessels = [cut for cut in cuts if cut is not None]

    def launch(self, pixels: Pixels, afloat: Floats, rng: np.random.Generator) -> list[Floats]:
        """Draw vessels on calm water, level with those `afloat` or a little nearer, and return their boxes."""
        boxes = list(afloat)
        for _ in range(_TRIES if self._vessels and boxes else 0):
            vessel = self._vessels[rng.integers(len(self._vessels))]
            width = int(np.exp(rng.uniform(*np.log(_WIDTHS))))
            height = max(4, round(width * len(vessel) / _CUT_WIDTH))
            left = int(rng.uniform(0, pixels.shape[1] - width))
            top = int(afloat[rng.integers(len(afloat)), 3] + rng.exponential(12)) - height
            box = np.array([left, top, left + width, top + height], np.float32)
            water = pixels[max(top, 0) : top + height, left : left + width]
            if water.shape[:2] != (height, width) or ious(box[None], np.array(boxes)).any():
                continue
            if water[height // 2 :].std(axis=1).mean() > _CALM:
                continue
            small = cv2.resize(vessel, (width, height), interpolation=cv2.INTER_AREA)[:, :: rng.choice((-1, 1))]
            opacity = small[..., 3:] * rng.uniform(0.55, 1)  # the air between
            lit = small[..., :3] * np.clip(water.mean() / 130, 0.3, 1.2)
            drawn = (water + (lit - water) * opacity).clip(0, 255)
            if abs(drawn - water).mean() > _FAINTEST:
                water[:] = drawn
                boxes.append(box)
        return boxes[len(afloat) :]


def _cut_out(pixels: Pixels, xyxy: Floats) -> Floats | None:
    """Colours and opacity: the vessel is whatever differs from its surroundings, if those are alike on both sides."""
    x1, y1, x2, y2 = xyxy.round().astype(int)
    if x1 < _MARGIN or x2 > pixels.shape[1] - _MARGIN or y1 < 0 or x2 - x1 < _CUT_WIDTH or y2 - y1 < _WIDTHS[0]:
        return None
    rows = pixels[y1:y2].astype(np.float32)
    left, right = rows[:, x1 - _MARGIN : x1].mean(axis=1), rows[:, x2 : x2 + _MARGIN].mean(axis=1)
    if abs(left - right).mean() > 2 * _CALM:
        return None
    behind = np.linspace(left, right, x2 - x1, axis=1)
    opacity = ((abs(rows[:, x1:x2] - behind).max(axis=2) - 2 * _CALM) / (2 * _CALM)).clip(0, 1)
    opacity = cv2.morphologyEx(opacity, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    if not 0.25 < opacity.mean() < 0.8:
        return None
    size_wh = (_CUT_WIDTH, max(1, round(_CUT_WIDTH * len(rows) / (x2 - x1))))
    return np.asarray(
        cv2.resize(np.dstack([rows[:, x1:x2], opacity]), size_wh, interpolation=cv2.INTER_AREA), np.float32
    )
