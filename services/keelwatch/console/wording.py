"""Incidents in words. A site signs what it likes, so a record of an unexpected shape is worded plainly, not refused."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

import orjson
from sqlalchemy import Connection, select

from keelwatch.core.hold_plain import container_text
from keelwatch.evidence.canonical import Json
from keelwatch.evidence.record import MALFORMED
from keelwatch.report.headline import IncidentDescription, describe_incident, headline
from keelwatch.shore import views
from keelwatch.shore.journal import CONFLICT, SILENT, SUCCEEDED, UNDELIVERED
from keelwatch.store.incidents import log_of
from keelwatch.store.schema import incidents, jumped, records

MISSHAPEN = (*MALFORMED, IndexError, ZeroDivisionError)
_LONGEST_LINE, _MOST_TARGETS = 500, 4
_OF_SHORE = {
    SILENT: ("Silent", "Shore has not heard from the site, and no outage was declared. It cannot report a fire."),
    CONFLICT: ("Log conflict", "The site's log contradicts what shore has countersigned."),
    SUCCEEDED: ("New log", "The site has begun a new log, as after a restore or with a new computer."),
    UNDELIVERED: ("Alerts are not being delivered", "A destination is not taking the alerts about this site."),
}
_FLAGS = {
    "no_ais": "She was followed steadily, and no AIS target lay at her bearing and range.",
    "guard_zone": "She is inside a guard zone.",
    "closing": "Her range is falling while her bearing hardly moves.",
}
_SEVERITY = {
    ("smoke", "warning"): "Smoke alone is a warning. It becomes critical if flames are seen.",
    ("contact", "warning"): "A missing AIS signal alone is a warning.",
    ("contact", "critical"): "A contact that is closing, or is inside a guard zone, is critical.",
    ("fire", "critical"): "Flames are always critical.",
    ("vessel_fire", "critical"): "The flames stand on a vessel, and flames are always critical.",
    ("hold_fire", "critical"): "A fire in a hold is always critical.",
}


def describe_record(record: Json | None) -> IncidentDescription:
    """Describe an `incident.*` record. None stands for one that is missing from the store."""
    if record is None:
        return IncidentDescription("its records are missing", "", "")
    body = record["body"]
    parts = (str(body.get("kind")), "", "")
    with contextlib.suppress(*MISSHAPEN):
        if body["kind"] in _OF_SHORE:
            parts = (_OF_SHORE[body["kind"]][0], "", str(body.get("reason") or ""))
        else:
            parts = describe_incident(record["sensor"], body)
    return IncidentDescription(*(str(part)[:_LONGEST_LINE] for part in parts))


def line(record: Json | None) -> str:
    """Of an `incident.*` record."""
    description = describe_record(record)
    if record is None:
        return description.title
    with contextlib.suppress(*MISSHAPEN):
        if record["body"]["kind"] not in _OF_SHORE:
            return headline(record["kind"], record["sensor"], record["body"])[:_LONGEST_LINE]
    prefix = "Cleared" if record["kind"] == "incident.cleared" else ""
    return ": ".join(filter(None, (prefix, description.title, description.detail)))[:_LONGEST_LINE]


def read_latest_records(connection: Connection, names: Collection[str]) -> dict[str, Json | None]:
    """Return each incident's latest `incident.*` record, by its id."""
    found: dict[str, Json | None] = dict.fromkeys(names)
    for table in (jumped, records):
        latest = (table.c.incident == incidents.c.id) & (table.c.position == incidents.c.position)
        rows = select(incidents.c.id, table.c.origin, table.c.leaf).join(table, latest).where(incidents.c.id.in_(names))
        for name, origin, leaf in connection.execute(rows):
            if origin == log_of(name):
                found[name] = orjson.loads(leaf)
    return found


def latest_lines(connection: Connection, names: Collection[str]) -> dict[str, str]:
    """Each incident's latest `incident.*` record, in words."""
    return {name: line(record) for name, record in read_latest_records(connection, names).items()}


def reasons(incident: views.Incident, told: Sequence[views.Record]) -> list[str]:
    """From the latest record that saw something."""
    said: list[str] = []
    with contextlib.suppress(*MISSHAPEN):
        telling = [one for one in told if one.record["kind"] != "incident.cleared"]
        seen = [one for one in telling if one.record["body"].get("targets") or one.record["body"].get("slot")]
        said.extend(_reasons((seen or telling)[-1]))
    return [*said, *filter(None, [_SEVERITY.get((incident.kind, incident.severity))])]


def _reasons(one: views.Record) -> Iterator[str]:
    body = one.record["body"]
    if body["kind"] in _OF_SHORE:
        yield _OF_SHORE[body["kind"]][1]
    if "disputed" in body:
        yield "The site reported this while its log was in conflict, so shore raised it on the site's word alone."
    if body.get("reason"):
        yield f"The cause given: {body['reason']}."
    for target, position in zip(body.get("targets", ())[:_MOST_TARGETS], one.positions, strict=False):
        yield _seen(target, position, body)
    if body["kind"] in ("fire", "smoke", "vessel_fire") and not body.get("still") and body.get("targets"):
        yield "It kept being seen from frame to frame, which one glint or shadow would not be."
    yield from (_FLAGS[flag] for flag in body.get("flags", ()) if flag in _FLAGS)
    if body.get("slot"):
        yield from _hold(body)


def _seen(target: Json, position: Json, body: Json) -> str:
    left, top, right, bottom = position["box"]
    text = f"{target['label'].capitalize()}: {int(target['confidence'] * 100 + 0.5)}% confidence"
    if body.get("width"):
        text += f", {(right - left) * (bottom - top) / (body['width'] * body['height']):.1%} of the picture"
    sighting = position.get("sighting", {})
    if "range_m" in sighting:
        text += f", about {sighting['range_m']:,} m off"
    if "bearing_deg" in sighting:
        text += f", bearing {sighting['bearing_deg']:03.0f}°"
    return f"{text}."


def _hold(body: Json) -> Iterator[str]:
    (low, high), (likeliest, *others) = body["temperature_interval_c"], body["candidates"]
    if body["rise_k"]:  # a first snapshot has no baseline to rise over
        yield f"The imagers read a local rise of {body['rise_k']} K over the hold's baseline."
    blind = ", which no imager sees" * (body["slot"] in body["bay"]["blind"])
    yield f"The heat fits a fire in slot {body['slot']} best ({likeliest['probability']:.0%}){blind}."
    yield f"The source is at about {body['temperature_c']:.0f} °C ({low} to {high})."
    if others := [f"{one['slot']} ({one['probability']:.0%})" for one in others[:3] if one["probability"] >= 0.01]:
        yield f"It could also be in {', '.join(others)}."
    yield from (f"The stowage plan has {container_text(one)} there." for one in body["containers"])
    yield from (f"Dangerous neighbour in {n['slot']}: {container_text(n)}." for n in body["dangerous_neighbours"])
