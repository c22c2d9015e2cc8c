"""The tasks that wait for a worker: in which order they go, and how many at a time."""

import heapq
import math
from collections import deque
from enum import IntEnum
from typing import Any, NamedTuple

from tenfold_workers.tasks.specs import InnerFit, OuterFit, Task

type Batch = dict[str, Task[Any]]
"""By key."""

LOOKAHEAD = 2000
"""How many are made and kept ready."""
_BATCH_SECONDS = 0.1
_LARGEST_BATCH = 200
"""In tasks, which take memory while they are in flight."""
_SECONDS_TO_SEND = 0.004
"""What a batch costs the coordinator on Ray."""


class _Turn(IntEnum):
    """Among tasks of one priority."""

    USUAL = 0
    AFTER_REFIT = 1
    AWAITING_REFIT = 2


class _Entry(NamedTuple):
    """The lowest goes first."""

    generation: int
    priority: int
    turn: _Turn
    minus_seconds: float
    added: int
    key: str


class ReadyTasks:
    """Tasks that came at about the same time go by priority, and then the longest first. Short ones
    cannot wait for all others, as their workflows would stay in memory until the end.

    A tuning task that may serve a refit waits for it while there is other work. The two then go in
    one batch, and the model is fitted once.
    """

    def __init__(self) -> None:
        self._tasks: Batch = {}
        self._heap: list[_Entry] = []
        """It may still have entries for tasks that have gone."""
        self._awaiting: dict[tuple[int, str, str], dict[str, _Entry]] = {}
        """By target, model and training set, and then by key."""
        self._suspects: deque[Batch] = deque()
        self._added = 0
        self._seconds = 0.0

    def __len__(self) -> int:
        return len(self._tasks) + len(self._suspects)

    def add(self, key: str, task: Task[Any], priority: int) -> None:
        self._added += 1
        self._seconds += task.seconds
        self._tasks[key] = task
        waits = isinstance(task, InnerFit) and task.may_serve_refit
        turn = _Turn.AWAITING_REFIT if waits else _Turn.USUAL
        entry = _Entry(self._added // LOOKAHEAD, priority, turn, -task.seconds, self._added, key)
        heapq.heappush(self._heap, entry)
        if waits:
            self._awaiting.setdefault(_fit_of(task), {})[key] = entry

    def add_suspects(self, lost: Batch) -> None:
        """Of a batch that killed its worker. They go first, and one by one."""
        self._suspects += ({key: task} for key, task in lost.items())

    def take_batch(self, window: int, seconds_to_come: float) -> Batch:
        """The next task, or enough short ones to be worth the trip. A task that has a timeout goes
        by itself, as it may take its worker down.
        """
        if self._suspects:
            return self._suspects.popleft()
        enough = _batch_seconds(max(self._seconds, 0) + max(seconds_to_come, 0), window)
        seconds = 0.0
        batch: Batch = {}
        while self._tasks and len(batch) < _LARGEST_BATCH:
            key = self._first_key()
            task = self._tasks[key]
            if batch and (seconds >= enough or task.timeout):
                break
            for own in (*self._release_searches(task), key):
                batch[own] = self._remove(own)
                seconds += batch[own].seconds
            if task.timeout:
                break
        self._seconds -= seconds
        return batch

    def _first_key(self) -> str:
        while (key := self._heap[0].key) not in self._tasks:
            heapq.heappop(self._heap)
        return key

    def _release_searches(self, task: Task[Any]) -> list[str]:
        """Ends the wait of the tuning tasks on a refit's rows. Gives the key of the one, if any,
        that fits its model.
        """
        if not isinstance(task, OuterFit):
            return []
        serving = []
        for key, entry in self._awaiting.pop(_fit_of(task), {}).items():
            heapq.heappush(self._heap, entry._replace(turn=_Turn.AFTER_REFIT))
            if isinstance(search := self._tasks[key], InnerFit) and search.serves(task):
                serving.append(key)
        return serving

    def _remove(self, key: str) -> Task[Any]:
        task = self._tasks.pop(key)
        if self._awaiting and (others := self._awaiting.get(_fit_of(task))):
            others.pop(key, None)
            if not others:
                del self._awaiting[_fit_of(task)]
        return task


def _fit_of(task: Task[Any]) -> tuple[int, str, str]:
    return task.target, task.model, task.train.digest


def _batch_seconds(left: float, window: int) -> float:
    """Long enough that sending takes a small part of the coordinator's time, on any cluster.

    Batches shrink as the work runs out (guided self-scheduling), so that all cores finish together.
    But on many cores, sending the last ones would then take longer than running them.
    """
    round_of_sending = _SECONDS_TO_SEND * window / 2  # The window is twice the cores.
    shortest = min(round_of_sending, math.sqrt(left * _SECONDS_TO_SEND))
    longest = max(_BATCH_SECONDS, 4 * round_of_sending)
    return min(max(left / (2 * window), shortest), longest)
