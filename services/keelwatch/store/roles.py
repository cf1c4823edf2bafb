"""On Postgres, the application may read evidence and add to it, and nothing else."""

from sqlalchemy import text

from keelwatch.core.errors import StoreError
from keelwatch.store import console_schema  # noqa: F401 - it adds its tables to `working`
from keelwatch.store.database import Database
from keelwatch.store.schema import REVISION, metadata, working


def grant_append_only(owner: Database, role: str) -> None:
    tables = ", ".join(metadata.tables)
    with owner.writing("schema") as connection:
        name = connection.dialect.identifier_preparer.quote_identifier(role)
        connection.exec_driver_sql(f"REVOKE ALL ON {tables}, alembic_version FROM {name}")
        connection.exec_driver_sql(f"GRANT SELECT, INSERT ON {tables} TO {name}")
        connection.exec_driver_sql(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {', '.join(working.tables)} TO {name}")
        connection.exec_driver_sql(f"GRANT SELECT ON alembic_version TO {name}")


def require_append_only(database: Database, setup: str = "keelwatch service setup") -> None:
    if database.revision() != REVISION:
        raise StoreError(f"the database's tables are missing or of another release; run `{setup}`")
    may_change = text("SELECT has_table_privilege(:name, 'UPDATE, DELETE, TRUNCATE')")
    with database.reading() as connection:
        if any(connection.scalar(may_change, {"name": name}) for name in metadata.tables):
            raise StoreError("database.url names a role that can change records; give one that is not the owner")
