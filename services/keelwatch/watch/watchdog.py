"""Tells the crew, from another process, when the process that sends a site's alerts has stopped."""

import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from keelwatch.alerts.senders import sender
from keelwatch.alerts.settings import Destination
from keelwatch.core.liveness import ANALYSIS_TIMEOUT_S, CONFIRMATION_S
from keelwatch.core.messages_pb2 import Event
from keelwatch.core.site_faults import Cause, build_fault
from keelwatch.watch.alert_payload import build_unsigned_alert
from keelwatch.watch.direct_alerts import DirectChannel, is_recipient
from keelwatch.watch.fault_recorder import FaultRecorder

HEARTBEAT_INTERVAL_S = 1
_STARTUP_TIMEOUT_S = 60


class HeartbeatTimer:
    """Expires when another process's heartbeats stop."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._deadline = clock() + _STARTUP_TIMEOUT_S

    def record_heartbeat(self) -> None:
        """Restart the timer."""
        self._deadline = self._clock() + ANALYSIS_TIMEOUT_S

    def has_expired(self) -> bool:
        """Return whether a heartbeat is overdue."""
        return self._clock() > self._deadline


class WatchedSite(NamedTuple):
    """What a watchdog needs to know of a site."""

    origin: str
    name: str | None
    destinations: Mapping[str, Destination]


class Watchdog:
    """Opens one fault for each outage. The site clears it, once it runs again and reads it in its log."""

    def __init__(self, site: WatchedSite, clock: Callable[[], float] = time.monotonic) -> None:
        self._site = site
        self._clock = clock
        self._timer = HeartbeatTimer(clock)
        self._expired_at: float | None = None
        self._has_open_fault = False
        self._channels = {name: DirectChannel(name, sender(to)) for name, to in site.destinations.items()}
        self._recorder = FaultRecorder(self._send_alert)

    def get_workers(
        self, write_events: Callable[[list[Event]], None], stopping: threading.Event
    ) -> list[Callable[[], None]]:
        """Return the loops that deliver and record the faults. Each needs a thread of its own."""
        senders = [partial(channel.run, stopping) for channel in self._channels.values()]
        return [*senders, partial(self._recorder.run, write_events, stopping)]

    def record_heartbeat(self) -> None:
        """Note that the site is running."""
        self._timer.record_heartbeat()
        self._expired_at = None
        self._has_open_fault = False

    def check_timeout(self, reason: str) -> None:
        """Raise the fault if the heartbeats have stopped. Call it at least once a second."""
        if not self._timer.has_expired():
            return
        if self._expired_at is None:
            self._expired_at = self._clock()
        if self._clock() - self._expired_at >= CONFIRMATION_S:
            self.raise_fault(reason)

    def raise_fault(self, reason: str) -> None:
        """Send and record the fault, unless it is open already."""
        if not self._has_open_fault:
            self._has_open_fault = True
            self._recorder.publish(build_fault(self._site.origin, Cause.WATCH_STOPPED, f"not watching: {reason}"))

    def has_pending_alerts(self) -> bool:
        """Return whether a destination has not yet taken an alert."""
        return any(channel.has_pending_alerts() for channel in self._channels.values())

    def _send_alert(self, event: Event) -> None:
        alert = build_unsigned_alert(self._site.name, event)
        for name, destination in self._site.destinations.items():
            if is_recipient(destination, alert):
                self._channels[name].enqueue(alert)
