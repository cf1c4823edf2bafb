"""Finds heat that a six-hour baseline hides: a fire that was there from the start, or that grows over days.

Each case is reduced to a snapshot with one level for each channel, to which the usual model is fitted.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from keelwatch.core.arrays import Floats
from keelwatch.core.hold_layout import Layout
from keelwatch.thermal.alarm import BASELINE_S, Channel, Survey, compute_heated_shares, tank_share
from keelwatch.thermal.fit import LIKELY_LOG_ODDS, Fit, fit
from keelwatch.thermal.spread import compute_smouldering_shift

SUSPECT_LEVEL_FACTOR = 1.5
"""A level is suspect from this multiple of `rise_k`."""
_MIN_SPREAD_LOG_ODDS = 1.5
"""Of a fire against warm cargo, from the readings other than the warmest."""
_HOTTEST_ONLY_MARGIN = 3.0
"""Added to each limit on the log odds if an imager reports only its hottest container, where a tank mimics a fire."""
_LEVEL_LOOK_COUNT = 3
_MAX_READING_AGE_S = 3600
_MAX_COLD_BASELINE_K = 1.0
"""Cargo that was colder than this below the hold may warm to the hold's level, which is no rise."""
_WARM_CARGO_K = 30.0
_USUAL_SOURCE_RISE_K = 20.0
_TANK_FRACTION = 0.75
"""At most this fraction of a level at the tank top is discounted when the search is aimed."""


def find_smouldering_fire(layout: Layout, found: Survey, alarm_k: float) -> tuple[Survey, Fit] | None:
    """Return the snapshot and the fit of a slow or steady fire among the channels of `found`, if there is one."""
    if found.excesses_k.max() < SUSPECT_LEVEL_FACTOR * alarm_k:
        return None
    channels = [channel for channel in found.channels if _has_level(channel, found.moments_s[-1])]
    if not channels:
        return None
    excesses_k = np.array([_compute_excess_k(channel, found) for channel in channels])
    return _find_steady_heat(layout, found, channels, excesses_k, alarm_k) or _find_slow_rise(
        layout, found, channels, excesses_k, alarm_k
    )


def _find_slow_rise(
    layout: Layout, found: Survey, channels: list[Channel], excesses_k: Floats, alarm_k: float
) -> tuple[Survey, Fit] | None:
    """Test each channel's rise over its lowest level of the last days."""
    baselines_k = np.array([channel.min_excess_k for channel in channels], float)
    rises_k = excesses_k - np.maximum(baselines_k, -_MAX_COLD_BASELINE_K)
    known = ~np.isnan(rises_k)
    snapshot = _build_snapshot(layout, found, list(compress(channels, known)), rises_k[known], alarm_k)
    if not snapshot:
        return None
    fitted = _fit_snapshot(layout, snapshot)
    return (snapshot, fitted) if fitted.log_odds >= LIKELY_LOG_ODDS + _get_log_odds_margin(channels) else None


def _find_steady_heat(
    layout: Layout, found: Survey, channels: list[Channel], excesses_k: Floats, alarm_k: float
) -> tuple[Survey, Fit] | None:
    """Test each channel's level. One warm container may be warm cargo, so the heat must show in its neighbours."""
    snapshot = _build_snapshot(layout, found, channels, excesses_k, alarm_k)
    if not snapshot:
        return None
    fitted = _fit_snapshot(layout, snapshot)
    margin = _get_log_odds_margin(channels)
    if fitted.log_odds < LIKELY_LOG_ODDS + margin:
        return None
    is_warmest = [channel.slots[-1] == snapshot.hot_slot for channel in channels]
    without_warmest = replace(snapshot, steady_k=np.where(is_warmest, _WARM_CARGO_K, 0))
    spread_log_odds = _fit_snapshot(layout, without_warmest).log_odds
    # If the odds improve without the warmest container, one source does not explain it: these are two warm loads.
    return (snapshot, fitted) if _MIN_SPREAD_LOG_ODDS + margin <= spread_log_odds < fitted.log_odds else None


def _get_log_odds_margin(channels: list[Channel]) -> float:
    return _HOTTEST_ONLY_MARGIN if any(len(channel.hottest_of) > 1 for channel in channels) else 0


def _fit_snapshot(layout: Layout, snapshot: Survey) -> Fit:
    max_level_k = max(channel.celsius[-1] for channel in snapshot.channels) - snapshot.ambient_c[-1]
    return fit(layout, snapshot, compute_smouldering_shift(max(_USUAL_SOURCE_RISE_K, max_level_k)))


def _has_level(channel: Channel, now_s: float) -> bool:
    times_s = channel.times_s
    is_established = len(times_s) >= _LEVEL_LOOK_COUNT and times_s[-1] - times_s[0] >= BASELINE_S
    return is_established and now_s - times_s[-1] <= _MAX_READING_AGE_S


def _compute_excess_k(channel: Channel, found: Survey) -> float:
    """Return the median over the last looks of how far `channel` is above the rest of the hold."""
    ambient_c = np.interp(channel.times_s[-_LEVEL_LOOK_COUNT:], found.moments_s, found.ambient_c)
    return float(sorted(channel.celsius[-_LEVEL_LOOK_COUNT:] - ambient_c)[_LEVEL_LOOK_COUNT // 2])


def _build_snapshot(
    layout: Layout, found: Survey, channels: list[Channel], levels_k: Floats, alarm_k: float
) -> Survey | None:
    """Return a survey in which each channel has one reading, `levels_k` above the hold; None if none is suspect."""
    suspect = levels_k >= SUSPECT_LEVEL_FACTOR * alarm_k
    if not suspect.any():
        return None
    places = np.array([layout.places[channel.slots[-1]] for channel in channels], float)
    heated = compute_heated_shares(layout, places).max(axis=1, initial=0)
    unexplained_k = levels_k * (1 - _TANK_FRACTION * np.maximum(tank_share(layout, places[:, 0]), heated))
    warmest = int(np.argmax(np.where(suspect, unexplained_k, -np.inf)))
    now_s, ambient_c = found.moments_s[-1:], found.ambient_c[-1:]
    return replace(
        found,
        channels=[
            replace(channel, times_s=now_s.tolist(), slots=channel.slots[-1:], celsius=(ambient_c + level_k).tolist())
            for channel, level_k in zip(channels, levels_k, strict=True)
        ],
        moments_s=now_s,
        ambient_c=ambient_c,
        steady_k=np.zeros(len(channels)),
        hot_slot=channels[warmest].slots[-1],
        witnesses=sorted({channel.imager for channel in compress(channels, suspect)}),
        confirmed=True,
    )
