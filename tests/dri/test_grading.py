from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from skfuzzy import control

from keelwatch.core.grading import Grading
from keelwatch.core.plain import grade_of
from keelwatch.dri import fuzzy
from keelwatch.dri.fuzzy_system import derive, rules
from tests.support import keelwatch

GRADER = fuzzy.grader_for(Grading())
CUSTOM = Grading(
    distance_m={"low": (0, 900, 2500), "medium": (900, 2000, 4000), "high": (3000, 4500, 6000)},
    rules={"low": "rdd rrd iri"},
)


def test_the_shipped_tables_are_those_of_the_system():
    assert TypeAdapter(fuzzy.Tables).validate_json(fuzzy.DEFAULT_TABLES.read_bytes()) == derive(rules(Grading()))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("grading", "count"), [(Grading(), 2000), (CUSTOM, 300)], ids=["default", "a site's own"])
def test_the_fast_grading_agrees_with_the_control_system(grading, count):
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.random(count), 10 ** rng.uniform(-4, 0, count), 10 ** rng.uniform(1.5, 3.8, count)])
    reference = control.ControlSystemSimulation(control.ControlSystem(rules(grading)))
    reference.inputs(dict(zip(("confidence", "screen_ratio", "distance_m"), inputs.T.copy(), strict=True)))
    reference.compute()
    assert np.abs(fuzzy.grader_for(grading).evaluate(inputs)[0] - reference.output["grade"]).max() < 0.002


@pytest.mark.parametrize(
    ("inputs", "level"),
    [
        ((0.26, 0.0001, np.nan), "detection"),
        ((0.5, 0.05, np.nan), "recognition"),
        ((0.9, 0.002, np.nan), "recognition"),
        ((1, 1, np.nan), "identification"),
        ((0.9, 0.002, 5000), "detection"),
        ((0.9, 0.05, 100), "identification"),
    ],
)
def test_grades(inputs, level):
    assert GRADER.grades([inputs], [""])[0].level == level


def test_a_grade_shows_its_rules_and_a_bare_detection_is_unclassified():
    assert grade_of(GRADER.grades([(0.7, 0.001, 5000)], [""])[0]) == {
        "level": "detection",
        "class": "unclassified",
        "score": pytest.approx(0.18, abs=0.005),
        "based_on": ["confidence", "screen_ratio", "distance_m"],
        "rules": [
            {"rule": "confidence high, screen ratio low, distance far: detection", "strength": 0.667},
            {"rule": "confidence medium, screen ratio low, distance far: detection", "strength": 0.333},
        ],
    }


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 1e5))
def test_every_input_has_a_score(confidence, ratio, distance):
    assert 0.16 < GRADER.grades([(confidence, ratio, distance)], [""])[0].score < 0.84


def test_on_real_clips_grades_flip_a_third_as_often_as_on_confidence_alone(data, tmp_path):
    clips = [data / f"clips/{name}.mp4" for name in ("boat-crossing-haze", "harbour-ferries", "onboard-fishing-boat")]
    tracks = {}
    for frame in keelwatch("scan", *clips, "--json", "--fps", 2, "--store", tmp_path).lines("frame"):
        for found in (found for found in frame["detections"] if "grade" in found):
            by_confidence = np.searchsorted((0.35, 0.65), found["confidence"])  # where the paper's sets cross
            tracks.setdefault((frame["source"], found["track"]), []).append((found["grade"]["level"], by_confidence))
    ours, theirs = (sum(a[n] != b[n] for track in tracks.values() for a, b in pairwise(track)) for n in range(2))
    print(f"flips: {ours} against {theirs}")
    assert 3 * ours <= theirs > 0
