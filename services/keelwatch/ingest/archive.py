"""Answers requests for pictures and clips from the cameras' reels, in its own time."""

import contextlib
import io
import queue
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import av
import orjson

from keelwatch.core.errors import StoreError
from keelwatch.core.messages_pb2 import Event
from keelwatch.core.plain import number
from keelwatch.ingest.answers import answer
from keelwatch.ingest.originals import Keep, Originals
from keelwatch.ingest.reel import AFTER_S, Reel
from keelwatch.ingest.run import Run

_KEPT_AFTER_CLOSING_S = 30
_FILES_BYTES, _UNSTORED_BYTES = 96 * 2**20, 256 * 2**20


@dataclass
class _Ready:
    request: Event
    media: str
    content: bytes | None
    facts: dict[str, object] = field(default_factory=dict)


class Archive:
    """Any thread may film or ask; one thread collects the answers."""

    def __init__(self, keep: Keep) -> None:
        self.files = Originals(keep, _FILES_BYTES)
        """Recent frames of the videos in watched folders."""
        self._reels: dict[tuple[str, int], Reel] = {}
        self._closed: deque[tuple[float, tuple[str, int], Reel]] = deque()
        self._asked: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._clips: list[tuple[Event, Reel]] = []
        self._ready: deque[_Ready] = deque()

    @contextlib.contextmanager
    def filming(self, run: Run) -> Iterator[Reel]:
        reel = self._reels[run.sensor, run.epoch] = Reel()
        try:
            yield reel
        finally:
            if reel.newest_s:
                self._closed.append((time.monotonic(), (run.sensor, run.epoch), reel))
            del self._reels[run.sensor, run.epoch]

    def ask(self, request: Event) -> None:
        self._asked.put(request)

    def answers(self, wait_s: float) -> list[Event]:
        with contextlib.suppress(queue.Empty):
            self._begin(self._asked.get(timeout=wait_s))
            while True:
                self._begin(self._asked.get_nowait())
        filming = list(self._reels.values())
        for request, reel in list(self._clips):
            if reel not in filming or reel.newest_s >= request.at.time_s + AFTER_S:
                self._clips.remove((request, reel))
                self._ready.append(_clip(request, reel))
                reel.pins.remove(request.at.time_s)
        while self._closed and time.monotonic() - self._closed[0][0] > _KEPT_AFTER_CLOSING_S:
            self._closed.popleft()
        return list(self._stored())

    def _begin(self, request: Event) -> None:
        at = request.at
        run = (at.sensor, at.epoch)
        reel = self._reels.get(run) or next((reel for _, name, reel in list(self._closed) if name == run), None)
        if reel and request.wants_clip:
            reel.pins.append(at.time_s)
            self._clips.append((request, reel))
        self._ready.append(_Ready(request, "picture", reel.picture(at.time_s) if reel else self.files.content(at)))

    def _stored(self) -> Iterator[Event]:
        """What a full disk refuses waits in memory for room, as far as that goes."""
        while self._ready:
            ready = self._ready[0]
            try:
                digest = self.files.keep(io.BytesIO(ready.content)) if ready.content else None
            except StoreError:
                if sum(len(waiting.content or b"") for waiting in self._ready) <= _UNSTORED_BYTES:
                    return
                largest = max(self._ready, key=lambda waiting: len(waiting.content or b""))
                largest.content, largest.facts = None, {"unavailable": "there was no room to store it"}
            else:
                yield answer(self._ready.popleft().request, digest, ready.media, **ready.facts)


def _clip(request: Event, reel: Reel) -> _Ready:
    asked = orjson.loads(request.body_json)
    try:
        cut = reel.clip(request.at.time_s, (asked["width"], asked["height"]))
    except av.FFmpegError:
        cut = None
    if not cut:
        return _Ready(request, "clip", None, {"unavailable": "the camera's stream gave no clip"})
    content, from_s, to_s = cut
    codec = reel.get_codec(request.at.time_s)
    return _Ready(request, "clip", content, {"codec": codec, "from_s": number(from_s, 3), "to_s": number(to_s, 3)})
