"""What the coordinator needs of an engine, and what an engine needs of whatever runs tasks."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from tenfold.errors import TenfoldError
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.datasets import Datasets
from tenfold_workers.tasks.specs import Task


class Session(Protocol):
    """One job's use of an engine. Leaving it stops the job's tasks."""

    @property
    def datasets(self) -> Datasets:
        """The shared copies, valid until the session ends."""

    def window(self) -> int:
        """How many batches the job may have in flight now; at least 1."""

    def submit(self, batch: Sequence[Task[Any]], alone: bool) -> Future[list[bytes]]:
        """Runs `execute` on each task. `alone` says that there is too little work to fill the
        cores, so the batch may use several.

        The future raises TaskLostError if the batch kept killing its worker or running out of
        memory, TaskTimeoutError if it took too long, and TenfoldError if the cluster cannot run it.
        A task that has a timeout must be a batch by itself.
        """


class Engine(Protocol):
    def check_memory(self, task_memory: int) -> None:
        """Raises InputError, with the numbers, if a task of so many bytes fits nowhere."""

    def session(
        self, datasets: Sequence[Dataset], task_memory: int
    ) -> AbstractContextManager[Session]:
        """Begins with `check_memory`."""


class TaskLostError(Exception):
    """Every attempt at a batch ended with the death of its worker."""


class TaskTimeoutError(Exception):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"a task took longer than its timeout of {seconds:g} s")


class EngineLostError(TenfoldError):
    """The engine itself is broken, through no fault of the job. A new one can resume it."""


class ClusterUnavailableError(TenfoldError):
    """The cluster's head, or its node on this machine, is not running. A retry may succeed."""


@dataclass(frozen=True, slots=True)
class Node:
    cores: int
    memory: int


@dataclass(frozen=True, slots=True)
class Grant:
    """What an attempt at a batch may use."""

    threads: int
    memory: int
    guest: bool
    """It has no core of its own, and runs beside the batches that do."""


@dataclass(frozen=True, slots=True)
class Attempt:
    results: Future[list[bytes]]
    """Raises TaskLostError or MemoryError where another attempt may succeed."""
    stop: Callable[[], None]


class Backend(Protocol):
    def nodes(self) -> list[Node]:
        """Those with cores, as of now."""

    def share(self, data: pa.RecordBatch) -> tuple[Any, Datasets]:
        """A handle for `start`, and a view of the shared copy."""

    def start(self, shared: Any, batch: Sequence[Task[Any]], grant: Grant) -> Attempt:
        """What the tasks log is handled in the caller's context."""

    def request(self, cores: int) -> None:
        """Tells whatever adds nodes how many cores there is work for."""
