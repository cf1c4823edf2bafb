"""The readings near a warm place, weighed against all that warms a hold without a fire."""

import numpy as np
from scipy.linalg import cholesky, lapack

from keelwatch.core.arrays import Floats
from keelwatch.core.hold_layout import Layout
from keelwatch.thermal.alarm import Survey, compute_heated_shares, tank_share

_CHANNELS = 26
_RANKED_LOOKS = 3
_USUAL_HOLD_C, _HOLD_K = 22.0, 12.0
BIAS_K, _CARGO_K, _TANK_K, _SUN_K = 1.5, 0.7, 6.0, 4.5
_HEATED_K, _THERMOSTAT_K = 15.0, 5.0
UNEVEN = 0.12
"""The share by which one container warms more or less than the model says, for its load and its gaps."""


class Evidence:
    """`places` and `hours_ago` say which warmings a model must give to `misfit`."""

    def __init__(self, layout: Layout, found: Survey) -> None:
        hot = layout.places[found.hot_slot]
        distances = np.hypot(*(np.array([layout.places[channel.slots[-1]] for channel in found.channels]) - hot).T)
        nearest = np.argsort(distances, kind="stable")[:_CHANNELS]
        channels = [found.channels[n] for n in nearest]
        slots = [slot for channel in channels for slot in channel.slots]
        places = np.array([layout.places[slot] for slot in slots])
        times_s = np.concatenate([channel.times_s for channel in channels])
        hours_ago = (found.moments_s[-1] - times_s) / 3600
        celsius = np.concatenate([channel.celsius for channel in channels])
        imagers = np.array([channel.imager for channel in channels for _ in channel.slots])
        warmth_k = np.maximum(celsius - np.interp(times_s, found.moments_s, found.ambient_c), 0)
        noise_k = max(found.noise_k, 0.15)

        covariance = _covariance(layout, places, hours_ago, imagers, warmth_k)
        channel_of = np.repeat(nearest, [len(channel.slots) for channel in channels])
        covariance += (channel_of[:, None] == channel_of) * np.maximum(found.steady_k[channel_of] - 2 * BIAS_K, 0) ** 2
        covariance[np.diag_indices(len(slots))] += noise_k**2 + (0.01 * warmth_k) ** 2
        whitener = lapack.dtrtri(cholesky(covariance, lower=True, check_finite=False), lower=True)[0]
        self._whitener = whitener.astype(np.float32)
        self._whitened = (whitener @ (celsius - _USUAL_HOLD_C)).astype(np.float32)[:, None]
        self.readings = len(slots)

        # An imager that names only its hottest container also says that each other one is cooler.
        pairs, end = [], 0
        for channel in channels:
            end += len(channel.slots)
            for reading in range(end - min(_RANKED_LOOKS, len(channel.slots)), end):
                # Successive looks mostly repeat one another, so together they count for little more than one.
                weight = min(_RANKED_LOOKS, len(channel.slots)) ** -0.5
                pairs += [(reading, *layout.places[s], weight) for s in channel.hottest_of if s != slots[reading]]
        table = np.array(pairs).reshape(-1, 4)
        self._winners, rivals = table[:, 0].astype(int), table[:, 1:3].astype(int)
        tank_k = _TANK_K * (tank_share(layout, rivals[:, 0]) - tank_share(layout, places[self._winners, 0]))
        doubt_k = np.sqrt(2 * (noise_k**2 + _CARGO_K**2) + (UNEVEN * warmth_k[self._winners]) ** 2 + tank_k**2)
        self._steepness = (1.7 / doubt_k[:, None]).astype(np.float32)  # the logistic curve nearest to the normal
        self._weights = table[:, 3:].astype(np.float32)
        self.places = np.concatenate([places, rivals])
        self.hours_ago = np.concatenate([hours_ago, hours_ago[self._winners]])

    def best_scale(self, warming_k: Floats) -> Floats:
        """The factor, above zero, that brings each guess's warming nearest to the readings."""
        shapes = self._whitener @ warming_k[: self.readings]
        scales: Floats = (shapes * self._whitened).sum(axis=0) / ((shapes**2).sum(axis=0) + 1e-6)
        return scales.clip(min=1e-3)

    def misfit(self, warming_k: Floats) -> Floats:
        """Residuals whose squares sum to twice the negative log likelihood; a column for each guess."""
        read, rivals = warming_k[: self.readings], warming_k[self.readings :]
        upsets = np.logaddexp(0, (rivals - read[self._winners]) * self._steepness)
        return np.concatenate([self._whitener @ read - self._whitened, np.sqrt(2 * self._weights * upsets)])


