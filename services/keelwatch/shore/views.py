"""The shapes of questions and answers. Times are UTC."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from keelwatch.core.clock import utc_text
from keelwatch.core.settings_types import Spelling

MAX_PAGE = 1000
_YEAR_9000_US = 221_845_392_000 * 10**6
INCIDENT_KINDS = ("fire", "smoke", "vessel_fire", "hold_fire", "contact", "sensor_fault")
type Severity = Literal["info", "warning", "critical"]
type State = Literal["new", "acknowledged", "shelved", "closed"]
type SiteState = Literal["invited", "reporting", "outage", "silent", "conflict", "revoked"]
type Level = Literal["critical", "warning", "unknown", "good"]
type Condition = Literal[
    "critical_alarm",
    "burning",
    "critical_active",
    "conflict",
    "silent",
    "warning_alarm",
    "warning_active",
    "not_heard",
    "watch_stopped",
    "outage",
    "invited",
    "revoked",
    "no_watch",
    "sensor_not_watching",
    "suppressed",
    "look_alike",
    "quiet",
]


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("expected printable text")
    return text


Word = Annotated[str, Field(max_length=1000), AfterValidator(_printable)]
Lowered = Annotated[Word, AfterValidator(lambda text: text.strip().lower())]


def with_times(row: Any) -> dict[str, Any]:
    """A database row, in which each `_us` column also stands as a time without that ending."""
    counts = {name: value for name, value in row._mapping.items() if name.endswith("_us")}
    return dict(row._mapping) | {
        name[:-3]: None if us is None else utc_text(_showable(us)) for name, us in counts.items()
    }


def to_datetime(at_us: int | None) -> datetime | None:
    """Convert microseconds since 1970, if there are any."""
    return None if at_us is None else datetime.fromisoformat(utc_text(_showable(at_us)))


def _showable(us: int) -> int:
    """A site's clock may say anything, and that must not take down a list in which others stand too."""
    return max(0, min(us, _YEAR_9000_US))


class RecordQuery(BaseModel):
    """Within a list any entry may match; an empty list matches everything."""

    model_config = ConfigDict(extra="forbid")
    site: list[Lowered] = Field(default=[], max_length=500)
    since: datetime | None = None
    until: datetime | None = Field(default=None, description="Exclusive.")
    kind: list[Lowered] = Field(default=[], max_length=50, description="Of record, or of incident, such as fire.")
    severity: list[Annotated[Severity, Spelling]] = Field(default=[], max_length=3)
    limit: int = Field(default=100, ge=1, le=MAX_PAGE)
    cursor: Word = Field(default="", description="The `next` of the page before.")


class IncidentQuery(RecordQuery):
    state: list[State] = Field(default=[], max_length=4)
    active: bool | None = None
    verdict: Literal["real", "false"] | None = None


class BundleQuery(BaseModel):
    """Without a site or an incident, every log that the caller sees."""

    model_config = ConfigDict(extra="forbid")
    site: Lowered | None = None
    incident: list[Word] = Field(default=[], max_length=100)
    since: datetime | None = None
    until: datetime | None = None
    withhold_positions: bool = False


class Refusal(BaseModel):
    detail: str


class SiteStatus(BaseModel):
    condition: Condition = Field(description="The worst that holds.")
    level: Level
    text: str
    rank: int = Field(description="Of the condition; 0 is the worst.")
    quiet: bool = Field(description="Every sensor is watching, nothing is active or unanswered, and that is recent.")
    burning: bool = Field(description="Fire or smoke is active, and is not closed as false.")
    stale: bool = Field(description="The site, or its watch, has not reported lately.")
    as_of: datetime | None = Field(description="The time up to which its state is known, by the server's clock.")
    sensors_not_watching: list[str]


class Site(BaseModel):
    id: str
    name: str
    fleet: str
    origin: str | None = Field(description="The name of its present log.")
    state: SiteState
    seen_at: datetime | None
    status: SiteStatus
    outage_from: datetime | None
    outage_until: datetime | None
    outage_reason: str | None
    outage_by: str | None
    certificate_until: datetime | None
    witnessed: int = Field(description="The size of its latest countersigned checkpoint.")
    copied: int = Field(description="How many of those records are ashore.")


class Record(BaseModel):
    site: str | None = Field(description="None for shore's own log.")
    origin: str
    position: int
    ahead: bool = Field(description="It jumped the backlog, and the records before it are still to come.")
    record: dict[str, Any]
    signed: str = Field(exclude=True)
    positions: list[dict[str, Any]] = Field(description="Of its targets, in their order.")


class RecordPage(BaseModel):
    records: list[Record]
    next: str | None


class Incident(BaseModel):
    id: str
    site: str
    site_name: str
    fleet: str
    kind: str
    severity: Severity
    sensor: str
    active: bool = Field(description="The site alone says active or cleared.")
    opened_at: datetime
    updated_at: datetime
    received_at: datetime
    state: State = Field(description="People say this. It returns to new whenever the incident alarms again.")
    assignee: str | None
    verdict: str | None
    shelved_until: datetime | None
    change: int
    revision: int = Field(description="Rises with each alarm and each answer. An action names the one that was shown.")
    alarm_revision: int = Field(description="The revision of its latest alarm; 0 if it inherited the verdict false.")
    recurrence_of: str | None = Field(description="The earlier incident whose still regions it shows again.")
    shore_acknowledged_by: str | None = Field(description="Aboard: who ashore has seen its latest alarm.")
    stale: bool = Field(description="Its site has not reported lately, so `active` may be out of date.")
    site_seen_at: datetime | None


class RevisionChange(BaseModel):
    revision: int
    at: datetime
    by: str | None = Field(description="None for an alarm.")
    causes: list[str] = Field(description="The action, or why it alarmed again.")
    text: str


class IncidentConflict(BaseModel):
    incident: Incident = Field(description="As it is now.")
    seen_revision: int | None
    changes: list[RevisionChange] = Field(description="The latest of those since `seen_revision`, oldest first.")


class ConflictRefusal(Refusal):
    conflicts: list[IncidentConflict]


class IncidentPage(BaseModel):
    incidents: list[Incident]
    next: str | None


class Media(BaseModel):
    digest: str
    clip: bool
    record: str = Field(description="The id of the record that it shows.")
    state: Literal["here", "coming", "gone"]
    thumbnail: bool


class Story(BaseModel):
    incident: Incident
    records: list[Record] = Field(description="The site's and shore's, oldest first.")
    media: list[Media]


class Proof(BaseModel):
    records: int
    witnessed: int = Field(description="How many of them lie within a countersigned checkpoint.")
    problem: str | None = Field(description="None if every record leads to a checkpoint that its log's key signed.")
