"""The whole nested procedure again, for its outer scores alone."""

from collections.abc import Iterable, Sequence

import numpy as np

from tenfold.model_selection.model_run import ModelRun, Position
from tenfold.model_selection.outer_fold import outer_fold
from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold.model_selection.task_factory import TaskFactory
from tenfold.model_selection.tuners.choice import tuner_for
from tenfold.model_selection.workflow import Workflow, gather
from tenfold_workers.arrays import Floats

type FoldScores = dict[str, Floats]
"""By model, `auto` among them: the tuning metric on each outer split."""


def rescore(
    sweep: Sweep, specs: Sequence[ModelSpec]
) -> Workflow[tuple[FoldScores, dict[str, str]]]:
    """Also gives the cause for each model that failed, and so has no scores."""
    runs = [ModelRun(TaskFactory(sweep, spec)) for spec in specs]
    searches = outer_searches(sweep)
    rankings = yield from gather(
        [outer_fold(runs, own, tuner_for(sweep, own[0])) for own in searches]
    )
    faults = {run.spec.name: run.fault() for run in runs if run.faults}
    return fold_scores(runs, searches, rankings), faults


def outer_searches(sweep: Sweep) -> list[list[int]]:
    """Without the final one."""
    searches = ([p for p in own if p is not None] for own in sweep.design.searches())
    return list(filter(None, searches))


def fold_scores(
    runs: Sequence[ModelRun],
    searches: Sequence[Sequence[Position]],
    rankings: Sequence[list[ModelRun]],
) -> FoldScores:
    sweep = runs[0].tasks.sweep
    column, count = sweep.metrics.index(sweep.metric), len(sweep.design.outer)
    scores = {
        run.spec.name: np.array([run.folds[i].result.scores[column] for i in range(count)])
        for run in runs
        if not run.faults and run.spec is not sweep.baseline
    }
    return with_auto(sweep, scores, searches, ([run.spec.name for run in own] for own in rankings))


def with_auto(
    sweep: Sweep,
    scores: FoldScores,
    searches: Sequence[Sequence[Position]],
    rankings: Iterable[list[str]],
) -> FoldScores:
    """In each search, `auto` takes the first model that has scores."""
    if not (sweep.has_auto and scores):
        return scores
    auto = np.empty(len(sweep.design.outer))
    for positions, ranking in zip(searches, rankings, strict=True):
        best = next(name for name in ranking if name in scores)
        tested = [position for position in positions if position is not None]
        auto[tested] = scores[best][tested]
    return scores | {"auto": auto}
