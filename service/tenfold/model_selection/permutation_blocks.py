"""The nested procedure for a block of label permutations at once, which then share each task.

It serves plain sweeps, which only tune, choose and test. `rescoring` serves all, one at a time.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tenfold.model_selection.rescoring import FoldScores, outer_searches, with_auto
from tenfold.model_selection.selection import (
    NoWinnerError,
    SearchResult,
    TrialFailure,
    Trials,
    rank_models,
    select,
)
from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold.model_selection.task_factory import TaskFactory
from tenfold.model_selection.workflow import Workflow, gather, run_tasks
from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.data.label_permutation import LabelPermutation
from tenfold_workers.tasks.results import Failure, PermutedScores
from tenfold_workers.tasks.specs import PermutedFit

type Permutations = tuple[LabelPermutation, ...]


def rescore_block(
    sweep: Sweep, specs: Sequence[ModelSpec], numbers: range
) -> Workflow[list[FoldScores]]:
    """For each permutation: the scores of the models that did not fail on it."""
    block = tuple(map(sweep.label_permutation, numbers))
    runs = [_BlockRun(TaskFactory(sweep, spec), block) for spec in specs]
    searches = outer_searches(sweep)
    found = yield from gather([run.tune_and_test(own) for own in searches for run in runs])
    by_search = [found[start : start + len(runs)] for start in range(0, len(found), len(runs))]

    def scores_of(place: int) -> FoldScores:
        scores = {run.spec.name: run.scores[place] for run in runs if not run.failed[place]}
        orders = (rank_models([own[place] for own in each], sweep.metric) for each in by_search)
        rankings = ([specs[model].name for model in order] for order in orders)
        return with_auto(sweep, scores, searches, rankings)

    return list(map(scores_of, range(len(block))))


class _BlockRun:
    """One model's. Arrays start with an entry for each permutation."""

    def __init__(self, factory: TaskFactory, block: Permutations) -> None:
        self.spec, self._factory, self._block = factory.spec, factory, block
        self.scores = np.full((len(block), len(factory.sweep.design.outer)), np.nan)
        self.failed = np.zeros(len(block), bool)

    def tune_and_test(self, positions: Sequence[int]) -> Workflow[list[SearchResult | None]]:
        searches: list[SearchResult | None] = [None] * len(self._block)
        if self._factory.needs_search:
            searches = yield from self._tune(positions[0])
            self.failed |= [search is None for search in searches]
        winners = np.array([own.winner if own else self.spec.feasible[0] for own in searches])
        yield from gather([self._test(position, winners) for position in positions])
        return searches

    def _tune(self, position: int) -> Workflow[list[SearchResult | None]]:
        factory, groups = self._factory, self.spec.fit_groups
        splits = factory.inner_splits(position, keep_outputs=False)
        fits = [(place, group) for place in range(len(splits)) for group in groups]
        tasks = [factory.permuted(splits[i].task_for(group), self._block) for i, group in fits]
        results = yield from run_tasks(tasks)
        parts = [
            _of_test(task, result, splits[i].test)
            for (i, _), task, result in zip(fits, tasks, results, strict=True)
        ]
        scores, failed = (np.hstack(own) for own in zip(*parts, strict=True))
        split = np.concatenate([np.full(len(group), i) for i, group in fits])
        candidate = np.concatenate([group for _, group in fits])

        def search(own: Floats, faults: Bools) -> SearchResult | None:
            failures = [TrialFailure(0, each, "") for each in candidate[faults].tolist()]
            trials, sweep = Trials(split, candidate, own, failures), factory.sweep
            with suppress(NoWinnerError):
                return select(trials, self.spec.simplicity, sweep.metric, sweep.plan.tuning.rule)
            return None

        return list(map(search, scores, failed, strict=True))

    def _test(self, position: int, winners: Ints) -> Workflow[None]:
        """Permutations share a task where they have one winner or, for a lazy learner, one fit."""
        lazy = self.spec.learner.is_lazy
        groups = self.spec.fit_groups if lazy else [[own] for own in np.unique(winners).tolist()]
        chosen = [(group, np.flatnonzero(np.isin(winners, group))) for group in groups]
        chosen = [(group, places) for group, places in chosen if len(places)]
        tasks = [
            self._factory.permuted(
                self._factory.outer_scores(position, group), tuple(self._block[i] for i in places)
            )
            for group, places in chosen
        ]
        results = yield from run_tasks(tasks)
        for (group, places), task, result in zip(chosen, tasks, results, strict=True):
            own = np.arange(len(places)), np.searchsorted(group, winners[places])
            scores, failed = _of_test(task, result, 0)
            self.scores[places, position] = scores[own]
            self.failed[places] |= failed[own]


def _of_test(
    task: PermutedFit, result: PermutedScores | Failure, test: int
) -> tuple[Floats, Bools]:
    """Both (permutations, candidates)"""
    if isinstance(result, Failure):
        shape = len(task.permutations), len(task.shared_fit.candidates)
        return np.full(shape, np.nan), np.ones(shape, bool)
    return np.where(result.failed[:, test], np.nan, result.scores[:, test]), result.failed[:, test]
