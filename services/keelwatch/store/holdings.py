"""The pictures and clips that a site holds: their sizes, their incidents, and whether shore has them."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, Integer, case, cast, delete, func, insert, select, update

from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database
from keelwatch.store.following import follow
from keelwatch.store.schema import holdings

_UNMEASURED = -1
_PAGE = 500


class Holding(NamedTuple):
    digest: str
    size: int
    observed_at_us: int
    """Of the newest record that names it."""
    of_incident: bool


def mark_ashore(database: Database, origin: str, digests: Iterable[str]) -> None:
    _catch_up(database, origin)
    remaining = iter(digests)
    while page := list(islice(remaining, _PAGE)):
        with database.writing(f"holdings {origin}") as connection:
            connection.execute(update(holdings).where(_among(origin, page)).values(ashore=True))


def held_bytes(database: Database, blobs: Blobs, origin: str) -> int:
    _catch_up(database, origin)
    ours = holdings.c.origin == origin
    unmeasured = select(holdings.c.digest).where(ours, holdings.c.size == _UNMEASURED).distinct().limit(_PAGE)
    sizes = select(func.max(holdings.c.size).label("size")).where(ours).group_by(holdings.c.digest).subquery()
    while True:
        with database.reading() as connection:
            if not (digests := connection.scalars(unmeasured).all()):
                return int(connection.scalar(select(func.sum(sizes.c.size))) or 0)
        measured = {digest: blobs.size(digest) for digest in digests}
        with database.writing(f"holdings {origin}") as connection:
            for digest, size in measured.items():
                connection.execute(update(holdings).where(_among(origin, [digest])).values(size=size))


def removable(database: Database, origin: str, on_hold: Collection[str], *, even_unsent: bool) -> list[Holding]:
    """In the order in which they should go: routine pictures, then incidents', each oldest first."""
    of_incident = func.max(case((holdings.c.incident.is_not(None), 1), else_=0))
    newest = func.max(holdings.c.observed_at_us)
    query = (
        select(holdings.c.digest, func.max(holdings.c.size), newest, of_incident)
        .where(holdings.c.origin == origin)
        .group_by(holdings.c.digest)
        .having(func.max(case((holdings.c.incident.in_(on_hold), 1), else_=0)) == 0)
        .order_by(of_incident, newest)
    )
    if not even_unsent:
        query = query.having((of_incident == 0) | (func.max(cast(holdings.c.ashore, Integer)) == 1))
    with database.reading() as connection:
        return [Holding(digest, size, at, bool(of)) for digest, size, at, of in connection.execute(query)]


def discard(database: Database, blobs: Blobs, origin: str, digests: Collection[str]) -> None:
    """Sites may share one blob store, and so a picture: it goes when the last of them lets go."""
    others = select(holdings.c.digest).where(holdings.c.digest.in_(digests), holdings.c.origin != origin)
    with database.reading() as connection:
        shared = set(connection.scalars(others))
    for digest in set(digests) - shared:
        blobs.remove(digest)
    with database.writing(f"holdings {origin}") as connection:
        connection.execute(delete(holdings).where(_among(origin, digests)))


def _among(origin: str, digests: Collection[str]) -> ColumnElement[bool]:
    return (holdings.c.origin == origin) & holdings.c.digest.in_(digests)


def _catch_up(database: Database, origin: str) -> None:
    while True:
        with database.writing(f"holdings {origin}") as connection:
            if not (page := follow(connection, origin, "holdings")):
                return
            same = {"origin": origin, "size": _UNMEASURED, "ashore": False}
            if rows := [
                same | {"position": position, "digest": digest, "observed_at_us": at, "incident": record["incident"]}
                for position, at, record, _ in page
                for digest in set(record["evidence"])
            ]:
                connection.execute(insert(holdings), rows)
