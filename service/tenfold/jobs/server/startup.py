"""Starting and stopping the service."""

import ipaddress
import logging
import os
import secrets
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import uvicorn
from pydantic import ValidationError

from tenfold.errors import InputError, TenfoldError, bad_setting
from tenfold.jobs.folders import Folders
from tenfold.jobs.job import token_from_environment
from tenfold.jobs.job_store import JobStore
from tenfold.jobs.logs import start_logging
from tenfold.jobs.roots import parse_root
from tenfold.jobs.server.claim import claim
from tenfold.jobs.server.routes import make_app
from tenfold.jobs.server.service import JobService
from tenfold.jobs.server.supervisor import Supervisor
from tenfold.jobs.settings import Settings
from tenfold.runtime.allocation import allocation_to_fill
from tenfold.runtime.startup import check_choice
from tenfold.storage.database import disk_errors
from tenfold.storage.locks import select_local_lock_directory
from tenfold.storage.result_store import store_capacity

_BACKLOG = 2048

log = logging.getLogger(__name__)


def serve(
    *,
    host: str,
    port: int,
    ray: str,
    workers: int | None,
    data_roots: Sequence[str],
    allowed_packages: Sequence[str],
    tls_cert: Path | None,
    tls_key: Path | None,
) -> None:
    """Returns after SIGTERM or Ctrl-C. Unfinished jobs go on when a service next starts.

    Raises TenfoldError if the engine cannot start, as no job would ever run.
    """
    if ray == "auto":
        ray = "slurm" if allocation_to_fill() else "local"
    check_choice(ray, workers)
    if tls_key and not tls_cert:
        raise InputError("--tls-key needs --tls-cert.")
    folders = Folders.made()
    try:
        settings = Settings(
            ray=ray,
            workers=workers,
            data_roots=tuple(map(parse_root, data_roots)),
            allowed_packages=tuple(allowed_packages),
            lock_directory=select_local_lock_directory(folders.root),
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise bad_setting(f"TENFOLD_{first['loc'][0]}".upper(), first["input"]) from None
    store_capacity()  # A wrong setting would fail every job.
    start_logging()
    umask = os.umask(0o077)
    with ExitStack() as stack:
        stack.enter_context(claim(folders, settings.lock_directory))
        listener = stack.enter_context(_listen(host, port))
        private = stack.enter_context(_listen_privately(folders.socket))
        records = stack.enter_context(closing(JobStore(folders, settings.lock_directory)))
        service = JobService(settings, folders, records)

        def stop_server(*_: object) -> None:
            server.should_exit = True

        supervisor = Supervisor(settings, records, umask, on_failure=stop_server)
        service.tidy()
        config = uvicorn.Config(
            make_app(service, supervisor, _token(folders)),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            timeout_graceful_shutdown=5,
            ssl_certfile=tls_cert,
            ssl_keyfile=tls_key,
        )
        try:
            config.load()
        except OSError as error:
            raise InputError(f"Cannot use the TLS certificate {tls_cert}: {error}") from error
        server = uvicorn.Server(config)
        # Uvicorn raises the signal again when it is done, which must not cut the clean-up short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop_server)
        stack.enter_context(supervisor)
        _announce(folders, host, listener, secure=tls_cert is not None)
        server.run([listener, *private])
        log.info("Stopping. Unfinished jobs will go on at the next start.")
    if supervisor.failure_message:
        raise TenfoldError(f"The service cannot run jobs. {supervisor.failure_message}")


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise TenfoldError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _listen_privately(path: Path) -> Iterator[list[socket.socket]]:
    """Gives no listener on a file system that cannot hold a Unix socket."""
    with socket.socket(socket.AF_UNIX) as listener:
        listeners = []
        try:
            path.unlink(missing_ok=True)
            listener.bind(str(path))
            listener.listen(_BACKLOG)
            listeners.append(listener)
        except OSError as error:
            log.warning(
                "Cannot listen on %s: %s. Clients need --server and TENFOLD_TOKEN.", path, error
            )
        try:
            yield listeners
        finally:
            path.unlink(missing_ok=True)


def _token(folders: Folders) -> str:
    if token := token_from_environment():
        return token
    with disk_errors(folders.root):
        if not folders.token.exists() or not folders.token.read_text().strip():
            folders.token.write_text(secrets.token_urlsafe(32))
        log.info("The token is in %s.", folders.token)
        return folders.token.read_text().strip()


def _announce(folders: Folders, host: str, listener: socket.socket, secure: bool) -> None:
    bound, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(bound)
    if address.is_unspecified:
        host = "127.0.0.1" if address.version == 4 else "::1"
    url = f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
    with disk_errors(folders.root):
        folders.address.write_text(url)
    log.info("Serving at %s. Open it in a browser to watch the jobs.", url)
    if not address.is_loopback and not secure:
        log.warning("Listening on %s without TLS: the token and data travel in the clear.", bound)
