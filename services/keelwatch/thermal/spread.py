"""How heat spreads from one burning container through a stack, for many guesses at once.

Each container is one temperature. It follows its four neighbours and loses heat to the hold's air.
Nothing here is measured on a ship, so every quantity has a wide prior and is fitted afresh to each fire.
"""

import numpy as np

from keelwatch.core.arrays import Floats, Integers
from keelwatch.core.hold_layout import Layout

RISE, AGE, BEND, LAG, SIDEWAYS, UP, DOWN, LOSS, EDGE = range(9)
_PRIORS = {  # the median, and the standard deviation of the logarithm
    RISE: (130.0, 0.7),  # K by which the source's walls are now above the hold
    AGE: (1.0, 0.8),  # hours since it began to warm
    BEND: (1.0, 2.0),  # above 1 its warming has slowed, and below 1 it is running away
    LAG: (1.3, 0.35),  # the power of time with which it began
    SIDEWAYS: (0.5, 0.9),  # an hour: some 200 W/K across the gap, into 1.5 MJ/K of steel
    UP: (1.5, 0.5),  # this and the rest as multiples of SIDEWAYS; hot air rises
    DOWN: (0.7, 0.5),
    LOSS: (0.7, 1.0),  # to the air
    EDGE: (0.2, 1.2),  # through each face that has no neighbour
}
_MEDIANS, SPREADS = np.array(list(_PRIORS.values()), np.float32).T
UNKNOWNS = len(_PRIORS)
STEPS = 24
_SMOULDERING_AGE_H, _SMOULDERING_BEND = 8, 20


def compute_smouldering_shift(rise_k: float) -> Floats:
    """Return the offset to a guess that centres the priors on a source at about `rise_k` for many hours."""
    shifted = [RISE, AGE, BEND]
    shift = np.zeros(UNKNOWNS, np.float32)
    shift[shifted] = np.log((rise_k, _SMOULDERING_AGE_H, _SMOULDERING_BEND) / _MEDIANS[shifted]) / SPREADS[shifted]
    return shift


def quantities(guesses: Floats) -> Floats:
    """A guess is a row of UNKNOWNS, each in standard deviations from its prior's median."""
    return np.asarray(_MEDIANS * np.exp(SPREADS * guesses), np.float32)


def stowed_mask(layout: Layout) -> np.ndarray:
    mask = np.zeros((len(layout.tiers), len(layout.rows)), bool)
    mask[tuple(np.array(list(layout.stowed.values())).T)] = True
    return mask


class Stack:
    """The part of a bay that lies within `margin` of some places. Its cells are numbered line by line."""

    def __init__(self, layout: Layout, places: Integers, margin: int) -> None:
        stowed = np.pad(stowed_mask(layout), 1)
        self._corner = np.maximum(places.min(axis=0) - margin, 0)
        self._end = np.minimum(places.max(axis=0) + margin + 1, np.array(stowed.shape) - 2)
        # With a border that stays cold, so that a cell's neighbours are at fixed offsets.
        part = stowed[self._corner[0] : self._end[0] + 2, self._corner[1] : self._end[1] + 2]
        self._width = part.shape[1]
        inside = np.pad(part[1:-1, 1:-1], 1)
        self._inside, self._left, self._right, self._above, self._below = (
            mask.reshape(-1, 1)[self._width : -self._width].astype(np.float32)
            for mask in (inside, *(np.roll(part, by, axis) for axis in (1, 0) for by in (1, -1)))
        )

    def cells(self, places: Integers) -> Integers:
        """Whatever is outside gets a cell of the border."""
        within = ((places >= self._corner) & (places < self._end)).all(axis=-1)
        return np.where(within, (places - self._corner + 1) @ (self._width, 1), 0)

    def warming(self, sources: Integers, guesses: Floats) -> Floats:
        """Kelvin above the hold, as step x cell x guess. The steps run evenly from each fire's start until now."""
        rise, age, bend, lag, sideways, up, down, loss, edge = quantities(guesses).T
        beside = self._left + self._right
        bare = 4 - beside - self._above - self._below
        total = beside + self._below * up + self._above * down + loss + bare * edge
        # Each cell relaxes exactly towards its neighbours' last values, which is stable at any step.
        kept = np.exp(-total * (sideways * age / STEPS))
        gained = (1 - kept) / total * self._inside
        from_below, from_above = gained * up, gained * down

        progress = np.linspace(0, 1, 2 * STEPS + 1, dtype=np.float32)[:, None] ** lag
        curve = np.log(bend) + np.float32(1e-4)
        source_k = rise * np.expm1(-curve * progress) / np.expm1(-curve)

        width, each = self._width, np.arange(len(sources))
        field = np.zeros((STEPS + 1, len(total) + 2 * width, len(sources)), np.float32)
        for step in range(STEPS):
            old, new = field[step], field[step + 1, width:-width]
            old[sources, each] = source_k[2 * step + 1]  # its mean over the step
            np.add(old[width - 1 : -width - 1], old[width + 1 : -width + 1], out=new)
            new *= gained
            new += kept * old[width:-width]
            new += from_below * old[2 * width :]
            new += from_above * old[: -2 * width]
        field[:, sources, each] = source_k[::2]
        return field

    def at(self, sources: Integers, guesses: Floats, cells: Integers, hours_ago: Floats) -> Floats:
        """The warming of each of some cells at its own time, as cell x guess."""
        field = self.warming(sources, guesses)
        times, which = np.unique(hours_ago, return_inverse=True)
        steps = STEPS * np.clip(1 - times[:, None].astype(np.float32) / quantities(guesses)[:, AGE], 0, 1 - 1e-6)
        before = steps.astype(np.int64)
        index = (before * field[0].size + np.arange(len(sources)))[which] + cells[:, None] * len(sources)
        early, late = field.take(index), field.take(index + field[0].size)
        return np.asarray(early + (late - early) * (steps - before.astype(np.float32))[which])
