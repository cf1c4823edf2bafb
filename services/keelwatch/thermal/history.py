"""What a hold's imagers have reported lately, and which of them cannot be trusted."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean, median, median_low

import numpy as np
from numpy.typing import ArrayLike

from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_pb2 import Look
from keelwatch.core.hold_settings import LONG_BASELINE_S, LONG_BASELINE_STEP_S, REMEMBERED_S

_KEPT_LOOKS = 14
_DENSE_S = 1800
"""Looks are kept evenly over about this long, and ever more thinly before it."""
_STUCK_VALUES, _STUCK_S, _COARSE_STUCK_S = 7, 600, 7200
_LEAST_JUMP_K, _MOST_JUMP_K, _LONGEST_JUMP_S = 2.5, 10.0, 660
_HOT_FOR_EMPTY_C = 57.0
_DAY_S = 86400
_LEVEL_LOOK_COUNT = 3
HOTTEST = ""
"""In place of a slot, for an imager that reports only its hottest container."""


@dataclass
class Seen:
    time_s: float
    celsius: dict[str, float]


@dataclass
class Imager:
    looks: list[Seen] = field(default_factory=list)
    latest: Seen | None = None
    same_since_s: float = 0
    repeats: int = 0
    coarse_changes: int | None = 0
    """How often it has changed by whole or half degrees, or None once it has shown a finer reading."""
    stuck: bool = False
    unheard_s: float = 0
    """By the site's own timer, which runs on when every imager has stopped."""
    timed: bool = False
    """Heard since the site last started, so that `unheard_s` is the whole time since `latest`."""
    hot_empty_slot: str = ""
    daily_minimums: list[Seen] = field(default_factory=list)
    """For each day of the long baseline, the least by which each container was above the rest of the hold."""

    def get_levels(self) -> dict[str, float]:
        """Return each container's median over the last three looks, by slot or under HOTTEST."""
        looks = self.looks[-_LEVEL_LOOK_COUNT:]
        if len(looks) < _LEVEL_LOOK_COUNT:
            return {}
        if all(len(look.celsius) == 1 for look in looks):
            return {HOTTEST: median(max(look.celsius.values()) for look in looks)}
        slots = [slot for slot in looks[0].celsius if all(slot in look.celsius for look in looks)]
        return {slot: median(look.celsius[slot] for look in looks) for slot in slots}

    def record_excess(self, time_s: float, excess_k: dict[str, float]) -> None:
        """Add each container's excess over the rest of the hold at `time_s` to the long baseline."""
        days = [day for day in self.daily_minimums if abs(time_s - day.time_s) <= LONG_BASELINE_S]
        if not days or abs(time_s - days[-1].time_s) >= _DAY_S:
            days.append(Seen(time_s, {}))
        minimums = days[-1].celsius
        for slot, value in excess_k.items():
            minimums[slot] = round(min(value, minimums.get(slot, value)), 2)
        self.daily_minimums = days

    def get_min_excess_k(self, slot: str) -> float | None:
        """Return the least excess of `slot`, or of HOTTEST, in the long baseline."""
        return min((day.celsius[slot] for day in self.daily_minimums if slot in day.celsius), default=None)

    def add(self, look: Seen, others_fine: bool) -> None:
        if self.latest and look.celsius and look.celsius == self.latest.celsius:
            self.repeats += 1
        else:
            self.repeats, self.same_since_s = 0, look.time_s
            whole = all(celsius % 0.5 == 0 for celsius in look.celsius.values())
            self.coarse_changes = self.coarse_changes + 1 if whole and self.coarse_changes is not None else None
        self.latest, self.unheard_s, self.timed = look, 0, True
        # A working imager's last digit flickers, unless it reports whole or half degrees.
        flickers = self.coarse_changes is None or (others_fine and self.coarse_changes < 3)
        same_s, same_values = look.time_s - self.same_since_s, self.repeats * len(look.celsius)
        patience_s = _STUCK_S if flickers else _COARSE_STUCK_S
        self.stuck = self.repeats >= 2 and same_values >= _STUCK_VALUES and same_s >= patience_s
        if self.stuck:
            self.looks = [kept for kept in self.looks if kept.time_s < self.same_since_s]
        elif look.celsius and not (flickers and self.repeats):  # a repeat may be the start of sticking
            self._keep(look)

    def _keep(self, look: Seen) -> None:
        self.looks = [*(kept for kept in self.looks if look.time_s - kept.time_s <= REMEMBERED_S), look]
        if len(self.looks) > _KEPT_LOOKS:
            ages = [look.time_s - kept.time_s for kept in self.looks]
            spare = min(range(1, len(ages) - 2), key=lambda n: (ages[n - 1] - ages[n + 1]) / (ages[n] + _DENSE_S))
            del self.looks[spare]

    def warming_k(self, from_s: float, to_s: float) -> float:
        """Of its hottest container."""
        times_s, peaks = zip(*((look.time_s, max(look.celsius.values())) for look in self.looks), strict=True)
        return float(np.diff(np.interp((from_s, to_s), times_s, peaks))[0])

    def shift(self, by_s: float) -> None:
        self.looks = [Seen(look.time_s + by_s, look.celsius) for look in self.looks]
        self.latest = self.latest and Seen(self.latest.time_s + by_s, self.latest.celsius)
        self.same_since_s += by_s
        self.daily_minimums = [Seen(day.time_s + by_s, day.celsius) for day in self.daily_minimums]


