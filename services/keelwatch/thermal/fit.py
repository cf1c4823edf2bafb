"""Fits the heat-spread model to each container that might burn, and weighs them against each other."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtr, softmax

from keelwatch.core.arrays import Floats, Integers
from keelwatch.core.hold_layout import Layout
from keelwatch.thermal.alarm import Survey
from keelwatch.thermal.evidence import Evidence
from keelwatch.thermal.spread import AGE, BEND, RISE, SPREADS, UNKNOWNS, Stack, quantities

LIKELY_LOG_ODDS = 6.0
"""From here on, a fire explains suspect readings far better than anything else does."""
_REACH, _MOST_CANDIDATES = 4.5, 40
_ROUNDS = 20
_PREDICTED_MARGIN = 8
_NUDGE = 0.02
_MODEL_DOUBT = 0.1
"""The share by which the source's rise may be wrong however well it fits, since a hold is not the model."""
_STARTS = np.zeros((10, UNKNOWNS), np.float32)
_STARTS[:, [AGE, BEND]] = list(product((-1.6, -0.8, -0.2, 0.4, 1.4), (-0.4, 0.7)))


@dataclass
class Source:
    probabilities: dict[str, float]
    """By slot, the likeliest first."""
    celsius: tuple[float, float, float]
    """The 5th, 50th and 95th percentiles."""


@dataclass
class Fit:
    source: Source
    log_odds: float
    """Of a fire, against weather, tanks and drift alone."""
    slot: str
    parameters: Floats
    """The likeliest slot, and its fitted UNKNOWNS."""

    def predict_warming(self, layout: Layout, places: Integers, hours_ago: Floats) -> Floats:
        """Return the K by which this fire warms each of the (N, 2) `places` at its own time."""
        source = np.array([layout.places[self.slot]])
        stack = Stack(layout, source, margin=_PREDICTED_MARGIN)
        return stack.at(stack.cells(source), self.parameters[None], stack.cells(places), hours_ago)[:, 0]


def fit(layout: Layout, found: Survey, prior_shift: Floats | float = 0) -> Fit:
    """`prior_shift` moves the centre of each unknown's prior, in its standard deviations."""
    slots = _candidates(layout, found)
    places = np.array([layout.places[slot] for slot in slots])
    evidence, stack = Evidence(layout, found), Stack(layout, places, margin=3)
    search = _Search(evidence, stack, stack.cells(places), prior_shift)
    search.run()
    parameters = search.guesses + prior_shift

    # Laplace's approximation: how well a candidate fits, less how finely it had to be tuned.
    penalties = search.costs + np.linalg.slogdet(search.curvatures)[1] / 2
    probabilities = softmax(-penalties)
    no_fire = search.cost(evidence.misfit(np.zeros((len(evidence.places), 1), np.float32)).T)[0]
    rises = np.log(quantities(parameters)[:, RISE])
    doubts = np.hypot(SPREADS[RISE] * np.sqrt(np.linalg.inv(search.curvatures)[:, RISE, RISE]), _MODEL_DOUBT)
    grid = np.linspace((rises - 4 * doubts).min(), (rises + 4 * doubts).max(), 400)
    below = ndtr((grid[:, None] - rises) / doubts) @ probabilities
    low, middle, high = (found.ambient_c[-1] + np.exp(np.interp((0.05, 0.5, 0.95), below, grid))).tolist()
    ranked = {slots[n]: float(probabilities[n]) for n in np.argsort(-probabilities, kind="stable")}
    best = int(np.argmin(penalties))
    return Fit(Source(ranked, (low, middle, high)), float(no_fire - penalties[best]), slots[best], parameters[best])


def _candidates(layout: Layout, found: Survey) -> list[str]:
    """A fire is not much farther from the warmest reading than from the nearest container that is watched."""
    slots, places = list(layout.stowed), np.array(list(layout.stowed.values()))
    now_s = found.moments_s[-1]
    lately = [c for c in found.channels if now_s - c.times_s[-1] <= 600]
    watched = np.array([layout.places[slot] for slot in {slot for channel in lately for slot in channel.hottest_of}])
    to_hot = np.hypot(*(places - layout.places[found.hot_slot]).T)
    detour = to_hot - np.hypot(*(places[:, None] - watched).T).min(axis=0)
    order = np.argsort(to_hot + detour, kind="stable")
    return [slots[n] for n in order if to_hot[n] <= _REACH and detour[n] <= 1.5][:_MOST_CANDIDATES]


