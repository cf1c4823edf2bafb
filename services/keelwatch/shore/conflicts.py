"""A fork, a rollback or altered records: both sides' signed words go into shore's own log, and an alarm is raised."""

from collections.abc import Iterable
from typing import Any

import orjson
from sqlalchemy import Connection, select, update

from keelwatch.core.clock import now_us
from keelwatch.evidence.record import Record
from keelwatch.shore import metrics
from keelwatch.shore.journal import CONFLICT, Journal
from keelwatch.shore.witness import Conflict
from keelwatch.store.alarm_state import find_causes
from keelwatch.store.marks import read_mark, write_mark
from keelwatch.store.schema import incidents, sites
from keelwatch.uplink.parcels import REWOUND

_RECORD_EVERY_US = 3600 * 10**6
_CALM_US = 600 * 10**6
"""Two machines that share one identity take turns, and must not clear each other's alarm."""


def report_conflict(
    journal: Journal, site: Any, conflict: Conflict, seen: bytes, alarms: list[tuple[int, Record]]
) -> None:
    metrics.CONFLICTS.labels(conflict.kind).inc()
    facts = {"site": site.id, "conflict": conflict.kind, "reason": conflict.reason, "witnessed": seen.decode()}
    facts["offered"] = conflict.offered.decode(errors="replace")
    with journal.transaction() as connection:
        connection.execute(update(sites).where(sites.c.id == site.id).values(conflict_at_us=now_us()))
        if not (incident := journal.faults(connection, CONFLICT).get(site.origin)):
            incident = journal.open_fault(connection, site.origin, CONFLICT, "critical", **facts)
            _is_new(connection, site.origin, f"{conflict.kind} {incident}")
        elif _is_new(connection, site.origin, f"{conflict.kind} {incident}") or _is_stale(connection, incident):
            journal.tell(connection, incident, "updated", **facts)
        for _, alarm in alarms:
            if not alarm.severity or alarm.kind == "incident.cleared":
                continue
            disputed = orjson.loads(alarm.leaf)
            is_first = _is_new(connection, site.origin, f"{alarm.incident} {alarm.severity}")
            has_causes = bool(find_causes(alarm.kind, disputed["body"]))
            alarms_again = has_causes and _is_new(connection, site.origin, alarm.id)
            if is_first or alarms_again:
                claim = {"disputed": disputed, "site": site.id}
                journal.open_fault(connection, site.origin, str(alarm.incident_kind), str(alarm.severity), **claim)


def report_losses(journal: Journal, site: Any, leaves: Iterable[bytes]) -> None:
    """Among newly copied records, a site's word that shore had lost some: to a restore, or to someone's hand."""
    for record in (orjson.loads(leaf) for leaf in leaves if REWOUND.encode() in leaf):
        if record["kind"] == REWOUND:
            metrics.CONFLICTS.labels("shore_rewound").inc()
            facts = {"site": site.id, "conflict": "shore_rewound", "record": record["id"]}
            facts["reason"] = "shore had lost records that it had countersigned"
            with journal.transaction() as connection:
                incident = journal.open_fault(connection, site.origin, CONFLICT, "critical", **facts)
                journal.tell(connection, incident, "cleared", reason="the site has sent them again")


def settle_conflict(journal: Journal, site: Any) -> None:
    """For a site whose checkpoint has just been accepted."""
    if now_us() - site.conflict_at_us > _CALM_US:
        with journal.transaction() as connection:
            connection.execute(update(sites).where(sites.c.id == site.id).values(conflict_at_us=None))
            journal.clear_fault(connection, site.origin, CONFLICT, "the log agrees with what shore saw again")


def _is_new(connection: Connection, origin: str, matter: str) -> bool:
    known = read_mark(connection, origin, f"conflict {matter}")
    write_mark(connection, origin, f"conflict {matter}", b"1")
    return not known


def _is_stale(connection: Connection, incident: str) -> bool:
    told_at_us: int = connection.execute(
        select(incidents.c.updated_at_us).where(incidents.c.id == incident)
    ).scalar_one()
    return now_us() - told_at_us > _RECORD_EVERY_US
