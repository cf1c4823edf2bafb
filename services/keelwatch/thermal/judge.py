"""Turns a hold's history into a verdict."""

from collections.abc import Mapping

from keelwatch.core.hold_layout import Layout, layout_from
from keelwatch.core.hold_pb2 import Candidate, Hold, Verdict
from keelwatch.thermal import mlp
from keelwatch.thermal.alarm import build_channels, survey
from keelwatch.thermal.cargo import containers_in, dangerous_neighbours
from keelwatch.thermal.fires import Fire, find_fires
from keelwatch.thermal.fit import Source
from keelwatch.thermal.history import History

_LEAST_PROBABILITY, _MOST_PROBABILITY = 0.005, 0.99
"""No answer is certain: a hold can always differ from the model."""


def judge_alone(hold: Hold) -> Verdict:
    """By its own looks, with no earlier ones."""
    history = History()
    history.add(layout_from(hold.layout_json), hold.looks)
    return judge(hold, history)


def judge(hold: Hold, history: History) -> Verdict:
    layout = layout_from(hold.layout_json)
    verdict = Verdict(faults=history.faults(layout, hold.silent_s))
    for name, imager in history.imagers.items():
        if imager.latest and name not in verdict.faults:
            for slot, celsius in imager.latest.celsius.items():
                verdict.celsius[slot] = max(celsius, verdict.celsius.get(slot, celsius))
    verdict.blind.extend(layout.blind(without=verdict.faults))
    if channels := build_channels(layout, history):
        found = survey(layout, history, channels, hold.rise_k, hold.silent_s)
        verdict.rise_k = found.rise_k
        _describe_fires(verdict, find_fires(layout, history, found, hold), layout, hold)
    for name, imager in history.imagers.items():
        if imager.hot_empty_slot and not verdict.fire:  # the layout may be that of an earlier voyage
            verdict.faults.setdefault(name, f"it finds slot {imager.hot_empty_slot} hot, which the layout calls empty")
    return verdict


def _describe_fires(verdict: Verdict, fires: list[Fire], layout: Layout, hold: Hold) -> None:
    """Put the first fire in the verdict's own fields, and the rest in `other_fires`."""
    for index, fire in enumerate(fires):
        entry = verdict.other_fires.add() if index else verdict
        entry.fire = True
        entry.confirmed = fire.survey.confirmed
        entry.witnesses.extend(fire.survey.witnesses)
        if hold.method == "mlp" and not index:
            # The paper's network places one fire and cannot say that nothing burns, so both methods share the alarm.
            _describe(entry, mlp.locate(layout, fire.survey), {}, layout, hold)
        else:
            _describe(entry, fire.fit.source, verdict.celsius, layout, hold)


def _describe(verdict: Verdict, source: Source, measured_c: Mapping[str, float], layout: Layout, hold: Hold) -> None:
    cargo = list(hold.cargo)
    for slot, probability in source.probabilities.items():
        if probability >= _LEAST_PROBABILITY or not verdict.candidates:
            share = probability * _MOST_PROBABILITY
            verdict.candidates.append(
                Candidate(slot=slot, probability=share, containers=containers_in(layout, slot, cargo))
            )
    likeliest = verdict.candidates[0]
    verdict.dangerous_neighbours.extend(dangerous_neighbours(layout, likeliest.slot, cargo))
    low, middle, high = source.celsius
    if likeliest.slot in measured_c and likeliest.probability > 0.95:
        middle = measured_c[likeliest.slot]  # measured, so as good as the imager
        doubt = max(3, 0.08 * abs(middle))
        low, high = middle - doubt, middle + doubt
    verdict.low_c, verdict.temperature_c, verdict.high_c = low, middle, high
