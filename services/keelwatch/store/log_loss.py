"""Records that a log has lost records which it had signed, so that it never forks silently."""

import orjson

from keelwatch.core.messages_pb2 import Event
from keelwatch.core.site_faults import Cause, build_fault, get_record_id
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.record import RECORDS_LOST
from keelwatch.store.checkpoint_files import LostCheckpoint
from keelwatch.store.database import Database
from keelwatch.store.log import contains_checkpoint, known_ids, record_count


def build_loss_events(lost: LostCheckpoint) -> list[Event]:
    """Build the `log.records_lost` event, which holds the lost checkpoint, and the fault."""
    origin = Checkpoint.claimed(lost.note).origin
    fault = build_fault(origin, Cause.RECORDS_LOST, _describe_loss(lost), at_us=lost.found_at_us)
    body = {
        "checkpoint": lost.note.decode(),
        "signed": Checkpoint.claimed(lost.note).size,
        "remaining": lost.remaining_record_count,
    }
    return [Event(at=fault.at, kind=RECORDS_LOST, body_json=orjson.dumps(body)), fault]


def build_unrecorded_loss_events(database: Database, origin: str) -> list[Event]:
    """Return the events that the log still lacks for the losses that its writers have found."""
    lost_checkpoints = database.checkpoint_files.list_lost(origin) if database.checkpoint_files else []
    events = {get_record_id(event): event for lost in lost_checkpoints for event in build_loss_events(lost)}
    with database.reading() as connection:
        recorded_ids = known_ids(connection, list(events))
    return [event for event_id, event in events.items() if event_id not in recorded_ids]


def describe_unrecorded_losses(database: Database) -> dict[str, str]:
    """Return, by log, a description of a loss that the log does not yet record. It changes nothing."""
    files = database.checkpoint_files
    if files is None:
        return {}
    descriptions = {}
    for origin in sorted(files.list_origins()):
        for event in build_unrecorded_loss_events(database, origin):
            if event.incident:
                descriptions[origin] = orjson.loads(event.body_json)["reason"]
        note = files.read_latest(origin)
        with database.reading() as connection:
            if note and not contains_checkpoint(connection, note):
                descriptions[origin] = _describe_loss(LostCheckpoint(note, record_count(connection, origin), 0))
    return descriptions


def _describe_loss(lost: LostCheckpoint) -> str:
    signed_count = Checkpoint.claimed(lost.note).size
    return f"the log has lost signed records: it had signed {signed_count:,}, and held {lost.remaining_record_count:,}"
