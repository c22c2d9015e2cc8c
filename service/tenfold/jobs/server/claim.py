"""Seeing that a state folder has one service, even where hosts share it but not their locks."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tenfold.errors import TenfoldError
from tenfold.jobs.folders import Folders
from tenfold.storage.database import disk_errors

_BEAT_SECONDS = 1
_SILENT_SECONDS = 5
"""After so long without a heartbeat, another host's service counts as dead."""


@contextmanager
def claim(folders: Folders, lock_directory: Path | None) -> Iterator[None]:
    """Raises TenfoldError if another service is running."""
    lock = FileLock((lock_directory or folders.root) / "server.lock", timeout=1)
    with disk_errors(folders.root), suppress(Timeout):
        lock.acquire()
    if not lock.is_locked:
        raise _refusal(folders)
    try:
        # A service on this host has another lock_directory if it has another TMPDIR.
        if (folders.other_host() or lock_directory) and _is_beating(folders.heartbeat):
            raise _refusal(folders)
        with _beating(folders.heartbeat):
            yield
    finally:
        lock.release()


def _refusal(folders: Folders) -> TenfoldError:
    where = f", on the host {host}" if (host := folders.other_host()) else ""
    return TenfoldError(
        f"Another service is running on {folders.root.parent}{where}. Use that one, or set "
        "TENFOLD_HOME to another folder."
    )


def _is_beating(path: Path) -> bool:
    """By watching it change, as two hosts' clocks may differ."""
    with suppress(FileNotFoundError):
        first = path.read_text()
        for _ in range(_SILENT_SECONDS):
            time.sleep(1)
            if path.read_text() != first:
                return True
    return False


@contextmanager
def _beating(path: Path) -> Iterator[None]:
    stopping = threading.Event()

    def beat() -> None:
        # In place, so that it goes on even on a full disk.
        with suppress(OSError), path.open("r+") as file:
            file.write(f"{socket.gethostname()} {time.time():.1f}\n")

    def keep_beating() -> None:
        while not stopping.wait(_BEAT_SECONDS):
            beat()

    with disk_errors(path.parent):
        path.write_text("")
    beat()
    thread = threading.Thread(target=keep_beating, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
        path.unlink(missing_ok=True)
