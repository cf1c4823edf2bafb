"""Tells people outside of each alarm, and escalates those that nobody answers. Any number of replicas may do so."""

from collections import defaultdict
from typing import Any

import orjson
from sqlalchemy import Connection, func, select, update

from keelwatch.console import allowances, shapes
from keelwatch.console.desk import Desk
from keelwatch.console.wording import latest_lines
from keelwatch.core.clock import now_us
from keelwatch.core.ids import sha256
from keelwatch.shore.access import Principal
from keelwatch.shore.archive import visible_incidents
from keelwatch.shore.journal import UNDELIVERED
from keelwatch.shore.views import with_times
from keelwatch.store.alarm_state import FIRE_KINDS
from keelwatch.store.console_schema import notices
from keelwatch.store.database import upsert
from keelwatch.store.incidents import last_change, to_alarm_state
from keelwatch.store.marks import read_mark, write_mark
from keelwatch.store.outbox import Message, enqueue
from keelwatch.store.schema import incidents, outbox

ESCALATED = "incident.escalated"
_SELF = Principal("Keelwatch (automatic)", "admin")
_PLACE, _PAGE = "place herald", 500
_SINGLY, _FLOOD_S, _MOST_LISTED = 3, 60, 50
"""Of one site and severity, three alerts go out at once. The rest of that minute's go out as one."""


class Herald:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._own = desk, desk.journal.origin
        with desk.database.writing("herald") as connection:
            if read_mark(connection, self._own, _PLACE) is None:  # what came before the console is history
                write_mark(connection, self._own, _PLACE, b"%d" % last_change(connection))

    def look(self) -> None:
        with self._desk.database.reading() as connection:
            news = last_change(connection) > self._place(connection)
            due = list(connection.scalars(select(notices.c.incident).where(_is_due()).limit(_PAGE)))
            untold = connection.scalar(select(notices.c.incident).where(notices.c.untold > "").limit(1))
        while news:
            news = self._note_changes()
            untold = True
        for incident in due:
            self._escalate(incident)
        if untold or due:
            self._tell()

    def _place(self, connection: Connection) -> int:
        return int(read_mark(connection, self._own, _PLACE) or 0)

    def _note_changes(self) -> bool:
        """Returns whether there are more."""
        with self._desk.database.writing("herald") as connection:
            changed = select(incidents, notices).outerjoin(notices, notices.c.incident == incidents.c.id)
            changed = changed.where(incidents.c.change > self._place(connection)).order_by(incidents.c.change)
            rows = connection.execute(changed.limit(_PAGE)).all()
            for row in rows:
                notice = self._notice(row)
                insert = upsert(connection, notices).values({"incident": row.id, "escalations": 0} | notice)
                connection.execute(insert.on_conflict_do_update(index_elements=["incident"], set_=notice))
            if rows:
                write_mark(connection, self._own, _PLACE, b"%d" % rows[-1].change)
        return len(rows) == _PAGE

    def _notice(self, row: Any) -> dict[str, object]:
        gist = f"{row.kind} {row.severity} {row.active} {row.alarm_revision}"
        wait_us = self._patience_us(row)
        notice: dict[str, object] = {"gist": gist, "waiting": _is_unanswered(row)}
        noticed_revision = _parse_alarm_revision(row.gist)
        # Aboard, the watch itself tells the crew. Nobody is told of an incident that inherited the verdict false.
        if gist != row.gist and row.alarm_revision and not self._desk.aboard:
            opening = not noticed_revision or row.untold == "incident.opened"
            notice["untold"] = f"incident.{'opened' if opening else 'updated' if row.active else 'cleared'}"
        if wait_us is None or row.state in ("acknowledged", "closed"):
            return notice | {"due_at_us": None}
        if not notice["waiting"]:
            return notice | {"due_at_us": row.shelved_until_us + wait_us, "escalations": 0}
        if not row.waiting or row.severity not in row.gist.split():
            return notice | {"due_at_us": now_us() + wait_us, "escalations": 0}
        if row.alarm_revision != noticed_revision:  # a fire that keeps growing must not keep postponing it
            return notice | {"due_at_us": row.due_at_us or now_us() + wait_us, "escalations": 0}
        return notice

    def _patience_us(self, row: Any) -> int | None:
        """A warning that has cleared can wait. A fire that seems to have gone out cannot."""
        rules = self._desk.settings.escalation
        wait_s = {"critical": rules.critical_s, "warning": row.active and rules.warning_s}.get(row.severity)
        return round(wait_s * 1e6) if wait_s and rules.times else None

    def _escalate(self, incident: str) -> None:
        desk, ours = self._desk, notices.c.incident == incident
        with desk.journal.transaction() as connection:  # which no action can overlap
            row = connection.execute(_noticed().where(ours, _is_due())).first()
            if not row:
                return
            next_us, changed = self._patience_us(row), dict[str, object](due_at_us=None)
            if next_us and _is_unanswered(row):
                desk.actions.act_within(connection, _SELF, {incident: None}, "escalate")
                again = row.escalations + 1 < desk.settings.escalation.times
                changed = {"escalations": row.escalations + 1, "untold": ESCALATED, "waiting": True}
                changed["due_at_us"] = now_us() + next_us if again else None
            connection.execute(update(notices).where(ours), changed)

    def _tell(self) -> None:
        with self._desk.database.writing("herald") as connection:
            groups = defaultdict(list)
            for row in connection.execute(_noticed().where(notices.c.untold > "").order_by(incidents.c.change)):
                category = "fire" if row.kind in FIRE_KINDS else "other"  # no flood of contacts delays a fire
                groups[f"alerts {row.site} {row.severity} {category} {row.untold == ESCALATED}"].append(row)
            for name, rows in groups.items():
                if (left := _SINGLY - allowances.spend(connection, name, _FLOOD_S, 0)) > 0:
                    allowances.spend(connection, name, _FLOOD_S, min(len(rows), left))
                    self._send(connection, rows, singly=len(rows) <= left)

    def _send(self, connection: Connection, rows: list[Any], *, singly: bool) -> None:
        first, listed = rows[0], rows[:_MOST_LISTED]
        lines = latest_lines(connection, [row.id for row in listed])
        alerts = [self._alert(row, lines[row.id]) for row in listed]
        if not singly:
            flood = {name: alerts[0][name] for name in ("site", "site_id", "fleet", "severity")}
            flood |= {"id": sha256(" ".join(alert["id"] for alert in alerts).encode())[:32], "link": self._desk.url}
            flood |= {"text": f"{len(rows)} alerts, beginning with: {alerts[0]['text']}", "count": len(rows)}
            alerts = [flood | {"type": "incident.flood", "incidents": alerts}]
        has_delivery_fault = any(row.kind == UNDELIVERED for row in rows)
        for name, to in self._desk.destinations.items():
            wanted = to.wants(first.severity, escalated=first.untold == ESCALATED, delivery_fault=has_delivery_fault)
            for alert in alerts if wanted and (not to.fleets or first.fleet in to.fleets) else ():
                enqueue(connection, name, Message(alert["id"], orjson.dumps(alert)))
        for row in rows:
            told = (notices.c.incident == row.id) & (notices.c.escalations == row.escalations)
            connection.execute(update(notices).where(told).values(untold=None))

    def _alert(self, row: Any, text: str) -> dict[str, Any]:
        return {
            "type": row.untold,
            "id": sha256(f"{row.id} {row.untold} {row.change}".encode())[:32],
            "site": row.site_name,
            "site_id": row.site,
            "text": f"Unanswered: {text}" if row.untold == ESCALATED else text,
            **{name: getattr(row, name) for name in ("fleet", "kind", "severity", "sensor", "origin", "active")},
            "incident": row.id,
            "observed_at": with_times(row)["updated_at"],
            "state": to_alarm_state(row._mapping).get_state(now_us()),
            "revision": row.revision,
            "escalations": row.escalations,
            "link": self._desk.incident_url(row.id),
        }


