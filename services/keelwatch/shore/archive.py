"""Every question that can be asked of the store. Each takes who is asking, and answers only for their fleets."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import orjson
from sqlalchemy import ColumnElement, Connection, Select, Table, literal, or_, select, true, tuple_

from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError, StoreError, VerificationError
from keelwatch.evidence.canonical import Json
from keelwatch.evidence.coverage import Coverage, Watch
from keelwatch.evidence.record import MALFORMED, SEVERITIES, microseconds
from keelwatch.shore import views
from keelwatch.shore.access import NotFound, Principal
from keelwatch.shore.journal import CONFLICT, SILENT, SUCCEEDED, UNDELIVERED, active_faults
from keelwatch.shore.status import (
    Freshness,
    count_incidents,
    evaluate_status,
    get_site_state,
    measure_freshness,
    parse_situation,
    read_situations,
)
from keelwatch.shore.views import with_times
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database
from keelwatch.store.export import Exported, Selection, export
from keelwatch.store.incidents import last_change, log_of, to_alarm_state
from keelwatch.store.log import named_evidence
from keelwatch.store.marks import GLIMPSE, SITUATION, read_mark
from keelwatch.store.proving import witnessed_among
from keelwatch.store.schema import incidents, jumped, marks, records, site_logs, sites
from keelwatch.store.transfers import ASHORE, THUMBNAIL, Need, is_digest, need_of

_INCIDENT_KINDS = {*views.INCIDENT_KINDS, SILENT, CONFLICT, SUCCEEDED, UNDELIVERED}
_LONGEST_STORY, _FEW_LOGS = 2000, 10
_BEFORE_A_PERIOD_US = 86400 * 10**6


class Archive:
    def __init__(self, database: Database, blobs: Blobs, own_origin: str, stale_s: float = 60) -> None:
        """`own_origin` is the log that people's actions go to: shore's, or aboard the site's.

        What is known of a site is stale once it has not reported for `stale_s`.
        """
        self.database, self._blobs, self._own = database, blobs, own_origin
        self._stale_s = stale_s

    def sites(self, who: Principal, *only: ColumnElement[bool]) -> list[views.Site]:
        with self.database.reading() as connection:
            rows = connection.execute(select(sites).where(*_in_fleets(who), *only).order_by(sites.c.id)).all()
            silent = active_faults(connection, self._own, SILENT)
            situations = read_situations(connection, [row.origin for row in rows])
            counts = count_incidents(connection, [row.id for row in rows])
            found = []
            for row in rows:
                state = get_site_state(row, silent=row.origin in silent)
                freshness = self._measure_freshness(connection, row)
                status = evaluate_status(state, freshness, situations.get(row.origin), counts[row.id])
                judged = {"state": state, "status": status, "seen_at": views.to_datetime(freshness.seen_at_us)}
                found.append(views.Site.model_validate(with_times(row) | judged))
        return found

    def build_incident_views(self, connection: Connection, rows: Sequence[Any]) -> list[views.Incident]:
        """Convert rows of `visible_incidents`, with their state and staleness at this moment."""
        row_by_site = {row.site: row for row in rows}
        freshness = {site: self._measure_freshness(connection, row) for site, row in row_by_site.items()}
        return [_build_incident_view(row, freshness[row.site]) for row in rows]

    def site(self, who: Principal, site: str) -> views.Site:
        if not (site.isprintable() and (found := self.sites(who, sites.c.id == site))):
            raise NotFound(f"there is no site {site!r}")
        return found[0]

    def situations(self, who: Principal, site: str | None = None) -> dict[str, Json]:
        """By site: its position, sensors and contacts, as it last told them. They are not signed."""
        told = select(sites.c.id, marks.c.value).join(marks, marks.c.origin == sites.c.origin)
        told = told.where(marks.c.name == SITUATION, *_in_fleets(who))
        with self.database.reading() as connection:
            rows = connection.execute(told.where(sites.c.id == self.site(who, site).id) if site else told)
            return {name: orjson.loads(value) for name, value in rows}

    def glimpse(self, who: Principal, site: str, camera: str) -> bytes:
        origin = self.site(who, site).origin
        with self.database.reading() as connection:
            if not (origin and camera.isprintable() and (jpeg := read_mark(connection, origin, GLIMPSE + camera))):
                raise NotFound("there is no picture from that camera yet")
        return jpeg

    def records(self, who: Principal, query: views.RecordQuery) -> views.RecordPage:
        """Newest first. Shore's own log is shown to those who see every fleet, unless sites are named."""
        with self.database.reading() as connection:
            logs = _logs(connection, who, query.site)
            chosen = None if who.fleets is None and not query.site else list(logs)
            postgres = connection.dialect.name == "postgresql"
            rows = _both(
                connection, *(one for table in (jumped, records) for one in _matching(table, query, chosen, postgres))
            )
        rows.sort(key=_place, reverse=True)
        page = rows[: query.limit]
        following = _cursor(_place(page[-1])) if len(rows) > query.limit else None
        return views.RecordPage(records=[_record(row, logs) for row in page], next=following)

    def all_records(self, who: Principal, query: views.RecordQuery) -> Iterator[views.Record]:
        cursor: str | None = query.cursor
        while cursor is not None:
            page = self.records(who, query.model_copy(update={"cursor": cursor, "limit": views.MAX_PAGE}))
            yield from page.records
            cursor = page.next

    def incidents(self, who: Principal, query: views.IncidentQuery) -> views.IncidentPage:
        """Newest first. An incident whose time on the shelf has passed counts as new."""
        column = incidents.c
        found = visible_incidents(who).where(*_period(column.opened_at_us, query))
        for field, values in ((column.kind, query.kind), (column.severity, query.severity), (sites.c.id, query.site)):
            found = found.where(field.in_(values)) if values else found
        for field, value in ((column.active, query.active), (column.verdict, query.verdict)):
            found = found if value is None else found.where(field == value)
        if query.state:
            found = found.where(or_(*map(_in_state, query.state)))
        if query.cursor:
            found = found.where(tuple_(column.opened_at_us, column.id) < _read_cursor(query.cursor, int, str))
        with self.database.reading() as connection:
            if query.site:
                _logs(connection, who, query.site)  # a misspelt site must not look calm
            newest = found.order_by(column.opened_at_us.desc(), column.id.desc())
            rows = connection.execute(newest.limit(query.limit + 1)).all()
            page = rows[: query.limit]
            listed = self.build_incident_views(connection, page)
        following = _cursor((page[-1].opened_at_us, page[-1].id)) if len(rows) > query.limit else None
        return views.IncidentPage(incidents=listed, next=following)

    def last_change(self) -> int:
        with self.database.reading() as connection:
            return last_change(connection)

    def changes(self, who: Principal, after: int, limit: int = views.MAX_PAGE) -> list[views.Incident]:
        """The incidents that changed since, by rising `change`. Numbers rise in the order of commits."""
        changed = visible_incidents(who).where(incidents.c.change > after).order_by(incidents.c.change).limit(limit)
        with self.database.reading() as connection:
            return self.build_incident_views(connection, connection.execute(changed).all())

    def story(self, who: Principal, incident: str) -> views.Story:
        with self.database.reading() as connection:
            (found,) = self.build_incident_views(connection, [visible_incident(connection, who, incident)])
            rows = story_rows(connection, incident, [log_of(incident), self._own])
            media = {
                digest: self._media(connection, row, digest) for row in rows for digest in named_evidence(row.leaf)
            }
            logs = _logs(connection, who, [found.site])
        return views.Story(incident=found, records=[_record(row, logs) for row in rows], media=list(media.values()))

    def find_latest_pictures(self, connection: Connection, incident_ids: Sequence[str]) -> dict[str, str]:
        """Return, by incident id, the digest of its latest image that is here in full or as a thumbnail."""
        queries = (_columns(table).where(table.c.incident.in_(incident_ids)) for table in (jumped, records))
        pictures: dict[str, str] = {}
        for row in sorted(_both(connection, *queries), key=lambda row: -row.position):
            if row.incident in pictures or row.origin != log_of(row.incident):
                continue
            for digest in named_evidence(row.leaf):
                media = self._media(connection, row, digest)
                if not media.clip and (media.thumbnail or media.state == "here"):
                    pictures[row.incident] = digest
        return pictures

    def proof(self, who: Principal, incident: str) -> views.Proof:
        """Checked against the keys in this store. An auditor, who need not trust those, verifies a bundle."""
        with self.database.snapshot() as connection:
            visible_incident(connection, who, incident)
            rows = story_rows(connection, incident, [log_of(incident)])
            try:
                covered = witnessed_among(connection, log_of(incident), rows)
            except (VerificationError, StoreError) as error:
                return views.Proof(records=len(rows), witnessed=0, problem=str(error))
        return views.Proof(records=len(rows), witnessed=covered, problem=None if rows else "its records are missing")

    def evidence(self, who: Principal, site: str, digest: str) -> IO[bytes]:
        """Only what this site itself delivered: naming another fleet's picture in a record does not reveal it."""
        with self.database.reading() as connection:
            held = is_digest(digest) and any(
                self._has(connection, log, digest) for log in _logs(connection, who, [site])
            )
        try:
            if held:
                return self._blobs.open(digest)
        except FileNotFoundError:
            pass
        raise NotFound("that picture or clip is not here")

    def thumbnail(self, who: Principal, site: str, digest: str) -> bytes:
        with self.database.reading() as connection:
            for origin in _logs(connection, who, [site]) if is_digest(digest) else ():
                if jpeg := read_mark(connection, origin, THUMBNAIL + digest):
                    return jpeg
        raise NotFound("there is no thumbnail of that picture")

    def watches(self, who: Principal, site: str, since: datetime, until: datetime) -> list[Watch]:
        """When each sensor was not watching, from the heartbeats and faults of the period and the day before it."""
        start_us, end_us, coverage = microseconds(since), microseconds(until), Coverage()
        fault = incidents.c.kind == "sensor_fault"
        with self.database.reading() as connection:
            logs = list(_logs(connection, who, [site]))
            beats = select(records.c.leaf).where(records.c.origin.in_(logs), records.c.kind == "heartbeat")
            beats = beats.where(records.c.observed_at_us.between(start_us - _BEFORE_A_PERIOD_US, end_us))
            for leaf in connection.scalars(beats.order_by(records.c.observed_at_us)):
                coverage.take(orjson.loads(leaf))
            faults = select(incidents).where(incidents.c.origin.in_(logs), fault, incidents.c.opened_at_us <= end_us)
            for row in connection.execute(faults.where(incidents.c.active | (incidents.c.updated_at_us >= start_us))):
                coverage.fault(row.sensor, row.opened_at_us, None if row.active else row.updated_at_us)
            seen_at_us = self._read_last_analysed(connection, who, site)
        return coverage.watches(min(end_us, now_us()), since_us=start_us, seen_at_us=seen_at_us)

    def bundle(self, who: Principal, out: Path, site: str | None, selection: Selection) -> Exported:
        """A site's logs, or all that the caller sees; or some incidents, with what shore did about them."""
        with self.database.reading() as connection:
            logs = set(_logs(connection, who, [site] if site else []))
            for incident in selection.incidents:
                visible_incident(connection, who, incident)
        if selection.incidents:
            logs = {*map(log_of, selection.incidents), self._own}
        elif who.fleets is None and not site:
            logs.add(self._own)
        if not logs:
            raise NotFound("there is no log to export yet")
        return export(self.database, self._blobs, out, selection, sorted(logs))

    def _read_last_analysed(self, connection: Connection, who: Principal, site: str) -> dict[str, int]:
        """Return when each sensor's input was last analysed, by the site's latest situation."""
        origin = connection.scalar(select(sites.c.origin).where(sites.c.id == site, *_in_fleets(who)))
        situation = parse_situation(read_mark(connection, origin or "", SITUATION))
        sensors = situation.sensors if situation else {}
        return {name: microseconds(sensor.seen_at) for name, sensor in sensors.items() if sensor.seen_at}

    def _measure_freshness(self, connection: Connection, site: Any) -> Freshness:
        return measure_freshness(connection, site, self._own, self._stale_s)

    def _has(self, connection: Connection, origin: str, digest: str) -> bool:
        return self._blobs.size(digest) > 0 if origin == self._own else need_of(connection, origin, digest) in ASHORE

    def _media(self, connection: Connection, row: Any, digest: str) -> views.Media:
        fields, here = orjson.loads(row.leaf), self._has(connection, row.origin, digest)
        gone = need_of(connection, row.origin, digest) in (None, Need.GONE)
        return views.Media(
            digest=digest,
            clip=fields["body"].get("media") == "clip",
            record=str(fields.get("previous")) if row.kind == "evidence.stored" else row.id,
            state="here" if here else "gone" if gone else "coming",
            thumbnail=bool(read_mark(connection, row.origin, THUMBNAIL + digest)),
        )


