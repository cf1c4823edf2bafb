"""Joins the pieces of pictures, clips and large parcels. What has arrived survives a cut and a restart."""

import tempfile
from typing import IO

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError
from keelwatch.core.ids import digest_of
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database
from keelwatch.store.schema import pieces, transfers
from keelwatch.store.transfers import ASHORE, Need, need_of
from keelwatch.uplink.parcels import MAX_EVIDENCE_BYTES, MAX_PARCEL_BYTES, MAX_PIECE_BYTES
from keelwatch.uplink.wire_pb2 import Piece

_MOST_UNFINISHED = 16
_IN_MEMORY_BYTES = 4 * 2**20
_RECEIVED = (
    select(pieces.c.digest, func.max(pieces.c.start + pieces.c.length).label("end"))
    .where(pieces.c.origin == bindparam("origin"), pieces.c.digest.in_(bindparam("digests")))
    .group_by(pieces.c.digest)
)


class Uploads:
    def __init__(self, database: Database, blobs: Blobs, origin: str) -> None:
        self._database, self._blobs, self._origin = database, blobs, origin

    def parcel(self, piece: Piece) -> tuple[int, bytes | None]:
        """How much of it is here, and its bytes once that is all."""
        _check(piece, MAX_PARCEL_BYTES)
        if len(piece.content) == piece.total:
            return piece.total, piece.content
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as whole:
            received = self._join(piece, whole)
            return received, whole.read() if received == piece.total else None

    def evidence(self, piece: Piece) -> int:
        _check(piece, MAX_EVIDENCE_BYTES)
        digest = piece.digest.hex()
        with self._database.reading() as connection:
            if (need := need_of(connection, self._origin, digest)) is None:
                raise InputError("no record names that picture")
        if need in ASHORE:
            return piece.total
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as whole:
            if (received := self._join(piece, whole)) == piece.total:
                self._blobs.put(whole)
                with self._database.writing(self._origin) as connection:
                    ours = (transfers.c.origin == self._origin) & (transfers.c.digest == digest)
                    connection.execute(update(transfers).where(ours).values(need=Need.HELD))
        return received

    def _join(self, piece: Piece, whole: IO[bytes]) -> int:
        """Fills `whole` if this piece is the last. If the pieces do not give their digest, the upload starts over."""
        digest = piece.digest.hex()
        ours = (pieces.c.origin == self._origin) & (pieces.c.digest == digest)
        with self._database.writing(f"uploads {self._origin}") as connection:
            if (received := received_bytes(connection, self._origin, [digest]).get(digest, 0)) != piece.start:
                if received < piece.total:
                    return received
            elif (received := piece.start + len(piece.content)) < piece.total:
                row = {"origin": self._origin, "digest": digest, "start": piece.start, "at_us": now_us()}
                connection.execute(insert(pieces), row | {"content": piece.content, "length": len(piece.content)})
                if not piece.start:
                    self._forget_oldest(connection)
                return received
            for start in connection.scalars(select(pieces.c.start).where(ours).order_by(pieces.c.start)).all():
                whole.write(
                    connection.execute(select(pieces.c.content).where(ours, pieces.c.start == start)).scalar_one()
                )
            whole.write(piece.content)
            connection.execute(delete(pieces).where(ours))
        return piece.total if digest_of(whole) == digest else 0

    def _forget_oldest(self, connection: Connection) -> None:
        ours = pieces.c.origin == self._origin
        newest = select(pieces.c.digest).where(ours).group_by(pieces.c.digest).order_by(func.max(pieces.c.at_us).desc())
        if stale := connection.scalars(newest.offset(_MOST_UNFINISHED)).all():
            connection.execute(delete(pieces).where(ours, pieces.c.digest.in_(stale)))


def received_bytes(connection: Connection, origin: str, digests: list[str]) -> dict[str, int]:
    return {row.digest: row.end for row in connection.execute(_RECEIVED, {"origin": origin, "digests": digests})}


def _check(piece: Piece, most: int) -> None:
    if not 0 < len(piece.content) <= MAX_PIECE_BYTES or not piece.start + len(piece.content) <= piece.total <= most:
        raise InputError(f"a piece takes up to {MAX_PIECE_BYTES >> 20} MiB, of a whole of up to {most >> 20} MiB")
    if len(piece.digest) != 32 and (piece.evidence or len(piece.content) < piece.total):
        raise InputError("a piece must name the SHA-256 of its whole")