def _covariance(layout: Layout, places: np.ndarray, hours_ago: Floats, imagers: np.ndarray, warmth_k: Floats) -> Floats:
    """Each cause is a pattern over the bay times a course in time. Both are worked out on the distinct values."""
    spots, spot = np.unique(
        np.column_stack([places, np.unique(imagers, return_inverse=True)[1]]), axis=0, return_inverse=True
    )
    lines, columns, imager = spots.T.astype(float)
    down, across = lines[:, None] - lines, columns[:, None] - columns
    same_slot, same_imager = (down == 0) & (across == 0), imager[:, None] == imager
    tank = sum(np.outer(share, share) for share in (tank_share(layout, lines, reach) for reach in (0.8, 2.0))) / 2
    tank = tank * (0.7 + 0.3 * np.exp(-(across**2) / 18))  # it need not lie under every row
    deck = np.outer(np.exp(-lines), np.exp(-lines))
    shell = sum(np.outer(share, share) for share in (np.exp(-columns), np.exp(columns + 1 - len(layout.rows))))
    shell = shell * (0.7 + 0.3 * np.exp(-(down**2) / 18))  # nor need the sun or a wing tank reach every tier
    region = np.exp(-(down**2 + across**2) / 50)

    times, time = np.unique(hours_ago, return_inverse=True)
    apart = np.abs(times[:, None] - times)
    slow, wandering = np.exp(-(apart**2) / 18), np.exp(-apart / 3)  # both over about three hours
    causes = [
        (BIAS_K**2 * same_imager + _CARGO_K**2 * same_slot + _HOLD_K**2, np.ones_like(apart)),
        # A tank below, the sun on the hatch and on the ship's sides, and uneven ventilation.
        (_TANK_K**2 * tank + _SUN_K**2 * (deck + shell) + 1.5**2 * region, slow),
        (0.6**2 * same_imager + 3.0**2, wandering),  # an imager's drift, and the weather
    ]
    if layout.heated:
        heated_shares = compute_heated_shares(layout, spots[:, :2])
        # The second term allows for heat that spreads more or less than the shares say.
        heated = heated_shares @ heated_shares.T + 0.1 * same_slot * heated_shares.max(axis=1)
        causes.append((heated, _HEATED_K**2 * slow + _THERMOSTAT_K**2 * np.exp(-2 * apart)))
    spot = spot.ravel()
    covariance = sum(pattern[spot][:, spot] * course[time][:, time] for pattern, course in causes)
    # The model errs on each container by a share of its warmth, and no real fire follows a smooth curve.
    peaks_k = np.zeros(len(spots))
    np.maximum.at(peaks_k, spot, warmth_k)
    wobble_k = 0.025 * np.maximum(peaks_k - 20, 0)
    covariance += (same_slot * np.outer(wobble_k, wobble_k))[spot][:, spot] * np.exp(-apart * 6)[time][:, time]
    unevenness = (UNEVEN**2 + 0.04**2 * np.exp(-(apart**2) * 4))[time][:, time]
    return np.asarray(covariance + same_slot[spot][:, spot] * unevenness * np.outer(warmth_k, warmth_k))
