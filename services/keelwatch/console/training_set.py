"""Operators' verdicts as a COCO set for `keelwatch model train`."""

import contextlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from keelwatch.console.wording import MISSHAPEN
from keelwatch.core.errors import InputError
from keelwatch.core.ids import sha256
from keelwatch.core.picture import encoded
from keelwatch.ingest.stills import decode_still
from keelwatch.shore import views
from keelwatch.shore.access import NotFound, Principal
from keelwatch.shore.archive import Archive
from keelwatch.store.incidents import log_of

_LABELS = ("fire", "smoke")
_KINDS = ["fire", "smoke", "vessel_fire"]
"""Not contacts: their records box one vessel, and would teach that the others in the picture are none."""
_MOST_OF_AN_INCIDENT, MOST_PICTURES = 5, 5000


def write_training_set(archive: Archive, who: Principal, query: views.IncidentQuery, out: Path) -> None:
    images: list[dict[str, Any]] = []
    notes: list[dict[str, Any]] = []
    with zipfile.ZipFile(out, "x") as packed:
        for incident in _judged(archive, who, query):
            for digest, record in list(_pictures(archive.story(who, incident.id)))[:_MOST_OF_AN_INCIDENT]:
                with contextlib.suppress(NotFound, InputError, *MISSHAPEN):
                    with archive.evidence(who, incident.site, digest) as file:
                        content = file.read()
                    pixels, number = decode_still(content), len(images) + 1
                    height, width = pixels.shape[:2]
                    boxes = _boxes(record, width) if incident.verdict == "real" else []
                    # Named as frames of one video, so that the trainer keeps them on one side of its split.
                    name = f"{sha256(incident.id.encode())[:16]}@{number}ms.jpg"
                    packed.writestr(name, content if content.startswith(b"\xff\xd8") else encoded(pixels, ".jpg"))
                    about = {"incident": incident.id, "verdict": incident.verdict}
                    images.append({"id": number, "file_name": name, "width": width, "height": height} | about)
                    notes += [box | {"image_id": number, "id": n} for n, box in enumerate(boxes, len(notes) + 1)]
            if len(images) >= MOST_PICTURES:
                break
        if not images:
            raise NotFound("no fire or smoke incident with a picture has been closed with a verdict yet")
        coco = {
            "info": {"description": "The boxes are model-labelled; operators judged each incident real or false."},
            "categories": [{"id": number, "name": label} for number, label in enumerate(_LABELS, 1)],
        }
        packed.writestr("labels.json", orjson.dumps(coco | {"images": images, "annotations": notes}))


def _judged(archive: Archive, who: Principal, query: views.IncidentQuery) -> Iterator[views.Incident]:
    cursor: str | None = ""
    while cursor is not None:
        page = archive.incidents(who, query.model_copy(update={"kind": _KINDS, "state": ["closed"], "cursor": cursor}))
        yield from page.incidents
        cursor = page.next


def _pictures(story: views.Story) -> Iterator[tuple[str, views.Record]]:
    """Those of the records that the author of the verdict was shown. It says nothing of later ones."""
    verdicts = [one for one in story.records if one.record["body"].get("action") == "close"]
    verdicts = [one for one in verdicts if one.record["kind"] == "action"]
    if not verdicts:
        return
    judged = {one.record["id"]: one for one in _select_shown(story, max(verdicts, key=lambda one: one.position))}
    for media in story.media:
        if not media.clip and media.state == "here" and (shown := judged.get(media.record)) and shown.positions:
            yield media.digest, shown


def _select_shown(story: views.Story, verdict: views.Record) -> list[views.Record]:
    """By their positions in the site's log, since its clock and shore's may differ."""
    shown_position = verdict.record["body"].get("shown")
    if shown_position is None:  # a verdict from before schema 0005, for which there are only the times
        return story.records[: story.records.index(verdict)]
    site_log = log_of(story.incident.id)
    return [one for one in story.records if one.origin == site_log and one.position <= shown_position]


def _boxes(record: views.Record, width: int) -> list[dict[str, Any]]:
    body, boxes = record.record["body"], []
    for target, position in zip(body["targets"], record.positions, strict=True):
        if target["label"] in _LABELS:
            left, top, right, bottom = (side * width / body.get("width", width) for side in position["box"])
            box = {"bbox": [left, top, right - left, bottom - top], "area": (right - left) * (bottom - top)}
            boxes.append(box | {"category_id": _LABELS.index(target["label"]) + 1, "iscrowd": 0})
    return boxes
