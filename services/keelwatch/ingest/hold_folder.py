"""Tells which files of a folder are new or changed, and no longer being written."""

import contextlib
import os
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keelwatch.core.errors import InputError
from keelwatch.core.hold_settings import REMEMBERED_S

_PATIENCE_S = 10
_MOST_WAITING = 500
_SCAN_EVERY_FILES_S = 1e-4
"""A crowded folder is listed less often: every ten seconds at 100,000 files."""


@dataclass
class Arrival:
    path: Path
    written_s: float
    version: int
    since_s: float
    backlog: bool
    """It was there at the start."""
    still: bool = False
    """It has not changed since the folder was last listed."""
    overdue: bool = False
    """It has been waited for long enough, and must be taken as it is."""


class Folder:
    def __init__(self, path: Path, suffixes: Collection[str]) -> None:
        self.path, self._suffixes = path, suffixes
        self._done = np.empty(0, np.int64)  # eight bytes for each file that is still there
        self._waiting: dict[str, Arrival] = {}
        self._next_s: float | None = None

    def ready(self, now_s: float) -> list[Arrival]:
        """The oldest first. Each comes again until it is `done`. Of a great many, only the newest come."""
        if self._next_s is not None and now_s < self._next_s:
            return []
        first, listed = self._next_s is None, self.listed()
        self._next_s = now_s + len(listed) * _SCAN_EVERY_FILES_S * (len(listed) > 10_000)
        versions = np.array([hash(entry) for entry in listed], np.int64)
        fresh = sorted(np.flatnonzero(~np.isin(versions, self._done)).tolist(), key=lambda n: listed[n])
        fresh = [n for n in fresh[-_MOST_WAITING:] if not first or time.time() - listed[n][0] <= REMEMBERED_S]
        self._done, before, self._waiting = np.delete(versions, fresh), self._waiting, {}
        for n in fresh:
            (written_s, name, _), version = listed[n], int(versions[n])
            arrival = self._waiting[name] = Arrival(self.path / name, written_s, version, now_s, backlog=first)
            if earlier := before.get(name):
                arrival.since_s, arrival.still = earlier.since_s, earlier.version == version
                arrival.backlog = earlier.backlog and arrival.still
                arrival.overdue = now_s - earlier.since_s >= _PATIENCE_S
        return [arrival for arrival in self._waiting.values() if arrival.still or arrival.overdue]

    def done(self, arrival: Arrival) -> None:
        del self._waiting[arrival.path.name]
        self._done = np.append(self._done, arrival.version)

    def listed(self) -> list[tuple[float, str, int]]:
        """When each file was written, its name and its size."""
        found = []
        try:
            with os.scandir(self.path) as entries:
                for entry in entries:
                    name = entry.name
                    if name[name.rfind(".") :].lower() in self._suffixes and not name.startswith((".", "~")):
                        with contextlib.suppress(FileNotFoundError):  # removed meanwhile
                            facts = entry.stat()
                            found.append((facts.st_mtime, name, facts.st_size))
        except OSError as error:
            raise InputError(f"{self.path}: {str(error.strerror).lower()}") from error
        return found
