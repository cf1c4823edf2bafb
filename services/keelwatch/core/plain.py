"""Parts of messages as plain JSON values, rounded once so that output and records agree."""

from typing import Any

from keelwatch.core.messages_pb2 import Detection, Grade, Sighting


def number(value: float, digits: int) -> float:
    rounded = round(float(value), digits)
    return int(rounded) if rounded.is_integer() else rounded


def box_of(detection: Detection) -> list[float]:
    return [number(side, 1) for side in detection.xyxy]


def outline_of(detection: Detection) -> list[list[float]]:
    degrees = [number(value, 6) for value in detection.outline_lon_lat]
    return [degrees[n : n + 2] for n in range(0, len(degrees), 2)]


def grade_of(grade: Grade) -> dict[str, Any]:
    return {
        "level": grade.level,
        "class": "unclassified" if grade.level == "detection" else "vessel",
        "score": number(grade.score, 3),
        "based_on": list(grade.inputs),
        "rules": [{"rule": fired.rule, "strength": number(fired.strength, 3)} for fired in grade.rules],
    }


def sighting_of(seen: Sighting) -> dict[str, Any]:
    """Only what is known."""
    known = ["relative_deg", "nearest_m", *filter(seen.HasField, ("bearing_deg", "range_m", "farthest_m"))]
    plain: dict[str, Any] = {name: number(getattr(seen, name), name.endswith("deg")) for name in known}
    if seen.lon_lat:
        plain["lon"], plain["lat"] = (number(degrees, 6) for degrees in seen.lon_lat)
    return plain | ({"mmsi": seen.mmsi, "name": seen.name} if seen.mmsi else {})
