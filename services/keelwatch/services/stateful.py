"""Runs a stage that has state, saving that state together with its input position.

Outputs are durable before the state that gave them is saved. After a crash the stage repeats its latest
work, to the same result, and the next stage passes over what it has seen.
"""

import logging
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pydantic import TypeAdapter

from keelwatch.core.clock import now_us
from keelwatch.core.errors import BrokerError, InputError
from keelwatch.core.messages_pb2 import Report
from keelwatch.core.site_faults import build_damaged_state_fault
from keelwatch.services.bus import Bus, Letter
from keelwatch.services.metrics import LATENCY, WORK, age_s
from keelwatch.services.parcels import build_event_message, checked
from keelwatch.services.reader import Reader, Received
from keelwatch.services.topics import Topic

_PATIENCE_S = 10
_DAMAGE_NOTICE_US = 86400 * 10**6
log = logging.getLogger(__name__)


class Stage[Output](Protocol):
    def process(self, report: Report) -> Sequence[Output]: ...


@dataclass
class Snapshot[State]:
    offset: int = 0
    sites: dict[str, State] = field(default_factory=dict)
    damaged_at_us: int = 0
    """When an earlier snapshot was found damaged. For a while, each site without state then gets a fault."""


class Stateful[State, Output]:
    def __init__(
        self,
        bus: Bus,
        source: Topic,
        shelf: Topic,
        state_type: type[State],
        stage: Callable[[State], Stage[Output]],
        address: Callable[[Output], Iterable[Letter]],
    ) -> None:
        self._bus, self._source, self._shelf = bus, source, shelf
        self._state_type, self._stage, self._address = state_type, stage, address
        self._codec: TypeAdapter[Snapshot[State]] = TypeAdapter(Snapshot[state_type])  # type: ignore[valid-type]
        self._reader = Reader(bus, f"{bus.service}.{shelf.name}")
        self._live: dict[int, Snapshot[State]] = {}
        self._unsaved: set[int] = set()
        self._rewound: dict[int, int] = {}

    def handle(self, partition: int, messages: list[Received]) -> int:
        # Taken out while in use: if sending fails, the state has run ahead and must be loaded afresh.
        snapshot = self._live.pop(partition, None) or self._load(partition, messages[0].offset)
        if messages[0].offset > snapshot.offset:
            if self._rewound.pop(partition, None) != snapshot.offset:
                self._live[partition], self._rewound[partition] = snapshot, snapshot.offset
                return snapshot.offset
            log.error("%d reports expired before they were read", messages[0].offset - snapshot.offset)
        self._rewound.pop(partition, None)
        fresh = [message for message in messages if message.offset >= snapshot.offset]
        self._bus.send([letter for message in fresh for letter in self._process(snapshot, message)])
        snapshot.offset = max(snapshot.offset, messages[-1].offset + 1)
        self._live[partition] = snapshot
        self._unsaved.add(partition)
        return snapshot.offset

    def save(self, partitions: set[int]) -> None:
        self._live = {number: snapshot for number, snapshot in self._live.items() if number in partitions}
        self._bus.send(
            Letter(self._shelf, b"snapshot", zlib.compress(self._codec.dump_json(self._live[number]), 1), number)
            for number in self._unsaved & set(self._live)
        )
        self._unsaved.clear()

    def _process(self, snapshot: Snapshot[State], message: Received) -> list[Letter]:
        letters: list[Letter] = []
        try:
            with WORK.labels(self._bus.service).time():
                report = checked(Report.FromString(message.value))
                origin = report.at.origin
                if origin not in snapshot.sites:
                    snapshot.sites[origin] = self._state_type()
                    letters += self._build_damage_faults(snapshot, origin)
                outputs = self._stage(snapshot.sites[origin]).process(report)
                letters += [letter for output in outputs for letter in self._address(output)]
        except Exception as error:  # noqa: BLE001 - whatever a message does, it must not stop the others
            return [*letters, self._bus.dead_letter(self._source, message.key, message.value, error)]
        LATENCY.labels(self._bus.service).observe(age_s(report.at))
        return letters

    def _build_damage_faults(self, snapshot: Snapshot[State], origin: str) -> list[Letter]:
        if now_us() - snapshot.damaged_at_us > _DAMAGE_NOTICE_US:
            return []
        return [build_event_message(build_damaged_state_fault(origin, self._bus.service, snapshot.damaged_at_us))]

    def _load(self, partition: int, committed_offset: int) -> Snapshot[State]:
        if not (end := self._reader.extent(self._shelf, partition)[1]):
            return Snapshot()
        self._reader.start_at([(self._shelf, partition, end - 1)])
        try:
            found = self._reader.read(_PATIENCE_S)
        finally:
            self._reader.start_at([])
        if not found:
            raise BrokerError("the saved state did not arrive")
        saved = found[-1]
        try:
            return self._codec.validate_json(zlib.decompress(saved.value))
        except (zlib.error, ValueError) as error:
            reason = InputError(f"the saved state of partition {partition} is damaged ({type(error).__name__})")
            self._bus.send([self._bus.dead_letter(self._shelf, saved.key, saved.value, reason)])
            return Snapshot(committed_offset, damaged_at_us=now_us())
