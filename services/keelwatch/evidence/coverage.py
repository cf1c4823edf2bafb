"""When each sensor was not watching, by its heartbeats and its faults."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from keelwatch.evidence.canonical import Json
from keelwatch.evidence.record import parse_utc

COVERAGE_KINDS = frozenset(("heartbeat", "gap", "incident.opened", "incident.cleared"))
_USUAL_BEAT_S = 300
_LATE = 1.5
"""A heartbeat waits for the next frame, so it may be somewhat overdue without anything being wrong."""
_LEEWAY_S = 10
_SEEN_AT_VALIDITY_US = 60 * 10**6
"""A site reports its sensors to shore twice a minute by default."""


@dataclass(frozen=True)
class Lapse:
    from_us: int
    until_us: int | None
    """None if it had not ended."""
    reason: str


@dataclass
class Watch:
    sensor: str
    first_us: int | None = None
    last_us: int | None = None
    """Its first and last heartbeat."""
    footage: bool = False
    """It is a recording that was scanned, so its times are those of the scan."""
    skipped_frames: int = 0
    lapses: list[Lapse] = field(default_factory=list)


@dataclass
class _Sensor:
    watch: Watch
    overdue_us: int = 0
    stopped: str | None = None
    stopped_at_us: int = 0
    faults: dict[str, tuple[int, str]] = field(default_factory=dict)


class Coverage:
    def __init__(self) -> None:
        self._sensors: dict[str, _Sensor] = {}

    def take(self, record: Json) -> None:
        kind, body = record["kind"], record["body"]
        if kind == "heartbeat":
            self._beat(self._sensor(record["sensor"]), parse_utc(record["observed_at"]), body)
        elif kind == "gap":
            self._sensor(record["sensor"]).watch.skipped_frames += int(body.get("frames", 0))
        elif kind == "incident.opened" and body.get("kind") == "sensor_fault":
            reason = f"a fault: {body['reason']}" if body.get("reason") else "a fault"
            self._sensor(record["sensor"]).faults[record["incident"]] = parse_utc(record["observed_at"]), reason
        elif kind == "incident.cleared" and body.get("kind") == "sensor_fault":
            sensor = self._sensor(record["sensor"])
            if fault := sensor.faults.pop(record["incident"], None):
                sensor.watch.lapses.append(Lapse(fault[0], parse_utc(record["observed_at"]), fault[1]))

    def fault(self, sensor: str, from_us: int, until_us: int | None) -> None:
        self._sensor(sensor).watch.lapses.append(Lapse(from_us, until_us, "a fault"))

    def watches(
        self, end_us: int, since_us: int | None = None, seen_at_us: Mapping[str, int] | None = None
    ) -> list[Watch]:
        """Call it once, at the end. Lapses that overlap are joined.

        For a site that may still be running, `seen_at_us` gives each sensor's latest analysed input. The time after
        that is a lapse, even while the next heartbeat is not yet overdue.
        """
        for sensor in self._sensors.values():
            watch = sensor.watch
            watch.lapses += [Lapse(from_us, None, reason) for from_us, reason in sensor.faults.values()]
            if final_lapse := _find_final_lapse(sensor, end_us, seen_at_us):
                watch.lapses.append(final_lapse)
            watch.lapses = [
                lapse
                for lapse in _joined(watch.lapses)
                if since_us is None or lapse.until_us is None or lapse.until_us > since_us
            ]
        return [self._sensors[name].watch for name in sorted(self._sensors)]

    def _sensor(self, name: str) -> _Sensor:
        if (name := str(name)) not in self._sensors:
            self._sensors[name] = _Sensor(Watch(name))
        return self._sensors[name]

    @staticmethod
    def _beat(sensor: _Sensor, at_us: int, body: Json) -> None:
        watch, state = sensor.watch, body.get("state")
        if body.get("footage") and watch.last_us is not None and not watch.footage:
            return  # a video of a directory camera, whose own heartbeats cover it
        watch.footage = bool(body.get("footage"))
        if watch.last_us is None:
            watch.first_us = at_us
        elif not watch.footage and at_us > watch.last_us:
            if sensor.stopped:
                watch.lapses.append(Lapse(sensor.stopped_at_us, at_us, sensor.stopped))
            elif state == "started":
                watch.lapses.append(Lapse(watch.last_us, at_us, "it broke off at some time after this heartbeat"))
            elif at_us > sensor.overdue_us:
                watch.lapses.append(Lapse(watch.last_us, at_us, "its heartbeats stopped"))
        watch.last_us = at_us
        sensor.overdue_us = at_us + round((_LATE * body.get("every_s", _USUAL_BEAT_S) + _LEEWAY_S) * 1e6)
        sensor.stopped = _get_stop_reason(body)
        sensor.stopped_at_us = parse_utc(body["analysed_until"]) if "analysed_until" in body else at_us


def _get_stop_reason(heartbeat: Json) -> str | None:
    match heartbeat.get("state"):
        case "ended":
            return f"it was stopped: {heartbeat.get('reason', 'no reason is given')}"
        case "paused":
            return "nothing was analysed"
    return None


def _find_final_lapse(sensor: _Sensor, end_us: int, seen_at_us: Mapping[str, int] | None) -> Lapse | None:
    watch = sensor.watch
    if watch.last_us is None or watch.footage:
        return None
    if sensor.stopped:
        return Lapse(sensor.stopped_at_us, None, sensor.stopped)
    watched_until_us = watch.last_us
    reported_us = seen_at_us.get(watch.sensor, 0) if seen_at_us else 0
    if reported_us <= sensor.overdue_us:  # a later time belongs to a run whose heartbeats are not here
        watched_until_us = max(watched_until_us, reported_us)
    if end_us > sensor.overdue_us:
        return Lapse(watched_until_us, None, "its heartbeats stopped")
    if seen_at_us is not None and end_us > max(watch.last_us, reported_us) + _SEEN_AT_VALIDITY_US:
        return Lapse(watched_until_us, None, "no analysed input was reported since")
    return None


def _joined(lapses: list[Lapse]) -> list[Lapse]:
    joined: list[Lapse] = []
    for lapse in sorted(lapses, key=lambda one: one.from_us):
        if not joined or ((end := joined[-1].until_us) is not None and end < lapse.from_us):
            joined.append(lapse)
            continue
        last = joined.pop()
        until_us = None if last.until_us is None or lapse.until_us is None else max(last.until_us, lapse.until_us)
        reason = last.reason if lapse.reason in last.reason or ";" in last.reason else f"{last.reason}; {lapse.reason}"
        joined.append(Lapse(last.from_us, until_us, reason))
    return joined
