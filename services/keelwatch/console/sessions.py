"""A signed-in browser. Only the hash of its secret is kept."""

import secrets
from collections.abc import Iterable

from sqlalchemy import Connection, delete, insert, select

from keelwatch.console.desk import Desk
from keelwatch.core.clock import now_us
from keelwatch.core.ids import sha256
from keelwatch.shore.access import Principal, Unauthenticated, principal_of, principal_row
from keelwatch.store.console_schema import account_links, allowances, sessions
from keelwatch.store.database import Database


def begin(desk: Desk, connection: Connection, who: Principal, **facts: object) -> str:
    """Within a transaction of the journal, where the sign-in goes on record."""
    secret, until_us = secrets.token_urlsafe(32), now_us() + round(desk.settings.session_hours * 3600e6)
    connection.execute(insert(sessions), principal_row(who) | {"digest": digest(secret), "expires_at_us": until_us})
    desk.journal.write(connection, "action", {"action": "sign_in", "by": who.name, "role": who.role} | facts)
    return secret


def holder(database: Database, secret: str) -> Principal:
    valid = select(sessions).where(sessions.c.digest == digest(secret), sessions.c.expires_at_us > now_us())
    with database.reading() as connection:
        if not (row := connection.execute(valid).first()):
            raise Unauthenticated("sign in, or send an API token as `Authorization: Bearer TOKEN`")
    return principal_of(row)


def end(database: Database, secret: str) -> None:
    with database.writing("sessions") as connection:
        connection.execute(delete(sessions).where(sessions.c.digest == digest(secret)))


def end_all(connection: Connection, name: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.name == name))


def signed_in(connection: Connection) -> Iterable[Principal]:
    return map(principal_of, connection.execute(select(sessions).where(sessions.c.expires_at_us > now_us())))


def sweep(database: Database) -> None:
    for table in (sessions, account_links, allowances):
        with database.writing("sessions") as connection:
            connection.execute(delete(table).where(table.c.expires_at_us <= now_us()))


def digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace"))
