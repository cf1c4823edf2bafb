"""Recent frames as the camera gave them, from which an incident gets its picture."""

import io
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import IO

from keelwatch.core.arrays import Pixels
from keelwatch.core.messages_pb2 import Event, Position
from keelwatch.core.picture import encoded
from keelwatch.ingest.answers import answer

type Keep = Callable[[IO[bytes]], str]
"""Stores a picture durably and returns its SHA-256."""
type Original = bytes | Callable[[], Pixels]
"""An encoded picture, or a way to a video frame's pixels."""

_REMEMBERED_RUNS = 10_000


class Originals:
    """Holds the newest frame, and older ones up to a number of bytes."""

    def __init__(self, keep: Keep, budget_bytes: int = 0) -> None:
        self.keep = keep
        self._spare_bytes = budget_bytes
        self._held: OrderedDict[tuple[str, str, int, int], tuple[Original, int]] = OrderedDict()
        self._runs: OrderedDict[tuple[str, str, int], None] = OrderedDict()
        self._lock = threading.Lock()

    def hold(self, at: Position, original: Original, size_wh: tuple[int, int]) -> None:
        weight = len(original) if isinstance(original, bytes) else 2 * size_wh[0] * size_wh[1]
        with self._lock:
            self._held[*_run(at), at.step] = (original, weight)
            self._spare_bytes -= weight
            while self._spare_bytes < 0 and len(self._held) > 1:
                self._spare_bytes += self._held.popitem(last=False)[1][1]
            self._runs[_run(at)] = None
            if len(self._runs) > _REMEMBERED_RUNS:
                self._runs.popitem(last=False)

    def had_run(self, at: Position) -> bool:
        return _run(at) in self._runs

    def pixels(self, at: Position) -> Pixels | None:
        original, _ = self._held.get((*_run(at), at.step), (None, 0))
        return original() if callable(original) else None

    def content(self, at: Position) -> bytes | None:
        original, _ = self._held.get((*_run(at), at.step), (None, 0))
        return encoded(original(), ".jpg") if callable(original) else original

    def answer(self, request: Event) -> Event:
        """Store the picture for an incident's record, or say that it is gone."""
        content = self.content(request.at)
        return answer(request, self.keep(io.BytesIO(content)) if content else None)


def _run(at: Position) -> tuple[str, str, int]:
    return at.origin, at.sensor, at.epoch
