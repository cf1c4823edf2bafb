"""Finds the place that has warmed most against its own past and the rest of the hold."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.ndimage import median_filter

from keelwatch.core.arrays import Floats
from keelwatch.core.hold_layout import Layout
from keelwatch.thermal.history import HOTTEST, History, estimate_ambient

_WARMEST_HOLD_C = 45.0
_WEATHER_K_AN_HOUR = 6.0
"""A hold that warms faster than this everywhere is not following the weather."""
_EXCESS_K, _STEADY_EXCESS_K, _TANK_EXCESS_K = 12.0, 25.0, 20.0
"""How far above the hold a container may be: with no baseline, with one, and on top of either for a tank."""
_HEATED_EXCESS_K = 20.0
"""Allowed on top of either for a reefer or heated cargo."""
BASELINE_S = 600
_MOMENTS = 16
_GLITCH_K = 5.0


@dataclass
class Channel:
    """One container through one imager; or whichever is hottest, if the imager reports no other."""

    imager: str
    hottest_of: list[str]
    times_s: list[float]
    slots: list[str]
    celsius: list[float]
    min_excess_k: float | None = None
    """The least by which it was above the rest of the hold in the long baseline."""


@dataclass
class Survey:
    channels: list[Channel]
    moments_s: Floats
    ambient_c: Floats
    """At each moment."""
    steady_k: Floats
    """By channel, warmth that was there before the heat in question and is no part of it: warm cargo, or a reefer."""
    noise_k: float
    rise_k: float
    hot_slot: str
    suspect: bool
    """Warm enough for a fire, if that explains it better than weather or a tank."""
    stirring: bool
    """Half as warm, which is enough only if the pattern is unmistakable."""
    hot: bool
    """So far above the rest of the hold that nothing else explains it."""
    witnesses: list[str]
    """The imagers that show an alarming rise or excess."""
    confirmed: bool
    rises_k: Floats
    """By channel, as is the next: the latest rise over its own baseline."""
    excesses_k: Floats
    """How far its latest reading is above the rest of the hold."""


def tank_share(layout: Layout, lines: Floats, reach: float = 1.5) -> Floats:
    """How much of a heated tank's warmth reaches each line of the bay."""
    return np.asarray(np.exp((lines + 1 - len(layout.tiers)) / reach))


def compute_heated_shares(layout: Layout, places: np.ndarray) -> Floats:
    """Return, as (N, heated slots), how much of each heated container's warmth reaches each of the (N, 2) `places`."""
    heated = np.array([layout.places[slot] for slot in layout.heated]).reshape(-1, 2)
    return np.asarray(np.exp(-np.linalg.norm(places[:, None] - heated, axis=2)))


def survey(layout: Layout, history: History, channels: list[Channel], alarm_k: float, silent_s: float) -> Survey:
    """Compare each of `channels`, of which there is at least one, with its last hours and with the others."""
    # Each channel's looks, the first repeated to make the rows equally long.
    width = max(2, *(len(channel.times_s) for channel in channels))
    times_s = np.array([c.times_s[:1] * (width - len(c.times_s)) + c.times_s for c in channels])
    celsius = np.array([c.celsius[:1] * (width - len(c.celsius)) + c.celsius for c in channels])
    moments_s, weather = _weather(times_s, celsius, silent_s)
    local = celsius - np.interp(times_s, moments_s, weather)
    noise_k = max(_noise(times_s, local), 0.4 * bool((celsius % 1 == 0).all()))  # rounding hides it
    ambient_c = np.minimum(estimate_ambient(local[:, -1]) + weather, _WARMEST_HOLD_C)

    # From here on, the two columns are the look before the last, and the last. The baseline is the coolest that a
    # channel has been, by a median of three so that one low reading is none.
    rise_k = local[:, -2:] - median_filter(local[:, :-1], (1, 3), mode="mirror").min(axis=1, keepdims=True)
    excess_k = local[:, -2:] + weather[-1] - ambient_c[-1]
    places = np.array([layout.places[channel.slots[-1]] for channel in channels], float)
    tank = tank_share(layout, places[:, 0])
    allowed_k = _TANK_EXCESS_K * tank + _HEATED_EXCESS_K * compute_heated_shares(layout, places).sum(axis=1)
    watched_s = times_s[:, -1] - times_s[:, 0]
    rising = rise_k / max(alarm_k, 6 * min(noise_k, 1.5))
    hot = excess_k[:, 1] >= np.where(watched_s >= BASELINE_S, _STEADY_EXCESS_K, _EXCESS_K) + allowed_k
    # With no baseline of its own, a channel can be held only against the others, whose bias then counts too.
    unproven = (watched_s < BASELINE_S) & (excess_k[:, 1] >= 2 * alarm_k)
    alarming = hot | unproven | (rising[:, 1] >= 1)
    # A tank slowly warms the bottom tier, which must not draw the search from a fire higher up.
    above_tank_k = excess_k[:, 1] - np.minimum(_TANK_EXCESS_K, excess_k[:, 1] * 0.75) * tank
    lead_k = np.maximum(rise_k[:, 1] - 2 * tank * watched_s / 3600, np.where(hot | unproven, above_tank_k, -np.inf))
    warmest = int(np.argmax(np.where(alarming | ~alarming.any(), lead_k, -np.inf)))

    # Warm cargo looks like a fire until there is a baseline, so only what would alarm with one confirms.
    sure = np.maximum(rising, excess_k / (_STEADY_EXCESS_K + allowed_k[:, None]))
    repeats = np.array([history.imagers[channel.imager].repeats > 0 for channel in channels])
    twice = (sure[:, 1] >= 1) & (repeats | ((watched_s > 0) & (sure[:, 0] >= 0.5)))
    gradual = np.diff(local).max(axis=1) < 0.5 * rise_k[:, 1]  # as a recalibration is not
    steady_k = np.maximum(excess_k[:, 1] - 4 * np.maximum(rise_k[:, 1], 0), 0)
    return Survey(
        channels,
        moments_s,
        ambient_c,
        # Where the heat in question has itself stopped growing, steady warmth is the evidence.
        steady_k * (not ((hot | unproven)[warmest] and steady_k[warmest] > 0)),
        noise_k,
        rise_k=max(0.0, float(rise_k[:, 1].max())),
        hot_slot=channels[warmest].slots[-1],
        suspect=bool(alarming.any()),
        stirring=bool((gradual & (rising[:, 1] >= 0.5)).any()),
        hot=bool(hot.any()),
        witnesses=sorted({channel.imager for channel in compress(channels, alarming)}),
        confirmed=bool(twice.any()) or len({channel.imager for channel in compress(channels, sure[:, 1] >= 1)}) > 1,
        rises_k=rise_k[:, 1],
        excesses_k=excess_k[:, 1],
    )


