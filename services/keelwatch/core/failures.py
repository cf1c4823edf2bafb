"""An unexpected exception in a stage costs one report, which continues as a gap."""

import logging
from collections import deque
from collections.abc import Sequence
from typing import Protocol

from keelwatch.core.messages_pb2 import Gap, Report

_CONTROL_REPORTS = ("start", "end", "gap")
_logged_failures: deque[tuple[str, str]] = deque(maxlen=1024)
log = logging.getLogger(__name__)


def replace_with_gap(report: Report, error: Exception) -> bool:
    """Log `error`, and replace the report's content with a failed gap.

    Returns False for a start, an end or a gap, which is left as it is. A traceback is logged once for each
    sensor and exception type, as the failure may repeat on every frame.
    """
    reason = f"the analysis failed: {type(error).__name__}"
    failure = (report.at.sensor, reason)
    if failure not in _logged_failures:
        _logged_failures.append(failure)
        log.error("%s: %s", report.at.sensor, reason, exc_info=error)
    if report.WhichOneof("what") in _CONTROL_REPORTS:
        return False
    report.gap.CopyFrom(Gap(reason=reason, frames=1, failed=True))
    return True


class ReportStage(Protocol):
    """A stage from reports to reports: thermal or dri."""

    def process(self, report: Report) -> Sequence[Report]: ...


class GuardedStage:
    """Passes a report on as a gap if the stage raises."""

    def __init__(self, stage: ReportStage) -> None:
        self._stage = stage

    def process(self, report: Report) -> Sequence[Report]:
        """Return the stage's output, or the gap."""
        try:
            return self._stage.process(report)
        except Exception as error:  # noqa: BLE001 - recorded as a gap
            replace_with_gap(report, error)
            return [report]
