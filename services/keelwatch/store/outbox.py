"""Messages that wait, durably and in order, until their destination has taken them."""

from collections.abc import Container
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from keelwatch.core.clock import now_us
from keelwatch.store.database import Database, upsert
from keelwatch.store.schema import outbox


class Message(NamedTuple):
    id: str
    """The same on every attempt, so that a receiver can pass over a repeat."""
    payload: bytes


def enqueue(connection: Connection, destination: str, message: Message) -> None:
    """Within the caller's transaction, so that the message and its cause commit together."""
    latest = connection.scalar(select(func.max(outbox.c.queued_at_us)).where(outbox.c.destination == destination))
    queued_at = max(now_us(), (latest or 0) + 1)  # a clock that steps back must not reorder them
    row = upsert(connection, outbox).values(destination=destination, queued_at_us=queued_at, **message._asdict())
    connection.execute(row.on_conflict_do_nothing())


def waiting(
    database: Database, destination: str, limit: int = 100, *, excluded_ids: Container[str] = ()
) -> list[Message]:
    """Return the oldest `limit` messages for `destination` whose ids are not in `excluded_ids`."""
    queue = select(outbox.c.id).where(outbox.c.destination == destination).order_by(outbox.c.queued_at_us)
    with database.reading() as connection:
        included_ids = (message_id for message_id in connection.scalars(queue).all() if message_id not in excluded_ids)
        selected_ids = list(islice(included_ids, limit))
        if not selected_ids:
            return []
        rows = connection.execute(queue.add_columns(outbox.c.payload).where(outbox.c.id.in_(selected_ids)))
        return [Message(*row) for row in rows]


def is_waiting(connection: Connection, destination: str, message: Message) -> bool:
    """Return whether `message` is still queued for `destination`."""
    query = select(outbox.c.id).where(outbox.c.destination == destination, outbox.c.id == message.id)
    return connection.scalar(query) is not None


def settle(database: Database, destination: str, message: Message) -> None:
    with database.writing(f"outbox {destination}") as connection:
        connection.execute(delete(outbox).where(outbox.c.destination == destination, outbox.c.id == message.id))
