"""Numbers one sensor's events and keeps the thread of each incident."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import orjson

from keelwatch.core.ids import EVENTS_A_STEP, incident_id, record_id
from keelwatch.core.messages_pb2 import Detection, Event, Report
from keelwatch.core.plain import number
from keelwatch.core.settings import Analysis, SensorSettings

_CRITICAL = ("fire", "vessel_fire", "hold_fire")
_VERDICT_VALIDITY_S = 12 * 3600


@dataclass
class Incident:
    kind: str
    id: str = ""
    last_record: str = ""
    unseen_s: float = 0
    recurrence_of: str = field(default="", kw_only=True)
    """The incident that first showed the same still regions, until this one shows anything more."""


@dataclass
class Step:
    """One report, with what is needed to judge it."""

    report: Report
    sensor: SensorSettings
    rules: Analysis
    elapsed_s: float = 0
    """The watched time that it adds."""
    is_video_file: bool = False

    def illustrate(self, event: Event, *, clip: bool = True) -> None:
        event.wants_picture = not self.report.HasField("still")  # which is its own evidence
        event.wants_clip = clip and event.wants_picture and bool(self.sensor.role)


def has_verdict_expired(alarmed_at_us: int, report: Report) -> bool:
    """Whether a fire has gone on for so long since its last alarm that a verdict on it must be given again."""
    return abs(report.at.observed_at_us - alarmed_at_us) >= _VERDICT_VALIDITY_S * 1e6


class Journal:
    """The events that one report gives rise to."""

    def __init__(self, report: Report) -> None:
        self._report = report
        # Sequences follow from the step alone, so no loss of state can make two events share an id.
        self._sequence = report.at.step * EVENTS_A_STEP
        self.events: list[Event] = []

    def write(self, record_kind: str, seen: Iterable[Detection] = (), /, **body: object) -> Event:
        report, frame = self._report, self._report.frame
        body |= {"time_s": number(report.at.time_s, 3), "settings": report.settings}
        if report.HasField("frame"):
            body |= {"model": frame.model, "width": frame.width, "height": frame.height}
        event = Event(
            at=report.at, sequence=self._sequence, kind=record_kind, body_json=orjson.dumps(body), targets=seen
        )
        if report.HasField("still") and record_kind != "settings":
            event.evidence.append(report.still.evidence)
        self._sequence += record_kind != "settings"  # it is written only once, and must shift no other
        self.events.append(event)
        return event

    def tell(self, incident: Incident, change: str, seen: Iterable[Detection] = (), /, **body: object) -> Event:
        """Add to an incident's story: `change` is opened, updated or cleared."""
        body = {"kind": incident.kind, "severity": "critical" if incident.kind in _CRITICAL else "warning"} | body
        if incident.recurrence_of:  # on each record, as shore may get any of them first
            body["recurrence_of"] = incident.recurrence_of
        event = self.write(f"incident.{change}", seen, **body)
        at = event.at
        name = record_id(at.origin, at.sensor, at.epoch, event.sequence, event.kind)
        incident.id = incident.id or incident_id(at.origin, name)
        event.incident, event.previous, incident.last_record = incident.id, incident.last_record, name
        return event