def visible_incident(connection: Connection, who: Principal, incident: str) -> Any:
    """Return its row of `visible_incidents`."""
    if not (
        incident.isprintable()
        and (row := connection.execute(visible_incidents(who).where(incidents.c.id == incident)).first())
    ):
        raise NotFound("there is no such incident")
    return row


def story_rows(connection: Connection, incident: str, origins: Sequence[str]) -> list[Any]:
    # The logs are chosen here, or SQLite would prefer the index that holds all of a log.
    told = (_columns(table).where(table.c.incident == incident).limit(_LONGEST_STORY) for table in (jumped, records))
    return sorted((row for row in _both(connection, *told) if row.origin in origins), key=_place)


def _build_incident_view(row: Any, freshness: Freshness) -> views.Incident:
    judged = {
        "state": to_alarm_state(row._mapping).get_state(now_us()),
        "stale": freshness.is_stale,
        "site_seen_at": views.to_datetime(freshness.as_of_us),
    }
    return views.Incident.model_validate(with_times(row) | judged)


def visible_incidents(who: Principal) -> Select[Any]:
    named = select(incidents, sites.c.id.label("site"), sites.c.name.label("site_name"), sites.c.fleet)
    named = named.add_columns(sites.c.seen_at_us, sites.c.situation_at_us)
    joined = incidents.join(site_logs, site_logs.c.origin == incidents.c.origin).join(
        sites, sites.c.id == site_logs.c.site
    )
    return named.select_from(joined).where(*_in_fleets(who))