def _noise(times_s: Floats, local: Floats) -> float:
    bends = np.abs(np.diff(local, 2))[np.diff(times_s)[:, :-1] > 0]
    return float(np.median(bends) / 1.65) if len(bends) >= 12 else 0.4  # 1.65 is the median for unit noise


def build_channels(layout: Layout, history: History) -> list[Channel]:
    """Return the recent readings of each container through each imager."""
    channels: dict[tuple[str, str], Channel] = {}
    for name, watched in layout.watched.items():
        looks = history.imagers[name].looks if name in history.imagers else []
        only_hottest = all(len(look.celsius) == 1 for look in looks)
        for look in looks:
            for slot, celsius in look.celsius.items():
                if (key := (name, HOTTEST if only_hottest else slot)) not in channels:
                    min_excess_k = history.imagers[name].get_min_excess_k(key[1])
                    channels[key] = Channel(name, watched if only_hottest else [slot], [], [], [], min_excess_k)
                channel = channels[key]
                channel.times_s.append(look.time_s)
                channel.slots.append(slot)
                channel.celsius.append(celsius)
    return [_without_glitches(channel) for channel in channels.values()]


def _without_glitches(channel: Channel) -> Channel:
    """Steel neither warms nor cools for one look only. The first and last looks have no two sides to judge by."""
    values = channel.celsius
    if max(values) - min(values) < _GLITCH_K or len(values) < 3:
        return channel
    threes = zip(values, values[1:], values[2:], strict=False)
    sound = [True, *(min(a, c) - _GLITCH_K < b < max(a, c) + _GLITCH_K for a, b, c in threes), True]
    times_s, slots = list(compress(channel.times_s, sound)), list(compress(channel.slots, sound))
    return replace(channel, times_s=times_s, slots=slots, celsius=list(compress(values, sound)))


def _weather(times_s: Floats, read: Floats, silent_s: float) -> tuple[Floats, Floats]:
    """Some moments, and at each the change since the first that the whole hold shares."""
    moments_s = np.unique(times_s)
    moments_s = moments_s[np.unique(np.linspace(0, len(moments_s) - 1, _MOMENTS).round().astype(int))]
    celsius = np.array([np.interp(moments_s, *channel) for channel in zip(times_s, read, strict=True)])
    live = (times_s[:, :1] <= moments_s) & (moments_s <= times_s[:, -1:] + silent_s)
    weather, offsets = np.zeros(len(moments_s)), np.full(len(celsius), np.nan)
    for n, moment_s in enumerate(moments_s):
        changes = np.sort((celsius[:, n] - offsets)[live[:, n] & ~np.isnan(offsets)])
        if n:
            # Below the middle, since a fire may warm half of a small hold.
            shared = changes[int(0.4 * (len(changes) - 0.5))] if len(changes) else weather[n - 1]
            steepest = weather[:n] + _WEATHER_K_AN_HOUR * (moment_s - moments_s[:n]) / 3600
            weather[n] = min(shared, steepest.min() + 1)
        offsets = np.where(np.isnan(offsets) & live[:, n], celsius[:, n] - weather[n], offsets)
    return moments_s, weather
