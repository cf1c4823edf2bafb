"""One decoder for each family of network, from its raw outputs to found boxes in its input's pixels."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from keelwatch.core.arrays import Floats
from keelwatch.detect.card import Layout
from keelwatch.detect.found import CONFIDENCE, without_repeats

_MOST_CANDIDATES = 3000
ANCHORS_A_CELL = 9
EFFICIENTDET_LEVELS = range(3, 8)


def _end_to_end(outputs: list[Floats], _: tuple[int, int], floor: float) -> Floats:
    """Ours and YOLOv10: one output, N x (x1, y1, x2, y2, confidence, class). No NMS is needed."""
    return outputs[0][outputs[0][:, CONFIDENCE] >= floor]


def _yolov8(outputs: list[Floats], _: tuple[int, int], floor: float) -> Floats:
    """One output, (centre x, centre y, width, height, a probability for each class) x cells."""
    boxes, scores = outputs[0][:4].T, outputs[0][4:].T
    cells = _strongest(scores.max(axis=1), floor)
    centres, half = boxes[cells, :2], boxes[cells, 2:] / 2
    found = np.column_stack([centres - half, centres + half, scores[cells].max(axis=1), scores[cells].argmax(axis=1)])
    return without_repeats(found.astype(np.float32), 0.7)


def _efficientdet(outputs: list[Floats], size_wh: tuple[int, int], floor: float) -> Floats:
    """Five levels of class logits, (9 x classes) x rows x columns, then five of (9 x (dy, dx, log h, log w))."""
    classes = outputs[0].shape[0] // ANCHORS_A_CELL
    logits = np.concatenate([level.transpose(1, 2, 0).ravel() for level in outputs[:5]])
    deltas = np.concatenate([level.transpose(1, 2, 0).reshape(-1, 4) for level in outputs[5:]])
    chosen = _strongest(logits, np.log(max(floor, 1e-9) / max(1 - floor, 1e-9)))
    priors, deltas = anchors(size_wh)[chosen // classes], deltas[chosen // classes]
    centres = priors[:, :2] + deltas[:, 1::-1] * priors[:, 2:]
    half = priors[:, 2:] * np.exp(deltas[:, :1:-1]) / 2
    found = np.column_stack([centres - half, centres + half, 1 / (1 + np.exp(-logits[chosen])), chosen % classes])
    return without_repeats(found.astype(np.float32), 0.5)


@lru_cache
def anchors(size_wh: tuple[int, int]) -> Floats:
    """Centre x, centre y, width, height: four strides across, at three scales and three shapes."""
    shapes = [np.array(shape) * 2 ** (octave / 3) for octave in range(3) for shape in ((1, 1), (1.4, 0.7), (0.7, 1.4))]
    levels = []
    for stride in (2**level for level in EFFICIENTDET_LEVELS):
        x, y = np.meshgrid(*(np.arange(stride / 2, side, stride) for side in size_wh))
        centres = np.column_stack([x.ravel(), y.ravel()]).repeat(ANCHORS_A_CELL, axis=0)
        levels.append(np.column_stack([centres, np.tile(shapes, (x.size, 1)) * 4 * stride]))
    return np.concatenate(levels).astype(np.float32)


def _strongest(scores: Floats, floor: float) -> np.ndarray:
    above = np.flatnonzero(scores >= floor)
    return above[np.argsort(-scores[above])[:_MOST_CANDIDATES]]


DECODERS: dict[Layout, Callable[[list[Floats], tuple[int, int], float], Floats]] = {
    "keelwatch": _end_to_end,
    "yolov10": _end_to_end,
    "yolov8": _yolov8,
    "efficientdet": _efficientdet,
}
