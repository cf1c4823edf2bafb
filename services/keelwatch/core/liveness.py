"""The timeouts after which a sensor no longer counts as watching."""

from keelwatch.core.messages_pb2 import Report
from keelwatch.core.settings import SensorSettings

ANALYSIS_TIMEOUT_S = 15
"""It leaves half of the 30 s within which the crew must know for noticing and for delivery."""
PROBE_INTERVAL_S = 2
CONFIRMATION_S = 2
"""A timeout must persist this long, so that a process that was itself suspended first reads what has arrived."""
_MAX_MISSED_FRAMES = 3


def has_input(report: Report, *, is_camera: bool) -> bool:
    """Return whether a report that is no start, gap or end holds anything that was analysed just now.

    A poll of a camera's directory does not, nor does a hold's report without new readings.
    """
    if report.HasField("hold"):
        return bool(report.hold.looks) and not report.hold.backlog
    return not (is_camera and report.HasField("alive"))


def get_frame_timeout_s(sensor: SensorSettings) -> float:
    """Return the longest normal interval between two analysed frames of the sensor."""
    if sensor.fps == "all":
        return ANALYSIS_TIMEOUT_S
    return max(ANALYSIS_TIMEOUT_S, _MAX_MISSED_FRAMES / sensor.fps)
