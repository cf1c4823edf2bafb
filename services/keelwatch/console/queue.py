"""The alarms that wait for a person, most urgent first. A flood from one site is a group, and hides no fire."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, case, func, select

from keelwatch.console import shapes
from keelwatch.console.wording import describe_record, line, read_latest_records
from keelwatch.evidence.record import SEVERITIES
from keelwatch.shore.access import Principal
from keelwatch.shore.archive import Archive, visible_incidents
from keelwatch.shore.status import count_incidents, select_current_state
from keelwatch.store.alarm_state import FIRE_KINDS
from keelwatch.store.console_schema import QUEUED, notices
from keelwatch.store.incidents import last_change
from keelwatch.store.schema import sites

_SHOWN_OF_A_GROUP = 3
_MAX_GROUPS = 40
"""Of those that are not an active fire."""
_MAX_SEPARATE_FIRES = 10
"""Of one site, kind and state. A scan of a directory of images can open thousands."""
_STATES = ("new", "acknowledged", "shelved")


def queue(archive: Archive, who: Principal, site: str | None = None) -> shapes.Queue:
    """Return the queue of `site`, or of every site that `who` sees."""
    visible = visible_incidents(who).where(sites.c.id == site) if site else visible_incidents(who)
    with archive.database.reading() as connection:
        change = last_change(connection)
        groups = sorted(_read_groups(connection, visible), key=lambda group: _rank_urgency(group[0][0]))
        listed, omitted_count = _limit_groups(groups)
        shown_rows = [row for rows, _ in listed for row in rows[:_SHOWN_OF_A_GROUP]]
        alarms = _build_alarms(archive, connection, shown_rows)
    # Read after the alarms, so that a fire which arrives meanwhile cannot go with `all_quiet`.
    visible_sites = [archive.site(who, site)] if site else archive.sites(who)
    with archive.database.reading() as connection:
        counts = count_incidents(connection, [found.id for found in visible_sites])
    not_quiet_count = sum(not found.status.quiet for found in visible_sites)
    return shapes.Queue(
        groups=[
            shapes.Group(
                count=count,
                alarms=[alarms[row.id] for row in rows[:_SHOWN_OF_A_GROUP]],
                revisions={row.id: row.revision for row in rows},
            )
            for rows, count in listed
        ],
        more=omitted_count,
        sites={
            name: shapes.Load(unanswered=load.unanswered, active=load.active, burning=load.burning)
            for name, load in counts.items()
        },
        change=change,
        all_quiet=bool(visible_sites) and not not_quiet_count,
        site_count=len(visible_sites),
        unknown_count=not_quiet_count,
    )


type _Group = tuple[list[Any], int]
"""The first rows of a group, and how many it has in all."""


def _read_groups(connection: Connection, visible: Any) -> list[_Group]:
    queued = visible.where(QUEUED).add_columns(select_current_state().label("current_state")).subquery()
    keys = (queued.c.site, queued.c.severity, queued.c.current_state, queued.c.kind)
    order = (queued.c.active.desc(), queued.c.opened_at_us.desc(), queued.c.id)
    ranked = select(
        queued,
        func.row_number().over(partition_by=keys, order_by=order).label("row_index"),
        func.count().over(partition_by=keys).label("row_count"),
    ).subquery()
    row_limit = case((ranked.c.kind.in_(FIRE_KINDS), _MAX_SEPARATE_FIRES), else_=0) + shapes.MOST_AT_ONCE
    partitions: dict[tuple[str, ...], list[Any]] = defaultdict(list)
    for row in connection.execute(select(ranked).where(ranked.c.row_index <= row_limit).order_by("row_index")):
        partitions[row.site, row.severity, row.current_state, row.kind].append(row)
    groups: list[_Group] = []
    for rows in partitions.values():
        fires = [row for row in rows[:_MAX_SEPARATE_FIRES] if _is_active_fire(row)]
        groups += [([row], 1) for row in fires]
        others = rows[len(fires) :][: shapes.MOST_AT_ONCE]
        if others:
            groups.append((others, others[0].row_count - len(fires)))
    return groups


def _limit_groups(groups: list[_Group]) -> tuple[list[_Group], int]:
    """Return the groups to list, and the number of incidents in the others."""
    listed = []
    other_group_count = 0
    omitted_count = 0
    for rows, count in groups:
        if _is_active_fire(rows[0]):
            listed.append((rows, count))
        elif other_group_count < _MAX_GROUPS:
            listed.append((rows, count))
            other_group_count += 1
        else:
            omitted_count += count
    return listed, omitted_count


def _is_active_fire(row: Any) -> bool:
    return bool(row.active and row.kind in FIRE_KINDS)


def _rank_urgency(row: Any) -> tuple[object, ...]:
    """A fire that someone has acknowledged still comes before the warnings."""
    in_hand = row.active and row.severity == "critical" and row.current_state == "acknowledged"
    state = 0 if in_hand else _STATES.index(row.current_state)
    severity = -SEVERITIES.index(row.severity)
    return state, severity, in_hand, not row.active, row.kind not in FIRE_KINDS, -row.opened_at_us


def _build_alarms(archive: Archive, connection: Connection, rows: Sequence[Any]) -> dict[str, shapes.Alarm]:
    ids = [row.id for row in rows]
    latest_records = read_latest_records(connection, ids)
    counts = select(notices.c.incident, notices.c.escalations).where(notices.c.incident.in_(ids))
    escalations = {row.incident: row.escalations for row in connection.execute(counts)}
    pictures = archive.find_latest_pictures(connection, ids)
    return {
        incident.id: shapes.Alarm(
            **dict(incident),
            **describe_record(latest_records[incident.id])._asdict(),
            headline=line(latest_records[incident.id]),
            escalations=escalations.get(incident.id, 0),
            picture=pictures.get(incident.id),
        )
        for incident in archive.build_incident_views(connection, rows)
    }
