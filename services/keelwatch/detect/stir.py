"""Flames flicker and smoke rolls. A sunset or an orange hull only sways with the picture, and is marked rigid."""

import contextlib
import math
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.boxes import ious
from keelwatch.core.messages_pb2 import Detection
from keelwatch.core.picture import Picture

_COMPARED_AFTER_S = {"fire": 0.3, "smoke": 1.4}
_KEPT_EVERY_S, _KEPT = 0.3, 6
_MOST_CAMERAS, _MOST_CHECKED = 256, 8
_PATCH_SIDE, _SWAY_SHARE = 64, 0.06
_CROP_MARGIN_PIXELS = 3
_CHANGED_LEVELS, _OF_CONTRAST, _CHANGED_SHARE = 4.0, 0.25, 0.03
_CONFIDENT_INTERVAL_S = 1.0
_MAX_REPEAT_LEVELS = 1.5
"""The mean absolute difference within a box of an image that is repeated."""
_MAX_REFRESH_INTERVAL_S = 60
_REFRESH_TOLERANCE = 1.5
_MAX_REUSE_AGE_S = 0.15
"""Below the frame interval at 5 frames a second, so only a faster video reuses a comparison."""
_MIN_REUSE_IOU = 0.6
_ALIGNING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-4)


class _Image(NamedTuple):
    first_seen_s: float
    pixels: Pixels


class _Comparison(NamedTuple):
    time_s: float
    label: str
    xyxy: Floats
    is_rigid: bool


@dataclass
class _CameraHistory:
    images: deque[_Image] = field(default_factory=lambda: deque(maxlen=_KEPT))
    """Distinct images, the newest last."""
    confident_due_s: float = 0
    """When confident detections are next compared."""
    comparisons: deque[_Comparison] = field(default_factory=lambda: deque(maxlen=2 * _MOST_CHECKED))

    def find_comparison(self, label: str, xyxy: Floats, time_s: float) -> _Comparison | None:
        """Return the comparison of nearly the same box in an earlier frame, if it is recent enough to reuse."""
        for comparison in reversed(self.comparisons):
            is_recent = 0 < time_s - comparison.time_s < _MAX_REUSE_AGE_S
            if is_recent and comparison.label == label and ious(comparison.xyxy[None], xyxy[None]) >= _MIN_REUSE_IOU:
                return comparison
        return None


class Stir:
    """Runs after the detector, on the pixels that it saw, and marks a detection `rigid` or `changing`.

    With nothing to compare, it is neither. A camera may refresh its image more slowly than it is read, so a repeated
    image is compared with the distinct image before it.
    """

    def __init__(self, sure_from: float) -> None:
        """A thing with this confidence counts whether rigid or not, and is compared only once a second."""
        self._sure_from = sure_from
        self._histories: OrderedDict[tuple[str, str], _CameraHistory] = OrderedDict()

    def process(self, picture: Picture) -> None:
        report, pixels, time_s = picture.report, picture.pixels, picture.report.at.time_s
        sensor = (report.at.origin, report.at.sensor)
        if report.WhichOneof("what") in ("start", "end"):
            self._histories.pop(sensor, None)
        if report.HasField("still") or not isinstance(pixels, np.ndarray):
            return
        detections = [detection for detection in report.frame.detections if detection.label != "vessel"]
        if not detections:
            self._histories.pop(sensor, None)  # a calm camera holds no pictures
            return
        history = self._get_history(sensor)
        images = history.images
        if images and images[-1].pixels.shape != pixels.shape:
            images.clear()
        scale = pixels.shape[1] / report.frame.width
        repeated = bool(images) and all(
            _is_same_region(images[-1].pixels, pixels, _scale_box(detection, scale))
            for detection in detections[:_MOST_CHECKED]
        )
        references = list(images)
        if repeated and _is_within_refresh_interval(images, time_s):
            references.pop()
        for detection in self._select_detections(detections, history, time_s):
            latest_s = time_s - _COMPARED_AFTER_S[detection.label]
            reference = next((image for image in reversed(references) if image.first_seen_s <= latest_s), None)
            if reference:
                xyxy = _scale_box(detection, scale)
                comparison = history.find_comparison(detection.label, xyxy, time_s)
                if comparison is None:
                    is_rigid = changed_share(reference.pixels, pixels, xyxy) < _CHANGED_SHARE
                    comparison = _Comparison(time_s, detection.label, xyxy, is_rigid)
                    history.comparisons.append(comparison)
                detection.rigid = comparison.is_rigid
                detection.changing = not comparison.is_rigid
        if not images or (not repeated and time_s - images[-1].first_seen_s >= _KEPT_EVERY_S):
            images.append(_Image(time_s, pixels))

    def _get_history(self, sensor: tuple[str, str]) -> _CameraHistory:
        history = self._histories.setdefault(sensor, _CameraHistory())
        self._histories.move_to_end(sensor)
        if len(self._histories) > _MOST_CAMERAS:
            self._histories.popitem(last=False)
        return history

    def _select_detections(
        self, detections: list[Detection], history: _CameraHistory, time_s: float
    ) -> list[Detection]:
        """Return the detections to compare in this frame."""
        reported = [detection for detection in detections if not detection.faint]
        selected = [detection for detection in reported if detection.confidence < self._sure_from][:_MOST_CHECKED]
        confident = [detection for detection in reported if detection.confidence >= self._sure_from][:_MOST_CHECKED]
        if not confident or time_s < history.confident_due_s:
            return selected
        history.confident_due_s = math.floor(time_s / _CONFIDENT_INTERVAL_S + 1) * _CONFIDENT_INTERVAL_S
        return selected + confident


