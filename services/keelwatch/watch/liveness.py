"""Tracks whether each sensor's reports enter the pipeline and come out of its last stage."""

import itertools
import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from keelwatch.core.liveness import ANALYSIS_TIMEOUT_S, PROBE_INTERVAL_S, get_frame_timeout_s
from keelwatch.core.messages_pb2 import Report
from keelwatch.ingest.camera_settings import CameraSettings

_MAX_RECONNECT_DELAY_S = 10
_POLLED_SENSOR_TIMEOUT_S = 60
"""A directory camera reports at least every 21 s, or after each file, and other sensors every second."""
_SCENE_TIMEOUT_S = 3600
_MAX_PENDING_PROBES = 2000


class Timeouts(NamedTuple):
    """The limits for one sensor."""

    silence_s: float = _POLLED_SENSOR_TIMEOUT_S
    """Between two of its reports."""
    still_image_s: float = _POLLED_SENSOR_TIMEOUT_S
    """For the analysis of one still image or scene."""
    allows_backlog: bool = False
    """Its frames are never dropped, so they may queue for any time as long as results keep arriving."""


def get_timeouts(camera: CameraSettings | None) -> Timeouts:
    """Return the limits for a camera, or for any other sensor if `camera` is None."""
    if camera is None:
        return Timeouts()
    if camera.url:  # after this long, the camera must have reported that it is offline
        reconnect_s = camera.offline_s + camera.timeout_s + _MAX_RECONNECT_DELAY_S
        return Timeouts(silence_s=max(reconnect_s, get_frame_timeout_s(camera)))
    file_timeout_s = _SCENE_TIMEOUT_S if camera.kind == "satellite" else _POLLED_SENSOR_TIMEOUT_S
    return Timeouts(silence_s=file_timeout_s, still_image_s=file_timeout_s, allows_backlog=True)


@dataclass
class _ProbeQueue:
    """The probes on one path through the stages, oldest first."""

    timeout_s: float
    allows_backlog: bool
    pending: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=_MAX_PENDING_PROBES))
    sent_at: float = -math.inf
    returned_at: float = -math.inf

    def add(self, probe: int, now: float) -> None:
        self.pending.append((probe, now))
        self.sent_at = now

    def remove_through(self, probe: int, now: float) -> None:
        """Earlier probes that are still pending were lost, which the incidents stage records as a gap."""
        probes = [pending_probe for pending_probe, _ in self.pending]
        if probe in probes:
            self.returned_at = now
            for _ in range(probes.index(probe) + 1):
                self.pending.popleft()

    def is_stalled(self, now: float) -> bool:
        if not self.pending:
            return False
        _, waiting_since = self.pending[0]
        if self.allows_backlog:
            waiting_since = max(waiting_since, self.returned_at)
        return now - waiting_since > self.timeout_s


class _Sensor:
    def __init__(self, timeouts: Timeouts, now: float) -> None:
        self.silence_timeout_s = timeouts.silence_s
        self.reports = _ProbeQueue(ANALYSIS_TIMEOUT_S, timeouts.allows_backlog)
        self.still_images = _ProbeQueue(timeouts.still_image_s, allows_backlog=True)
        self.submitted_at = now
        self.has_own_fault = False

    def is_stalled(self, now: float) -> bool:
        return self.reports.is_stalled(now) or self.still_images.is_stalled(now)

    def is_silent(self, now: float) -> bool:
        """A sensor that waits for a stalled stage, or has reported its own fault, is not silent as well."""
        if self.has_own_fault or self.is_stalled(now):
            return False
        return now - self.submitted_at > self.silence_timeout_s


class LivenessMonitor:
    """Thread-safe. It does no I/O, so no failed stage or server can block it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._sensors: dict[str, _Sensor] = {}
        self._probe_numbers = itertools.count(secrets.randbits(62) + 1)  # a predecessor's probes may still return
        self._lock = threading.Lock()

    def add_sensor(self, name: str, timeouts: Timeouts) -> None:
        """Expect reports from the sensor from now on. A sensor that is known already keeps its state."""
        with self._lock:
            if name not in self._sensors:
                self._sensors[name] = _Sensor(timeouts, self._clock())

    def remove_sensor(self, name: str) -> None:
        """Expect nothing more from the sensor."""
        with self._lock:
            self._sensors.pop(name, None)

    def record_submission(self, report: Report) -> None:
        """Note a report that is about to enter the first stage, and set its `probe` if one is due."""
        with self._lock:
            now = self._clock()
            sensor = self._sensors[report.at.sensor]
            sensor.submitted_at = now
            sensor.has_own_fault = report.gap.fault
            queue = sensor.still_images if report.HasField("still") else sensor.reports
            if now - queue.sent_at >= PROBE_INTERVAL_S:
                report.probe = next(self._probe_numbers)
                queue.add(report.probe, now)

    def record_remote_submission(self, name: str, probe: int) -> None:
        """Note that another process holds the sensor's stream open, and has sent `probe` unless that is 0."""
        with self._lock:
            now = self._clock()
            sensor = self._sensors[name]
            sensor.submitted_at = now
            if probe:
                sensor.reports.add(probe, now)

    def record_result(self, name: str, probe: int) -> None:
        """Note that a probe has come out of the last stage."""
        with self._lock:
            sensor = self._sensors.get(name)
            if sensor and probe:
                sensor.reports.remove_through(probe, self._clock())
                sensor.still_images.remove_through(probe, self._clock())

    def find_stalled_sensors(self) -> list[str]:
        """Return the sensors whose reports have not come out of the last stage in time."""
        with self._lock:
            return sorted(name for name, sensor in self._sensors.items() if sensor.is_stalled(self._clock()))

    def find_silent_sensors(self) -> list[str]:
        """Return the sensors whose reader sends neither frames nor a fault."""
        with self._lock:
            return sorted(name for name, sensor in self._sensors.items() if sensor.is_silent(self._clock()))

    def has_result(self, name: str) -> bool:
        """Return whether any probe of the sensor has come out of the last stage since this process started."""
        with self._lock:
            sensor = self._sensors.get(name)
            return sensor is not None and math.isfinite(sensor.reports.returned_at)
