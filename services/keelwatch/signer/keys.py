"""The signing key's file."""

import io
import secrets
from functools import partial
from pathlib import Path

from keelwatch.core.errors import InputError, StoreError
from keelwatch.core.files import write_once
from keelwatch.evidence.note import SigningKey, VerifierKey


def create_key(path: Path, origin: str | None = None) -> None:
    """Make a key unless one is there. Of two processes that try at once, one wins and both use its key."""
    key = SigningKey(origin or f"keelwatch/{secrets.token_hex(8)}", secrets.token_bytes(32))
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    write_once(path, io.BytesIO(key.secret_text().encode()))


def read_key(path: Path) -> SigningKey:
    try:
        key = SigningKey.parse(path.read_text(errors="replace"))
    except (OSError, InputError) as error:
        raise StoreError(f"{path}: {error}; restore the signing key from a backup, or use a new store") from error
    key.find_successor = partial(_successor, path)
    return key


def next_key_file(path: Path) -> Path:
    """Where a new key waits until the log has been handed over to it."""
    return path.with_name(f"{path.name}.next")


def _successor(path: Path, wanted: VerifierKey) -> SigningKey | None:
    # In this order, so that the file is found even while it is being renamed.
    for file in (next_key_file(path), path):
        try:
            key = read_key(file)
        except StoreError:
            continue
        if key.verifier == wanted:
            key.find_successor = partial(_successor, path)
            return key
    return None
