from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from keelwatch.core.messages_pb2 import Frame
from keelwatch.core.picture import Picture, encoded
from keelwatch.detect.stir import Stir, changed_share
from keelwatch.ingest.stills import decode_still
from keelwatch.simulate.seascape import Seascape, Voyage
from tests.support import report, seen, swayed

SCENE = Seascape(Voyage((640, 360), seconds=600, fire_at_s=-9, haze=0.1))
BOXES = {"fire": (232, 150, 292, 215), "smoke": (170, 40, 300, 170)}


@pytest.mark.parametrize("label", BOXES)
@pytest.mark.parametrize("burns", [True, False])
def test_a_picture_of_a_fire_is_rigid_and_a_fire_is_not(label, burns):
    stir, marks = Stir(sure_from=2), []
    for step in range(10):
        pixels = cv2.add(swayed(SCENE.frame(step / 2 * burns), step / 2), (step % 3 * 2,) * 3)
        one = report(
            step, step / 2, frame=Frame(width=1280, height=720, detections=[seen(label, np.multiply(BOXES[label], 2))])
        )
        stir.process(Picture(one, decode_still(encoded(pixels, ".jpg", 70))))
        marks.append(one.frame.detections[0].rigid)
    assert (marks[0], marks[3:]) == (False, [not burns] * 7)


def mark_detections(scene_times_s, confidence):
    """Return `rigid`, `changing` or an empty string for each frame, at two frames a second."""
    stir = Stir(sure_from=0.7)
    images = {time_s: SCENE.frame(time_s) for time_s in set(scene_times_s)}
    marks = []
    for step, scene_time_s in enumerate(scene_times_s):
        frame = Frame(width=640, height=360, detections=[seen("fire", BOXES["fire"], confidence)])
        (detection,) = (sent := report(step, step / 2, frame=frame)).frame.detections
        stir.process(Picture(sent, images[scene_time_s]))
        marks.append("".join(name for name in ("rigid", "changing") if getattr(detection, name)))
    return marks


def test_a_repeated_image_is_compared_with_the_previous_distinct_image():
    marks = mark_detections([0] * 8 + [1] * 8 + [2] * 20, confidence=0.5)
    assert marks == ["", *["rigid"] * 7, *["changing"] * 21, *["rigid"] * 7]


def test_a_confident_detection_is_compared_once_a_second():
    assert mark_detections([0, 0.5, 1, 1.5, 2], confidence=0.9) == ["", "", "changing", "", "changing"]
    assert mark_detections([0] * 5, confidence=0.9) == ["", "", "rigid", "", "rigid"]


@pytest.mark.parametrize(("fps", "comparison_count"), [(5, 5), (25, 7)])
def test_a_fast_video_reuses_a_comparison_for_the_same_box_only(monkeypatch, fps, comparison_count):
    monkeypatch.setattr("keelwatch.detect.stir.changed_share", compare := Mock(wraps=changed_share))
    stir = Stir(sure_from=0.7)
    boxes = (BOXES["fire"], (500, 20, 560, 80))
    for step, time_s in enumerate([0, *(1 + index / fps for index in range(fps))]):
        detections = [seen("fire", box, 0.5) for box in boxes]
        sent = report(step, time_s, frame=Frame(width=640, height=360, detections=detections))
        stir.process(Picture(sent, SCENE.frame(time_s)))
        flame, sky = sent.frame.detections
        assert (flame.changing, sky.rigid) == (step > 0, step > 0)
    assert compare.call_count == len(boxes) * comparison_count
