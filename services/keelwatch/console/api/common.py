"""What the routes share: the desk, who is asking, and the roles that they need."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import Response

from keelwatch.console import sessions
from keelwatch.console.desk import Desk
from keelwatch.console.guard import has_token
from keelwatch.core.ids import sha256
from keelwatch.shore.access import Principal, bearer
from keelwatch.shore.rest import Who


async def desk_of(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


def cookie_name(desk: Desk) -> str:
    """Browsers share cookies between ports, so each console names its own."""
    return f"keelwatch-{sha256(desk.journal.origin.encode())[:8]}"


def identify(request: Request) -> Principal:
    desk: Desk = request.app.state.desk
    if has_token(request.headers):
        return bearer(desk.database, request.headers["authorization"])
    return sessions.holder(desk.database, request.cookies.get(cookie_name(desk), ""))


async def _operator(who: Who) -> Principal:
    who.require("operator", "admin")
    return who


async def _admin(who: Who) -> Principal:
    who.require("admin")
    return who


TheDesk = Annotated[Desk, Depends(desk_of)]
Operator = Annotated[Principal, Depends(_operator)]
Admin = Annotated[Principal, Depends(_admin)]


class Jpeg(Response):
    media_type = "image/jpeg"


class Svg(Response):
    media_type = "image/svg+xml"


class Mp4(Response):
    media_type = "video/mp4"


class Bytes(Response):
    media_type = "application/octet-stream"
