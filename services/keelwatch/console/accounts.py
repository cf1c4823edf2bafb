"""Local accounts. Nobody is ever given a password: each person chooses one, through a link that works once."""

import logging
import re
import secrets
import unicodedata
from typing import Any

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, delete, insert, select, update

from keelwatch.console import allowances, sessions
from keelwatch.console.desk import Desk
from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError
from keelwatch.shore.access import (
    Busy,
    Forbidden,
    NotFound,
    Principal,
    Turns,
    Unauthenticated,
    check_fleet_names,
    principal_of,
    principal_row,
)
from keelwatch.store.console_schema import account_links, accounts

LINK_HOURS = 24
_SHORTEST_PASSWORD, _FEWEST_LETTERS = 12, 5
_PERIOD_S, _MOST_FROM_ONE_ADDRESS, _MOST_FOR_BOTH, _MOST_FOR_ONE_NAME = 900, 50, 5, 100
"""A stranger's guesses lock out their own address long before they lock out the person."""
_HASHER = PasswordHasher()
_HASHING = Turns(2, 20, "sign-ins")
"""Each hash takes 64 MiB."""
log = logging.getLogger(__name__)


def sign_in(desk: Desk, name: str, password: str, address: str) -> str:
    """Returns the session's secret. A wrong name and a wrong password take as long, and give the same answer."""
    name = _folded(name)
    limits = {f"from {address}": _MOST_FROM_ONE_ADDRESS, f"both {address} {name}": _MOST_FOR_BOTH}
    limits[f"for {name}"] = _MOST_FOR_ONE_NAME
    with desk.database.writing("attempts") as connection:  # counted first, so that guesses made at once count too
        barred = any(allowances.spend(connection, key, _PERIOD_S) > most for key, most in limits.items())
        row = _account(connection, name)
    if barred:
        raise Busy(f"too many attempts; try again in {_PERIOD_S // 60} minutes")
    if _matches(row and row.password, password):
        with desk.database.writing("attempts") as connection:
            for key in limits:
                allowances.spend(connection, key, _PERIOD_S, -1)
            allowances.forget(connection, f"both {address} {name}")
        with desk.journal.transaction() as connection:
            if _account(connection, name) == row:  # it may have been changed or removed during the hashing
                return sessions.begin(desk, connection, principal_of(row))
    log.warning("a sign-in from %s failed", address)
    raise Unauthenticated("the name or the password is wrong")


def first_link(desk: Desk) -> str | None:
    """For whoever sets the console up, as long as there is no administrator."""
    with desk.journal.transaction() as connection:
        return None if _has_administrator(connection) else _link(desk, connection, None)


def invited_name(desk: Desk, secret: str) -> str | None:
    with desk.database.reading() as connection:
        return _invited(connection, secret)


def accept_link(desk: Desk, secret: str, name: str, password: str) -> str:
    """Sets the password and signs in. Only the first administrator chooses a name."""
    name = (invited := invited_name(desk, secret)) or _checked_name(name)
    hashed = _new_hash(password, name)
    with desk.journal.transaction() as connection:
        _invited(connection, secret)
        if not invited:
            _create(desk, connection, Principal(name, "admin"), Principal(name, "admin"))
        connection.execute(delete(account_links).where(account_links.c.name == invited))
        return _set_password(desk, connection, name, hashed)


def change_password(desk: Desk, who: Principal, old: str, new: str, address: str) -> str:
    """Every other session of the account ends."""
    hashed = _new_hash(new, who.name)
    try:
        proof = sign_in(desk, who.name, old, address)
    except Unauthenticated:
        raise InputError("the present password is wrong") from None
    with desk.journal.transaction() as connection:
        sessions.holder(desk.database, proof)
        return _set_password(desk, connection, who.name, hashed)


def create(desk: Desk, by: Principal, new: Principal) -> str:
    """Returns the link with which its holder chooses a password."""
    new = Principal(_checked_name(new.name), new.role, new.fleets)
    with desk.journal.transaction() as connection:
        _create(desk, connection, by, new)
        return _link(desk, connection, new.name)


def change(desk: Desk, by: Principal, changed: Principal) -> None:
    _require_reach(by, changed)
    with desk.journal.transaction() as connection:
        check_fleet_names(connection, changed.fleets or ())
        name = _take_hold(connection, by, changed.name)
        connection.execute(update(accounts).where(accounts.c.name == name), principal_row(changed) | {"name": name})
        _record(desk, connection, "change_account", by, name, changed)


def reset(desk: Desk, by: Principal, name: str) -> str:
    """The old password stops working at once. Returns the link for a new one."""
    with desk.journal.transaction() as connection:
        name = _take_hold(connection, by, name)
        connection.execute(update(accounts).where(accounts.c.name == name).values(password=None))
        _record(desk, connection, "reset_account", by, name)
        return _link(desk, connection, name)


