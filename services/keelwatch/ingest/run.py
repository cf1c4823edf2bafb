"""One sensor's run: numbers its reports."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator

from google.protobuf.message import Message

from keelwatch.core.arrays import Pixels
from keelwatch.core.clock import now_us
from keelwatch.core.hold_pb2 import Hold
from keelwatch.core.messages_pb2 import Alive, End, Frame, Gap, Navigation, Position, Report, Start, Still
from keelwatch.core.picture import Picture, Scene
from keelwatch.core.settings import InForce
from keelwatch.ingest.originals import Original, Originals

STOPPED = "the watch was stopped"
_SETTINGS_EVERY = 64


class Run:
    def __init__(self, origin: str, sensor: str, settings: InForce, originals: Originals) -> None:
        self.origin, self.sensor, self.settings, self.originals = origin, sensor, settings, originals
        self.epoch = now_us()
        self.step = 0
        self.time_s = 0.0
        self.open = False
        """Whether it has started and not yet ended."""

    def start(self, footage: str = "") -> Picture:
        self.open = True
        return Picture(self._report(start=Start(footage=footage)))

    def frame(
        self,
        time_s: float,
        size_wh: tuple[int, int],
        pixels: Pixels | Scene,
        original: Original | None = None,
        still: Still | None = None,
    ) -> Picture:
        self.time_s = time_s
        sensor = self.settings.sensor
        frame = Frame(width=size_wh[0], height=size_wh[1], **self.settings.frame_fields)
        report = self._report(frame=frame, still=still)
        if original and not (still and sensor.role):  # a watched folder's still is its own evidence
            self.originals.hold(report.at, original, size_wh)
        return Picture(report, pixels)

    def gap(self, reason: str, frames: int, *, fault: bool = False) -> Picture:
        return Picture(self._report(gap=Gap(reason=reason, frames=frames, fault=fault)))

    def alive(self) -> Picture:
        return Picture(self._report(alive=Alive()))

    def navigation(self, navigation: Navigation) -> Picture:
        return Picture(self._report(navigation=navigation))

    def hold(self, time_s: float, hold: Hold) -> Picture:
        self.time_s = time_s
        return Picture(self._report(hold=hold))

    def end(self, reason: str, *, final: bool = True, retired: bool = False) -> Picture:
        self.open = False
        return Picture(self._report(end=End(reason=reason, final=final, retired=retired)))

    def ticking(self, stopping: threading.Event, reports: Callable[[], Iterable[Picture]]) -> Iterator[Picture]:
        """The whole run of a sensor that is asked once a second."""
        began = time.monotonic()
        yield self.start()
        while not stopping.wait(1):
            self.time_s = time.monotonic() - began
            yield from reports()
        yield self.end(STOPPED, final=False)

    def _report(self, **what: Message | None) -> Report:
        self.step += 1
        at = Position(
            origin=self.origin,
            sensor=self.sensor,
            epoch=self.epoch,
            step=self.step,
            observed_at_us=now_us(),
            time_s=self.time_s,
        )
        settings_json = self.settings.json_text if self.step % _SETTINGS_EVERY == 1 else ""
        return Report(at=at, settings=self.settings.digest, settings_json=settings_json, **what)  # type: ignore[arg-type]
