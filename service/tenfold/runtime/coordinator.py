"""The one loop: skip what is stored, submit the rest, store each result, resume what waited for it.

Resuming a job is the same loop over a fuller store.
"""

import platform
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

from tenfold.errors import CancelledError
from tenfold.model_selection.cost import CostEstimate
from tenfold.model_selection.finished_folds import FinishedFolds
from tenfold.model_selection.nested_cv import nested_cv
from tenfold.model_selection.outcome import Outcome
from tenfold.model_selection.sweep import Sweep
from tenfold.model_selection.workflow import Workflow
from tenfold.runtime.circuit_breaker import CircuitBreaker
from tenfold.runtime.engine import Session, TaskLostError, TaskTimeoutError
from tenfold.runtime.fingerprint import check_unedited, estimators_of, fingerprint
from tenfold.runtime.ready_tasks import LOOKAHEAD, Batch, ReadyTasks
from tenfold.runtime.task_log import TaskLog
from tenfold.storage.result_store import ResultStore
from tenfold_workers.hashing import digest, text_digest
from tenfold_workers.tasks.execute import failed
from tenfold_workers.tasks.results import Completion
from tenfold_workers.tasks.specs import Task

_TURN_SECONDS = 0.05
"""The longest that workflows run before the workers are fed again."""
_WAIT_SECONDS = 0.2
_SHARED_DIGITS = 6


@dataclass(frozen=True)
class Progress:
    tasks_done: int
    tasks_total: int
    share_done: float
    """Of the estimated time."""
    tasks_reused: int = 0

    def reuse_in_words(self) -> str:
        return f"Reused {self.tasks_reused:,} of {self.tasks_total:,} tasks from earlier runs."


@dataclass(eq=False, slots=True)
class _Frame:
    """A workflow, and what it is waiting for."""

    workflow: Workflow[Any]
    waiter: _Waiter | None
    priority: int = 0
    """Of its tasks. The lowest goes first."""
    results: list[Any] | None = None
    """None before it has started."""
    missing: int = 0


_Waiter = tuple[_Frame, int]
"""A workflow, and a place among its results."""


class Coordinator:
    def __init__(
        self,
        session: Session,
        store: ResultStore,
        expected: CostEstimate,
        on_progress: Callable[[Progress], None] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        self._session = session
        self._store = store
        self._expected = expected
        self._on_progress = on_progress
        self._stop = stop or threading.Event()
        self._code_digest = cache(_code_digest)
        self._unstarted: list[_Frame] = []
        """A stack, so that a fold's own workflows start before the next fold's."""
        self._resumable: deque[_Frame] = deque()
        self._value: Any = None
        self._waiting: dict[str, list[tuple[_Waiter, Task[Any]]]] = {}
        self._asked: list[str] = []
        """The keys that have yet to be looked for in the store."""
        self._ready = ReadyTasks()
        self._in_flight: dict[Future[list[bytes]], Batch] = {}
        self._finished: SimpleQueue[Future[list[bytes]]] = SimpleQueue()
        self._unasked_seconds = expected.seconds
        self._log = TaskLog()
        self._breaker = CircuitBreaker()

    def sweep(self, sweep: Sweep, finished: FinishedFolds | None = None) -> Workflow[Outcome]:
        """`nested_cv`, with the record of its tasks."""
        outcome = yield from nested_cv(sweep, finished=finished)
        tasks, versions = self._log.of_target(sweep.target), fingerprint(sweep.estimators)
        return replace(outcome, tasks=tasks, versions=versions)

    def run[Value](self, workflow: Workflow[Value]) -> Value:
        """Gives what the workflow returns. Raises CancelledError once `stop` is set."""
        self._unstarted.append(_Frame(workflow, None))
        while self._resumable or self._unstarted or self._waiting:
            self._report_progress()
            window = self._session.window()
            self._advance()
            self._look_up()
            while self._ready and len(self._in_flight) < window:
                self._submit_batch(window)
            can_wait = self._in_flight and not self._can_advance()
            self._collect(self._take_finished(_WAIT_SECONDS if can_wait else 0))
        if self._on_progress:
            self._on_progress(self.final_progress())
        value: Value = self._value
        return value

    def final_progress(self) -> Progress:
        done, reused, _ = self._log.totals()
        return Progress(done, done, 1.0, reused)

    def _report_progress(self) -> None:
        if self._stop.is_set():
            raise CancelledError("The job was cancelled.")
        done, reused, seconds = self._log.totals()
        if self._on_progress:
            # The estimate cannot know which folds' winners will share their fits.
            total = max(done + max(1, len(self._waiting)), self._expected.tasks)
            share = min(seconds / self._expected.seconds, 0.99)
            self._on_progress(Progress(done, total, share, reused))

    def _can_advance(self) -> bool:
        has_room = len(self._ready) + len(self._asked) < LOOKAHEAD
        return bool(self._resumable or (self._unstarted and has_room))

    def _advance(self) -> None:
        """Resumes the workflows that have their results, and starts others while there is room."""
        deadline = time.monotonic() + _TURN_SECONDS
        while self._can_advance() and time.monotonic() < deadline:
            self._resume(self._resumable.popleft() if self._resumable else self._unstarted.pop())

    def _resume(self, frame: _Frame) -> None:
        workflow = frame.workflow
        try:
            steps = next(workflow) if frame.results is None else workflow.send(frame.results)
        except StopIteration as ending:
            self._deliver(frame.waiter, ending.value)
            return
        frame.results = [None] * len(steps)
        frame.missing = len(steps)
        if not steps:
            self._resumable.append(frame)
        children = []
        for place, step in enumerate(steps):
            if isinstance(step, Task):
                self._ask(step, (frame, place))
            else:
                # The first half of a job's folds or targets finish in turn, and give early scores.
                # The others go together, which keeps the cores busy to the end.
                priority = frame.priority if frame.waiter else min(place, len(steps) // 2)
                children.append(_Frame(step, (frame, place), priority))
        self._unstarted += reversed(children)

    def _ask(self, task: Task[Any], waiter: _Waiter) -> None:
        data = self._session.datasets[task.target].digest
        whole = text_digest(data + task.digest + self._code_digest(estimators_of(task)))
        # Tasks that come together then lie together in the store's index.
        key = task.train.digest[:_SHARED_DIGITS] + whole[_SHARED_DIGITS:]
        if key not in self._waiting:
            self._waiting[key] = []
            self._asked.append(key)
        self._waiting[key].append((waiter, task))

    def _look_up(self) -> None:
        asked, self._asked = self._asked, []
        stored = self._store.get_many(asked) if asked else {}
        for key in asked:
            (frame, _), task = self._waiting[key][0]
            self._unasked_seconds -= task.seconds
            if key in stored:
                self._breaker.record_finish(task)
                self._complete(key, Completion.of(stored[key]), reused=True)
            else:
                self._ready.add(key, task, frame.priority)

    def _submit_batch(self, window: int) -> None:
        to_come = self._unasked_seconds if self._unstarted else 0
        batch = self._ready.take_batch(window, to_come)
        for key, task in list(batch.items()):
            if cause := self._breaker.refusal(task):
                del batch[key]
                self._complete(key, Completion.of(failed(cause)), reused=False)
        if not batch:
            return
        alone = len(self._ready) + len(self._in_flight) < window and not self._unstarted
        future = self._session.submit(list(batch.values()), alone)
        self._in_flight[future] = batch
        future.add_done_callback(self._finished.put)

    def _take_finished(self, timeout: float) -> list[Future[list[bytes]]]:
        futures = []
        with suppress(Empty):
            futures.append(self._finished.get(timeout=timeout))
            while True:
                futures.append(self._finished.get_nowait())
        return futures

    def _collect(self, futures: list[Future[list[bytes]]]) -> None:
        packed: dict[str, bytes] = {}
        try:
            for future in sorted(futures, key=lambda future: future.exception() is not None):
                batch = self._in_flight.pop(future)
                try:
                    packed |= zip(batch, future.result(), strict=True)
                except (TaskLostError, TaskTimeoutError) as error:
                    packed |= self._after_loss(batch, str(error))
                else:
                    for task in batch.values():
                        self._breaker.record_finish(task)
        finally:
            # A failure may be the machine's doing, so the next run gets another try.
            done = {key: Completion.of(content) for key, content in packed.items()}
            if sound := {key: packed[key] for key in done if not done[key].has_failures}:
                self._store.put_many(sound)
        for key, completion in done.items():
            self._complete(key, completion, reused=False)

    def _after_loss(self, batch: Batch, cause: str) -> dict[str, bytes]:
        """A task that keeps killing its worker fails alone."""
        if len(batch) == 1:
            [(key, task)] = batch.items()
            self._breaker.record_loss(task, cause)
            return {key: failed(cause)}
        self._ready.add_suspects(batch)
        return {}

    def _complete(self, key: str, completion: Completion, reused: bool) -> None:
        waiters = self._waiting.pop(key)
        for task in {(task.target, task.model): task for _, task in waiters}.values():
            self._log.add(key, task, completion, reused)
        for waiter, _ in waiters:
            self._deliver(waiter, completion.result)

    def _deliver(self, waiter: _Waiter | None, value: Any) -> None:
        if waiter is None:
            self._value = value
            return
        frame, place = waiter
        assert frame.results is not None
        frame.results[place] = value
        frame.missing -= 1
        if not frame.missing:
            self._resumable.append(frame)


def _code_digest(estimators: tuple[str, ...]) -> str:
    for estimator in estimators:
        check_unedited(estimator)
    return digest(repr(fingerprint(estimators)), platform.machine())
