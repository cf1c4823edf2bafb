"""The records that jump the backlog, most urgent first."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, select

from keelwatch.evidence.record import SEVERITIES
from keelwatch.store.schema import incidents, records

_JUMPING = ("incident.opened", "incident.updated", "incident.cleared", "evidence.stored")
_MOST_URGENT, _MOST_WAITING = 12, 500
"""After a long outage, a few go ahead of the thumbnails, and some more ahead of the backlog."""
_MILDNESS = case({name: -n for n, name in enumerate(SEVERITIES)}, value=incidents.c.severity, else_=0)
_URGENT = (
    select(records.c.position, records.c.kind, incidents.c.severity, _MILDNESS)
    .outerjoin(incidents, incidents.c.id == records.c.incident)
    .where(records.c.origin == bindparam("origin"), records.c.position.between(bindparam("first"), bindparam("last")))
    .where(records.c.incident.is_not(None))
    # As expressions, so that no other index than that of the alarms can seem better.
    .where((records.c.kind + "").in_(_JUMPING), records.c.observed_at_us + 0 >= bindparam("since_us"))
    .order_by(_MILDNESS, records.c.position.desc())
    .limit(_MOST_WAITING)
)


class _Rank(NamedTuple):
    late: bool
    mildness: int
    is_evidence: bool
    age: int


class AlarmQueue:
    def __init__(self, origin: str, since_us: int = 0) -> None:
        self._origin, self._since_us = origin, since_us
        self._scanned = 0
        self._waiting: dict[int, _Rank] = {}
        self._taken: set[int] = set()

    def scan(self, connection: Connection, copied: int, size: int) -> set[str]:
        """Returns the severities of the incidents that are new in the queue."""
        if (start := max(self._scanned, copied)) >= size:
            return set()
        span = {"origin": self._origin, "first": start, "last": size - 1, "since_us": self._since_us}
        rows = connection.execute(_URGENT, span).all()
        fresh = [row for row in rows if row.position not in self._taken]
        for n, (position, kind, _, mild) in enumerate(fresh):
            self._waiting[position] = _Rank(n >= _MOST_URGENT, mild, kind == "evidence.stored", -position)
        self._waiting = dict(sorted(self._waiting.items(), key=lambda item: item[1])[:_MOST_WAITING])
        self._scanned, self._taken = size, set()
        return {row.severity for row in fresh}

    def waiting(self, below: int, *, late: bool) -> list[int]:
        return [position for position, rank in self._waiting.items() if rank.late == late and position < below]

    def settle(self, positions: Iterable[int], copied: int = 0) -> None:
        self._taken.update(positions)
        self._waiting = {p: rank for p, rank in self._waiting.items() if p >= copied and p not in self._taken}
        self._taken = {position for position in self._taken if position >= self._scanned}
