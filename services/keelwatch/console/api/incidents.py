"""Judging an alarm, and acting on it."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import JSONResponse, Response

from keelwatch.console import accounts, media, shapes, wording
from keelwatch.console.api.common import Bytes, Jpeg, Mp4, Operator, Svg, TheDesk
from keelwatch.console.api.fleet import bay_diagram
from keelwatch.console.desk import Desk
from keelwatch.console.queue import queue
from keelwatch.core.errors import InputError
from keelwatch.core.ids import digest_of
from keelwatch.shore import views
from keelwatch.shore.access import NotFound
from keelwatch.shore.actions import StaleActionError
from keelwatch.shore.archive import visible_incident
from keelwatch.shore.rest import Who, api_router
from keelwatch.store.incidents import log_of

_SMALL_SIDE, _MOST_CHECKED = 320, 50
_FACTS = {"assign": {"assignee"}, "shelve": {"until"}, "close": {"verdict"}}
IncidentId = Annotated[views.Word, Query(alias="id")]
router = api_router("incidents")


@router.get("/queue")
def alarm_queue(who: Who, desk: TheDesk, site: views.Lowered | None = None) -> shapes.Queue:
    return queue(desk.archive, who, site and desk.archive.site(who, site).id)


@router.get("/incident")
def case(who: Who, desk: TheDesk, incident: IncidentId) -> shapes.Case:
    story = desk.archive.story(who, incident)
    told = _told(story)
    lines = {one.record["id"]: wording.line(one.record) for one in told}
    descriptions = {one.record["id"]: wording.describe_record(one.record)._asdict() for one in told}
    return shapes.Case(
        **dict(story),
        **wording.describe_record(told[-1].record if told else None)._asdict(),
        descriptions={name: shapes.Description(**parts) for name, parts in descriptions.items()},
        headline=wording.line(told[-1].record) if told else story.incident.kind,
        reasons=wording.reasons(story.incident, told),
        lines=lines,
        people=accounts.colleagues(desk, story.incident.fleet),
    )


@router.get("/incident/proof")
def proof(who: Who, desk: TheDesk, incident: IncidentId) -> shapes.CaseProof:
    """Checked against the keys in this store. An auditor, who need not trust those, verifies a bundle."""
    story, found = desk.archive.story(who, incident), desk.archive.proof(who, incident)
    held, problem = [one for one in story.media if one.state == "here"][:_MOST_CHECKED], found.problem
    for one in held:
        try:
            with desk.archive.evidence(who, story.incident.site, one.digest) as file:
                if digest_of(file) != one.digest:
                    problem = problem or "a picture or clip is not the one that its record names"
        except NotFound:
            problem = problem or "a picture or clip that had arrived is missing"
    return shapes.CaseProof(**dict(found) | {"problem": problem}, files=len(held))


@router.get("/incident/small.jpg", response_class=Jpeg)
def small_picture(who: Who, desk: TheDesk, incident: IncidentId) -> Jpeg:
    """Of its latest image."""
    with desk.database.reading() as connection:
        site = visible_incident(connection, who, incident).site
        digest = desk.archive.find_latest_pictures(connection, [incident]).get(incident)
    if not digest:
        raise NotFound("the incident has no picture yet")
    try:
        return Jpeg(desk.archive.thumbnail(who, site, digest))
    except NotFound:
        with desk.archive.evidence(who, site, digest) as file:
            return Jpeg(media.shown_picture(file.read(), side=_SMALL_SIDE))


@router.get("/incident/bay.svg", response_class=Svg)
def bay(who: Who, desk: TheDesk, incident: IncidentId) -> Svg:
    bodies = [one.record["body"] for one in _told(desk.archive.story(who, incident))]
    return bay_diagram(next((body for body in reversed(bodies) if body.get("slot")), {}))


@router.post("/actions", status_code=204, responses={409: {"model": views.ConflictRefusal}})
def act(who: Operator, desk: TheDesk, asked: shapes.Action) -> Response:
    """Each incident gets a signed record that names the caller. Either all of them do, or none.

    409 says which incidents have changed since the revision that was shown, and how.
    """
    unlisted = asked.revisions.keys() - set(asked.incidents)
    if unlisted:  # a misspelt id would leave its incident unchecked
        raise InputError(f"revisions names {min(unlisted)}, which is not among the incidents")
    facts = asked.model_dump(mode="json", include=_FACTS.get(asked.action, set()))
    facts |= {"comment": asked.comment} if asked.comment else {}
    seen_revisions = {incident: asked.revisions.get(incident) for incident in asked.incidents}
    try:
        with desk.journal.transaction() as connection:
            desk.actions.act_within(connection, who, seen_revisions, asked.action, **facts)
    except StaleActionError as error:
        return JSONResponse(_describe_conflicts(desk, error).model_dump(mode="json"), 409)
    return Response(status_code=204)


@router.get("/sites/{site}/evidence/{digest}", response_class=Bytes)
def original(who: Who, desk: TheDesk, site: views.Lowered, digest: views.Word) -> Bytes:
    """The very bytes whose hash is on record."""
    with desk.archive.evidence(who, site, digest) as file:
        content = file.read()
    suffix = ".jpg" if content.startswith(b"\xff\xd8") else ".mp4" if content[4:8] == b"ftyp" else ""
    return Bytes(content, headers={"content-disposition": f'attachment; filename="{digest}{suffix}"'})


@router.get("/sites/{site}/evidence/{digest}/picture.jpg", response_class=Jpeg)
def picture(who: Who, desk: TheDesk, site: views.Lowered, digest: views.Word, dehazed: bool = False) -> Jpeg:
    """Until the picture itself has come over the link, the site's thumbnail of it."""
    try:
        with desk.archive.evidence(who, site, digest) as file:
            content = file.read()
    except NotFound:
        content = desk.archive.thumbnail(who, site, digest)
    return Jpeg(media.shown_picture(content, dehaze=dehazed))


@router.get("/sites/{site}/evidence/{digest}/clip.mp4", response_class=Mp4)
def clip(who: Who, desk: TheDesk, site: views.Lowered, digest: views.Word) -> Mp4:
    """As H.264, whatever the camera sent."""
    with desk.archive.evidence(who, site, digest) as file:
        return Mp4(media.playable_clip(file))


def _describe_conflicts(desk: Desk, error: StaleActionError) -> views.ConflictRefusal:
    with desk.database.reading() as connection:
        current = desk.archive.build_incident_views(connection, [conflict.row for conflict in error.conflicts])
    conflicts = [
        views.IncidentConflict(incident=incident, seen_revision=conflict.seen_revision, changes=conflict.changes)
        for incident, conflict in zip(current, error.conflicts, strict=True)
    ]
    return views.ConflictRefusal(detail=str(error), conflicts=conflicts)


def _told(story: views.Story) -> list[views.Record]:
    """In the log's order, which no step of a clock disturbs."""
    own = [one for one in story.records if one.origin == log_of(story.incident.id)]
    return sorted((one for one in own if one.record["kind"].startswith("incident.")), key=lambda one: one.position)
