"""What every request and reply passes: no forged request, and pages that run only our own scripts."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OWN_PAGE = "x-keelwatch"
"""A header that our pages send. Another site's page cannot, as no cross-origin request is ever allowed."""
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["method"] not in ("GET", "HEAD") and _may_be_forged(Headers(scope=scope)):
            refusal = JSONResponse({"detail": "this request did not come from the console, and has no API token"}, 403)
            return await refusal(scope, receive, send_guarded)
        return await self._app(scope, receive, send_guarded)


def has_token(headers: Headers) -> bool:
    """Basic authentication does not count: a browser adds it by itself for a proxy that asked."""
    return headers.get("authorization", "").lower().startswith("bearer ")


def _may_be_forged(headers: Headers) -> bool:
    elsewhere = headers.get("sec-fetch-site", "same-origin") != "same-origin"
    from_a_browser = any(name in headers for name in ("cookie", "origin", "sec-fetch-site"))
    return elsewhere or (from_a_browser and not (OWN_PAGE in headers or has_token(headers)))
