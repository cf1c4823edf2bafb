import json
import tracemalloc

import pytest
from pydantic import TypeAdapter

from keelwatch.core.messages_pb2 import End, Frame, Gap, Start
from keelwatch.core.settings import Analysis
from keelwatch.dri.stage import Dri
from keelwatch.incidents.stage import Incidents, IncidentsState
from tests.support import frames, report, seen, settings_of

RULES = Analysis(clear_s=10)
FLAME, FAR_FLAME, BOAT = (
    seen("fire", (50, 100, 90, 160)),
    seen("fire", (800, 100, 840, 160)),
    seen("vessel", (300, 200, 400, 230)),
)
LEFT = {"left": {"box": (0, 0, 0.5, 1), "guard": True}}


class Ship:
    def __init__(self, state=None):
        self.dri, self.incidents, self.events, self.steps = Dri(RULES), Incidents(RULES, state), [], {}

    def start(self, sensor="bow", **camera):
        self.steps[sensor] = (self.steps.get(sensor, (0, 0))[0] + 1, 0)
        return self.say(sensor, start=Start(), settings_json=settings_of(**{"role": "deck"} | camera))

    def say(self, sensor="bow", **what):
        epoch, step = self.steps[sensor] = (self.steps[sensor][0], self.steps[sensor][1] + 1)
        for tracked in self.dri.process(report(step, step, sensor, epoch, **what)):
            self.events += self.incidents.process(tracked)
        return self

    def see(self, seconds, *things, sensor="bow", **frame):
        for _ in range(seconds):
            self.say(sensor, frame=Frame(width=1000, height=500, detections=things, **frame))
        return self

    def story(self, *fields):
        told = [(event, json.loads(event.body_json)) for event in self.events if event.incident]
        return [(event.kind[9:], *(body.get(name) for name in fields)) for event, body in told]


def test_the_cameras_of_a_space_share_one_fire_which_clears_when_none_sees_it():
    ship = Ship().start("a", space="Engine").start("b", space="Engine").start("c")
    ship.see(5, FLAME, sensor="a").see(5, FLAME, sensor="b").see(30, sensor="a")
    assert ship.story("also_seen_by") == [("opened", None), ("updated", "b")]
    assert [event.wants_clip for event in ship.events if event.incident] == [True, True]
    assert ship.see(5, FLAME, sensor="c").see(11, sensor="b").story()[2:] == [("opened",), ("cleared",)]
    assert len({event.incident for event in ship.events if event.incident}) == 2


def test_a_view_full_of_smoke_does_not_clear_a_fire():
    ship = Ship().start().see(5, FLAME).see(20, doubtful=True).see(100, doubtful=True, trouble="covered")
    assert ship.story("kind") == [("opened", "fire"), ("opened", "sensor_fault")]


def test_a_frozen_camera_is_not_all_clear_after_a_restart():
    ship = Ship().start().see(2, trouble="frozen", doubtful=True).start().see(3).see(60, doubtful=True)
    assert ship.story() == [("opened",)]
    assert ship.see(10).story() == [("opened",), ("cleared",)]


def test_a_camera_that_keeps_dropping_is_one_fault():
    ship = Ship().start()
    for _ in range(20):
        ship.say(gap=Gap(reason="offline", fault=True)).see(4).say(end=End()).start()
    assert ship.story() == [("opened",)]


def test_a_still_look_alike_is_one_incident_for_hours():
    ship = Ship().start(zones=LEFT).see(100, BOAT)
    for _ in range(40):
        ship.see(90).see(90, BOAT)
    assert ship.story("flags", "severity") == [("opened", ["guard_zone"], "critical")]
    assert ship.see(5, BOAT, seen("vessel", (20, 400, 120, 430))).story() == [("opened",)] * 2


def test_an_open_incident_hides_no_second_fire_and_reminds():
    ship = Ship().start().see(20, FLAME).see(20, FLAME, FAR_FLAME).see(600, FLAME)
    assert ship.story("spread", "continues") == [
        ("opened", None, None),
        ("updated", True, None),
        ("updated", None, True),
    ]


@pytest.mark.parametrize(("confidence", "alarms"), [(0.5, False), (0.8, True)])
def test_a_flame_that_keeps_its_shape_needs_a_high_confidence(confidence, alarms):
    assert bool(Ship().start().see(20, seen("fire", FLAME.xyxy, confidence, rigid=True)).story()) == alarms


@pytest.mark.parametrize(
    ("thing", "alarms"),
    [
        (FLAME, False),
        (seen("smoke", (0, 0, 900, 300)), False),
        (FAR_FLAME, True),
        (seen("fire", (300, 0, 800, 300)), True),
    ],
    ids=["inside", "smoke that rises from it", "outside", "grown out of it"],
)
def test_a_suppression_excuses_only_its_zone_and_is_on_record(thing, alarms):
    ship = Ship().start(zones=LEFT).see(100, thing, suppressed_zones=["left"])
    assert (bool(ship.story()), sum(event.kind == "suppressed" for event in ship.events)) == (alarms, 2 * (not alarms))


def test_a_suppression_does_not_clear_an_open_fire():
    assert Ship().start(zones=LEFT).see(5, FLAME).see(60, FLAME, suppressed_zones=["left"]).story() == [("opened",)]


def test_indoors_there_are_no_vessels_and_on_deck_they_are_not_logged():
    aboard = seen("fire", (330, 180, 360, 225))
    assert Ship().start(role="car_deck").see(9, BOAT, aboard).story("kind") == [("opened", "fire")]
    assert {event.kind for event in Ship().start().see(9, BOAT).events} == {"settings", "heartbeat"}


def test_state_saved_by_the_first_release_goes_on():
    saved = '{"blazes": {"bow": {"kind": "fire", "id": "x/1", "last_record": "1", "unseen_s": 0}}, "faults": {}}'
    ship = Ship(TypeAdapter(IncidentsState).validate_json(saved)).start().see(12)
    assert [(event.kind, event.incident) for event in ship.events if event.incident] == [("incident.cleared", "x/1")]


def test_a_thousand_short_sources_leave_little_behind():
    dri, incidents = Dri(RULES), Incidents(RULES)
    tracemalloc.start()
    for n in range(1000):
        where = {"sensor": f"camera {n}", "epoch": n}
        for one in (
            report(1, start=Start(), **where),
            *frames([[FLAME]] * 4, 1, 2, **where),
            report(6, end=End(final=True), **where),
        ):
            incidents.process(dri.process(one)[0])
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (dri.state.cameras, incidents.state.watches, incidents.state.blazes, grown < 600_000) == ({}, {}, {}, True)
