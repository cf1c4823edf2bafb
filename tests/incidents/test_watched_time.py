"""Heartbeats and coverage count analysed time only, and a failing stage costs one frame."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.failures import GuardedStage
from keelwatch.core.hold_pb2 import Hold, Look
from keelwatch.core.messages_pb2 import Alive, End, Frame, Gap, Start, Still
from keelwatch.core.settings import Analysis
from keelwatch.dri.stage import Dri
from keelwatch.evidence.coverage import Coverage
from keelwatch.incidents import stage
from keelwatch.incidents.stage import Incidents
from keelwatch.signer.stage import Signer
from tests.support import KEY, report, seen, settings_of

FLAME = seen("fire", (50, 100, 90, 160))
SECOND_US = 10**6


class SensorRun:
    """One camera's run through dri, incidents and the signer, with one report a second."""

    def __init__(self, **camera):
        self.dri = GuardedStage(Dri(Analysis()))
        self.incidents = Incidents(Analysis())
        self.records = []
        self.time_s = 0
        self.settings_json = settings_of(**{"role": "deck"} | camera)
        self.send(1, start=Start(), settings_json=self.settings_json)

    def process(self, message):
        for tracked in self.dri.process(message):
            for event in self.incidents.process(tracked):
                self.records.append(json.loads(Signer(KEY).record(event, event.at.observed_at_us).leaf))

    def send(self, count, **content):
        for _ in range(count):
            self.time_s += 1
            self.process(report(self.time_s, self.time_s, **content))
        return self

    def send_frames(self, count, *detections):
        return self.send(count, frame=Frame(width=1000, height=500, detections=detections))

    def send_file(self):
        content = {"frame": Frame(width=9, height=9), "still": Still(), "settings_json": self.settings_json}
        message = report(1, epoch=1000 + self.time_s, **content)
        message.at.observed_at_us = self.time_s * SECOND_US
        self.process(message)
        return self

    def get_bodies(self, kind):
        return [record["body"] for record in self.records if record["kind"] == kind]

    def get_lapses_s(self, end_s=None, seen_at_us=None):
        """From heartbeats alone, as shore reads them."""
        coverage = Coverage()
        for record in self.records:
            if record["kind"] == "heartbeat":
                coverage.take(record)
        (watch,) = coverage.watches((end_s or self.time_s) * SECOND_US, seen_at_us=seen_at_us)
        return [(lapse.from_us / SECOND_US, lapse.until_us and lapse.until_us / SECOND_US) for lapse in watch.lapses]


def test_skipped_frames_are_a_lapse_from_the_last_analysed_frame_and_a_fault_after_15_s():
    run = SensorRun().send_frames(9).send(40, gap=Gap(reason="stale", frames=1)).send_frames(20)
    assert run.get_lapses_s() == [(10, 51)]
    assert [body["time_s"] for body in run.get_bodies("incident.opened")] == [26]


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1, max_size=5))
def test_the_lapses_are_exactly_the_intervals_of_over_15_s_without_a_frame(periods):
    run = SensorRun().send_frames(1)
    expected = []
    for gap_count, frame_count in periods:
        if gap_count + 1 > 15:
            expected.append((run.time_s, run.time_s + gap_count + 1))
        run.send(gap_count, gap=Gap(reason="stale", frames=1)).send_frames(frame_count + 1)
    assert run.get_lapses_s() == expected


def test_a_directory_camera_has_heartbeats_only_while_files_arrive():
    run = SensorRun().send(700, alive=Alive())
    assert run.get_bodies("heartbeat") == []
    run.send_file().send(30, alive=Alive()).send_file().send(700, alive=Alive())
    assert [body["state"] for body in run.get_bodies("heartbeat")] == ["started", "paused"]
    assert run.get_lapses_s() == [(731, None)]


def test_the_fault_of_a_directory_camera_clears_only_after_a_file():
    run = SensorRun().send(1, gap=Gap(reason="no file", fault=True)).send(100, alive=Alive())
    assert run.get_bodies("incident.cleared") == []
    assert len(run.send_file().send(11, alive=Alive()).get_bodies("incident.cleared")) == 1


def test_a_hold_has_heartbeats_only_while_readings_arrive():
    run = SensorRun(role=None).send(400, hold=Hold(silent_s=100))
    assert run.get_bodies("heartbeat") == []
    run.send(1, hold=Hold(silent_s=100, looks=[Look(imager="a")])).send(400, hold=Hold(silent_s=100))
    assert run.get_lapses_s() == [(402, None)]


def test_a_run_that_ends_during_an_outage_was_watched_only_until_its_last_frame():
    run = SensorRun().send_frames(9).send(8, gap=Gap(reason="stale", frames=1)).send(1, end=End(reason="stopped"))
    assert run.get_lapses_s() == [(10, None)]


def test_after_a_kill_the_time_since_the_last_report_is_a_lapse():
    run = SensorRun().send_frames(99)
    seen_at_us = {"bow": 100 * SECOND_US}
    assert run.get_lapses_s(140, seen_at_us) == []
    assert run.get_lapses_s(200, seen_at_us) == [(100, None)]
    assert run.get_lapses_s(2000, seen_at_us) == [(100, None)]


@pytest.mark.parametrize(("target", "name"), [(Dri, "_follow"), (stage, "log_contacts")], ids=["dri", "incidents"])
def test_an_exception_on_one_frame_is_a_gap_and_on_three_a_fault(monkeypatch, target, name):
    run = SensorRun().send_frames(3)

    def send_failing_frame():
        with monkeypatch.context() as patch:
            patch.setattr(target, name, lambda *_: 1 / 0)
            run.send_frames(1)

    send_failing_frame()
    run.send_frames(5, FLAME)
    gaps = [(body["reason"], body["frames"]) for body in run.get_bodies("gap")]
    assert gaps == [("the analysis failed: ZeroDivisionError", 1)]
    assert [body["kind"] for body in run.get_bodies("incident.opened")] == ["fire"]
    for _ in range(10):
        send_failing_frame()
        run.send_frames(14, FLAME)
    assert [body["kind"] for body in run.get_bodies("incident.opened")] == ["fire", "sensor_fault"]
    assert run.get_bodies("incident.cleared") == []
    assert [body["kind"] for body in run.send_frames(60, FLAME).get_bodies("incident.cleared")] == ["sensor_fault"]
