"""Keeps each log's latest checkpoint in Kafka, by which the signer notices that Postgres has lost records."""

import logging

from keelwatch.core.clock import now_us
from keelwatch.core.errors import BrokerError, VerificationError
from keelwatch.core.messages_pb2 import Event
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.services.bus import Bus, letter
from keelwatch.services.reader import Reader
from keelwatch.services.topics import SIGNER_STATE
from keelwatch.store.checkpoint_files import LostCheckpoint
from keelwatch.store.database import Database
from keelwatch.store.log import contains_checkpoint, record_count
from keelwatch.store.log_loss import build_loss_events

_READ_TIMEOUT_S = 10
log = logging.getLogger(__name__)


class SignedCheckpoints:
    """Keyed by site, as the events are, so a site's checkpoints are in the partition of the same number."""

    def __init__(self, bus: Bus, database: Database) -> None:
        self._bus = bus
        self._database = database
        self._reader = Reader(bus, f"{bus.service}.{SIGNER_STATE.name}")
        self._notes: dict[int, dict[str, bytes]] = {}
        self._unsaved: dict[str, bytes] = {}

    def build_loss_events(self, partition: int, origin: str) -> list[Event]:
        """Return the events that record the loss, if the log no longer has its latest signed checkpoint."""
        if partition not in self._notes:
            self._notes[partition] = self._load_partition(partition)
        note = self._notes[partition].get(origin)
        with self._database.reading() as connection:
            if note is None or contains_checkpoint(connection, note):
                return []
            return build_loss_events(LostCheckpoint(note, record_count(connection, origin), now_us()))

    def update_latest(self, partition: int, origin: str, note: bytes) -> None:
        """Call it after the commit."""
        self._notes[partition][origin] = note
        self._unsaved[origin] = note

    def save(self, owned_partitions: set[int]) -> None:
        """Send the new checkpoints, and forget the partitions that another worker now has."""
        self._bus.send([letter(SIGNER_STATE, origin, note) for origin, note in self._unsaved.items()])
        self._unsaved.clear()
        self._notes = {partition: notes for partition, notes in self._notes.items() if partition in owned_partitions}

    def _load_partition(self, partition: int) -> dict[str, bytes]:
        offset, end_offset = self._reader.extent(SIGNER_STATE, partition)
        latest_values: dict[bytes, bytes] = {}
        self._reader.start_at([(SIGNER_STATE, partition, offset)])
        try:
            while offset < end_offset:
                messages = self._reader.read(_READ_TIMEOUT_S)
                if not messages:
                    raise BrokerError(f"{SIGNER_STATE.name} gave no message within {_READ_TIMEOUT_S} s")
                latest_values |= {message.key: message.value for message in messages}
                offset = messages[-1].offset + 1
        finally:
            self._reader.start_at([])
        notes = {}
        for note in latest_values.values():
            try:
                notes[Checkpoint.claimed(note).origin] = note
            except VerificationError as error:
                log.warning("a message of %s is ignored: %s", SIGNER_STATE.name, error)
        return notes
