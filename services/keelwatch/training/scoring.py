"""Matches found boxes to true ones, and measures the result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.boxes import ious, shares_inside
from keelwatch.core.messages_pb2 import Frame, Modality, Report, Still
from keelwatch.core.picture import Picture, shrunk
from keelwatch.core.settings import DehazeMode, SensorSettings
from keelwatch.dehaze.stage import Dehaze
from keelwatch.detect.card import LABELS
from keelwatch.detect.detector import Detector, working_side
from keelwatch.detect.found import CLASS, CONFIDENCE
from keelwatch.detect.stage import Detect
from keelwatch.training.labelled import LabelledPicture

FLOOR = 0.01
HIT, MISS, IGNORED = 1, 0, -1


@dataclass(frozen=True)
class Trial:
    """One picture, what it shows, and what was found in it, best first."""

    picture: LabelledPicture
    labels: frozenset[str]
    """The classes that can be judged here, because its set labels them."""
    truth: Floats
    found: Floats

    def true_boxes(self, label: str, *, ignored: bool = False) -> Floats:
        chosen = [box.label == label and box.ignored == ignored for box in self.picture.boxes]
        return np.asarray(self.truth[np.array(chosen, bool)])

    def found_as(self, label: str, threshold: float = 0) -> Floats:
        chosen = (self.found[:, CLASS] == LABELS.index(label)) & (self.found[:, CONFIDENCE] >= threshold)
        return np.asarray(self.found[chosen])

    def excused(self, label: str, boxes: Floats) -> np.ndarray:
        """Whether each box lies on an ignored region, as one boat does in a crowded marina."""
        regions = self.true_boxes(label, ignored=True)
        return np.asarray(((ious(boxes, regions) > 0.1) | (shares_inside(boxes, regions) > 0.5)).any(axis=1))

    def outcomes(self, label: str, least_iou: float, threshold: float = 0) -> list[int]:
        boxes = self.found_as(label, threshold)[:, :4]
        overlaps, outcomes = ious(boxes, self.true_boxes(label)), []
        for row, excused in zip(overlaps, self.excused(label, boxes), strict=True):
            if row.max(initial=0) >= least_iou:
                overlaps[:, row.argmax()] = 0
                outcomes.append(HIT)
            else:
                outcomes.append(IGNORED if excused else MISS)
        return outcomes


class Examiner:
    """Searches a picture exactly as `keelwatch scan` would."""

    def __init__(self, detector: Detector, sensor: SensorSettings, dehaze: DehazeMode = "auto") -> None:
        self._sensor, self._dehaze, self._detect = sensor, Dehaze(dehaze), Detect(detector, FLOOR)
        self._side = sensor.kept_side(working_side(detector.model))

    def examine(self, picture: LabelledPicture, labels: frozenset[str], pixels: Pixels | None = None) -> Trial:
        pixels = picture.pixels() if pixels is None else pixels
        height, width = pixels.shape[:2]
        modality = Modality.Name(Modality.Value(self._sensor.kind.upper()))
        frame = Frame(width=width, height=height, modality=modality, far=self._sensor.far)
        report = self._detect.process(
            self._dehaze.process(Picture(Report(frame=frame, still=Still()), shrunk(pixels, self._side)))
        )
        rows = [[*found.xyxy, found.confidence, LABELS.index(found.label)] for found in report.frame.detections]
        return Trial(picture, labels, picture.xyxy(width, height), np.array(rows, np.float32).reshape(-1, 6))


@dataclass(frozen=True)
class Curve:
    """Precision and recall as the threshold falls through each found box's confidence."""

    confidence: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    targets: int

    @classmethod
    def of(cls, trials: Sequence[Trial], label: str, least_iou: float = 0.5) -> Curve:
        judged = [trial for trial in trials if label in trial.labels]
        confidence = np.concatenate([[], *(trial.found_as(label)[:, CONFIDENCE] for trial in judged)])
        outcomes = np.concatenate([[], *(trial.outcomes(label, least_iou) for trial in judged)])
        order = np.argsort(-confidence, kind="stable")
        order = order[outcomes[order] != IGNORED]
        hits, targets = outcomes[order].cumsum(), sum(len(trial.true_boxes(label)) for trial in judged)
        return cls(confidence[order], hits / np.arange(1, len(hits) + 1), hits / max(targets, 1), targets)

    @property
    def f1(self) -> np.ndarray:
        return np.asarray(2 * self.precision * self.recall / (self.precision + self.recall + 1e-12))

    def average_precision(self) -> float:
        """COCO's, over 101 levels of recall."""
        best_beyond = np.append(np.maximum.accumulate(self.precision[::-1])[::-1], 0)
        return float(best_beyond[np.searchsorted(self.recall, np.linspace(0, 1, 101))].mean())

    def at(self, threshold: float) -> tuple[float, float, float]:
        """Precision, recall and F1."""
        last = int((self.confidence >= np.float32(threshold)).sum()) - 1  # as precise as a confidence
        if last < 0:
            return 0.0, 0.0, 0.0
        return float(self.precision[last]), float(self.recall[last]), float(self.f1[last])
