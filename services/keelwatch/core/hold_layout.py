"""One bay of a hold: its slots, and which imager sees which. A slot is named by bay, row and tier (ISO 9711)."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property, lru_cache
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from keelwatch.core.settings_types import Section

MAX_ROWS, MAX_TIERS, MAX_IMAGERS = 32, 24, 256


def slot_name(text: object) -> str:
    """Six digits, whether a spreadsheet dropped the leading zero or a stowage plan added one."""
    spelt = str(text).strip().lstrip("'")
    if parts := re.fullmatch(r"([0-9]{1,3})[-/. ]?([0-9]{2})[-/. ]?([0-9]{2})(?:[.,]0+)?", spelt):
        return f"{int(parts[1]):02d}{parts[2]}{parts[3]}"
    raise ValueError(f"{spelt[:40]!r} is not a slot; expected bay, row and tier, as in 140806")


def _two_digits(text: object) -> str:
    if not re.fullmatch(r"[0-9]{1,2}", str(text).strip()):
        raise ValueError(f"{str(text)[:40]!r} is not a number of one or two digits")
    return f"{int(str(text)):02d}"


def _checked_region(xyxy: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if not (0 <= xyxy[0] < xyxy[2] <= 1 and 0 <= xyxy[1] < xyxy[3] <= 1):
        raise ValueError("expected [left, top, right, bottom] as shares of the picture, from 0 to 1")
    return xyxy


def _across(row: str) -> int:
    """Rows count outwards from the centre line, even to port and odd to starboard."""
    return int(row) if int(row) % 2 else -int(row)


Slot = Annotated[str, BeforeValidator(slot_name)]
Slots = Annotated[tuple[Slot, ...], Field(max_length=MAX_ROWS * MAX_TIERS)]
Numbers = tuple[Annotated[str, BeforeValidator(_two_digits)], ...]
Region = Annotated[tuple[float, float, float, float], AfterValidator(_checked_region)]
ImagerName = Annotated[str, Field(min_length=1, max_length=64)]


class Layout(Section):
    bay: int = Field(ge=1, le=999)
    # The numbers say where a row or tier is, so the order in which they are listed cannot mislead.
    rows: Annotated[Numbers, AfterValidator(lambda rows: tuple(sorted(rows, key=_across)))] = Field(
        min_length=1, max_length=MAX_ROWS, description="Port to starboard."
    )
    tiers: Annotated[Numbers, AfterValidator(lambda tiers: tuple(sorted(tiers, reverse=True)))] = Field(
        min_length=1, max_length=MAX_TIERS, description="Top to bottom."
    )
    empty: Slots = ()
    heated: Slots = Field((), description="Reefers and heated cargo, which give off heat without a fire.")
    imagers: dict[ImagerName, Slots] = Field(min_length=1, max_length=MAX_IMAGERS, description="What each sees.")
    regions: dict[ImagerName, dict[Slot, Region]] = Field({}, description="Where each slot is in an imager's picture.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        imagers = [name.strip().casefold() for name in self.imagers]
        for kind, names in (("row", self.rows), ("tier", self.tiers), ("imager", imagers)):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{kind} {twice[0]} is listed twice")
        for owner, slots in (("empty", self.empty), ("heated", self.heated), *self.imagers.items()):
            if unknown := [slot for slot in slots if slot not in self.places]:
                raise ValueError(f"{owner}: unknown slot {unknown[0]}; it is not in this bay's rows and tiers")
        for imager, regions in self.regions.items():
            if imager not in self.imagers:
                raise ValueError(f"regions: unknown imager {imager}")
            if odd := sorted(set(regions) ^ set(self.imagers[imager])):
                raise ValueError(f"regions: {imager} needs one for each slot that it sees and no other; see {odd[0]}")
        if not any(self.watched.values()):
            raise ValueError("no imager sees a container")
        return self

    @cached_property
    def places(self) -> dict[str, tuple[int, int]]:
        """Each slot's line from the top and column from port."""
        return {
            f"{self.bay:02d}{row}{tier}": (line, column)
            for line, tier in enumerate(self.tiers)
            for column, row in enumerate(self.rows)
        }

    @cached_property
    def stowed(self) -> dict[str, tuple[int, int]]:
        """The places that hold a container."""
        empty = set(self.empty)
        return {slot: place for slot, place in self.places.items() if slot not in empty}

    @cached_property
    def watched(self) -> dict[str, list[str]]:
        """The containers that each imager sees."""
        return {name: [s for s in dict.fromkeys(slots) if s in self.stowed] for name, slots in self.imagers.items()}

    def blind(self, without: Collection[str] = ()) -> list[str]:
        """The containers that no imager sees, if those named are out of order."""
        seen = {slot for name, slots in self.watched.items() if name not in without for slot in slots}
        return [slot for slot in self.stowed if slot not in seen]

    @cached_property
    def json_text(self) -> str:
        # Its hash names a hold's baseline, which an unused `heated` must not change.
        return self.model_dump_json(exclude={"regions"} if self.heated else {"regions", "heated"})


@lru_cache(maxsize=1024)
def layout_from(json_text: str) -> Layout:
    return Layout.model_validate_json(json_text)


def bays_apart(bay: int, other: int) -> int:
    """Negative if containers in the two bays overlap along the ship, and 0 if they lie end to end."""
    # An odd bay is 20 feet long and an even one 40, which is two and four steps of the numbering.
    return abs(bay - other) - (2 - bay % 2) - (2 - other % 2)
