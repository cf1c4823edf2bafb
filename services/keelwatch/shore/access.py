"""Who is asking, what they may do, and the API tokens that stand for them."""

import secrets
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import orjson
from sqlalchemy import Connection, delete, insert, select

from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import InputError, KeelwatchError
from keelwatch.core.ids import sha256
from keelwatch.shore.journal import Journal
from keelwatch.store.database import Database
from keelwatch.store.schema import api_tokens, sites

type Role = Literal["operator", "auditor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role.__value__)


class Unauthenticated(KeelwatchError):
    """The caller is not known."""


class Forbidden(KeelwatchError):
    """The caller's role or standing does not allow this."""


class NotFound(KeelwatchError):
    """There is no such thing, or it is another fleet's: the caller cannot tell which."""


class Busy(KeelwatchError):
    """The caller has asked too often, or too much is under way."""


class Turns:
    """For costly work, which must leave time and threads for the alarms."""

    def __init__(self, at_once: int, patience_s: float, what: str) -> None:
        self._free, self._patience_s, self._what = threading.Semaphore(at_once), patience_s, what

    def __enter__(self) -> None:
        if not self._free.acquire(timeout=self._patience_s):
            raise Busy(f"too many {self._what} are under way; try again")

    def __exit__(self, *_: object) -> None:
        self._free.release()


@dataclass(frozen=True)
class Principal:
    name: str
    role: Role
    fleets: frozenset[str] | None = None
    """None is every fleet."""

    @property
    def listed_fleets(self) -> list[str] | None:
        return None if self.fleets is None else sorted(self.fleets)

    def require(self, *roles: Role) -> None:
        if self.role not in roles:
            raise Forbidden(f"this needs the role {' or '.join(roles)}")

    def sees(self, fleet: str) -> bool:
        return self.fleets is None or fleet in self.fleets

    def covers(self, fleets: frozenset[str] | None) -> bool:
        return self.fleets is None or (fleets is not None and fleets <= self.fleets)


def plain_name(text: str, what: str) -> str:
    if not (0 < len(name := text.strip()) <= 100 and name.isprintable()):
        raise InputError(f"{what} must be 1 to 100 printable characters")
    return name


def check_fleet_names(connection: Connection, names: Iterable[str], *, except_site: str = "") -> None:
    """Refuse a name that differs only in case from a fleet that has a site, since it would show no ship."""
    existing = set(connection.scalars(select(sites.c.fleet).where(sites.c.id != except_site).distinct()))
    by_folded_name = {fleet.casefold(): fleet for fleet in existing}
    for name in map(str.strip, names):
        if name not in existing and name.casefold() in by_folded_name:
            raise InputError(f"there is no fleet {name}; the existing one is spelt {by_folded_name[name.casefold()]}")


def create_token(journal: Journal, by: Principal, holder: Principal, days: float | None) -> str:
    """The token is shown this once: only its hash is kept."""
    by.require("admin")
    if not by.covers(holder.fleets):
        raise Forbidden("a token cannot reach fleets that its maker does not")
    name, token = plain_name(holder.name, "a token's name"), f"kw_{secrets.token_urlsafe(32)}"
    until_us = None if days is None else now_us() + round(days * 86400e6)
    with journal.transaction() as connection:
        check_fleet_names(connection, holder.fleets or ())
        if connection.scalar(select(api_tokens.c.name).where(api_tokens.c.name == name)):
            raise InputError(f"there is a token named {name} already; revoke it first")
        row = {"digest": sha256(token.encode()), "name": name, "expires_at_us": until_us}
        connection.execute(insert(api_tokens), principal_row(holder) | row)
        until = until_us and utc_text(until_us)
        facts = {"name": name, "role": holder.role, "fleets": holder.listed_fleets, "until": until}
        journal.write(connection, "action", {"action": "create_token", "by": by.name} | facts)
    return token


def revoke_token(journal: Journal, by: Principal, name: str) -> None:
    if name not in (holder.name for holder, _ in list_tokens(journal.database, by)):
        raise NotFound(f"there is no token named {name}")
    with journal.transaction() as connection:
        connection.execute(delete(api_tokens).where(api_tokens.c.name == name))
        journal.write(connection, "action", {"action": "revoke_token", "by": by.name, "name": name})


def list_tokens(database: Database, by: Principal) -> list[tuple[Principal, int | None]]:
    """Each token's holder, and when it expires."""
    by.require("admin")
    with database.reading() as connection:
        rows = connection.execute(select(api_tokens).order_by(api_tokens.c.name)).all()
    listed = [(principal_of(row), row.expires_at_us) for row in rows]
    return [(holder, until_us) for holder, until_us in listed if by.covers(holder.fleets)]


def bearer(database: Database, authorization: str) -> Principal:
    """Whom an `Authorization` header stands for. It is looked up by hash, so the time taken says nothing."""
    scheme, _, token = authorization.partition(" ")
    with database.reading() as connection:
        row = connection.execute(
            select(api_tokens).where(api_tokens.c.digest == sha256(token.strip().encode()))
        ).first()
    if scheme.lower() != "bearer" or not row or (row.expires_at_us is not None and row.expires_at_us <= now_us()):
        raise Unauthenticated("send a valid API token as `Authorization: Bearer TOKEN`")
    return principal_of(row)


def principal_row(who: Principal) -> dict[str, object]:
    fleets = None if who.fleets is None else orjson.dumps(who.listed_fleets).decode()
    return {"name": who.name, "role": who.role, "fleets": fleets}


def principal_of(row: Any) -> Principal:
    return Principal(row.name, row.role, None if row.fleets is None else frozenset(orjson.loads(row.fleets)))
