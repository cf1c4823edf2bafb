"""An incident's record in one line, for a person."""

from collections.abc import Mapping
from typing import Any, NamedTuple

KINDS = {
    "fire": "Fire",
    "smoke": "Smoke",
    "vessel_fire": "Vessel on fire",
    "hold_fire": "Fire in the hold",
    "contact": "Contact",
    "sensor_fault": "Fault",
}
_FLAGS = {"guard_zone": "in a guard zone", "closing": "closing on a constant bearing", "no_ais": "without AIS"}
_NEWS = {
    "escalated_from": "it was {}",
    "also_seen_by": "now seen by this camera too",
    "spread": "it has spread",
    "grown": "it has grown",
    "flickering": "it was still, and now flickers",
    "reappeared": "seen again after a long gap",
    "persists": "still there after 12 hours",
    "hotter": "it is hotter",
    "moved_from": "it was in slot {}",
    "seen_again": "still there after a break in the watch",
    "continues": "it continues",
    "unwatched": "no longer watched: {}",
    "summary": "{}",
    "reason": "{}",
}


class IncidentDescription(NamedTuple):
    """The parts of an incident's headline, for a client that lays them out separately."""

    title: str
    location: str
    detail: str


def describe_incident(sensor: str, body: Mapping[str, Any]) -> IncidentDescription:
    """Describe the `incident.*` record of `sensor` that has this `body`. `detail` may be empty."""
    flags = ", ".join(_FLAGS.get(flag, flag) for flag in body.get("flags", ()))
    title = f"{KINDS.get(body['kind'], body['kind'])} {flags}".strip()
    location = ", ".join(filter(None, (body.get("space"), sensor, *body.get("zones", ()))))
    detail = "; ".join(text.format(body[name]) for name, text in _NEWS.items() if body.get(name))
    return IncidentDescription(title, location, detail)


def headline(record_kind: str, sensor: str, body: Mapping[str, Any]) -> str:
    """Format an `incident.*` record as one line."""
    description = describe_incident(sensor, body)
    line = f"{description.title} ({description.location})"
    if description.detail:
        line = f"{line}: {description.detail}"
    return f"Cleared: {line}" if record_kind == "incident.cleared" else line
