"""A bay of containers that exchange heat, with weather, a fuel tank, a fire and imperfect imagers.

It is on purpose not the model that locates fires: here a fire has a power, not a temperature, walls radiate,
hot air climbs the stack, cargo soaks up heat, and no two containers or gaps are alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from keelwatch.core.arrays import Floats
from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_pb2 import Look
from keelwatch.core.hold_settings import ZERO_C_K

START_S = 1_767_225_600.0
"""The first moment of 2026."""
_STEP_S = 30.0
_DAY_S = 86400
_WALL_M2, _STEFAN_BOLTZMANN = 30.0, 5.67e-8  # a 40-foot container's side, roof or floor


@dataclass(frozen=True)
class Scenario:
    slot: str | None = None
    """Where it burns."""
    ignition_s: float = 1800
    power_w: float = 120e3
    growth_s: float = 2400
    """The power grows with the square of time for this long."""
    ambient_c: float = 22
    weather_k: float = 3
    """Half of the day's swing."""
    tank_k: float = 0
    """How far the tank top is above the hold."""
    tank_on_s: float | None = None
    """When its heating starts; by default long ago."""
    other_fires: tuple[tuple[str, float], ...] = ()
    """The slot and ignition time of each further fire. It has the same power and growth."""
    heaters: tuple[tuple[str, float], ...] = ()
    """The slot and mean power of each reefer or heated container."""
    heater_period_s: float | None = None
    """Of a thermostat that is on for half of the time; by default the power is constant."""
    sun_k: float = 0
    """How far the hatch and the port side are above the hold at noon."""
    hottest_only: bool = False
    every_s: float = 300
    seed: int = 0


@dataclass
class Snapshot:
    time_s: float
    """Since the start."""
    looks: list[Look]
    true_c: Floats
    """Tier x row."""


