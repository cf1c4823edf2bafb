"""The record that answers an incident's request for a picture or clip."""

import orjson

from keelwatch.core.ids import EVENTS_A_STEP, record_id
from keelwatch.core.messages_pb2 import Event

GONE = "the frame was no longer held"


def answer(request: Event, digest: str | None, media: str = "picture", **facts: object) -> Event:
    at, asked = request.at, orjson.loads(request.body_json)
    body = {name: asked[name] for name in ("time_s", "settings", "model")} | {"media": media} | facts
    return Event(
        at=at,
        sequence=request.sequence + (EVENTS_A_STEP // 2 if media == "clip" else 0),
        kind="evidence.stored",
        incident=request.incident,
        previous=record_id(at.origin, at.sensor, at.epoch, request.sequence, request.kind),
        evidence=[digest] if digest else [],
        body_json=orjson.dumps(body if digest else {"unavailable": GONE} | body),
    )
