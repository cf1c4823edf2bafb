"""Each site's overall status, judged on the server's clock. A site is quiet only when everything says so."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ValidationError
from sqlalchemy import ColumnElement, Connection, case, func, select, true

from keelwatch.core.clock import now_us
from keelwatch.evidence.record import microseconds
from keelwatch.shore import views
from keelwatch.store.alarm_state import FIRE_KINDS
from keelwatch.store.console_schema import QUEUED
from keelwatch.store.incidents import SHORE_LOG
from keelwatch.store.marks import SITUATION, read_mark
from keelwatch.store.schema import incidents, marks, site_logs

_SITUATION_TIMEOUT_FACTOR = 5
"""A site sends its situation less often than it calls."""


class SensorSummary(BaseModel):
    """One sensor in a site's situation."""

    state: str
    seen_at: datetime | None = None


class _SuppressionSummary(BaseModel):
    active: bool = True


class SituationSummary(BaseModel):
    """The part of a site's situation that decides its status."""

    at: datetime
    sensors: dict[str, SensorSummary] = {}
    suppressions: list[_SuppressionSummary] = []


@dataclass(frozen=True)
class Freshness:
    """How recent the store's knowledge of one site is."""

    seen_at_us: int | None
    situation_at_us: int | None
    is_unheard: bool
    is_situation_outdated: bool

    @property
    def is_stale(self) -> bool:
        """Whether what the store says of the site may no longer be true."""
        return self.is_unheard or self.is_situation_outdated

    @property
    def as_of_us(self) -> int | None:
        """The time up to which the site's state is known."""
        return self.situation_at_us if self.is_situation_outdated else self.seen_at_us


@dataclass
class IncidentCounts:
    """One site's incidents. `unanswered` and `active` are by severity, and leave out false alarms."""

    unanswered: Counter[str] = field(default_factory=Counter)
    active: Counter[str] = field(default_factory=Counter)
    burning: int = 0
    look_alikes: int = 0
    """Active, and closed as false."""


def measure_freshness(connection: Connection, site: Any, own_origin: str, stale_s: float) -> Freshness:
    """Judge `site`, a row with `seen_at_us` and `situation_at_us`, in the store whose own log is `own_origin`."""
    seen_at_us = site.seen_at_us
    situation_at_us = site.situation_at_us
    situation_timeout_s = stale_s * _SITUATION_TIMEOUT_FACTOR
    if not own_origin.startswith(SHORE_LOG):  # aboard, the watch saves its situation here, by the same clock
        situation = parse_situation(read_mark(connection, own_origin, SITUATION))
        seen_at_us = situation_at_us = microseconds(situation.at) if situation else None
        situation_timeout_s = stale_s
    return Freshness(
        seen_at_us,
        situation_at_us,
        is_unheard=seen_at_us is None or _is_older_than(seen_at_us, stale_s),
        is_situation_outdated=situation_at_us is not None and _is_older_than(situation_at_us, situation_timeout_s),
    )


def parse_situation(content: bytes | None) -> SituationSummary | None:
    """Return None for a missing or malformed situation: a site may send anything."""
    try:
        return SituationSummary.model_validate_json(content or b"")
    except ValidationError:
        return None


def read_situations(connection: Connection, origins: Collection[str]) -> dict[str, SituationSummary | None]:
    """Return the latest situation of each of these logs that has one."""
    query = select(marks.c.origin, marks.c.value).where(marks.c.name == SITUATION, marks.c.origin.in_(origins))
    return {origin: parse_situation(content) for origin, content in connection.execute(query)}


def select_current_state() -> ColumnElement[str]:
    """Return `AlarmState.get_state` at this moment, as an SQL expression."""
    column = incidents.c
    has_expired = (column.state == "shelved") & (column.shelved_until_us <= now_us())
    return case((has_expired, "new"), else_=column.state)


