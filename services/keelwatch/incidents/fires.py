"""One fire is one incident, across the cameras of its space.

This stage knows nothing of what people have answered. It says what is new in each sighting, and the alarm state
machine of each store decides what that means there.
"""

from dataclasses import dataclass, field

import numpy as np

from keelwatch.core.messages_pb2 import Detection, Frame
from keelwatch.core.settings import SensorSettings
from keelwatch.incidents.blaze import ESCALATION, judge
from keelwatch.incidents.exclusions import is_suppressed
from keelwatch.incidents.journal import Incident, Journal, Step, has_verdict_expired
from keelwatch.incidents.regions import Region, Sighting, age_regions, update_regions

_REMINDER_EVERY_S = 600
_MIN_LONG_GAP_S = 300
"""After this long without a sighting, flames in a known region are not taken to be the same ones."""
_CHATTER_RECURRENCES = 2
_CHATTER_CLEAR_S = 900
"""A still look-alike that keeps coming and going takes this long to clear, so that it makes few records."""
_SEAT_NOT_IN_VIEW_S = 86400
"""The longest `clear_s`: a camera that does not see a recurrence must not keep it from clearing."""


@dataclass
class Seat:
    """One camera's view of a fire."""

    unseen_s: float = 0
    untold_s: float = 0
    interrupted: bool = False
    regions: list[Region] = field(default_factory=list)
    seen_at_us: int | None = None
    """None in state saved before schema 0005, which kept no regions."""


@dataclass
class Blaze(Incident):
    seats: dict[str, Seat] = field(default_factory=dict)
    alarmed_at_us: int = 0
    recurrence_count: int = 0


@dataclass
class FireHistory:
    """What outlasts an incident."""

    cleared: dict[str, Blaze] = field(default_factory=dict)
    """By space, its latest cleared incident if that had still regions."""
    exclusions_at_s: dict[str, dict[str, float]] = field(default_factory=dict)
    """By sensor and reason, the time of its run's latest `suppressed` record."""


def follow_fire(
    blazes: dict[str, Blaze], history: FireHistory, things: list[Detection], step: Step, journal: Journal
) -> None:
    """Open, update or clear the incident of the camera's space, given the confirmed detections of one frame."""
    frame = step.report.frame
    camera = step.report.at.sensor
    space = step.sensor.space or camera
    unsuppressed = [thing for thing in things if not is_suppressed(thing, step)]
    judged = judge(unsuppressed, (frame.width, frame.height), step.sensor.role)
    # Neither hot work nor a view full of smoke shows that the fire is out.
    watched_s = 0 if frame.doubtful or len(unsuppressed) < len(things) else step.elapsed_s
    blaze = blazes.get(space)
    if blaze and not blaze.seats:  # saved before incidents had seats
        blaze.seats[camera] = Seat()
    if blaze and judged and _is_later_video(blaze, step):
        journal.tell(blazes.pop(space), "cleared", unwatched="a later video is a new incident")
        _remember_still_regions(history, space, blaze)
        blaze = None
    seat = blaze.seats.get(camera) if blaze else None
    if seat:
        seat.untold_s += step.elapsed_s
        seat.unseen_s += watched_s
        age_regions(seat.regions, watched_s, step.rules.clear_s)
    if judged and blaze:
        _update_incident(blaze, *judged, step, journal)
    elif judged:
        blazes[space] = _open_incident(history.cleared.pop(space, None), *judged, step, journal)
    elif blaze and seat and _has_cleared(blaze, step):
        step.illustrate(journal.tell(blazes.pop(space), "cleared"), clip=False)
        if step.sensor.role:
            _remember_still_regions(history, space, blaze)


def _open_incident(previous: Blaze | None, kind: str, seen: list[Detection], step: Step, journal: Journal) -> Blaze:
    at_us = step.report.at.observed_at_us
    if previous and _is_recurrence(previous, kind, seen, step):
        blaze = Blaze(
            kind,
            recurrence_of=previous.recurrence_of or previous.id,
            seats=previous.seats,
            alarmed_at_us=previous.alarmed_at_us,
            recurrence_count=previous.recurrence_count + 1,
        )
    else:
        blaze = Blaze(kind, seats={step.report.at.sensor: Seat()}, alarmed_at_us=at_us)
        _update_seat(blaze.seats[step.report.at.sensor], seen, step)
    _write_sighting(blaze, "opened", seen, {}, step, journal)
    return blaze


def _is_recurrence(previous: Blaze, kind: str, seen: list[Detection], step: Step) -> bool:
    """Whether `seen` is only the still regions of the cleared incident `previous`, which this updates."""
    seat = previous.seats.get(step.report.at.sensor)
    if not seat or _is_escalation(previous, kind) or has_verdict_expired(previous.alarmed_at_us, step.report):
        return False
    return not _update_seat(seat, seen, step)


def _update_incident(blaze: Blaze, kind: str, seen: list[Detection], step: Step, journal: Journal) -> None:
    camera = step.report.at.sensor
    causes: dict[str, object] = {}
    if camera not in blaze.seats:
        causes["also_seen_by"] = camera
        blaze.seats[camera] = Seat()
    seat = blaze.seats[camera]
    region_causes = _update_seat(seat, seen, step)
    if step.sensor.role and not causes:
        causes |= dict.fromkeys(sorted(region_causes), True)
    if _is_escalation(blaze, kind):
        causes["escalated_from"] = blaze.kind
        blaze.kind = kind
    if step.sensor.role and not causes and has_verdict_expired(blaze.alarmed_at_us, step.report):
        causes["persists"] = True
    if causes:
        blaze.alarmed_at_us = step.report.at.observed_at_us
        blaze.recurrence_of = ""
        blaze.recurrence_count = 0
    reminders = {"seen_again": seat.interrupted, "continues": seat.untold_s >= _REMINDER_EVERY_S}
    changes = causes | {name: True for name, is_due in reminders.items() if is_due and step.sensor.role}
    if changes:
        _write_sighting(blaze, "updated", seen, changes, step, journal)


def _update_seat(seat: Seat, seen: list[Detection], step: Step) -> set[str]:
    """Apply a sighting to one camera's regions, and return the causes of a new alarm."""
    is_still_image = step.report.HasField("still")
    is_after_gap = not is_still_image and _is_after_long_gap(seat, step)
    if is_after_gap:
        seat.regions = [region for region in seat.regions if region.still]
    if is_after_gap or seat.interrupted:
        for region in seat.regions:
            region.mark_interrupted()
    seat.unseen_s = 0
    seat.seen_at_us = step.report.at.observed_at_us
    sightings = _to_sightings(seen, step.report.frame)
    causes = update_regions(seat.regions, sightings, step.elapsed_s, is_still_image=is_still_image)
    if is_after_gap and "spread" in causes:
        causes = causes - {"spread"} | {"reappeared"}
    return causes


def _write_sighting(
    blaze: Blaze, change: str, seen: list[Detection], changes: dict[str, object], step: Step, journal: Journal
) -> None:
    frame = step.report.frame
    seat = blaze.seats[step.report.at.sensor]
    seat.untold_s = 0
    seat.interrupted = False
    location = _whereabouts(step.sensor, seen, (frame.width, frame.height))
    step.illustrate(journal.tell(blaze, change, seen, **changes, **location))


def _to_sightings(seen: list[Detection], frame: Frame) -> list[Sighting]:
    """A track has no motion of its own: that is on the detection which continued it in this frame."""
    by_track = {detection.track: detection for detection in frame.detections if detection.track}
    sightings = []
    for thing in seen:
        if thing.label != "vessel":
            measured = by_track.get(thing.track, thing)
            xyxy = np.divide(list(thing.xyxy), (frame.width, frame.height) * 2).tolist()
            sightings.append(Sighting(thing.label, xyxy, thing.track, measured.rigid, measured.changing))
    return sightings


def _is_escalation(blaze: Blaze, kind: str) -> bool:
    return ESCALATION.index(kind) > ESCALATION.index(blaze.kind)


def _is_after_long_gap(seat: Seat, step: Step) -> bool:
    if seat.seen_at_us is None:
        return True
    gap_s = (step.report.at.observed_at_us - seat.seen_at_us) / 1e6
    return gap_s >= max(step.rules.clear_s, _MIN_LONG_GAP_S)


def _is_later_video(blaze: Blaze, step: Step) -> bool:
    """A directory camera does not watch between its videos, so its incident cannot clear by itself."""
    if not (step.is_video_file and step.sensor.role):
        return False
    return all(_is_after_long_gap(seat, step) for seat in blaze.seats.values())


def _has_cleared(blaze: Blaze, step: Step) -> bool:
    clear_s = step.rules.clear_s
    if blaze.recurrence_count >= _CHATTER_RECURRENCES:
        clear_s = max(clear_s, _CHATTER_CLEAR_S)
    return all(seat.unseen_s >= clear_s for seat in blaze.seats.values())


def _remember_still_regions(history: FireHistory, space: str, blaze: Blaze) -> None:
    for seat in blaze.seats.values():
        seat.regions = [region for region in seat.regions if region.still]
        seat.unseen_s = _SEAT_NOT_IN_VIEW_S
        for region in seat.regions:
            region.mark_interrupted()
    blaze.seats = {camera: seat for camera, seat in blaze.seats.items() if seat.regions}
    if blaze.seats:
        history.cleared[space] = blaze


def _whereabouts(sensor: SensorSettings, seen: list[Detection], size_wh: tuple[int, int]) -> dict[str, object]:
    zones = [name for name, zone in sensor.zones.items() if any(zone.holds_foot(t.xyxy, size_wh) for t in seen)]
    return {name: value for name, value in {"space": sensor.space, "zones": zones}.items() if value}
