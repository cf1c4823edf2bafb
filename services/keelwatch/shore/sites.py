"""What an administrator does to sites. Each step is a record in shore's own log."""

import re
import secrets
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import InputError
from keelwatch.evidence.record import microseconds
from keelwatch.shore.access import Forbidden, NotFound, Principal, check_fleet_names, plain_name
from keelwatch.shore.authority import INVITATION, Authority, Peer
from keelwatch.shore.journal import Journal
from keelwatch.store.database import Database, upsert
from keelwatch.store.log import current_key
from keelwatch.store.schema import invitations, revoked_keys, site_logs, sites
from keelwatch.uplink.identity import Identity, new_key, public_key

DEFAULT_FLEET = "default"
_NEW = {"revoked": False, "witnessed": 0, "copied": 0}
_LONGEST_OUTAGE_DAYS = 366


def invite(
    journal: Journal,
    authority: Authority,
    by: Principal,
    site: str,
    *,
    name: str | None = None,
    fleet: str | None = None,
    valid: timedelta = timedelta(days=7),
) -> str:
    """A one-time token. For a site that is known, its use replaces that site's identity, and lifts a revocation."""
    by.require("admin")
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,62}", site := site.strip().lower()):
        raise InputError(
            "a site's id is 1 to 63 letters, digits, dots, dashes or underscores; give its full name apart"
        )
    now, key = datetime.now(UTC), new_key()
    peer = Peer(INVITATION, site, secrets.token_hex(8), now, now + valid)
    with journal.transaction() as connection:
        check_fleet_names(connection, [fleet] if fleet else [])
        if not connection.scalar(select(sites.c.id).where(sites.c.id == site)):
            connection.execute(insert(sites), {"id": site, "name": site, "fleet": _fleet(by, fleet)} | _NEW)
        described = _describe(connection, by, site, name, fleet)
        connection.execute(delete(invitations).where(invitations.c.site == site))
        row = {"id": peer.enrolment, "site": site, "expires_at_us": microseconds(peer.until)}
        connection.execute(insert(invitations), row)
        journal.write(connection, "action", _deed("invite", by, site, invitation=peer.enrolment, **described))
    return Identity(authority.pem, authority.certify(public_key(key), peer), key).token()


def describe(journal: Journal, by: Principal, site: str, *, name: str | None = None, fleet: str | None = None) -> None:
    """Rename a site, or move it to another fleet."""
    by.require("admin")
    with journal.transaction() as connection:
        check_fleet_names(connection, [fleet] if fleet else [], except_site=site)
        journal.write(connection, "action", _deed("describe", by, site, **_describe(connection, by, site, name, fleet)))


def revoke(journal: Journal, by: Principal, site: str, reason: str, *, key_stolen_at_us: int | None = None) -> None:
    """Refuse the site from its next call on. If its signing key was stolen too, that key can never report again."""
    by.require("admin")
    with journal.transaction() as connection:
        origin, facts = locked_site(connection, by, site).origin, {"reason": reason}
        connection.execute(update(sites).where(sites.c.id == site).values(revoked=True, enrolment=None))
        connection.execute(delete(invitations).where(invitations.c.site == site))
        if key_stolen_at_us is not None and origin:
            key = current_key(connection, origin)
            row = upsert(connection, revoked_keys).values(key=str(key), at_us=key_stolen_at_us)
            connection.execute(row.on_conflict_do_nothing())
            facts |= {"key": str(key), "stolen_at": utc_text(key_stolen_at_us)}
        journal.write(connection, "action", _deed("revoke", by, site, **facts))


def declare_outage(
    journal: Journal, by: Principal, site: str, until_us: int | None, reason: str, from_us: int | None = None
) -> None:
    """From `from_us`, or now, to `until_us`, the site's silence is no fault.

    It replaces an outage that was declared before. An `until_us` of None ends the outage.
    """
    by.require("operator", "admin")
    if until_us is not None and not 0 < until_us - now_us() <= _LONGEST_OUTAGE_DAYS * 86400e6:
        raise InputError(f"an outage must end in the future, within {_LONGEST_OUTAGE_DAYS} days")
    if until_us is not None and from_us is not None and not 0 <= from_us < until_us:
        raise InputError("an outage must start before it ends")
    if not reason.replace("\n", " ").replace("\t", " ").isprintable():
        raise InputError("an outage's reason must be printable text")
    outage = {"outage_from_us": from_us or now_us(), "outage_reason": reason, "outage_by": by.name}
    fields = {"until": until_us and utc_text(until_us), "reason": reason}
    if until_us is None:
        outage = dict.fromkeys(outage)
    elif from_us is not None:
        fields["from"] = utc_text(from_us)
    with journal.transaction() as connection:
        locked_site(connection, by, site)
        connection.execute(update(sites).where(sites.c.id == site).values(outage_until_us=until_us, **outage))
        journal.write(connection, "action", _deed("outage", by, site, **fields))


def register_local(database: Database, origin: str, name: str, site: str = "local") -> None:
    """Makes a site's own store answer the same questions as shore's, about that one site."""
    with database.writing(origin) as connection:
        row = upsert(connection, sites).values(
            {"id": site, "name": name, "fleet": DEFAULT_FLEET, "origin": origin} | _NEW
        )
        connection.execute(row.on_conflict_do_update(index_elements=["id"], set_={"name": name, "origin": origin}))
        connection.execute(upsert(connection, site_logs).values(origin=origin, site=site).on_conflict_do_nothing())


def locked_site(connection: Connection, by: Principal, site: str) -> Any:
    row = (
        connection.execute(select(sites).where(sites.c.id == site).with_for_update()).first()
        if site.isprintable()
        else None
    )
    if not row or not by.sees(row.fleet):
        raise NotFound(f"there is no site {site!r}")
    return row


def _describe(connection: Connection, by: Principal, site: str, name: str | None, fleet: str | None) -> dict[str, str]:
    row = locked_site(connection, by, site)
    described = {"name": plain_name(name or row.name, "a site's name"), "fleet": _fleet(by, fleet or row.fleet)}
    connection.execute(update(sites).where(sites.c.id == site), described)
    return described


def _fleet(by: Principal, fleet: str | None) -> str:
    if not by.sees(fleet := plain_name(fleet or DEFAULT_FLEET, "a fleet's name")):
        raise Forbidden(f"the fleet {fleet} is not yours")
    return fleet


def _deed(action: str, by: Principal, site: str, **facts: object) -> dict[str, object]:
    return {"action": action, "by": by.name, "site": site} | facts
