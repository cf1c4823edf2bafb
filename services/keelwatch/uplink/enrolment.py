"""Trades an invitation for an identity, and an ageing identity for a new one."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

import orjson
from sqlalchemy import select

from keelwatch.core.clock import now_us
from keelwatch.core.ids import sha256
from keelwatch.core.messages_pb2 import Event, Position
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.store.database import Database
from keelwatch.store.log import first_key, head_of
from keelwatch.store.marks import read_mark, write_mark
from keelwatch.store.schema import logs
from keelwatch.uplink.identity import Identity, new_key, public_key
from keelwatch.uplink.link import Link
from keelwatch.uplink.settings import UplinkSettings
from keelwatch.uplink.wire_pb2 import Credentials, Enrolment

type Append = Callable[[list[Event]], object]
"""Adds events to the site's own log, and returns once they cannot be lost."""
SENSOR = "uplink"


def invitation_id(invitation: Identity) -> str:
    return sha256(invitation.certificate.encode())


def enrol(
    settings: UplinkSettings, database: Database, origin: str, invitation: Identity, append: Append
) -> Credentials:
    """It may be repeated with the same invitation: the key is saved first, and shore knows it again."""
    with database.writing(f"uplink {origin}") as connection:
        mark = f"uplink key {invitation_id(invitation)}"
        key = (read_mark(connection, origin, mark) or new_key().encode()).decode()
        write_mark(connection, origin, mark, key.encode())
        request = Enrolment(
            public_key=public_key(key),
            verifier_key=str(first_key(connection, origin)),
            empty_checkpoint=head_of(connection, origin, 0).note,
        )
    with contextlib.closing(Link(settings.shore, invitation, 2 * settings.patience_s)) as link:
        credentials = link.call("Enrol", request, Credentials)
    if credentials.predecessor:
        append([_succession(database, origin, credentials.predecessor)])
    _adopt(database, origin, replace(invitation, invitation=invitation_id(invitation)), key, credentials)
    return credentials


def renew(link: Link, database: Database, origin: str, identity: Identity) -> Identity:
    key = new_key()
    return _adopt(
        database, origin, identity, key, link.call("Renew", Enrolment(public_key=public_key(key)), Credentials)
    )


def _adopt(database: Database, origin: str, identity: Identity, key: str, given: Credentials) -> Identity:
    identity = replace(identity, key=key, certificate=given.certificate.decode(), witness=given.witness_key)
    identity.save(database, origin)
    return identity


def _succession(database: Database, origin: str, witnessed: bytes) -> Event:
    """Names what shore saw of the old log and what this store has of it, so that neither can be dropped unseen."""
    predecessor = Checkpoint.claimed(witnessed).origin
    with database.reading() as connection:
        here = connection.scalar(select(logs.c.origin).where(logs.c.origin == predecessor))
        local = head_of(connection, predecessor).note.decode() if here else None
    body = {"predecessor": predecessor, "witnessed": witnessed.decode(), "local": local}
    at = Position(origin=origin, sensor=SENSOR, observed_at_us=now_us())
    return Event(at=at, kind="log.succeeded", body_json=orjson.dumps(body))
