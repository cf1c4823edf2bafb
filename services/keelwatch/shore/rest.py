"""Audit queries over REST. Another part of the product may add routes, and other ways to sign in."""

import logging
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response, StreamingResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from keelwatch.core.errors import KeelwatchError, StoreError
from keelwatch.core.health import Health
from keelwatch.core.settings_types import is_loopback
from keelwatch.evidence.record import microseconds
from keelwatch.shore import views
from keelwatch.shore.access import Busy, Forbidden, NotFound, Principal, Turns, Unauthenticated, bearer
from keelwatch.shore.archive import Archive
from keelwatch.shore.spreadsheet import csv_chunks
from keelwatch.store.export import Selection

_STATUS: dict[type, int] = {Unauthenticated: 401, Forbidden: 403, NotFound: 404, Busy: 429, StoreError: 503}
MAX_BODY_BYTES = 2**17
EXPORTS = Turns(4, 10, "exports")
_CHUNK, _MOST_FAULTS = 2**20, 10
_REFUSAL = {"application/json": {"schema": views.Refusal.model_json_schema()}}
REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"description": "Refused, with the reason", "content": _REFUSAL}}
log = logging.getLogger(__name__)


class Zip(StreamingResponse):
    media_type = "application/zip"


async def archive_of(request: Request) -> Archive:
    archive: Archive = request.app.state.archive
    return archive


def principal(request: Request) -> Principal:
    who: Principal = request.app.state.identify(request)
    return who


def _by_token(request: Request) -> Principal:
    return bearer(request.app.state.archive.database, request.headers.get("authorization", ""))


def api_router(tag: str) -> APIRouter:
    """Each of its routes refuses a stranger, whether or not it asks who is calling."""
    known = [Depends(HTTPBearer(auto_error=False)), Depends(principal)]
    return APIRouter(prefix="/api/v1", tags=[tag], dependencies=known, responses=REFUSALS)


Who = Annotated[Principal, Depends(principal)]
Store = Annotated[Archive, Depends(archive_of)]
audit = api_router("audit")


@audit.get("/sites")
def list_sites(who: Who, archive: Store) -> list[views.Site]:
    return archive.sites(who)


@audit.get("/incidents")
def list_incidents(who: Who, archive: Store, query: Annotated[views.IncidentQuery, Query()]) -> views.IncidentPage:
    """Newest first."""
    return archive.incidents(who, query)


@audit.get("/records")
def list_records(who: Who, archive: Store, query: Annotated[views.RecordQuery, Query()]) -> views.RecordPage:
    """Newest first."""
    return archive.records(who, query)


@audit.get("/records.csv", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
def records_as_csv(who: Who, archive: Store, query: Annotated[views.RecordQuery, Query()]) -> Response:
    """Every page at once. A listing proves nothing: for that, take a bundle."""
    chunks = csv_chunks(archive.all_records(who, query))
    first = next(chunks)  # a refusal must come before the reply has begun
    headers = attachment("records.csv")
    return StreamingResponse(chain([first], chunks), media_type="text/csv; charset=utf-8", headers=headers)


@audit.get("/bundle.zip", response_class=Zip)
def bundle(who: Who, archive: Store, query: Annotated[views.BundleQuery, Query()]) -> Response:
    """For `keelwatch log verify`."""
    return download("bundle.zip", lambda out: archive.bundle(who, out, query.site, selection_of(query)))


def selection_of(query: views.BundleQuery) -> Selection:
    since_us, until_us = (microseconds(moment) if moment else None for moment in (query.since, query.until))
    return Selection(query.incident, since_us, until_us, query.withhold_positions)


def attachment(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}


def download(name: str, write: Callable[[Path], object]) -> Response:
    """The file has no name on disk by the time that it is sent, so a download that breaks off leaves nothing."""
    with EXPORTS, tempfile.TemporaryDirectory(prefix="keelwatch-") as scratch:
        write(path := Path(scratch, name))
        file, size = path.open("rb"), path.stat().st_size

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(_CHUNK), b"")

    return Zip(chunks(), headers=attachment(name) | {"content-length": str(size)})


def create_app(archive: Archive, health: Health) -> FastAPI:
    # The interactive documentation is off: it loads its scripts from another host.
    app = FastAPI(
        title="Keelwatch",
        version="1",
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
    )
    app.state.archive, app.state.health, app.state.identify = archive, health, _by_token
    app.include_router(audit)
    app.add_exception_handler(KeelwatchError, _refusal)
    app.exception_handler(RequestValidationError)(_malformed)
    for path, check in (("/healthz", health.stuck), ("/readyz", health.problems)):
        app.add_api_route(path, _probe(check), include_in_schema=False)
    app.add_api_route("/metrics", _metrics, include_in_schema=False)
    return app


def _probe(check: Callable[[], dict[str, str]]) -> Callable[[], Awaitable[Response]]:
    async def probe() -> Response:  # not in a thread, of which slow queries may leave none
        failing = sorted(check())
        return JSONResponse({"failing": failing}, 503 if failing else 200)

    return probe


def _metrics(request: Request) -> Response:
    """Open to this machine alone. From elsewhere it takes a token for every fleet."""
    direct = not {"forwarded", "x-forwarded-for"} & set(request.headers)
    if not (direct and request.client and is_loopback(f"{request.client.host}:0")) and principal(request).fleets:
        raise Forbidden("the metrics are about every fleet")
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def _malformed(_: Request, error: RequestValidationError) -> Response:
    """Without the values, among which may be a password."""
    faults = (
        f"{'.'.join(map(str, fault['loc'][1:])) or 'body'}: {fault['msg']}" for fault in error.errors()[:_MOST_FAULTS]
    )
    return JSONResponse({"detail": "; ".join(faults).encode(errors="replace").decode()}, 422)


def _refusal(_: Request, error: Exception) -> Response:
    status = _STATUS.get(type(error), 400)
    if isinstance(error, StoreError):
        log.warning("%s", error)
    detail = "the store is not available just now" if isinstance(error, StoreError) else str(error)
    return JSONResponse({"detail": detail}, status, {"www-authenticate": "Bearer"} if status == 401 else None)
