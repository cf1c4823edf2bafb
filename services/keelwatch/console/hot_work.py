"""Orders, lists and ends hot work suppressions. The console aboard and the command line both go through here."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import InputError
from keelwatch.core.settings import SensorSettings
from keelwatch.evidence.canonical import Json
from keelwatch.evidence.record import microseconds
from keelwatch.shore.access import NotFound, Principal
from keelwatch.shore.journal import Journal
from keelwatch.store.database import Database
from keelwatch.store.suppressions import MAX_SUPPRESSION_S, Suppression, read_suppressions

MAX_TEXT_LENGTH = 1000
_MAX_DAYS_AHEAD = 7
_MAX_SUPPRESSIONS = 100
_START_TOLERANCE_S = 120
"""A start that was typed as the current minute is already a little in the past."""


class Selection(BaseModel):
    """Some zones of a camera, a whole camera, or every camera of a space."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    camera: str | None = None
    space: str | None = None
    zones: list[str] = Field(default=[], description="Of the camera. With none, its whole image.")


class SuppressionRequest(Selection):
    starts_at: datetime | None = Field(default=None, description=f"Within {_MAX_DAYS_AHEAD} days. None is now.")
    for_s: float = Field(description=f"From 1 to {MAX_SUPPRESSION_S}.")
    reason: str = Field(description="Such as the permit's number.")


class CameraChoice(BaseModel):
    name: str
    space: str | None
    zones: list[str]


class TargetView(BaseModel):
    camera: str
    zone: str | None = Field(description="None is the whole image.")


class SuppressionView(BaseModel):
    id: str
    targets: list[TargetView]
    space: str | None
    starts_at: datetime
    until: datetime
    active: bool = Field(description="False while it is only scheduled.")
    by: str
    reason: str


class HotWork:
    """A site's suppressions, for its console. Each change is a signed record, which the watch then obeys."""

    def __init__(self, journal: Journal, cameras: Mapping[str, SensorSettings]) -> None:
        self._journal = journal
        self._cameras = cameras

    def list_cameras(self) -> list[CameraChoice]:
        """Return what can be suppressed."""
        cameras = self._cameras.items()
        return [CameraChoice(name=name, space=camera.space, zones=list(camera.zones)) for name, camera in cameras]

    def list_suppressions(self) -> list[SuppressionView]:
        """Return those that are in force or scheduled."""
        return list_suppressions(self._journal.database, self._journal.origin)

    def suppress(self, who: Principal, request: SuppressionRequest) -> None:
        """Order a suppression in the name of `who`."""
        who.require("operator", "admin")
        self._write_action(build_suppress_body(self._cameras, request, who.name, self.list_suppressions()))

    def end_suppression(self, who: Principal, suppression_id: str, reason: str = "") -> None:
        """End one suppression, or cancel one that is scheduled. Any other on the same zones stays."""
        who.require("operator", "admin")
        self._write_action(build_end_body(suppression_id, who.name, reason, self.list_suppressions()))

    def _write_action(self, body: Json) -> None:
        with self._journal.transaction() as connection:
            self._journal.write(connection, "action", body)


def list_suppressions(database: Database, origin: str) -> list[SuppressionView]:
    """Return the suppressions of the log `origin` that are in force or scheduled, the earliest first."""
    with database.reading() as connection:
        suppressions = read_suppressions(connection, origin)
    views = [_build_view(suppression) for suppression in suppressions if suppression.until_us > now_us()]
    return sorted(views, key=lambda view: view.starts_at)


def build_suppress_body(
    cameras: Mapping[str, SensorSettings], request: SuppressionRequest, by: str, existing: Sequence[SuppressionView]
) -> Json:
    """Validate `request` against the site's `cameras`, and return the body of its `action` record."""
    body = build_action_body("suppress", by, request.reason) | resolve_selection(cameras, request)
    if not request.reason.strip():
        raise InputError("a suppression needs a reason, such as the permit's number")
    if not 1 <= request.for_s <= MAX_SUPPRESSION_S:
        raise InputError(f"a suppression may last from one second to {MAX_SUPPRESSION_S // 3600} hours")
    if len(existing) >= _MAX_SUPPRESSIONS:
        raise InputError(f"a site may have {_MAX_SUPPRESSIONS} suppressions in force or scheduled; end one first")
    starts_at_us = now_us()
    if request.starts_at:
        delay_s = (microseconds(request.starts_at) - starts_at_us) / 1e6
        if not -_START_TOLERANCE_S <= delay_s <= _MAX_DAYS_AHEAD * 86400:
            raise InputError(
                f"a suppression starts now or within {_MAX_DAYS_AHEAD} days, not at {request.starts_at.isoformat()}; "
                f"it is now {utc_text(starts_at_us)}"
            )
        if delay_s > 0:
            starts_at_us = microseconds(request.starts_at)
            body["from"] = utc_text(starts_at_us)
    return body | {"for_s": request.for_s, "until": utc_text(starts_at_us + round(request.for_s * 1e6))}


def build_end_body(suppression_id: str, by: str, reason: str, existing: Sequence[SuppressionView]) -> Json:
    """Return the body of the `action` record that ends one of the `existing` suppressions."""
    if suppression_id not in {suppression.id for suppression in existing}:
        raise NotFound(f"no suppression {suppression_id!r} is in force or scheduled")
    return build_action_body("resume", by, reason) | {"ends": suppression_id}


def build_action_body(action: str, by: str, reason: str) -> Json:
    """Validate the author and the reason of an order, and return the start of its body."""
    if not by.strip() or len(by + reason) > MAX_TEXT_LENGTH:
        raise InputError(f"an order must name its author, and with its reason may take {MAX_TEXT_LENGTH} characters")
    try:
        (by + reason).encode()
    except UnicodeEncodeError:
        raise InputError("the author or the reason is not valid Unicode") from None
    return {"action": action, "by": by, "reason": reason}


def resolve_selection(cameras: Mapping[str, SensorSettings], selection: Selection) -> Json:
    """Return the fields of a record that name the selected `cameras`, `zones` and `space`."""
    if (selection.camera is None) == (selection.space is None):
        raise InputError("name either a camera or a space")
    if selection.space is not None:
        if selection.zones:
            raise InputError("zones belong to one camera; name that camera instead of the space")
        spaces = {name: camera.space or name for name, camera in cameras.items()}
        members = [name for name, space in spaces.items() if space == selection.space]
        if not members:
            known = ", ".join(sorted(set(spaces.values())))
            raise InputError(f"there is no space {selection.space!r}; there are: {known}")
        return {"space": selection.space, "cameras": members, "zones": []}
    if selection.camera is None or selection.camera not in cameras:
        raise InputError(f"there is no camera {selection.camera!r}; there are: {', '.join(cameras)}")
    known_zones = cameras[selection.camera].zones
    for zone in selection.zones:
        if zone not in known_zones:
            raise InputError(f"{selection.camera} has no zone {zone!r}; it has: {', '.join(known_zones) or 'none'}")
    return {"cameras": [selection.camera], "zones": list(dict.fromkeys(selection.zones))}


def _build_view(suppression: Suppression) -> SuppressionView:
    return SuppressionView(
        id=suppression.id,
        targets=[TargetView(camera=camera, zone=zone) for camera, zone in suppression.targets],
        space=suppression.space,
        starts_at=datetime.fromisoformat(utc_text(suppression.starts_at_us)),
        until=datetime.fromisoformat(utc_text(suppression.until_us)),
        active=suppression.has_started(now_us()),
        by=suppression.by,
        reason=suppression.reason,
    )
