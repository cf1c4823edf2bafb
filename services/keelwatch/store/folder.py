"""A store in one folder: SQLite and the pictures."""

import contextlib
from pathlib import Path

from keelwatch.core.errors import StoreError
from keelwatch.store.blobs import FolderBlobs
from keelwatch.store.database import Database

DATABASE, EVIDENCE = "log.sqlite", "evidence"


def open_folder(folder: Path, *, create: bool, maker: str) -> tuple[Database, FolderBlobs]:
    """`maker` is the command that would make the store."""
    if not create and not (folder / DATABASE).exists():
        raise StoreError(f"{folder} holds no store; `{maker}` makes one")
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with contextlib.suppress(FileExistsError):
            (folder / DATABASE).touch(mode=0o600, exist_ok=False)  # it holds positions and salts
        return Database.sqlite(folder / DATABASE), FolderBlobs(folder / EVIDENCE)
    except OSError as error:
        raise StoreError(f"{folder} cannot hold a store: {error.strerror}") from error
