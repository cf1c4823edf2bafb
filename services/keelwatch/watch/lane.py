"""A queue of reports and the one worker that takes them in order. Frames are perishable; other reports are not."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass

from keelwatch.core.errors import BrokerError, StoreError
from keelwatch.core.failures import replace_with_gap
from keelwatch.core.messages_pb2 import Gap
from keelwatch.core.picture import Picture

type Work = Callable[[Picture, bool], None]
"""Takes a picture, and whether it is perishable."""

_FRAMES_A_SENSOR = 3
_MAX_GAPS_PER_SENSOR = 10
"""Older ones are dropped, and so recorded as lost: after an outage, new frames must not wait behind hours of gaps."""
_MOST_REPORTS = 50_000
"""Past this the oldest are lost, which the incidents stage notices and records."""


@dataclass
class _Entry:
    picture: Picture
    is_dropped: bool = False


class Lane:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._queue: deque[_Entry] = deque(maxlen=_MOST_REPORTS)
        self._frames: defaultdict[str, deque[_Entry]] = defaultdict(deque)
        self._gaps: defaultdict[str, deque[_Entry]] = defaultdict(deque)
        self._changed = threading.Condition()

    def offer(self, picture: Picture) -> None:
        """Never waits: if the worker is behind, the sensor's oldest frame becomes a gap."""
        with self._changed:
            self._queue.append(entry := _Entry(picture))
            if picture.pixels is not None:
                (frames := self._frames[picture.report.at.sensor]).append(entry)
                if len(frames) > _FRAMES_A_SENSOR:
                    self._skip_frame(frames.popleft())
            self._changed.notify()

    def _skip_frame(self, entry: _Entry) -> None:
        report = entry.picture.report
        report.gap.CopyFrom(Gap(reason="the analysis could not keep up", frames=1))
        entry.picture = Picture(report)
        if report.settings_json:  # later stages may have no other copy
            return
        gaps = self._gaps[report.at.sensor]
        gaps.append(entry)
        if len(gaps) > _MAX_GAPS_PER_SENSOR:
            gaps.popleft().is_dropped = True

    def run(self, closing: threading.Event) -> None:
        """Returns once `closing` is set and the queue is empty."""
        while not closing.is_set() or self._queue:
            with self._changed:
                if not self._changed.wait_for(lambda: self._queue, 0.2):
                    continue
                entry = self._queue.popleft()
                if entry.is_dropped:
                    continue
                picture = entry.picture
                if picture.pixels is not None:
                    self._frames[picture.report.at.sensor].popleft()
            self._process_picture(picture)

    def _process_picture(self, picture: Picture) -> None:
        """An unexpected exception costs this report alone. If it recurs, the sensor's probes stop returning."""
        try:
            self._work(picture, True)
        except BrokerError, StoreError:
            raise  # the worker waits these out itself, unless the watch is stopping
        except Exception as error:  # noqa: BLE001 - recorded as a gap
            if replace_with_gap(picture.report, error):
                self._process_picture(Picture(picture.report))
