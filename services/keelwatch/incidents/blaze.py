"""What the things in view amount to: smoke, a fire, a vessel on fire, or nothing."""

from collections.abc import Sequence

import numpy as np

from keelwatch.core.arrays import Floats
from keelwatch.core.boxes import areas, shares_inside
from keelwatch.core.messages_pb2 import Detection

ESCALATION = ("smoke", "fire", "vessel_fire")
_LOOKOUT_MAX_VESSEL_BOTTOM = 0.75
_LOOKOUT_MAX_VESSEL_WIDTH = 0.5
"""As fractions of the image. A lookout's vessel that is lower or wider may be the ship's own bow."""


def judge(
    things: Sequence[Detection], size_wh: tuple[int, int], role: str | None = None
) -> tuple[str, list[Detection]] | None:
    """The kind of incident, and the things that make it so. `role` is the camera's, or None for a file."""
    flames, plumes = ([thing for thing in things if thing.label == label] for label in ("fire", "smoke"))
    if flames:
        vessels = [thing for thing in things if thing.label == "vessel" and not _is_own_deck(thing, size_wh)]
        aboard = shares_inside(_feet(_boxes(flames)), _boxes(vessels)) > 0.5
        burning = [vessel for n, vessel in enumerate(vessels) if aboard[:, n].any()]
        return ("vessel_fire" if burning else "fire"), flames + plumes + burning
    exhaust = find_exhaust(things, size_wh, role)
    unexplained = [plume for plume in plumes if plume not in exhaust]
    return ("smoke", unexplained) if unexplained else None


def find_exhaust(things: Sequence[Detection], size_wh: tuple[int, int], role: str | None) -> list[Detection]:
    """Return the smoke that is taken for another vessel's exhaust. With flames in view there is none."""
    plumes = [thing for thing in things if thing.label == "smoke"]
    if not plumes or any(thing.label == "fire" for thing in things):
        return []
    vessels = [thing for thing in things if thing.label == "vessel" and not _may_be_own_ship(thing, size_wh, role)]
    return [plume for plume in plumes if _from_a_funnel(_boxes([plume]), _boxes(vessels))]


def _may_be_own_ship(vessel: Detection, size_wh: tuple[int, int], role: str | None) -> bool:
    if role is None:
        return _is_own_deck(vessel, size_wh)
    if role != "lookout":  # it looks at its own ship
        return True
    x1, _, x2, y2 = vessel.xyxy
    return y2 > _LOOKOUT_MAX_VESSEL_BOTTOM * size_wh[1] or x2 - x1 > _LOOKOUT_MAX_VESSEL_WIDTH * size_wh[0]


def _boxes(things: Sequence[Detection]) -> Floats:
    return np.array([list(thing.xyxy) for thing in things], np.float32).reshape(-1, 4)


def _feet(xyxy: Floats) -> Floats:
    """The lowest third of each box: flames tower over what burns."""
    return np.column_stack([xyxy[:, 0], (xyxy[:, 1] + 2 * xyxy[:, 3]) / 3, xyxy[:, 2:]])


def _is_own_deck(vessel: Detection, size_wh: tuple[int, int]) -> bool:
    """A deck camera may take its own ship for a vessel, and smoke there must never be excused."""
    x1, _, x2, y2 = vessel.xyxy
    return y2 > 0.96 * size_wh[1] and x2 - x1 > 0.3 * size_wh[0]


def _from_a_funnel(plume: Floats, vessels: Floats) -> bool:
    """Exhaust starts high on a vessel and leaves most of it in view. Smoke from the hull, or a pall, is not exhaust."""
    x1, _, x2, foot = plume[0]
    heights = vessels[:, 3] - vessels[:, 1]
    depth = (foot - vessels[:, 1]) / heights
    attached = (x1 < vessels[:, 2]) & (x2 > vessels[:, 0]) & (depth > -0.5) & (depth < 0.7)
    modest = (shares_inside(vessels, plume)[:, 0] < 0.5) & (areas(plume) < 4 * areas(vessels))
    return bool((attached & modest).any())
