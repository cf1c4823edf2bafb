"""Follows detections from frame to frame, and confirms those that persist."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from keelwatch.core.arrays import Floats
from keelwatch.core.boxes import ious
from keelwatch.core.messages_pb2 import Detection
from keelwatch.core.settings import Analysis

MAX_TRACKS = 500
_FEWEST_SIGHTINGS, _FEWEST_MISSES = 3, 3
_SEEN_SHARE = 0.5
_SMOOTHING_S = 1.0
_LEAST_OVERLAP = 0.12


@dataclass
class Target:
    number: int
    label: str
    xyxy: list[float]
    """As shares of the frame, so that a change of resolution loses nothing."""
    confidence: float
    seen_s: float
    velocity: list[float] = field(default_factory=lambda: [0.0, 0.0])
    misses: int = 0
    confirmed: bool = False
    trial: list[tuple[float, bool]] = field(default_factory=list)
    """Until confirmed: the times of recent frames, and whether each showed it plainly."""
    level: str = ""


@dataclass
class Tracker:
    targets: list[Target] = field(default_factory=list)
    numbered: int = 0

    def update(
        self, detections: Sequence[Detection], size_wh: tuple[int, int], time_s: float, rules: Analysis
    ) -> list[Target]:
        """Number each detection with its track, and return the confirmed tracks that have ended."""
        boxes = np.array([list(found.xyxy) for found in detections], np.float32).reshape(-1, 4) / (size_wh * 2)
        matched = self._match(detections, boxes, time_s)
        for row, target in enumerate(self.targets):
            target.misses += 1
            if row in matched:
                _follow(target, detections[matched[row]], boxes[matched[row]], time_s)
            if not target.confirmed:
                plain = row in matched and _is_plain(detections[matched[row]], rules)
                _try(target, time_s, plain, getattr(rules.confirm_s, target.label))
        for column, found in enumerate(detections):
            if not found.track and not found.faint and len(self.targets) < MAX_TRACKS:
                found.track = self.numbered = self.numbered + 1
                box = boxes[column].tolist()
                self.targets.append(
                    Target(
                        found.track,
                        found.label,
                        box,
                        found.confidence,
                        time_s,
                        trial=[(time_s, _is_plain(found, rules))],
                    )
                )
        ended = {
            target.number: target
            for target in self.targets
            if target.misses >= _FEWEST_MISSES and time_s - target.seen_s > (rules.lose_s if target.confirmed else 1)
        }
        self.targets = [target for target in self.targets if target.number not in ended]
        return [target for target in ended.values() if target.confirmed]

    def heave(self, left: float, right: float) -> None:
        """Move every track as the horizon has moved at either side, so that a roll is not taken for motion."""
        for target in self.targets:
            x1, y1, x2, y2 = target.xyxy
            drop = left + (right - left) * (x1 + x2) / 2
            target.xyxy = [x1, y1 + drop, x2, y2 + drop]

    def _match(self, detections: Sequence[Detection], boxes: Floats, time_s: float) -> dict[int, int]:
        """Greedily, plain detections and older tracks first."""
        if not self.targets or not len(boxes):
            return {}
        drift = np.array([np.multiply(t.velocity * 2, min(time_s - t.seen_s, 2)) for t in self.targets])
        expected = (np.array([target.xyxy for target in self.targets]) + drift).astype(np.float32)
        overlap = ious(_grown(expected), _grown(boxes))
        overlap *= np.array([t.label for t in self.targets])[:, None] == [found.label for found in detections]
        favour = np.add.outer([0.3 * t.confirmed for t in self.targets], [0.5 * (not d.faint) for d in detections])
        pairs = np.argwhere(overlap > _LEAST_OVERLAP)
        matched: dict[int, int] = {}
        taken = set()
        for row, column in pairs[np.argsort(-(overlap + favour)[overlap > _LEAST_OVERLAP], kind="stable")].tolist():
            if row not in matched and column not in taken:
                matched[row] = column
                taken.add(column)
        return matched


def _is_plain(found: Detection, rules: Analysis) -> bool:
    return not found.faint and not (found.rigid and found.confidence < rules.rigid_confidence)


def _grown(xyxy: Floats) -> Floats:
    """A small or flickering thing may not overlap its own last box."""
    margin = (xyxy[:, 2:] - xyxy[:, :2]) * 0.25 + 0.012
    return np.concatenate([xyxy[:, :2] - margin, xyxy[:, 2:] + margin], axis=1)


def _follow(target: Target, found: Detection, box: Floats, time_s: float) -> None:
    elapsed = max(time_s - target.seen_s, 1e-3)
    share = elapsed / (elapsed + _SMOOTHING_S)
    x1, y1, x2, y2 = now = box.tolist()
    if target.label == "vessel":  # flames and smoke change shape, which is not motion
        before = target.xyxy
        speeds = ((x1 + x2 - before[0] - before[2]) / 2 / elapsed, (y1 + y2 - before[1] - before[3]) / 2 / elapsed)
        target.velocity = [old + share * (new - old) for old, new in zip(target.velocity, speeds, strict=True)]
    target.confidence += share * (found.confidence - target.confidence)
    target.xyxy, target.seen_s, target.misses = now, time_s, 0
    found.track = target.number


def _try(target: Target, time_s: float, plain: bool, needed_s: float) -> None:
    """Confirm once the latest `needed_s` seconds, three frames at least, mostly showed it."""
    trial = target.trial
    trial.append((time_s, plain))
    while len(trial) > 2 * _FEWEST_SIGHTINGS and trial[1][0] <= time_s - needed_s:
        del trial[0]
    sightings = sum(seen for _, seen in trial)
    if (
        plain
        and time_s - trial[0][0] >= needed_s - 1e-6
        and sightings >= max(_FEWEST_SIGHTINGS, _SEEN_SHARE * len(trial))
    ):
        target.confirmed, target.trial = True, []
