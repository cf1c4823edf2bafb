"""The watchdog service: tells each site's crew when the site service, which sends their alerts, has stopped."""

import contextlib
import time
from collections.abc import Callable
from functools import partial

from google.protobuf.message import DecodeError

from keelwatch.core.errors import BrokerError
from keelwatch.core.health import Health
from keelwatch.services.bus import Bus
from keelwatch.services.config import Config
from keelwatch.services.liveness import send_heartbeats
from keelwatch.services.parcels import send_events
from keelwatch.services.reader import Reader, Received
from keelwatch.services.topics import LIVENESS
from keelwatch.services.wire_pb2 import LivenessMessage
from keelwatch.watch.watchdog import Watchdog, WatchedSite

_POLL_INTERVAL_S = 0.2
_LOOP_TIMEOUT_S = 60
_REASON = "the site service sends no heartbeat, so it or Kafka has stopped"


class WatchdogService:
    """Once started, it needs only the destinations: a silent Kafka raises the same fault as a silent site."""

    def __init__(self, config: Config, bus: Bus, health: Health) -> None:
        self._bus = bus
        self._health = health
        self._reader = Reader(bus, "watchdog.liveness")
        self._reader.start_at_the_end([LIVENESS])
        sites = [WatchedSite(site.origin, site.name, site.alerts) for site in config.sites if site.alerts]
        self._watchdogs = {site.origin: Watchdog(site) for site in sites}

    def get_workers(self) -> list[Callable[[], None]]:
        """Return the service's loops. Each needs a thread of its own."""
        stopping = self._health.stopping
        workers: list[Callable[[], None]] = [
            self._check_sites,
            partial(send_heartbeats, self._bus, LivenessMessage.WATCHDOG_HEARTBEAT, self._watchdogs.keys, stopping),
        ]
        for watchdog in self._watchdogs.values():
            workers += watchdog.get_workers(partial(send_events, self._bus), stopping)
        return workers

    def _check_sites(self) -> None:
        with contextlib.closing(self._reader):
            while not self._health.stopping.is_set():
                self._health.beat(LIVENESS.name, _LOOP_TIMEOUT_S)
                try:
                    for message in self._reader.read(_POLL_INTERVAL_S):
                        self._handle_message(message)
                    self._health.report(LIVENESS.name)
                except BrokerError as error:
                    self._health.report(LIVENESS.name, str(error))
                    time.sleep(_POLL_INTERVAL_S)
                for watchdog in self._watchdogs.values():
                    watchdog.check_timeout(_REASON)

    def _handle_message(self, message: Received) -> None:
        watchdog = self._watchdogs.get(message.key.decode(errors="replace"))
        with contextlib.suppress(DecodeError):
            if watchdog and LivenessMessage.FromString(message.value).kind == LivenessMessage.SITE_HEARTBEAT:
                watchdog.record_heartbeat()
