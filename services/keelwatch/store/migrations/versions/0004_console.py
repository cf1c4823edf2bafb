"""The console's accounts and sessions, and the bookkeeping of its duties."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Text, text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "accounts",
        Column("name", Text, primary_key=True),
        Column("role", Text, nullable=False),
        Column("fleets", Text),
        Column("password", Text),
    )
    op.create_table(
        "account_links",
        Column("digest", Text, primary_key=True),
        Column("name", Text),
        Column("expires_at_us", BigInteger, nullable=False),
    )
    op.create_table(
        "sessions",
        Column("digest", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("role", Text, nullable=False),
        Column("fleets", Text),
        Column("expires_at_us", BigInteger, nullable=False),
    )
    op.create_table(
        "allowances",
        Column("name", Text, primary_key=True),
        Column("used", BigInteger, nullable=False),
        Column("expires_at_us", BigInteger, nullable=False),
    )
    op.create_table(
        "notices",
        Column("incident", Text, primary_key=True),
        Column("gist", Text, nullable=False),
        Column("untold", Text),
        Column("waiting", Boolean, nullable=False),
        Column("due_at_us", BigInteger),
        Column("escalations", BigInteger, nullable=False),
    )
    op.create_index("notices_untold", "notices", ["untold"])
    op.create_index("notices_due", "notices", ["due_at_us"])
    op.create_table(
        "camera_days",
        Column("day", BigInteger, primary_key=True, autoincrement=False),
        Column("origin", Text, primary_key=True),
        Column("sensor", Text, primary_key=True),
        Column("watched_s", BigInteger, nullable=False),
    )
    op.create_table(
        "scenes",
        Column("id", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("fleet", Text, nullable=False),
        Column("by", Text, nullable=False),
        Column("uploaded_at_us", BigInteger, nullable=False),
        Column("expires_at_us", BigInteger),
        Column("problem", Text),
        Column("ship_count", BigInteger),
        Column("findings", LargeBinary),
    )
    queued = text("state != 'closed' AND (active OR kind NOT IN ('sensor_fault', 'site_silent'))")
    op.create_index("incidents_queued", "incidents", ["origin"], sqlite_where=queued, postgresql_where=queued)
