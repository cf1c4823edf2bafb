"""What the stowage plan says of a slot and of those around it."""

from collections.abc import Iterable

from keelwatch.core.hold_layout import Layout, bays_apart
from keelwatch.core.hold_pb2 import Container

_FIRST_DECK_TIER, _USUAL_DECK_TIER = 70, 82


def containers_in(layout: Layout, slot: str, cargo: Iterable[Container]) -> list[Container]:
    return [box for box in cargo if box.slot[-4:] == slot[-4:] and bays_apart(int(box.slot[:-4]), layout.bay) < 0]


def dangerous_neighbours(layout: Layout, slot: str, cargo: list[Container]) -> list[Container]:
    """Those that touch it by a face, an edge or a corner, in this bay or the next, or stand on the hatch above it."""
    line, column = layout.places[slot]
    rows, tier = layout.rows[max(column - 1, 0) : column + 2], int(slot[-2:])
    tiers = {tier - 2, tier, tier + 2}
    if line == 0 and tier < _FIRST_DECK_TIER:
        on_deck = (int(box.slot[-2:]) for box in cargo if int(box.slot[-2:]) >= _FIRST_DECK_TIER)
        tiers.add(min(on_deck, default=_USUAL_DECK_TIER))
    own = containers_in(layout, slot, cargo)
    near = (box for box in cargo if box.goods and box.slot[-4:-2] in rows and int(box.slot[-2:]) in tiers)
    return [box for box in near if box not in own and bays_apart(int(box.slot[:-4]), layout.bay) <= 0]
