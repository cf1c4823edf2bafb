"""Hands a log over to a new signing key. A crash at any point leaves a log that can be written."""

import os
from pathlib import Path

import orjson

from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError
from keelwatch.core.files import sync_folder
from keelwatch.core.messages_pb2 import Event, Position
from keelwatch.evidence.note import VerifierKey
from keelwatch.signer.keys import create_key, next_key_file, read_key
from keelwatch.signer.stage import Signer
from keelwatch.store.database import Database
from keelwatch.store.log import LogWriter


def rotate_key(database: Database, key_file: Path) -> VerifierKey:
    """Writers that are running take up the new key by themselves. The old one is destroyed, unless it is read-only."""
    writer, next_file = LogWriter(database, read_key(key_file)), next_key_file(key_file)
    old = writer.key
    if not next_file.exists():
        create_key(next_file, old.verifier.name)
    if (new := read_key(next_file)).verifier.name != old.verifier.name:
        raise InputError(f"{next_file} is a key of {new.verifier.name}, not of {old.verifier.name}")
    if new.verifier != old.verifier:  # equal after a crash just before the renaming
        at = Position(origin=old.verifier.name, sensor="signer", epoch=now_us(), observed_at_us=now_us())
        body = orjson.dumps({"old": str(old.verifier), "new": str(new.verifier)})
        writer.hand_over(new, Signer(old).record(Event(at=at, kind="key.rotated", body_json=body), now_us()))
    if os.access(key_file.parent, os.W_OK):
        next_file.replace(key_file)
        sync_folder(key_file.parent)
    return new.verifier
