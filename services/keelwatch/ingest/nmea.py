"""Decodes NMEA 0183 lines: own position and heading, and AIS. A bad line is counted and skipped."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import reduce
from operator import xor
from typing import Any

import pyais
from pyais.exceptions import AISBaseException

# Whatever comes before it, a tag block or a logger's time stamp, is passed over.
_SENTENCE = re.compile(rb"[$!]([A-Z]{2}([A-Z0-9]{2,4}),[ -#%-)+-~]*)(?:\*([0-9A-Fa-f]{2}))?")
_POSITION_BITS = {1: 116, 2: 116, 3: 116, 18: 112, 19: 112, 27: 79, 9: 116, 4: 134, 11: 134, 21: 219}
_VESSELS = (1, 2, 3, 5, 18, 19, 24, 27)
_MOST_UNFINISHED, _LONGEST_LINE = 64, 4096


@dataclass(frozen=True)
class Fix:
    """What one sentence says of our own ship."""

    lat: float | None = None
    lon: float | None = None
    heading_deg: float | None = None
    course_deg: float | None = None
    speed_kn: float | None = None
    day: date | None = None
    time_of_day_s: float | None = None
    mmsi: int | None = None
    magnetic: bool = False
    """The heading comes from a magnetic compass, corrected."""


@dataclass(frozen=True)
class Heard:
    """What one AIS message says of another station."""

    mmsi: int
    is_vessel: bool
    lat: float | None = None
    lon: float | None = None
    course_deg: float | None = None
    speed_kn: float | None = None
    name: str = ""
    length_m: float = 0


def lines_of(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """An empty chunk gives an empty line, so that a reader of a silent source still gets its turn."""
    held = b""
    for chunk in chunks:
        *lines, held = re.split(rb"[\r\n]+", held[-_LONGEST_LINE:] + chunk)
        yield from lines or [b""]
    yield held


class NmeaDecoder:
    """For one source, as the parts of a long AIS message must come from the same one."""

    def __init__(self) -> None:
        self.bad_lines = 0
        self._unfinished: dict[tuple[str, ...], list[bytes]] = {}
        self._variation_deg: float | None = None

    def decode(self, line: bytes) -> Fix | Heard | None:
        line = line.removeprefix(b"\xef\xbb\xbf").strip()
        if not line or line.startswith(b"#"):
            return None
        try:
            if not (found := _SENTENCE.search(line)):
                raise ValueError("not a sentence")
            kind, fields = found[2].decode(), found[1].decode().split(",")
            # The standard makes the checksum compulsory, and without it a cut line would give a wrong position.
            if not found[3] or reduce(xor, found[1]) != int(found[3], 16):
                raise ValueError("wrong checksum")
            return self._ais(kind, fields) if kind in ("VDM", "VDO") else self._own(kind, fields + [""] * 12)
        except ValueError, IndexError, AISBaseException:
            self.bad_lines += 1
            return None

    def _own(self, kind: str, f: list[str]) -> Fix | None:
        match kind:
            case "RMC" if f[2] == "A" and f[12] not in ("N", "S"):
                self._variation_deg = _east(f[10], f[11]) if f[10] else self._variation_deg
                day = datetime.strptime(f[9], "%d%m%y").replace(tzinfo=UTC).date() if f[9].strip("0") else None
                motion: dict[str, Any] = {"speed_kn": _number(f[7], 200), "course_deg": _number(f[8], 360)}
                return Fix(*_position(*f[3:7]), day=day, time_of_day_s=_time_of_day(f[1]), **motion)
            case "GGA" if f[6] not in ("", "0", "8"):
                return Fix(*_position(*f[2:6]), time_of_day_s=_time_of_day(f[1]))
            case "GLL" if f[6] == "A" and f[7] not in ("N", "S"):
                return Fix(*_position(*f[1:5]), time_of_day_s=_time_of_day(f[5]))
            case "VTG" if f[2] == "T" and f[9] != "N":
                return Fix(course_deg=_number(f[1], 360), speed_kn=_number(f[5], 200))
            case "HDT" | "THS" if f[2] not in ("V", "S"):
                return Fix(heading_deg=_number(f[1], 360))
            case "HDG" if (compass := _number(f[1], 360)) is not None:
                if (variation := _east(f[4], f[5]) if f[4] else self._variation_deg) is not None:
                    return Fix(heading_deg=(compass + _east(f[2], f[3]) + variation) % 360, magnetic=True)
        return None

    def _ais(self, kind: str, f: list[str]) -> Fix | Heard | None:
        count, number, key = int(f[1]), int(f[2]), (f[0], f[1], f[3], f[4])
        parts = self._unfinished.pop(key, []) if count > 1 else []
        parts = parts if number > 1 else []
        if number != len(parts) + 1 or number > count:
            raise ValueError("a part is missing")
        parts.append(f[5].encode())
        if number < count:
            if len(self._unfinished) >= _MOST_UNFINISHED:
                del self._unfinished[next(iter(self._unfinished))]
            self._unfinished[key] = parts
            return None
        payload = b"".join(parts)
        message = pyais.decode(b"!AIVDM,1,1,,A,%b,%d*00" % (payload, int(f[6])))
        return _station(message.asdict(), 6 * len(payload), own=kind == "VDO")


def _station(said: dict[str, Any], bits: int, *, own: bool) -> Fix | Heard:
    kind = said["msg_type"]
    if said["mmsi"] is None or bits < _POSITION_BITS.get(kind, 38):
        raise ValueError("cut short")
    moving: dict[str, Any] = {}
    if kind in _POSITION_BITS and abs(said["lat"]) <= 90 and abs(said["lon"]) <= 180:  # 91 and 181 mean unknown
        moving = {"lat": said["lat"], "lon": said["lon"], "course_deg": _below(said.get("course"), 360)}
        moving["speed_kn"] = _below(said.get("speed"), 63 if kind == 27 else 102.25)
    if own:
        return Fix(heading_deg=_below(said.get("heading"), 360), mmsi=said["mmsi"], **moving)
    length_m = (said.get("to_bow") or 0) + (said.get("to_stern") or 0)
    return Heard(said["mmsi"], kind in _VESSELS, name=said.get("shipname") or "", length_m=length_m, **moving)


def _below(value: float | None, unknown: float) -> float | None:
    return value if value is not None and value < unknown else None


def _number(text: str, most: float) -> float | None:
    if text and not 0 <= float(text) <= most:
        raise ValueError("out of range")
    return float(text) if text else None


def _east(degrees: str, side: str) -> float:
    return (_number(degrees, 180) or 0) * (-1 if side == "W" else 1)


def _time_of_day(text: str) -> float | None:
    return int(text[:2]) * 3600 + int(text[2:4]) * 60 + (_number(text[4:], 61) or 0) if text else None


def _position(lat: str, north: str, lon: str, east: str) -> tuple[float, float]:
    return _degrees(lat, ("N", "S").index(north), 90), _degrees(lon, ("E", "W").index(east), 180)


def _degrees(text: str, negative: int, most: float) -> float:
    whole, minutes = divmod(float(text), 100)
    if not (minutes < 60 and 0 <= whole + minutes / 60 <= most):
        raise ValueError("out of range")
    return (whole + minutes / 60) * (-1 if negative else 1)
