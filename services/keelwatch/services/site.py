"""The site service: each site's watch, with Kafka between it and the analysis."""

import contextlib
import logging
import time
from collections.abc import Callable
from functools import partial

from google.protobuf.message import DecodeError

from keelwatch.core.errors import BrokerError, InputError, StoreError
from keelwatch.core.health import Health
from keelwatch.core.liveness import ANALYSIS_TIMEOUT_S
from keelwatch.core.messages_pb2 import Event, Report
from keelwatch.core.picture import Picture
from keelwatch.core.site_faults import WATCHDOG, Cause
from keelwatch.evidence.record import MALFORMED
from keelwatch.services.bus import Bus
from keelwatch.services.config import Config
from keelwatch.services.liveness import send_heartbeats
from keelwatch.services.metrics import FAULTY, UPLINK_SILENT
from keelwatch.services.parcels import report_letter, send_events, send_picture
from keelwatch.services.pictures import transit_store
from keelwatch.services.reader import Reader, Received
from keelwatch.services.stores import open_blobs, open_database
from keelwatch.services.topics import DETECTIONS, EVENTS, FRAMES, LIVENESS, READINGS, REQUESTS, STILLS, TRACKS, Topic
from keelwatch.services.wire_pb2 import LivenessMessage
from keelwatch.store.roles import require_append_only
from keelwatch.watch.lane import Work
from keelwatch.watch.liveness import Timeouts
from keelwatch.watch.station import Premises, Station
from keelwatch.watch.watchdog import HeartbeatTimer

_RETRY_S = 1
_MAX_HEARTBEAT_AGE_S = 5
_WATCHDOG_REASON = "the {} service sends no heartbeat, so nobody would be told if the site service stopped"
log = logging.getLogger(__name__)


class SiteService:
    lanes = 8
    """They mostly wait for the broker."""

    def __init__(self, config: Config, bus: Bus, health: Health) -> None:
        self._bus, self._health = bus, health
        self._transit = {lane: transit_store(config, lane) for lane in (FRAMES, STILLS)}
        database, blobs = open_database(config), open_blobs(config)
        require_append_only(database)
        models = config.models.loaded()
        self._stations = {
            site.origin: Station(site, Premises(site.origin, database, blobs, config.analysis, models), _log_alert)
            for site in config.sites
        }
        for origin, station in self._stations.items():
            FAULTY.labels(origin).set_function(station.situation.faulty)
            UPLINK_SILENT.labels(origin).set_function(station.uplink_failing_s)
        self._watchdog_timers = {site.origin: HeartbeatTimer() for site in config.sites if site.alerts}
        for origin in self._watchdog_timers:
            find_services = partial(self._find_stopped_watchdog, origin)
            self._stations[origin].supervisor.add_condition(Cause.WATCHDOG_STOPPED, _WATCHDOG_REASON, find_services)
        self._own_heartbeat_received_at = 0.0
        self._own_sensors = {site.origin: set(site.sensors()) for site in config.sites}
        # No consumer group: only this process holds its cameras' reels, and what is past is of no use to it.
        self._reader = Reader(bus, "site.requests")
        self._reader.start_at_the_end([REQUESTS, TRACKS, EVENTS, LIVENESS])

    def parts(self) -> list[Callable[[], None]]:
        stopping = self._health.stopping
        heartbeats = partial(
            send_heartbeats, self._bus, LivenessMessage.SITE_HEARTBEAT, self._list_running_sites, stopping
        )
        return [self._listen, heartbeats, *(partial(s.run, self, stopping) for s in self._stations.values())]

    def worker(self, kinds: set[str]) -> Work:
        def send(picture: Picture, perishable: bool) -> None:
            send_picture(self._bus, self._transit, picture, perishable=perishable)

        # All of a sensor's reports go the same way, to stay in order.
        return self._insistent(send if kinds else partial(self._send_report, DETECTIONS))

    def hold_worker(self) -> Work:
        return self._insistent(partial(self._send_report, READINGS))

    def write(self, events: list[Event]) -> None:
        send_events(self._bus, events)

    def _list_running_sites(self) -> list[str]:
        return [origin for origin, station in self._stations.items() if station.supervisor.is_running()]

    def _find_stopped_watchdog(self, origin: str) -> list[str]:
        """Unless this service's own heartbeats come back, the cause is Kafka, which has its own fault."""
        is_broker_working = time.monotonic() - self._own_heartbeat_received_at < _MAX_HEARTBEAT_AGE_S
        if is_broker_working and self._watchdog_timers[origin].has_expired():
            return [WATCHDOG]
        return []

    def _send_report(self, topic: Topic, picture: Picture, perishable: bool) -> None:
        self._bus.send([report_letter(topic, picture.report)])

    def _insistent(self, send: Work) -> Work:
        def work(picture: Picture, perishable: bool) -> None:
            while True:
                try:
                    send(picture, perishable)
                    return self._health.report("sending")
                except (BrokerError, StoreError) as error:
                    self._health.report("sending", str(error))
                    if self._health.stopping.wait(_RETRY_S):
                        raise

        return work

    def _listen(self) -> None:
        with contextlib.closing(self._reader):
            while not self._health.stopping.is_set():
                self._health.beat("listening", 300)
                try:
                    for message in self._reader.read(0.2):
                        self._hear(message)
                    self._health.report("listening")
                except BrokerError as error:
                    self._health.report("listening", str(error))
                    self._health.stopping.wait(_RETRY_S)

    def _hear(self, message: Received) -> None:
        origin = message.key.decode(errors="replace")
        station = self._stations.get(origin)
        if station is None:
            return
        # The stages that own these topics send a malformed message to the dead letters.
        with contextlib.suppress(DecodeError, InputError, *MALFORMED):
            if message.topic == TRACKS:
                station.situation.saw(Report.FromString(message.value))
            elif message.topic == LIVENESS:
                self._handle_liveness(origin, LivenessMessage.FromString(message.value))
            elif message.topic == EVENTS:
                event = Event.FromString(message.value)
                if event.kind.startswith("incident."):
                    station.dispatch.delivery.expect_event(event)
            elif station.has_camera((request := Event.FromString(message.value)).at.sensor):
                station.archive.ask(request)

    def _handle_liveness(self, origin: str, message: LivenessMessage) -> None:
        monitor = self._stations[origin].monitor
        is_pushed = message.sensor not in self._own_sensors[origin]
        match message.kind:
            case LivenessMessage.PROBE_RETURNED:
                monitor.record_result(message.sensor, message.probe)
            case LivenessMessage.STREAM_OPEN if is_pushed:
                monitor.add_sensor(message.sensor, Timeouts(silence_s=ANALYSIS_TIMEOUT_S))
                monitor.record_remote_submission(message.sensor, message.probe)
            case LivenessMessage.STREAM_CLOSED if is_pushed:
                monitor.remove_sensor(message.sensor)
            case LivenessMessage.SITE_HEARTBEAT:
                self._own_heartbeat_received_at = time.monotonic()
            case LivenessMessage.WATCHDOG_HEARTBEAT if origin in self._watchdog_timers:
                self._watchdog_timers[origin].record_heartbeat()


def _log_alert(alert: dict[str, object]) -> None:
    log.info("%s: %s", alert["site"], alert["text"])
