"""Incident revisions, the age of each site's situation, and the details of a declared outage."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text, text

from keelwatch.core.errors import VerificationError
from keelwatch.evidence.record import read_record
from keelwatch.store.incidents import index_incidents, last_change

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name, default in (("revision", "1"), ("alarm_revision", "1"), ("alarm_position", "0")):
        op.add_column("incidents", Column(name, BigInteger, nullable=False, server_default=default))
    op.add_column("incidents", Column("shore_acknowledged_by", Text))
    op.add_column("incidents", Column("recurrence_of", Text))
    recurring = text("recurrence_of IS NOT NULL")
    op.create_index(
        "incidents_recurrence", "incidents", ["recurrence_of"], sqlite_where=recurring, postgresql_where=recurring
    )
    op.create_table(
        "incident_revisions",
        Column("incident", Text, primary_key=True),
        Column("revision", BigInteger, primary_key=True, autoincrement=False),
        Column("at_us", BigInteger, nullable=False),
        Column("causes", Text, nullable=False),
        Column("author", Text),
        Column("verdict", Text),
    )
    op.drop_index("incidents_queued", "incidents")
    queued = text("state != 'closed' AND (active OR kind NOT IN ('sensor_fault', 'site_silent', 'alert_undelivered'))")
    op.create_index("incidents_queued", "incidents", ["origin"], sqlite_where=queued, postgresql_where=queued)
    op.execute("UPDATE incidents SET verdict = NULL WHERE state != 'closed'")
    op.execute("UPDATE incidents SET shelved_until_us = NULL WHERE state != 'shelved'")
    op.execute("UPDATE notices SET gist = gist || ' 1'")  # its last word is now the alarm revision

    op.add_column("sites", Column("situation_at_us", BigInteger))
    op.add_column("sites", Column("outage_from_us", BigInteger))
    op.add_column("sites", Column("outage_reason", Text))
    op.add_column("sites", Column("outage_by", Text))
    _index_unlisted_store()


def _index_unlisted_store() -> None:
    """List the incidents of a store from before schema 0003, which had no such table."""
    connection = op.get_bind()
    if last_change(connection):
        return
    query = text("SELECT origin, position, leaf, disclosures FROM records WHERE incident IS NOT NULL ORDER BY 1, 2")
    for origin, position, leaf, disclosures in connection.execute(query).all():
        try:
            record = read_record(origin, leaf, disclosures)
        except VerificationError:
            continue  # a damaged store must still open, so that an audit can name the damage
        index_incidents(connection, origin, [(position, record)], own=True)
