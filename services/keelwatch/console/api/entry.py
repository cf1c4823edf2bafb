"""Signing in and out. These are the only routes that a stranger may use."""

import secrets
from typing import Literal
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from keelwatch.console import accounts, sessions, shapes
from keelwatch.console.api.common import TheDesk, cookie_name
from keelwatch.console.desk import Desk
from keelwatch.console.oidc import CALLBACK, Provider
from keelwatch.core.errors import KeelwatchError
from keelwatch.shore.access import NotFound
from keelwatch.shore.rest import REFUSALS, Who, api_router

_SIGN_ON_S = 600
public = APIRouter(tags=["signing in"], responses=REFUSALS)
router = api_router("signing in")


@public.get("/auth/ways")
def ways_in(desk: TheDesk) -> shapes.Ways:
    return shapes.Ways(single_sign_on=desk.settings.oidc.label if desk.settings.oidc else None)


@public.post("/auth/sign-in", status_code=204)
def sign_in(desk: TheDesk, given: shapes.Credentials, request: Request, response: Response) -> None:
    _keep(desk, request, response, accounts.sign_in(desk, given.name, given.password, _address(request)))


@public.post("/auth/sign-out", status_code=204)
def sign_out(desk: TheDesk, request: Request, response: Response) -> None:
    if secret := request.cookies.get(cookie_name(desk)):
        sessions.end(desk.database, secret)
    response.delete_cookie(cookie_name(desk))


@public.post("/auth/link")
def read_link(desk: TheDesk, given: shapes.LinkKey) -> shapes.Invited:
    return shapes.Invited(name=accounts.invited_name(desk, given.key))


@public.post("/auth/welcome", status_code=204)
def accept_link(desk: TheDesk, given: shapes.Welcome, request: Request, response: Response) -> None:
    _keep(desk, request, response, accounts.accept_link(desk, given.key, given.name, given.password))


@public.get("/auth/oidc", include_in_schema=False)
def begin_sign_on(desk: TheDesk, request: Request) -> Response:
    secret = secrets.token_urlsafe(32)
    try:
        response = RedirectResponse(_provider(request).sign_in_url(secret), 303)
    except KeelwatchError as error:
        return _turned_away(error)
    _set_cookie(desk, request, response, f"{cookie_name(desk)}-oidc", secret, _SIGN_ON_S, "lax")
    return response


@public.get(CALLBACK, include_in_schema=False)
def finish_sign_on(desk: TheDesk, request: Request, state: str = "", code: str = "") -> Response:
    try:
        who, subject = _provider(request).identify(request.cookies.get(f"{cookie_name(desk)}-oidc", ""), state, code)
    except KeelwatchError as error:
        return _turned_away(error)
    response = RedirectResponse("/#/", 303)
    with desk.journal.transaction() as connection:
        _keep(desk, request, response, sessions.begin(desk, connection, who, subject=subject))
    response.delete_cookie(f"{cookie_name(desk)}-oidc")
    return response


@router.get("/me")
def me(who: Who, desk: TheDesk) -> shapes.Me:
    return shapes.Me(**shapes.Person.fields_of(who), aboard=desk.aboard, stale_s=desk.settings.stale_s)


@router.post("/me/password", status_code=204)
def change_password(who: Who, desk: TheDesk, given: shapes.NewPassword, request: Request, response: Response) -> None:
    _keep(desk, request, response, accounts.change_password(desk, who, given.old, given.new, _address(request)))


def _provider(request: Request) -> Provider:
    provider: Provider | None = request.app.state.provider
    if not provider:
        raise NotFound("single sign-on is not set up")
    return provider


def _turned_away(error: KeelwatchError) -> Response:
    """By name, so that a link cannot put words of its own on the page."""
    return RedirectResponse(f"/#/?refused={quote(type(error).__name__)}", 303)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _keep(desk: Desk, request: Request, response: Response, secret: str) -> None:
    _set_cookie(desk, request, response, cookie_name(desk), secret, desk.settings.session_hours * 3600, "strict")


def _set_cookie(
    desk: Desk,
    request: Request,
    response: Response,
    name: str,
    value: str,
    for_s: float,
    site: Literal["lax", "strict"],
) -> None:
    secure = request.url.scheme == "https" or request.headers.get("origin", desk.url).startswith("https:")
    response.set_cookie(name, value, round(for_s), secure=secure, httponly=True, samesite=site)
