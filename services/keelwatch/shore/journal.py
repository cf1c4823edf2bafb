"""Shore's own signed log: what people do there, and the faults that shore itself finds."""

import contextlib
from collections.abc import Iterator

import orjson
from sqlalchemy import Connection, select, true

from keelwatch.core.clock import now_us
from keelwatch.core.ids import incident_id, record_id
from keelwatch.core.messages_pb2 import Event, Position
from keelwatch.evidence.canonical import Json
from keelwatch.evidence.note import SigningKey
from keelwatch.signer.stage import Signer
from keelwatch.store.database import Database
from keelwatch.store.incidents import log_of
from keelwatch.store.log import LogWriter, record_count
from keelwatch.store.schema import incidents, records

SILENT, CONFLICT, SUCCEEDED = "site_silent", "log_conflict", "log_succeeded"
UNDELIVERED = "alert_undelivered"
_SENSOR = "desk"


class Journal:
    def __init__(self, database: Database, key: SigningKey) -> None:
        self.database, self.origin = database, key.verifier.name
        self._signer, self._writer = Signer(key), LogWriter(database, key)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Connection]:
        """What is done in it, and the records of that, commit together. Change a site's row before writing."""
        with self.database.writing(self.origin) as connection:
            yield connection

    def write(self, connection: Connection, kind: str, body: Json, incident: str = "", previous: str = "") -> int:
        """Returns the record's position."""
        position, at_us = record_count(connection, self.origin), now_us()
        at = Position(origin=self.origin, sensor=_SENSOR, observed_at_us=at_us)
        event = Event(
            at=at, sequence=position, kind=kind, incident=incident, previous=previous, body_json=orjson.dumps(body)
        )
        self._writer.append_within(connection, [self._signer.record(event, at_us)])
        return position

    def open_fault(self, connection: Connection, about: str, kind: str, severity: str, **facts: object) -> str:
        """`about` is the log of the site that it concerns. Returns the incident's id."""
        opening = record_id(self.origin, _SENSOR, 0, record_count(connection, self.origin), "incident.opened")
        incident = incident_id(self.origin, opening)
        self.write(
            connection, "incident.opened", {"kind": kind, "severity": severity, "about": about} | facts, incident
        )
        return incident

    def tell(self, connection: Connection, incident: str, change: str, **facts: object) -> None:
        """`change` is updated or cleared."""
        last = (records.c.origin == self.origin) & (records.c.position == incidents.c.position)
        told = select(incidents.c.kind, incidents.c.severity, incidents.c.origin, records.c.id).join(records, last)
        kind, severity, about, previous = connection.execute(told.where(incidents.c.id == incident)).one()
        body = {"kind": kind, "severity": severity, "about": about} | facts
        self.write(connection, f"incident.{change}", body, incident, previous)

    def faults(self, connection: Connection, kind: str) -> dict[str, str]:
        return active_faults(connection, self.origin, kind)

    def clear_fault(self, connection: Connection, about: str, kind: str, reason: str) -> None:
        if incident := self.faults(connection, kind).get(about):
            self.tell(connection, incident, "cleared", reason=reason)


def active_faults(connection: Connection, own_origin: str, kind: str) -> dict[str, str]:
    """Those of a kind that shore itself raised: each incident's id, by the log that it concerns."""
    active = select(incidents.c.origin, incidents.c.id).where(incidents.c.active == true(), incidents.c.kind == kind)
    return {about: name for about, name in connection.execute(active) if log_of(name) == own_origin}
