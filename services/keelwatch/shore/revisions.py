"""Compares the revision that the author of an action saw with the current one, and says what changed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from keelwatch.evidence.canonical import Json
from keelwatch.shore import views
from keelwatch.store.alarm_state import CAUSE_DESCRIPTIONS
from keelwatch.store.schema import incident_revisions

_MAX_CHANGES = 10
_ACTION_DESCRIPTIONS = {
    "acknowledge": "{author} acknowledged it",
    "shelve": "{author} shelved it",
    "close": "{author} closed it as {verdict}",
    "reopen": "{author} reopened it",
}


class Conflict(NamedTuple):
    """An incident that refuses an action. `row` is of `visible_incidents`."""

    row: Any
    seen_revision: int | None
    changes: list[views.RevisionChange]


def find_conflicts(
    connection: Connection, rows: Sequence[Any], seen_revisions: Mapping[str, int | None], body: Json
) -> list[Conflict]:
    """Return those of the incidents in `rows` on which the action with this `body` must not be taken."""
    conflicts = []
    for row in rows:
        seen_revision = seen_revisions[row.id]
        if seen_revision not in (None, row.revision):
            conflicts.append(Conflict(row, seen_revision, _read_changes(connection, row.id, seen_revision or 0)))
        elif _would_discard_verdict(row, body, is_bulk=len(rows) > 1):
            conflicts.append(Conflict(row, seen_revision, []))
    return conflicts


def _would_discard_verdict(row: Any, body: Json, *, is_bulk: bool) -> bool:
    """A verdict is changed only by reopening the incident, or by closing that one incident again."""
    if row.state != "closed":
        return False
    if body["action"] == "close":
        return is_bulk and bool(body["verdict"] != row.verdict)
    return bool(body["action"] == "shelve")


def _read_changes(connection: Connection, incident: str, seen_revision: int) -> list[views.RevisionChange]:
    column = incident_revisions.c
    query = select(incident_revisions).where(column.incident == incident, column.revision > seen_revision)
    rows = connection.execute(query.order_by(column.revision.desc()).limit(_MAX_CHANGES)).all()
    return [_describe_change(row) for row in reversed(rows)]


def _describe_change(row: Any) -> views.RevisionChange:
    causes = row.causes.split()
    if row.causes in _ACTION_DESCRIPTIONS:
        text = _ACTION_DESCRIPTIONS[row.causes].format(author=row.author, verdict=row.verdict)
    else:
        text = ", and ".join(CAUSE_DESCRIPTIONS[cause] for cause in causes)
    fields = {"by": row.author, "causes": causes, "text": text}
    return views.RevisionChange.model_validate(views.with_times(row) | fields)