def estimate_ambient(celsius: ArrayLike) -> float:
    """Return the level of the rest of the hold: the lower quartile, since a fire may warm half of a small one."""
    return float(np.quantile(np.asarray(celsius, float), 0.25, method="lower"))


def _add_offset(looks: list[Seen], offset_k: float) -> list[Seen]:
    return [Seen(look.time_s, {slot: value + offset_k for slot, value in look.celsius.items()}) for look in looks]


def _level_jump_k(looks: list[Seen]) -> float:
    """How far all readings jumped at the look before the last, if they were level before and after."""
    if len(looks) < 3 or looks[-2].time_s - looks[-3].time_s > _LONGEST_JUMP_S:
        return 0
    if abs(max(looks[-2].celsius.values()) - max(looks[-3].celsius.values())) < _LEAST_JUMP_K:
        return 0
    *before, jumps, after = (_changes(*pair) for pair in pairwise(looks))
    jump_k = fmean(jumps)
    others = [*(fmean(changes) for changes in (*before, after)), *((each - jump_k) * 0.7 for each in jumps)]
    return jump_k if abs(jump_k) <= _MOST_JUMP_K and max(map(abs, others)) < 0.35 * abs(jump_k) else 0


def _changes(earlier: Seen, later: Seen) -> list[float]:
    """Of each container in both looks, or else of the hottest."""
    shared = [celsius - earlier.celsius[slot] for slot, celsius in later.celsius.items() if slot in earlier.celsius]
    return shared or [max(later.celsius.values()) - max(earlier.celsius.values())]


