"""Watches the folders into which a hold's readings and radiometric frames come."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson

from keelwatch.core.errors import InputError
from keelwatch.core.files import printable
from keelwatch.core.hold_pb2 import Hold, Look
from keelwatch.core.hold_settings import HoldSettings
from keelwatch.core.picture import Picture
from keelwatch.core.settings import InForce
from keelwatch.ingest.folders import open_input
from keelwatch.ingest.hold_files import READINGS_SUFFIXES, hold_message, read_bay, read_bytes
from keelwatch.ingest.hold_folder import Arrival, Folder
from keelwatch.ingest.hold_readings import parse_readings
from keelwatch.ingest.hold_tables import text_of
from keelwatch.ingest.radiometric import FRAME_SUFFIXES, decode_frame, regions_of, slot_temperatures
from keelwatch.ingest.run import Run

_TICK_S, _REPEAT_PROBLEM_S = 30, 3600
_HEAD_BYTES, _TAIL_BYTES, _MARK_BYTES = 2**16, 2**22, 256
_MOST_LOOKS, _MOST_REMEMBERED, _MOST_PROBLEMS = 24, 256, 10


@dataclass
class _Mark:
    """How far a file has been read, and the bytes before that point, by which growth is told from replacement."""

    offset: int
    before: bytes


class HoldWatch:
    def __init__(self, settings: HoldSettings) -> None:
        self._settings = settings
        self._versions = self._plan_versions()
        self._read_plans()
        self._folders: dict[str | None, Folder] = {
            imager: Folder(frames.folder, FRAME_SUFFIXES) for imager, frames in settings.frames.items()
        }
        if settings.readings:
            self._folders[None] = Folder(settings.readings, READINGS_SUFFIXES)
        for folder in self._folders.values():
            folder.listed()
        self._marks: dict[Path, _Mark] = {}
        self._told: dict[str, float] = {}
        self._problems: list[str] = []
        self._sent_s: float | None = None

    def read_reports(self, run: Run) -> list[Picture]:
        """Return what has come since the last call as reports of `run`, whose signed settings follow the layout."""
        pictures = []
        for hold in self.poll(run.time_s):
            layout = orjson.loads(hold.layout_json)
            layout_changed = layout != run.settings.layout
            if layout_changed:
                run.settings = InForce(analysis=run.settings.analysis, limits=run.settings.limits, layout=layout)
            picture = run.hold(run.time_s, hold)
            if layout_changed:
                picture.report.settings_json = run.settings.json_text
            pictures.append(picture)
        return pictures

    def poll(self, now_s: float) -> list[Hold]:
        """What has come since the last call. `now_s` is monotonic."""
        if self._versions != (versions := self._plan_versions()):
            self._versions = versions
            with self._noting("the last good layout and stowage plan stay in use: "):
                self._read_plans()
        looks: dict[bool, list[Look]] = {True: [], False: []}
        for imager, folder in self._folders.items():
            with self._noting(""):
                arrivals = folder.ready(now_s)
                wanted = _thinned(arrivals) if imager else arrivals
                for arrival in arrivals:
                    if (found := self._read(arrival, imager) if arrival in wanted else []) is not None:
                        looks[arrival.backlog] += found
                        folder.done(arrival)
        holds = [self._message(found, backlog) for backlog, found in looks.items() if found]
        problems = self._untold(now_s)
        if not holds and (problems or self._sent_s is None or now_s - self._sent_s >= _TICK_S):
            holds.append(self._message([], backlog=False))
        if holds:
            holds[-1].problems.extend(problems)
            self._sent_s = now_s
        return holds

    def describe(self) -> str:
        layout, seen = self._layout, len(self._layout.stowed) - len(self._layout.blind())
        text = f"bay {layout.bay:02d}: {len(layout.imagers)} imagers see {seen} of {len(layout.stowed)} containers"
        return text + (f"; the stowage plan names {len(self._cargo)} in and by it" if self._settings.stowage else "")

    def _plan_versions(self) -> list[tuple[int, int] | None]:
        def version(path: Path) -> tuple[int, int] | None:
            with contextlib.suppress(OSError):
                return (facts := path.stat()).st_mtime_ns, facts.st_size
            return None

        return [version(path) for path in (self._settings.layout, self._settings.stowage) if path]

    def _read_plans(self) -> None:
        layout, cargo = read_bay(self._settings.layout, self._settings.stowage)
        for imager in self._settings.frames:
            regions_of(layout, imager)
        self._layout, self._cargo = layout, cargo

    def _read(self, arrival: Arrival, imager: str | None) -> list[Look] | None:
        """None if it seems half written, and is worth another try."""
        try:
            if imager is None:
                return self._readings(arrival)
            celsius = decode_frame(read_bytes(arrival.path), self._settings.frames[imager].scale)
        except (InputError, OSError) as error:
            if not arrival.overdue:
                return None
            self._problems.append(f"{arrival.path}: {error}")
            return []
        return [Look(imager=imager, time_s=arrival.written_s, celsius=slot_temperatures(celsius, self._layout, imager))]

    def _readings(self, arrival: Arrival) -> list[Look] | None:
        with open_input(arrival.path) as file:
            size, head = os.fstat(file.fileno()).st_size, file.read(_HEAD_BYTES)
            wide = b"\0" in head  # UTF-16 cannot be cut at any byte, so it is read whole
            start, mark = 0, self._marks.get(arrival.path)
            if mark and os.pread(file.fileno(), len(mark.before), mark.offset - len(mark.before)) == mark.before:
                start = mark.offset
            file.seek(max(start, size - _TAIL_BYTES))
            if file.tell() > start:
                file.readline(_TAIL_BYTES)
            start, content = (0, read_bytes(arrival.path)) if wide else (file.tell(), file.read(_TAIL_BYTES))
        # A last line with no end may be 14 of 145.2. It is believed only once the file has long been still.
        if content and not wide and not content.endswith((b"\n", b"\r")):
            if not arrival.overdue:
                return None
            content = content if arrival.still else content[: content.rfind(b"\n") + 1]
        text, added = (text_of(head), text_of(content)) if start else (text_of(content), None)
        readings = parse_readings(text, self._layout, arrival.written_s, added)
        if readings.bad_rows:
            self._problems.append(f"{arrival.path}: {'in what was added, ' * bool(start)}{readings.complaint()}")
        if content:
            _remember(self._marks, arrival.path, _Mark(start + len(content), content[-_MARK_BYTES:]))
        return readings.looks

    def _message(self, looks: list[Look], backlog: bool) -> Hold:
        by_imager: dict[str, list[Look]] = {}
        for look in sorted(looks, key=lambda look: look.time_s):
            by_imager.setdefault(look.imager, []).append(look)
        kept = [look for own in by_imager.values() for look in _thinned(own)]
        hold = hold_message(self._layout, self._settings, kept, self._cargo)
        hold.backlog = backlog
        return hold

    @contextlib.contextmanager
    def _noting(self, preface: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._problems.append(f"{preface}{error}")

    def _untold(self, now_s: float) -> list[str]:
        """A problem that persists is told once an hour."""
        problems = [p for p in dict.fromkeys(self._problems) if now_s >= self._told.get(p, now_s)]
        self._problems = []
        for problem in problems:
            _remember(self._told, problem, now_s + _REPEAT_PROBLEM_S)
        more = [f"{len(problems) - _MOST_PROBLEMS} more files could not be used"] * (len(problems) > _MOST_PROBLEMS)
        return [*map(printable, problems[:_MOST_PROBLEMS]), *more]


def check_hold(settings: HoldSettings) -> str:
    """One line about the hold, or an InputError if it could not be watched."""
    return HoldWatch(settings).describe()


def _thinned[T](items: list[T]) -> list[T]:
    """The latest, and ever fewer of the earlier ones: a message stays small however much has piled up."""
    if len(items) <= _MOST_LOOKS:
        return items
    back = {max(n + 1, round(len(items) ** (n / (_MOST_LOOKS - 1)))) for n in range(_MOST_LOOKS)}
    return [items[-n] for n in sorted(back, reverse=True)]


def _remember[K, T](recent: dict[K, T], key: K, value: T) -> None:
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _MOST_REMEMBERED:
        del recent[next(iter(recent))]
