"""Mamdani grading of many vessels at once, from tables that are derived from the scikit-fuzzy system."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from keelwatch.core.arrays import Floats
from keelwatch.core.grading import Grading
from keelwatch.core.messages_pb2 import FiredRule, Grade

LEVELS = ("detection", "recognition", "identification")
DEFAULT_TABLES = Path(__file__).with_name("default_tables.json")
"""Written by `make generated`, because scikit-fuzzy takes longer to import than a picture takes to scan."""
_BOUNDARIES = (0.42, 0.6)
_HYSTERESIS = 0.03


@dataclass
class Variable:
    name: str
    universe: list[float]
    sets: dict[str, list[float]]


@dataclass
class VerdictRule:
    premises: list[str]
    verdict: str


@dataclass
class Tables:
    inputs: list[Variable]
    output: Variable
    rules: list[VerdictRule]


class Grader:
    def __init__(self, tables: Tables) -> None:
        self._inputs = tables.inputs
        self._premises = [
            np.array([list(variable.sets).index(rule.premises[n]) for rule in tables.rules])
            for n, variable in enumerate(tables.inputs)
        ]
        self._concludes = np.array([[rule.verdict == name for rule in tables.rules] for name in tables.output.sets])
        self._shapes = np.array(list(tables.output.sets.values()), np.float32)
        universe = np.array(tables.output.universe, np.float32)
        widths = np.convolve(np.diff(universe), (0.5, 0.5))  # the trapezoid rule
        self._moment_and_area = np.column_stack([widths * universe, widths]).astype(np.float32)
        self._texts = [
            "confidence {}, screen ratio {}, distance {}: {}".format(*r.premises, r.verdict) for r in tables.rules
        ]

    def evaluate(self, inputs: Floats) -> tuple[Floats, Floats]:
        """From rows of confidence, screen ratio and distance: each score by the centroid, and each rule's strength.

        Where the distance is NaN, the nine rules for a medium one decide.
        """
        fired = np.ones((len(self._texts), len(inputs)), np.float32)
        for values, variable, premises in zip(inputs.T, self._inputs, self._premises, strict=True):
            members = np.array([np.interp(values, variable.universe, shape) for shape in variable.sets.values()])
            members[:, np.isnan(values)] = ((0,), (1,), (0,))
            np.minimum(fired, members[premises], out=fired, casting="same_kind")
        shape = np.zeros((len(inputs), self._shapes.shape[1]), np.float32)
        for concludes, whole in zip(self._concludes, self._shapes, strict=True):
            np.maximum(shape, np.minimum(fired[concludes].max(axis=0, initial=0)[:, None], whole), out=shape)
        moment, area = (shape @ self._moment_and_area).T
        return moment / area, fired.T

    def grades(self, inputs: list[tuple[float, float, float]], levels_before: list[str]) -> list[Grade]:
        if not inputs:
            return []
        scores, fired = self.evaluate(np.array(inputs))
        return [
            Grade(
                level=level(score, before),
                score=score,
                inputs=[variable.name for variable, value in zip(self._inputs, row, strict=True) if value == value],
                rules=[
                    FiredRule(rule=self._texts[n], strength=strengths[n])
                    for n in sorted(np.flatnonzero(strengths).tolist(), key=lambda n: -strengths[n])
                ],
            )
            for row, score, strengths, before in zip(inputs, scores.tolist(), fired, levels_before, strict=True)
        ]


@cache
def grader_for(grading: Grading) -> Grader:
    if grading.model_dump() == Grading().model_dump():
        return Grader(TypeAdapter(Tables).validate_json(DEFAULT_TABLES.read_bytes()))
    from keelwatch.dri.fuzzy_system import derive, rules  # noqa: PLC0415

    return Grader(derive(rules(grading)))


def level(score: float, before: str = "") -> str:
    """A score just across a boundary does not change the level held before."""
    held = LEVELS.index(before) if before else None
    shifts = [0 if held is None else _HYSTERESIS * (1 if n >= held else -1) for n in range(2)]
    return LEVELS[sum(score >= boundary + shift for boundary, shift in zip(_BOUNDARIES, shifts, strict=True))]