class _Search:
    """Levenberg-Marquardt for all candidates in step. Those that fall far behind are left where they are."""

    def __init__(self, evidence: Evidence, stack: Stack, sources: Integers, prior_shift: Floats | float) -> None:
        self._prior_shift = prior_shift
        self._evidence, self._stack, self._sources = evidence, stack, sources
        self._cells = stack.cells(evidence.places)
        count = len(sources)
        self.guesses = self._first_guesses()
        self.costs = np.full(count, np.inf)
        self.curvatures = np.tile(np.eye(UNKNOWNS), (count, 1, 1))
        self._slopes = np.zeros((count, UNKNOWNS))

    def cost(self, misfits: Floats) -> Floats:
        """Student's t in place of the normal: where nothing fits, all evidence counts for less."""
        squares, count = (misfits**2).sum(axis=-1, dtype=float), misfits.shape[-1]
        return np.asarray(np.where(squares > count, count * (1 + np.log(squares / count + 1e-12)), squares) / 2)

    def run(self) -> None:
        active, trials = np.arange(len(self.costs)), self.guesses.copy()
        damping = np.ones(len(active))
        for turn in range(_ROUNDS):
            better = self._try(active, trials)
            damping[active] *= np.where(better, 0.3, 8)
            curvatures, slopes = self.curvatures[active], self._slopes[active, :, None]
            hoped = (np.linalg.solve(curvatures, slopes) * slopes).sum(axis=(1, 2)) / 2
            steps = np.linalg.solve(curvatures + 4 * damping[active, None, None] * np.eye(UNKNOWNS), slopes)[..., 0]
            steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / 1.5, 1)
            trials = np.clip(self.guesses[active] - steps, -5, 5).astype(np.float32)
            behind = self.costs[active] - 2 * hoped - self.costs.min()
            going = (hoped > 0.05) & (behind < 10 + 100 / (1 + turn) ** 2)
            active, trials = active[going], trials[going]
            if not len(active):
                return

    def _first_guesses(self) -> Floats:
        """The best of a few courses for each candidate. Warming is linear in the source's rise, so that is solved."""
        starts = np.tile(_STARTS, (len(self._sources), 1))
        warming_k = self._warming(np.repeat(self._sources, len(_STARTS)), starts)
        starts[:, RISE] = np.clip(np.log(self._evidence.best_scale(warming_k)) / SPREADS[RISE], -4, 2)
        warming_k *= np.exp(SPREADS[RISE] * starts[:, RISE])
        costs = self.cost(self._evidence.misfit(warming_k).T) + (starts**2).sum(axis=1) / 2
        best = costs.reshape(-1, len(_STARTS)).argmin(axis=1)
        return np.asarray(starts[best + np.arange(0, len(starts), len(_STARTS))])

    def _try(self, active: Integers, trials: Floats) -> np.ndarray:
        nudges = np.vstack([np.zeros(UNKNOWNS), _NUDGE * np.eye(UNKNOWNS)]).astype(np.float32)
        nudged = (trials[:, None] + nudges).reshape(-1, UNKNOWNS)
        misfits = self._evidence.misfit(self._warming(np.repeat(self._sources[active], len(nudges)), nudged))
        misfits = misfits.T.reshape(len(active), len(nudges), -1)
        here = misfits[:, 0]
        costs = self.cost(here) + (trials**2).sum(axis=1) / 2
        better = costs < self.costs[active]
        trust = 1 / np.maximum((here**2).mean(axis=1), 1)
        jacobians = ((misfits[:, 1:] - here[:, None]) / _NUDGE).astype(float)
        weighted, moved = jacobians * trust[:, None, None], active[better]
        self.guesses[moved], self.costs[moved] = trials[better], costs[better]
        self.curvatures[moved] = (weighted @ jacobians.transpose(0, 2, 1) + np.eye(UNKNOWNS))[better]
        self._slopes[moved] = ((weighted @ here[..., None])[..., 0] + trials)[better]
        return np.asarray(better)

    def _warming(self, sources: Integers, guesses: Floats) -> Floats:
        return self._stack.at(sources, guesses + self._prior_shift, self._cells, self._evidence.hours_ago)
