from itertools import pairwise

import numpy as np
import pytest

from keelwatch.core.grading import Grading
from keelwatch.core.messages_pb2 import End, Frame, Still
from keelwatch.core.settings import Analysis
from keelwatch.dri import fuzzy
from keelwatch.dri.stage import Dri
from tests.support import frames, report, seen

BOX = (100, 100, 200, 160)


def tracked(reports):
    stage = Dri(Analysis())
    return [out for one in reports for out in stage.process(one)]


def confirmed_at(reports):
    return next((one.at.time_s for one in tracked(reports) if one.frame.tracks), None)


@pytest.mark.parametrize(
    ("label", "fps", "time_s"),
    [("vessel", 5, 1), ("fire", 2, 1.5), ("fire", 30, 1.5), ("smoke", 5, 3), ("fire", 0.1, 20)],
)
def test_a_steady_thing_is_confirmed_after_its_time_and_three_frames(label, fps, time_s):
    assert confirmed_at(frames([[seen(label, BOX)]] * 100, fps)) == pytest.approx(time_s)


@pytest.mark.parametrize(
    "script",
    [
        [[seen("fire", BOX)]] * 4 + [[]] * 40,
        [[seen("fire", BOX)], [], [], []] * 20,
        [[seen("fire", (n * 370 % 900, n * 170 % 400, n * 370 % 900 + 20, n * 170 % 400 + 20))] for n in range(60)],
        [[seen("fire", BOX)]] + [[seen("fire", BOX, faint=True)]] * 40,
    ],
    ids=["a flash", "a blinking lamp", "scattered glints", "a faint look-alike"],
)
def test_what_does_not_persist_is_never_confirmed(script):
    assert confirmed_at(frames(script)) is None


def test_a_flickering_flame_is_confirmed():
    script = [[seen("fire", (100, 100 - n % 4 * 20, 200 + n % 2 * 30, 160))] if n % 3 else [] for n in range(1, 30)]
    assert confirmed_at(frames(script)) <= 2


def test_crossing_vessels_keep_their_numbers():
    script = [
        [seen("vessel", (x, 100, x + 80, 130)), seen("vessel", (800 - x, 110, 880 - x, 140))] for x in range(0, 800, 10)
    ]
    assert {tuple(found.track for found in one.frame.detections) for one in tracked(frames(script))} == {(1, 2)}


def test_a_track_survives_a_short_loss_and_a_new_resolution_then_ends():
    reports = frames([[seen("vessel", BOX)]] * 10 + [[]] * 10 + [[seen("vessel", np.multiply(BOX, 2))]] * 5 + [[]] * 30)
    for one in reports[20:]:
        one.frame.width, one.frame.height = 2000, 1000
    out = tracked(reports)
    assert out[24].frame.detections[0].track == 1
    assert [(one.at.time_s, lost.number) for one in out for lost in one.frame.lost] == [(pytest.approx(9, abs=0.21), 1)]


def test_the_end_of_a_run_loses_its_tracks_and_frees_its_state():
    stage = Dri(Analysis())
    *_, (end,) = map(stage.process, [*frames([[seen("vessel", BOX)]] * 10), report(11, end=End())])
    assert ([track.number for track in end.end.lost], stage.state.cameras) == ([1], {})


def test_a_still_is_graded_at_once_and_says_on_what():
    frame = Frame(width=400, height=300, detections=[seen("vessel", (0, 0, 300, 200))])
    found = tracked([report(1, frame=frame, still=Still())])[0].frame.detections[0].grade
    assert (found.level, found.inputs) == ("identification", ["confidence", "screen_ratio"])


def test_a_noisy_confidence_does_not_flip_the_grade():
    confidences = np.random.default_rng(0).normal(0.62, 0.08, 200)
    levels = [
        one.frame.detections[0].grade.level for one in tracked(frames([[seen("vessel", BOX, c)] for c in confidences]))
    ]
    raw = [g.level for g in fuzzy.grader_for(Grading()).grades([(c, 0.012, np.nan) for c in confidences], [""] * 200)]
    assert 10 * sum(a != b for a, b in pairwise(levels)) < sum(a != b for a, b in pairwise(raw))
