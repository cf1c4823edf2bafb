"""When the site raises and clears its own faults, on a simulated clock."""

import json
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.alerts.courier import MessageRejectedError
from keelwatch.alerts.settings import Destination
from keelwatch.core.hold_pb2 import Hold, Look, Verdict
from keelwatch.core.messages_pb2 import Alive, Frame, Gap, Still
from keelwatch.core.picture import Picture
from keelwatch.ingest.stills import decode_still
from keelwatch.runtime.site_store import SiteStore
from keelwatch.simulate.hold import bay as simulate_bay
from keelwatch.store.marks import GLIMPSE, Mark
from keelwatch.watch.direct_alerts import DirectChannel, encode_alert
from keelwatch.watch.lane import Lane
from keelwatch.watch.liveness import LivenessMonitor, get_timeouts
from keelwatch.watch.settings import Watched
from keelwatch.watch.situation import Situation
from keelwatch.watch.supervisor import FaultSupervisor
from keelwatch.watch.watchdog import Watchdog, WatchedSite
from stack.servers import wait_until
from tests.support import ORIGIN, report

SITE = Watched(
    cameras={"bow": {"url": "rtsp://192.0.2.1/"}, "inbox": {"folder": "inbox"}},
    holds={"bay": {"layout": "layout.yaml", "readings": "readings"}},
)
FRAME = Frame(width=9, height=9)


class SimulatedSite:
    """One sensor, with a queue in place of the stages."""

    def __init__(self, sensor="bow"):
        self.sensor = sensor
        self.now = 0
        self.events = []
        self.in_flight = []
        self.monitor = LivenessMonitor(lambda: self.now)
        self.monitor.add_sensor(sensor, get_timeouts(SITE.cameras.get(sensor)))
        self.situation = Situation(ORIGIN, SITE, {}, self.monitor, lambda: self.now)
        self.supervisor = FaultSupervisor(ORIGIN, self.monitor, self.record_event, 10, lambda: self.now)

    def record_event(self, event):
        self.events.append((self.now, event.kind, json.loads(event.body_json)["cause"]))

    def advance(self, seconds, *, results_per_s=1000, **content):
        """Each second, submit a report with `content` if there is any, and finish the oldest reports."""
        for _ in range(seconds):
            self.now += 1
            if content:
                self.in_flight.append(report(self.now, self.now, self.sensor, **content))
                self.monitor.record_submission(self.in_flight[-1])
            for finished in self.in_flight[:results_per_s]:
                self.monitor.record_result(self.sensor, finished.probe)
                self.situation.saw(finished)
            del self.in_flight[:results_per_s]
            self.supervisor.check_conditions()
        return self

    def get_state(self):
        return self.situation.get_sensors()[self.sensor]["state"]


