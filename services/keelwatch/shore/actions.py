"""What people do about incidents: a signed record each time, and an order to the site where it should know."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, insert, update

from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import InputError, KeelwatchError
from keelwatch.evidence.canonical import Json
from keelwatch.evidence.note import SigningKey
from keelwatch.evidence.record import MALFORMED, parse_utc
from keelwatch.shore.access import Principal, plain_name
from keelwatch.shore.archive import story_rows, visible_incident
from keelwatch.shore.journal import Journal
from keelwatch.shore.revisions import Conflict, find_conflicts
from keelwatch.shore.sites import locked_site
from keelwatch.store.alarm_state import MAX_SHELVING_DAYS
from keelwatch.store.incidents import log_of
from keelwatch.store.log import named_evidence
from keelwatch.store.marks import write_mark
from keelwatch.store.schema import orders, transfers
from keelwatch.store.transfers import CLIP_REQUEST, Need
from keelwatch.uplink.orders import ORDERS, order_id, signed_order

ACTIONS = (*ORDERS, "assign", "comment", "shelve", "close", "reopen", "escalate")
VERDICTS = ("real", "false")
_LONGEST_TEXT = 4000


class StaleActionError(KeelwatchError):
    """Some incidents are no longer as the author of an action saw them. Nothing was recorded."""

    def __init__(self, conflicts: list[Conflict]) -> None:
        first = conflicts[0]
        what_changed = "; ".join(change.text for change in first.changes)
        message = f"the incident is {first.row.state} at revision {first.row.revision}"
        if what_changed:
            message = f"the incident has changed since revision {first.seen_revision}: {what_changed}"
        if len(conflicts) > 1:
            message = f"{len(conflicts)} incidents refuse the action; of the first, {message}"
        super().__init__(message)
        self.conflicts = conflicts


class Actions:
    def __init__(self, journal: Journal, witness: SigningKey | None = None) -> None:
        """Aboard there is no witness and no downlink: the journal is the site's own log."""
        self._journal, self._witness = journal, witness

    def act(
        self, by: Principal, incident: str, action: str, *, revision: int | None = None, **facts: str | None
    ) -> None:
        """`assign` takes assignee, `shelve` until, and `close` verdict. Any of them may have a comment."""
        with self._journal.transaction() as connection:
            self.act_within(connection, by, {incident: revision}, action, **facts)

    def act_within(
        self,
        connection: Connection,
        by: Principal,
        seen_revisions: Mapping[str, int | None],
        action: str,
        **facts: str | None,
    ) -> None:
        """Act on all of these incidents or on none, as part of a `journal.transaction()`.

        `seen_revisions` gives, by incident id, the revision that `by` saw, or None for the current one.
        """
        by.require("operator", "admin")
        body = _checked(action, facts) | {"action": action, "by": by.name}
        # Records from a site are indexed under its lock, so none can come between the check and the action.
        site_ids = {visible_incident(connection, by, incident).site for incident in seen_revisions}
        locked_sites = {site: locked_site(connection, by, site) for site in sorted(site_ids)}
        rows = [visible_incident(connection, by, incident) for incident in seen_revisions]
        conflicts = find_conflicts(connection, rows, seen_revisions, body)
        if conflicts:
            raise StaleActionError(conflicts)
        for row in rows:
            signed_body = body | {"revision": row.revision, "shown": row.position}
            number = self._journal.write(connection, "action", signed_body, row.id)
            origin = locked_sites[row.site].origin
            if self._witness and action in ORDERS and log_of(row.id) == origin:
                order = {"origin": origin, "incident": row.id, "action": action, "by": by.name, "shown": row.position}
                note = signed_order(self._witness, order | {"at": utc_text(now_us()), "number": number})
                queued = {"id": order_id(note), "origin": origin, "number": number, "note": note}
                connection.execute(insert(orders), queued)
                if action == "request_clip":
                    _hurry_clips(connection, origin, row.id)


def _hurry_clips(connection: Connection, origin: str, incident: str) -> None:
    write_mark(connection, origin, CLIP_REQUEST + incident, b"1")  # for a clip whose record is still to come
    named = [digest for row in story_rows(connection, incident, [origin]) for digest in named_evidence(row.leaf)]
    waiting = (transfers.c.origin == origin) & transfers.c.digest.in_(named) & (transfers.c.need == Need.CLIP)
    connection.execute(update(transfers).where(waiting).values(need=Need.REQUESTED))


def _checked(action: str, facts: dict[str, Any]) -> Json:
    if action not in ACTIONS:
        raise InputError(f"an action is one of {', '.join(ACTIONS)}")
    if any(len(text or "") > _LONGEST_TEXT for text in facts.values()):
        raise InputError(f"a text may take {_LONGEST_TEXT:,} characters")
    if action == "close" and facts.get("verdict") not in VERDICTS:
        raise InputError("an incident is closed with the verdict real or false")
    if action == "comment" and not (facts.get("comment") or "").strip():
        raise InputError("the comment is empty")
    if action == "assign" and facts.get("assignee") is not None:
        facts["assignee"] = plain_name(facts["assignee"], "an assignee")
    try:
        "".join(filter(None, facts.values())).encode()
        if action == "shelve":
            facts["until"] = utc_text(parse_utc(facts["until"]))
    except MALFORMED:
        raise InputError("a text is not valid Unicode, or `until` is not a time in ISO 8601") from None
    if action == "shelve" and not 0 < parse_utc(facts["until"]) - now_us() <= MAX_SHELVING_DAYS * 86400e6:
        raise InputError(f"an incident is shelved until a time within the next {MAX_SHELVING_DAYS} days")
    return facts
