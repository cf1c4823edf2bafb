"""The one definition of the grading system, in scikit-fuzzy, and the tables that are derived from it."""

from itertools import product
from typing import Any

import numpy as np
from skfuzzy import control, trimf

from keelwatch.core.grading import Grading, Sets
from keelwatch.dri.fuzzy import LEVELS, Tables, Variable, VerdictRule

_SET_NAMES = {"distance_m": ("near", "medium", "far")}
_PLAIN_NAMES = ("low", "medium", "high")
_GRADE_SETS = ((0, 0, 0.5), (0, 0.5, 1), (0.5, 1, 1))
_INPUTS = ("confidence", "screen_ratio", "distance_m")


def rules(grading: Grading) -> list[Any]:
    """Give these to `skfuzzy.control.ControlSystem`."""
    inputs = [_antecedent(name, getattr(grading, name)) for name in _INPUTS]
    grade = control.Consequent(np.linspace(0, 1, 101), "grade", "centroid")
    for level, corners in zip(LEVELS, _GRADE_SETS, strict=True):
        grade[level] = trimf(grade.universe, corners)
    letters = "".join(getattr(grading.rules, name) for name in _PLAIN_NAMES).replace(" ", "")
    premises = product(*(variable.terms.values() for variable in inputs))
    return [
        control.Rule(a & b & c, grade[LEVELS["DRI".index(letter)]])
        for (a, b, c), letter in zip(premises, letters, strict=True)
    ]


def derive(system: list[Any]) -> Tables:
    inputs = {term.parent.label: term.parent for rule in system for term in rule.antecedent_terms}
    derived = []
    for rule in system:
        sets = {term.parent.label: term.label for term in rule.antecedent_terms}
        derived.append(VerdictRule([sets[name] for name in _INPUTS], rule.consequent[0].term.label))
    return Tables([_table(inputs[name]) for name in _INPUTS], _table(system[0].consequent[0].term.parent), derived)


def _antecedent(name: str, sets: Sets) -> Any:
    # The corners alone describe straight lines exactly, and scikit-fuzzy holds an input within them.
    variable = control.Antecedent(np.unique([sets.low, sets.medium, sets.high]).astype(float), name)
    low, medium, high = (trimf(variable.universe, corners) for corners in (sets.low, sets.medium, sets.high))
    low[variable.universe <= sets.low[1]] = high[variable.universe >= sets.high[1]] = 1  # the shoulders
    for label, membership in zip(_SET_NAMES.get(name, _PLAIN_NAMES), (low, medium, high), strict=True):
        variable[label] = membership
    return variable


def _table(variable: Any) -> Variable:
    sets = {label: term.mf.round(9).tolist() for label, term in variable.terms.items()}
    return Variable(variable.label, variable.universe.round(9).tolist(), sets)
