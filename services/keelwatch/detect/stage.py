"""The detect stage: the last to need pixels."""

from functools import partial

import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.messages_pb2 import SATELLITE, Frame, Report
from keelwatch.core.picture import Picture, Scene
from keelwatch.core.settings import resolve_thresholds
from keelwatch.detect.card import LABELS
from keelwatch.detect.detector import Detector
from keelwatch.detect.far import search_far
from keelwatch.detect.found import CLASS, CONFIDENCE, best_first, moved
from keelwatch.detect.level import search_levelled
from keelwatch.detect.second_look import SecondLook
from keelwatch.detect.tiles import search_tiles

_FAINT_SHARE = 0.5
"""Of the threshold: a video's fainter detections still keep a track alive."""


class Detect:
    def __init__(self, detector: Detector, min_confidence: float | None = None) -> None:
        self._detector = detector
        self._for_stills = SecondLook(detector.model, detector.engine) if detector.model.card.second_look else detector
        self._default_thresholds = resolve_thresholds(detector.model.card.thresholds, min_confidence)

    def process(self, picture: Picture) -> Report:
        report, source = picture.report, picture.pixels
        if source is None:
            return report
        frame, still = report.frame, report.HasField("still")
        by_label = frame.thresholds or self._default_thresholds
        thresholds = np.array([by_label[label] for label in LABELS])
        floors = thresholds * (1 if still else _FAINT_SHARE)
        found = _search(self._for_stills if still else self._detector, frame, source, float(floors.min()))
        found = best_first(found[found[:, CONFIDENCE] >= floors[found[:, CLASS].astype(int)]])
        outlines = [[]] * len(found) if isinstance(source, np.ndarray) else source.outlines_lon_lat(found[:, :4])
        frame.model = self._detector.model.digest
        for (*xyxy, confidence, number), outline in zip(found.tolist(), outlines, strict=True):
            faint = bool(confidence < thresholds[int(number)])
            frame.detections.add(
                label=LABELS[int(number)], confidence=confidence, xyxy=xyxy, faint=faint, outline_lon_lat=outline
            )
        return report


def _search(detector: Detector, frame: Frame, source: Pixels | Scene, floor: float) -> Floats:
    size_wh, zoom = (frame.width, frame.height), detector.model.card.zoom
    if not isinstance(source, np.ndarray):
        return search_tiles(detector, source.window, size_wh, floor, zoom)
    if frame.modality == SATELLITE:
        return search_tiles(detector, lambda x1, y1, x2, y2: source[y1:y2, x1:x2], size_wh, floor, zoom)
    search = partial(search_far, detector, floor=floor) if frame.far else partial(detector.look, floor=floor)
    found = search_levelled(search, source, frame.horizon)
    return moved(found, (frame.width / source.shape[1], frame.height / source.shape[0]))
