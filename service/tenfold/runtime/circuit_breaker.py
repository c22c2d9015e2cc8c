"""Giving up on candidates whose tasks always hang, or always kill their worker."""

import logging
from collections import Counter
from typing import Any

from tenfold_workers.tasks.specs import Task

MOST_LOSSES = 2

log = logging.getLogger(__name__)

_Candidates = tuple[int, str]
"""A target, and the digest of a fit that some candidates share."""


class CircuitBreaker:
    """It never stops candidates that have finished a task, as their other folds may be sound."""

    def __init__(self) -> None:
        self._finished: set[_Candidates] = set()
        self._losses = Counter[_Candidates]()
        self._causes: dict[_Candidates, str] = {}

    def record_finish(self, task: Task[Any]) -> None:
        self._finished.add(_candidates(task))

    def record_loss(self, task: Task[Any], cause: str) -> None:
        own = _candidates(task)
        self._losses[own] += 1
        if self._losses[own] == MOST_LOSSES and own not in self._finished:
            self._causes[own] = cause
            log.warning("Giving up on some candidates of %s: %s, twice.", task.model, cause)

    def refusal(self, task: Task[Any]) -> str | None:
        """The cause with which the task fails untried."""
        own = _candidates(task)
        return None if own in self._finished else self._causes.get(own)


def _candidates(task: Task[Any]) -> _Candidates:
    return task.target, task.shared_fit.model_digest
