"""False alarms for each day that a camera watched. Heartbeats are added up ahead of time, for a quick chart."""

import contextlib
from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import Any

import orjson
from sqlalchemy import Connection, func, select

from keelwatch.console import shapes
from keelwatch.core.clock import now_us
from keelwatch.evidence.record import MALFORMED
from keelwatch.shore.access import Principal
from keelwatch.shore.archive import Archive
from keelwatch.store.console_schema import camera_days
from keelwatch.store.database import Database, upsert
from keelwatch.store.log import origins, record_count
from keelwatch.store.marks import read_mark, write_mark
from keelwatch.store.schema import incidents, records, site_logs, sites

_CAMERA_KINDS = ("fire", "smoke", "vessel_fire", "contact")
_DAY_S, _DAY_US = 86400, 86400 * 10**6
_PLACE, _PAGE, _WORST = "place camera days", 5000, 10


def count_watching(database: Database) -> None:
    for origin in origins(database):
        while _is_behind(database, origin):
            with database.writing(f"camera days {origin}") as connection:
                _count_page(connection, origin)


def _is_behind(database: Database, origin: str) -> bool:
    with database.reading() as connection:
        return int(read_mark(connection, origin, _PLACE) or 0) < record_count(connection, origin)


def _count_page(connection: Connection, origin: str) -> None:
    start = int(read_mark(connection, origin, _PLACE) or 0)
    end, column = min(start + _PAGE, record_count(connection, origin)), records.c
    page = select(column.kind, column.sensor, column.observed_at_us, column.leaf).where(column.origin == origin)
    watched: Counter[tuple[int, str]] = Counter()
    for row in connection.execute(page.where(column.position >= start, column.position < end)):
        if row.kind == "heartbeat":
            with contextlib.suppress(*MALFORMED):
                body = orjson.loads(row.leaf)["body"]
                # Only a camera's heartbeat names a model, and each stands for the time since the one before.
                if body["state"] == "watching" and "model" in body and not body.get("footage"):
                    watched[row.observed_at_us // _DAY_US, row.sensor[:200]] += round(
                        max(0, min(body["every_s"], _DAY_S))
                    )
    for (day, sensor), seconds in watched.items():
        insert = upsert(connection, camera_days).values(day=day, origin=origin, sensor=sensor, watched_s=seconds)
        added = {"watched_s": camera_days.c.watched_s + seconds}
        connection.execute(insert.on_conflict_do_update(index_elements=["day", "origin", "sensor"], set_=added))
    write_mark(connection, origin, _PLACE, b"%d" % end)


def false_alarms(archive: Archive, who: Principal, site: str | None, days: int) -> shapes.FalseAlarms:
    today = now_us() // _DAY_US
    first, owned = today - days + 1, select(site_logs.c.origin, sites).join(sites, sites.c.id == site_logs.c.site)
    if site:
        owned = owned.where(sites.c.id == archive.site(who, site).id)
    by_day = {n: shapes.DayRate(day=date(1970, 1, 1) + timedelta(n)) for n in range(first, today + 1)}
    with archive.database.reading() as connection:
        logs = {row.origin: row for row in connection.execute(owned) if who.sees(row.fleet)}
        alarms = (
            incidents.c.origin.in_(logs),
            incidents.c.kind.in_(_CAMERA_KINDS),
            incidents.c.alarm_revision > 0,  # one that inherited its verdict raised no alarm
            incidents.c.opened_at_us.between(first * _DAY_US, (today + 1) * _DAY_US - 1),
        )
        watching = (camera_days.c.origin.in_(logs), camera_days.c.day.between(first, today))
        for day, verdict, count in _sums(connection, func.count(), alarms, _day_opened(), incidents.c.verdict):
            setattr(by_day[day], verdict or "unjudged", count)
        for day, seconds in _sums(connection, func.sum(camera_days.c.watched_s), watching, camera_days.c.day):
            by_day[day].camera_days = float(seconds) / _DAY_S
        return shapes.FalseAlarms(days=list(by_day.values()), worst=_worst(connection, logs, alarms, watching))


def _worst(connection: Connection, logs: dict[str, Any], alarms: Any, watching: Any) -> list[shapes.CameraRate]:
    counts: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    keys = (incidents.c.origin, incidents.c.sensor, incidents.c.verdict)
    for origin, sensor, verdict, count in _sums(connection, func.count(), alarms, *keys):
        counts[origin, sensor][verdict or "unjudged"] = count
    worst = sorted((key for key in counts if "false" in counts[key]), key=lambda key: -counts[key]["false"])[:_WORST]
    column = camera_days.c
    theirs = (*watching, column.origin.in_({origin for origin, _ in worst}))
    for origin, sensor, seconds in _sums(connection, func.sum(column.watched_s), theirs, column.origin, column.sensor):
        counts[origin, sensor]["camera_days"] = float(seconds) / _DAY_S
    return [
        shapes.CameraRate(site=logs[origin].id, site_name=logs[origin].name, sensor=sensor, **counts[origin, sensor])
        for origin, sensor in worst
    ]


def _day_opened() -> Any:
    return (incidents.c.opened_at_us // _DAY_US).label("day")


def _sums(connection: Connection, total: Any, where: Any, *keys: Any) -> Any:
    return connection.execute(select(*keys, total).where(*where).group_by(*keys))
