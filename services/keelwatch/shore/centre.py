"""A shore centre's store and keys, set up and opened."""

import contextlib
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import orjson
from sqlalchemy import Connection, select

from keelwatch.core.errors import StoreError
from keelwatch.evidence.note import SigningKey
from keelwatch.shore.actions import Actions
from keelwatch.shore.archive import Archive
from keelwatch.shore.authority import Authority
from keelwatch.shore.journal import Journal
from keelwatch.shore.settings import ShoreSettings
from keelwatch.signer.keys import create_key, read_key
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database
from keelwatch.store.folder import open_folder
from keelwatch.store.incidents import SHORE_LOG
from keelwatch.store.log import origins
from keelwatch.store.roles import require_append_only
from keelwatch.store.schema import records

SIGNING_KEY, WITNESS_KEY, AUTHORITY = "signing.key", "witness.key", "authority.pem"
_SETUP, _WITNESS_BEGAN = "keelwatch shore setup", "witness.began"


@dataclass(frozen=True)
class Centre:
    settings: ShoreSettings
    database: Database
    blobs: Blobs
    journal: Journal
    witness: SigningKey
    authority: Authority
    archive: Archive
    actions: Actions

    @classmethod
    def open(cls, settings: ShoreSettings) -> Self:
        if not (settings.keys / SIGNING_KEY).exists():
            raise StoreError(f"{settings.keys} holds no keys; run `{_SETUP}`, or restore them")
        database, blobs = open_store(settings)
        key, witness = read_key(settings.keys / SIGNING_KEY), read_key(settings.keys / WITNESS_KEY)
        if (begun := origins(database)) and key.verifier.name not in begun:
            raise StoreError(f"{settings.keys} holds the keys of another shore centre than this store's")
        journal = Journal(database, key)
        with journal.transaction() as connection:
            if witness_keys(connection, journal.origin)[-1:] != [str(witness.witness)]:
                journal.write(connection, _WITNESS_BEGAN, {"key": str(witness.witness)})
        archive = Archive(database, blobs, journal.origin, settings.console.stale_s)
        authority = Authority(settings.keys / AUTHORITY)
        return cls(settings, database, blobs, journal, witness, authority, archive, Actions(journal, witness))

    @classmethod
    def set_up(cls, settings: ShoreSettings) -> Self:
        """Migrates, and makes whatever is missing. It changes no key."""
        begun = set_up_store(settings)
        if begun and not all((settings.keys / name).exists() for name in (SIGNING_KEY, AUTHORITY)):
            raise StoreError(f"{settings.keys} lacks keys with which this store was begun; restore them")
        create_keys(settings.keys)
        return cls.open(settings)


def set_up_store(settings: ShoreSettings) -> list[str]:
    """Returns the logs that it holds."""
    if settings.database:
        settings.database.set_up()
    with contextlib.closing(open_store(settings, create=True)[0]) as database:
        return origins(database)


def create_keys(folder: Path) -> None:
    if not (folder / SIGNING_KEY).exists():
        create_key(folder / SIGNING_KEY, SHORE_LOG + secrets.token_hex(8))
    if not (folder / WITNESS_KEY).exists():
        create_key(folder / WITNESS_KEY, f"{read_key(folder / SIGNING_KEY).verifier.name}/witness")
    if not (folder / AUTHORITY).exists():
        Authority.create(folder / AUTHORITY)


def open_store(settings: ShoreSettings, *, create: bool = False) -> tuple[Database, Blobs]:
    if settings.store:
        return open_folder(settings.store, create=create, maker=_SETUP)
    assert settings.database and settings.evidence
    require_append_only(database := settings.database.open(), _SETUP)
    return database, settings.evidence.open()


def witness_keys(connection: Connection, origin: str) -> list[str]:
    """Every key that shore has countersigned with, oldest first."""
    began = select(records.c.position, records.c.leaf).where(
        records.c.origin == origin, records.c.kind == _WITNESS_BEGAN
    )
    return [orjson.loads(leaf)["body"]["key"] for _, leaf in sorted(map(tuple, connection.execute(began)))]