def _in_state(state: views.State) -> ColumnElement[bool]:
    shelved, lapsed = incidents.c.state == "shelved", incidents.c.shelved_until_us <= now_us()
    if state == "shelved":
        return shelved & ~lapsed
    return (incidents.c.state == state) | (shelved & lapsed) if state == "new" else incidents.c.state == state


def _in_fleets(who: Principal) -> list[ColumnElement[bool]]:
    return [] if who.fleets is None else [sites.c.fleet.in_(who.fleets)]


def _logs(connection: Connection, who: Principal, named: Sequence[str]) -> dict[str, str]:
    """Each visible log's site. A site has several if one log took over from another."""
    owned = select(sites.c.id, site_logs.c.origin).outerjoin(site_logs, site_logs.c.site == sites.c.id)
    rows = connection.execute(owned.where(*_in_fleets(who))).all()
    if unknown := set(named) - {row.id for row in rows}:
        raise NotFound(f"there is no site {min(unknown)!r}")
    return {origin: site for site, origin in rows if origin and (not named or site in named)}


def _columns(table: Table) -> Select[Any]:
    size, proof = (table.c.size, table.c.proof) if table is jumped else (literal(0), literal(b""))
    return select(*(table.c[column.name] for column in records.c), size.label("size"), proof.label("proof"))


