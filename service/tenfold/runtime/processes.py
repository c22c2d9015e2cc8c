"""Tasks in worker processes on this machine. Very short fits are mostly Python, so threads would
wait for the GIL, and Ray takes longer to start than it saves.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, suppress
from contextvars import copy_context
from multiprocessing.connection import Connection, Pipe
from typing import Any

import pyarrow as pa

from tenfold.machine import memory_for_tasks, usable_cores
from tenfold.runtime.engine import Attempt, Backend, Grant, Node, TaskLostError
from tenfold.runtime.fingerprint import fingerprint
from tenfold.runtime.thread_limits import dedicate_process
from tenfold.runtime.worker import BatchResults, log_again, run_batch
from tenfold_workers.data.datasets import Datasets
from tenfold_workers.tasks.specs import Task

MOST_PROCESSES = 8
"""One coordinator cannot feed more with such fits."""


def start_processes(workers: int | None) -> AbstractContextManager[Backend]:
    return closing(_Processes(min(usable_cores(workers), MOST_PROCESSES)))


class _Worker:
    """Not multiprocessing's, which would run the user's script again."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        self._data: pa.RecordBatch | None = None
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the job's process, which then ends it.
            )

    def run(self, data: pa.RecordBatch, arguments: dict[str, Any]) -> list[bytes]:
        """The data is sent once."""
        try:
            self._connection.send((None if data is self._data else data, arguments))
            self._data = data
            reply: BatchResults | BaseException = self._connection.recv()
        except EOFError, OSError:
            self.end()
            raise TaskLostError("its worker died") from None
        if isinstance(reply, BaseException):
            raise reply
        results, records = reply
        log_again(records)
        return results

    def end(self) -> None:
        self.process.kill()
        self.process.wait()


class _Processes:
    def __init__(self, cores: int) -> None:
        self._node = Node(cores, memory_for_tasks())
        self._idle = [_Worker() for _ in range(cores)]
        self._started = list(self._idle)
        self._waiters = ThreadPoolExecutor(cores, "worker")

    def nodes(self) -> list[Node]:
        return [self._node]

    def share(self, data: pa.RecordBatch) -> tuple[pa.RecordBatch, Datasets]:
        return data, Datasets(data)

    def start(self, shared: pa.RecordBatch, batch: Sequence[Task[Any]], grant: Grant) -> Attempt:
        if not self._idle:
            self._started.append(_Worker())
            self._idle.append(self._started[-1])
        worker = self._idle.pop()
        arguments = {
            "expected": fingerprint(),
            "batch": pickle.dumps(batch),
            "threads": grant.threads,
        }

        def run() -> list[bytes]:
            try:
                return worker.run(shared, arguments)
            finally:
                if worker.process.poll() is None:
                    self._idle.append(worker)

        return Attempt(self._waiters.submit(copy_context().run, run), worker.end)

    def request(self, cores: int) -> None:
        """One machine cannot grow."""

    def close(self) -> None:
        for worker in self._started:
            worker.end()
        self._waiters.shutdown()


def _serve(connection: Connection) -> None:
    """Until the job's process ends, however it does."""
    dedicate_process()
    data = None
    with suppress(EOFError, OSError):
        while True:
            new_data, arguments = connection.recv()
            data = data if new_data is None else new_data
            reply: BatchResults | BaseException
            try:
                reply = run_batch(data=data, estimators=[], notebook_classes={}, **arguments)
            except Exception as error:
                reply = error
            connection.send(reply)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
