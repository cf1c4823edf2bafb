"""The watch's regular duties. Each waits out a failure of the store, which meanwhile shows as a fault."""

import threading
import time
from collections.abc import Callable
from datetime import datetime

from keelwatch.core.clock import now_us
from keelwatch.core.errors import BrokerError, StoreError
from keelwatch.core.messages_pb2 import Event
from keelwatch.core.plain import number
from keelwatch.store.database import Database
from keelwatch.watch.dispatch import Dispatch
from keelwatch.watch.orders import site_event
from keelwatch.watch.retention import Storekeeper
from keelwatch.watch.settings import CLOCK
from keelwatch.watch.situation import Situation

_TICK_S, _SITUATION_EVERY_S = 0.2, 3
_TIDY_EVERY_S, _TIDY_IN_NEED_S = 60, 2
_SMALLEST_STEP_S = 2


class Housekeeping:
    def __init__(
        self,
        origin: str,
        database: Database,
        write: Callable[[list[Event]], None],
        dispatch: Dispatch,
        storekeeper: Storekeeper,
        situation: Situation,
    ) -> None:
        self._origin, self._database, self._write = origin, database, write
        self._dispatch, self._storekeeper, self._situation = dispatch, storekeeper, situation
        self._failure = self._tidying_problem = ""
        self._orders_read = threading.Event()

    def storage_problem(self) -> str:
        return self._failure or self._tidying_problem

    def alerts_problem(self) -> str:
        faults = {name: courier.get_fault() for name, courier in self._dispatch.couriers.items()}
        return "; ".join(f"{name}: {fault}" for name, fault in faults.items() if fault)

    def run(self, last_running_at: str | None, closing: threading.Event) -> None:
        # While the watch was off, only a step back past its last moment can be told from time passing.
        behind_s = datetime.fromisoformat(last_running_at).timestamp() - now_us() / 1e6 if last_running_at else 0
        offset_s, saved_at, last_round = _clock_offset_s() + max(behind_s, 0), 0.0, False
        while not last_round:
            last_round = closing.wait(_TICK_S)
            try:
                offset_s = self._note_clock(offset_s)
                self._write([])
                self._dispatch.catch_up()
                self._orders_read.set()
                self._dispatch.suppressions.advance(self._write)
                if last_round or time.monotonic() - saved_at >= _SITUATION_EVERY_S:
                    self._situation.save(self._database, self._dispatch.suppressions.describe())
                    saved_at, self._failure = time.monotonic(), ""
            except (StoreError, BrokerError) as error:
                self._failure = f"records cannot be stored: {error}"

    def tidy(self, closing: threading.Event) -> None:
        tidied_at = -float(_TIDY_EVERY_S)
        while not closing.wait(_TIDY_IN_NEED_S):
            pressed = self._tidying_problem or self._storekeeper.is_short_of_room()
            # Nothing may go before the holds on evidence are known.
            if self._orders_read.is_set() and (pressed or time.monotonic() - tidied_at >= _TIDY_EVERY_S):
                began = time.monotonic()
                try:
                    self._tidying_problem = self._storekeeper.tidy(self._dispatch.orders.on_hold, self._write)
                except (StoreError, BrokerError, OSError) as error:
                    self._tidying_problem = f"old pictures cannot be removed: {error}"
                tidied_at = time.monotonic()
                closing.wait(min(20 * (tidied_at - began), _TIDY_EVERY_S))  # a large store is gone through less often

    def _note_clock(self, offset_before_s: float) -> float:
        offset_s = _clock_offset_s()
        if abs(step_s := offset_s - offset_before_s) >= _SMALLEST_STEP_S:
            self._write([site_event(self._origin, "clock.stepped", {"by_s": number(step_s, 1)}, CLOCK)])
        return offset_s


def _clock_offset_s() -> float:
    return now_us() / 1e6 - time.clock_gettime(time.CLOCK_BOOTTIME)
