"""One stream of pushed frames, whose silence or end is a fault."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from functools import partial

from keelwatch.core.liveness import PROBE_INTERVAL_S
from keelwatch.core.picture import Picture
from keelwatch.ingest.run import Run
from keelwatch.services.bus import Bus
from keelwatch.services.liveness import build_liveness_message
from keelwatch.services.wire_pb2 import LivenessMessage

_MISSED_FRAMES = 3
"""A camera that sends seldom is given this many of its own intervals."""


class StreamAnnouncer:
    """Announces a live stream to the site service, which so notices when ingest or a later stage stops."""

    def __init__(self, bus: Bus, run: Run) -> None:
        self._bus = bus
        self._run = run
        self._probed_at = -math.inf
        self._announced_at = -math.inf

    def add_probe(self, picture: Picture) -> None:
        """Set the report's probe if one is due. It is announced first, so that it cannot return before that."""
        if time.monotonic() - self._probed_at >= PROBE_INTERVAL_S:
            picture.report.probe = secrets.randbits(62) + 1
            self._announce(LivenessMessage.STREAM_OPEN, picture.report.probe)
            self._probed_at = time.monotonic()

    def announce_open(self) -> None:
        """Announce that the stream is still open, unless a probe has just done so."""
        if time.monotonic() - self._announced_at >= 2 * PROBE_INTERVAL_S:
            self._announce(LivenessMessage.STREAM_OPEN)

    def announce_closed(self) -> None:
        """Announce that the stream has ended."""
        self._announce(LivenessMessage.STREAM_CLOSED)

    def _announce(self, kind: LivenessMessage.Kind, probe: int = 0) -> None:
        self._bus.send([build_liveness_message(self._run.origin, kind, self._run.sensor, probe)])
        self._announced_at = time.monotonic()


class PushedRun:
    def __init__(
        self, run: Run, send: Callable[[Picture], None], silent_s: float, announcer: StreamAnnouncer | None
    ) -> None:
        """Recorded footage has no `announcer`."""
        self._announcer = announcer
        self._run, self._send, self._silent_s = run, send, silent_s
        self._heard_at, self._interval_s, self._told = time.monotonic(), 0.0, False
        self._turn = threading.Lock()

    def report(self, make: Callable[[], Picture]) -> Picture:
        """Numbers and sends it in one turn, so that no fault can overtake it."""
        with self._turn:
            picture = make()
            if self._announcer and self._run.open:
                self._announcer.add_probe(picture)
            self._send(picture)
            now = time.monotonic()
            self._interval_s, self._heard_at, self._told = now - self._heard_at, now, False
            return picture

    def close(self, reason: str, *, is_expected: bool) -> None:
        """End the run. Unless the end `is_expected`, the sensor has a fault until its frames are analysed again."""
        if not is_expected:
            self.report(partial(self._run.gap, f"offline: {reason}", 0, fault=True))
        self.report(partial(self._run.end, reason, final=self._announcer is None))
        if self._announcer:
            self._announcer.announce_closed()

    def tell_of_silence(self) -> None:
        if self._turn.acquire(blocking=False):
            try:
                if self._announcer and self._run.open:
                    self._announcer.announce_open()
                silent_s = time.monotonic() - self._heard_at
                if (
                    self._run.open
                    and not self._told
                    and silent_s > max(self._silent_s, _MISSED_FRAMES * self._interval_s)
                ):
                    self._send(self._run.gap("offline: it sends no frames", 0, fault=True))
                    self._told = True
            finally:
                self._turn.release()
