"""A contact's start, grade and end, and the incident that a flagged one becomes."""

from dataclasses import dataclass, field

import numpy as np

from keelwatch.core.boxes import ious
from keelwatch.core.messages_pb2 import Detection, Track
from keelwatch.core.plain import grade_of
from keelwatch.incidents.journal import Incident, Journal, Step

_SAME_PLACE = 0.2
_LONGEST_CLEARING_S = 900
_MOST_OPEN = 50
_GROWTH_FACTOR = 4
"""In area, so at half the range."""


@dataclass
class Flagged(Incident):
    track: int = 0
    xyxy: list[float] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    seen_s: float = 0
    reference_area: float = 0
    """Of its box when it last alarmed, as a fraction of the image."""


def log_contacts(known: dict[int, str], step: Step, journal: Journal) -> None:
    frame, sensor = step.report.frame, step.sensor
    if sensor.role not in (None, "lookout") and not (sensor.mounting or any(z.guard for z in sensor.zones.values())):
        return  # a deck camera's vessels are mostly its own ship
    for track in frame.tracks:
        if track.label == "vessel" and known.get(track.number) != track.grade.level:
            kind = "contact.graded" if track.number in known else "contact.started"
            journal.write(kind, [as_detection(track)], track=track.number, grade=grade_of(track.grade))
            known[track.number] = track.grade.level
    for track in frame.lost:
        end_contact(known, track, "out of sight", journal)


def end_contact(known: dict[int, str], track: Track, reason: str, journal: Journal) -> None:
    if known.pop(track.number, None):
        journal.write("contact.ended", [as_detection(track)], track=track.number, reason=reason)


def follow_flagged(incidents: list[Flagged], step: Step, journal: Journal) -> None:
    frame = step.report.frame
    for incident in incidents:
        incident.unseen_s += 0 if frame.doubtful else step.elapsed_s
    for track in (track for track in frame.tracks if track.flags):
        xyxy = np.divide(list(track.xyxy), (frame.width, frame.height) * 2).tolist()
        if not (found := _incident_of(track, xyxy, incidents)):
            if len(incidents) >= _MOST_OPEN:
                continue
            incidents.append(found := Flagged("contact"))
        found.track, found.xyxy, found.unseen_s, found.seen_s = track.number, xyxy, 0, found.seen_s + step.elapsed_s
        fresh = [flag for flag in track.flags if flag not in found.flags]
        area = (xyxy[2] - xyxy[0]) * (xyxy[3] - xyxy[1])
        found.reference_area = found.reference_area or area
        has_grown = area > _GROWTH_FACTOR * found.reference_area
        if fresh or has_grown:
            found.flags += fresh
            found.reference_area = area
            facts = {"track": track.number, "grade": grade_of(track.grade)} | _facts(found)
            if has_grown:
                facts["grown"] = True
            step.illustrate(journal.tell(found, "updated" if found.id else "opened", [as_detection(track)], **facts))
    for incident in list(incidents):
        # The longer a thing has lain there, the longer it may be lost: a buoy that comes and goes is one incident.
        if incident.unseen_s >= max(step.rules.clear_s, min(incident.seen_s, _LONGEST_CLEARING_S)):
            incidents.remove(incident)
            journal.tell(incident, "cleared", **_facts(incident))


def as_detection(track: Track) -> Detection:
    seen = track.sighting if track.HasField("sighting") else None
    return Detection(
        label=track.label,
        confidence=track.confidence,
        xyxy=track.xyxy,
        track=track.number,
        grade=track.grade,
        sighting=seen,
    )


def _facts(incident: Flagged) -> dict[str, object]:
    return {"flags": incident.flags, "severity": "warning" if incident.flags == ["no_ais"] else "critical"}


def _incident_of(track: Track, xyxy: list[float], incidents: list[Flagged]) -> Flagged | None:
    """Her own, or that of an earlier track in the same place."""
    if own := next((incident for incident in incidents if incident.track == track.number), None):
        return own
    return next((i for i in incidents if ious(np.array([xyxy]), np.array([i.xyxy]))[0, 0] > _SAME_PLACE), None)
