"""The uplink within a watch: nothing that befalls it may stop the cameras."""

import logging
import threading
from collections.abc import Callable

from keelwatch.uplink.uplink import Uplink

_RESTART_S = 30
_PATIENCE_S = 86400
"""Links drop for hours at sea, and that is no fault aboard."""
log = logging.getLogger(__name__)


class ShoreLink:
    def __init__(self, new_uplink: Callable[[], Uplink]) -> None:
        self._new_uplink = new_uplink
        self._uplink: Uplink | None = None
        self._failure = ""

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self._uplink = self._new_uplink()
                self._uplink.run(stopping)
            except Exception as error:
                if not self._failure:
                    log.exception("the uplink failed, and is started afresh")
                self._uplink, self._failure = None, f"it failed: {type(error).__name__}"
                stopping.wait(_RESTART_S)

    def failing_s(self) -> float:
        return uplink.failing_s() if (uplink := self._uplink) else 0

    def problem(self) -> str:
        if (uplink := self._uplink) and uplink.idle:
            self._failure = ""
        if uplink and (uplink.refused or uplink.failing_s() > _PATIENCE_S):
            return uplink.problem
        return self._failure