def _scale_box(detection: Detection, scale: float) -> Floats:
    return np.multiply(list(detection.xyxy), scale)


def _is_same_region(earlier: Pixels, later: Pixels, xyxy: Floats) -> bool:
    """Return whether the box differs between two images by no more than encoding the same image again would."""
    x1, y1, x2, y2 = xyxy.clip(0).astype(int)
    region = np.s_[y1 : y2 + 1, x1 : x2 + 1]
    return bool(cv2.norm(earlier[region], later[region], cv2.NORM_L1) <= _MAX_REPEAT_LEVELS * later[region].size)


def _is_within_refresh_interval(images: deque[_Image], time_s: float) -> bool:
    """Return whether the newest image has lasted little longer than the one before it. If not, the scene is still."""
    if len(images) == 1:
        return False
    interval_s = images[-1].first_seen_s - images[-2].first_seen_s
    age_s = time_s - images[-1].first_seen_s
    return interval_s <= _MAX_REFRESH_INTERVAL_S and age_s <= _REFRESH_TOLERANCE * interval_s


def changed_share(then: Pixels, now: Pixels, xyxy: Floats) -> float:
    """How much of the box differs, once the earlier picture has been moved and turned to fit the box's surroundings."""
    size_wh = np.array(now.shape[1::-1])
    margin = (xyxy[2:] - xyxy[:2]) * 0.25 + 4
    start, end = np.maximum(xyxy[:2] - margin, 0), np.minimum(xyxy[2:] + margin, size_wh)
    scale = min(1, _PATCH_SIDE / float(np.sqrt((end - start).prod())))
    reach = round(_SWAY_SHARE * size_wh[0] * scale) + 2
    # Only the search region is scaled. Its extra margin keeps the blur's border out of the comparison.
    crop_margin = (reach + _CROP_MARGIN_PIXELS) / scale
    crop_start = np.maximum(start - crop_margin, 0).astype(int)
    crop_end = np.ceil(end + crop_margin).astype(int)
    crop = np.s_[crop_start[1] : crop_end[1], crop_start[0] : crop_end[0]]
    before, after = (_softened(pixels[crop], scale) for pixels in (then, now))
    x1, y1 = np.floor((start - crop_start) * scale).astype(int)
    x2, y2 = np.ceil((end - crop_start) * scale).astype(int)
    patch = after[y1:y2, x1:x2]
    region = np.s_[y1 : y2 + 2 * reach, x1 : x2 + 2 * reach]
    around = cv2.copyMakeBorder(before, reach, reach, reach, reach, cv2.BORDER_CONSTANT, value=(np.nan,))[region]
    filled = cv2.copyMakeBorder(before, reach, reach, reach, reach, cv2.BORDER_REPLICATE)[region]
    x, y = cv2.minMaxLoc(cv2.matchTemplate(filled, patch, cv2.TM_SQDIFF))[2]
    warp: np.ndarray = np.array([[1, 0, x], [0, 1, y]], np.float32)
    with contextlib.suppress(cv2.error):  # it gives up on a patch without features, which a shift fits well enough
        warp = cv2.findTransformECC(patch, filled, warp.copy(), cv2.MOTION_EUCLIDEAN, _ALIGNING, None, 1)[1]  # type: ignore[call-overload]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    change = patch - cv2.warpAffine(around, warp, patch.shape[::-1], flags=flags, borderValue=(np.nan,))
    # An edge never fits exactly, and a change of exposure is no change of shape.
    contrast = cv2.morphologyEx(patch, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    valid_change = change[~np.isnan(change)]
    if not valid_change.size:
        return 1
    changed = np.abs(change - np.median(valid_change)) > _CHANGED_LEVELS + _OF_CONTRAST * contrast
    left, top, right, bottom = ((xyxy - np.tile(crop_start, 2)) * scale - (x1, y1) * 2).clip(0).astype(int)
    return float(changed[top : bottom + 1, left : right + 1].mean())


def _softened(pixels: Pixels, scale: float) -> Floats:
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0), np.float32)
