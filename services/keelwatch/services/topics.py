"""The topics between the services."""

from dataclasses import dataclass

_HOUR_S, _DAY_S = 3600, 86400
PICTURE_BYTES, REPORT_BYTES = 2**20, 16 * 2**20


@dataclass(frozen=True)
class Topic:
    name: str
    retention_s: int | None
    """None for a compacted topic, which keeps the last message of each key."""
    max_bytes: int = REPORT_BYTES


@dataclass(frozen=True)
class Lane:
    """Pictures before and after dehazing. Stills have their own, so that a large scene holds up no camera."""

    raw: Topic
    clear: Topic


def _lane(name: str, retention_s: int) -> Lane:
    return Lane(Topic(name, retention_s, PICTURE_BYTES), Topic(f"clear-{name}", retention_s, PICTURE_BYTES))


FRAMES, STILLS = _lane("frames", _HOUR_S), _lane("stills", 30 * _DAY_S)
READINGS, DETECTIONS, TRACKS, EVENTS = (
    Topic(name, 30 * _DAY_S) for name in ("readings", "detections", "tracks", "events")
)
REQUESTS = Topic("picture-requests", _HOUR_S)
LIVENESS = Topic("liveness", _HOUR_S, PICTURE_BYTES)
SIGNER_STATE = Topic("signer-state", None, PICTURE_BYTES)
THERMAL_STATE, DRI_STATE, INCIDENTS_STATE = (Topic(f"{name}-state", None) for name in ("thermal", "dri", "incidents"))
DEAD_LETTERS = Topic("dead-letters", 90 * _DAY_S, REPORT_BYTES + PICTURE_BYTES)

ALL = (
    FRAMES.raw,
    FRAMES.clear,
    STILLS.raw,
    STILLS.clear,
    READINGS,
    DETECTIONS,
    TRACKS,
    EVENTS,
    REQUESTS,
    LIVENESS,
    THERMAL_STATE,
    DRI_STATE,
    INCIDENTS_STATE,
    SIGNER_STATE,
    DEAD_LETTERS,
)
