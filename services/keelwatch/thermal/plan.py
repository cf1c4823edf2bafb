"""Where a layout's imagers would miss or misplace a fire, and where one more would help most."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from keelwatch.core.arrays import Floats
from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_settings import HoldRules
from keelwatch.thermal.evidence import UNEVEN
from keelwatch.thermal.spread import RISE, SIDEWAYS, SPREADS, UNKNOWNS, UP, Stack

_NOISE_K = 0.7
_TOLD_APART = 3.0
"""In standard deviations of the readings."""
_AROUND = [step for step in product((-1, 0, 1), repeat=2) if any(step)]
_HOTTER = np.exp(SPREADS[RISE] * np.linspace(-2, 2, 9), dtype=np.float32)
"""A rival may burn hotter or cooler, and heat may spread and climb more or less easily than is usual."""
_STACKS = np.zeros((5, UNKNOWNS))
_STACKS[1:3, SIDEWAYS], _STACKS[3:, UP] = (-0.7, 0.7), (-1, 1)


@dataclass
class Addition:
    sees: list[str]
    mends: list[str]


@dataclass
class Review:
    unnoticed: list[str]
    """Where the usual fire would raise no alarm."""
    confused: dict[str, list[str]]
    """Where it would, with the neighbours from which it could not be told."""
    additions: list[Addition]
    """The best first."""

    @property
    def weak(self) -> set[str]:
        return {*self.unnoticed, *self.confused}


def review(layout: Layout, hottest_only: bool, width: int | None = None) -> Review:
    """`width` is how many containers of one tier a further imager would see; by default as many as most do."""
    views = [slots for slots in layout.watched.values() if slots]
    fires = _Fires(layout, hottest_only)
    everywhere = np.arange(len(fires.slots))
    warmest_k, contrast = fires.seen_by(views[0], everywhere)
    for view in views[1:]:
        rise_k, more = fires.seen_by(view, everywhere)
        warmest_k, contrast = np.maximum(warmest_k, rise_k), contrast + more
    noticed, rivals = _noticed(warmest_k), fires.rivals(contrast, everywhere)
    weak = everywhere[~noticed | rivals.any(axis=1)]

    ranked = []
    for view in _places_for_an_imager(layout, width or int(np.median([len(view) for view in views]))):
        rise_k, more = fires.seen_by(view, weak)
        sound = _noticed(np.maximum(warmest_k[weak], rise_k)) & ~fires.rivals(contrast[weak] + more, weak).any(axis=1)
        if sound.any():
            # Of two that mend as many, the one that feels those fires more warns sooner.
            ranked.append((sound.sum(), rise_k.sum(), Addition(view, [fires.slots[n] for n in weak[sound]])))
    additions: list[Addition] = []
    for *_, addition in sorted(ranked, key=lambda entry: entry[:2], reverse=True):
        if len(additions) < 3 and not any(set(addition.sees) & set(other.sees) for other in additions):
            additions.append(addition)
    return Review(
        [fires.slots[n] for n in weak if not noticed[n]],
        {fires.slots[n]: [fires.slots[m] for m in fires.around[n, rivals[n]]] for n in weak if noticed[n]},
        additions,
    )


def _noticed(rise_k: Floats) -> np.ndarray:
    return np.asarray(rise_k >= HoldRules().rise_k)


def _places_for_an_imager(layout: Layout, width: int) -> list[list[str]]:
    slots, columns = list(layout.places), len(layout.rows)
    width = min(width, columns)
    runs = (slots[n : n + width] for n in range(len(slots)) if n % columns + width <= columns)
    return [view for run in runs if (view := [slot for slot in run if slot in layout.stowed])]


class _Fires:
    """The usual fire in every slot, and what fires in the slots around it could look like."""

    def __init__(self, layout: Layout, hottest_only: bool) -> None:
        self.slots, self._hottest_only = list(layout.stowed), hottest_only
        self._numbers = {slot: n for n, slot in enumerate(self.slots)}
        places = np.array(list(layout.stowed.values()))
        stack = Stack(layout, places, 0)
        cells = stack.cells(places)
        fields = [stack.warming(cells, np.tile(guess, (len(cells), 1)))[-1, cells] for guess in _STACKS]
        self._warming_k = np.stack(fields, axis=-1)  # seen slot x burning slot x stack
        at = {place: n for n, place in enumerate(layout.stowed.values())}
        self.around = np.array([[at.get((y + dy, x + dx), -1) for dy, dx in _AROUND] for y, x in at])

    def seen_by(self, view: list[str], burning: np.ndarray) -> tuple[Floats, Floats]:
        """For each fire, the greatest rise that an imager sees, and the squared contrast with each rival fire."""
        warming_k = self._warming_k[[self._numbers[slot] for slot in view]]
        own_k = warming_k[:, burning, 0]
        own = _in_deviations(own_k)[..., None, None, None]
        rival = _in_deviations(warming_k[:, self.around[burning], :, None] * _HOTTER)
        if not self._hottest_only:
            return own_k.max(axis=0), ((own - rival) ** 2).sum(axis=0)
        named = np.take_along_axis(rival, own.argmax(axis=0)[None], axis=0)[0]
        return own_k.max(axis=0), (own.max(axis=0) - named) ** 2 + (rival.max(axis=0) - named) ** 2 / 2

    def rivals(self, contrast: Floats, burning: np.ndarray) -> np.ndarray:
        return np.asarray((contrast.min(axis=(2, 3)) < _TOLD_APART**2) & (self.around[burning] >= 0))


def _in_deviations(rise_k: Floats) -> Floats:
    """A scale on which small rises, limited by noise, and large ones, limited by the model, err alike."""
    return np.asarray(np.arcsinh(rise_k * (UNEVEN / _NOISE_K)) / UNEVEN)
