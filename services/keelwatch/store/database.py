"""Connections, transactions and migrations, for SQLite and Postgres."""

import contextlib
import fcntl
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, cast

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from keelwatch.core.errors import StoreError
from keelwatch.store.checkpoint_files import CheckpointFiles
from keelwatch.store.schema import REVISION

_BUSY_TIMEOUT_S = 60
_MIGRATING = threading.Lock()
"""Alembic keeps its connection in a global, so two databases at once would get each other's tables."""
_POOL = {"pool_size": 20, "max_overflow": 5}
_POSTGRES_TYPES = {str: "text", int: "int8", bytes: "bytea"}
_AFTER_COMMIT = "after_commit"
_LOCK = text("SELECT pg_advisory_xact_lock(:subject)")


class Database:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.checkpoint_files: CheckpointFiles | None = None
        """Set for a site's store in one directory."""
        # SQLite's own waiting is sleep and retry, under which one of many threads can starve.
        self._turn = threading.RLock() if engine.dialect.name == "sqlite" else contextlib.nullcontext()

    @classmethod
    def sqlite(cls, path: Path) -> Self:
        url = URL.create("sqlite", database=str(path))
        arguments = {"timeout": _BUSY_TIMEOUT_S, "isolation_level": None}
        engine = create_engine(url, connect_args=arguments, pool_size=_POOL["pool_size"], max_overflow=-1)
        event.listen(engine, "connect", _make_durable)
        database = cls(engine)
        # SQLite does not wait for a rival while it switches a new file to write-ahead logging.
        with path.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            database.migrate()
        return database

    @classmethod
    def postgres(cls, url: str, password: str | None) -> Self:
        """Not migrated here: the application's role has no right to."""
        address = make_url(url).set(drivername="postgresql+psycopg", password=password)
        # A writer that hangs with the lock must not hold up its successor for ever.
        options = f"-c synchronous_commit=on -c idle_in_transaction_session_timeout={_BUSY_TIMEOUT_S}s"
        options += " -c plan_cache_mode=force_custom_plan"  # a plan made for an empty table would scan a full one
        arguments = {"connect_timeout": 5, "tcp_user_timeout": _BUSY_TIMEOUT_S * 1000, "options": options}
        # At a stricter level, a writer would read the head as it was before it got the lock.
        level = "READ COMMITTED"
        return cls(create_engine(address, connect_args=arguments, pool_pre_ping=True, isolation_level=level, **_POOL))

    @contextlib.contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            raise StoreError(f"the database {self._engine.url.database} failed: {error.orig}") from error
        except self._engine.dialect.loaded_dbapi.Error as error:  # from `insert_rows`
            raise StoreError(f"the database {self._engine.url.database} failed: {error}") from error
        except PoolTimeout as error:
            raise StoreError(f"the database {self._engine.url.database} is too busy") from error

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """For reads that must agree with each other while others write."""
        with self.reading() as connection:
            sqlite = connection.dialect.name == "sqlite"
            connection.exec_driver_sql("BEGIN" if sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextlib.contextmanager
    def writing(self, subject: str) -> Iterator[Connection]:
        """A transaction that no other writer of the same subject overlaps, in any process."""
        callbacks: list[Callable[[], None]] = []
        with self._turn:
            with self.reading() as connection:
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    connection.execute(_LOCK, {"subject": zlib.crc32(subject.encode())})
                connection.info[_AFTER_COMMIT] = callbacks
                yield connection
            for callback in callbacks:
                callback()

    def revision(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
            return revision

    def migrate(self, to: str = "head") -> None:
        if (revision := self.revision()) == REVISION:
            return
        if revision and revision > REVISION:
            raise StoreError(f"the store has schema {revision}, from a newer Keelwatch; upgrade Keelwatch to open it")
        from alembic import command, config  # noqa: PLC0415 - slow to import, and rarely needed

        with _MIGRATING, self.writing("schema") as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "keelwatch.store:migrations")
            command.upgrade(settings, to)

    def close(self) -> None:
        self._engine.dispose()


def call_after_commit(connection: Connection, callback: Callable[[], None]) -> None:
    """Call `callback` if and when the transaction, which `Database.writing` began, has committed."""
    connection.info[_AFTER_COMMIT].append(callback)


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`, on either database."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]


def add_once(connection: Connection, table: Table, row: Mapping[str, object]) -> bool:
    """False if a row with that key is there already."""
    values = ", ".join(f":{name}" for name in row)
    statement = text(f"INSERT INTO {table.name} ({', '.join(row)}) VALUES ({values}) ON CONFLICT DO NOTHING")
    return connection.execute(statement, row).rowcount > 0


def insert_rows(connection: Connection, table: Table, rows: Iterable[Sequence[object]]) -> None:
    """In the order of the table's columns. Straight to the driver, which is several times as fast."""
    into, driver = f"{table.name} ({', '.join(table.c.keys())})", cast(Any, connection.connection.driver_connection)
    if connection.dialect.name == "sqlite":
        driver.executemany(f"INSERT INTO {into} VALUES ({', '.join('?' * len(table.c))})", rows)
        return
    with driver.cursor() as cursor, cursor.copy(f"COPY {into} FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types([_POSTGRES_TYPES[column.type.python_type] for column in table.c])
        for row in rows:
            copy.write_row(row)


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")  # a commit survives a power cut, not only a crash
    connection.execute("PRAGMA wal_autocheckpoint=8000")  # 32 MB: an index's pages are copied back less often