def backlog(desk: Desk) -> list[shapes.Destination]:
    lines = []
    with desk.database.reading() as connection:
        for name, to in desk.destinations.items():
            waiting = select(func.count(), func.min(outbox.c.queued_at_us)).where(outbox.c.destination == name)
            count, oldest_us = connection.execute(waiting).one()
            way, oldest_s = (
                "e-mail" if to.email else "MQTT" if to.mqtt else "webhook",
                (now_us() - oldest_us) / 1e6 if count else 0,
            )
            rules = to.model_dump(include={"severity", "escalated_only"})
            lines.append(
                shapes.Destination(name=name.partition(" ")[2], way=way, waiting=count, oldest_s=oldest_s, **rules)
            )
    return lines


def _parse_alarm_revision(gist: str | None) -> int:
    """During an upgrade, a replica of the earlier release still writes a `gist` without one."""
    if gist is None:
        return 0
    last_word = gist.rpartition(" ")[2]
    return int(last_word) if last_word.isdecimal() else 1


def _is_unanswered(row: Any) -> bool:
    return to_alarm_state(row._mapping).get_state(now_us()) == "new"


def _is_due() -> Any:
    return notices.c.due_at_us <= now_us()


def _noticed() -> Any:
    found = visible_incidents(_SELF).join(notices, notices.c.incident == incidents.c.id)
    return found.add_columns(notices.c.untold, notices.c.escalations)
