"""The alerts that a site queues for her crew, read from the outbox without delivering them."""

import orjson
from sqlalchemy import delete, select

from keelwatch.store.schema import outbox
from keelwatch.watch.dispatch import Dispatch
from keelwatch.watch.settings import Watched


def build_dispatch(origin, database):
    """With one destination, whose courier is never started."""
    site = Watched(alerts={"bridge": {"webhook": {"url": "http://127.0.0.1/unused"}}})
    return Dispatch(origin, site, database, lambda _: None)


def take_alerts(database):
    with database.writing("outbox") as connection:
        payloads = list(connection.scalars(select(outbox.c.payload).order_by(outbox.c.queued_at_us)))
        connection.execute(delete(outbox))
    return [orjson.loads(payload) for payload in payloads]
