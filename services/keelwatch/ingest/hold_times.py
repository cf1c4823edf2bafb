"""Reads the times of one file of readings. Only the intervals between them bear on a verdict."""

import re
import warnings
from collections.abc import Collection
from datetime import UTC, datetime

from dateutil import parser

from keelwatch.core.errors import InputError
from keelwatch.ingest.hold_tables import decimal

_DAY_S, _SPREADSHEET_1970 = 86400, 25569


def times_of(texts: Collection[str], written_s: float) -> dict[str, float]:
    """Seconds since 1970 for each text that is a time. `written_s` is when the file was written.

    01/02 is read in the way that keeps the file's times closest together, and failing that closest to its own.
    """
    midnight = datetime.fromtimestamp(written_s // _DAY_S * _DAY_S, UTC)
    ways = [
        {text: time_s for text in texts if (time_s := _time(text, midnight, day_first)) is not None}
        for day_first in (True, False)
    ]
    if not any(ways):
        return {}
    times = min(filter(None, ways), key=lambda way: (-len(way), _span(way), abs(max(way.values()) - written_s)))
    if _span(times) > _DAY_S / 2 and all(re.fullmatch(r"[0-9:. apm]+", t.lower()) and ":" in t[:3] for t in times):
        raise InputError("the times have no dates and may cross midnight; add the dates")
    return times


def _span(times: dict[str, float]) -> float:
    return max(times.values()) - min(times.values())


def _time(text: str, midnight: datetime, day_first: bool) -> float | None:
    if (count := decimal(text)) is not None and not 2e13 < count < 2.2e13:  # those are 20260301020500 and the like
        if 3e4 < count < 8e4:
            return round((count - _SPREADSHEET_1970) * _DAY_S)
        return count if 1e9 < count < 5e9 else count / 1000 if 1e12 < count < 5e12 else None
    if len(text) > 64 or not re.search(r"[0-9][:.T][0-9]|[0-9]{14}", text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        # dateutil takes UTC+2 to mean two hours behind, and would put the day first even after a year.
        spelt, day_first = re.sub(r"(?:UTC|GMT)(?=[+-])", "", text), day_first and not text[:4].isdecimal()
        try:
            with warnings.catch_warnings(action="ignore"):
                moment = parser.parse(spelt, default=midnight, dayfirst=day_first)
        except ValueError, OverflowError:
            return None
    if not 1970 <= moment.year < 2200:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