def _both(connection: Connection, *ahead_then_in_order: Select[Any]) -> list[Any]:
    """Read in this order, a record that the backlog overtakes meanwhile is seen twice, and never missed."""
    return list(
        {(row.origin, row.position): row for rows in ahead_then_in_order for row in connection.execute(rows)}.values()
    )


def _matching(table: Table, query: views.RecordQuery, origins: list[str] | None, postgres: bool) -> list[Select[Any]]:
    """A query for each stretch of an index, which is in order of time. One for all would have to sort every match."""
    column = table.c
    # Pages are merged here, so the database must order names as Python does, whatever its locale.
    place = (column.observed_at_us, column.origin.collate("C" if postgres else "BINARY"), column.position)
    found = _columns(table).where(*_period(column.observed_at_us, query))
    if query.cursor:
        after = _read_cursor(query.cursor, int, str, int)
        found = found.where(column.observed_at_us <= after[0], tuple_(*place) < after)
    found = found.order_by(*(part.desc() for part in place)).limit(query.limit + 1)
    # As expressions, these two filter without drawing the planner to their indexes.
    any_kind, any_log = (column.kind + ""), true() if origins is None else (column.origin + "").in_(origins)
    of_incidents, of_records = _INCIDENT_KINDS.intersection(query.kind), set(query.kind) - _INCIDENT_KINDS
    stretches = []
    if of_incidents or query.severity:
        kinds = column.incident_kind.in_(of_incidents) | any_kind.in_(of_records) if query.kind else true()
        stretches += [(column.severity == one) & kinds & any_log for one in set(query.severity or SEVERITIES)]
    if not query.severity:
        few = origins is not None and len(origins) <= _FEW_LOGS
        each_log = [column.origin == origin for origin in origins or ()] if few else [any_log]
        each_kind = [column.kind == kind for kind in of_records] if query.kind else [true()]
        stretches += [log & kind for log in each_log for kind in each_kind]
    return [found.where(stretch) for stretch in stretches]


def _period(column: ColumnElement[int], query: views.RecordQuery) -> Iterator[ColumnElement[bool]]:
    if query.since:
        yield column >= microseconds(query.since)
    if query.until:
        yield column < microseconds(query.until)


def _place(row: Any) -> tuple[int, str, int]:
    return row.observed_at_us, row.origin, row.position


def _cursor(place: tuple[int | str, ...]) -> str:
    return urlsafe_b64encode(orjson.dumps(place)).decode().rstrip("=")


def _read_cursor(cursor: str, *kinds: type) -> tuple[Any, ...]:
    try:
        place = tuple(orjson.loads(urlsafe_b64decode(cursor + "==")))
        if tuple(map(type, place)) == kinds and all(
            p.isprintable() if isinstance(p, str) else p < 2**63 for p in place
        ):
            return place
    except MALFORMED:
        pass
    raise InputError("the cursor is not the `next` of an earlier page")


def _record(row: Any, logs: dict[str, str]) -> views.Record:
    return views.Record(
        site=logs.get(row.origin),
        origin=row.origin,
        position=row.position,
        ahead=bool(row.size),
        record=orjson.loads(row.leaf),
        signed=row.leaf.decode(),
        positions=[orjson.loads(line)["position"] for line in row.disclosures.splitlines()],
    )
