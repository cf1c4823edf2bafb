"""The at-least-once loop, for wherever a record must not be lost: handle, make durable, and only then commit."""

import contextlib
import time
from collections import defaultdict
from typing import Protocol

from keelwatch.core.errors import BrokerError, ModelError, StoreError
from keelwatch.core.health import Health
from keelwatch.services.bus import Bus
from keelwatch.services.metrics import LAG
from keelwatch.services.reader import Reader, Received
from keelwatch.services.topics import Topic

OUTAGES = (BrokerError, ModelError, StoreError)
"""These say nothing against the message, which is therefore tried again."""
_POLL_S, _SAVE_EVERY_S, _RETRY_S, _PROBE_EVERY_S = 0.2, 1.0, 0.5, 5.0


class Handler(Protocol):
    def handle(self, partition: int, messages: list[Received]) -> int:
        """Return the offset to read next. After an outage, the same messages come again."""

    def save(self, partitions: set[int]) -> None:
        """Called before a commit, with the partitions that this worker still owns."""


class Consumer:
    def __init__(
        self, bus: Bus, health: Health, topic: Topic, handler: Handler, *, batch: int, patience_s: float = 300
    ) -> None:
        """A batch that takes longer than `patience_s` counts as stuck."""
        self._bus, self._health, self._topic, self._handler, self._batch = bus, health, topic, handler, batch
        self._reader = Reader(bus, f"{bus.service}.{topic.name}")
        self._uncommitted: dict[int, int] = {}
        self._next: dict[int, int] = {}
        self._lagging: set[int] | None = None
        self._probed_at = 0.0
        self._patience_s = patience_s
        health.report(topic.name, "starting")
        health.beat(topic.name, self._patience_s)

    def run(self) -> None:
        self._reader.join(self._topic)
        saved_at = time.monotonic()
        with contextlib.closing(self._reader):
            while not self._health.stopping.is_set():
                self._health.beat(self._topic.name, self._patience_s)
                try:
                    self._step()
                    if time.monotonic() - saved_at > _SAVE_EVERY_S:
                        saved_at = time.monotonic()
                        self._commit()
                        self._probe()
                except OUTAGES as error:
                    self._health.report(self._topic.name, str(error))
                    self._probed_at = time.monotonic()
                    self._health.stopping.wait(_RETRY_S)
            with contextlib.suppress(*OUTAGES):  # what is not committed comes again, and adds nothing
                self._commit()

    def _step(self) -> None:
        waiting: defaultdict[int, list[Received]] = defaultdict(list)
        for message in self._reader.read(_POLL_S, self._batch):
            waiting[message.partition].append(message)
        try:
            for partition, messages in list(waiting.items()):
                offset = self._uncommitted[partition] = self._handler.handle(partition, messages)
                del waiting[partition]
                self._go_on_from(partition, offset, seek=offset != messages[-1].offset + 1)
                self._health.report(self._topic.name)
        finally:
            for partition, messages in waiting.items():
                self._go_on_from(partition, messages[0].offset, seek=True)
            self._show_lag()

    def _go_on_from(self, partition: int, offset: int, *, seek: bool) -> None:
        self._next[partition] = offset
        if seek:
            self._reader.seek(self._topic, partition, offset)

    def _show_lag(self) -> None:
        owned = self._reader.owned
        if owned is not self._lagging:  # a new share, even if of the same partitions
            for partition in self._lagging or ():
                LAG.remove(self._topic.name, partition)
            for partition in owned or ():
                LAG.labels(self._topic.name, partition)
            self._lagging, self._probed_at = owned, 0
        for partition, offset in self._next.items():
            LAG.labels(self._topic.name, partition).set(max(self._reader.known_end(self._topic, partition) - offset, 0))
        self._next.clear()

    def _commit(self) -> None:
        owned = self._reader.owned or set()
        self._handler.save(owned)
        if offsets := {partition: offset for partition, offset in self._uncommitted.items() if partition in owned}:
            self._reader.commit(self._topic, offsets)
        self._uncommitted.clear()

    def _probe(self) -> None:
        if time.monotonic() - self._probed_at >= _PROBE_EVERY_S:
            self._probed_at = time.monotonic()
            self._bus.probe()
            self._health.report(self._topic.name, "joining its consumer group" if self._reader.owned is None else "")
