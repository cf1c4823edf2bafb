"""Opens, updates and clears a fault for each condition under which the site is not watching."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from keelwatch.core.liveness import ANALYSIS_TIMEOUT_S, CONFIRMATION_S
from keelwatch.core.messages_pb2 import Event
from keelwatch.core.site_faults import Cause, build_fault, build_follow_up
from keelwatch.watch.liveness import LivenessMonitor

_MIN_UPDATE_INTERVAL_S = 10
_MAX_NAMED_SENSORS = 8
_MAX_CHECK_AGE_S = 5
_STALLED_REASON = f"not watching: nothing from {{}} has been analysed and recorded for {ANALYSIS_TIMEOUT_S} s"
_SILENT_REASON = "not watching: the process or thread that reads {} has stopped reporting"


@dataclass
class _Condition:
    cause: Cause
    reason_template: str
    find_sensors: Callable[[], Sequence[str]]
    failing_since: float | None = None
    failed_at: float = 0
    latest_event: Event | None = None
    """Of its open fault."""
    published_at: float = 0
    published_sensors: set[str] = field(default_factory=set)


class FaultSupervisor:
    """It does no I/O. Call `check_conditions` at least once a second, from one thread."""

    def __init__(
        self,
        origin: str,
        monitor: LivenessMonitor,
        publish: Callable[[Event], None],
        recover_s: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """A fault clears once its condition has been absent for `recover_s`."""
        self._origin = origin
        self._publish = publish
        self._recover_s = recover_s
        self._clock = clock
        self._checked_at: float | None = None
        self._conditions: list[_Condition] = []
        self.opened_incidents: set[str] = set()
        """The faults that this object has opened, and so clears itself."""
        self.add_condition(Cause.ANALYSIS_STALLED, _STALLED_REASON, monitor.find_stalled_sensors)
        self.add_condition(Cause.SENSOR_SILENT, _SILENT_REASON, monitor.find_silent_sensors)

    def add_condition(self, cause: Cause, reason_template: str, find_sensors: Callable[[], Sequence[str]]) -> None:
        """Keep a fault open while `find_sensors` returns any. Their names replace `{}` in `reason_template`."""
        self._conditions.append(_Condition(cause, reason_template, find_sensors))

    def is_running(self) -> bool:
        """Return whether the conditions were checked within the last few seconds."""
        return self._checked_at is not None and self._clock() - self._checked_at < _MAX_CHECK_AGE_S

    def check_conditions(self) -> None:
        """Publish an event for each condition that has changed."""
        now = self._clock()
        for condition in self._conditions:
            if sensors := condition.find_sensors():
                self._handle_failure(condition, sensors, now)
            else:
                self._handle_recovery(condition, now)
        self._checked_at = now

    def _handle_failure(self, condition: _Condition, sensors: Sequence[str], now: float) -> None:
        condition.failed_at = now
        if condition.failing_since is None:
            condition.failing_since = now
        if now - condition.failing_since < CONFIRMATION_S or condition.published_sensors.issuperset(sensors):
            return
        reason = condition.reason_template.format(_format_names(sensors))
        if condition.latest_event is None:
            event = build_fault(self._origin, condition.cause, reason, sensors=sensors)
            self.opened_incidents.add(event.incident)
        elif now - condition.published_at >= _MIN_UPDATE_INTERVAL_S:
            event = build_follow_up(condition.latest_event, "updated", reason=reason, sensors=sensors)
        else:
            return
        condition.latest_event = event
        condition.published_at = now
        condition.published_sensors.update(sensors)
        self._publish(event)

    def _handle_recovery(self, condition: _Condition, now: float) -> None:
        condition.failing_since = None
        if condition.latest_event is not None and now - condition.failed_at >= self._recover_s:
            self._publish(build_follow_up(condition.latest_event, "cleared"))
            condition.latest_event = None
            condition.published_sensors.clear()


def _format_names(names: Sequence[str]) -> str:
    text = ", ".join(names[:_MAX_NAMED_SENSORS])
    if len(names) > _MAX_NAMED_SENSORS:
        text += f" and {len(names) - _MAX_NAMED_SENSORS} more"
    return text