@dataclass
class History:
    imagers: dict[str, Imager] = field(default_factory=dict)
    sampled_s: float = 0
    """When the long baseline was last sampled."""

    @property
    def now_s(self) -> float:
        return max((imager.latest.time_s for imager in self.imagers.values() if imager.latest), default=0)

    def add(self, layout: Layout, looks: Iterable[Look]) -> None:
        """Looks that are no newer than their imager's latest are passed over, as are empty slots."""
        for look in sorted(looks, key=lambda look: (look.time_s, look.imager)):
            if not (read := look.celsius):
                continue
            imager = self.imagers.setdefault(look.imager, Imager())
            if not imager.latest or look.time_s > imager.latest.time_s:
                if abs(look.time_s - self.sampled_s) >= LONG_BASELINE_STEP_S:
                    self._sample_long_baseline(look.time_s)
                celsius = {slot: read[slot] for slot in layout.watched[look.imager] if slot in read}
                imager.add(Seen(look.time_s, celsius), any(i.coarse_changes is None for i in self.imagers.values()))
                self._follow_recalibration(imager)
                hottest = max(read, key=read.__getitem__) if len(read) > len(celsius) else ""
                stray = hottest and hottest not in celsius and read[hottest] >= _HOT_FOR_EMPTY_C
                imager.hot_empty_slot = hottest if stray else ""
        oldest_s = self.now_s - REMEMBERED_S
        for imager in self.imagers.values():
            imager.looks = [look for look in imager.looks if look.time_s >= oldest_s]

    def _sample_long_baseline(self, time_s: float) -> None:
        self.sampled_s = time_s
        oldest_s = self.now_s - LONG_BASELINE_STEP_S
        recent = [imager for imager in self.imagers.values() if imager.looks and imager.looks[-1].time_s >= oldest_s]
        levels = [imager.get_levels() for imager in recent]
        all_celsius = [celsius for own in levels for celsius in own.values()]
        if not all_celsius:
            return
        ambient_c = estimate_ambient(all_celsius)
        for imager, own in zip(recent, levels, strict=True):
            imager.record_excess(time_s, {slot: celsius - ambient_c for slot, celsius in own.items()})

    def _follow_recalibration(self, imager: Imager) -> None:
        """Moves its baseline by a jump that the rest of the hold did not share."""
        looks = imager.looks
        if not looks or looks[-1] is not imager.latest or not (jump_k := _level_jump_k(looks[-4:])):
            return
        span_s = looks[-3].time_s, looks[-2].time_s
        shares = [
            other.warming_k(*span_s) / jump_k for other in self.imagers.values() if other.looks and other is not imager
        ]
        if median_low(shares or [0]) < 0.4:
            looks[:-2] = _add_offset(looks[:-2], jump_k)
            imager.daily_minimums = _add_offset(imager.daily_minimums, jump_k)

    def on_one_clock(self, looks: Iterable[Look], tolerance_s: float, *, backlog: bool) -> list[Look]:
        """The looks, with those of an imager whose clock is astray moved to the others' time."""
        if not (newest := _newest_s(looks := list(looks))):
            return []
        clocks = {n: i.latest.time_s + i.unheard_s for n, i in self.imagers.items() if i.latest and i.timed} | newest
        now_s = median_low(clocks.values())
        by_s = {name: now_s - time_s for name, time_s in newest.items() if abs(now_s - time_s) > tolerance_s}
        if backlog:  # in which an imager that is behind may simply have stopped
            by_s = {name: min(step_s, 0) for name, step_s in by_s.items()}
        return [Look(imager=o.imager, time_s=o.time_s + by_s.get(o.imager, 0), celsius=o.celsius) for o in looks]

    def follow_clock(self, looks: Iterable[Look]) -> None:
        """If the readings' clock has stepped back, take the past along, so that the baseline holds."""
        newest = _newest_s(looks)
        newest_s = max(newest.values(), default=0)
        ahead = {name: i for name, i in self.imagers.items() if i.latest and i.latest.time_s > newest_s}
        if ahead.keys() & newest:
            by_s = newest_s - self.now_s - 60
            for imager in ahead.values():
                imager.shift(by_s)

    def faults(self, layout: Layout, silent_s: float) -> dict[str, str]:
        faults, now_s = {}, self.now_s
        for name in (name for name, slots in layout.watched.items() if slots):
            imager = self.imagers.get(name)
            if not imager or (not imager.latest and imager.unheard_s > silent_s):
                faults[name] = "it has given no reading"
            elif imager.latest and max(imager.unheard_s, now_s - imager.latest.time_s) > silent_s:
                faults[name] = "its readings have stopped"
            elif imager.stuck:
                faults[name] = "it is stuck: its readings do not change"
        return faults


def _newest_s(looks: Iterable[Look]) -> dict[str, float]:
    return dict(sorted((look.imager, look.time_s) for look in looks))
