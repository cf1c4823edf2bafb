"""Sends alerts from memory, by a path that needs no stage, broker or database."""

import logging
import threading
from collections import OrderedDict, deque
from collections.abc import Container

import orjson

from keelwatch.alerts.courier import Send
from keelwatch.alerts.settings import Destination
from keelwatch.core.site_faults import Cause
from keelwatch.store.outbox import Message
from keelwatch.watch.alert_payload import Alert

MAX_ALERTS = 10_000
_POLL_INTERVAL_S = 0.2
_RETRY_INTERVAL_S = 2
log = logging.getLogger(__name__)


def is_recipient(destination: Destination, alert: Alert, *, delivery_fault: bool = False) -> bool:
    """Return whether the destination takes the alert. A stopped watch cannot escalate, so that alert is escalated."""
    escalated = alert["details"].get("cause") == Cause.WATCH_STOPPED
    return destination.wants(alert["severity"], escalated=escalated, delivery_fault=delivery_fault)


def encode_alert(alert: Alert) -> Message:
    """Serialize an alert for a sender."""
    return Message(alert["id"], orjson.dumps(alert))


class RecentIds:
    """A set that keeps only the ids that were added last."""

    def __init__(self) -> None:
        self._ids: OrderedDict[str, None] = OrderedDict()

    def add(self, alert_id: str) -> None:
        """Add an id, and drop the oldest if the set is full."""
        self._ids[alert_id] = None
        if len(self._ids) > MAX_ALERTS:
            self._ids.popitem(last=False)

    def __contains__(self, alert_id: object) -> bool:
        return alert_id in self._ids


class DirectChannel:
    """One destination's queue in memory. The outbox sends through `send_once` too, so neither repeats the other."""

    def __init__(self, name: str, send: Send, outbox_ids: Container[str] = ()) -> None:
        """An alert in `outbox_ids` is tried once only, as the outbox retries it."""
        self._name = name
        self._outbox_ids = outbox_ids
        self._send = send
        self._send_lock = threading.Lock()
        self._sent_ids = RecentIds()
        self._incoming: deque[Alert] = deque(maxlen=MAX_ALERTS)
        self._pending: list[Alert] = []
        self._last_error = ""

    def enqueue(self, alert: Alert) -> None:
        """Queue an alert. It never blocks."""
        self._incoming.append(alert)

    def has_pending_alerts(self) -> bool:
        """Return whether an alert is still to be delivered."""
        return bool(self._incoming or self._pending)

    def send_once(self, message: Message) -> None:
        """Send a message unless it was sent before. Raises Undelivered."""
        with self._send_lock:
            if message.id not in self._sent_ids:
                self._send(message)
                self._sent_ids.add(message.id)

    def run(self, stopping: threading.Event) -> None:
        """Deliver until `stopping` is set, and then once more."""
        delay_s = _POLL_INTERVAL_S
        while not stopping.wait(delay_s):
            delay_s = _POLL_INTERVAL_S if self.deliver_pending() else _RETRY_INTERVAL_S
        self.deliver_pending()

    def deliver_pending(self) -> bool:
        """Try each queued alert, and return whether none is left. A failure holds back only its own incident."""
        while self._incoming:
            self._pending.append(self._incoming[0])  # before it is removed, for `has_pending_alerts`
            self._incoming.popleft()
        undelivered: list[Alert] = []
        blocked_incidents: set[str] = set()
        for alert in self._pending[-MAX_ALERTS:]:
            if alert["incident"] in blocked_incidents or not self._try_send(alert):
                blocked_incidents.add(alert["incident"])
                undelivered.append(alert)
        self._pending = [alert for alert in undelivered if alert["id"] not in self._outbox_ids]
        return not self._pending

    def _try_send(self, alert: Alert) -> bool:
        try:
            self.send_once(encode_alert(alert))
        except Exception as error:  # noqa: BLE001 - one payload must not stop the other alerts
            if str(error) != self._last_error:
                log.warning("%s: %s; trying again", self._name, error)
            self._last_error = str(error)
            return False
        return True
