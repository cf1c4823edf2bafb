"""Clears the faults that another process, or an earlier run, raised about the watch, once it works again."""

import contextlib
import threading
import time
from collections.abc import Callable, Collection, Container

import orjson
from sqlalchemy import ColumnElement, select

from keelwatch.core.errors import StoreError
from keelwatch.core.messages_pb2 import Event, Position
from keelwatch.core.settings import Analysis
from keelwatch.core.site_faults import INCIDENTS_STATE_NAME, WATCHDOG, build_follow_up
from keelwatch.evidence.record import parse_utc
from keelwatch.store.database import Database
from keelwatch.store.schema import incidents, records

_POLL_INTERVAL_S = 2
_SUPERSEDED_REASON = "its saved state was lost; whatever is still detected has a new incident"


class FaultRecovery:
    """Reads the open faults from the log, so that none stays open because of a crash."""

    def __init__(
        self, origin: str, database: Database, sensors: Collection[str], rules: Analysis, excluded: Container[str]
    ) -> None:
        """`excluded` holds the incidents that their owner in this process will clear."""
        self._origin = origin
        self._database = database
        self._sensors = sensors
        self._rules = rules
        self._excluded = excluded
        self._cleared: set[str] = set()
        self._healthy_since: dict[str, float] = {}

    def run(self, is_healthy: Callable[[], bool], publish: Callable[[Event], None], stopping: threading.Event) -> None:
        """Clear each fault once `is_healthy` has held for `recover_s` since the fault was first read."""
        while not stopping.wait(_POLL_INTERVAL_S):
            if not is_healthy():
                self._healthy_since.clear()
                continue
            with contextlib.suppress(StoreError):  # housekeeping raises the fault for that
                for position, fault in self._read_open_incidents(incidents.c.sensor == WATCHDOG):
                    for event in self._build_clearing_events(position, fault):
                        self._cleared.add(event.incident)
                        publish(event)

    def _build_clearing_events(self, position: int, fault: Event) -> list[Event]:
        body = orjson.loads(fault.body_json)
        if "cause" not in body:  # it belongs to a camera that is named `watchdog`
            return []
        has_lost_incidents = body.get("state") == INCIDENTS_STATE_NAME
        delay_s = max(self._rules.recover_s, self._rules.clear_s) if has_lost_incidents else self._rules.recover_s
        now = time.monotonic()
        if now - self._healthy_since.setdefault(fault.incident, now) < delay_s:
            return []
        events = self._clear_lost_incidents(position, fault) if has_lost_incidents else []
        return [*events, build_follow_up(fault, "cleared", reason="the watch is running")]

    def _clear_lost_incidents(self, position: int, fault: Event) -> list[Event]:
        """The incidents stage no longer knows them, so nothing else would ever clear them."""
        lost_incidents = self._read_open_incidents(
            incidents.c.sensor.in_(self._sensors),
            incidents.c.position < position,
            incidents.c.updated_at_us < fault.at.observed_at_us,
        )
        return [build_follow_up(event, "cleared", unwatched=_SUPERSEDED_REASON) for _, event in lost_incidents]

    def _read_open_incidents(self, *conditions: ColumnElement[bool]) -> list[tuple[int, Event]]:
        """Return the position and the event of each one's latest record."""
        is_latest = (records.c.origin == incidents.c.origin) & (records.c.position == incidents.c.position)
        query = select(incidents.c.id, records.c.position, records.c.leaf).join_from(incidents, records, is_latest)
        query = query.where(incidents.c.origin == self._origin, incidents.c.active, *conditions)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return [
            (row.position, _parse_event(row.leaf))
            for row in rows
            if row.id not in self._excluded and row.id not in self._cleared
        ]


def _parse_event(leaf: bytes) -> Event:
    record = orjson.loads(leaf)
    at = Position(
        origin=record["origin"],
        sensor=record["sensor"],
        epoch=record["epoch"],
        observed_at_us=parse_utc(record["observed_at"]),
    )
    return Event(
        at=at,
        sequence=record["sequence"],
        kind=record["kind"],
        incident=record["incident"],
        body_json=orjson.dumps(record["body"]),
    )
