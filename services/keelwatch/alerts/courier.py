"""Delivers one destination's messages from the outbox, at least once, and reports a fault while it cannot."""

import contextlib
import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from keelwatch.core.clock import now_us
from keelwatch.core.errors import KeelwatchError, StoreError
from keelwatch.core.ids import sha256
from keelwatch.store import outbox
from keelwatch.store.database import Database
from keelwatch.store.marks import read_mark, write_mark
from keelwatch.store.outbox import Message

FAULT_AFTER_S = 30
"""How long a destination may be unavailable before that is a fault. A rejected message is a fault at once."""
REJECTION_EXPIRY_S = 24 * 3600
"""How long a rejected message is retried, with the fault raised throughout."""
_IDLE_S = 0.25
_FIRST_RETRY_S = 0.5
_LONGEST_RETRY_S = 15
_LONGEST_REJECTION_RETRY_S = 300
_REMEMBERED = 10_000
_CLAIM = "claim"
_CLAIM_US = 60 * 10**6
log = logging.getLogger(__name__)


class Undelivered(KeelwatchError):
    """The destination did not take the message, and may later. The text holds no address or secret."""


class MessageRejectedError(Undelivered):
    """The destination is available but rejected this message, which must not block later ones."""


type Send = Callable[[Message], None]


@dataclass
class _Rejection:
    """A rejected message and its retry schedule, on the monotonic clock."""

    message: Message
    reason: str
    expires_at: float
    retry_at: float = 0
    retry_delay_s: float = _FIRST_RETRY_S


class Courier:
    """Sends messages in order, except that a rejected one is retried after those that follow it."""

    def __init__(self, database: Database, destination: str, send: Send, *, shared: bool = False) -> None:
        """If the destination is `shared` with other processes' couriers, they take turns and so send no repeats."""
        self._name = secrets.token_hex(8).encode() if shared else None
        self._database, self.destination, self._send = database, destination, send
        self._sent: deque[str] = deque(maxlen=_REMEMBERED)
        self._rejections: dict[str, _Rejection] = {}
        self._failing_since: float | None = None
        self.problem = ""

    def failing_s(self) -> float:
        """Return how long the destination has been unavailable."""
        since = self._failing_since
        return 0 if since is None else time.monotonic() - since

    def get_fault(self) -> str:
        """Return why messages are not being delivered, or "" if they are. Any thread may call it."""
        if self.failing_s() > FAULT_AFTER_S:
            return self.problem
        rejections = list(self._rejections.values())
        return f"{rejections[0].reason} (alert {rejections[0].message.id})" if rejections else ""

    def run(self, stopping: threading.Event) -> None:
        """Deliver until `stopping` is set, with exponential backoff while the destination is unavailable."""
        pause_s = 0.0
        while not stopping.wait(pause_s):
            try:
                self.deliver(stopping)
                self._failing_since, self.problem, pause_s = None, "", _IDLE_S
            except (Undelivered, StoreError) as error:
                if self._failing_since is None:
                    log.warning("%s: %s; trying again", self.destination, error)
                    self._failing_since = time.monotonic()
                self.problem, pause_s = str(error), min(max(2 * pause_s, _FIRST_RETRY_S), _LONGEST_RETRY_S)
        if self._name:
            with contextlib.suppress(StoreError), self._database.writing(f"outbox {self.destination}") as connection:
                if (read_mark(connection, self.destination, _CLAIM) or b"").startswith(self._name):
                    write_mark(connection, self.destination, _CLAIM, b"")

    def deliver(self, stopping: threading.Event) -> None:
        """Send the new messages, then retry at most one rejected message, so that retries never delay an alarm."""
        for message in outbox.waiting(self._database, self.destination, excluded_ids=self._rejections):
            if stopping.is_set() or not self._claim(message):
                return
            self._deliver_stored(message)
        if self._rejections and not stopping.is_set():
            self._retry_rejected()

    def _retry_rejected(self) -> None:
        rejection = min(self._rejections.values(), key=lambda rejection: rejection.retry_at)
        if time.monotonic() < rejection.retry_at:
            return
        if self._claim(rejection.message):
            self._deliver_stored(rejection.message)
        else:
            rejection.retry_at = time.monotonic() + rejection.retry_delay_s

    def _claim(self, message: Message) -> bool:
        """Whether it is ours to send. A claim lasts through retries, and lapses if its courier dies."""
        if not self._name:
            return True
        with self._database.writing(f"outbox {self.destination}") as connection:
            if not outbox.is_waiting(connection, self.destination, message):  # another courier has delivered it
                self._rejections.pop(message.id, None)
                return False
            claim = read_mark(connection, self.destination, _CLAIM) or b"- - 0"
            holder, claimed, until_us = claim.split()
            digest = sha256(message.id.encode()).encode()
            if holder != self._name and claimed == digest and 0 < int(until_us) - now_us() <= _CLAIM_US:
                return False
            write_mark(connection, self.destination, _CLAIM, b"%s %s %d" % (self._name, digest, now_us() + _CLAIM_US))
        return True

    def _deliver_stored(self, message: Message) -> None:
        self._attempt_delivery(message)
        if message.id not in self._rejections:
            with contextlib.suppress(StoreError):  # it is remembered as sent, and settled on a later round
                outbox.settle(self._database, self.destination, message)
        elif self._name:
            # A claim that outlived a rejection would block the other couriers, should this one die.
            with self._database.writing(f"outbox {self.destination}") as connection:
                write_mark(connection, self.destination, _CLAIM, b"")

    def _attempt_delivery(self, message: Message) -> None:
        if message.id in self._sent:
            return
        try:
            self._send(message)
        except MessageRejectedError as error:
            self._record_rejection(message, str(error))
        except Undelivered:
            raise
        except Exception as error:  # a defect that one payload triggers must not stop the other alerts
            log.exception("%s: message %s could not be sent", self.destination, message.id)
            self._record_rejection(message, f"the message could not be sent ({type(error).__name__})")
        else:
            self._mark_finished(message)

    def _record_rejection(self, message: Message, reason: str) -> None:
        now = time.monotonic()
        if message.id not in self._rejections:
            log.warning("%s: message %s was rejected, and will be retried: %s", self.destination, message.id, reason)
            self._rejections[message.id] = _Rejection(message, reason, expires_at=now + REJECTION_EXPIRY_S)
        rejection = self._rejections[message.id]
        if now >= rejection.expires_at:
            log.error("%s: message %s expired after %d s: %s", self.destination, message.id, REJECTION_EXPIRY_S, reason)
            self._mark_finished(message)
            return
        rejection.reason = reason
        rejection.retry_at = now + rejection.retry_delay_s
        rejection.retry_delay_s = min(2 * rejection.retry_delay_s, _LONGEST_REJECTION_RETRY_S)

    def _mark_finished(self, message: Message) -> None:
        self._sent.append(message.id)
        self._rejections.pop(message.id, None)
