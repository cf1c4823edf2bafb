"""The hot work suppressions of a site, derived from the `suppress` and `resume` actions in its signed log."""

import contextlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, select

from keelwatch.evidence.canonical import Json
from keelwatch.evidence.record import MALFORMED, parse_utc
from keelwatch.store.schema import records

SUPPRESSION_ACTIONS = ("suppress", "resume")
MAX_SUPPRESSION_S = 12 * 3600


class Target(NamedTuple):
    """One zone of one camera. A `zone` of None is the whole image."""

    camera: str
    zone: str | None


@dataclass(frozen=True)
class Suppression:
    """One permit. It is independent of every other, so where two overlap the longer one stands."""

    id: str
    """Of the record that ordered it."""
    targets: tuple[Target, ...]
    space: str | None
    starts_at_us: int
    is_scheduled: bool
    """False if it began when it was ordered, whatever the clock has said since."""
    until_us: int
    for_s: float
    by: str
    reason: str

    def has_started(self, at_us: int) -> bool:
        """Whether it has begun by that time."""
        return not self.is_scheduled or self.starts_at_us <= at_us


def read_suppressions(connection: Connection, origin: str) -> list[Suppression]:
    """Return the suppressions that no record has ended, in the order of the log. Some may be past `until_us`."""
    column = records.c
    query = select(column.position, column.leaf).where(
        column.origin == origin, column.kind == "action", column.incident.is_(None)
    )
    suppressions: list[Suppression] = []
    for _, leaf in sorted(map(tuple, connection.execute(query))):
        with contextlib.suppress(*MALFORMED):  # a damaged record must not stop the watch; an audit names it
            record = orjson.loads(leaf)
            if record["body"]["action"] == "suppress":
                suppressions.append(_parse_suppression(record))
            elif record["body"]["action"] == "resume":
                suppressions = _apply_resume(suppressions, record)
    return suppressions


def is_selected(target: Target, selection: Target) -> bool:
    """Whether `selection`, which is a zone or a whole camera, includes `target`."""
    return target.camera == selection.camera and selection.zone in (None, target.zone)


def _parse_targets(body: Json) -> tuple[Target, ...]:
    if "camera" in body:  # as it was written before schema 0005
        return (Target(body["camera"], body["zone"]),)
    zones = body.get("zones") or [None]
    return tuple(Target(camera, zone) for camera in body.get("cameras", ()) for zone in zones)


def _parse_suppression(record: Json) -> Suppression:
    body = record["body"]
    return Suppression(
        id=record["id"],
        targets=_parse_targets(body),
        space=body.get("space"),
        starts_at_us=parse_utc(body.get("from", record["observed_at"])),
        is_scheduled="from" in body,
        until_us=parse_utc(body["until"]),
        for_s=min(body["for_s"], MAX_SUPPRESSION_S),
        by=body.get("by", ""),
        reason=body.get("reason", ""),
    )


def _apply_resume(suppressions: list[Suppression], record: Json) -> list[Suppression]:
    """End the suppression that the record `ends`, or else its targets in those that have begun."""
    body = record["body"]
    if "ends" in body:
        return [suppression for suppression in suppressions if suppression.id != body["ends"]]
    selections = _parse_targets(body)
    resumed_at_us = parse_utc(record["observed_at"])
    remaining = []
    for suppression in suppressions:
        targets = suppression.targets
        if suppression.has_started(resumed_at_us):
            targets = tuple(t for t in targets if not any(is_selected(t, selection) for selection in selections))
        if targets:
            remaining.append(replace(suppression, targets=targets))
    return remaining
