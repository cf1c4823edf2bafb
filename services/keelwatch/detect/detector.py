"""One look at one picture: fit it to the network, run it, and bring the boxes back."""

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.errors import ModelError
from keelwatch.core.picture import resized, scaled_size
from keelwatch.detect.card import LABELS, Model
from keelwatch.detect.decoders import DECODERS
from keelwatch.detect.engine import Engine
from keelwatch.detect.found import CLASS, moved, without_repeats
from keelwatch.detect.view import LONG_SIDE, view_scale

_GRID, _SMALLEST_SIDE = 32, 128
_PADDING = (114, 114, 114)


class Detector:
    def __init__(self, model: Model, engine: Engine) -> None:
        self.model, self.engine = model, engine
        self._ours = np.array([LABELS.index(label) if label in LABELS else -1 for label in model.card.labels])
        known = self._ours[self._ours >= 0]
        self._merges_classes = len(set(known.tolist())) < len(known)

    def look(self, pixels: Pixels, floor: float, scale: float | None = None) -> Floats:
        """Boxes in the picture's own pixels, with classes that index LABELS. By default the picture is fitted."""
        height, width = pixels.shape[:2]
        fixed = self.model.card.size_wh
        if fixed:
            scale = min(fixed[0] / width, fixed[1] / height, scale or np.inf)
        seen_wh = scaled_size(width, height, scale or view_scale(width, height))
        input_wh = fixed or (_padded(seen_wh[0]), _padded(seen_wh[1]))
        # Each family is padded as it was trained: YOLO all round, the others right and below.
        left, top = ((np.subtract(input_wh, seen_wh) // 2) * self.model.card.layout.startswith("yolo")).tolist()
        right, bottom = input_wh[0] - seen_wh[0] - left, input_wh[1] - seen_wh[1] - top
        canvas = cv2.copyMakeBorder(
            resized(pixels, seen_wh), top, bottom, left, right, cv2.BORDER_CONSTANT, value=_PADDING
        )
        found = DECODERS[self.model.card.layout](self.engine(np.asarray(canvas, np.uint8)), input_wh, floor)
        across, down = width / seen_wh[0], height / seen_wh[1]
        found = moved(found, (across, down), (-left * across, -top * down))
        found[:, :4] = found[:, :4].clip(0, (width, height) * 2)
        if found[:, CLASS].max(initial=0) >= len(self._ours):
            raise ModelError(f"{self.model.name} has more classes than were named; add it again with all its names")
        found[:, CLASS] = self._ours[found[:, CLASS].astype(int)]
        found = found[(found[:, CLASS] >= 0) & (found[:, 2:4] - found[:, :2] >= 1).all(axis=1)]
        return without_repeats(found, 0.7) if self._merges_classes else found


def working_side(model: Model) -> int:
    return max(model.card.size_wh or (LONG_SIDE,))


def _padded(side: int) -> int:
    return max(_SMALLEST_SIDE, -(-side // _GRID) * _GRID)
