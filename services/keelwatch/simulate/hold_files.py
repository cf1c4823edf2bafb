"""Writes a simulated hold as a ship would have it: a layout, a stowage plan, and readings as they come."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import yaml

from keelwatch.core.clock import utc_text
from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_pb2 import Look
from keelwatch.simulate.hold import Scenario, bay, simulate

_LAYOUT = bay(22, 10, 6)
_BURNING = "220106"
_DANGEROUS = {_BURNING: "5.1+2880", "220108": "3+1263", "220206": "9+3480", "220902": "8+2794"}


@dataclass
class HoldFiles:
    layout: Path
    stowage: Path
    readings: Path
    slot: str
    """Where it burns. No imager sees it."""
    container: str

    def play(self, snapshots: int = 14, *, fire: bool = True) -> Iterator[Path]:
        """Each step writes the next five minutes' file. The fire starts at the fourth."""
        scenario = Scenario(self.slot if fire else None, ignition_s=900, power_w=200e3, growth_s=1200, tank_k=15)
        for n, snapshot in enumerate(islice(simulate(_LAYOUT, scenario), snapshots)):
            draft = self.readings / ".draft"
            draft.write_text(readings_csv(snapshot.looks))
            yield draft.replace(self.readings / f"{n:05d}.csv")


def write_hold(folder: Path) -> HoldFiles:
    files = HoldFiles(folder / "layout.yaml", folder / "stowage.edi", folder / "readings", _BURNING, _number(_BURNING))
    files.readings.mkdir(parents=True, exist_ok=True)
    files.layout.write_text(layout_yaml(_LAYOUT))
    segments = ["UNH+1+BAPLIE:D:95B:UN:SMDG22", "BGM++1+9"]
    for slot in _LAYOUT.stowed:
        segments += [f"LOC+147+0{slot}::5", f"EQD+CN+{_number(slot)}+42G1+++5"]
        segments += [f"DGS+IMD+{_DANGEROUS[slot]}"] if slot in _DANGEROUS else []
    segments = ["UNB+UNOA:2+SIMULATED+SIMULATED+260101:0000+1", *segments, f"UNT+{len(segments) + 1}+1", "UNZ+1+1"]
    files.stowage.write_text("".join(f"{segment}'\n" for segment in segments))
    return files


def layout_yaml(layout: Layout) -> str:
    return yaml.safe_dump(layout.model_dump(mode="json"), default_flow_style=None, sort_keys=False)


def readings_csv(looks: list[Look]) -> str:
    return "time,imager,slot,temperature_c\n" + "".join(
        f"{utc_text(round(look.time_s * 1e6))[:19]}Z,{look.imager},{slot},{celsius}\n"
        for look in looks
        for slot, celsius in sorted(look.celsius.items())
    )


def _number(slot: str) -> str:
    return f"SIMU0{slot}"
