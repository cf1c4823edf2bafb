"""Raises the watch's own faults: each is sent to the crew at once, and recorded as soon as the log takes it."""

import logging
import threading
from collections import deque
from collections.abc import Callable

import orjson

from keelwatch.core.errors import BrokerError, StoreError
from keelwatch.core.messages_pb2 import Event

_POLL_INTERVAL_S = 0.2
_RETRY_INTERVAL_S = 1
log = logging.getLogger(__name__)


class FaultRecorder:
    """`publish` never blocks. `run` writes the events in order, in a thread of its own."""

    def __init__(self, send_alert: Callable[[Event], None]) -> None:
        self._send_alert = send_alert
        self._unwritten: deque[Event] = deque()

    def publish(self, event: Event) -> None:
        """Send the event's alert from memory if it belongs to an incident, and queue the event for the log."""
        if event.incident:
            self._send_alert(event)
        if event.kind == "incident.opened":
            log.error("%s: %s", event.at.origin, orjson.loads(event.body_json)["reason"])
        self._unwritten.append(event)

    def run(self, write_events: Callable[[list[Event]], None], stopping: threading.Event) -> None:
        """Write until `stopping` is set, and then once more."""
        is_last_attempt = False
        while not is_last_attempt:
            is_last_attempt = stopping.wait(_POLL_INTERVAL_S)
            try:
                while self._unwritten:
                    write_events([self._unwritten[0]])
                    self._unwritten.popleft()
            except StoreError, BrokerError:
                stopping.wait(_RETRY_INTERVAL_S)
