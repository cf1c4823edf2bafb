"""Probes and heartbeats on Kafka. A probe enters with a report, and the signer returns it to the site."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Sequence

from keelwatch.core.errors import BrokerError
from keelwatch.core.messages_pb2 import Event, Report
from keelwatch.incidents.stage import Incidents
from keelwatch.services.bus import Bus, Letter, letter
from keelwatch.services.topics import LIVENESS
from keelwatch.services.wire_pb2 import LivenessMessage

_HEARTBEAT_INTERVAL_S = 2


def build_liveness_message(origin: str, kind: LivenessMessage.Kind, sensor: str = "", probe: int = 0) -> Letter:
    """Build a message for the liveness topic."""
    return letter(LIVENESS, origin, LivenessMessage(kind=kind, sensor=sensor, probe=probe).SerializeToString())


def send_heartbeats(
    bus: Bus, kind: LivenessMessage.Kind, list_origins: Callable[[], Iterable[str]], stopping: threading.Event
) -> None:
    """Send a heartbeat for each site that `list_origins` returns, until `stopping` is set."""
    while not stopping.wait(_HEARTBEAT_INTERVAL_S):
        with contextlib.suppress(BrokerError):  # the receiver raises the fault
            bus.send([build_liveness_message(origin, kind) for origin in list_origins()])


class ProbeForwarder:
    """The incidents stage, with each report's probe added after that report's events."""

    def __init__(self, incidents: Incidents) -> None:
        self._incidents = incidents

    def process(self, report: Report) -> Sequence[Event]:
        """Return the report's events, and one more that carries its probe, if it has one."""
        events = self._incidents.process(report)
        if report.probe:
            events.append(Event(at=report.at, probe=report.probe))
        return events
