"""The tables as they stand after the last migration."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, MetaData, Table, Text, text

REVISION = "0005"
metadata = MetaData()
"""Evidence: rows are only ever added."""
working = MetaData()
"""Bookkeeping, which proves nothing and may change."""


def _record_columns() -> list[Column[Any]]:
    return [
        Column("origin", Text, primary_key=True),
        Column("position", BigInteger, primary_key=True, autoincrement=False),
        Column("id", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("sensor", Text, nullable=False),
        Column("observed_at_us", BigInteger, nullable=False),
        Column("incident", Text),
        Column("incident_kind", Text),
        Column("severity", Text),
        Column("leaf", LargeBinary, nullable=False),
        Column("disclosures", LargeBinary, nullable=False),
    ]


def _note_columns() -> list[Column[Any]]:
    return [
        Column("origin", Text, primary_key=True),
        Column("size", BigInteger, primary_key=True, autoincrement=False),
        Column("note", LargeBinary, nullable=False),
    ]


def _index_where_set(name: str, *columns: str, present: str) -> Index:
    only = text(f"{present} IS NOT NULL")
    return Index(name, *columns, sqlite_where=only, postgresql_where=only)


logs = Table(
    "logs",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("verifier_key", Text, nullable=False),
)

records = Table(
    "records",
    metadata,
    *_record_columns(),
    Index("records_id", "id", unique=True),
    Index("records_time", "observed_at_us"),
    Index("records_origin_time", "origin", "observed_at_us"),
    Index("records_kind_time", "kind", "observed_at_us"),
    Index("records_origin_kind_time", "origin", "kind", "observed_at_us"),
    _index_where_set("records_incident", "incident", present="incident"),
    _index_where_set("records_alarms", "origin", "position", present="incident"),
    _index_where_set("records_severity_time", "severity", "observed_at_us", present="severity"),
)

checkpoints = Table("checkpoints", metadata, *_note_columns(), Column("frontier", LargeBinary, nullable=False))

handovers = Table("handovers", metadata, *_note_columns())
"""The checkpoints with which one key passed a log to the next."""

witnessed = Table("witnessed", metadata, *_note_columns())
"""Checkpoints with shore's cosignature. Ashore, they run ahead of the records during a backlog."""

site_logs = Table("site_logs", metadata, Column("origin", Text, primary_key=True), Column("site", Text, nullable=False))

revoked_keys = Table(
    "revoked_keys", metadata, Column("key", Text, primary_key=True), Column("at_us", BigInteger, nullable=False)
)

marks = Table(
    "marks",
    working,
    Column("origin", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

outbox = Table(
    "outbox",
    working,
    Column("destination", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("queued_at_us", BigInteger, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

holdings = Table(
    "holdings",
    working,
    Column("origin", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("digest", Text, primary_key=True),
    Column("size", BigInteger, nullable=False),
    Column("observed_at_us", BigInteger, nullable=False),
    Column("incident", Text),
    Column("ashore", Boolean, nullable=False),
    Index("holdings_digest", "digest"),
)

counters = Table(
    "counters", working, Column("name", Text, primary_key=True), Column("value", BigInteger, nullable=False)
)

incidents = Table(
    "incidents",
    working,
    Column("id", Text, primary_key=True),
    Column("origin", Text, nullable=False),  # of the site that it concerns, even if shore raised it
    Column("kind", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("sensor", Text, nullable=False),
    Column("active", Boolean, nullable=False),
    Column("opened_at_us", BigInteger, nullable=False),
    Column("updated_at_us", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("received_at_us", BigInteger, nullable=False),
    Column("change", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("assignee", Text),
    Column("verdict", Text),
    Column("shelved_until_us", BigInteger),
    Column("revision", BigInteger, nullable=False, server_default="1"),
    Column("alarm_revision", BigInteger, nullable=False, server_default="1"),
    Column("alarm_position", BigInteger, nullable=False, server_default="0"),
    Column("shore_acknowledged_by", Text),
    Column("recurrence_of", Text),
    _index_where_set("incidents_recurrence", "recurrence_of", present="recurrence_of"),
    Index("incidents_change", "change"),
    Index("incidents_time", "opened_at_us"),
    Index("incidents_origin_time", "origin", "opened_at_us"),
    Index("incidents_state_time", "state", "opened_at_us"),
    Index("incidents_active", "active", "origin"),
)

incident_revisions = Table(
    "incident_revisions",
    working,
    Column("incident", Text, primary_key=True),
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    Column("at_us", BigInteger, nullable=False),
    Column("causes", Text, nullable=False),  # an action, or causes of an alarm, separated by spaces
    Column("author", Text),  # NULL for an alarm
    Column("verdict", Text),
)
"""What gave an incident each revision after its first, to explain why a stale action is refused."""

jumped = Table(
    "jumped",
    working,
    *_record_columns(),
    Column("size", BigInteger, nullable=False),
    Column("proof", LargeBinary, nullable=False),
    Index("jumped_incident", "incident"),
)
"""Records that came ahead of the backlog, each with its proof in a witnessed checkpoint, until the backlog has them."""

bridges = Table(
    "bridges",
    working,
    Column("origin", Text, primary_key=True),
    Column("size", BigInteger, primary_key=True, autoincrement=False),
    Column("to_size", BigInteger, nullable=False),
    Column("proof", LargeBinary, nullable=False),
)
"""During a backlog, the proof that the records copied so far begin a witnessed checkpoint."""

sites = Table(
    "sites",
    working,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("fleet", Text, nullable=False),
    Column("origin", Text),  # its present log
    Column("enrolment", Text),  # the invitation from which its valid certificates descend
    Column("revoked", Boolean, nullable=False),
    Column("seen_at_us", BigInteger),
    Column("outage_until_us", BigInteger),
    Column("conflict_at_us", BigInteger),
    Column("certificate_until_us", BigInteger),
    Column("witnessed", BigInteger, nullable=False),
    Column("copied", BigInteger, nullable=False),
    Column("situation_at_us", BigInteger),  # when its latest situation was saved aboard, by shore's clock
    Column("outage_from_us", BigInteger),
    Column("outage_reason", Text),
    Column("outage_by", Text),
)

invitations = Table(
    "invitations",
    working,
    Column("id", Text, primary_key=True),
    Column("site", Text, nullable=False),
    Column("expires_at_us", BigInteger, nullable=False),
    Column("used_by", LargeBinary),  # the public key that it certified
)

api_tokens = Table(
    "api_tokens",
    working,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("fleets", Text),  # a JSON list; NULL for all
    Column("expires_at_us", BigInteger),
)

orders = Table(
    "orders",
    working,
    Column("id", Text, primary_key=True),
    Column("origin", Text, nullable=False),
    Column("number", BigInteger, nullable=False),  # the place of its record in shore's log
    Column("note", LargeBinary, nullable=False),
    Column("outcome", Text),
    Index("orders_waiting", "origin", "outcome"),
)

transfers = Table(
    "transfers",
    working,
    Column("origin", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("need", BigInteger, nullable=False),  # a store.transfers.Need
    Column("position", BigInteger, nullable=False),
    Column("clip", Boolean, nullable=False),
    Index("transfers_next", "origin", "need", "position"),
)
"""Every picture and clip that a copied record names, and how far it has come."""

pieces = Table(
    "pieces",
    working,
    Column("origin", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("length", BigInteger, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("at_us", BigInteger, nullable=False),
)
"""Uploads that are not whole yet. In the database, so that any replica can go on with them."""
