"""What is known of one vessel's place over time, and whether she is closing on a constant bearing."""

import math
from dataclasses import dataclass, field

import numpy as np

from keelwatch.core.earth import travelled
from keelwatch.core.messages_pb2 import Own, Sighting
from keelwatch.core.settings import Mounting
from keelwatch.dri.ranging import Angles, bounds_m, is_useful_range, range_m

_SMOOTHING_S, _GOOD_FIX_LASTS_S = 1.0, 5.0
_SAMPLES = 24
_PLAINLY_FAR_M = 1000
_CLOSE_PASS_M, _CLOSE_PASS_SHARE, _SOON_S, _LEAST_APPROACH = 100, 0.15, 1200, 0.08


@dataclass
class Plot:
    azimuth_deg: float = 0
    half_width_deg: float = 0
    depression: float = 0
    error: float = 0
    ranged_s: float | None = None
    history: list[tuple[float, float, float]] = field(default_factory=list)
    """Time, bearing and range."""
    true_bearings: bool = False
    mmsi: int = 0
    unexplained_since_s: float | None = None
    """Since when no AIS target has been where she is."""

    def take(self, angles: Angles, time_s: float) -> None:
        self.azimuth_deg, self.half_width_deg = angles.azimuth_deg, angles.half_width_deg
        age_s = math.inf if self.ranged_s is None else time_s - self.ranged_s
        if angles.error > 3 * self.error and age_s < _GOOD_FIX_LASTS_S:
            return  # the horizon is lost for a moment
        alike = age_s < _GOOD_FIX_LASTS_S and angles.error > self.error / 3
        share = age_s / (age_s + _SMOOTHING_S) if alike else 1
        self.depression += share * (angles.depression - self.depression)
        self.error, self.ranged_s = self.error + share * (angles.error - self.error), time_s

    def sighting(self, mounting: Mounting, own: Own | None) -> Sighting:
        nearest, farthest = bounds_m(self.depression, self.error, mounting.height_m)
        seen = Sighting(relative_deg=(mounting.facing_deg + self.azimuth_deg) % 360, nearest_m=nearest)
        if math.isfinite(farthest):
            seen.farthest_m = farthest
        if is_useful_range(nearest, farthest):
            seen.range_m = range_m(self.depression, mounting.height_m)
        if own and own.HasField("heading_deg"):
            seen.bearing_deg = (own.heading_deg + seen.relative_deg) % 360
            if seen.HasField("range_m"):
                seen.lon_lat.extend(travelled(own.lat, own.lon, seen.bearing_deg, seen.range_m)[::-1])
        return seen

    def note(self, seen: Sighting, time_s: float, steady_s: float) -> None:
        if seen.HasField("bearing_deg") != self.true_bearings:
            self.history, self.true_bearings = [], seen.HasField("bearing_deg")
        window_s = 2 * steady_s
        self.history = [sample for sample in self.history if time_s - sample[0] <= window_s]
        if seen.HasField("range_m") and (not self.history or time_s - self.history[-1][0] >= window_s / _SAMPLES):
            self.history.append((time_s, seen.bearing_deg if self.true_bearings else seen.relative_deg, seen.range_m))

    def is_closing(self, steady_s: float) -> bool:
        """Whether the range falls beyond doubt, while the bearing moves too little for her to pass clear."""
        if len(self.history) < 5 or (span_s := self.history[-1][0] - self.history[0][0]) < steady_s:
            return False
        times, bearings, ranges = np.array(self.history).T
        times = times - times.mean()
        speed = -(times @ ranges) / (times @ times)
        doubt = float(np.std(ranges + speed * times)) / math.sqrt(times @ times)
        middle = float(ranges.mean())
        if speed <= max(4 * doubt, _LEAST_APPROACH * middle / span_s, middle / _SOON_S):
            return False
        across = middle * abs(times @ np.unwrap(np.radians(bearings))) / (times @ times)
        return bool(middle * across / math.hypot(across, speed) < max(_CLOSE_PASS_M, _CLOSE_PASS_SHARE * ranges[-1]))


def distance_to_grade(seen: Sighting | None) -> float:
    if seen and seen.HasField("range_m"):
        return seen.range_m
    return seen.nearest_m if seen and seen.nearest_m >= _PLAINLY_FAR_M else math.nan
