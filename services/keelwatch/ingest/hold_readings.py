"""Reads a table of time, imager, slot and temperature."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from sys import intern

from keelwatch.core.errors import InputError
from keelwatch.core.hold_layout import Layout, slot_name
from keelwatch.core.hold_pb2 import Look
from keelwatch.core.hold_settings import LONG_BASELINE_S, SCALES
from keelwatch.ingest.hold_tables import COLDEST_C, HOTTEST_C, SEPARATORS, decimal
from keelwatch.ingest.hold_times import times_of

_HEADER_LINES, _MOST_NAMED = 50, 3
_COLUMNS = {
    "date": r"date|day",
    "time": r"(?:time|timestamp|datetime)(?:utc)?|utc",
    "imager": r"imager|camera|sensor",
    "slot": r"slot|cell|position",
    "temperature": r"temp(?:erature)?(?:deg(?:rees)?)?(?:c|celsius|f|fahrenheit|k|kelvin)?",
}
_NO_READING = re.compile(r"|-+|—|–|nan|#?n/?a|null|none|err(?:or)?")


@dataclass
class Readings:
    looks: list[Look] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Of the first few rows that could not be used."""
    bad_rows: int = 0

    def refuse(self, line: int, reason: str) -> None:
        self.bad_rows += 1
        if len(self.problems) < _MOST_NAMED:
            self.problems.append(f"line {line}: {reason}")

    def complaint(self) -> str:
        more = self.bad_rows - len(self.problems)
        return "; ".join(self.problems) + (f"; and {more:,} more" if more else "")


@dataclass
class _Header:
    line: int
    separator: str
    cells: list[str]
    columns: dict[str, int]
    unit: str


def parse_readings(text: str, layout: Layout, written_s: float, added: str | None = None) -> Readings:
    """If `added` is given, `text` supplies only the header and the rows are those added to the file since."""
    header, readings = _header(text), Readings()
    rows = list(_rows(text if added is None else added, header, header.line if added is None else 0, readings))
    times = times_of({row[1] for row in rows}, written_s)
    if not header.columns.keys() & {"date", "time"}:
        times = {"": written_s}
    imagers = {name.strip().casefold(): name for name in layout.imagers}
    looks: dict[tuple[str, float], dict[str, float]] = {}
    for line, time, imager_text, slot_text, temperature in rows:
        try:
            if (celsius := _celsius(temperature, header.unit)) is None:
                continue
            if not (imager := imagers.get(imager_text.casefold())):
                raise ValueError(f"unknown imager {imager_text[:64]!r}")
            if (slot := _slot(slot_text)) not in layout.places:
                raise ValueError(f"unknown slot {slot}")
            if slot not in layout.imagers[imager]:
                raise ValueError(f"by the layout, {imager} does not see slot {slot}")
            if time not in times:
                raise ValueError(f"{time[:64]!r} is not a time; expected one like 2026-03-01T02:05:00Z")
            if looks.setdefault((imager, times[time]), {}).setdefault(slot, celsius) != celsius:
                raise ValueError(f"{imager} has two temperatures for slot {slot} at one time")
        except ValueError as error:
            readings.refuse(line, str(error))
    newest_s = dict(sorted(looks))
    readings.looks = [
        Look(imager=imager, time_s=time_s, celsius=read)
        for (imager, time_s), read in looks.items()
        if newest_s[imager] - time_s <= LONG_BASELINE_S
    ]
    return readings


_slot = lru_cache(maxsize=4096)(slot_name)


def _header(text: str) -> _Header:
    nearest: dict[str, int] = {}
    for line, content in enumerate(islice(io.StringIO(text[: 4096 * _HEADER_LINES], newline=None), _HEADER_LINES), 1):
        for separator in SEPARATORS:
            cells = [cell.strip() for cell in next(csv.reader([content[:4096]], delimiter=separator), [])]
            names = [re.sub(r"[^a-z]", "", cell.lower()) for cell in cells]
            found = [
                (c, n) for c, pattern in _COLUMNS.items() for n, name in enumerate(names) if re.fullmatch(pattern, name)
            ]
            columns = dict(found)
            if columns.keys() >= {"imager", "slot", "temperature"}:
                if twice := [column for column, n in found if columns[column] != n]:
                    raise InputError(f"line {line}: two columns could be the {twice[0]}; remove or rename one")
                unit = re.sub(r"^temp(erature)?(deg(rees)?)?", "", names[columns["temperature"]])[:1] or "c"
                return _Header(line, separator, cells, columns, unit)
            nearest = max(nearest, columns, key=len)
    missing = [column for column in ("imager", "slot", "temperature") if column not in nearest]
    lack = f"no column for the {' or '.join(missing)}" if nearest else "no header"
    raise InputError(f"{lack}; expected time, imager, slot, temperature_c within the first {_HEADER_LINES} lines")


def _rows(text: str, header: _Header, after: int, readings: Readings) -> Iterator[tuple[int, str, str, str, str]]:
    """Line, time, imager, slot and temperature."""
    columns, width = header.columns, len(header.cells)
    when = [columns[name] for name in ("date", "time") if name in columns]
    lines = islice(io.StringIO(text, newline=None), after, None)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    try:
        for row in reader:
            cells, line = [intern(cell.strip()) for cell in row], after + reader.line_num
            if not any(cells) or cells == header.cells or cells[0].startswith("#"):
                continue
            if any(cells[width:]):
                readings.refuse(line, "more cells than the header has; a decimal comma needs quotes or semicolons")
            elif len(cells) <= max(columns.values()):
                readings.refuse(line, "fewer cells than the header has")
            else:
                time = " ".join(cells[n] for n in when).strip()
                yield line, time, cells[columns["imager"]], cells[columns["slot"]], cells[columns["temperature"]]
    except csv.Error as error:
        raise InputError(f"line {after + reader.line_num}: {error}") from error


@lru_cache(maxsize=4096)
def _celsius(text: str, unit: str) -> float | None:
    """None where the imager had no reading to give."""
    if _NO_READING.fullmatch(text.lower()):
        return None
    if (value := decimal(text.lower().lstrip("'").removesuffix(unit).rstrip(" °º\xa0"))) is None:
        raise ValueError(f"{text[:40]!r} is not a temperature in {unit.upper()}")
    gain, offset = SCALES[{"c": "celsius", "f": "fahrenheit", "k": "kelvin"}[unit]]
    celsius = round(gain * value + offset, 3)
    return celsius if COLDEST_C <= celsius <= HOTTEST_C else None  # -999 and 65535 are how loggers say so
