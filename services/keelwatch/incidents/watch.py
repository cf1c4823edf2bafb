"""One run of one sensor, and its heartbeats and gaps, which show when it was watching."""

import math
from dataclasses import dataclass, field

from keelwatch.core.clock import utc_text
from keelwatch.core.liveness import get_frame_timeout_s
from keelwatch.core.messages_pb2 import Report
from keelwatch.incidents.journal import Journal, Step

_GAP_RECORD_EVERY_S = 10
_FILE_INTERVAL_S = 60
"""A directory camera watches continuously while its files are no further apart than this."""


def get_input_timeout_s(step: Step) -> float:
    """Return the longest interval between two analysed inputs that still counts as watched time."""
    report = step.report
    if report.HasField("hold"):
        return report.hold.silent_s
    if report.HasField("alive") and step.sensor.role:
        return _FILE_INTERVAL_S
    if report.HasField("frame") and not step.sensor.role:
        return math.inf  # a pushed stream sets its own rate, and ingest reports its silence
    return get_frame_timeout_s(step.sensor)


@dataclass
class Watch:
    footage: str = ""
    time_s: float = 0
    heartbeat_s: float | None = None
    frames: int = 0
    contacts: dict[int, str] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    gap_s: float | None = None
    bad_lines: int = 0
    suspect_date: str = ""
    analysed_s: float | None = None
    """The run's time at the latest analysed input: a frame, a file or a reading."""
    analysed_at_us: int = 0
    has_new_file: bool = False
    """A file of this directory camera, which is a run of its own, was analysed since the latest report."""
    paused: bool = False
    consecutive_skipped_frames: int = 0

    def record_input(self, report: Report) -> None:
        """Note that the report was analysed, and so counts as watched time."""
        self.analysed_s = report.at.time_s
        self.analysed_at_us = report.at.observed_at_us
        self.consecutive_skipped_frames = 0

    def record_file(self, report: Report) -> None:
        """Note that a frame of one of this sensor's files was analysed."""
        self.has_new_file = True
        self.analysed_at_us = report.at.observed_at_us

    def has_recent_input(self, time_s: float, timeout_s: float) -> bool:
        """Return whether input was analysed within `timeout_s` before `time_s`."""
        return self.analysed_s is not None and time_s - self.analysed_s <= timeout_s

    def pause_if_idle(self, time_s: float, timeout_s: float, journal: Journal) -> None:
        """Write a `paused` heartbeat, which ends the watched time at the latest input, once that is too old."""
        if self.has_new_file:
            self.has_new_file = False
            self.analysed_s = time_s
        if self.paused or self.footage or self.heartbeat_s is None or self.analysed_s is None:
            return
        if not self.has_recent_input(time_s, timeout_s):
            self.paused = True
            self._heartbeat(journal, "paused", analysed_until=utc_text(self.analysed_at_us))

    def beat(self, report: Report, every_s: float, journal: Journal) -> None:
        """For each report that shows the sensor at work."""
        self.frames += 1
        self.bad_lines += report.navigation.bad_lines
        doubt_changed = bool(self.suspect_date) != bool(report.navigation.suspect_date)
        self.suspect_date = report.navigation.suspect_date
        if self.heartbeat_s is None:
            state = "started"
        elif self.paused:
            state = "resumed"
        elif self.time_s - self.heartbeat_s >= every_s or doubt_changed:
            state = "watching"
        else:
            return
        self._heartbeat(journal, state, every_s=every_s)
        self.heartbeat_s = self.time_s
        self.paused = False

    def end(self, reason: str, journal: Journal) -> None:
        if self.heartbeat_s is None:
            return
        if self.footage or not self.analysed_at_us:
            self._heartbeat(journal, "ended", reason=reason)
        else:
            self._heartbeat(journal, "ended", reason=reason, analysed_until=utc_text(self.analysed_at_us))

    def skip(self, reason: str, frames: int) -> None:
        if frames:
            self.skipped[reason] = self.skipped.get(reason, 0) + frames
            self.consecutive_skipped_frames += frames

    def write_gaps_when_due(self, time_s: float, journal: Journal) -> None:
        if self.skipped and (self.gap_s is None or time_s - self.gap_s >= _GAP_RECORD_EVERY_S):
            self.write_gaps(journal)
            self.gap_s = time_s

    def write_gaps(self, journal: Journal) -> None:
        for reason, frames in self.skipped.items():
            journal.write("gap", reason=reason, frames=frames)
        self.skipped.clear()

    def _heartbeat(self, journal: Journal, state: str, **more: object) -> None:
        optional = {"footage": self.footage, "bad_lines": self.bad_lines, "suspect_date": self.suspect_date}
        journal.write("heartbeat", state=state, frames=self.frames, **more, **{k: v for k, v in optional.items() if v})
        self.frames = self.bad_lines = 0
