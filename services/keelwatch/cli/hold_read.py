"""keelwatch hold read"""

from argparse import Namespace

import numpy as np

from keelwatch.cli.output import Exit, complain, emit, say
from keelwatch.core.errors import InputError
from keelwatch.core.files import printable
from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_settings import gain_and_offset
from keelwatch.core.settings_file import read_settings
from keelwatch.ingest.folders import expand
from keelwatch.ingest.hold_files import read_bytes
from keelwatch.ingest.radiometric import FRAME_SUFFIXES, decode_frame, regions_of, slot_temperatures


def read(options: Namespace) -> Exit:
    layout, status = _checked_layout(options), Exit.OK
    for path in expand(options.files, FRAME_SUFFIXES):
        try:
            celsius = decode_frame(read_bytes(path), options.scale)
        except InputError as error:
            complain(f"{path}: {error}")
            status = Exit.BAD_INPUT
            continue
        (height, width), low, high = celsius.shape, float(np.nanmin(celsius)), float(np.nanmax(celsius))
        slots = slot_temperatures(celsius, layout, options.imager) if layout else {}
        if options.json:
            facts = {"width": width, "height": height, "min_c": round(low, 2), "max_c": round(high, 2)}
            emit({"source": printable(path)} | facts | ({"imager": options.imager, "slots": slots} if layout else {}))
        else:
            each = "".join(f"; {slot} {peak:.1f} C" for slot, peak in slots.items())
            say(f"{path}: {width} x {height}, {low:.1f} to {high:.1f} C{each}")
    return status


def _checked_layout(options: Namespace) -> Layout | None:
    try:
        gain_and_offset(options.scale or "celsius")
    except ValueError as error:
        raise InputError(str(error)) from error
    if bool(options.layout) != bool(options.imager):
        raise InputError("--layout and --imager go together")
    if not options.layout:
        return None
    layout = read_settings(options.layout, Layout)
    regions_of(layout, options.imager)
    return layout
