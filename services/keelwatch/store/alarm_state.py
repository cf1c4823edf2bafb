"""The alarm state machine. A site's store, shore's store and the audit all derive an incident's state with it.

The site says whether the condition is active. This module holds the other half of the alarm states of IEC 62923 and
ISA-18.2: whether a person has answered it. An answer covers only the records that the person was shown.
"""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from keelwatch.evidence.canonical import Json
from keelwatch.evidence.record import MALFORMED, parse_utc

FIRE_KINDS = ("fire", "smoke", "vessel_fire", "hold_fire")
ANSWERS = ("acknowledge", "shelve", "close")
MAX_SHELVING_DAYS = 7
VERDICT_EXPIRED = "persists"
"""The cause that ends a verdict, and leaves an acknowledged or shelved alarm as it is."""
CAUSE_DESCRIPTIONS = {
    "opened": "its first sighting arrived",
    "severity": "its severity rose",
    "slot": "it is hotter, or in another slot",
    "escalated_from": "its kind changed",
    "also_seen_by": "another camera sees it",
    "spread": "it was seen in a new region",
    "grown": "it has grown",
    "flickering": "a still region began to flicker",
    "reappeared": "it was seen again after a long gap",
    "flags": "the contact has a new flag",
    "hotter": "it is hotter",
    "moved_from": "it is in another slot",
    VERDICT_EXPIRED: "it outlasted its verdict",
}
"""Why an incident alarms again. All but `_DERIVED_CAUSES` are fields of an `incident.updated` record's body."""
_DERIVED_CAUSES = ("opened", "severity", "slot")


@dataclass(frozen=True)
class AlarmState:
    """Its fields are columns of the table `incidents`. Each transition returns a new state."""

    state: str = "new"
    verdict: str | None = None
    shelved_until_us: int | None = None
    assignee: str | None = None
    shore_acknowledged_by: str | None = None
    revision: int = 1
    """Rises with each alarm, and with each change of `state`, `verdict` or `shelved_until_us`."""
    alarm_revision: int = 1
    """The revision of the latest alarm, or 0 if the incident inherited a verdict and has never alarmed."""
    alarm_position: int = 0
    """The highest log position of a record that alarmed."""

    @property
    def is_false_alarm(self) -> bool:
        """Whether it is closed with the verdict false."""
        return self.state == "closed" and self.verdict == "false"

    def get_state(self, at_us: int) -> str:
        """Return `state` at that time. An alarm whose shelving has expired is unanswered."""
        if self.state == "shelved" and (self.shelved_until_us or 0) <= at_us:
            return "new"
        return self.state

    def apply_causes(self, causes: Collection[str], position: int) -> Self:
        """Apply the site's record at `position`, whose causes `find_causes` gave."""
        if not causes or (set(causes) == {VERDICT_EXPIRED} and self.state != "closed"):
            return self
        return replace(
            self,
            state="new",
            verdict=None,
            shelved_until_us=None,
            shore_acknowledged_by=None,
            revision=self.revision + 1,
            alarm_revision=self.revision + 1,
            alarm_position=max(self.alarm_position, position),
        )

    def apply_action(self, body: Json) -> Self:
        """Apply the body of an `action` record. An answer that was given before the latest alarm has no effect."""
        action = body.get("action")
        if action in ANSWERS and body.get("shown", self.alarm_position) < self.alarm_position:
            return self
        if "order" in body:  # from shore, which never answers for the crew
            return replace(self, shore_acknowledged_by=body.get("by")) if action == "acknowledge" else self
        match action:
            case "acknowledge" if self.state != "closed":
                return self._enter_state("acknowledged")
            case "shelve":
                with contextlib.suppress(*MALFORMED):  # a malformed record must still be stored
                    return self._enter_state("shelved", shelved_until_us=parse_utc(body["until"]))
            case "close":
                return self._enter_state("closed", verdict=body.get("verdict"))
            case "reopen":
                reopened = self._enter_state("new")
                return replace(reopened, alarm_revision=self.alarm_revision or reopened.revision)
            case "assign":
                return replace(self, assignee=body.get("assignee"))
        return self

    def mutes_record(self, record_kind: str, body: Json, at_us: int) -> bool:
        """Whether an `incident.*` record, which this state already includes, is kept from the alert destinations."""
        if not self.alarm_revision:
            return True
        if record_kind != "incident.updated" or set(find_causes(record_kind, body)) - {VERDICT_EXPIRED}:
            return False
        return self.get_state(at_us) == "shelved" or (self.is_false_alarm and body.get("kind") in FIRE_KINDS)

    def _enter_state(self, state: str, *, verdict: str | None = None, shelved_until_us: int | None = None) -> Self:
        entered = replace(self, state=state, verdict=verdict, shelved_until_us=shelved_until_us)
        return self if entered == self else replace(entered, revision=self.revision + 1)


INHERITED_FALSE_ALARM = AlarmState(state="closed", verdict="false", alarm_revision=0)
"""The first state of a still look-alike that recurs after it was closed as false."""


def find_causes(record_kind: str, body: Json) -> list[str]:
    """Return the keys of `CAUSE_DESCRIPTIONS` for which this record alarms in an incident that is already known."""
    if record_kind == "incident.opened":  # after an outage, the newest records reach shore first
        return ["opened"] if body.get("kind") in FIRE_KINDS and not body.get("recurrence_of") else []
    if record_kind != "incident.updated":
        return []
    causes = [cause for cause in CAUSE_DESCRIPTIONS if cause not in _DERIVED_CAUSES and body.get(cause)]
    if "grown" in causes and "flags" in causes:  # each of a contact's records lists its flags
        causes.remove("flags")
    # A site from before schema 0005 does not say how a hold fire changed. `refined` is only a higher probability.
    if body.get("slot") and not (causes or body.get("refined")):
        return ["slot"]
    return causes
