"""Pictures and clips, named by their SHA-256."""

import contextlib
import os
import shutil
import time
from pathlib import Path
from typing import IO, Protocol

from keelwatch.core.errors import StoreError
from keelwatch.core.files import sync_folder, write_once
from keelwatch.core.ids import digest_of


class Blobs(Protocol):
    def put(self, content: IO[bytes]) -> str:
        """Store the content durably, and return its name."""

    def open(self, digest: str) -> IO[bytes]:
        """Raises FileNotFoundError if there is no such blob."""

    def size(self, digest: str) -> int:
        """In bytes; zero if there is no such blob."""

    def remove(self, digest: str) -> None:
        """For retention alone, which first puts the removal on record."""

    def free_bytes(self) -> float:
        """The room that is left."""

    def sweep(self, older_than_s: float) -> None:
        """Delete old blobs. For frames in transit, never for evidence."""


def blob_path(digest: str) -> str:
    """A digest comes from a message, so it must not be able to name any other file."""
    if len(digest) != 64 or digest.strip("0123456789abcdef"):
        raise FileNotFoundError(f"not a SHA-256 digest: {digest[:80]!r}")
    return f"{digest[:2]}/{digest}"


class FolderBlobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, content: IO[bytes]) -> str:
        digest = digest_of(content)
        path = self._folder / blob_path(digest)
        try:
            if not path.parent.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                sync_folder(self._folder)
            if path.exists():
                os.utime(path)  # or a sweep would take it for old
            else:
                write_once(path, content)
        except OSError as error:
            raise StoreError(f"a picture cannot be stored in {self._folder}: {error.strerror}") from error
        return digest

    def open(self, digest: str) -> IO[bytes]:
        return (self._folder / blob_path(digest)).open("rb")

    def size(self, digest: str) -> int:
        try:
            return (self._folder / blob_path(digest)).stat().st_size
        except FileNotFoundError:
            return 0

    def remove(self, digest: str) -> None:
        (self._folder / blob_path(digest)).unlink(missing_ok=True)

    def free_bytes(self) -> float:
        return shutil.disk_usage(next(place for place in (self._folder, *self._folder.parents) if place.exists())).free

    def sweep(self, older_than_s: float) -> None:
        for path in self._folder.glob("*/*"):
            with contextlib.suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > older_than_s:
                    path.unlink()
