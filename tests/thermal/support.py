"""Holds for the tests."""

import io
from itertools import islice

from PIL import Image

from keelwatch.core.hold_pb2 import Look
from keelwatch.core.hold_settings import HoldRules
from keelwatch.ingest.hold_files import hold_message
from keelwatch.simulate.hold import Scenario, bay, simulate
from keelwatch.thermal.judge import judge_alone

LAYOUT = bay(6, 8, 5)
BLIND = "060206"
TWO_REGIONS = {
    "bay": 2,
    "rows": ["02", "01"],
    "tiers": ["02"],
    "imagers": {"ir": ["020202", "020102"]},
    "regions": {"ir": {"020202": [0, 0, 0.5, 1], "020102": [0.5, 0, 1, 1]}},
}


def snapshots(count=13, layout=LAYOUT, **scenario):
    """Each a list of looks, five minutes apart."""
    fire = Scenario(**{"ignition_s": 600, "growth_s": 1200} | scenario)
    return [snapshot.looks for snapshot in islice(simulate(layout, fire), count)]


def verdict(series, layout=LAYOUT, cargo=(), **rules):
    return judge_alone(hold_message(layout, HoldRules(**rules), [look for looks in series for look in looks], cargo))


def changed(series, change):
    """`change(n, imager, slot, celsius)` gives the new reading, or None for none."""

    def new(n, look):
        read = {slot: change(n, look.imager, slot, celsius) for slot, celsius in look.celsius.items()}
        return Look(imager=look.imager, time_s=look.time_s, celsius={s: c for s, c in read.items() if c is not None})

    return [[new(n, look) for look in looks] for n, looks in enumerate(series)]


def saved(values, kind="PNG"):
    Image.fromarray(values).save(out := io.BytesIO(), kind)
    return out.getvalue()


def imager_of(slot, layout=LAYOUT):
    return next(name for name, slots in layout.watched.items() if slot in slots)
