"""What every engine calls to run its tasks."""

import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import numpy as np

from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.datasets import Datasets
from tenfold_workers.data.records import dumps
from tenfold_workers.failures import logged
from tenfold_workers.jit.threads import using_threads
from tenfold_workers.metrics.scorer import using_scorer
from tenfold_workers.tasks.handover import Handover
from tenfold_workers.tasks.inner_fit import run_inner_fit
from tenfold_workers.tasks.permuted_fit import run_permuted_fit
from tenfold_workers.tasks.refit import run_explanation_fit, run_final_fit, run_outer_fit
from tenfold_workers.tasks.results import Completion, Failure
from tenfold_workers.tasks.specs import (
    ExplanationFit,
    FinalFit,
    InnerFit,
    OuterFit,
    OutOfBagFit,
    PermutedFit,
    Task,
)

_RUNNERS: dict[type[Task[Any]], Callable[..., Any]] = {
    InnerFit: run_inner_fit,
    OutOfBagFit: run_inner_fit,
    PermutedFit: run_permuted_fit,
    OuterFit: run_outer_fit,
    ExplanationFit: run_explanation_fit,
    FinalFit: run_final_fit,
}


def execute_batch(tasks: Sequence[Task[Any]], datasets: Datasets, threads: int) -> Iterator[bytes]:
    """In order. A tuning task hands its model to the next task, if that would fit the same."""
    received = None
    for task, following in zip_longest(tasks, tasks[1:]):
        given = None
        if following and isinstance(task, InnerFit) and task.serves(following):
            given = Handover(following.shared_fit.candidates[0])
        yield execute(task, datasets[task.target], threads, given or received)
        received = given


def execute(
    task: Task[Any], dataset: Dataset, threads: int = 1, handover: Handover | None = None
) -> bytes:
    """A packed `Completion`. A learner's exception is part of it, unless it is for lack of memory,
    which another attempt may not meet.
    """
    started = time.perf_counter()
    if task.permutation:
        dataset = task.permutation.apply(dataset)
    try:
        # Results are checked for being finite instead.
        with np.errstate(all="ignore"), using_scorer(task.scorer), using_threads(threads):
            run = _RUNNERS[type(task)]
            result = run(task, dataset, handover) if handover else run(task, dataset)
    except MemoryError, KeyboardInterrupt:
        raise
    except BaseException as error:  # An estimator may call sys.exit().
        return failed(logged(error))
    return dumps(Completion(result, time.perf_counter() - started, _peak_memory()))


def failed(cause: str) -> bytes:
    return dumps(Completion(Failure(cause), 0.0, _peak_memory()))


def _peak_memory() -> int:
    """Asking takes as long as a tiny task, so an answer serves for a hundredth of a second."""
    return _peak_memory_at(int(100 * time.monotonic()))


@lru_cache(maxsize=1)
def _peak_memory_at(tick: int) -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak
