"""The engine: it decides whose batch runs next, and tries again when a worker dies.

No backend has priorities, so batches wait here, and are started only when a core
is free for them.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, Self

from tenfold.errors import InputError, TenfoldError
from tenfold.runtime.engine import Attempt, Backend, EngineLostError, Grant, Node, TaskLostError
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.datasets import Datasets, to_arrow
from tenfold_workers.tasks.specs import Task

ATTEMPTS = 4
_ATTEMPTS_TOGETHER = 2
"""For a batch of several tasks, which the coordinator then tries one by one."""
PATIENCE = 1.0
"""Once every running batch is this many seconds old, a job with none may start one beyond the
number of cores.
"""
_SURVEY_SECONDS = 1.0
_TICK_SECONDS = 0.2

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Batch:
    tasks: Sequence[Task[Any]]
    alone: bool
    memory: int
    results: Future[list[bytes]] = field(default_factory=Future)
    attempts: int = 0


@dataclass(eq=False)
class _Session:
    dispatcher: Dispatcher
    shared: Any
    datasets: Datasets
    queue: deque[_Batch] = field(default_factory=deque)
    running: int = 0
    served: float = 0.0
    context: Context = field(default_factory=copy_context)
    """Of the job's thread, by which a log handler tells whose message it has."""

    def window(self) -> int:
        # Twice the cores keeps them fed, and lets an autoscaler double the cluster at each step.
        return max(4, 2 * self.dispatcher.cores)

    def submit(self, batch: Sequence[Task[Any]], alone: bool) -> Future[list[bytes]]:
        waiting = _Batch(batch, alone, max((task.memory for task in batch), default=0))
        self.dispatcher.post(lambda: self.queue.append(waiting))
        return waiting.results


@dataclass(frozen=True, eq=False)
class _Flight:
    session: _Session
    batch: _Batch
    grant: Grant
    attempt: Attempt
    started: float


