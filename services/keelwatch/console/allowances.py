"""Counts of what may happen only so often. They are in the database, so that every replica counts together."""

from sqlalchemy import Connection, case, delete

from keelwatch.core.clock import now_us
from keelwatch.core.ids import sha256
from keelwatch.store.console_schema import allowances
from keelwatch.store.database import upsert


def spend(connection: Connection, name: str, period_s: float, amount: int = 1) -> int:
    """Returns how much has been used in this period, which began with its first use."""
    now, column = now_us(), allowances.c
    until_us, over = now + round(period_s * 1e6), column.expires_at_us <= now
    row = upsert(connection, allowances).values(name=sha256(name.encode()), used=amount, expires_at_us=until_us)
    again = {
        "used": case((over, amount), else_=column.used + amount),
        "expires_at_us": case((over, until_us), else_=column.expires_at_us),
    }
    counted = row.on_conflict_do_update(index_elements=["name"], set_=again).returning(column.used)
    return int(connection.execute(counted).scalar_one())


def forget(connection: Connection, name: str) -> None:
    connection.execute(delete(allowances).where(allowances.c.name == sha256(name.encode())))
