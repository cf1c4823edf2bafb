"""Analyses each picture, scene or video that appears in a folder, once."""

import contextlib
import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from keelwatch.core.errors import InputError, StoreError
from keelwatch.core.files import printable
from keelwatch.core.picture import Picture
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.files import FilePlayer
from keelwatch.ingest.folders import expand
from keelwatch.ingest.run import Run

_FRAME_PAUSE_S = 0.05
_PATIENCE_S = 10
"""A file that cannot be read may be an upload that has paused."""
_NAME_BYTES = 8


class Memory(Protocol):
    def load(self) -> bytes: ...

    def save(self, value: bytes) -> None: ...


def listing(folder: Path) -> dict[bytes, Path]:
    """By a name that changes whenever the file does, oldest first."""
    try:
        next(folder.iterdir(), None)
    except OSError as error:
        raise InputError(f"the folder cannot be read: {str(error.strerror).lower()}") from error
    found = []
    for path in expand([folder]):
        with contextlib.suppress(OSError):
            if path.is_file():
                facts = path.stat()
                identity = os.fsencode(path.relative_to(folder)) + b" %d %d" % (facts.st_size, facts.st_mtime_ns)
                found.append((facts.st_mtime_ns, hashlib.sha256(identity).digest()[:_NAME_BYTES], path))
    return {name: path for _, name, path in sorted(found, key=lambda entry: entry[0])}


class WatchedFolder:
    """A file counts as done only when the caller comes back for more, having made its reports durable."""

    def __init__(self, settings: CameraSettings, new_run: Callable[[], Run], memory: Memory, working_side: int):
        assert settings.folder
        self._folder, self._quiet_s = settings.folder, settings.quiet_s
        self._new_run, self._memory, self._side = new_run, memory, working_side
        saved = memory.load()
        self._done = {saved[start : start + _NAME_BYTES] for start in range(0, len(saved), _NAME_BYTES)}
        self._unsaved = False
        self._noticed: dict[bytes, float] = {}
        self._last_file_at = time.monotonic()

    def pictures(self, stopping: threading.Event) -> Iterator[Picture]:
        run = self._new_run()
        return run.ticking(stopping, lambda: self._look(run, stopping))

    def _look(self, run: Run, stopping: threading.Event) -> Iterator[Picture]:
        try:
            began = time.thread_time()
            files = listing(self._folder)
            spent_s = time.thread_time() - began
            yield from self._new_files(run, files, stopping)
            if self._quiet_s and time.monotonic() - self._last_file_at > self._quiet_s:
                raise InputError(f"no file has come for {self._quiet_s:g} s")
            yield run.alive()
            stopping.wait(min(10 * spent_s, 20))  # a vast folder is looked at less often
        except (InputError, StoreError) as error:
            yield run.gap(str(error), 0, fault=True)

    def _new_files(self, run: Run, files: dict[bytes, Path], stopping: threading.Event) -> Iterator[Picture]:
        earlier, now = self._noticed, time.monotonic()
        self._noticed = {name: earlier.get(name, now) for name in files if name not in self._done}
        for name in [name for name in self._noticed if name in earlier]:  # unchanged since the last look
            try:
                yield from self._play(name, files[name], stopping)
            except InputError as error:
                if now - earlier[name] < _PATIENCE_S:
                    continue
                yield run.gap(f"{printable(files[name].name)}: {error}", 1)
            if stopping.is_set():
                break
            self._done.add(name)
            self._unsaved, self._last_file_at = True, time.monotonic()
        if self._unsaved:
            self._done &= files.keys()
            self._memory.save(b"".join(self._done))
            self._unsaved = False

    def _play(self, name: bytes, path: Path, stopping: threading.Event) -> Iterator[Picture]:
        run = self._new_run()
        run.epoch = int(name.hex()[:13], 16)  # if a crash brings it round again, it gives the same records
        for picture in FilePlayer(run, self._side).play(path):
            yield picture
            if run.open and stopping.wait(_FRAME_PAUSE_S):  # slowly enough for its frames to be asked for
                return