def test_a_stopped_stage_is_one_fault_that_clears_when_frames_return():
    site = SimulatedSite().advance(10, frame=FRAME)
    assert site.get_state() == "watching"
    assert site.advance(7200, results_per_s=0, frame=FRAME).get_state() == "offline"
    site.in_flight.clear()  # the frames have expired in the broker
    assert site.advance(30, frame=FRAME).get_state() == "watching"
    assert site.events == [(29, "incident.opened", "analysis_stalled"), (7220, "incident.cleared", "analysis_stalled")]


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 40)), max_size=6))
def test_every_outage_of_20_s_has_an_open_fault_and_none_under_15_s_opens_one(periods):
    site = SimulatedSite().advance(1, frame=FRAME)
    for outage_s, working_s in periods:
        event_count = len(site.events)
        site.advance(outage_s, results_per_s=0, frame=FRAME)
        if outage_s >= 20:
            assert (site.events[-1][1], site.get_state()) == ("incident.opened", "offline")
        if outage_s <= 15:
            assert "incident.opened" not in [kind for _, kind, _ in site.events[event_count:]]
        site.advance(working_s, frame=FRAME)
    kinds = [kind for _, kind, _ in site.advance(11, frame=FRAME).events]
    assert kinds == ["incident.opened", "incident.cleared"] * (len(kinds) // 2)


@pytest.mark.parametrize(("sensor", "is_fault"), [("bow", True), ("inbox", False)])
def test_a_backlog_is_a_fault_for_a_live_camera_but_not_for_a_video_file(sensor, is_fault):
    site = SimulatedSite(sensor)
    for _ in range(60):
        site.advance(1, results_per_s=0, frame=FRAME).advance(1, results_per_s=1, frame=FRAME)
    assert bool(site.events) == is_fault


def test_a_still_image_that_never_returns_is_a_fault_although_the_polls_do():
    site = SimulatedSite("inbox").advance(1, results_per_s=0, frame=FRAME, still=Still())
    site.in_flight.clear()
    assert site.advance(70, alive=Alive()).events == [(64, "incident.opened", "analysis_stalled")]


def test_a_reader_that_hangs_is_a_fault_unless_it_has_reported_one():
    assert SimulatedSite().advance(1, frame=FRAME).advance(99).events == [(32, "incident.opened", "sensor_silent")]
    assert SimulatedSite().advance(1, gap=Gap(reason="offline", fault=True)).advance(99).events == []


def test_a_camera_whose_frames_are_all_skipped_is_not_watching():
    site = SimulatedSite().advance(5, frame=FRAME)
    assert site.advance(16, gap=Gap(reason="stale", frames=1)).get_state() == "offline"


def test_a_directory_camera_and_a_hold_are_watching_only_after_their_first_input():
    inbox = SimulatedSite("inbox").advance(30, alive=Alive())
    assert inbox.get_state() == "starting"
    assert inbox.advance(1, frame=FRAME, still=Still()).advance(30, alive=Alive()).get_state() == "watching"
    bay = SimulatedSite("bay").advance(30, hold=Hold())
    assert bay.get_state() == "starting"
    assert bay.advance(1, hold=Hold(looks=[Look()])).get_state() == "watching"
    layout_json = simulate_bay(22, 10, 6).model_dump_json()
    assert (
        bay.advance(1, hold=Hold(layout_json=layout_json, verdict=Verdict(faults={"a": "silent"}))).get_state()
        == "offline"
    )


def test_the_preview_of_a_directory_camera_is_its_latest_file(tmp_path):
    database = SiteStore.open(tmp_path, create=True).database
    situation = SimulatedSite().situation
    for level in (50, 200):
        situation.glimpse(Picture(report(1, sensor="inbox"), np.full((16, 16, 3), level, np.uint8)))
        situation.save(database, [])
        assert decode_still(Mark(database, ORIGIN, GLIMPSE + "inbox").load()).mean() == pytest.approx(level, abs=2)


def test_the_watchdog_sends_one_alert_for_each_outage_even_to_escalation_destinations(webhook):
    now = 0
    recorded = []
    stopping = threading.Event()
    destination = Destination(webhook={"url": webhook.url}, severity="critical", escalated_only=True)
    watchdog = Watchdog(WatchedSite(ORIGIN, "Aurora", {"master": destination}), lambda: now)
    for worker in watchdog.get_workers(recorded.extend, stopping):
        threading.Thread(target=worker, daemon=True).start()
    raised_at = []
    for now in range(300):
        if now in (40, 54, 200):
            watchdog.record_heartbeat()
        was_pending = watchdog.has_pending_alerts()
        watchdog.check_timeout("it is stopped")
        if watchdog.has_pending_alerts() and not was_pending:
            raised_at.append(now)
            wait_until(lambda: not watchdog.has_pending_alerts(), "the delivery")
    wait_until(lambda: len(recorded) == 2, "the records")
    stopping.set()
    assert raised_at == [72, 218]
    assert [alert["incident"] for alert in webhook.alerts(site="Aurora")] == [event.incident for event in recorded]


def test_an_exception_in_a_lane_turns_that_frame_into_a_gap_and_stops_no_other():
    processed = []

    def process(picture, _):
        if picture.report.at.step == 1 and picture.pixels is not None:
            raise MemoryError
        processed.append((picture.report.WhichOneof("what"), picture.report.gap.failed))

    lane = Lane(process)
    for step in (1, 2):
        lane.offer(Picture(report(step, frame=FRAME), np.zeros(1)))
    closing = threading.Event()
    closing.set()
    lane.run(closing)
    assert processed == [("gap", True), ("frame", False)]


def test_after_an_outage_new_frames_wait_behind_ten_gaps_at_most():
    steps = []
    lane = Lane(lambda picture, _: steps.append(picture.report.at.step))
    for step in range(1, 1001):
        lane.offer(Picture(report(step, frame=FRAME), np.zeros(1)))
    closing = threading.Event()
    closing.set()
    lane.run(closing)
    assert steps == list(range(988, 1001))


def test_a_rejected_alert_holds_back_only_its_own_incident_and_nothing_is_sent_twice():
    sent = []
    rejected = {"1"}

    def send(message):
        if message.id in rejected:
            raise MessageRejectedError("the webhook answered 413")
        sent.append(message.id)

    channel = DirectChannel("bridge", send)
    alerts = [{"id": "1", "incident": "a"}, {"id": "2", "incident": "a"}, {"id": "3", "incident": "b"}]
    for alert in alerts:
        channel.enqueue(alert)
    assert (channel.deliver_pending(), sent) == (False, ["3"])
    rejected.clear()
    assert channel.deliver_pending()
    channel.send_once(encode_alert(alerts[0]))
    assert sent == ["3", "1", "2"]
