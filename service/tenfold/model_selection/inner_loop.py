"""One model on one outer training set: its search, and its winner's out-of-fold predictions."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from tenfold.model_selection.model_run import ModelRun, Position
from tenfold.model_selection.outcome import Winner
from tenfold.model_selection.selection import SearchResult, TrialFailure, Trials, select
from tenfold.model_selection.task_factory import TuningSplit
from tenfold.model_selection.tuners.base import Fit, Rounds, Tuner
from tenfold.model_selection.workflow import Workflow, gather, run_tasks
from tenfold_workers.arrays import Floats
from tenfold_workers.data.rows import Rows
from tenfold_workers.jit.threads import chunks
from tenfold_workers.metrics.registry import METRICS, Metric
from tenfold_workers.postprocessing.spec import OutOfFold
from tenfold_workers.tasks.results import Failure, InnerResult
from tenfold_workers.tasks.specs import InnerFit, Task

_FITS_AT_ONCE = 1000


class _Kept(NamedTuple):
    """A fit's test rows, and its candidates' predictions for them."""

    test: Rows
    outputs: Floats
    decisions: Floats | None

    @classmethod
    def of(cls, task: InnerFit, result: InnerResult, test: int) -> _Kept:
        assert result.outputs
        decisions = result.decisions[test] if result.decisions else None
        return cls(task.tests[test], result.outputs[test], decisions)

    def of_candidate(self, place: int) -> OutOfFold:
        decision = None if self.decisions is None else self.decisions[place]
        return OutOfFold((self.test,), self.outputs[place], decision)


class _Scored(NamedTuple):
    """Some fits' trials, and where each fit's trials end."""

    trials: Trials
    ends: list[int]

    def losses(self, metric: Metric) -> list[Floats]:
        losses = metric.as_loss(self.trials.score)
        return [losses[start:end] for start, end in pairwise([0, *self.ends])]


class InnerLoop:
    def __init__(self, run: ModelRun, position: Position) -> None:
        self._run = run
        self._position = position
        self._outputs: dict[Fit, _Kept] = {}
        """Where memory allows keeping them."""
        self._smearing: dict[Fit, Floats] = {}

    def tune(self, tuner: Tuner) -> Workflow[SearchResult]:
        """Raises NoWinnerError."""
        sweep = self._run.tasks.sweep
        spec = self._run.spec
        splits = self._run.tasks.tuning_splits(self._position)
        batches: list[_Scored] = []
        rounds = tuner.search(len(spec.fit_groups), len(splits))
        fits = next(rounds, None)
        while fits is not None:
            if fits and fits[0].borrowed:
                losses = yield from self._borrowed_losses(fits)
            else:
                # A round can be huge, and a workflow's tasks are made only when there is room.
                parts = chunks(len(fits), _FITS_AT_ONCE)
                scored = yield from gather([self._score(fits[part], splits) for part in parts])
                batches += scored
                losses = [loss for own in scored for loss in own.losses(METRICS[sweep.metric])]
            fits = _next_round(rounds, losses)
        # The final search has every repeat of the outer folds, and those that were scored had one.
        on_outer_folds = self._position is None and sweep.design.inner_plan is None
        repeats = sweep.design.outer_plan.repeats if on_outer_folds else 1
        trials = _in_order([own.trials for own in batches])
        return select(trials, spec.simplicity, sweep.metric, sweep.plan.tuning.rule, repeats)

    def winner(self, candidate: int) -> Winner:
        groups = self._run.spec.fit_groups
        factors = [
            found[groups[fit.group].index(candidate)]
            for fit, found in sorted(self._smearing.items())
            if candidate in groups[fit.group]
        ]
        return Winner(candidate, smearing=float(np.mean(factors)) if factors else 1.0)

    def out_of_fold(self, candidate: int) -> Workflow[OutOfFold | Failure]:
        """From the tuning fits if they kept their predictions, and else from fits of its own."""
        groups = self._run.spec.fit_groups
        parts = [
            kept.of_candidate(groups[fit.group].index(candidate))
            for fit, kept in sorted(self._outputs.items())
            if candidate in groups[fit.group]
        ]
        if not parts:
            splits = self._run.tasks.inner_splits(self._position, keep_outputs=True)
            tasks = [split.task_for([candidate]) for split in splits]
            results = yield from run_tasks(tasks)
            for split, task, result in zip(splits, tasks, results, strict=True):
                if isinstance(result, Failure):
                    return result
                if causes := [f.cause for f in result.failures if f.test == split.test]:
                    return Failure(causes[0])
                assert isinstance(task, InnerFit)
                parts.append(_Kept.of(task, result, split.test).of_candidate(0))
        return OutOfFold.concatenate(parts)

    def _borrowed_losses(self, fits: Sequence[Fit]) -> Workflow[list[Floats]]:
        splits, groups = self._run.tasks.tuning_splits(0), self._run.spec.fit_groups
        results = yield from run_tasks([splits[f.split].task_for(groups[f.group]) for f in fits])
        metric = METRICS[self._run.tasks.sweep.metric]
        return [
            np.full(len(groups[fit.group]), np.nan)
            if isinstance(result, Failure)
            else metric.as_loss(result.scores[splits[fit.split].test])
            for fit, result in zip(fits, results, strict=True)
        ]

    def _score(self, fits: Sequence[Fit], splits: Sequence[TuningSplit]) -> Workflow[_Scored]:
        groups = [self._run.spec.fit_groups[fit.group] for fit in fits]
        tasks = [splits[fit.split].task_for(group) for fit, group in zip(fits, groups, strict=True)]
        results = yield from run_tasks(tasks)
        failures: list[TrialFailure] = []
        scores = [
            self._take(fit, task, splits[fit.split].test, result, failures)
            for fit, task, result in zip(fits, tasks, results, strict=True)
        ]
        sizes = list(map(len, groups))
        split = np.repeat([fit.split for fit in fits], sizes)
        candidate = np.fromiter(chain.from_iterable(groups), np.int64)
        trials = Trials(split, candidate, np.concatenate(scores), failures)
        return _Scored(trials, list(accumulate(sizes)))

    def _take(
        self,
        fit: Fit,
        task: Task[InnerResult],
        test: int,
        result: InnerResult | Failure,
        failures: list[TrialFailure],
    ) -> Floats:
        """Gives the scores of the fit's candidates, and notes all else that came with them."""
        group = self._run.spec.fit_groups[fit.group]
        if isinstance(result, Failure):
            failures += [TrialFailure(fit.split, candidate, result.cause) for candidate in group]
            return np.full(len(group), np.nan)
        failures += [
            TrialFailure(fit.split, group[failure.candidate], failure.cause)
            for failure in result.failures
            if failure.test == test
        ]
        if test == 0:  # a fit that two searches share warns once
            self._run.remarks.update(result.warnings)
        if result.smearing is not None:
            self._smearing[fit] = result.smearing[test]
        if result.tree_strength:
            self._run.tree_strength.append((group, result.tree_strength))
        if isinstance(task, InnerFit) and result.outputs:
            self._outputs[fit] = _Kept.of(task, result, test)
        return np.asarray(result.scores[test])


def _next_round(rounds: Rounds, losses: list[Floats]) -> Sequence[Fit] | None:
    try:
        return rounds.send(losses)
    except StopIteration:
        return None


def _in_order(each: Sequence[Trials]) -> Trials:
    """By split, and then by candidate."""
    split = np.concatenate([own.split for own in each])
    candidate = np.concatenate([own.candidate for own in each])
    score = np.concatenate([own.score for own in each])
    order = np.argsort(split * (candidate.max() + 1) + candidate, kind="stable")
    failures = [failure for own in each for failure in own.failures]
    return Trials(split[order], candidate[order], score[order], failures)
