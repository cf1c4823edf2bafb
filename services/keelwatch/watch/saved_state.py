"""The state that a watch saves in its store, and what becomes of it when it is damaged."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import NonNegativeInt, TypeAdapter
from sqlalchemy import Connection, delete, select

from keelwatch.core.clock import now_us
from keelwatch.core.messages_pb2 import Event
from keelwatch.core.site_faults import INCIDENTS_STATE_NAME, build_damaged_state_fault, get_record_id
from keelwatch.incidents.stage import IncidentsState
from keelwatch.runtime.site_store import SiteStore
from keelwatch.store.database import Database
from keelwatch.store.folder import DATABASE
from keelwatch.store.log import known_ids, origins, record_count
from keelwatch.store.log_loss import describe_unrecorded_losses
from keelwatch.store.marks import SITUATION, read_mark, write_mark
from keelwatch.store.schema import marks
from keelwatch.thermal.stage import ThermalState
from keelwatch.uplink.identity import Identity
from keelwatch.watch.orders import Orders

STATE_MARK = "state"
BASELINES_MARK = "hold baselines"
ORDERS_MARK = "orders"
_DISPATCH_CURSOR_MARK = "place dispatch"
_DAMAGED_PREFIX = "damaged "
"""Followed by the time at which the damage was found, in microseconds, and the mark's name."""


@dataclass
class Saved:
    """The embedded runner's state, which commits with the records that it gave."""

    incidents: IncidentsState = field(default_factory=IncidentsState)


@dataclass
class _SavedSituation:
    """The fields of the situation that a starting watch reads."""

    at: datetime
    sensors: dict[str, dict[str, Any]]
    holds: dict[str, dict[str, Any]] = field(default_factory=dict)


class _Format(NamedTuple):
    display_name: str
    parse: Callable[[bytes], object]


def _parse_uplink_budget(value: bytes) -> tuple[int, int]:
    day, spent_bytes = value.split()
    return int(day), int(spent_bytes)


STATE_CODEC = TypeAdapter(Saved)
BASELINES_CODEC = TypeAdapter(ThermalState)
ORDERS_CODEC = TypeAdapter(Orders)
_FORMATS = {
    STATE_MARK: _Format(INCIDENTS_STATE_NAME, STATE_CODEC.validate_json),
    BASELINES_MARK: _Format("thermal", BASELINES_CODEC.validate_json),
    SITUATION: _Format("situation", TypeAdapter(_SavedSituation).validate_json),
    ORDERS_MARK: _Format("orders", ORDERS_CODEC.validate_json),
    _DISPATCH_CURSOR_MARK: _Format("alert cursor", TypeAdapter(NonNegativeInt).validate_json),
    "uplink spent": _Format("uplink budget", _parse_uplink_budget),
    "uplink identity": _Format("uplink identity", TypeAdapter(Identity).validate_json),
}


def quarantine_damaged_state(database: Database, origin: str) -> list[Event]:
    """Move each mark that cannot be parsed aside, and return the faults for such marks that the log still lacks."""
    with database.writing(f"dispatch {origin}") as connection:
        damaged_marks = _find_damaged_marks(connection, origin)
        for index, (name, value) in enumerate(damaged_marks.items()):
            write_mark(connection, origin, f"{_DAMAGED_PREFIX}{now_us() + index} {name}", value)
            connection.execute(delete(marks).where(marks.c.origin == origin, marks.c.name == name))
        if damaged_marks.keys() & {ORDERS_MARK, _DISPATCH_CURSOR_MARK}:
            _rewind_dispatch(connection, origin)
        return _build_unrecorded_faults(connection, origin)


def find_store_damage(store_directory: Path) -> list[str]:
    """Describe the damaged state and lost records that the next watch would find. It repairs nothing."""
    if not (store_directory / DATABASE).exists():
        return []
    database = SiteStore.open(store_directory, create=False).database
    with contextlib.closing(database):
        messages = list(describe_unrecorded_losses(database).values())
        for origin in origins(database):
            with database.reading() as connection:
                names = [_FORMATS[name].display_name for name in _find_damaged_marks(connection, origin)]
            messages += [f"the saved {name} state is damaged; the watch will start without it" for name in names]
    return messages


def _find_damaged_marks(connection: Connection, origin: str) -> dict[str, bytes]:
    damaged_marks = {}
    for name, mark_format in _FORMATS.items():
        value = read_mark(connection, origin, name)
        if value is None:
            continue
        try:
            mark_format.parse(value)
        except ValueError:
            damaged_marks[name] = value.encode() if isinstance(value, str) else value  # SQLite allows text in a blob
    return damaged_marks


def _rewind_dispatch(connection: Connection, origin: str) -> None:
    """Have the orders read again from the whole log, without repeating the alerts that were sent."""
    cursor = read_mark(connection, origin, _DISPATCH_CURSOR_MARK)
    alerts_from = record_count(connection, origin) if cursor is None else int(cursor)
    write_mark(connection, origin, ORDERS_MARK, ORDERS_CODEC.dump_json(Orders(alerts_from)))
    write_mark(connection, origin, _DISPATCH_CURSOR_MARK, b"0")


def _build_unrecorded_faults(connection: Connection, origin: str) -> list[Event]:
    query = select(marks.c.name).where(marks.c.origin == origin, marks.c.name.startswith(_DAMAGED_PREFIX))
    faults = {}
    for quarantined_name in connection.scalars(query.order_by(marks.c.name)):
        found_at_us, name = quarantined_name.removeprefix(_DAMAGED_PREFIX).split(" ", 1)
        fault = build_damaged_state_fault(origin, _FORMATS[name].display_name, int(found_at_us))
        faults[get_record_id(fault)] = fault
    recorded_ids = known_ids(connection, list(faults))
    return [fault for fault_id, fault in faults.items() if fault_id not in recorded_ids]
