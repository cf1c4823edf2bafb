"""The console's tables. All are bookkeeping: what people do is on record in the signed log."""

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, Table, Text, text

from keelwatch.store.schema import incidents, working

QUEUED = text("state != 'closed' AND (active OR kind NOT IN ('sensor_fault', 'site_silent', 'alert_undelivered'))")
"""The incidents that wait for a person. A fault that has cleared needs nobody."""
Index("incidents_queued", incidents.c.origin, sqlite_where=QUEUED, postgresql_where=QUEUED)

accounts = Table(
    "accounts",
    working,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("fleets", Text),  # a JSON list; NULL for all
    Column("password", Text),  # an argon2 hash; NULL until its link is used
)

account_links = Table(
    "account_links",
    working,
    Column("digest", Text, primary_key=True),
    Column("name", Text),  # NULL for the first administrator, who chooses one
    Column("expires_at_us", BigInteger, nullable=False),
)

sessions = Table(
    "sessions",
    working,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("fleets", Text),
    Column("expires_at_us", BigInteger, nullable=False),
)

allowances = Table(
    "allowances",
    working,
    Column("name", Text, primary_key=True),
    Column("used", BigInteger, nullable=False),
    Column("expires_at_us", BigInteger, nullable=False),
)

notices = Table(
    "notices",
    working,
    Column("incident", Text, primary_key=True),
    Column("gist", Text, nullable=False),  # a change of this is worth an alert
    Column("untold", Text),  # the type of the alert that is still to be sent
    Column("waiting", Boolean, nullable=False),  # for a first answer
    Column("due_at_us", BigInteger),  # when it escalates
    Column("escalations", BigInteger, nullable=False),
    Index("notices_untold", "untold"),
    Index("notices_due", "due_at_us"),
)

camera_days = Table(
    "camera_days",
    working,
    Column("day", BigInteger, primary_key=True, autoincrement=False),  # since 1970
    Column("origin", Text, primary_key=True),
    Column("sensor", Text, primary_key=True),
    Column("watched_s", BigInteger, nullable=False),
)

scenes = Table(
    "scenes",
    working,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("fleet", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("uploaded_at_us", BigInteger, nullable=False),
    Column("expires_at_us", BigInteger),  # while it is searched, its replica keeps putting this off
    Column("problem", Text),
    Column("ship_count", BigInteger),
    Column("findings", LargeBinary),
)
