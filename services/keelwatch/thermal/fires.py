"""Finds each fire in a bay: the strongest first, then others in the heat that it leaves unexplained."""

from dataclasses import dataclass, replace

import numpy as np

from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_pb2 import Hold
from keelwatch.thermal.alarm import Channel, Survey, survey
from keelwatch.thermal.fit import LIKELY_LOG_ODDS, Fit, fit
from keelwatch.thermal.history import History
from keelwatch.thermal.smouldering import SUSPECT_LEVEL_FACTOR, find_smouldering_fire

_UNMISTAKABLE_LOG_ODDS = 15.0
_MAX_FIRE_COUNT = 3
_LEVELLED_OFF_S = 3 * 3600
_MIN_LEVELLED_OFF_K = 25.0
_NEGLIGIBLE_WARMING_K = 1.0
_MAX_MODEL_ERROR_FACTOR = 2.5
"""A fire may warm a container by up to this multiple of what its fit predicts."""
_STRAY_HEAT_FRACTION = 0.04
"""Hot air may also carry this fraction of the greatest excess to any container in the bay."""


@dataclass
class Fire:
    survey: Survey
    """The readings to which it was fitted."""
    fit: Fit


def find_fires(layout: Layout, history: History, found: Survey, hold: Hold) -> list[Fire]:
    """Return the fires that explain `found`, confirmed ones first. No two are in slots that touch."""
    fires: list[Fire] = []
    remaining: Survey | None = found
    while remaining and len(fires) < _MAX_FIRE_COUNT:
        fire = _find_fire(layout, remaining, hold.rise_k)
        if not fire or any(_are_touching(layout, fire.fit.slot, other.fit.slot) for other in fires):
            break
        if fires and not fire.survey.confirmed:  # a weak remainder may be the first fit's error
            break
        fires.append(fire)
        remaining = _survey_without(layout, history, remaining, fire, hold)
    if len(fires) > 1:
        fires[0] = _refit_first(layout, history, found, fires, hold)
    return sorted(fires, key=lambda fire: not fire.survey.confirmed)


def _find_fire(layout: Layout, found: Survey, alarm_k: float) -> Fire | None:
    fire = _find_growing_fire(layout, found)
    if fire and found.confirmed and not _has_levelled_off(found):
        return fire
    smouldering = find_smouldering_fire(layout, found, alarm_k)
    return Fire(*smouldering) if smouldering else fire


def _has_levelled_off(found: Survey) -> bool:
    """Return whether most of the greatest heat is hours old. The model of a growing fire would misplace it."""
    hottest_index = int(np.argmax(found.excesses_k))
    hottest = found.channels[hottest_index]
    earlier_s = found.moments_s[-1] - _LEVELLED_OFF_S
    if found.excesses_k[hottest_index] < _MIN_LEVELLED_OFF_K or hottest.times_s[0] > earlier_s:
        return False
    rise_k = hottest.celsius[-1] - np.interp(earlier_s, hottest.times_s, hottest.celsius)
    return bool(rise_k < found.excesses_k[hottest_index] / 2)


def _find_growing_fire(layout: Layout, found: Survey) -> Fire | None:
    if not (found.suspect or found.stirring):
        return None
    fitted = fit(layout, found)
    if not found.hot and fitted.log_odds < (LIKELY_LOG_ODDS if found.suspect else _UNMISTAKABLE_LOG_ODDS):
        return None
    return Fire(found, fitted)


def _refit_first(layout: Layout, history: History, found: Survey, fires: list[Fire], hold: Hold) -> Fire:
    """Fit the first fire again without the others' heat, which may have drawn it towards them."""
    first, *others = fires
    remaining: Survey | None = found
    for other in others:
        remaining = remaining and _survey_without(layout, history, remaining, other, hold)
    refitted = remaining and _find_fire(layout, remaining, hold.rise_k)
    if not refitted or any(_are_touching(layout, refitted.fit.slot, other.fit.slot) for other in others):
        return first
    return refitted if refitted.survey.confirmed >= first.survey.confirmed else first


def _survey_without(layout: Layout, history: History, found: Survey, fire: Fire, hold: Hold) -> Survey | None:
    """Survey the channels that `fire` does not dominate, less its heat. Return None if none of them is suspect."""
    places = np.array([layout.places[channel.slots[-1]] for channel in found.channels])
    predicted_k = fire.fit.predict_warming(layout, places, np.zeros(len(places)))
    explained_k = _MAX_MODEL_ERROR_FACTOR * predicted_k + _STRAY_HEAT_FRACTION * found.excesses_k.max()
    is_rising = found.rises_k - explained_k >= hold.rise_k
    is_warm = found.excesses_k - explained_k >= SUSPECT_LEVEL_FACTOR * hold.rise_k
    is_apart = np.abs(places - layout.places[fire.fit.slot]).max(axis=1) > 1
    suspect = is_apart & (is_rising | is_warm)
    if not suspect.any():
        return None
    kept = np.flatnonzero(suspect | (is_apart & (predicted_k < _NEGLIGIBLE_WARMING_K)))
    channels = _subtract_warming(layout, [found.channels[index] for index in kept], fire)
    return survey(layout, history, channels, hold.rise_k, hold.silent_s)


def _subtract_warming(layout: Layout, channels: list[Channel], fire: Fire) -> list[Channel]:
    moments_s = fire.survey.moments_s
    places = np.array([layout.places[slot] for channel in channels for slot in channel.slots])
    times_s = np.concatenate([channel.times_s for channel in channels])
    hours_ago = (moments_s[-1] - times_s.clip(moments_s[0], moments_s[-1])) / 3600  # a snapshot's heat is constant
    warming_k = fire.fit.predict_warming(layout, places, hours_ago)
    ends = np.cumsum([len(channel.slots) for channel in channels])
    return [
        replace(channel, celsius=(channel.celsius - own_k).tolist())
        for channel, own_k in zip(channels, np.split(warming_k, ends[:-1]), strict=True)
    ]


def _are_touching(layout: Layout, slot: str, other_slot: str) -> bool:
    line, column = layout.places[slot]
    other_line, other_column = layout.places[other_slot]
    return abs(line - other_line) <= 1 and abs(column - other_column) <= 1
