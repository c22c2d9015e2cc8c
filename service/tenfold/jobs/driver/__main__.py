"""The service's child process: it reads data, checks plans, and runs jobs on the engine.

Whatever kills it, a file too large for memory or the death of Ray's head, leaves the HTTP process
standing, and the next driver resumes the jobs from their stored results.
"""

import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from filelock import FileLock

from tenfold.errors import TenfoldError
from tenfold.jobs.driver.admission import to_check, to_start
from tenfold.jobs.driver.runner import Runner
from tenfold.jobs.folders import Folders
from tenfold.jobs.job_store import JobStore, Work, now
from tenfold.jobs.logs import current_log, start_logging
from tenfold.jobs.settings import Settings
from tenfold.runtime.engine import ClusterUnavailableError
from tenfold.runtime.startup import start_engine
from tenfold.runtime.thread_limits import dedicate_process
from tenfold.storage.database import DiskError

_POLL_SECONDS = 0.04
_RETRY_SECONDS = 3
_ORPHAN_SECONDS = 20

log = logging.getLogger("tenfold.jobs.driver")


@dataclass(frozen=True)
class _JobThread:
    """A thread that checks or runs one job."""

    work: Work
    thread: threading.Thread
    stop: threading.Event


class _Driver:
    def __init__(self, runner: Runner, stopping: threading.Event, parent: socket.socket) -> None:
        self._runner = runner
        self._records = runner.records
        self._stopping = stopping
        self._parent = parent
        self._checks: dict[str, _JobThread] = {}
        self._runs: dict[str, _JobThread] = {}

    def serve(self) -> None:
        """Plans are checked even while there is no engine."""
        settings = self._runner.settings
        loop = threading.Thread(target=self._loop, name="jobs", daemon=True)
        loop.start()
        threading.Thread(target=self._runner.score_earlier_jobs, daemon=True).start()
        complaint = None
        while not self._stopping.is_set():
            try:
                with start_engine(settings.ray, settings.workers) as self._runner.engine:
                    log.info("The engine is ready.")
                    self._tell("ready")
                    try:
                        self._stopping.wait()
                    finally:  # Ray turns SIGTERM into SystemExit. Jobs stop before the engine.
                        self._stopping.set()
                        loop.join()
            except ClusterUnavailableError as error:
                if complaint != (complaint := str(error)):
                    log.warning("%s Trying again.", complaint)
                self._stopping.wait(_RETRY_SECONDS)
            except TenfoldError as error:
                self._tell("failed", *str(error).split())
                return

    def _loop(self) -> None:
        try:
            while not self._stopping.wait(_POLL_SECONDS) and not self._runner.engine_lost:
                with suppress(DiskError):
                    self._step()
        finally:
            self._stopping.set()
            for started in self._runs.values():
                started.stop.set()
            deadline = time.monotonic() + 5
            for started in self._runs.values():
                started.thread.join(max(0, deadline - time.monotonic()))

    def _step(self) -> None:
        checked, ended = _reap(self._checks), _reap(self._runs)
        if checked or ended:
            self._tell("busy", *self._checks, *self._runs)
        if ended and not (self._runs and all(job.small for job in ended)):
            gc.collect()  # Cycles would keep a finished job's data in the object store.
        work = self._records.work()
        running = {job.id for job in work if job.state == "running"}
        for job_id in self._runs.keys() - running:
            self._runs[job_id].stop.set()
        for job in to_check(work, *self._busy(work)):
            self._checks[job.id] = self._start(job, self._runner.check)
        if self._runner.engine:
            for job in to_start(work, *self._busy(work), self._runner.settings.max_running):
                if self._records.change(job.id, [job.state], state="running", started=now()):
                    self._runs[job.id] = self._start(job, self._runner.run)
        # A job that must wait reads its data again when its turn comes.
        self._runner.keep_only(self._checks.keys() | self._runs.keys())

    def _busy(self, work: list[Work]) -> tuple[list[Work], list[Work]]:
        """The jobs being checked and those being run, with their present counts of crashes."""
        crashes = {job.id: job.crashes for job in work}
        checks, runs = (
            [
                replace(started.work, crashes=crashes.get(job_id, 0))
                for job_id, started in threads.items()
            ]
            for threads in (self._checks, self._runs)
        )
        return checks, runs

    def _tell(self, *words: str) -> None:
        with suppress(OSError):  # The service has stopped in the meantime.
            self._parent.sendall(f"{' '.join(words)}\n".encode())

    def _start(self, job: Work, act: Callable[[Work, threading.Event], None]) -> _JobThread:
        def work() -> None:
            current_log.set(self._runner.folders.log(job.id))
            act(job, started.stop)

        started = _JobThread(
            job, threading.Thread(target=work, name=job.id, daemon=True), threading.Event()
        )
        self._tell("busy", job.id, *self._checks, *self._runs)
        started.thread.start()
        return started


def _reap(threads: dict[str, _JobThread]) -> list[Work]:
    ended = [job_id for job_id, started in threads.items() if not started.thread.is_alive()]
    return [threads.pop(job_id).work for job_id in ended]


def _watch(parent: socket.socket, stopping: threading.Event) -> None:
    with suppress(OSError):
        parent.recv(1)
    stopping.set()
    # If the service was killed, nobody else will end a driver that Ray holds up.
    time.sleep(_ORPHAN_SECONDS)
    os.killpg(0, signal.SIGKILL)


def main(settings: Settings, parent: socket.socket) -> None:
    dedicate_process()
    start_logging()
    parent.set_inheritable(False)
    stopping = threading.Event()
    folders = Folders.made()
    threading.Thread(target=_watch, args=(parent, stopping), daemon=True).start()
    lock_path = (settings.lock_directory or folders.root) / "driver.lock"
    with FileLock(lock_path, mode=0o600):  # The last one may still be stopping.
        runner = Runner(settings, folders, JobStore(folders, settings.lock_directory))
        _Driver(runner, stopping, parent).serve()
        os._exit(0)  # Python cannot shut down safely under a thread that is in a kernel.


if __name__ == "__main__":
    main(Settings.model_validate_json(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
