"""Raises a fault about each ship whose alerts a destination is not taking. Any number of replicas may do so."""

from collections import defaultdict
from collections.abc import Sequence

import orjson
from sqlalchemy import Connection, select

from keelwatch.alerts.courier import Courier
from keelwatch.shore.journal import UNDELIVERED, Journal
from keelwatch.store.schema import outbox, sites


class DeliveryMonitor:
    """The fault is an incident, so it is signed, shows in the console and is sent to the other destinations."""

    def __init__(self, journal: Journal, couriers: Sequence[Courier]) -> None:
        self._journal = journal
        self._couriers = couriers
        self._reported_destinations: dict[str, set[str]] = {}
        """By site origin: the destinations that this replica has named in the site's active fault."""

    def update_faults(self) -> None:
        """Open or update the fault of each site with alerts in a failing queue; clear it once they are all gone."""
        errors = {courier.destination: error for courier in self._couriers if (error := courier.get_fault())}
        with self._journal.database.reading() as connection:
            active_faults = self._journal.faults(connection, UNDELIVERED)
            if not errors and not active_faults:
                self._reported_destinations.clear()
                return
            backlog = self._read_backlog(connection)
        for origin in self._reported_destinations.keys() - active_faults.keys():
            del self._reported_destinations[origin]
        for origin, destinations in backlog.items():
            site_errors = {name: error for name, error in errors.items() if name in destinations}
            if site_errors.keys() - self._reported_destinations.get(origin, set()):
                self._report_fault(origin, site_errors)
        for origin in active_faults.keys() - backlog.keys():
            with self._journal.transaction() as connection:
                self._journal.clear_fault(connection, origin, UNDELIVERED, "no alert is waiting")

    def _read_backlog(self, connection: Connection) -> dict[str, set[str]]:
        """Return, by site origin, the destinations for which an alert about that site is waiting."""
        origins = {site.id: site.origin for site in connection.execute(select(sites.c.id, sites.c.origin))}
        destinations = [courier.destination for courier in self._couriers]
        queued = select(outbox.c.destination, outbox.c.payload).where(outbox.c.destination.in_(destinations))
        backlog = defaultdict(set)
        for destination, payload in connection.execute(queued):
            if origin := origins.get(orjson.loads(payload)["site_id"]):
                backlog[origin].add(destination)
        return backlog

    def _report_fault(self, origin: str, errors: dict[str, str]) -> None:
        reason = "; ".join(f"{name.removeprefix('console ')}: {error}" for name, error in errors.items())
        with self._journal.transaction() as connection:
            site_id = connection.scalar(select(sites.c.id).where(sites.c.origin == origin))
            if incident := self._journal.faults(connection, UNDELIVERED).get(origin):
                self._journal.tell(connection, incident, "updated", site=site_id, reason=reason)
            else:
                self._journal.open_fault(connection, origin, UNDELIVERED, "warning", site=site_id, reason=reason)
        self._reported_destinations.setdefault(origin, set()).update(errors)
