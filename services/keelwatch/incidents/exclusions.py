"""Flame and smoke that raise no alarm, as hot work or as another vessel's exhaust. Each is recorded all the same."""

from keelwatch.core.messages_pb2 import Detection
from keelwatch.incidents.blaze import find_exhaust
from keelwatch.incidents.journal import Journal, Step

WHOLE_IMAGE = ""
"""Stands for all of the image in `Frame.suppressed_zones`. No zone can have this name."""
_MIN_FRACTION_IN_ZONE = 0.7
"""Flames that outgrow a suppressed zone alarm."""
_RECORD_INTERVALS_S = {"hot_work": 60, "exhaust": 600}


def is_suppressed(detection: Detection, step: Step) -> bool:
    """Whether the detection is flame or smoke under a hot work suppression."""
    frame = step.report.frame
    if detection.label not in ("fire", "smoke"):
        return False
    if WHOLE_IMAGE in frame.suppressed_zones:
        return True
    size_wh = (frame.width, frame.height)
    zones = [step.sensor.zones[name] for name in frame.suppressed_zones if name in step.sensor.zones]
    if detection.label == "smoke":  # which drifts out of the zone that it rises from
        return any(zone.holds_foot(detection.xyxy, size_wh) for zone in zones)
    return any(zone.share_of(detection.xyxy, size_wh) >= _MIN_FRACTION_IN_ZONE for zone in zones)


def record_exclusions(
    recorded_at_s: dict[str, float], detections: list[Detection], step: Step, journal: Journal
) -> None:
    """Write a `suppressed` record for each reason that is due. `recorded_at_s` holds the run's last, by reason."""
    frame = step.report.frame
    time_s = step.report.at.time_s
    suppressed = [detection for detection in detections if is_suppressed(detection, step)]
    others = [detection for detection in detections if detection not in suppressed]
    exhaust = find_exhaust(others, (frame.width, frame.height), step.sensor.role)
    for reason, excluded in (("hot_work", suppressed), ("exhaust", exhaust)):
        is_due = reason not in recorded_at_s or time_s - recorded_at_s[reason] >= _RECORD_INTERVALS_S[reason]
        if excluded and is_due:
            recorded_at_s[reason] = time_s
            zones = [name for name in frame.suppressed_zones if name != WHOLE_IMAGE and reason == "hot_work"]
            step.illustrate(journal.write("suppressed", excluded, reason=reason, zones=zones), clip=False)
