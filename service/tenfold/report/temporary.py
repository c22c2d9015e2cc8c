"""The directory of a report that was given no `out`. It holds training rows, so it is removed."""

import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

import psutil

from tenfold.machine import host_tag


class TemporaryReportDirectory:
    """A private directory that is removed when this object is collected, or at exit."""

    def __init__(self) -> None:
        prefix = f"tenfold-report-{host_tag()}-"
        _remove_orphans(prefix)
        parent = tempfile.mkdtemp(prefix=f"{prefix}{os.getpid()}-")
        # A report is staged beside its destination, so the parent is the private directory.
        self.path = os.fspath(Path(parent, "report"))
        weakref.finalize(self, _remove_directory, parent, os.getpid())


def _remove_directory(directory: str, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked child inherits the finalizer.
        shutil.rmtree(directory, ignore_errors=True)


def _remove_orphans(prefix: str) -> None:
    """Remove this user's directories that start with `prefix` and whose process was killed."""
    for directory in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with suppress(OSError, ValueError):
            owner_pid = int(directory.name.removeprefix(prefix).partition("-")[0])
            if directory.lstat().st_uid == os.geteuid() and not psutil.pid_exists(owner_pid):
                shutil.rmtree(directory)