def count_incidents(connection: Connection, site_ids: Sequence[str]) -> dict[str, IncidentCounts]:
    """Count, by site id, the incidents that are active or that wait for a person."""
    column = incidents.c
    keys = (site_logs.c.site, column.severity, column.kind, column.active, column.verdict)
    query = select(*keys, func.count().label("incident_count"))
    query = query.join_from(incidents, site_logs, site_logs.c.origin == column.origin)
    query = query.where(site_logs.c.site.in_(site_ids)).group_by(*keys)
    counts: dict[str, IncidentCounts] = defaultdict(IncidentCounts)
    for row in connection.execute(query.where(QUEUED, select_current_state() == "new")):
        counts[row.site].unanswered[row.severity] += row.incident_count
    for row in connection.execute(query.where(column.active == true())):
        if row.verdict == "false":
            counts[row.site].look_alikes += row.incident_count
            continue
        counts[row.site].active[row.severity] += row.incident_count
        if row.kind in FIRE_KINDS:
            counts[row.site].burning += row.incident_count
    return counts


def is_in_outage(site: Any) -> bool:
    """Whether a declared outage of this row of `sites` is in force."""
    return bool((site.outage_from_us or 0) <= now_us() < (site.outage_until_us or 0))


def get_site_state(site: Any, *, silent: bool) -> views.SiteState:
    """Return the state of the link to this row of `sites`."""
    states: dict[views.SiteState, object] = {
        "revoked": site.revoked,
        "invited": not site.origin,
        "conflict": site.conflict_at_us,
        "outage": is_in_outage(site),
        "silent": silent,
    }
    return next((name for name, holds in states.items() if holds), "reporting")


def evaluate_status(
    state: views.SiteState, freshness: Freshness, situation: SituationSummary | None, counts: IncidentCounts
) -> views.SiteStatus:
    """Return the worst condition that holds for a site."""
    sensors = situation.sensors if situation else {}
    not_watching = [name for name, sensor in sensors.items() if sensor.state != "watching"]
    is_suppressed = situation is not None and any(suppression.active for suppression in situation.suppressions)
    is_reporting = state == "reporting"
    critical_count = counts.unanswered["critical"]
    warning_count = counts.unanswered.total() - critical_count
    conditions: list[tuple[object, views.Condition, views.Level, str]] = [
        (critical_count, "critical_alarm", "critical", _format_count(critical_count, "critical alarm")),
        (counts.burning and counts.active["critical"], "burning", "critical", "Burning"),
        (counts.active["critical"], "critical_active", "critical", "Critical, in hand"),
        (state == "conflict", "conflict", "critical", "Log conflict"),
        (state == "silent", "silent", "warning", "Silent"),
        (warning_count, "warning_alarm", "warning", _format_count(warning_count, "warning")),
        (
            counts.active.total(),
            "warning_active",
            "warning",
            "Smoke, in hand" if counts.burning else "Warning, in hand",
        ),
        (freshness.is_unheard and is_reporting, "not_heard", "unknown", "Not heard from"),
        (freshness.is_stale and is_reporting, "watch_stopped", "warning", "Watch has stopped reporting"),
        (freshness.is_stale and state == "outage", "outage", "unknown", "Declared outage"),
        (state == "invited", "invited", "unknown", "Not enrolled yet"),
        (state == "revoked", "revoked", "unknown", "Revoked"),
        (not sensors or freshness.situation_at_us is None, "no_watch", "unknown", "No live watch"),
        (not_watching, "sensor_not_watching", "warning", "Sensor not watching"),
        (is_suppressed, "suppressed", "unknown", "Alarms suppressed"),
        (counts.look_alikes, "look_alike", "unknown", "False alarm still in view"),
        (True, "quiet", "good", "All quiet"),
    ]
    rank = next(index for index, (holds, *_) in enumerate(conditions) if holds)
    _, condition, level, text = conditions[rank]
    return views.SiteStatus(
        condition=condition,
        level=level,
        text=text,
        rank=rank,
        quiet=condition == "quiet",
        burning=counts.burning > 0,
        stale=freshness.is_stale,
        as_of=views.to_datetime(freshness.as_of_us),
        sensors_not_watching=not_watching,
    )


def _is_older_than(at_us: int, timeout_s: float) -> bool:
    """A time as far in the future counts too, as after a step back of the clock."""
    return abs(now_us() - at_us) > timeout_s * 1e6


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
