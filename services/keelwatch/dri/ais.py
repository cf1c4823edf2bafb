"""Pairs the vessels in view with AIS targets, by bearing and range."""

import math
from collections.abc import Sequence

from keelwatch.core.earth import bearing_and_range, turn
from keelwatch.core.messages_pb2 import Navigation, Sighting
from keelwatch.dri.plot import Plot

_BEARING_ERROR_DEG = 3
_PLACE_ERROR_M, _DRIFT_M_S = 50, 0.5
_UNKNOWN_LENGTH_M = 100
"""Her antenna, and ours, may be at either end of the ship."""


def match(vessels: Sequence[tuple[Plot, Sighting]], navigation: Navigation | None, time_s: float) -> None:
    """Names each sighting that has a target of its own. One that shares a target is unnamed, but not unexplained."""
    pairs = []
    for target in navigation.targets if navigation and vessels else ():
        assert navigation
        bearing, distance = bearing_and_range(navigation.own.lat, navigation.own.lon, target.lat, target.lon)
        slack_m = _PLACE_ERROR_M + (target.length_m or _UNKNOWN_LENGTH_M) + _DRIFT_M_S * target.age_s
        for number, (plot, seen) in enumerate(vessels):
            gate_deg = _BEARING_ERROR_DEG + plot.half_width_deg + math.degrees(math.atan2(_PLACE_ERROR_M, distance))
            off = abs(turn(seen.bearing_deg, bearing)) / gate_deg
            farthest = seen.farthest_m if seen.HasField("farthest_m") else math.inf
            if seen.HasField("bearing_deg") and off <= 1 and seen.nearest_m - slack_m <= distance <= farthest + slack_m:
                off += abs(distance - (seen.range_m or seen.nearest_m)) / (distance + slack_m)
                pairs.append((off - 0.5 * (plot.mmsi == target.mmsi), number, target.mmsi, target.name))
    named = set()
    for _, number, mmsi, name in sorted(pairs):
        plot, seen = vessels[number]
        if not seen.mmsi and mmsi not in named:
            plot.mmsi, seen.mmsi, seen.name = mmsi, mmsi, name
            named.add(mmsi)
    explained = {number for _, number, _, _ in pairs}
    for number, (plot, seen) in enumerate(vessels):
        # Without a position she may be ashore or beyond our receiver, and nothing follows from her silence.
        if number in explained or not (navigation and navigation.ais_complete and seen.lon_lat):
            plot.unexplained_since_s = None
        elif plot.unexplained_since_s is None:
            plot.unexplained_since_s = time_s
