"""The two paths from a site to each destination: the outbox, which follows the log, and memory, which does not."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

import orjson
from sqlalchemy import Connection

from keelwatch.alerts.courier import Courier
from keelwatch.alerts.senders import sender
from keelwatch.core.errors import KeelwatchError
from keelwatch.core.messages_pb2 import Event
from keelwatch.store.database import Database
from keelwatch.store.outbox import enqueue
from keelwatch.watch.alert_payload import Alert, build_unsigned_alert
from keelwatch.watch.direct_alerts import MAX_ALERTS, DirectChannel, RecentIds, encode_alert, is_recipient
from keelwatch.watch.settings import ALERTS, Watched

_LOG_TIMEOUT_S = 5
"""An alert that has not come back from the log by then is sent from memory."""


class AlertDelivery:
    """Each destination, and `on_alert`, gets an alert once from this process, by whichever path is first."""

    def __init__(self, origin: str, site: Watched, database: Database, on_alert: Callable[[Alert], None]) -> None:
        self._site = site
        self._dispatched_ids = RecentIds()
        self._expected: deque[tuple[float, Alert]] = deque(maxlen=MAX_ALERTS)
        self._output = DirectChannel("output", lambda message: on_alert(orjson.loads(message.payload)))
        self._channels = {
            name: DirectChannel(name, sender(to), self._dispatched_ids) for name, to in site.alerts.items()
        }
        self.couriers = {
            name: Courier(database, f"{origin} {name}", channel.send_once) for name, channel in self._channels.items()
        }

    def get_workers(self, stopping: threading.Event) -> list[Callable[[], None]]:
        """Return the delivery loops. Each needs a thread of its own."""
        direct_workers = [partial(channel.run, stopping) for channel in (self._output, *self._channels.values())]
        return [*direct_workers, *(partial(_run_courier, courier, stopping) for courier in self.couriers.values())]

    def add_to_outbox(self, connection: Connection, alert: Alert) -> None:
        """Queue an alert for its recipients, within the caller's transaction."""
        for name in self._list_recipients(alert):
            enqueue(connection, self.couriers[name].destination, encode_alert(alert))

    def confirm_dispatch(self, record_ids: list[str], alerts: list[Alert]) -> None:
        """Note that these records were read from the log, and that `alerts`, those not muted, are in the outbox."""
        for record_id in record_ids:
            self._dispatched_ids.add(record_id)
        for alert in alerts:
            self._output.enqueue(alert)

    def send_from_memory(self, alert: Alert) -> None:
        """Send an alert without waiting for the log. It never blocks."""
        self._output.enqueue(alert)
        for name in self._list_recipients(alert):
            self._channels[name].enqueue(alert)

    def send_event(self, event: Event) -> None:
        """Send the alert for an `incident.*` event that is not yet signed."""
        self.send_from_memory(build_unsigned_alert(self._site.name, event))

    def expect_event(self, event: Event) -> None:
        """Note an `incident.*` event that is on its way to the log, so that `send_overdue` can send its alert."""
        self._expected.append((time.monotonic() + _LOG_TIMEOUT_S, build_unsigned_alert(self._site.name, event)))

    def send_overdue(self) -> None:
        """Send from memory each expected alert that has not come back from the log in time."""
        while self._expected and self._expected[0][0] <= time.monotonic():
            _, alert = self._expected.popleft()
            if alert["id"] not in self._dispatched_ids:
                self.send_from_memory(alert)

    def _list_recipients(self, alert: Alert) -> list[str]:
        delivery_fault = alert["sensor"] == ALERTS
        destinations = self._site.alerts.items()
        return [name for name, to in destinations if is_recipient(to, alert, delivery_fault=delivery_fault)]


def _run_courier(courier: Courier, stopping: threading.Event) -> None:
    courier.run(stopping)
    with contextlib.suppress(KeelwatchError):  # what is left stays in the outbox
        courier.deliver(threading.Event())
