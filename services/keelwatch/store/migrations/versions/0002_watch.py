"""The bookkeeping of a live watch: marks, the outbox, and the pictures that are held."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "marks",
        Column("origin", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("value", LargeBinary, nullable=False),
    )
    op.create_table(
        "outbox",
        Column("destination", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("queued_at_us", BigInteger, nullable=False),
        Column("payload", LargeBinary, nullable=False),
    )
    op.create_table(
        "holdings",
        Column("origin", Text, primary_key=True),
        Column("position", BigInteger, primary_key=True, autoincrement=False),
        Column("digest", Text, primary_key=True),
        Column("size", BigInteger, nullable=False),
        Column("observed_at_us", BigInteger, nullable=False),
        Column("incident", Text),
        Column("ashore", Boolean, nullable=False),
    )
    op.create_index("holdings_digest", "holdings", ["digest"])
