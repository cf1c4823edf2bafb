"""Events for the faults of the watch itself, which no stage raises."""

from enum import StrEnum

import orjson

from keelwatch.core.clock import now_us
from keelwatch.core.ids import incident_id, record_id
from keelwatch.core.messages_pb2 import Event, Position

WATCHDOG = "watchdog"
"""The sensor that these faults are recorded under."""
INCIDENTS_STATE_NAME = "incidents"
"""The `state` of a `damaged_state` fault that has lost the open incidents."""


class Cause(StrEnum):
    """The `cause` in the body of a fault's records."""

    ANALYSIS_STALLED = "analysis_stalled"
    SENSOR_SILENT = "sensor_silent"
    WATCH_STOPPED = "watch_stopped"
    WATCHDOG_STOPPED = "watchdog_stopped"
    DAMAGED_STATE = "damaged_state"
    RECORDS_LOST = "records_lost"
    RECORD_REJECTED = "record_rejected"


def get_record_id(event: Event) -> str:
    """Return the id that the event's record will have."""
    return record_id(event.at.origin, event.at.sensor, event.at.epoch, event.sequence, event.kind)


def build_fault(origin: str, cause: Cause, reason: str, *, at_us: int | None = None, **details: object) -> Event:
    """Build the event that opens a fault. The same `cause` and `at_us` always give the same id."""
    at_us = at_us or now_us()
    severity = "warning" if cause == Cause.WATCHDOG_STOPPED else "critical"
    body = {"kind": "sensor_fault", "severity": severity, "cause": cause, "reason": reason, **details}
    event = Event(
        at=Position(origin=origin, sensor=WATCHDOG, epoch=at_us, observed_at_us=at_us),
        sequence=list(Cause).index(cause),
        kind="incident.opened",
        body_json=orjson.dumps(body),
    )
    event.incident = incident_id(origin, get_record_id(event))
    return event


def build_follow_up(previous: Event, change: str, **details: object) -> Event:
    """Build the next event of an incident. `change` is `updated` or `cleared`."""
    previous_body = orjson.loads(previous.body_json)
    body = {name: previous_body[name] for name in ("kind", "severity", "cause") if name in previous_body}
    at_us = now_us()
    # A sequence from the previous id keeps apart the follow-ups of two incidents in one microsecond.
    previous_id = get_record_id(previous)
    return Event(
        at=Position(origin=previous.at.origin, sensor=previous.at.sensor, epoch=at_us, observed_at_us=at_us),
        sequence=int(previous_id[:8], 16),
        kind=f"incident.{change}",
        incident=previous.incident,
        previous=previous_id,
        body_json=orjson.dumps(body | details),
    )


def build_damaged_state_fault(origin: str, state_name: str, at_us: int | None = None) -> Event:
    """Build the fault for saved state that could not be parsed."""
    reason = f"the saved {state_name} state was damaged; it is kept aside, and the watch goes on without it"
    return build_fault(origin, Cause.DAMAGED_STATE, reason, at_us=at_us, state=state_name)


def build_rejected_record_fault(event: Event, error: Exception) -> Event:
    """Build the fault for an event that the signer could not turn into a record."""
    reason = f"a record of kind {event.kind!r:.50} from {event.at.sensor!r:.200} could not be signed"
    return build_fault(event.at.origin, Cause.RECORD_REJECTED, f"{reason}: {type(error).__name__}")
