"""What is checked before any of a request's body is read."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tenfold.jobs.job import VERSION_HEADER, mismatch
from tenfold.jobs.server.pages.sessions import is_secret
from tenfold.jobs.settings import MAX_REQUEST_BYTES
from tenfold.version import __version__

_OPEN_PATHS = ("/health", "/docs", "/openapi.json")
_PAGE_PATHS = re.compile("/(|sign-in|sign-out|jobs/.*|static/.*)")
_MOST_FORM_BYTES = 2**14


class AuthMiddleware:
    """The interface takes the token alone, and the pages a cookie alone, which they check."""

    def __init__(self, interface: ASGIApp, pages: ASGIApp, token: str) -> None:
        self._interface = interface
        self._pages = pages
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_version(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[VERSION_HEADER] = __version__
            await send(message)

        path, headers = scope["path"], Headers(scope=scope)
        if _PAGE_PATHS.fullmatch(path):
            app, refusal = self._pages, _form_refusal(headers)
        else:
            app, refusal = self._interface, self._refusal(path, headers)
        if refusal:
            status, detail = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            app = JSONResponse({"detail": detail}, status, challenge)
        await app(scope, receive, send_with_version)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        if path in _OPEN_PATHS:
            return None
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not is_secret(token, self._token):
            return 401, "The token is missing or wrong. Set TENFOLD_TOKEN to the service's."
        if reason := mismatch(headers.get(VERSION_HEADER, __version__), __version__):
            return 426, reason
        if "Transfer-Encoding" in headers:
            return 411, "A request with a body needs a Content-Length."
        size = int(headers.get("Content-Length", 0))
        if size > MAX_REQUEST_BYTES and not path.startswith("/v1/uploads/"):
            return 413, (
                f"The plan and its list of files take {size / 1e6:.3g} MB, "
                f"and the service takes {MAX_REQUEST_BYTES / 1e6:g} MB."
            )
        return None


def _form_refusal(headers: Headers) -> tuple[int, str] | None:
    if "Transfer-Encoding" in headers or int(headers.get("Content-Length", 0)) > _MOST_FORM_BYTES:
        return 413, "That is too large for a form."
    return None
