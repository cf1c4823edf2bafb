"""Detects a camera that keeps dropping its connection, although no single drop lasts long enough to be a fault."""

from collections import deque
from typing import NamedTuple

UNSTABLE = "unstable"
_WINDOW_S = 120
_MIN_DROP_COUNT = 3
_MAX_DROP_COUNT = 10


class _Drop(NamedTuple):
    ended_at_s: float
    lost_s: float


class DropMonitor:
    """A camera is unstable after 10 drops in two minutes, or after 3 that together last `offline_s`.

    It is stable again once it is below half of both limits, so that a camera near a limit is one fault.
    """

    def __init__(self, offline_s: float) -> None:
        self._offline_s = offline_s
        self._drops: deque[_Drop] = deque()
        self._unstable = False

    def record_drop(self, now_s: float, lost_s: float) -> None:
        """Record a drop that ended at the monotonic time `now_s` and cost `lost_s` of video."""
        self._drops.append(_Drop(now_s, lost_s))

    def is_unstable(self, now_s: float) -> bool:
        """Return whether the drops before the monotonic time `now_s` amount to a fault."""
        while self._drops and now_s - self._drops[0].ended_at_s > _WINDOW_S:
            self._drops.popleft()
        limit_scale = 0.5 if self._unstable else 1
        drop_count = len(self._drops)
        lost_s = sum(drop.lost_s for drop in self._drops)
        too_many = drop_count >= limit_scale * _MAX_DROP_COUNT
        too_long = drop_count >= limit_scale * _MIN_DROP_COUNT and lost_s >= limit_scale * self._offline_s
        self._unstable = too_many or too_long
        return self._unstable
