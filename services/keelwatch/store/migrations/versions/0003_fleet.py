"""Searchable records, key handovers, cosignatures, and all that a shore centre keeps."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Text, text

from keelwatch.core.errors import VerificationError
from keelwatch.evidence.record import read_record

revision = "0003"
down_revision = "0002"

_TYPES = {"text": Text, "number": BigInteger, "bytes": LargeBinary, "flag": Boolean}
# A column is its name and type; * marks the primary key, and ? allows NULL.
_APPEND_ONLY = {
    "handovers": "origin:text* size:number* note:bytes",
    "witnessed": "origin:text* size:number* note:bytes",
    "site_logs": "origin:text* site:text",
    "revoked_keys": "key:text* at_us:number",
}
_WORKING = {
    "counters": "name:text* value:number",
    "incidents": "id:text* origin:text kind:text severity:text sensor:text active:flag opened_at_us:number "
    "updated_at_us:number position:number received_at_us:number change:number state:text assignee:text? "
    "verdict:text? shelved_until_us:number?",
    "jumped": "origin:text* position:number* id:text kind:text sensor:text observed_at_us:number incident:text? "
    "leaf:bytes disclosures:bytes incident_kind:text? severity:text? size:number proof:bytes",
    "bridges": "origin:text* size:number* to_size:number proof:bytes",
    "sites": "id:text* name:text fleet:text origin:text? enrolment:text? revoked:flag seen_at_us:number? "
    "outage_until_us:number? conflict_at_us:number? certificate_until_us:number? witnessed:number copied:number",
    "invitations": "id:text* site:text expires_at_us:number used_by:bytes?",
    "api_tokens": "digest:text* name:text role:text fleets:text? expires_at_us:number?",
    "orders": "id:text* origin:text number:number note:bytes outcome:text?",
    "transfers": "origin:text* digest:text* need:number position:number clip:flag",
    "pieces": "origin:text* digest:text* start:number* length:number content:bytes at_us:number",
}
_INDEXES = (
    ("records_time", "records", "observed_at_us", None),
    ("records_origin_time", "records", "origin observed_at_us", None),
    ("records_kind_time", "records", "kind observed_at_us", None),
    ("records_origin_kind_time", "records", "origin kind observed_at_us", None),
    ("records_incident", "records", "incident", "incident"),
    ("records_alarms", "records", "origin position", "incident"),
    ("records_severity_time", "records", "severity observed_at_us", "severity"),
    ("jumped_incident", "jumped", "incident", None),
    ("incidents_change", "incidents", "change", None),
    ("incidents_time", "incidents", "opened_at_us", None),
    ("incidents_origin_time", "incidents", "origin opened_at_us", None),
    ("incidents_state_time", "incidents", "state opened_at_us", None),
    ("incidents_active", "incidents", "active origin", None),
    ("orders_waiting", "orders", "origin outcome", None),
    ("transfers_next", "transfers", "origin need position", None),
)


def upgrade() -> None:
    sqlite = op.get_context().dialect.name == "sqlite"  # it has no roles; on Postgres, privileges guard the evidence
    for table, columns in (_APPEND_ONLY | _WORKING).items():
        op.create_table(table, *map(_column, columns.split()))
    op.add_column("records", Column("incident_kind", Text))
    op.add_column("records", Column("severity", Text))
    if sqlite:
        op.execute("DROP TRIGGER IF EXISTS records_no_update")
    _fill_in()
    guarded = [("records", "update"), *((table, verb) for table in _APPEND_ONLY for verb in ("update", "delete"))]
    for table, verb in guarded if sqlite else ():
        op.execute(
            f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} "
            "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
        )
    for name, table, columns, present in _INDEXES:
        only = text(f"{present} IS NOT NULL") if present else None
        op.create_index(name, table, columns.split(), sqlite_where=only, postgresql_where=only)


def _column(described: str) -> Column[Any]:
    name, kind = described.rstrip("*?").split(":")
    mark = described[-1]
    return Column(name, _TYPES[kind], primary_key=mark == "*", nullable=mark == "?", autoincrement=False)


def _fill_in() -> None:
    connection = op.get_bind()
    told = text("SELECT origin, position, leaf, disclosures FROM records WHERE incident IS NOT NULL ORDER BY 1, 2")
    for origin, position, leaf, disclosures in connection.execute(told).all():
        try:
            record = read_record(origin, leaf, disclosures)
        except VerificationError:
            continue  # a damaged store must still open, so that an audit can name the damage
        connection.execute(
            text("UPDATE records SET incident_kind = :kind, severity = :severity WHERE origin = :o AND position = :p"),
            {"kind": record.incident_kind, "severity": record.severity, "o": origin, "p": position},
        )
