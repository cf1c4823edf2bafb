"""One call from a site: its checkpoint, its parcels, and the answer of where things stand."""

from datetime import UTC, datetime
from typing import Any

import orjson
from sqlalchemy import Connection, bindparam, func, select, update

from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError
from keelwatch.shore import metrics
from keelwatch.shore.authority import Peer
from keelwatch.shore.centre import Centre
from keelwatch.shore.conflicts import report_conflict, report_losses, settle_conflict
from keelwatch.shore.copying import Placed, proven_alarms, take_alarms, take_batch
from keelwatch.shore.enrolment import enrolled_site
from keelwatch.shore.uploads import Uploads, received_bytes
from keelwatch.shore.witness import Conflict, Witness
from keelwatch.store.incidents import index_incidents
from keelwatch.store.log import record_count
from keelwatch.store.marks import GLIMPSE, SITUATION, read_mark, write_mark
from keelwatch.store.schema import jumped, marks, orders, sites, transfers
from keelwatch.store.transfers import ASHORE, THUMBNAIL, Need, is_digest, want_evidence
from keelwatch.uplink import parcels
from keelwatch.uplink.packing import measure_situation_age_s
from keelwatch.uplink.wire_pb2 import Delivery, Parcel, Standing, Want

_MOST_ITEMS, _MOST_ORDERS, _MOST_JUMPED, _MOST_CAMERAS = 64, 8, 1000, 200
_SEEN_EVERY_S = 10
_JPEG = b"\xff\xd8\xff"
# Built once: that costs more than running them.
_OURS = transfers.c.origin == bindparam("log")
_NEXT_NEED = select(func.min(transfers.c.need)).where(
    _OURS, transfers.c.need > bindparam("after"), transfers.c.need <= bindparam("least")
)
_NEEDED = (
    select(transfers.c.digest, transfers.c.need)
    .where(_OURS, transfers.c.need == bindparam("need"))
    .order_by(transfers.c.position.desc())
    .limit(bindparam("most"))
)
_SET_NEED = update(transfers).where(
    _OURS, transfers.c.digest.in_(bindparam("digests")), (transfers.c.need + 0).in_(bindparam("was"))
)
_ORDERS = (
    select(orders.c.note)
    .where(orders.c.origin == bindparam("log"), orders.c.outcome.is_(None))
    .order_by(orders.c.number)
    .limit(_MOST_ORDERS)
)
_JUMPED_POSITIONS = select(jumped.c.position).where(
    jumped.c.origin == bindparam("log"), jumped.c.position.between(bindparam("first"), bindparam("last"))
)
_PROGRESS = update(sites).where(sites.c.id == bindparam("site"))