def bay(number: int, rows: int, tiers: int, run: int = 3, gap: int = 2) -> Layout:
    """Imagers that each see `run` containers of a tier and leave `gap` unseen, staggered from tier to tier."""
    port, starboard = range(rows // 2 * 2, 0, -2), range(1, rows + 1, 2)
    row_names, tier_names = (tuple(f"{n:02d}" for n in ns) for ns in ((*port, *starboard), range(2 * tiers, 0, -2)))
    views = [
        tuple(f"{number:02d}{row}{tier}" for row in row_names[max(first, 0) : first + run])
        for line, tier in enumerate(tier_names)
        for first in range(-(line % 2) * ((run + gap + 1) // 2), rows, run + gap)
        if first + run > 0
    ]
    imagers = {f"ir{n}": slots for n, slots in enumerate(views, 1)}
    return Layout(bay=number, rows=row_names, tiers=tier_names, imagers=imagers)


def random_bay(seed: int) -> Layout:
    """Of any size, stowed to uneven heights, with imagers that see along a tier, up a stack or a block of four."""
    random = np.random.default_rng([seed, 3])
    rows, tiers, run, gap = map(int, random.integers((5, 4, 2, 1), (21, 11, 5, 5)))
    full = bay(2 + 4 * int(random.integers(20)), rows, tiers, run, gap)
    slots = np.array(list(full.places)).reshape(tiers, rows)
    unfilled = random.integers(3, size=rows) * (random.random(rows) < 0.3)
    height, width = ((1, run), (1, run), (run, 1), (2, 2))[random.integers(4)]
    views = [
        tuple(slots[line : line + height, max(first, 0) : first + width].ravel().tolist())
        for n, line in enumerate(range(0, tiers, height))
        for first in range(-(n % 2) * ((width + min(gap, width) + 1) // 2), rows, width + min(gap, width))
        if first + width > 0
    ]
    return Layout(
        bay=full.bay,
        rows=full.rows,
        tiers=full.tiers,
        empty=tuple(slots[np.arange(tiers)[:, None] < unfilled].tolist()),
        imagers={f"ir{n}": view for n, view in enumerate(views, 1)},
    )


def simulate(layout: Layout, scenario: Scenario) -> Iterator[Snapshot]:
    """Without end."""
    random = np.random.default_rng(scenario.seed)
    stack, time_s = _Stack(layout, scenario, random), -12 * 3600.0
    while time_s < 0:  # to settle, in steps that only a cool hold allows
        stack.advance(time_s, 10 * _STEP_S)
        time_s += 10 * _STEP_S
    biases = {name: random.normal(0, 1.2) for name in layout.imagers}
    emissivity = random.uniform(0.92, 1, stack.walls_c.shape)
    steps = max(1, round(scenario.every_s / _STEP_S))
    while True:
        air_c = stack.air_c(time_s)
        apparent_c, looks = air_c + emissivity * (stack.walls_c - air_c), []
        for name, slots in layout.watched.items():
            read = {s: round(apparent_c[layout.places[s]] + biases[name] + random.normal(0, 0.25), 1) for s in slots}
            if scenario.hottest_only:
                read = dict(sorted(read.items(), key=lambda reading: reading[1])[-1:])
            looks.append(Look(imager=name, time_s=START_S + time_s, celsius=read))
        yield Snapshot(time_s, looks, stack.walls_c.copy())
        for step in range(steps):
            stack.advance(time_s + step * scenario.every_s / steps, scenario.every_s / steps)
        time_s += scenario.every_s


class _Stack:
    def __init__(self, layout: Layout, scenario: Scenario, random: np.random.Generator) -> None:
        self._scenario, self._places = scenario, layout.places
        self._fires = [*scenario.other_fires]
        if scenario.slot:
            self._fires.append((scenario.slot, scenario.ignition_s))
        shape = (len(layout.tiers), len(layout.rows))
        stowed = np.array([slot in layout.stowed for slot in layout.places]).reshape(shape)

        def uneven(low: float, high: float) -> Floats:
            return random.uniform(low, high) * random.lognormal(0, 0.1, shape)

        self._walls_j_k, self._cargo_j_k = uneven(1.2e6, 2.2e6), random.uniform(3e6, 25e6, shape)
        self._cargo_w_k, self._air_w_k = uneven(30, 90), uneven(40, 160)
        self._beside_m2 = (_WALL_M2 * uneven(0.8, 1))[:, 1:] * (stowed[:, 1:] & stowed[:, :-1])
        self._over_m2 = (_WALL_M2 * uneven(0.7, 1))[1:] * (stowed[1:] & stowed[:-1])
        self._plume_w_k = random.uniform(30, 150)
        self._phase = random.uniform(0, 2 * np.pi)
        self._over_tank = np.abs(np.arange(shape[1]) - random.uniform(0, shape[1])) <= shape[1] * random.uniform(0.4, 1)
        self.walls_c = np.full(shape, float(scenario.ambient_c))
        self._cargo_c = self.walls_c + random.normal(0, 2, shape)

    def air_c(self, time_s: float) -> float:
        return float(self._scenario.ambient_c + self._scenario.weather_k * np.sin(time_s / 13751 + self._phase))

    def advance(self, time_s: float, step_s: float) -> None:
        scenario, walls, air_c = self._scenario, self.walls_c, self.air_c(time_s)
        soaked = self._cargo_w_k * (walls - self._cargo_c)
        watts = self._air_w_k * (air_c - walls) - soaked
        sideways = self._beside_m2 * _flux(walls[:, :-1], walls[:, 1:])
        upwards = self._over_m2 * _flux(walls[1:], walls[:-1])
        upwards += self._plume_w_k * np.maximum(walls[1:] - walls[:-1], 0) * (self._over_m2 > 0)
        watts[:, :-1] -= sideways
        watts[:, 1:] += sideways
        watts[1:] -= upwards
        watts[:-1] += upwards
        if scenario.tank_k:
            heated = 1 if scenario.tank_on_s is None else 1 - np.exp(-max(time_s - scenario.tank_on_s, 0) / 10800)
            watts[-1] += 200 * self._over_tank * (air_c + heated * scenario.tank_k - walls[-1])
        if scenario.sun_k:
            sunlit_c = air_c + scenario.sun_k * max(np.sin(2 * np.pi * time_s / _DAY_S + self._phase), 0)
            watts[0] += 150 * (sunlit_c - walls[0])
            watts[:, 0] += 150 * (sunlit_c - walls[:, 0])
        for index, (slot, power_w) in enumerate(scenario.heaters):
            watts[self._places[slot]] += power_w * _compute_duty(time_s, scenario.heater_period_s, index)
        for slot, ignition_s in self._fires:
            grown = np.clip((time_s - ignition_s) / scenario.growth_s, 0, 1)
            watts[self._places[slot]] += scenario.power_w * grown**2
        self.walls_c = walls + step_s * watts / self._walls_j_k
        self._cargo_c += step_s * soaked / self._cargo_j_k


def _compute_duty(time_s: float, period_s: float | None, phase: float) -> float:
    """Return a heater's power at `time_s` as a multiple of its mean."""
    if period_s is None:
        return 1
    return 2 if np.sin(2 * np.pi * time_s / period_s + phase) > 0 else 0


def _flux(from_c: Floats, to_c: Floats) -> Floats:
    """W/m2 across a gap, by convection and by radiation between painted steel walls."""
    radiated: Floats = 0.6 * _STEFAN_BOLTZMANN * ((from_c + ZERO_C_K) ** 4 - (to_c + ZERO_C_K) ** 4)
    return 2 * (from_c - to_c) + radiated
