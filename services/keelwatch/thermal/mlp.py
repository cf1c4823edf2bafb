"""The perceptron of Konon and Konon (TransNav 16:4, 2022), for comparison.

Each imager gives its greatest temperature and that container's number: 14 inputs for the paper's seven. Four sigmoid
layers lead to the source's temperature and number. It is trained for a layout when first needed, on modelled fires.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.special import expit

from keelwatch.core.arrays import Floats
from keelwatch.core.hold_layout import Layout, layout_from
from keelwatch.thermal.alarm import Survey
from keelwatch.thermal.evidence import BIAS_K, UNEVEN
from keelwatch.thermal.fit import Source
from keelwatch.thermal.spread import RISE, UNKNOWNS, Stack, quantities

HIDDEN = (48, 48, 48, 48)
_FIRES, _HELD_OUT, _BATCH, _UPDATES = 12_000, 1_000, 128, 12_000
_HOTTEST_C = 800.0


@dataclass
class Network:
    layers: list[Floats]
    """Each has its biases as the last row."""
    centre: Floats
    spread: Floats
    hit_rate: float = 0
    errors: tuple[float, ...] = ()
    """The true temperature over the answer, on held-out fires: the 5th and 95th percentiles."""

    def activations(self, inputs: Floats) -> list[Floats]:
        values = [((inputs - self.centre) / self.spread).astype(np.float32)]
        for layer in self.layers:
            values.append(expit(values[-1] @ layer[:-1] + layer[-1]))
        return values


def locate(layout: Layout, found: Survey) -> Source:
    network, numbers = trained(layout.json_text), {slot: n for n, slot in enumerate(layout.places)}
    inputs = []
    for name, slots in layout.watched.items():
        if slots:
            latest = [(c.celsius[-1], c.slots[-1]) for c in found.channels if c.imager == name]
            celsius, slot = max(latest, default=(found.ambient_c[-1], slots[0]))
            inputs += [celsius, numbers[slot]]
    celsius, number = (float(value[0]) for value in _answers(layout, network.activations(np.array([inputs]))[-1]))
    slot = min(layout.stowed, key=lambda slot: abs(numbers[slot] - number))
    return Source({slot: network.hit_rate}, (celsius * network.errors[0], celsius, celsius * network.errors[1]))


@lru_cache(maxsize=64)
def trained(layout_json: str) -> Network:
    layout, random = layout_from(layout_json), np.random.default_rng(0)
    examples = [_examples(layout, random, _HELD_OUT) for _ in range(_FIRES // _HELD_OUT)]
    inputs, wanted = (np.concatenate(part) for part in zip(*examples, strict=True))
    sizes = (inputs.shape[1], *HIDDEN, 2)
    layers = [random.normal(0, 3 / a**0.5, (a + 1, b)).astype(np.float32) for a, b in pairwise(sizes)]
    for layer in layers[1:]:
        layer[-1] = -layer[:-1].sum(axis=0) / 2  # sigmoids average a half
    network = Network(layers, inputs.mean(axis=0), inputs.std(axis=0) + 1)
    _train(network, inputs, wanted, random)

    inputs, wanted = _examples(layout, random, _HELD_OUT)
    (celsius, number), (true_c, true_number) = (_answers(layout, y) for y in (network.activations(inputs)[-1], wanted))
    network.hit_rate = float(np.mean(np.abs(number - true_number) < 0.5))
    network.errors = tuple(np.quantile(true_c / celsius, (0.05, 0.95)).tolist())
    return network


def _answers(layout: Layout, outputs: Floats) -> tuple[Floats, Floats]:
    return outputs[:, 0] * _HOTTEST_C, outputs[:, 1] * (len(layout.places) + 1) - 1


def _examples(layout: Layout, random: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    places = np.array(list(layout.stowed.values()))
    stack, burning = Stack(layout, places, 0), places[random.integers(len(places), size=count)]
    guesses = random.normal(0, 0.6, (count, UNKNOWNS))
    field = stack.warming(stack.cells(burning), guesses)[-1]
    ambient_c, inputs = random.uniform(5, 38, count), []
    for slots in filter(None, layout.watched.values()):
        seen = np.array([layout.places[slot] for slot in slots])
        shape = (len(slots), count)
        read = field[stack.cells(seen)] * random.normal(1, UNEVEN / 2, shape) + random.normal(ambient_c, 0.4, shape)
        inputs += [
            read.max(axis=0) + random.normal(0, BIAS_K, count),
            seen[read.argmax(axis=0)] @ (len(layout.rows), 1),
        ]
    source_c = np.minimum(ambient_c + quantities(guesses)[:, RISE], _HOTTEST_C)
    wanted = (source_c / _HOTTEST_C, (burning @ (len(layout.rows), 1) + 1) / (len(layout.places) + 1))
    return np.column_stack(inputs), np.column_stack(wanted).astype(np.float32)


def _train(network: Network, inputs: Floats, wanted: Floats, random: np.random.Generator) -> None:
    """Back-propagation with Adam. The absolute error places more fires exactly than the squared one."""
    means, squares = ([np.zeros_like(layer) for layer in network.layers] for _ in range(2))
    for update in range(_UPDATES):
        batch = random.integers(len(inputs), size=_BATCH)
        values = network.activations(inputs[batch])
        error = np.sign(values[-1] - wanted[batch]) * np.array((0.3, 1), np.float32)
        rate = 0.01 * min((update + 1) / 300, 1 - update / _UPDATES)
        for n, layer in reversed(list(enumerate(network.layers))):
            error = error * values[n + 1] * (1 - values[n + 1])
            slope = np.vstack([values[n].T @ error, error.sum(axis=0)])
            error = error @ layer[:-1].T
            means[n] += 0.1 * (slope - means[n])
            squares[n] += 0.01 * (slope**2 - squares[n])
            layer -= rate * means[n] / (np.sqrt(squares[n]) + 1e-8)
