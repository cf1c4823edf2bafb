"""The threads of a long-running process, and whether each is well."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)


class Health:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.failure: BaseException | None = None
        self._problems: dict[str, str] = {}
        self._deadlines: dict[str, float] = {}
        self._threads: list[threading.Thread] = []

    def report(self, part: str, problem: str = "") -> None:
        """Logs only a change, so that an outage is two lines however long it lasts."""
        if self._problems.get(part, "") != problem:
            log.log(
                logging.WARNING if problem and problem != "starting" else logging.INFO,
                "%s: %s",
                part,
                problem or "ready",
            )
        self._problems[part] = problem

    def beat(self, part: str, again_within_s: float) -> None:
        self._deadlines[part] = time.monotonic() + again_within_s

    def stuck(self) -> dict[str, str]:
        return {part: "stuck" for part, deadline in list(self._deadlines.items()) if time.monotonic() > deadline}

    def problems(self) -> dict[str, str]:
        found = {part: problem for part, problem in list(self._problems.items()) if problem} | self.stuck()
        return found | ({"service": "stopping"} if self.stopping.is_set() else {})

    def spawn(self, work: Callable[[], None]) -> None:
        """If any part ends, the whole service does: half a service would look alive and do nothing."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:  # noqa: BLE001 - raised again by `wait`
                self.failure = self.failure or error
            finally:
                self.stopping.set()

        self._threads.append(threading.Thread(target=guarded, daemon=True))
        self._threads[-1].start()

    def wait(self, drain_s: float) -> None:
        self.stopping.wait()
        deadline = time.monotonic() + drain_s
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        if self.failure:
            raise self.failure
