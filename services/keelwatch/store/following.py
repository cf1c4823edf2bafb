"""Reads a log onward from where a named reader last stopped."""

from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, select

from keelwatch.store.marks import read_mark, write_mark
from keelwatch.store.schema import records

_PAGE = 2000


class Followed(NamedTuple):
    position: int
    observed_at_us: int
    record: dict[str, Any]
    disclosures: bytes


def follow(connection: Connection, origin: str, reader: str) -> list[Followed]:
    """The next page. The reader's place moves with the caller's transaction, and so with what it makes of the page."""
    start = int(read_mark(connection, origin, f"place {reader}") or 0)
    page = select(records.c.position, records.c.observed_at_us, records.c.leaf, records.c.disclosures).where(
        records.c.origin == origin, records.c.position >= start
    )
    rows = connection.execute(page.order_by(records.c.position).limit(_PAGE)).all()
    if rows:
        write_mark(connection, origin, f"place {reader}", b"%d" % (rows[-1].position + 1))
    return [Followed(position, at_us, orjson.loads(leaf), disclosures) for position, at_us, leaf, disclosures in rows]
