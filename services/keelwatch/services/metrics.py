"""Every Prometheus metric."""

from prometheus_client import Counter, Gauge, Histogram

from keelwatch.core.clock import now_us
from keelwatch.core.messages_pb2 import Position

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_REFUSALS = ("INVALID_ARGUMENT", "RESOURCE_EXHAUSTED", "UNAUTHENTICATED", "UNAVAILABLE")

WORK = Histogram("keelwatch_work_seconds", "Time spent on one message.", ["stage"], buckets=_SECONDS)
LATENCY = Histogram("keelwatch_latency_seconds", "From ingest until a stage is done.", ["stage"], buckets=_SECONDS)
LAG = Gauge("keelwatch_lag_messages", "Messages that wait for this worker.", ["topic", "partition"])
DROPPED = Counter("keelwatch_dropped_frames", "Frames that were not analysed.", ["stage", "reason"])
DEAD_LETTERS = Counter("keelwatch_dead_letters", "Messages that could not be handled.", ["stage"])
RECORDS = Counter("keelwatch_records", "Records signed and stored.")
READY = Gauge("keelwatch_ready", "1 while /readyz answers 200.")
FAULTY = Gauge("keelwatch_sensors_faulty", "Sensors that are not watching.", ["origin"])
UPLINK_SILENT = Gauge("keelwatch_uplink_silent_seconds", "For how long calls to shore have failed.", ["origin"])
REFUSED = Counter("keelwatch_refused_calls", "Calls that ingest refused.", ["status"])


def start_counters(service: str) -> None:
    """A series that first appears at 1 shows Prometheus no increase."""
    DEAD_LETTERS.labels(service)
    for reason in ("stale", "fault", "unreadable") if service in ("ingest", "dehaze", "detect") else ():
        DROPPED.labels(service, reason)
    for status in _REFUSALS if service == "ingest" else ():
        REFUSED.labels(status)


def age_s(at: Position) -> float:
    return (now_us() - at.observed_at_us) / 1e6
