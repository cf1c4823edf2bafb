"""Silence is an event: a site that stops calling raises a fault. Any number of replicas may watch at once."""

import time
from collections import Counter
from typing import Any, get_args

from sqlalchemy import func, select

from keelwatch.core.clock import now_us, utc_text
from keelwatch.evidence.record import SEVERITIES
from keelwatch.shore import metrics
from keelwatch.shore.centre import Centre
from keelwatch.shore.journal import SILENT
from keelwatch.shore.status import get_site_state, is_in_outage, select_current_state
from keelwatch.shore.views import SiteState
from keelwatch.store.console_schema import QUEUED
from keelwatch.store.schema import incidents, sites


class Watchdog:
    def __init__(self, centre: Centre) -> None:
        self._centre, self._limit_s = centre, centre.settings.silent_after_s
        self.restart()

    def restart(self) -> None:
        """Sites are not blamed for a time in which shore itself could not hear them."""
        self._listening_since = time.monotonic()

    def look(self) -> None:
        journal = self._centre.journal
        with self._centre.database.reading() as connection:
            raised = journal.faults(connection, SILENT)
            enrolled = connection.execute(select(sites).where(sites.c.origin.is_not(None))).all()
        settled = time.monotonic() - self._listening_since > self._limit_s
        for site in enrolled:
            if (not self._excuse(site) and settled and site.origin not in raised) or (
                self._excuse(site) and site.origin in raised
            ):
                self._judge(site.id)
        self._measure()

    def _judge(self, name: str) -> None:
        journal = self._centre.journal
        with journal.transaction() as connection:
            site = connection.execute(select(sites).where(sites.c.id == name)).one()
            if excuse := self._excuse(site):
                journal.clear_fault(connection, site.origin, SILENT, excuse)
            elif site.origin not in journal.faults(connection, SILENT):
                journal.open_fault(
                    connection, site.origin, SILENT, "warning", site=name, seen_at=utc_text(site.seen_at_us)
                )

    def _excuse(self, site: Any) -> str | None:
        if now_us() - site.seen_at_us <= self._limit_s * 1e6:
            return "it has called again"
        if site.revoked:
            return "it was revoked"
        return "an outage was declared" if is_in_outage(site) else None

    def _measure(self) -> None:
        with self._centre.database.reading() as connection:
            fleet = connection.execute(select(sites)).all()
            silent = self._centre.journal.faults(connection, SILENT)
        states = Counter(get_site_state(site, silent=site.origin in silent) for site in fleet)
        for state in get_args(SiteState.__value__):
            metrics.SITES.labels(state).set(states[state])
        metrics.BACKLOG.set(sum(site.witnessed - site.copied for site in fleet if not site.revoked))
        ends = (site.certificate_until_us for site in fleet if not site.revoked)
        left_s = [(until_us - now_us()) / 1e6 for until_us in ends if until_us]
        metrics.CERTIFICATE.set(min(left_s, default=float("inf")))
        waiting = select(incidents.c.severity, func.count().label("number")).where(
            select_current_state() == "new", QUEUED
        )
        with self._centre.database.reading() as connection:
            counts = {row.severity: row.number for row in connection.execute(waiting.group_by(incidents.c.severity))}
        for severity in SEVERITIES:
            metrics.UNANSWERED.labels(severity).set(counts.get(severity, 0))
