"""Bearings and distances on a sphere, which is within 0.6% of the ellipsoid."""

import math

RADIUS_M = 6_371_000
KNOT_M_S = 1852 / 3600


def bearing_and_range(lat: float, lon: float, to_lat: float, to_lon: float) -> tuple[float, float]:
    here, there, across = math.radians(lat), math.radians(to_lat), math.radians(to_lon - lon)
    east = math.sin(across) * math.cos(there)
    north = math.cos(here) * math.sin(there) - math.sin(here) * math.cos(there) * math.cos(across)
    up = math.sin(here) * math.sin(there) + math.cos(here) * math.cos(there) * math.cos(across)
    return math.degrees(math.atan2(east, north)) % 360, RADIUS_M * math.atan2(math.hypot(east, north), up)


def travelled(lat: float, lon: float, bearing_deg: float, range_m: float) -> tuple[float, float]:
    here, bearing, arc = math.radians(lat), math.radians(bearing_deg), range_m / RADIUS_M
    rise = math.sin(here) * math.cos(arc) + math.cos(here) * math.sin(arc) * math.cos(bearing)
    across = math.atan2(math.sin(bearing) * math.sin(arc) * math.cos(here), math.cos(arc) - math.sin(here) * rise)
    return math.degrees(math.asin(max(-1, min(1, rise)))), turn(0, lon + math.degrees(across))


def turn(from_deg: float, to_deg: float) -> float:
    """The shorter way round, clockwise positive."""
    return (to_deg - from_deg + 180) % 360 - 180
