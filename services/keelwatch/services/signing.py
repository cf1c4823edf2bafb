"""The signer service. An offset is committed only after the database has committed."""

from collections import defaultdict
from typing import Any

from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError
from keelwatch.core.messages_pb2 import Event
from keelwatch.core.site_faults import build_rejected_record_fault
from keelwatch.evidence.note import SigningKey
from keelwatch.evidence.record import Record
from keelwatch.services.bus import Bus, Letter
from keelwatch.services.config import Config, Site
from keelwatch.services.liveness import build_liveness_message
from keelwatch.services.metrics import LATENCY, RECORDS, WORK
from keelwatch.services.signed_checkpoints import SignedCheckpoints
from keelwatch.services.stores import open_database
from keelwatch.services.topics import EVENTS
from keelwatch.services.wire_pb2 import LivenessMessage
from keelwatch.signer.keys import read_key
from keelwatch.signer.stage import Signer
from keelwatch.store.log import LogWriter
from keelwatch.store.roles import require_append_only


def site_key(site: Site) -> SigningKey:
    if (key := read_key(site.key_file)).verifier.name != site.origin:
        raise InputError(f"{site.key_file} is the key of {key.verifier.name}, not of {site.origin}")
    return key


class Signing:
    def __init__(self, config: Config, bus: Bus) -> None:
        self._bus, self._database = bus, open_database(config)
        require_append_only(self._database)
        self._signers = {site.origin: Signer(site_key(site)) for site in config.sites}
        self._writers = {origin: LogWriter(self._database, signer.key) for origin, signer in self._signers.items()}
        self._checkpoints = SignedCheckpoints(bus, self._database)

    def handle(self, partition: int, messages: list[Any]) -> int:
        batches: dict[str, list[Record]] = defaultdict(list)
        outgoing: list[Letter] = []
        logged_at = now_us()
        for message in messages:
            try:
                with WORK.labels("signer").time():
                    event = Event.FromString(message.value)
                    if event.at.origin not in self._signers:
                        raise InputError(f"there is no site {event.at.origin[:200]!r} in the configuration")
                    outgoing += self._add_event(event, batches[event.at.origin], logged_at)
            except Exception as error:  # noqa: BLE001 - whatever a message does, it must not stop the others
                outgoing.append(self._bus.dead_letter(EVENTS, message.key, message.value, error))
        for origin, records in batches.items():
            self._store_batch(partition, origin, records)
        self._bus.send(outgoing)
        return int(messages[-1].offset) + 1

    def save(self, partitions: set[int]) -> None:
        """Save the latest checkpoints. An idle signer should notice a dead database too."""
        self._checkpoints.save(partitions)
        with self._database.reading():
            pass

    def _add_event(self, event: Event, batch: list[Record], logged_at: int) -> list[Letter]:
        """Add the event's record to `batch`, or return the message with which its probe goes back to the site."""
        at = event.at
        if event.probe:
            return [build_liveness_message(at.origin, LivenessMessage.PROBE_RETURNED, at.sensor, event.probe)]
        signer = self._signers[at.origin]
        try:
            batch.append(signer.record(event, logged_at))
        except Exception as error:
            if event.incident:  # an alarm must not end as a dead letter alone
                batch.append(signer.record(build_rejected_record_fault(event, error), logged_at))
            raise
        return []

    def _store_batch(self, partition: int, origin: str, records: list[Record]) -> None:
        """An empty batch takes the log's lock too, so that a probe returns only while the log can be written."""
        loss_events = self._checkpoints.build_loss_events(partition, origin)
        loss_records = [self._signers[origin].record(event, now_us()) for event in loss_events]
        writer = self._writers[origin]
        new_record_count = writer.append([*loss_records, *records])
        RECORDS.inc(new_record_count)
        note = writer.get_latest_note()
        if new_record_count and note:
            self._checkpoints.update_latest(partition, origin, note)
        stored_at = now_us()
        for record in records:
            LATENCY.labels("signer").observe((stored_at - record.observed_at_us) / 1e6)