class Dispatcher:
    """One thread owns the queues. Other threads `post` their changes to it."""

    def __init__(self, backend: Backend, workers: int | None) -> None:
        self._backend = backend
        self._workers = workers
        self._events: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._sessions: list[_Session] = []
        self._flights: dict[_Flight, None] = {}
        self._guests = self._memory_used = 0
        self._survey()
        self._thread = threading.Thread(target=self._serve, name="dispatcher", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._events.put(None)
        self._thread.join()

    def check_memory(self, task_memory: int) -> None:
        if refusal := self._refusal(task_memory):
            raise refusal

    @contextmanager
    def session(self, datasets: Sequence[Dataset], task_memory: int) -> Iterator[_Session]:
        self.check_memory(task_memory)
        if not self._nodes:
            log.warning("No node of the Ray cluster has a core yet. Waiting for one to join.")
        session = _Session(self, *self._backend.share(to_arrow(datasets)))
        del datasets  # The caller may now free its own copies.
        self.post(lambda: self._sessions.append(session))
        try:
            yield session
        finally:
            self.post(lambda: self._close(session))

    def post(self, event: Callable[[], object]) -> None:
        self._events.put(event)

    def _serve(self) -> None:
        while True:
            try:
                with suppress(Empty):
                    if (event := self._events.get(timeout=_TICK_SECONDS)) is None:
                        return
                    event()
                    del event
                if time.monotonic() > self._surveyed + _SURVEY_SECONDS:
                    self._survey()
                while self._start_next():
                    pass
            except Exception as error:
                if any(session.queue or session.running for session in self._sessions):
                    log.error("The engine stopped working.", exc_info=error)
                # Jobs must hear of it, or they would wait for ever.
                lost = EngineLostError(f"The engine stopped working: {error!r}")
                for flight in self._flights:
                    _settle(flight.batch, lost)
                for session in self._sessions:
                    while session.queue:
                        _settle(session.queue.popleft(), lost)

    def _survey(self) -> None:
        self._surveyed = time.monotonic()
        self._nodes: list[Node] = self._backend.nodes()
        self.cores = self._capped(sum(node.cores for node in self._nodes))
        self._memory = sum(node.memory for node in self._nodes)
        self._most_memory = max((node.memory for node in self._nodes), default=0)
        self._threads = self._capped(min((node.cores for node in self._nodes), default=1))
        waiting = sum(len(session.queue) for session in self._sessions)
        self._backend.request(self._capped(len(self._flights) + waiting) if waiting else 0)

    def _capped(self, cores: int) -> int:
        return min(cores, self._workers or cores)

    def _refusal(self, memory: int) -> InputError | None:
        if not self._nodes or memory <= self._most_memory:
            return None
        return InputError(
            f"A task needs about {memory / 1e9:.3g} GB of memory, and the largest machine offers "
            f"{self._most_memory / 1e9:.3g} GB. Set max_train_rows, keep fewer features, or use a "
            "larger machine."
        )

    def _start_next(self) -> bool:
        """The job with the fewest running batches goes first."""
        waiting = [session for session in self._sessions if session.queue]
        if not waiting or not self._nodes:
            return False
        session = min(waiting, key=lambda session: (session.running, session.served))
        batch = session.queue[0]
        now = time.monotonic()
        if refusal := self._refusal(batch.memory):
            _settle(session.queue.popleft(), refusal)
            return True
        guest = len(self._flights) - self._guests >= self.cores
        if guest and (session.running or now < next(reversed(self._flights)).started + PATIENCE):
            return False
        if self._memory_used + batch.memory > self._memory:
            # Its turn is kept, so that a large batch is not starved. Only idle jobs may pass.
            room = self._memory - self._memory_used
            passing = [s for s in waiting if not s.running and s.queue[0].memory <= room]
            if not passing or now < next(reversed(self._flights)).started + PATIENCE:
                return False
            session, batch = passing[0], passing[0].queue[0]
        grant = Grant(self._threads if batch.alone and not guest else 1, batch.memory, guest)
        attempt = session.context.run(self._backend.start, session.shared, batch.tasks, grant)
        flight = _Flight(session, session.queue.popleft(), grant, attempt, now)
        self._flights[flight] = None
        self._count(flight, 1)
        session.served = now
        attempt.results.add_done_callback(lambda _: self.post(lambda: self._land(flight)))
        return True

    def _count(self, flight: _Flight, change: int) -> None:
        flight.session.running += change
        self._guests += change * flight.grant.guest
        self._memory_used += change * flight.grant.memory

    def _land(self, flight: _Flight) -> None:
        del self._flights[flight]
        self._count(flight, -1)
        batch = flight.batch
        error = flight.attempt.results.exception()
        batch.attempts += 1
        if not isinstance(error, TaskLostError | MemoryError):
            _settle(batch, error or flight.attempt.results.result())
            return
        cause = "its worker ran out of memory" if isinstance(error, MemoryError) else str(error)
        if batch.attempts == (ATTEMPTS if len(batch.tasks) == 1 else _ATTEMPTS_TOGETHER):
            _settle(batch, TaskLostError(f"{cause}, at the last of {batch.attempts} attempts"))
        elif flight.session in self._sessions:
            flight.session.context.run(log.warning, "Trying a task again: %s.", cause)
            # Past a control group's limit, a worker is killed with no word of the cause.
            if isinstance(error, MemoryError) or batch.attempts > 1:
                # Reserving more memory runs fewer batches beside it, and in the end none.
                share = self._most_memory >> (ATTEMPTS - 1 - batch.attempts)
                batch.memory = max(batch.memory, share)
            flight.session.queue.appendleft(batch)

    def _close(self, session: _Session) -> None:
        self._sessions.remove(session)
        running = [flight for flight in self._flights if flight.session is session]
        for batch in (*session.queue, *(flight.batch for flight in running)):
            _settle(batch, TenfoldError("The job was stopped."))
        session.queue.clear()
        for flight in running:
            flight.attempt.stop()
        self._survey()


def _settle(batch: _Batch, outcome: list[bytes] | BaseException) -> None:
    if batch.results.done():
        return
    if isinstance(outcome, BaseException):
        batch.results.set_exception(outcome)
    else:
        batch.results.set_result(outcome)
