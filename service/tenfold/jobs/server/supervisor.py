"""Keeps one driver alive. Ray ends its driver without warning when the head dies."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from tenfold.jobs.job_store import JobStore
from tenfold.jobs.logs import copy_to_log
from tenfold.jobs.settings import Settings
from tenfold.storage.database import DiskError

_STOP_SECONDS = 15
_MAX_FAILED_STARTS = 3
"""The limit on consecutive drivers that exit before the engine is ready, with no job active."""

log = logging.getLogger(__name__)


class Supervisor:
    """The driver writes lines to a socket: `ready` once its engine is, `failed` with an error
    message if the engine cannot start, and `busy` with the ids of the jobs that it works on. It
    stops when the other end closes, as it also does if this process is killed.
    """

    def __init__(
        self, settings: Settings, records: JobStore, umask: int, on_failure: Callable[[], None]
    ) -> None:
        """`on_failure` is called once `failure_message` is set. No further driver is started."""
        self.ready, self.restarts = False, 0
        self.failure_message: str | None = None
        self._on_failure = on_failure
        self._settings = settings
        self._records = records
        self._umask = umask
        self._busy: set[str] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="supervisor")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _supervise(self) -> None:
        pause, failed_start_count = 0.5, 0
        while True:
            status = self._run_driver()
            pause = 0.5 if self.ready else min(2 * pause, 15)
            if self.ready:
                failed_start_count = 0
            elif not self._busy:
                failed_start_count += 1
            self.ready = False
            if self._stopping.is_set():
                return
            if failed_start_count == _MAX_FAILED_STARTS and not self.failure_message:
                self.failure_message = (
                    f"The driver exited {failed_start_count} times before its engine was ready, "
                    f"last with status {status}. The cause is in the log above."
                )
            if self.failure_message:
                self._on_failure()
                return
            log.warning("The driver ended with status %s. Starting another.", status)
            self.restarts += 1
            with suppress(DiskError):
                self._records.count_crash(self._busy)
            if self._stopping.wait(pause):
                return

    def _run_driver(self) -> int:
        self._busy = set()
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                arguments = [self._settings.model_dump_json(), str(theirs.fileno())]
                driver = subprocess.Popen(
                    [sys.executable, "-P", "-m", "tenfold.jobs.driver", *arguments],
                    env={
                        name: text for name, text in os.environ.items() if name != "TENFOLD_TOKEN"
                    },
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                    umask=self._umask,
                )
            output = threading.Thread(target=copy_to_log, args=[driver.stdout], daemon=True)
            output.start()
            self._follow(driver, ours)
        with suppress(subprocess.TimeoutExpired):
            driver.wait(_STOP_SECONDS)
        # An embedded Ray's processes are in the driver's group, and some would linger.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(driver.pid, signal.SIGKILL)
        output.join(1)
        return driver.wait()

    def _follow(self, driver: subprocess.Popen[bytes], connection: socket.socket) -> None:
        """Returns when it is time to stop, or the driver has ended and its last line is read."""
        connection.settimeout(0.2)
        unfinished = ""
        while not self._stopping.is_set():
            try:
                if not (received := connection.recv(2**16)):
                    return
            except TimeoutError:
                if driver.poll() is not None:
                    return
                continue
            *lines, unfinished = (unfinished + received.decode()).split("\n")
            for word, *arguments in map(str.split, lines):
                if word == "ready":
                    self.ready = True
                elif word == "failed":
                    self.failure_message = " ".join(arguments)
                else:
                    self._busy = set(arguments)
