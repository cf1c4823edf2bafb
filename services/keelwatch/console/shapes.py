"""The shapes of the console's own questions and answers."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from keelwatch.core.settings_types import Name
from keelwatch.shore import views
from keelwatch.shore.access import Principal, Role

MOST_AT_ONCE = 200
Text = Annotated[str, Field(max_length=4000)]
Secret = Annotated[str, Field(max_length=1000)]


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Credentials(Asked):
    name: Annotated[str, Field(max_length=200)]
    password: Secret


class LinkKey(Asked):
    key: Secret


class Welcome(LinkKey, Credentials):
    pass


class NewPassword(Asked):
    old: Secret
    new: Secret


class Rights(Asked):
    name: Name
    role: Role
    fleets: list[Name] | None = Field(default=None, min_length=1, max_length=200, description="None is every fleet.")

    def principal(self) -> Principal:
        return Principal(self.name, self.role, frozenset(map(str.strip, self.fleets)) if self.fleets else None)


class NewToken(Rights):
    days: float = Field(default=365, gt=0, le=3660)


class SiteNames(Asked):
    name: Name | None = None
    fleet: Name | None = None


class Reason(Asked):
    reason: Text = ""


class Outage(Reason):
    until: datetime | None = Field(description="None ends the outage.")
    starts_at: datetime | None = Field(default=None, alias="from", description="None is now.")


class Action(Asked):
    incidents: list[views.Word] = Field(min_length=1, max_length=MOST_AT_ONCE)
    action: Literal["acknowledge", "assign", "comment", "shelve", "close", "reopen", "hold", "release", "request_clip"]
    comment: Text | None = None
    assignee: Name | None = Field(default=None, description="For assign; None takes the assignment away.")
    until: datetime | None = Field(default=None, description="For shelve.")
    verdict: Literal["real", "false"] | None = Field(default=None, description="For close.")
    revisions: dict[views.Word, Annotated[int, Field(ge=0, le=2**53)]] = Field(
        default={},
        max_length=MOST_AT_ONCE,
        description="By incident, the revision that was shown. An incident that is left out is taken as it is now.",
    )


class Person(BaseModel):
    name: str
    role: Role
    fleets: list[str] | None

    @classmethod
    def fields_of(cls, who: Principal) -> dict[str, Any]:
        return {"name": who.name, "role": who.role, "fleets": who.listed_fleets}


class Me(Person):
    aboard: bool
    stale_s: float


class Account(Person):
    has_password: bool


class Token(Person):
    until: datetime | None


class Destination(BaseModel):
    name: str
    way: str
    severity: views.Severity
    escalated_only: bool
    waiting: int
    oldest_s: float


class Ways(BaseModel):
    single_sign_on: str | None = Field(description="What it is called, if there is one.")


class Invited(BaseModel):
    name: str | None = Field(description="None for the first administrator, who chooses one.")


class ShownOnce(BaseModel):
    secret: str


class Description(BaseModel):
    """The parts of a headline."""

    title: str
    location: str
    detail: str


class Alarm(views.Incident, Description):
    headline: str
    escalations: int
    picture: str | None = Field(description="The digest of its latest image that can be shown.")


class Group(BaseModel):
    """One active fire, or one site's other incidents of one kind, severity and state."""

    count: int
    alarms: list[Alarm] = Field(description="The first three: active ones, then the newest.")
    revisions: dict[str, int] = Field(description=f"Of the first {MOST_AT_ONCE}, by id, to act on exactly those.")


class Load(BaseModel):
    unanswered: dict[views.Severity, int] = {}
    active: dict[views.Severity, int] = Field(default={}, description="In any state, unless closed as false.")
    burning: int = Field(default=0, description="How many of the active ones are fire or smoke.")


class Queue(BaseModel):
    groups: list[Group] = Field(description="The most urgent first.")
    more: int = Field(description="Incidents in the groups that are left out.")
    sites: dict[str, Load]
    change: int = Field(description="The queue holds every change up to this number.")
    all_quiet: bool = Field(description="At least one site is visible, and every one is quiet.")
    site_count: int
    unknown_count: int = Field(description="Sites that are not known to be quiet.")


class Place(BaseModel):
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    course_deg: float | None = None
    speed_kn: float | None = None
    heading_deg: float | None = None


class SensorState(BaseModel):
    state: str


class Told(BaseModel):
    """The part of a site's situation that the fleet's page shows."""

    at: datetime
    position: Place | None = None
    sensors: dict[str, SensorState] = {}


class Ship(views.Site):
    told: Told | None


class ShipInFull(Ship):
    situation: dict[str, Any] = Field(description="Sensors, contacts, AIS and holds as last told. It is not signed.")
    pictures: dict[str, str] = Field(description="When the latest picture that is here was taken, by camera.")


class Case(views.Story, Description):
    headline: str
    reasons: list[str] = Field(description="Why it was raised, and graded so.")
    lines: dict[str, str] = Field(description="Each `incident.*` record in words, by its id.")
    descriptions: dict[str, Description] = Field(description="The same, in parts.")
    people: list[str] = Field(description="To whom it can be assigned.")


class CaseProof(views.Proof):
    files: int = Field(description="How many pictures and clips were checked against their hashes.")


class Finding(BaseModel):
    log: str
    status: Literal["verified", "partial", "failed"]
    sentences: list[str]


class Rate(BaseModel):
    camera_days: float = 0
    real: int = 0
    false: int = 0
    unjudged: int = 0


class DayRate(Rate):
    day: date


class CameraRate(Rate):
    site: str
    site_name: str
    sensor: str


class FalseAlarms(BaseModel):
    days: list[DayRate]
    worst: list[CameraRate]


class Scene(BaseModel):
    id: str
    name: str
    fleet: str
    by: str
    uploaded_at: datetime
    state: Literal["searching", "done", "failed"]
    problem: str | None
    ship_count: int | None


class SeenShip(BaseModel):
    confidence: float
    box: list[float]
    lon_lat: list[float] | None


class Findings(BaseModel):
    width: int
    height: int
    picture: str
    record: str
    ships: list[SeenShip]


class SceneInFull(Scene):
    findings: Findings | None
