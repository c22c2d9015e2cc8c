"""Tasks on threads of this process. Kernels release the GIL."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

import pyarrow as pa
from threadpoolctl import ThreadpoolController

from tenfold.machine import memory_for_tasks, usable_cores
from tenfold.runtime.engine import Attempt, Backend, Grant, Node, TaskTimeoutError
from tenfold.runtime.time_limit import counting_down
from tenfold_workers.data.datasets import Datasets
from tenfold_workers.tasks.execute import execute_batch
from tenfold_workers.tasks.specs import Task


def start_threads(workers: int | None) -> AbstractContextManager[Backend]:
    return closing(_Threads(usable_cores(workers)))


class _Threads:
    """Not a ThreadPoolExecutor: that waits for running kernels at exit, and so would Ctrl-C."""

    def __init__(self, cores: int) -> None:
        self._node = Node(cores, memory_for_tasks())
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._count = 0

    def nodes(self) -> list[Node]:
        return [self._node]

    def share(self, data: pa.RecordBatch) -> tuple[Datasets, Datasets]:
        datasets = Datasets(data)
        return datasets, datasets

    def start(self, shared: Datasets, batch: Sequence[Task[Any]], grant: Grant) -> Attempt:
        results: Future[list[bytes]] = Future()
        stopped = threading.Event()
        timeout = batch[0].timeout

        def abandon(seconds_left: float) -> None:
            """A thread cannot be killed. It goes on, and another takes its place."""
            if timeout and seconds_left <= 0:
                results.set_exception(TaskTimeoutError(timeout))

        def run() -> None:
            settle: Callable[[], None]
            try:
                with counting_down(timeout, abandon):
                    each = execute_batch(batch, shared, grant.threads)
                    done = [next(each) for _ in batch if not stopped.is_set()]
                settle = partial(results.set_result, done)
            except BaseException as error:
                settle = partial(results.set_exception, error)
            self._idle.release()
            if not results.done():
                settle()

        if not self._idle.acquire(blocking=False):
            self._count += 1
            threading.Thread(target=self._serve, name="worker", daemon=True).start()
        self._work.put(partial(copy_context().run, run))
        return Attempt(results, stopped.set)

    def request(self, cores: int) -> None:
        """One machine cannot grow."""

    def close(self) -> None:
        for _ in range(self._count):
            self._work.put(None)

    def _serve(self) -> None:
        ThreadpoolController().limit(limits=1, user_api="openmp")  # Each thread has its own limit.
        for run in iter(self._work.get, None):
            run()
            del run
