"""What a worker process, Ray's or our own, does with a batch."""

import logging
import pickle
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from filelock import FileLock

from tenfold.errors import TenfoldError
from tenfold.runtime.fingerprint import fingerprint
from tenfold.runtime.signals import handling
from tenfold.runtime.thread_limits import limit_libraries
from tenfold.storage.home import scratch_folder
from tenfold_workers.data.datasets import Datasets

type BatchResults = tuple[list[bytes], list[logging.LogRecord]]
"""With what was logged."""


def run_batch(
    expected: dict[str, str],
    estimators: list[str],
    data: Any,
    batch: bytes,
    threads: int,
    notebook_classes: dict[str, type],
) -> BatchResults:
    """The batch comes pickled, so that other code is refused before it misreads it."""
    _limit_libraries_once()
    _check_code(expected, estimators)
    vars(sys.modules["__main__"]).update(notebook_classes)
    from tenfold.runtime.time_limit import killed_after
    from tenfold_workers.tasks.execute import execute_batch

    datasets = Datasets(data)
    tasks = pickle.loads(batch)
    # Ray turns SIGTERM into SystemExit, which would pass for an estimator's and not be retried.
    with handling(signal.SIGTERM, signal.SIG_DFL), _recording() as records:
        for task in tasks:
            _compile(task.shared_fit.learner, min(datasets[task.target].n_classes, 3))
        with handling(signal.SIGALRM, signal.SIG_DFL), killed_after(tasks[0].timeout):
            return list(execute_batch(tasks, datasets, threads)), records


def _check_code(expected: dict[str, str], estimators: list[str]) -> None:
    node = f"A worker on {socket.gethostname()}"
    try:
        found = fingerprint(estimators)
    except TenfoldError as error:
        raise TenfoldError(f"{node} cannot run the job. {error}") from error
    for name, wanted in expected.items():
        # A node may lack a package that an estimator imports and never uses in a task.
        if found.get(name, wanted) != wanted:
            raise TenfoldError(
                f"{node} has {name} {found[name]}, and the job was started with {wanted}. "
                "Install the same versions on every node, and restart what was already running."
            )


def log_again(records: list[logging.LogRecord]) -> None:
    """In the job's process."""
    for record in records:
        logging.getLogger(record.name).handle(record)


class _Recorder(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.records: list[logging.LogRecord] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.format(record)  # It puts the traceback into `exc_text`, which can be pickled.
        plain = {"msg": record.getMessage(), "args": None, "exc_info": None}
        self.records.append(logging.makeLogRecord(vars(record) | plain))


@contextmanager
def _recording() -> Iterator[list[logging.LogRecord]]:
    logger = logging.getLogger("tenfold_workers")
    recorder = _Recorder()
    logger.addHandler(recorder)
    try:
        yield recorder.records
    finally:
        logger.removeHandler(recorder)


_limit_libraries_once = cache(limit_libraries)


@cache
def _compile(learner: str, n_classes: int) -> None:
    """The first worker on a machine compiles while the others wait. They then load from its cache,
    all at once.
    """
    from tenfold_workers.jit.cache import kernel_folder
    from tenfold_workers.jit.target import compute_target_digest
    from tenfold_workers.tasks.warmup import warm_up

    # The marker is deleted with the kernels. Hosts with different CPUs may share their directory.
    mark = kernel_folder() / f"{learner}-{n_classes}-{compute_target_digest()}.warm"
    code = repr(fingerprint())
    with FileLock(scratch_folder() / f"{learner}.lock"):
        if not mark.exists() or mark.read_text() != code:
            warm_up(learner, n_classes)
            mark.write_text(code)
