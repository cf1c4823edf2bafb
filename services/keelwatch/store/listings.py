"""Checks the tables that sum records up, of incidents and of sites, by deriving them from the records again."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import orjson
from sqlalchemy import Connection, Table, select

from keelwatch.evidence.canonical import Json
from keelwatch.evidence.record import MALFORMED, Record, parse_utc
from keelwatch.store.alarm_state import INHERITED_FALSE_ALARM, VERDICT_EXPIRED, AlarmState, find_causes
from keelwatch.store.incidents import SHORE_LOG, log_of, told
from keelwatch.store.schema import incidents, jumped, logs, records, revoked_keys, site_logs, sites

_Rows = dict[str, dict[str, Any]]
_AUDITED_ALARM_COLUMNS = ("assignee", "verdict", "shelved_until_us", "state")


def listing_faults(connection: Connection) -> Iterator[tuple[str, str]]:
    """Each with the log that it concerns. Whether the records are genuine is for the caller to check."""
    ashore = [origin for origin in connection.scalars(select(logs.c.origin)) if origin.startswith(SHORE_LOG)]
    for name, fault in _differences(connection, incidents, _incidents(connection, ashore)):
        yield log_of(name), f"the incident {name} {fault}"
    for own in ashore:
        for (table, noun), signed in _fleet(connection, own).items():
            yield from ((own, f"the {noun} {name} {fault}") for name, fault in _differences(connection, table, signed))


def _differences(connection: Connection, table: Table, signed: _Rows) -> Iterator[tuple[str, str]]:
    """A set among the signed values allows any of its members."""
    unlisted = set(signed)
    for row in connection.execute(select(table).execution_options(yield_per=1000)).mappings():
        unlisted.discard(name := row[next(iter(table.primary_key)).name])
        if name not in signed:
            yield name, "is listed, but no record tells of it"
        elif differing := [k for k, v in signed[name].items() if row[k] not in (v if isinstance(v, set) else (v,))]:
            yield name, f"is listed with another {' and '.join(differing)} than was signed"
    yield from ((name, "was taken off its list") for name in sorted(unlisted))


@dataclass
class _AlarmHistory:
    """What the records say of one incident's alarm."""

    severities: set[str] = field(default_factory=set)
    actions: list[tuple[bool, int, Json]] = field(default_factory=list)
    alarm_position: int = 0
    is_recurrence: bool = False
    has_causes: bool = False

    def add_site_record(self, position: int, record_kind: str, severity: str, body: Json) -> None:
        causes = find_causes(record_kind, body)
        self.severities.add(severity)
        self.is_recurrence |= bool(body.get("recurrence_of"))
        self.has_causes |= bool(causes)
        if set(causes) - {VERDICT_EXPIRED}:
            self.alarm_position = max(self.alarm_position, position)

    def derive_states(self) -> set[AlarmState]:
        """Return every state that it may have: no record says between which actions an alarm reached this store."""
        states = {AlarmState(alarm_position=self.alarm_position)}
        if self.is_recurrence and not self.alarm_position:
            states.add(INHERITED_FALSE_ALARM)
        for *_, body in sorted(self.actions, key=lambda action: action[:2]):
            readings = [body]
            if "order" in body and "shown" not in body:  # up to schema 0004, shore's answer counted as the crew's
                readings.append({"action": body.get("action")})
            states = {state.apply_action(reading) for state in states for reading in readings}
            if self.has_causes or len(self.severities) > 1:
                states |= {state.apply_causes(["severity"], self.alarm_position) for state in states}
            states = {replace(state, revision=1, alarm_revision=1) for state in states}  # which bounds their number
        return states


def _incidents(connection: Connection, ashore: list[str]) -> _Rows:
    found: _Rows = {}
    histories: dict[str, _AlarmHistory] = defaultdict(_AlarmHistory)
    for table in (records, jumped):
        for row in connection.execute(
            select(table).where(table.c.incident.is_not(None)).execution_options(yield_per=1000)
        ):
            own, ours = not ashore or row.origin in ashore, log_of(row.incident) == row.origin
            with contextlib.suppress(*MALFORMED):
                if row.severity and ours:
                    record = Record(*(getattr(row, name) for name in Record._fields))
                    body = orjson.loads(row.leaf)["body"]
                    about = body.get("about", row.origin) if own else row.origin
                    found[row.incident] = told(found.get(row.incident, {}), row.position, record) | {"origin": about}
                    histories[row.incident].add_site_record(row.position, row.kind, row.severity, body)
                elif own and row.kind == "action":
                    body = dict(orjson.loads(row.leaf)["body"])
                    histories[row.incident].actions.append((not ours, row.position, body))
    for name, incident in found.items():
        states: set[AlarmState] = set()
        with contextlib.suppress(*MALFORMED):  # an altered action leaves no state, so the incident is named
            states = histories[name].derive_states()
        incident |= {column: {getattr(state, column) for state in states} for column in _AUDITED_ALARM_COLUMNS}
    return found


def _fleet(connection: Connection, own: str) -> dict[tuple[Table, str], _Rows]:
    keys: _Rows = {own: {}}
    owners: _Rows = {}
    fleet: _Rows = {}
    stolen: _Rows = {}
    deeds = select(records.c.position, records.c.kind, records.c.leaf).where(
        records.c.origin == own, records.c.kind.in_(("action", "site.enrolled")), records.c.incident.is_(None)
    )
    for _, kind, leaf in sorted(map(tuple, connection.execute(deeds))):
        with contextlib.suppress(*MALFORMED):
            body = orjson.loads(leaf)["body"]
            match body.get("action", kind):
                case "invite" | "describe":
                    site = fleet.setdefault(body["site"], {"revoked": False, "origin": None, "enrolment": None})
                    site |= {"name": body["name"], "fleet": body["fleet"]}
                case "site.enrolled":
                    origin = body["key"].partition("+")[0]
                    keys[origin], owners[origin] = {"verifier_key": body["key"]}, {"site": body["site"]}
                    fleet[body["site"]] |= {"revoked": False, "origin": origin, "enrolment": body["invitation"]}
                case "revoke":
                    fleet[body["site"]] |= {"revoked": True, "enrolment": None}
                    if "key" in body:
                        stolen.setdefault(body["key"], {"at_us": parse_utc(body["stolen_at"])})
    return {(logs, "log"): keys, (site_logs, "log"): owners, (sites, "site"): fleet, (revoked_keys, "key"): stolen}
