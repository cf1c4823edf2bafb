"""Small named values of a site: how far a reader has come, saved state, the latest situation."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from keelwatch.store.database import Database, upsert
from keelwatch.store.schema import marks

SITUATION = "situation"
"""JSON: own position, sensors, contacts and AIS targets, as last seen."""
GLIMPSE = "glimpse "
"""Followed by a camera's name: a small, recent JPEG. It is not evidence."""


def read_mark(connection: Connection, origin: str, name: str) -> bytes | None:
    value: bytes | None = connection.scalar(select(marks.c.value).where(marks.c.origin == origin, marks.c.name == name))
    return value


def write_mark(connection: Connection, origin: str, name: str, value: bytes) -> None:
    row = upsert(connection, marks).values(origin=origin, name=name, value=value)
    connection.execute(row.on_conflict_do_update(index_elements=["origin", "name"], set_={"value": value}))


class Mark(NamedTuple):
    """One mark, outside any other transaction."""

    database: Database
    origin: str
    name: str

    def load(self) -> bytes:
        with self.database.reading() as connection:
            return read_mark(connection, self.origin, self.name) or b""

    def save(self, value: bytes) -> None:
        with self.database.writing(f"mark {self.origin} {self.name}") as connection:
            write_mark(connection, self.origin, self.name, value)
