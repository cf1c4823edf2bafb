"""Keeps pictures and clips within their budget. Records are never removed."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import IO

from keelwatch.core.clock import now_us
from keelwatch.core.errors import StoreError
from keelwatch.core.messages_pb2 import Event
from keelwatch.store import holdings
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database
from keelwatch.watch.orders import site_event
from keelwatch.watch.settings import STORAGE, Retention

_GB, _DAY_US = 10**9, 86400 * 10**6
_HEADROOM = 0.05
"""Of the budget, freed at one go, so that each new picture does not cost a record of a removal."""
_A_RECORD = 500


class Storekeeper:
    def __init__(self, origin: str, rules: Retention, database: Database, blobs: Blobs) -> None:
        self._origin, self._rules, self._database, self._blobs = origin, rules, database, blobs
        self._budget, self._reserve = rules.budget_gb * _GB, rules.reserve_gb * _GB

    def keep(self, content: IO[bytes]) -> str:
        if self._blobs.free_bytes() < self._reserve:
            raise StoreError("the disk is full")
        return self._blobs.put(content)

    def is_short_of_room(self) -> bool:
        return self._blobs.free_bytes() < 2 * self._reserve

    def tidy(self, on_hold: Collection[str], write: Callable[[list[Event]], None]) -> str:
        """Returns the problem that is left, if any."""
        rules, held = self._rules, holdings.held_bytes(self._database, self._blobs, self._origin)
        over_budget = held - self._budget * (1 - _HEADROOM) if held > self._budget else 0
        lacking = 2 * self._reserve - self._blobs.free_bytes()
        going: defaultdict[str, list[str]] = defaultdict(list)
        freed = 0
        for holding in holdings.removable(self._database, self._origin, on_hold, even_unsent=rules.remove_unsent):
            days = rules.incident_days if holding.of_incident else rules.routine_days
            reasons = {
                "the disk was nearly full": freed < lacking,
                "over the budget": freed < over_budget,
                f"older than {days:g} days": now_us() - holding.observed_at_us > days * _DAY_US,
            }
            if reason := next((text for text, applies in reasons.items() if applies), None):
                going[reason].append(holding.digest)
                freed += holding.size
        for reason, digests in going.items():
            for start in range(0, len(digests), _A_RECORD):
                some = digests[start : start + _A_RECORD]
                write([site_event(self._origin, "evidence.removed", {"removed": some, "reason": reason}, STORAGE)])
                holdings.discard(self._database, self._blobs, self._origin, some)
        if self._blobs.free_bytes() < self._reserve:
            return "the disk is full: new pictures and clips cannot be stored"
        if held - freed > self._budget:
            return "over the budget: the evidence that is left is on hold, or shore does not have it"
        return ""
