"""Live events. They come from the database, so any replica serves them, and a client that reconnects misses none."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from keelwatch.console.api.common import TheDesk, identify
from keelwatch.console.desk import Desk
from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import KeelwatchError
from keelwatch.shore import views
from keelwatch.shore.rest import Who, api_router

_LOOK_EVERY_S, _BEAT_EVERY_S = 0.3, 2
_STREAM = "text/event-stream"
router = api_router("events")


@router.get("/events", response_class=StreamingResponse, responses={200: {"content": {_STREAM: {}}}})
def events(
    _: Who,
    desk: TheDesk,
    request: Request,
    last_event_id: Annotated[int | None, Header(ge=0, le=2**53)] = None,
    for_s: Annotated[float, Query(ge=0, le=86400, description="The stream ends after this long.")] = 86400,
) -> StreamingResponse:
    """Server-sent events: `incident` with each one that changed, and `beat` with the server's time every 2 s."""
    latest = desk.archive.last_change()
    after = latest if last_event_id is None else min(last_event_id, latest)
    stream = _stream(desk, request, after, time.monotonic() + for_s)
    return StreamingResponse(stream, media_type=_STREAM, headers={"x-accel-buffering": "no"})


async def _stream(desk: Desk, request: Request, after: int, until: float) -> AsyncIterator[str]:
    yield "retry: 1000\n\n"
    beat_at = 0.0
    while True:
        try:
            changed, after = await run_in_threadpool(_news, desk, request, after)
        except KeelwatchError:  # signed out, or the store is down: either way the beats must stop
            return
        for incident in changed:
            yield f"event: incident\nid: {incident.change}\ndata: {incident.model_dump_json()}\n\n"
        if time.monotonic() >= beat_at:
            beat_at = time.monotonic() + _BEAT_EVERY_S
            yield f'event: beat\nid: {after}\ndata: {{"now":"{utc_text(now_us())}"}}\n\n'
        if time.monotonic() >= until or request.app.state.health.stopping.is_set():
            return
        await asyncio.sleep(_LOOK_EVERY_S)


def _news(desk: Desk, request: Request, after: int) -> tuple[list[views.Incident], int]:
    who, latest = identify(request), desk.archive.last_change()
    changed = desk.archive.changes(who, after) if latest > after else []
    reached = changed[-1].change if changed else after
    return changed, reached if len(changed) == views.MAX_PAGE else max(reached, latest)
