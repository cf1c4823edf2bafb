"""Draws a bay from astern: temperatures, blind slots and candidates. It needs nothing but a record's body."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from keelwatch.core.hold_layout import bays_apart
from keelwatch.report.pages import write_page

_TEMPLATES = Environment(loader=PackageLoader("keelwatch.report"), autoescape=True, trim_blocks=True)
_FOOTNOTES_PER_LINE = 2
_WARMTH_K = (0, 3, 15, 60, 150)
_COLOURS = np.array([(207, 227, 238), (222, 229, 222), (253, 224, 139), (249, 155, 82), (240, 96, 72)])


@dataclass
class _Cell:
    slot: str
    column: int
    line: int
    state: str
    """seen, blind or empty"""
    fill: str
    text: str = ""
    note: str = ""
    ring: str = ""
    dangerous: str = ""


def bay_svg(body: Mapping[str, Any]) -> str:
    """`body` is that of a `hold_fire` record, or a line of `hold locate` or `hold plan`."""
    return _TEMPLATES.get_template("bay.svg").render(drawing=_drawing(body))


def write_bays(path: Path, bodies: Sequence[Mapping[str, Any]]) -> None:
    write_page(path, "bay.html", bays=[(body, b64encode(bay_svg(body).encode()).decode()) for body in bodies])


def _drawing(body: Mapping[str, Any]) -> dict[str, Any]:
    bay = body["bay"]
    celsius, empty, blind = bay["celsius"], set(bay["empty"]), set(bay["blind"])
    usual_c = min(float(np.quantile(list(celsius.values()) or [0], 0.25)), 45)
    cells = {}
    for line, tier in enumerate(bay["tiers"]):
        for column, row in enumerate(bay["rows"]):
            slot = f"{bay['number']:02d}{row}{tier}"
            state = "empty" if slot in empty else "blind" if slot in blind else "seen"
            cell = cells[slot] = _Cell(slot, column, line, state, _colour(celsius.get(slot, usual_c) - usual_c))
            cell.text = f"{celsius[slot]:.0f}°" if slot in celsius else ""
    footnotes: list[str] = []
    if "additions" in body:
        _mark_plan(cells, body)
    else:
        fires = [body, *body.get("other_fires", ())]
        _mark_fires(cells, fires)
        containers = [container for fire in fires for container in (*fire["containers"], *fire["dangerous_neighbours"])]
        footnotes = _mark_dangerous_goods(cells, bay["number"], containers)
    return {"bay": bay, "cells": list(cells.values()), "plan": "additions" in body, "footnotes": footnotes}


def _mark_fires(cells: dict[str, _Cell], fires: Sequence[Mapping[str, Any]]) -> None:
    """Ring every candidate slot. A fire's most likely slot keeps its mark if it is also a candidate of another."""
    for fire in fires:
        for candidate in fire["candidates"]:
            cell = cells[candidate["slot"]]
            if cell.ring == "alarm":
                continue
            cell.note = f"{candidate['probability']:.0%}"
            cell.ring = "weak"
            if cell.slot == fire["slot"]:
                cell.ring = "alarm"
                cell.fill = _colour(_WARMTH_K[-1])
                cell.state = "seen"
                cell.text = cell.text or f"≈{fire['temperature_c']:.0f}°"


def _mark_dangerous_goods(
    cells: dict[str, _Cell], bay_number: int, containers: Sequence[Mapping[str, Any]]
) -> list[str]:
    """Tag each cell with the classes stowed in that cell, and return footnotes for what the tags cannot show.

    A container in the next bay or on deck has no cell, and a tag has room for one class.
    """
    classes_by_slot: dict[str, list[str]] = defaultdict(list)
    for container in containers:
        slot = container["slot"]
        if bays_apart(int(slot[:-4]), bay_number) < 0:  # two 20-foot containers share a 40-foot cell
            slot = f"{bay_number:02d}{slot[-4:]}"
        for goods in container["dangerous_goods"]:
            classes_by_slot[slot].append(goods["class"] or "?")

    footnotes = []
    for slot, listed_classes in classes_by_slot.items():
        classes = list(dict.fromkeys(listed_classes))
        footnote = f"DG {', '.join(classes)} in {slot}"
        if slot not in cells:
            footnotes.append(f"{footnote} (not drawn)")
        elif len(classes) > 1:
            cells[slot].dangerous = f"{classes[0]}+"
            footnotes.append(footnote)
        else:
            cells[slot].dangerous = classes[0]
    return ["; ".join(batch) for batch in batched(footnotes, _FOOTNOTES_PER_LINE, strict=False)]


def _mark_plan(cells: dict[str, _Cell], body: Mapping[str, Any]) -> None:
    for slot in body["unnoticed"]:
        cells[slot].ring, cells[slot].note = "alarm", "missed"
    for slot in body["confused"]:
        cells[slot].ring, cells[slot].note = "weak", "unsure"
    for addition in body["additions"][:1]:
        for slot in addition["sees"]:
            cells[slot].text = "+"


def _colour(warmth_k: float) -> str:
    return "#" + "".join(f"{round(np.interp(warmth_k, _WARMTH_K, channel)):02x}" for channel in _COLOURS.T)