class Exchange:
    def __init__(self, centre: Centre, peer: Peer, delivery: Delivery) -> None:
        self._centre, self._peer, self._delivery = centre, peer, delivery
        self._origin = ""
        if delivery.pieces:  # they are taken in before the site's lock is
            with centre.database.reading() as connection:
                self._origin = enrolled_site(connection, peer).origin
        self._standing = Standing()
        self._conflict: Conflict | None = None
        self._disputed: Placed = []
        self._taken: Placed = []
        self._unindexed: Placed = []
        """Those of `_taken` that had not already come ahead of the backlog."""

    def answer(self) -> Standing:
        centre, standing, parcel = self._centre, self._standing, self._unpack()
        with centre.database.writing(f"site {self._peer.site}") as connection:
            site = enrolled_site(connection, self._peer, lock=True)
            self._origin = site.origin
            witness = Witness(connection, centre.witness, self._origin)
            standing.copied = before = record_count(connection, self._origin)
            self._hear(connection)
            self._take_pictures(connection, parcel)
            try:
                self._take_log(connection, witness, parcel)
            except Conflict as conflict:
                self._conflict, standing.refusal = conflict, conflict.reason
            standing.witnessed = witness.latest.size if witness.latest else 0
            want_evidence(connection, self._origin, self._taken)
            self._ask(connection)
            self._note_progress(connection, site)
            index_incidents(connection, self._origin, self._unindexed, own=False)  # last: it locks a shared row
        metrics.RECORDS.inc(standing.copied - before)
        if standing.copied > before:
            report_losses(centre.journal, site, parcel.batch.leaves)
        if self._conflict:
            report_conflict(centre.journal, site, self._conflict, witness.note, self._disputed)
        elif site.conflict_at_us and standing.cosignature:
            settle_conflict(centre.journal, site)
        standing.renew = datetime.now(UTC) > self._peer.since + (self._peer.until - self._peer.since) / 3
        return standing

    def _note_progress(self, connection: Connection, site: Any) -> None:
        """A call that brings nothing new need not wait for the disk, and hold up those that do."""
        timeout_s = min(self._centre.settings.silent_after_s, self._centre.settings.console.stale_s)
        standing, lately_us = self._standing, min(timeout_s / 10, _SEEN_EVERY_S) * 1e6
        moved = (site.witnessed, site.copied) != (standing.witnessed, standing.copied)
        if moved or abs(now_us() - site.seen_at_us) > lately_us:
            progress = {"seen_at_us": now_us(), "witnessed": standing.witnessed, "copied": standing.copied}
            connection.execute(_PROGRESS, progress | {"site": site.id})

    def _unpack(self) -> Parcel:
        delivery, parcel = self._delivery, Parcel()
        if max(map(len, (delivery.pieces, delivery.noted, delivery.gone, delivery.obeyed))) > _MOST_ITEMS:
            raise InputError(f"a delivery's lists may hold {_MOST_ITEMS} entries")
        if sum(not piece.evidence for piece in delivery.pieces) > 1:
            raise InputError("a delivery may carry one parcel")
        uploads = Uploads(self._centre.database, self._centre.blobs, self._origin)
        for piece in delivery.pieces:
            received, content = (uploads.evidence(piece), None) if piece.evidence else uploads.parcel(piece)
            self._standing.received.append(received)
            parcel = parcels.opened(content) if content else parcel
        batch = parcel.batch
        if len(batch.leaves) > parcels.MAX_BATCH_RECORDS or len(parcel.alarms) > parcels.MAX_ALARMS:
            raise InputError(f"a parcel may hold {parcels.MAX_BATCH_RECORDS} records and {parcels.MAX_ALARMS} alarms")
        if len(batch.leaves) != len(batch.disclosures) or parcel.size >= 2**63:
            raise InputError("a parcel is malformed")
        return parcel

    def _take_log(self, connection: Connection, witness: Witness, parcel: Parcel) -> None:
        standing, positions = self._standing, [alarm.position for alarm in parcel.alarms]
        try:
            if self._delivery.HasField("offer"):
                standing.cosignature = witness.take(self._delivery.offer, standing.copied)
        except Conflict as conflict:
            standing.forked = True
            if conflict.signed and conflict.signed.size == parcel.size:  # its log is in doubt, but it may be on fire
                self._disputed = proven_alarms(conflict.signed, parcel.alarms)
                standing.jumped.extend(positions)
            raise
        if self._delivery.HasField("offer") and not standing.cosignature:
            return
        if (parcel.alarms or parcel.batch.leaves) and (seen := witness.checkpoint(parcel.size)):
            alarms = take_alarms(connection, seen[0], parcel.alarms, standing.copied)
            self._taken += alarms
            self._unindexed += alarms
            standing.jumped.extend(positions)
            if parcel.batch.leaves and parcel.batch.first == standing.copied:
                last = standing.copied + len(parcel.batch.leaves) - 1
                span = {"log": self._origin, "first": standing.copied, "last": last}
                indexed = set(connection.scalars(_JUMPED_POSITIONS, span))
                batch = take_batch(connection, witness, *seen, parcel.batch)
                self._taken += batch
                self._unindexed += [(position, record) for position, record in batch if position not in indexed]
                standing.copied += len(parcel.batch.leaves)

    def _take_pictures(self, connection: Connection, parcel: Parcel) -> None:
        if max(len(parcel.thumbnails), len(parcel.glimpses)) > _MOST_ITEMS:
            raise InputError(f"a parcel may hold {_MOST_ITEMS} pictures")
        for digest, jpeg in parcel.thumbnails.items():
            if (
                is_digest(digest)
                and self._set_need(connection, [digest], Need.INCIDENT, Need.THUMBNAIL)
                and _fits(jpeg)
            ):
                write_mark(connection, self._origin, THUMBNAIL + digest, jpeg)
        for camera, jpeg in parcel.glimpses.items():
            if _fits(jpeg) and camera.isprintable() and len(camera) <= 200 and self._has_room(connection, camera):
                write_mark(connection, self._origin, GLIMPSE + camera, jpeg)
        if parcel.situation and _is_situation(parcel.situation):
            self._take_situation(connection, parcel)

    def _take_situation(self, connection: Connection, parcel: Parcel) -> None:
        """Date it by shore's clock, since the site's may be wrong. One that is sent again is no more recent."""
        if read_mark(connection, self._origin, SITUATION) != parcel.situation:
            write_mark(connection, self._origin, SITUATION, parcel.situation)
            has_age = parcel.HasField("situation_age_s")  # which a site from before schema 0005 does not send
            age_s = parcel.situation_age_s if has_age else measure_situation_age_s(parcel.situation)
            saved_at_us = now_us() - age_s * 10**6
            connection.execute(_PROGRESS, {"site": self._peer.site, "situation_at_us": saved_at_us})

    def _has_room(self, connection: Connection, camera: str) -> bool:
        cameras = select(func.count()).where(marks.c.origin == self._origin, marks.c.name.startswith(GLIMPSE))
        return (
            bool(read_mark(connection, self._origin, GLIMPSE + camera))
            or connection.execute(cameras).scalar_one() < _MOST_CAMERAS
        )

    def _hear(self, connection: Connection) -> None:
        delivery = self._delivery
        self._set_need(connection, [digest.hex() for digest in delivery.noted], Need.SETTLED, Need.HELD)
        self._set_need(connection, [digest.hex() for digest in delivery.gone], Need.GONE, *set(Need) - set(ASHORE))
        for name, obeyed in delivery.obeyed.items():
            ours = (orders.c.origin == self._origin) & (orders.c.id == name.replace("\0", ""))
            connection.execute(update(orders).where(ours).values(outcome="obeyed" if obeyed else "refused"))

    def _set_need(self, connection: Connection, digests: list[str], need: Need, *was: Need) -> bool:
        change = {"log": self._origin, "digests": digests, "was": list(map(int, was)), "need": int(need)}
        return bool(digests and connection.execute(_SET_NEED, change).rowcount)

    def _ask(self, connection: Connection) -> None:
        delivery, standing, origin = self._delivery, self._standing, self._origin
        wanted: list[Any] = []
        most = min(delivery.most_wants, _MOST_ITEMS)
        need, least = -1, min(delivery.most_need, Need.CLIP)
        while len(wanted) < most:
            if (need := connection.scalar(_NEXT_NEED, {"log": origin, "after": need, "least": int(least)})) is None:
                break
            wanted += connection.execute(_NEEDED, {"log": origin, "need": need, "most": most - len(wanted)})
        begun = received_bytes(connection, origin, [digest for digest, _ in wanted]) if wanted else {}
        standing.wants.extend(Want(digest=bytes.fromhex(d), need=need, received=begun.get(d, 0)) for d, need in wanted)
        standing.orders.extend(connection.scalars(_ORDERS, {"log": origin}))
        if delivery.hello and not standing.forked:
            ahead = select(jumped.c.position).where(jumped.c.origin == origin).order_by(jumped.c.position.desc())
            standing.jumped.extend(connection.scalars(ahead.limit(_MOST_JUMPED)))


def _fits(jpeg: bytes) -> bool:
    return jpeg.startswith(_JPEG) and len(jpeg) <= parcels.MAX_PICTURE_BYTES


def _is_situation(content: bytes) -> bool:
    try:
        return len(content) <= parcels.MAX_SITUATION_BYTES and isinstance(orjson.loads(content), dict)
    except ValueError:
        return False
