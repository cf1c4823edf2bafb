"""Which of a site's pictures and clips shore still needs, and how badly."""

from collections.abc import Iterable
from enum import IntEnum

import orjson
from sqlalchemy import Connection, case, select

from keelwatch.evidence.record import Record
from keelwatch.store.database import upsert
from keelwatch.store.marks import read_mark
from keelwatch.store.schema import transfers

THUMBNAIL = "thumbnail "
"""A mark, followed by a picture's digest: a small JPEG that the site made of it. It is not evidence."""
CLIP_REQUEST = "clip request "
"""A mark, followed by an incident's id."""


class Need(IntEnum):
    """The lower, the sooner. The numbers are on the wire and in the store."""

    HELD = 0
    """It is ashore, and the site is yet to hear so."""
    THUMBNAIL = 1
    REQUESTED = 2
    INCIDENT = 3
    PICTURE = 4
    CLIP = 5
    SETTLED = 6
    GONE = 7


ASHORE = (Need.HELD, Need.SETTLED)


def want_evidence(connection: Connection, origin: str, placed: Iterable[tuple[int, Record]]) -> None:
    for position, record in placed:
        fields = orjson.loads(record.leaf)
        clip = fields["body"].get("media") == "clip"
        for digest in filter(is_digest, fields["evidence"]):
            if not clip:
                need = Need.THUMBNAIL if record.incident else Need.PICTURE
            else:
                need = (
                    Need.REQUESTED if read_mark(connection, origin, f"{CLIP_REQUEST}{record.incident}") else Need.CLIP
                )
            was = transfers.c.need
            again = case((was == Need.SETTLED, int(Need.HELD)), (was < need, was), else_=int(need))
            row = upsert(connection, transfers).values(
                origin=origin, digest=digest, need=need, position=position, clip=clip
            )
            connection.execute(
                row.on_conflict_do_update(
                    index_elements=["origin", "digest"],
                    set_={"need": again, "position": position},
                    where=transfers.c.position < position,
                )
            )


def need_of(connection: Connection, origin: str, digest: str) -> Need | None:
    need = connection.scalar(select(transfers.c.need).where(transfers.c.origin == origin, transfers.c.digest == digest))
    return None if need is None else Need(need)


def is_digest(text: str) -> bool:
    return len(text) == 64 and not text.strip("0123456789abcdef")
