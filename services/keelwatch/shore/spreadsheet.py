"""Records as CSV. It is a listing for people, and proves nothing."""

import csv
import io
from collections.abc import Iterable, Iterator

import orjson

from keelwatch.evidence.record import kind_and_severity
from keelwatch.shore.views import Record

_COLUMNS = ("observed_at", "site", "sensor", "kind", "incident_kind", "severity", "incident", "evidence", "body")
_PLACE = ("logged_at", "origin", "position", "id")
_CHUNK = 2**16


def csv_chunks(records: Iterable[Record]) -> Iterator[bytes]:
    text = io.StringIO("\ufeff")  # without the mark, Excel misreads all but ASCII
    text.seek(1)
    writer = csv.writer(text)
    writer.writerow(_COLUMNS + _PLACE)
    for one in records:
        body = one.record["body"]
        cells = one.record | {"site": one.site, "position": one.position, "body": orjson.dumps(body).decode()}
        cells["evidence"] = " ".join(one.record["evidence"])
        cells["incident_kind"], cells["severity"] = kind_and_severity(one.record["kind"], body)
        writer.writerow(text_cell(cells.get(name)) for name in _COLUMNS + _PLACE)
        if text.tell() > _CHUNK:
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode()


def text_cell(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text
