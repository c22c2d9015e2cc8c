"""Who has signed in. A browser holds a random cookie, and never the token."""

import hmac
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

SESSION_SECONDS = 7 * 24 * 3600
_MOST_SESSIONS = 1000


@dataclass(frozen=True)
class Session:
    csrf_token: str = field(default_factory=secrets.token_urlsafe)
    expires: float = field(default_factory=lambda: time.time() + SESSION_SECONDS)


class Sessions:
    """They are kept in memory, so a restart signs everyone out."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}

    def of(self, request: Request) -> Session | None:
        session = self._sessions.get(request.cookies.get(_cookie_name(request), ""))
        return session if session and time.time() < session.expires else None

    def start(self, request: Request, response: Response) -> None:
        if len(self._sessions) >= _MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        cookie = secrets.token_urlsafe()
        self._sessions[cookie] = Session()
        # A proxy in front may have ended the TLS.
        secure = request.headers.get("Origin", str(request.url)).startswith("https:")
        # SameSite is Lax. With Strict, a link in a message would always lead to the sign-in form.
        response.set_cookie(
            _cookie_name(request), cookie, SESSION_SECONDS, secure=secure, httponly=True
        )

    def end(self, request: Request, response: Response) -> None:
        self._sessions.pop(request.cookies.get(_cookie_name(request), ""), None)
        response.delete_cookie(_cookie_name(request))


def is_same_origin(request: Request) -> bool:
    """To a cookie, another port of this host is the same site. A browser says where a form was."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    origin = request.headers.get("Origin")
    return origin is None or urlsplit(origin).netloc == request.headers.get("Host")


def is_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _cookie_name(request: Request) -> str:
    """Browsers do not tell ports apart, and two tunnels may lead to two services."""
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"tenfold{port if port.isascii() and port.isdecimal() else ''}"
