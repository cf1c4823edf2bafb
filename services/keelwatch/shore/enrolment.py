"""Gives a site its identity, renews it, and says whether a caller still has one."""

from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update

from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.merkle import EMPTY_ROOT
from keelwatch.evidence.note import VerifierKey
from keelwatch.evidence.record import microseconds
from keelwatch.shore.access import Forbidden, Unauthenticated
from keelwatch.shore.authority import INVITATION, SITE, Peer
from keelwatch.shore.centre import Centre
from keelwatch.shore.journal import CONFLICT, SILENT, SUCCEEDED
from keelwatch.shore.witness import Witness
from keelwatch.store.incidents import SHORE_LOG
from keelwatch.store.log import first_key, last_witnessed
from keelwatch.store.marks import read_mark, write_mark
from keelwatch.store.schema import checkpoints, invitations, logs, site_logs, sites
from keelwatch.uplink.wire_pb2 import Credentials, Enrolment, Offer

_PREDECESSOR = "predecessor"
_LONGEST_ORIGIN = 200
_SITE = select(sites).where(sites.c.id == bindparam("site"))
_LOCKED_SITE = _SITE.with_for_update()


def enrolled_site(connection: Connection, peer: Peer, *, lock: bool = False) -> Any:
    """Asked on every call, since a connection can outlast both a certificate and the right to one."""
    site = connection.execute(_LOCKED_SITE if lock else _SITE, {"site": peer.site}).first()
    if peer.role != SITE or not site:
        raise Unauthenticated("shore knows no such site")
    if site.revoked:
        raise Forbidden("this site is revoked")
    if site.enrolment != peer.enrolment:
        raise Forbidden("this identity was replaced by a later enrolment")
    if peer.until <= datetime.now(UTC):
        raise Unauthenticated("this site's certificate has expired; it needs a new invitation")
    return site


def renew(centre: Centre, peer: Peer, request: Enrolment) -> Credentials:
    with centre.database.writing(f"site {peer.site}") as connection:
        enrolled_site(connection, peer, lock=True)
        return _credentials(centre, connection, peer, request)


def enrol(centre: Centre, peer: Peer, request: Enrolment) -> Credentials:
    key = VerifierKey.parse(request.verifier_key)
    if len(key.name) > _LONGEST_ORIGIN or len(request.empty_checkpoint) > 2048:
        raise InputError(f"a log's name may take {_LONGEST_ORIGIN} characters")
    if key.name.startswith(SHORE_LOG):
        raise InputError(f"only a shore centre's own log may have a name that begins with {SHORE_LOG}")
    if Checkpoint.verified(request.empty_checkpoint, [key]).text != Checkpoint(key.name, 0, EMPTY_ROOT).text:
        raise InputError("expected the checkpoint with which the log began")
    with centre.journal.transaction() as connection:
        ours = invitations.c.id == peer.enrolment
        site = connection.execute(_LOCKED_SITE, {"site": peer.site}).first()
        invitation = connection.execute(select(invitations).where(ours)).first()
        if peer.role != INVITATION or not (site and invitation) or invitation.expires_at_us <= now_us():
            raise Unauthenticated("this invitation has expired or was withdrawn; ask for another")
        # The site that used it may ask again, if the answer was lost.
        if invitation.used_by and (invitation.used_by, site.origin) != (request.public_key, key.name):
            raise Forbidden("this invitation has been used; ask for another")
        credentials = _credentials(centre, connection, peer, request)
        if not invitation.used_by:
            connection.execute(update(invitations).where(ours).values(used_by=request.public_key))
            admitted = {"origin": key.name, "enrolment": peer.enrolment, "revoked": False, "seen_at_us": now_us()}
            connection.execute(update(sites).where(sites.c.id == site.id), admitted)
            _admit(centre, connection, site, key, request.empty_checkpoint)
            facts = {"site": site.id, "invitation": peer.enrolment, "key": str(key)}
            centre.journal.write(connection, "site.enrolled", facts)
        credentials.predecessor = read_mark(connection, key.name, _PREDECESSOR) or b""
    return credentials


def _admit(centre: Centre, connection: Connection, site: Any, key: VerifierKey, empty: bytes) -> None:
    origin, journal = key.name, centre.journal
    if origin == site.origin:
        if first_key(connection, origin) != key:
            raise Forbidden("shore knows this log by another key; enrol with a new log")
        return
    if connection.scalar(select(logs.c.origin).where(logs.c.origin == origin)):
        raise Forbidden("this log is another site's, or has been succeeded; enrol with a new log")
    connection.execute(insert(logs), {"origin": origin, "verifier_key": str(key)})
    connection.execute(insert(site_logs), {"origin": origin, "site": site.id})
    connection.execute(insert(checkpoints), {"origin": origin, "size": 0, "note": empty, "frontier": b""})
    Witness(connection, centre.witness, origin).take(Offer(note=empty), 0)
    connection.execute(update(sites).where(sites.c.id == site.id).values(witnessed=0, copied=0, conflict_at_us=None))
    if site.origin and (last := last_witnessed(connection, site.origin)):
        write_mark(connection, origin, _PREDECESSOR, last)
        facts = {"site": site.id, "predecessor": site.origin, "witnessed": last.decode(), "copied": site.copied}
        journal.tell(connection, journal.open_fault(connection, origin, SUCCEEDED, "warning", **facts), "cleared")
        for kind in (CONFLICT, SILENT):
            journal.clear_fault(connection, site.origin, kind, f"the log {origin} took over")


def _credentials(centre: Centre, connection: Connection, peer: Peer, request: Enrolment) -> Credentials:
    now = datetime.now(UTC)
    until = now + timedelta(days=centre.settings.uplink.certificate_days)
    certificate = centre.authority.certify(request.public_key, Peer(SITE, peer.site, peer.enrolment, now, until))
    connection.execute(update(sites).where(sites.c.id == peer.site).values(certificate_until_us=microseconds(until)))
    return Credentials(certificate=certificate.encode(), witness_key=str(centre.witness.witness), site=peer.site)
