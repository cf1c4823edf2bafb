"""Each incident's present state, derived from records in whatever order they arrive."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import orjson
from sqlalchemy import Connection, insert, select, text, update

from keelwatch.core.clock import now_us
from keelwatch.evidence.canonical import Json
from keelwatch.evidence.record import SEVERITIES, Record
from keelwatch.store.alarm_state import INHERITED_FALSE_ALARM, AlarmState, find_causes
from keelwatch.store.schema import counters, incident_revisions, incidents

SHORE_LOG = "keelwatch/shore-"
"""How the name of a shore centre's own log begins, and that of no site's."""
_COUNTER = "incidents"
_COUNT = text(
    "INSERT INTO counters VALUES (:name, 1) ON CONFLICT (name) DO UPDATE SET value = counters.value + 1 RETURNING value"
)
_ALARM_COLUMNS = [field.name for field in fields(AlarmState)]
_MAX_INCIDENT_ID_LENGTH = 250


def index_incidents(connection: Connection, origin: str, placed: Iterable[tuple[int, Record]], *, own: bool) -> None:
    """Apply records that this store has not indexed before.

    A copied log speaks only of its own incidents. Only the store's `own` log can handle one, or name a site.
    """
    for position, record in placed:
        if not record.incident:
            continue
        is_from_source = log_of(record.incident) == origin
        if not (is_from_source or own):
            continue
        row = read_incident(connection, record.incident)
        body = orjson.loads(record.leaf)["body"]
        if row and record.severity and is_from_source:
            _apply_site_record(connection, row, position, record, body)
        elif row and own and record.kind == "action":
            alarm = to_alarm_state(row).apply_action(body)
            _update_incident(connection, row, alarm, {}, [str(body.get("action"))], body.get("by"))
        elif row:
            _update_incident(connection, row, to_alarm_state(row), {}, [], None)
        elif record.severity and is_from_source:
            _insert_incident(connection, body.get("about", origin) if own else origin, position, record, body)


def read_incident(connection: Connection, incident: str) -> dict[str, Any]:
    """Return the incident's row, which is empty if there is no such incident."""
    row = connection.execute(select(incidents).where(incidents.c.id == incident)).mappings().first()
    return dict(row or {})


def to_alarm_state(row: Mapping[str, Any]) -> AlarmState:
    """Return the alarm state in a row of `incidents`."""
    return AlarmState(**{name: row[name] for name in _ALARM_COLUMNS})


def is_muted(connection: Connection, record: Json) -> bool:
    """Whether an indexed `incident.*` record is kept from the alert destinations."""
    row = read_incident(connection, record["incident"])
    return bool(row) and to_alarm_state(row).mutes_record(record["kind"], record["body"], now_us())


def log_of(incident: str) -> str:
    return incident.rpartition("/")[0]


def told(known: dict[str, Any], position: int, record: Record) -> dict[str, Any]:
    """What the log says of an incident, with one more of its `incident.*` records."""
    latest = {
        "position": position,
        "kind": record.incident_kind,
        "severity": record.severity,
        "active": record.kind != "incident.cleared",
        "updated_at_us": record.observed_at_us,
    }
    first = {"sensor": record.sensor, "opened_at_us": record.observed_at_us}
    if known and known["position"] > position:
        latest = {name: known[name] for name in latest}
    if known and record.kind != "incident.opened":
        first = {name: known[name] for name in first}
    return latest | first


def next_change(connection: Connection) -> int:
    """The counter's row stays locked until the commit, so a reader that polls can never miss a lower number."""
    return int(connection.execute(_COUNT, {"name": _COUNTER}).scalar_one())


def last_change(connection: Connection) -> int:
    return connection.scalar(select(counters.c.value).where(counters.c.name == _COUNTER)) or 0


def _apply_site_record(connection: Connection, row: dict[str, Any], position: int, record: Record, body: Json) -> None:
    summary = told(row, position, record)
    causes = find_causes(record.kind, body)
    if not causes and SEVERITIES.index(summary["severity"]) > SEVERITIES.index(row["severity"]):
        causes = ["severity"]
    alarm = to_alarm_state(row).apply_causes(causes, position)
    _update_incident(connection, row, alarm, summary, causes, None)


def _update_incident(
    connection: Connection,
    row: dict[str, Any],
    alarm: AlarmState,
    summary: dict[str, Any],
    causes: list[str],
    author: str | None,
) -> None:
    values = summary | vars(alarm) | {"change": next_change(connection)}
    connection.execute(update(incidents).where(incidents.c.id == row["id"]), values)
    if alarm.revision != row["revision"]:
        revision = {
            "incident": row["id"],
            "revision": alarm.revision,
            "at_us": now_us(),
            "causes": " ".join(causes),
            "author": author,
            "verdict": alarm.verdict,
        }
        connection.execute(insert(incident_revisions), revision)


def _insert_incident(connection: Connection, about: str, position: int, record: Record, body: Json) -> None:
    recurrence_of = body.get("recurrence_of")
    if not _is_incident_id(recurrence_of):
        recurrence_of = None
    alarm = AlarmState(alarm_position=position)
    if recurrence_of and not find_causes(record.kind, body) and _was_closed_as_false(connection, about, recurrence_of):
        alarm = INHERITED_FALSE_ALARM
    values = {
        "id": record.incident,
        "origin": about,
        "recurrence_of": recurrence_of,
        "received_at_us": now_us(),
        "change": next_change(connection),
    }
    connection.execute(insert(incidents), values | told({}, position, record) | vars(alarm))


def _is_incident_id(value: object) -> bool:
    return isinstance(value, str) and value.isprintable() and len(value) <= _MAX_INCIDENT_ID_LENGTH


def _was_closed_as_false(connection: Connection, origin: str, first_incident: str) -> bool:
    """Whether the latest incident that alarmed, of `first_incident` and its recurrences, is closed as false."""
    column = incidents.c
    in_series = (column.id == first_incident) | (column.recurrence_of == first_incident)
    series = select(incidents).where(in_series, column.origin + "" == origin, column.alarm_revision > 0)
    latest = connection.execute(series.order_by(column.position.desc()).limit(1)).mappings().first()
    return latest is not None and to_alarm_state(dict(latest)).is_false_alarm
