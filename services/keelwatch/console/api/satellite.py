"""Satellite scenes."""

import tempfile
from pathlib import Path
from typing import Annotated

import anyio
from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response
from starlette.requests import ClientDisconnect

from keelwatch.console import media, shapes
from keelwatch.console.api.common import Bytes, Jpeg, Operator, TheDesk
from keelwatch.console.scene_export import format_ships_csv, format_ships_geojson
from keelwatch.console.scenes import UPLOADED, SceneRecord, Scenes
from keelwatch.core.errors import InputError, StoreError
from keelwatch.shore import views
from keelwatch.shore.access import Forbidden, NotFound, plain_name
from keelwatch.shore.rest import Who, api_router, attachment
from keelwatch.shore.sites import DEFAULT_FLEET

_FILE = {"requestBody": {"content": {Bytes.media_type: {"schema": {"type": "string", "format": "binary"}}}}}
_UNLIMITED = 2**63
"""The limit is a setting, and `_receive` keeps it."""
_MAX_IMAGE_SIDE = 4096
router = api_router("satellite")


class CsvResponse(Response):
    media_type = "text/csv"


class GeoJsonResponse(JSONResponse):
    media_type = "application/geo+json"


async def _scenes(request: Request) -> Scenes:
    scenes: Scenes = request.app.state.scenes
    return scenes


Searcher = Annotated[Scenes, Depends(_scenes)]


@router.get("/scenes")
def list_scenes(who: Who, scenes: Searcher) -> list[shapes.Scene]:
    """The latest hundred."""
    return scenes.listed(who)


@router.post("/scenes", status_code=202, openapi_extra=_FILE, max_body_size=_UNLIMITED)
async def upload_scene(
    who: Operator, desk: TheDesk, scenes: Searcher, request: Request, name: views.Word, fleet: views.Word = ""
) -> shapes.SceneInFull:
    """The body is the file: GeoTIFF, JPEG 2000 or a plain picture. Those who see `fleet` see the scene."""
    name, fleet = plain_name(name[-100:], "a scene's name"), fleet.strip() or min(who.fleets or [DEFAULT_FLEET])
    if not who.sees(fleet):
        raise Forbidden(f"the fleet {fleet} is not yours")
    scenes.reserve()
    folder = Path(tempfile.mkdtemp(prefix="keelwatch-"))
    try:
        await _receive(request, folder / UPLOADED, desk.settings.scene_mib)
        return await run_in_threadpool(scenes.take, who, name, fleet, folder)
    except BaseException:
        scenes.discard(folder)
        raise


@router.get("/scenes/{scene}")
def read_scene(who: Who, scenes: Searcher, scene: views.Word) -> shapes.SceneInFull:
    return scenes.one(who, scene)


@router.get("/scenes/{scene}/picture.jpg", response_class=Jpeg)
def scene_picture(who: Who, desk: TheDesk, scenes: Searcher, scene: views.Word) -> Jpeg:
    findings = scenes.get_findings(who, scene)
    if not desk.blobs.size(findings.picture):
        raise NotFound("the scene has no picture")
    with desk.blobs.open(findings.picture) as file:
        return Jpeg(media.shown_picture(file.read(), side=_MAX_IMAGE_SIDE))


@router.get("/scenes/{scene}/record")
def get_scene_record(who: Who, scenes: Searcher, scene: views.Word) -> SceneRecord:
    """The signed record of the search."""
    return scenes.get_record(who, scene)


@router.get("/scenes/{scene}/ships.csv", response_class=CsvResponse)
def export_ships_csv(who: Who, scenes: Searcher, scene: views.Word) -> CsvResponse:
    """One row for each ship. The position is empty if the scene is not georeferenced."""
    return CsvResponse(format_ships_csv(scenes.get_findings(who, scene)), headers=attachment("ships.csv"))


@router.get("/scenes/{scene}/ships.geojson", response_class=GeoJsonResponse, response_model=dict[str, object])
def export_ships_geojson(who: Who, scenes: Searcher, scene: views.Word) -> GeoJsonResponse:
    """One point for each ship. The geometry is null if the scene is not georeferenced."""
    return GeoJsonResponse(format_ships_geojson(scenes.get_findings(who, scene)), headers=attachment("ships.geojson"))


async def _receive(request: Request, path: Path, most_mib: int) -> None:
    size, too_large = 0, HTTPException(413, f"a scene may take {most_mib:,} MiB")
    if int(request.headers.get("content-length", 0)) > most_mib << 20:
        raise too_large
    try:
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > most_mib << 20:
                    raise too_large
                await file.write(chunk)
    except ClientDisconnect:
        raise InputError("the upload broke off") from None
    except OSError as error:
        raise StoreError(f"a scene cannot be written to {path.parent}: {error.strerror}") from error
    if not size:
        raise InputError("the file is empty")
