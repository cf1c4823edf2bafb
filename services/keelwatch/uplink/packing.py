"""Makes offers and parcels from what is in the store."""

import io
from collections.abc import Sequence
from typing import IO

import orjson
from PIL import Image, ImageOps
from sqlalchemy import select

from keelwatch.core.clock import now_us
from keelwatch.core.errors import StoreError
from keelwatch.evidence.record import MALFORMED, MAX_RECORD_BYTES, parse_utc
from keelwatch.store.database import Database
from keelwatch.store.log import handover_notes, head_of
from keelwatch.store.marks import GLIMPSE, SITUATION, read_mark
from keelwatch.store.schema import marks, records
from keelwatch.store.tree import StoredTree
from keelwatch.uplink.wire_pb2 import Alarm, Batch, Offer, Parcel

_THUMBNAIL_SIDE, _THUMBNAIL_QUALITY = 320, 60
_ENOUGH_BYTES = MAX_RECORD_BYTES // 4
_ESSENTIALS = ("at", "position", "sensors", "suppressions")
_MAX_SITUATION_AGE_S = 2**32 - 1


class Packer:
    def __init__(self, database: Database, origin: str) -> None:
        self._database, self._origin = database, origin
        self._rows = select(records.c.position, records.c.leaf, records.c.disclosures).where(records.c.origin == origin)

    def offer(self, witnessed: int) -> tuple[Offer, int]:
        """The head and its size; but first any handover that shore has not seen, or it would not know the key."""
        with self._database.reading() as connection:
            latest = head_of(connection, self._origin)
            unseen = (pair for pair in handover_notes(connection, self._origin).items() if pair[0] > witnessed)
            size, note = next(unseen, (latest.size, latest.note))
            proof = StoredTree(connection, self._origin, size).consistency_proof(min(witnessed, size))
        return Offer(note=note, since=witnessed, proof=b"".join(proof)), size

    def alarms(self, size: int, positions: Sequence[int]) -> Parcel:
        with self._database.reading() as connection:
            tree = StoredTree(connection, self._origin, size)
            rows = connection.execute(self._rows.where(records.c.position.in_(positions))).all()
            proofs = {position: b"".join(tree.inclusion_proof(position)) for position in positions}
        parcel = Parcel(size=size)
        for row in rows:
            if parcel.ByteSize() < _ENOUGH_BYTES:
                parcel.alarms.append(Alarm(proof=proofs[row.position], **row._mapping))
        return parcel

    def batch(self, size: int, first: int, count: int) -> Parcel:
        """It ends at one of the log's checkpoints if that wastes little, so that shore's copy can be exported."""
        batch, end, weight = Batch(first=first), min(first + count, size), 0
        with self._database.reading() as connection:
            if 2 * ((signed := head_of(connection, self._origin, end)).size - first) > end - first:
                end = signed.size
            wanted = self._rows.where(records.c.position.between(first, end - 1)).order_by(records.c.position)
            with connection.execute(wanted.execution_options(yield_per=100)) as rows:
                for position, leaf, disclosures in rows:
                    if weight > _ENOUGH_BYTES or position != first + len(batch.leaves):
                        break
                    batch.leaves.append(leaf)
                    batch.disclosures.append(disclosures)
                    weight += len(leaf) + len(disclosures)
            if (end := first + len(batch.leaves)) == first:
                raise StoreError(f"the log {self._origin} has lost record {first + 1}; run `keelwatch log audit`")
            batch.proof = b"".join(StoredTree(connection, self._origin, size).consistency_proof(end))
            if end < size and (signed := head_of(connection, self._origin, end)).size == end:
                batch.note = signed.note
        return Parcel(size=size, batch=batch)

    def situation(self, *, brief: bool) -> bytes:
        with self._database.reading() as connection:
            told = read_mark(connection, self._origin, SITUATION) or b""
        if told and brief:
            return orjson.dumps({name: value for name, value in orjson.loads(told).items() if name in _ESSENTIALS})
        return told

    def glimpses(self) -> dict[str, bytes]:
        found = select(marks.c.name, marks.c.value).where(
            marks.c.origin == self._origin, marks.c.name.startswith(GLIMPSE)
        )
        with self._database.reading() as connection:
            return {name.removeprefix(GLIMPSE): jpeg for name, jpeg in connection.execute(found)}


def measure_situation_age_s(situation: bytes) -> int:
    """Return the seconds since the watch saved `situation`. One without a readable time is as old as can be."""
    try:
        age_s = abs(now_us() - parse_utc(orjson.loads(situation)["at"])) // 10**6
    except MALFORMED:
        return _MAX_SITUATION_AGE_S
    return min(age_s, _MAX_SITUATION_AGE_S)


def thumbnail(picture: IO[bytes]) -> bytes:
    """Empty if it is not a picture that can be shrunk; shore then waits for the original."""
    small = io.BytesIO()
    try:
        with Image.open(picture) as image:
            if image.mode.startswith(("I", "F")):  # temperatures, which would all turn white
                return b""
            image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
            ImageOps.exif_transpose(image).convert("RGB").save(small, "JPEG", quality=_THUMBNAIL_QUALITY, optimize=True)
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return b""
    return small.getvalue()
