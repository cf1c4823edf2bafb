"""What a live camera gives, whichever way it is reached."""

from dataclasses import dataclass

from keelwatch.core.arrays import Pixels


@dataclass(frozen=True)
class Shot:
    time_s: float
    size_wh: tuple[int, int]
    pixels: Pixels


@dataclass(frozen=True)
class Spoilt:
    """Frames that came damaged, or that rest on damaged ones."""

    time_s: float
    frames: int
