"""A client's line to the service: where it is, the token, and what its failures mean."""

import os
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from tenfold.errors import InputError, TenfoldError
from tenfold.jobs.folders import Folders
from tenfold.jobs.job import DEFAULT_PORT, VERSION_HEADER, token_from_environment
from tenfold.strict_json import encode_nonfinite
from tenfold.version import __version__

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_USERS_MISTAKES = (404, 409, 413, 422)
_UPLOADS_MISSING = 424


class UnreachableError(TenfoldError):
    """No answer came. The request may or may not have taken effect."""


class Connection:
    """Any user can listen on a free port. So the stored token never goes to one: this user's own
    service is reached through its Unix socket.
    """

    def __init__(self, server: str | None, token: str | None) -> None:
        folders = Folders.found()
        local = _text(folders.address)
        server = server or os.environ.get("TENFOLD_SERVER")
        token = token or token_from_environment()
        url = _parse(server or local or f"127.0.0.1:{DEFAULT_PORT}")
        self.url = str(url).rstrip("/")
        if server:  # With a token, even our own service's port may be a tunnel's.
            own = not token and local is not None and _same_address(url, _parse(local))
        else:
            own = not token or local is not None
        # Loading certificates takes longer than a request. SSL_CERT_FILE adds a private one.
        trust = _trust() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        transport = None
        self._place = self.url
        if own:
            token = token or _text(folders.token)
            self._place = str(folders.socket)
            transport = httpx.HTTPTransport(verify=trust, uds=self._place)
            if host := folders.other_host():
                self._place += f", which is for clients on the host {host}"
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={VERSION_HEADER: __version__}
                | ({"Authorization": f"Bearer {token}"} if token else {}),
                timeout=httpx.Timeout(120, connect=10),
                verify=trust,
                transport=transport,
                trust_env=not (own or url.host in _LOOPBACK or self.url == local),
            )
        except ValueError as error:
            raise InputError(
                "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY must start http://, https://, "
                "socks5:// or socks5h://. Correct it, or unset it."
            ) from error

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self.stream(method, path, **options) as response:
            response.read()
            return response

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        if "json" in options:
            options["json"] = encode_nonfinite(options["json"])
        try:
            with self._http.stream(method, f"/v1/{path}", **options) as response:
                self._check(response)
                yield response
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise TenfoldError(
                    f"The certificate of {self.url} is not trusted: {error}. If it is a private "
                    "one, name its file in SSL_CERT_FILE."
                ) from error
            raise UnreachableError(
                f"No answer from the service at {self._place}: {str(error).rstrip('.')}. Start one "
                "with `tenfold serve`, or name another with --server or TENFOLD_SERVER, and give "
                "its token in TENFOLD_TOKEN."
            ) from error

    def _check(self, response: httpx.Response) -> None:
        status = response.status_code
        if VERSION_HEADER not in response.headers:
            kind = UnreachableError if status in (502, 503, 504) else TenfoldError
            raise kind(f"The answer from {self.url} (HTTP {status}) is not from a tenfold service.")
        if response.is_success or status == _UPLOADS_MISSING:
            return
        response.read()
        if response.headers.get("Content-Type") != "application/json":
            raise TenfoldError(f"The service failed with HTTP {status}. Its log has the cause.")
        raise (InputError if status in _USERS_MISTAKES else TenfoldError)(response.json()["detail"])


def persist[Result](
    attempt: Callable[[], Result], seconds: float, on_outage: Callable[[str], None] | None = None
) -> Result:
    """Tries for so long after the service first fails to answer."""
    pause, waited = 0.1, 0.0
    while True:
        started = time.monotonic()
        try:
            return attempt()
        except UnreachableError:
            if waited >= seconds:
                raise
            if on_outage and not waited:
                on_outage("The service does not answer. Waiting for it to come back.")
        time.sleep(pause)
        # One long attempt, or a laptop's sleep, must not use up all the patience.
        waited += min(time.monotonic() - started, 10)
        pause = min(2 * pause, 2)


def _parse(server: str) -> httpx.URL:
    try:
        url = httpx.URL(server if "://" in server else f"http://{server}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 2**16:
        raise InputError(
            f"The server {server!r} is not a URL, such as https://host:{DEFAULT_PORT}."
        )
    return url


def _same_address(first: httpx.URL, second: httpx.URL) -> bool:
    same_host = first.host == second.host or {first.host, second.host} <= set(_LOOPBACK)
    return same_host and (first.scheme, first.port) == (second.scheme, second.port)


def _trust() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise InputError(f"Cannot read the certificates in SSL_CERT_FILE: {error}") from error


def _text(path: Path) -> str | None:
    try:
        return path.read_text().strip()
    except OSError:
        return None
