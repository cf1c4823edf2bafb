"""Reads a radiometric frame as degrees Celsius, and finds each slot's temperature in it."""

import csv
import io
import re
import warnings

import cv2
import numpy as np
from PIL import Image, ImageOps

from keelwatch.core.arrays import Floats
from keelwatch.core.errors import InputError
from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_settings import SCALES, gain_and_offset
from keelwatch.ingest.hold_tables import COLDEST_C, HOTTEST_C, SEPARATORS, decimal, text_of
from keelwatch.ingest.radiometric_flir import flir_celsius
from keelwatch.ingest.stills import DEEP_MODES, is_scene, is_still

FRAME_SUFFIXES = frozenset((".jpg", ".jpeg", ".png", ".tif", ".tiff", ".pgm", ".csv", ".tsv", ".txt"))
MAX_PIXELS = 16_000_000
_LEPTON_TELEMETRY_ROWS = {(122, 160): 2, (63, 80): 3}
_DAMAGED_NUMBER = re.compile(r"[^\w]{0,3}[0-9]{1,5}[.,]?[0-9]{0,20}[^\w]{0,3}")
_OTHER_UNIT = re.compile(r"fahrenheit|kelvin|(?:[°º\ufffd]|deg) ?F\b|\bunits?\W+[FK]\b", re.IGNORECASE)


def decode_frame(content: bytes, scale: str | None) -> Floats:
    """Height x width, NaN where a pixel has no temperature. A FLIR JPEG has its own scale, and ignores this one."""
    if content.startswith(b"\xff\xd8"):
        celsius = flir_celsius(content, _picture)
    else:
        is_picture = is_still(content) or is_scene(content)
        values = _without_telemetry(_picture(content) if is_picture else _grid(content, scale))
        if not scale and (values.dtype.kind != "f" or np.nanmin(values, initial=np.inf) > 230):
            raise InputError(f"its values need a scale: give one of {', '.join(SCALES)}, or GAIN:OFFSET")
        gain, offset = gain_and_offset(scale or "celsius")
        celsius = values.astype(float) * gain + offset
    possible = (celsius >= COLDEST_C) & (celsius <= HOTTEST_C)
    if possible.sum() <= possible.size / 2:
        raise InputError(f"most of it is not between {COLDEST_C:g} and {HOTTEST_C:g} C; check the scale")
    return np.where(possible, celsius, np.nan).astype(np.float32)


def regions_of(layout: Layout, imager: str) -> dict[str, tuple[float, float, float, float]]:
    if imager not in layout.imagers:
        raise InputError(f"unknown imager {imager!r}; the layout has {', '.join(layout.imagers)}")
    if imager not in layout.regions:
        raise InputError(f"the layout has no `regions` for {imager}, so its pictures cannot be mapped to slots")
    return layout.regions[imager]


def slot_temperatures(celsius: Floats, layout: Layout, imager: str) -> dict[str, float]:
    """The hottest spot of each region. A median of nine pixels keeps a broken one from being that spot."""
    smooth, size = cv2.medianBlur(np.nan_to_num(celsius, nan=COLDEST_C - 1), 3), np.array(celsius.shape[::-1])
    hottest = {}
    for slot, xyxy in regions_of(layout, imager).items():
        left, top = np.minimum(np.rint(size * xyxy[:2]), size - 1).astype(int)
        right, bottom = np.maximum(np.rint(size * xyxy[2:]), (left + 1, top + 1)).astype(int)
        if (peak := float(smooth[top:bottom, left:right].max())) >= COLDEST_C:
            hottest[slot] = round(peak, 2)
    return hottest


def _picture(content: bytes) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow's size warning; the limit below is ours
            picture = Image.open(io.BytesIO(content))
            if picture.width * picture.height > MAX_PIXELS:
                raise InputError(f"a thermal frame may have {MAX_PIXELS // 10**6} megapixels")
            if picture.mode not in DEEP_MODES:
                raise InputError("not radiometric: it holds colours or 8-bit grey, not temperatures")
            return np.asarray(ImageOps.exif_transpose(picture))
    except InputError:
        raise
    except Exception as error:  # each of Pillow's decoders has its own kinds of error
        raise InputError(f"the picture is damaged or cut short: {error}") from error


def _without_telemetry(values: np.ndarray) -> np.ndarray:
    """A Lepton sends it below the picture or above it. Unlike a picture, it is full of zeros."""
    if not (rows := _LEPTON_TELEMETRY_ROWS.get(values.shape)):
        return values
    return values[rows:] if (values[:rows] == 0).sum() > (values[-rows:] == 0).sum() + 8 else values[:-rows]


def _grid(content: bytes, scale: str | None) -> Floats:
    """Rows of numbers, under any lines of description and beside a column of labels."""
    lines = [line for line in text_of(content).splitlines() if line.strip(' \t;,|"')]
    if not lines:
        raise InputError("the file is empty")
    separator = next((s for s in SEPARATORS if s in lines[-1].strip(" ")), " ")
    try:
        table = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"not a grid of temperatures: {error}") from error
    rows = [_numbers(cells) for cells in table]
    # A data frame is saved with its column numbers on top, and often its row numbers at the side.
    first = next((n for n, row in enumerate(rows) if len(row) > 1 and None not in row and not _counts_up(row)), None)
    if first is None or len(rows) - first < 2:
        raise InputError("not radiometric: expected a FLIR JPEG, a 16-bit TIFF or PNG, or a grid of temperatures")
    width = len(rows[first])
    while first and len(above := rows[first - 1]) == width and 0 < above.count(None) <= width / 2:
        first -= 1  # a damaged row, which must not pass for description
    if not scale and (unit := _OTHER_UNIT.search(" ".join(cell for cells in table[:first] for cell in cells))):
        raise InputError(f"its heading says {unit[0]!r}: give its scale, one of {', '.join(SCALES)}")
    for n, (cells, row) in enumerate(zip(table[first:], rows[first:], strict=True), 1):
        if None in row:
            raise InputError(f"row {n} of the grid: {cells[row.index(None) - len(row)][:40]!r} is not a number")
        if len(row) != width:
            raise InputError(f"row {n} of the grid has {len(row)} values, not {width}")
    return np.array(rows[first:], float)[:, int(_counts_up([row[0] for row in rows[first:]])) :]


def _numbers(cells: list[str]) -> list[float | None]:
    """Drops empty cells from the end of `cells`."""
    while cells and not cells[-1].strip():
        cells.pop()
    row = [np.nan if cell.strip().lower() == "nan" else decimal(cell) for cell in cells]
    # FLIR's tools put "Frame 1" in front, and nothing below it.
    return row[1:] if row[:1] == [None] and not _DAMAGED_NUMBER.fullmatch(cells[0]) else row


def _counts_up(values: list[float | None]) -> bool:
    return len(values) > 3 and values in (list(range(len(values))), list(range(1, len(values) + 1)))
