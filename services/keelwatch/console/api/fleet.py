"""The fleet, and one ship."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import Query
from pydantic import ValidationError
from sqlalchemy import LargeBinary, func, select

from keelwatch.console import shapes
from keelwatch.console.api.common import Bytes, Jpeg, Operator, Svg, TheDesk
from keelwatch.console.coast import Detail, shorelines
from keelwatch.console.desk import Desk
from keelwatch.console.wording import MISSHAPEN
from keelwatch.core.clock import now_us
from keelwatch.core.dated_jpeg import HEAD_BYTES, date_of
from keelwatch.evidence.canonical import Json
from keelwatch.evidence.coverage import Watch
from keelwatch.evidence.record import microseconds
from keelwatch.report.bay import bay_svg
from keelwatch.shore import sites, views
from keelwatch.shore.access import NotFound
from keelwatch.shore.rest import Who, api_router
from keelwatch.store.marks import GLIMPSE, SITUATION
from keelwatch.store.schema import marks

_MOST_SLOTS = 2500
router = api_router("fleet")


@router.get("/fleet")
def fleet(who: Who, desk: TheDesk) -> list[shapes.Ship]:
    return _ships(desk, desk.archive.sites(who))


@router.get("/sites/{site}")
def ship(who: Who, desk: TheDesk, site: views.Lowered) -> shapes.ShipInFull:
    situation = desk.archive.situations(who, site).get(site, {})
    (found,) = _ships(desk, [desk.archive.site(who, site)])
    heads = select(marks.c.name, func.substr(marks.c.value, 1, HEAD_BYTES, type_=LargeBinary))
    with desk.database.reading() as connection:
        rows = connection.execute(heads.where(marks.c.origin == found.origin, marks.c.name.startswith(GLIMPSE)))
        pictures = {name.removeprefix(GLIMPSE): at for name, head in rows if (at := date_of(head))}
    return shapes.ShipInFull(**dict(found), situation=situation, pictures=pictures)


@router.get("/sites/{site}/camera.jpg", response_class=Jpeg)
def latest_picture(who: Who, desk: TheDesk, site: views.Lowered, camera: views.Word) -> Jpeg:
    """A small, recent picture. It is not evidence."""
    return Jpeg(desk.archive.glimpse(who, site, camera))


@router.get("/sites/{site}/hold.svg", response_class=Svg)
def hold_diagram(who: Who, desk: TheDesk, site: views.Lowered, hold: views.Word) -> Svg:
    holds = desk.archive.situations(who, site).get(site, {}).get("holds")
    return bay_diagram(holds.get(hold, {}) if isinstance(holds, dict) else {})


@router.get("/sites/{site}/watches")
def watches(
    who: Who, desk: TheDesk, site: views.Lowered, hours: Annotated[float, Query(gt=0, le=31 * 24)] = 24
) -> list[Watch]:
    """When each sensor was not watching, by its signed heartbeats and faults. Times are microseconds since 1970."""
    now = datetime.fromtimestamp(now_us() / 1e6, UTC)
    return desk.archive.watches(who, site, now - timedelta(hours=hours), now)


@router.put("/sites/{site}/outage", status_code=204)
def declare_outage(who: Operator, desk: TheDesk, site: views.Lowered, outage: shapes.Outage) -> None:
    """Until then, the site's silence is no fault. It replaces an outage that was declared before."""
    until_us = microseconds(outage.until) if outage.until else None
    from_us = microseconds(outage.starts_at) if outage.starts_at else None
    sites.declare_outage(desk.journal, who, site, until_us, outage.reason, from_us)


@router.get("/shorelines", response_class=Bytes)
def map_shorelines(_: Who, detail: Detail = "low") -> Bytes:
    return Bytes(shorelines(detail), headers={"content-encoding": "gzip", "cache-control": "private, max-age=604800"})


def bay_diagram(body: Json) -> Svg:
    try:
        if len(body["bay"]["rows"]) * len(body["bay"]["tiers"]) <= _MOST_SLOTS:
            return Svg(bay_svg(body))
    except MISSHAPEN:
        pass
    raise NotFound("there is no bay to draw")


def _ships(desk: Desk, found: list[views.Site]) -> list[shapes.Ship]:
    """Only a little of each situation is read: contacts and AIS are most of its bulk."""
    rows = select(marks.c.origin, marks.c.value).where(marks.c.name == SITUATION)
    with desk.database.reading() as connection:
        theirs = connection.execute(rows.where(marks.c.origin.in_([site.origin for site in found])))
        situations = {row.origin: row.value for row in theirs}
    return [_ship(site, situations.get(site.origin, b"")) for site in found]


def _ship(site: views.Site, situation: bytes) -> shapes.Ship:
    try:
        told = shapes.Told.model_validate_json(situation)
    except ValidationError:  # one site's nonsense must not take the fleet's page down
        told = None
    return shapes.Ship(**dict(site), told=told)
