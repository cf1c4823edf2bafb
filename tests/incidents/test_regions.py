"""Which changes of a fire are a new alarm, on scripted detections and hold verdicts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.hold_pb2 import Candidate, Look, Verdict
from keelwatch.core.hold_settings import HoldRules
from keelwatch.core.messages_pb2 import Frame, Start
from keelwatch.core.settings import Analysis
from keelwatch.dri.stage import Dri
from keelwatch.incidents.holds import HoldsState, follow_hold
from keelwatch.incidents.journal import Journal
from keelwatch.incidents.stage import Incidents
from keelwatch.ingest.hold_files import hold_message
from keelwatch.store.alarm_state import find_causes
from tests.incidents.look_alike import LAMP_XY, simulate_look_alike
from tests.support import report, seen, settings_of
from tests.thermal.support import LAYOUT

LAMP_BOX = (400, 200, 440, 240)
LAMP = seen("fire", LAMP_BOX, rigid=True)
SHIP = seen("vessel", (300, 200, 700, 320))
PLUME = seen("smoke", (250, 90, 420, 220), 0.99)


def build_flame(xyxy):
    return seen("fire", xyxy, changing=True)


class Camera:
    def __init__(self, role="deck", **settings):
        self.dri = Dri(Analysis())
        self.incidents = Incidents(Analysis())
        self.events = []
        self.step = 0
        self.time_s = 0
        self.send(start=Start(), settings_json=settings_of(role=role, **settings))

    def send(self, **content):
        self.step += 1
        for tracked in self.dri.process(report(self.step, self.time_s, **content)):
            self.events += self.incidents.process(tracked)

    def show(self, seconds, *detections):
        for _ in range(seconds):
            self.time_s += 1
            self.send(frame=Frame(width=1000, height=500, detections=detections))
        return self

    def list_causes(self):
        return list_causes(self.events)

    def list_bodies(self, kind):
        return [json.loads(event.body_json) for event in self.events if event.kind == kind]


def list_causes(events):
    return [cause for event in events for cause in find_causes(event.kind, json.loads(event.body_json))]


@pytest.mark.parametrize(
    ("detections", "expected"),
    [
        ([LAMP, build_flame((440, 200, 480, 240))], ["spread"]),
        ([LAMP, build_flame((441, 228, 453, 240))], ["spread"]),
        ([build_flame((445, 200, 485, 240))], ["flickering"]),
        ([LAMP, seen("smoke", (400, 100, 460, 200), changing=True)], ["spread"]),
        ([build_flame(LAMP_BOX)], ["flickering"]),
        ([LAMP, build_flame((410, 220, 425, 238))], ["flickering"]),
        ([build_flame((390, 160, 450, 240))], ["grown", "flickering"]),
        ([seen("fire", (360, 140, 480, 240))], ["grown"]),
        ([LAMP, seen("vessel", (380, 215, 520, 260))], ["escalated_from"]),
        ([seen("fire", (390, 190, 450, 250), rigid=True)], []),
        ([seen("fire", (420, 208, 460, 248), rigid=True)], []),
    ],
    ids=[
        "flame beside",
        "small flame beside",
        "flame beside, lamp off",
        "smoke above",
        "flame in the same box",
        "small flame inside",
        "larger flame on top",
        "growth with no motion measured",
        "on a vessel",
        "wider glow",
        "sway",
    ],
)
def test_change_of_a_lamp_alarms_only_if_it_may_be_a_fire(detections, expected):
    assert Camera().show(20, LAMP).show(20, *detections).list_causes() == ["opened", *expected]


@given(st.integers(0, 960), st.integers(0, 460), st.integers(8, 40))
def test_flame_alarms_wherever_it_starts_near_a_lamp(left, top, side):
    flame = build_flame((left, top, left + side, top + side))
    assert Camera().show(8, LAMP).show(14, LAMP, flame).list_causes()[1:]


def test_slow_growth_is_measured_from_the_last_alarm():
    camera = Camera()
    for height in range(40, 200, 2):
        camera.show(5, build_flame((400, 400 - height, 440, 400)))
    assert camera.list_causes() == ["opened", "grown", "grown"]


def test_fire_that_died_down_alarms_when_it_flares_up():
    large = build_flame((380, 100, 460, 240))
    camera = Camera().show(20, large).show(130, build_flame(LAMP_BOX)).show(10, large)
    assert camera.list_causes() == ["opened", "grown"]


def test_second_fire_in_the_position_of_an_extinguished_one_alarms():
    flame = build_flame((800, 200, 840, 240))
    camera = Camera().show(10, LAMP).show(10, LAMP, flame).show(70, LAMP).show(10, LAMP, flame)
    assert camera.list_causes() == ["opened", "spread", "spread"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (LAMP, LAMP, ["opened"]),
        (LAMP, build_flame(LAMP_BOX), ["opened", "flickering"]),
        (LAMP, seen("fire", (800, 200, 840, 240), rigid=True), ["opened", "opened"]),
        (build_flame(LAMP_BOX), build_flame(LAMP_BOX), ["opened", "opened"]),
    ],
    ids=["the lamp again", "a flame in its position", "another lamp", "a rekindled flame"],
)
def test_only_a_still_region_recurs_without_an_alarm(first, second, expected):
    camera = Camera().show(10, first).show(70).show(10, second)
    assert len(camera.list_bodies("incident.opened")) == 2
    assert camera.list_causes() == expected


@pytest.mark.parametrize(("gone_s", "expected"), [(0, "persists"), (70, "opened")])
def test_lamp_alarms_again_after_12_hours(gone_s, expected):
    camera = Camera().show(10, LAMP).show(gone_s)
    camera.time_s += 12 * 3600
    assert camera.show(10, LAMP).list_causes() == ["opened", expected]


@pytest.mark.parametrize(
    ("role", "vessel", "is_exhaust"),
    [
        ("deck", SHIP, False),
        ("lookout", seen("vessel", (300, 200, 700, 470)), False),
        ("lookout", SHIP, True),
        (None, SHIP, True),
    ],
    ids=["deck camera", "the lookout's own bow", "another vessel", "a file"],
)
def test_smoke_alarms_or_is_recorded_as_exhaust(role, vessel, is_exhaust):
    camera = Camera(role).show(30, vessel, PLUME)
    assert [body["kind"] for body in camera.list_bodies("incident.opened")] == ([] if is_exhaust else ["smoke"])
    assert [body["reason"] for body in camera.list_bodies("suppressed")] == (["exhaust"] if is_exhaust else [])


def test_contact_alarms_again_at_half_its_range():
    camera = Camera(zones={"all": {"box": (0, 0, 1, 1), "guard": True}})
    for half_width in range(20, 60):
        camera.show(2, seen("vessel", (500 - half_width, 300 - half_width, 500 + half_width, 300)))
    assert camera.list_causes() == ["grown"]


def build_verdict(temperature_c, probabilities, *other_fires):
    candidates = [Candidate(slot=slot, probability=probability) for slot, probability in probabilities.items()]
    return Verdict(
        fire=True, confirmed=True, temperature_c=temperature_c, candidates=candidates, other_fires=other_fires
    )


SLOT, NEIGHBOUR, FAR_SLOT = "060206", "060208", "060604"


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([build_verdict(140, {SLOT: 0.5})], ["hotter"]),
        ([build_verdict(120, {SLOT: 0.8}), build_verdict(135, {SLOT: 0.8})], ["hotter"]),
        ([build_verdict(100, {NEIGHBOUR: 0.8, SLOT: 0.2})], ["moved_from"]),
        ([build_verdict(100, {NEIGHBOUR: 0.5, SLOT: 0.45})], []),
        ([build_verdict(100, {SLOT: 0.9})], []),
        ([build_verdict(55, {SLOT: 0.5}), build_verdict(100, {SLOT: 0.5})], ["hotter"]),
        (
            [
                build_verdict(100, {SLOT: 0.5}, build_verdict(90, {FAR_SLOT: 0.9})),
                build_verdict(105, {FAR_SLOT: 0.9}, build_verdict(100, {SLOT: 0.5})),
            ],
            ["spread"],
        ),
    ],
    ids=["hotter", "hotter in two steps", "moved", "near-equal", "surer", "flares up", "second fire, then a swap"],
)
def test_change_of_a_hold_fire_alarms_only_if_marked(verdicts, expected):
    state = HoldsState()
    events = []
    for step, verdict in enumerate([build_verdict(100, {SLOT: 0.5, NEIGHBOUR: 0.4}), *verdicts], 1):
        hold = hold_message(LAYOUT, HoldRules(), [Look(imager=next(iter(LAYOUT.watched)), time_s=60 * step)])
        hold.verdict.CopyFrom(verdict)
        judged = report(step, 60 * step, "hold", hold=hold)
        journal = Journal(judged)
        follow_hold(state, judged, journal)
        events += journal.events
    assert list_causes(events) == ["opened", *expected]


def test_lamp_closed_as_false_reopens_at_most_once_in_12_hours(tmp_path):
    """`benchmarks/look_alike.py` runs it at a camera's usual rate, and with more seeds."""
    outcome = simulate_look_alike(tmp_path, hours=12.02, fps=0.1, seed=0, flame_xy=LAMP_XY)
    assert 1 <= outcome.alarm_count <= 2
    assert outcome.incident_count > 2  # the light did make it come and go
    assert outcome.fire_alarm_delay_s is not None
