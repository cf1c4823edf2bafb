"""A sensor that is not watching is an incident."""

from dataclasses import dataclass

from keelwatch.core.messages_pb2 import Report
from keelwatch.incidents.journal import Incident, Journal, Step

_MIN_REPEATED_FAILURES = 3
_FAILURE_WINDOW_US = 60 * 10**6
_TROUBLES = {
    "frozen": "frozen: the picture no longer changes",
    "covered": "covered: the picture shows no detail, as behind a cover or in darkness, thick smoke or fog",
    "blinded": "blinded: most of the picture is glare",
    "unstable": "unstable: the camera keeps dropping its connection or failing requests",
    "unranged": "unranged: guard_m cannot be kept, as no horizon is found or the mounting cannot measure that range",
    "mismatched": (
        "mismatched: a service runs another model, analysis section or software version than the signed settings name"
    ),
}


@dataclass
class Fault(Incident):
    cause: str = ""
    well_s: float = 0


def has_repeated_failures(failure_times_us: dict[str, list[int]], report: Report) -> bool:
    """Add the report to its sensor's recent failures if it is one, and return whether they amount to a fault."""
    at = report.at
    earlier = failure_times_us.pop(at.sensor, ())
    recent = [time_us for time_us in earlier if abs(at.observed_at_us - time_us) <= _FAILURE_WINDOW_US]
    if report.gap.failed:
        recent.append(at.observed_at_us)
    if recent and not report.end.final:
        failure_times_us[at.sensor] = recent[-_MIN_REPEATED_FAILURES:]
    return len(recent) >= _MIN_REPEATED_FAILURES


def follow_fault(faults: dict[str, Fault], step: Step, journal: Journal, *, blind: bool) -> None:
    report, sensor = step.report, step.report.at.sensor
    fault, trouble = faults.get(sensor), report.frame.trouble
    if report.gap.fault or blind or trouble:
        fault = faults[sensor] = fault or Fault("sensor_fault")
        if not fault.id or trouble != fault.cause:
            reason = _TROUBLES.get(trouble, trouble) or report.gap.reason
            event = journal.tell(fault, "updated" if fault.id else "opened", reason=reason)
            if trouble:
                step.illustrate(event)
        fault.cause, fault.well_s = trouble, 0
    elif fault and report.HasField("start"):
        fault.well_s = 0
    elif fault and report.WhichOneof("what") not in ("gap", "end") and not report.frame.doubtful:
        fault.well_s += step.elapsed_s
        if fault.well_s >= (step.rules.recover_s if step.sensor.role else 0):
            journal.tell(faults.pop(sensor), "cleared")
