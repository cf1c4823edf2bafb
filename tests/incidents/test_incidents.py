import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from keelwatch.core.ids import record_id
from keelwatch.core.messages_pb2 import End, Frame, Gap, Report, Start, Still
from keelwatch.core.settings import Analysis
from keelwatch.dri.stage import Dri
from keelwatch.incidents.blaze import judge
from keelwatch.incidents.stage import Incidents
from tests.support import ORIGIN, frames, report, seen

RULES = Analysis(clear_s=10)
SHIP, FLAME, PLUME = (
    seen("vessel", (300, 200, 700, 320)),
    seen("fire", (50, 100, 90, 160)),
    seen("smoke", (20, 0, 150, 110)),
)


def logged(reports, restart_at=None):
    stages, events = [Dri(RULES), Incidents(RULES)], []
    for n, one in enumerate(reports):
        if n == restart_at:
            adapters = [TypeAdapter(type(stage.state)) for stage in stages]
            stages = [
                type(s)(RULES, a.validate_json(a.dump_json(s.state))) for s, a in zip(stages, adapters, strict=True)
            ]
        for tracked in stages[0].process(Report.FromString(one.SerializeToString())):
            events += stages[1].process(tracked)
    return events


def story(events):
    return [(e.kind, json.loads(e.body_json)["kind"]) for e in events if e.incident]


def name_of(event):
    return record_id(ORIGIN, event.at.sensor, event.at.epoch, event.sequence, event.kind)


@pytest.mark.parametrize(
    ("things", "kind"),
    [
        ([], None),
        ([SHIP], None),
        ([PLUME], "smoke"),
        ([SHIP, PLUME], "smoke"),
        ([SHIP, FLAME], "fire"),
        ([SHIP, seen("fire", (400, 120, 460, 260))], "vessel_fire"),
        ([SHIP, seen("smoke", (250, 90, 420, 220))], None),
        ([SHIP, seen("smoke", (380, 90, 600, 310))], "smoke"),
        ([seen("vessel", (480, 300, 540, 320)), seen("smoke", (300, 20, 540, 305))], "smoke"),
        ([seen("vessel", (0, 200, 1000, 500)), seen("smoke", (250, 90, 420, 220))], "smoke"),
    ],
    ids=[
        "nothing",
        "ship",
        "smoke",
        "smoke apart",
        "fire apart",
        "aboard",
        "funnel",
        "from the hull",
        "a pall",
        "own deck",
    ],
)
def test_what_a_scene_amounts_to(things, kind):
    assert (judge(things, (1000, 500)) or [None])[0] == kind


def test_one_fire_is_one_incident_with_an_unbroken_story():
    script = [[PLUME]] * 20 + [[PLUME, FLAME]] * 20 + [[]] * 40 + [[FLAME]] * 20 + [[]] * 60
    events = [event for event in logged(frames(script)) if event.incident]
    assert story(events) == [("incident.opened", "smoke"), ("incident.updated", "fire"), ("incident.cleared", "fire")]
    assert {event.incident for event in events} == {f"{ORIGIN}/{name_of(events[0])}"}
    assert [event.previous for event in events] == ["", *map(name_of, events[:2])]
    assert events[2].at.time_s == pytest.approx(29.8, abs=0.21)


def test_a_fire_outlives_its_cameras_restart():
    events = logged(
        [
            *frames([[FLAME, SHIP]] * 20),
            report(1, epoch=2, start=Start()),
            *frames([[FLAME]] * 20, first_step=2, epoch=2),
        ]
    )
    assert story(events) == [("incident.opened", "fire")]
    assert [event.kind for event in events if event.kind.startswith("contact")] == ["contact.started", "contact.ended"]


def test_neither_blindness_nor_the_end_of_footage_clears_a_fire():
    blind = [report(21 + n, 4 + n * 60, gap=Gap(reason="no model", frames=1, fault=True)) for n in range(3)]
    events = logged([*frames([[FLAME]] * 20), *blind, report(24, 200, end=End(reason="over"))])
    assert story(events) == [
        ("incident.opened", "fire"),
        ("incident.opened", "sensor_fault"),
        ("incident.updated", "fire"),
        ("incident.updated", "sensor_fault"),
    ]


def test_a_quiet_hour_costs_only_heartbeats():
    events = logged([report(1, start=Start(), settings_json="{}"), *frames([[]] * 3600, fps=1, first_step=2)])
    assert [event.kind for event in events] == ["settings", *["heartbeat"] * 12]


def test_gaps_are_summed_and_none_is_lost():
    gaps = [report(n + 1, n / 10, gap=Gap(reason="stale", frames=1)) for n in range(250)]
    events = logged([*gaps, report(251, 25, end=End())])
    assert [json.loads(event.body_json)["frames"] for event in events if event.kind == "gap"] == [1, 100, 100, 49]


def test_15_s_of_nothing_but_gaps_is_a_fault():
    stale = [report(n + 1, n, gap=Gap(reason="stale", frames=1)) for n in range(40)]
    events = [event for event in logged([*stale, report(41, 40, frame=Frame(width=9, height=9))]) if event.incident]
    assert story(events) == [("incident.opened", "sensor_fault"), ("incident.cleared", "sensor_fault")]
    assert events[0].at.time_s == 16


def test_frames_lost_on_the_way_are_a_gap():
    reports = frames([[]] * 9)
    assert json.loads(logged(reports[:2] + reports[5:])[-1].body_json)["frames"] == 3


def test_two_runs_and_stills_of_one_sensor_do_not_blind_each_other():
    stills = [report(1, epoch=100 + n, frame=Frame(width=9, height=9), still=Still()) for n in range(20)]
    mixed = zip(frames([[FLAME]] * 20), frames([[FLAME]] * 20, epoch=2), stills, strict=True)
    events = logged([one for trio in mixed for one in trio])
    assert story(events) == [("incident.opened", "fire")]
    assert len(set(map(name_of, events))) == len(events) == 23


def test_a_still_always_gets_a_record_and_alarms_at_once():
    def still(*things):
        return logged([report(1, frame=Frame(width=1000, height=500, detections=things), still=Still(evidence="e"))])

    (empty,) = still()
    assert (empty.kind, json.loads(empty.body_json)["ship_count"], empty.evidence) == ("observation", 0, ["e"])
    assert story(still(FLAME)) == [("incident.opened", "fire")]


@given(st.lists(st.tuples(st.sets(st.integers(0, 2)), st.integers(1, 25)), min_size=1, max_size=5), st.data())
def test_a_restart_with_redelivery_changes_no_event(spells, draw):
    reports = frames(
        [[(SHIP, FLAME, PLUME)[n] for n in sorted(chosen)] for chosen, length in spells for _ in range(length)]
    )
    cut = draw.draw(st.integers(0, len(reports)))
    redelivered = reports[:cut] + reports[draw.draw(st.integers(0, cut)) :]
    events = logged(reports)
    assert logged(redelivered, restart_at=cut) == events
    assert len(set(map(name_of, events))) == len(events)
