"""Keeps each log's latest checkpoint outside SQLite, which silently drops what follows damage in its WAL."""

import fcntl
import logging
import os
from pathlib import Path
from typing import NamedTuple

from keelwatch.core.clock import now_us
from keelwatch.core.errors import StoreError, VerificationError
from keelwatch.core.files import sync_folder
from keelwatch.core.ids import sha256
from keelwatch.evidence.checkpoint import Checkpoint

_FILE_BYTES = 4096
"""Of one size and overwritten in place, so that saving needs no free space and no change of metadata."""
_LATEST_SUFFIX = ".latest"
_LOST_SUFFIX = ".lost"
log = logging.getLogger(__name__)


class LostCheckpoint(NamedTuple):
    """A signed checkpoint whose records the log no longer had."""

    note: bytes
    remaining_record_count: int
    found_at_us: int


class CheckpointFiles:
    """Any number of processes may share the directory."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def save_latest(self, origin: str, note: bytes) -> None:
        """Call it after the commit, so that the file is never ahead of a sound database."""
        try:
            self._directory.mkdir(mode=0o700, exist_ok=True)
            descriptor = os.open(self._get_latest_path(origin), os.O_WRONLY | os.O_CREAT, 0o600)
            with os.fdopen(descriptor, "wb", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                file.write(note.ljust(_FILE_BYTES, b"\0"))
                os.fdatasync(file)
        except OSError as error:  # the records are durable, and the previous checkpoint is still true
            log.warning("the latest checkpoint cannot be saved in %s: %s", self._directory, error.strerror)

    def read_latest(self, origin: str) -> bytes | None:
        """Return the log's latest saved checkpoint, if there is a readable one."""
        return _read_note(self._get_latest_path(origin))

    def list_origins(self) -> set[str]:
        """Return the logs that have a checkpoint here."""
        notes = [_read_note(path) for path in self._directory.glob("*")]
        return {Checkpoint.claimed(note).origin for note in notes if note}

    def keep_as_lost(self, origin: str, remaining_record_count: int) -> None:
        """Move the latest checkpoint to a name of its own, where no later one replaces it."""
        latest_path = self._get_latest_path(origin)
        try:
            latest_path.rename(latest_path.with_suffix(f".{now_us()}.{remaining_record_count}{_LOST_SUFFIX}"))
            sync_folder(self._directory)
        except FileNotFoundError:  # another process has just moved it
            return
        except OSError as error:
            raise StoreError(f"{latest_path} shows lost records, and cannot be kept: {error.strerror}") from error

    def list_lost(self, origin: str) -> list[LostCheckpoint]:
        """Return the checkpoints that were kept as lost, oldest first."""
        lost_checkpoints = []
        for path in sorted(self._directory.glob(f"{self._get_latest_path(origin).stem}.*.*{_LOST_SUFFIX}")):
            _, found_at_us, remaining_record_count = path.stem.split(".")
            if note := _read_note(path):
                lost_checkpoints.append(LostCheckpoint(note, int(remaining_record_count), int(found_at_us)))
        return lost_checkpoints

    def _get_latest_path(self, origin: str) -> Path:
        return self._directory / f"{sha256(origin.encode())[:16]}{_LATEST_SUFFIX}"


def _read_note(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            note = file.read(_FILE_BYTES).rstrip(b"\0")
        if note:  # the file is empty between its creation and its first write
            Checkpoint.claimed(note)
    except FileNotFoundError:
        return None
    except (OSError, VerificationError) as error:
        log.warning("%s is ignored: %s", path, error)
        return None
    return note or None
