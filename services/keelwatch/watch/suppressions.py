"""Starts and expires a running watch's suppressions."""

import time
from collections.abc import Callable, Iterable

from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.messages_pb2 import Event
from keelwatch.evidence.canonical import Json
from keelwatch.incidents.exclusions import WHOLE_IMAGE
from keelwatch.store.database import Database
from keelwatch.store.suppressions import SUPPRESSION_ACTIONS, Suppression, read_suppressions
from keelwatch.watch.orders import site_event


class SuppressionSchedule:
    """A suppression ends by the monotonic clock or by the wall clock, whichever says so first."""

    def __init__(self, origin: str, database: Database) -> None:
        self._origin = origin
        self._database = database
        self._suppressions: list[Suppression] = []
        self._deadlines: dict[str, float] = {}
        """By id, for those that have begun: when each ends, by the monotonic clock."""
        self._expired: set[str] = set()
        """Those whose end is written, and may not be stored yet."""
        self._is_outdated = True
        self._refresh()

    def notice_records(self, records: Iterable[Json]) -> None:
        """Note new records of the log. If one is a suppression or ends one, the next `advance` applies it."""
        actions = [record["body"].get("action") for record in records if record["kind"] == "action"]
        self._is_outdated |= any(action in SUPPRESSION_ACTIONS for action in actions)

    def get_zones(self, camera: str) -> list[str]:
        """Return the camera's suppressed zones, among which `WHOLE_IMAGE` may be. Any thread may call it."""
        targets = [target for one in self._suppressions if self._is_in_force(one) for target in one.targets]
        zones = [target.zone or WHOLE_IMAGE for target in targets if target.camera == camera]
        return list(dict.fromkeys(zones))

    def advance(self, write: Callable[[list[Event]], None]) -> None:
        """Start those that are due. Record the end of each expired one, so that no restart brings it back."""
        self._refresh()
        for suppression in self._suppressions:
            has_ended = suppression.id in self._deadlines and not self._is_in_force(suppression)
            if has_ended and suppression.id not in self._expired:
                body = {"action": "resume", "ends": suppression.id, "by": "", "reason": "expired"}
                write([site_event(self._origin, "action", body)])
                self._expired.add(suppression.id)

    def describe(self) -> list[Json]:
        """Return an entry for each suppressed or scheduled zone, for the site's situation."""
        return [
            {
                "id": suppression.id,
                "camera": target.camera,
                "zone": target.zone,
                "starts_at": utc_text(suppression.starts_at_us),
                "until": utc_text(suppression.until_us),
                "active": self._is_in_force(suppression),
                "by": suppression.by,
                "reason": suppression.reason,
            }
            for suppression in self._suppressions
            if suppression.id not in self._expired
            for target in suppression.targets
        ]

    def _refresh(self) -> None:
        if self._is_outdated:
            with self._database.reading() as connection:
                self._suppressions = read_suppressions(connection, self._origin)
            self._is_outdated = False
            ids = {suppression.id for suppression in self._suppressions}
            self._deadlines = {name: deadline for name, deadline in self._deadlines.items() if name in ids}
            self._expired &= ids
        for suppression in self._suppressions:
            if suppression.id not in self._deadlines and suppression.has_started(now_us()):
                remaining_s = min((suppression.until_us - now_us()) / 1e6, suppression.for_s)
                self._deadlines[suppression.id] = time.monotonic() + remaining_s

    def _is_in_force(self, suppression: Suppression) -> bool:
        deadline = self._deadlines.get(suppression.id)
        if deadline is None or suppression.id in self._expired:
            return False
        return time.monotonic() < deadline and now_us() < suppression.until_us
