"""Copies a store in one folder while it is in use. The copy is a store like the original."""

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from keelwatch.core.errors import InputError, StoreError
from keelwatch.evidence.bundle import write_bundle
from keelwatch.store.folder import DATABASE, EVIDENCE


def back_up(store: Path, keys: Iterable[Path], out: Path, key_folder: str = "") -> None:
    """It appears only once it is whole."""
    if out.suffix.lower() == ".zip" or out.resolve().is_relative_to(store.resolve()):
        raise InputError("a backup is a folder, outside the store")
    with write_bundle(out) as draft:
        draft.chmod(0o700)
        (draft / DATABASE).touch(mode=0o600)
        try:
            with contextlib.closing(sqlite3.connect(store / DATABASE, timeout=60)) as source:
                source.execute("VACUUM INTO ?", [str(draft / DATABASE)])
        except sqlite3.Error as error:
            raise StoreError(f"{store} cannot be copied to {out}: {error}") from error
        # After the database, so that every picture that the copy names is there already.
        for file in (store / EVIDENCE).glob("*/[0-9a-f]*"):
            with contextlib.suppress(FileNotFoundError):  # retention has just removed it
                _copy(file, draft / file.relative_to(store))
        for file in keys:
            _copy(file, draft / key_folder / file.name)
        os.sync()


def _copy(file: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    shutil.copy(file, to)