def remove(desk: Desk, by: Principal, name: str) -> None:
    with desk.journal.transaction() as connection:
        name = _take_hold(connection, by, name)
        connection.execute(delete(accounts).where(accounts.c.name == name))
        _record(desk, connection, "remove_account", by, name)


def listed(desk: Desk, by: Principal) -> list[tuple[Principal, bool]]:
    """Each account that the caller may manage, and whether it has a password yet."""
    by.require("admin")
    with desk.database.reading() as connection:
        rows = connection.execute(select(accounts).order_by(accounts.c.name)).all()
    return [(principal_of(row), bool(row.password)) for row in rows if by.covers(principal_of(row).fleets)]


def colleagues(desk: Desk, fleet: str) -> list[str]:
    """Who can answer an alarm of that fleet."""
    with desk.database.reading() as connection:
        people = [*map(principal_of, connection.execute(select(accounts))), *sessions.signed_in(connection)]
    return sorted({one.name for one in people if one.role != "auditor" and one.sees(fleet)})


def _create(desk: Desk, connection: Connection, by: Principal, new: Principal) -> None:
    _require_reach(by, new)
    check_fleet_names(connection, new.fleets or ())
    if _account(connection, new.name):
        raise InputError(f"the name {new.name} is taken")
    connection.execute(insert(accounts), principal_row(new))
    _record(desk, connection, "create_account", by, new.name, new)


def _require_reach(by: Principal, account: Principal) -> None:
    by.require("admin")
    if not by.covers(account.fleets):
        raise Forbidden("an account cannot reach fleets that its administrator does not")


def _take_hold(connection: Connection, by: Principal, name: str) -> str:
    """Ends the account's sessions and links, as any change to it must."""
    by.require("admin")
    if not (row := _account(connection, _folded(name))) or not by.covers(principal_of(row).fleets):
        raise NotFound("there is no such account")
    if row.name == by.name:
        raise InputError("ask another administrator to change your own account")
    sessions.end_all(connection, row.name)
    connection.execute(delete(account_links).where(account_links.c.name == row.name))
    return str(row.name)


def _set_password(desk: Desk, connection: Connection, name: str, hashed: str) -> str:
    connection.execute(update(accounts).where(accounts.c.name == name).values(password=hashed))
    who = principal_of(_account(connection, name))
    sessions.end_all(connection, name)
    _record(desk, connection, "set_password", who, name)
    return sessions.begin(desk, connection, who)


def _record(
    desk: Desk, connection: Connection, action: str, by: Principal, name: str, rights: Principal | None = None
) -> None:
    facts = {"role": rights.role, "fleets": rights.listed_fleets} if rights else {}
    desk.journal.write(connection, "action", {"action": action, "by": by.name, "name": name} | facts)


def _link(desk: Desk, connection: Connection, name: str | None) -> str:
    secret, until_us = secrets.token_urlsafe(32), now_us() + LINK_HOURS * 3600 * 10**6
    row = {"digest": sessions.digest(secret), "name": name, "expires_at_us": until_us}
    connection.execute(insert(account_links), row)
    return f"{desk.url}/#/welcome?key={secret}"  # a browser keeps what follows # out of requests, and so out of logs


def _invited(connection: Connection, secret: str) -> str | None:
    links = account_links.c
    row = connection.execute(
        select(links.name).where(links.digest == sessions.digest(secret), links.expires_at_us > now_us())
    ).first()
    if not row or (not row.name and _has_administrator(connection)):
        raise Unauthenticated("this link has been used or has expired; ask an administrator for a new one")
    name: str | None = row.name
    return name


def _has_administrator(connection: Connection) -> bool:
    return bool(connection.scalar(select(accounts.c.name).where(accounts.c.role == "admin").limit(1)))


def _account(connection: Connection, name: str) -> Any:
    return connection.execute(select(accounts).where(accounts.c.name == name)).first() if name.isprintable() else None


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())


def _checked_name(name: str) -> str:
    """Without brackets, which mark the names that come from single sign-on and from the command line."""
    if not re.fullmatch(r"\w[\w .@+'-]{0,63}", name := _folded(name)):
        raise InputError("a name is 1 to 64 letters, digits, spaces and the signs . @ + ' - _")
    return name


def _new_hash(password: str, name: str) -> str:
    if len(password) < _SHORTEST_PASSWORD or len(set(password)) < _FEWEST_LETTERS or _folded(password) == name:
        raise InputError(
            f"a password needs {_SHORTEST_PASSWORD} characters or more, {_FEWEST_LETTERS} of them different, "
            "and cannot be the name"
        )
    with _HASHING:
        return _HASHER.hash(_as_bytes(password))


def _matches(hashed: str | None, password: str) -> bool:
    with _HASHING:
        if not hashed:
            _HASHER.hash(_as_bytes(password))
            return False
        try:
            return _HASHER.verify(hashed, _as_bytes(password))
        except VerificationError:
            return False


def _as_bytes(password: str) -> bytes:
    """Keyboards differ in how they compose an accent."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")
