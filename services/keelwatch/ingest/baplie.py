"""Reads a BAPLIE stowage plan (UN/EDIFACT): which container is where, its dangerous goods, and whether it is heated."""

import re
from collections.abc import Iterator

from keelwatch.core.errors import InputError
from keelwatch.core.hold_layout import slot_name
from keelwatch.core.hold_pb2 import Container

_USUAL_SIGNS = ":+.? '"
_STOWAGE_CELL = "147"


def parse_baplie(text: str) -> list[Container]:
    containers: list[Container] = []
    begun, ended, slot = False, False, ""
    box: Container | None = None
    heated_slots = set()
    for tag, elements in _segments(text):
        first, second, third = (*(element[0] for element in elements), "", "", "")[:3]
        if tag == "UNH":
            if begun or second != "BAPLIE":
                raise InputError("it holds more than one message" if begun else f"it is {second[:20]}, not BAPLIE")
            begun = True
        elif tag == "LOC" and first == _STOWAGE_CELL:
            try:
                slot, box = slot_name(second), None
            except ValueError as error:
                raise InputError(f"a stowage cell: {error}") from error
        elif slot and (tag == "EQD" or (tag == "DGS" and box is None)):  # break bulk has goods and no container
            containers.append(box := Container(slot=slot, number=second.replace(" ", "")[:17] if tag == "EQD" else ""))
        if tag == "DGS" and box is not None:
            box.goods.add(imdg_class=second[:7], un_number=third[:4])
        if tag == "TMP":  # before the cell's EQD or after it, depending on the version
            heated_slots.add(slot)
        ended |= tag == "UNT"
    if not begun:
        raise InputError("not a BAPLIE stowage plan: it has no UNH segment")
    if not ended:
        raise InputError("the plan is cut short: it has no UNT segment")
    for container in containers:
        container.heated = container.slot in heated_slots
    return containers


def _segments(text: str) -> Iterator[tuple[str, list[list[str]]]]:
    """Each segment's tag, and the components of each of its elements."""
    signs, text = _USUAL_SIGNS, text.lstrip()
    if text.startswith("UNA") and len(text) > 9:
        signs, text = text[3:9], text[9:]
    component, element, _, release, _, end = tuple(signs)
    # Plans are often wrapped at a fixed width, even inside a segment.
    text = re.sub("[\r\n]", lambda found: found[0] * (found[0] == end), text)
    if release != " ":  # released signs are in no value that is read here, and must only not split one
        text = re.sub(re.escape(release) + ".", "_", text)
    for segment in text.split(end):
        tag, *elements = segment.strip().split(element)
        yield tag, [[part.strip() for part in value.split(component)] for value in elements]
