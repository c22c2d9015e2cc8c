"""Making one model's tasks, each with its estimated cost. Nothing here runs one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypedDict

from tenfold.model_selection.outcome import Winner
from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold.model_selection.task_cost import TaskCosts
from tenfold_workers.data.label_permutation import LabelPermutation
from tenfold_workers.data.rows import Rows
from tenfold_workers.inspection.contributions import ContributionRequest
from tenfold_workers.inspection.partial_dependence import (
    DependenceGrid,
    DependenceRequest,
    grid_for,
)
from tenfold_workers.inspection.permutation_importance import ImportanceRequest
from tenfold_workers.metrics.registry import METRICS
from tenfold_workers.metrics.scorer import Scorer
from tenfold_workers.postprocessing.intervals import residuals_needed
from tenfold_workers.postprocessing.spec import PostprocessorSpec
from tenfold_workers.postprocessing.threshold import ThresholdRule
from tenfold_workers.tasks.specs import (
    ExplanationFit,
    FinalFit,
    InnerFit,
    OuterFit,
    OutOfBagFit,
    PermutedFit,
    Task,
)
from tenfold_workers.training import SharedFit

TOP_FEATURES = 4
"""How many features get dependence curves when the plan names none."""
_ICE_CURVES = 50
_MOST_KEPT_OUTPUTS = 2**23
"""Of all of a model's tuning fits. With more, its winners are fitted on the inner splits again."""


@dataclass(frozen=True)
class TuningSplit:
    task_for: Callable[[Sequence[int]], InnerFit | OutOfBagFit]
    """From candidates that share a fit."""
    test: int
    """Which of the task's test sets is this search's."""


class TaskFactory:
    """A position is an outer split's, or None for the final fit."""

    def __init__(self, sweep: Sweep, spec: ModelSpec) -> None:
        self.sweep = sweep
        self.spec = spec
        self.costs = TaskCosts(sweep, spec)
        self._competes = spec is not sweep.baseline

    @cached_property
    def needs_search(self) -> bool:
        """With rival models, even one candidate needs an inner score, for `auto` to compare."""
        wanted = self.spec.needs_inner_fits or self.sweep.has_auto
        return self._competes and wanted and not self.spec.learner.blends

    def tuning_splits(self, position: int | None) -> list[TuningSplit]:
        if not self.sweep.tunes_out_of_bag(self.spec):
            return self.inner_splits(position, self.keeps_outputs, tuning=True)
        train = self.sweep.design.tuning_rows(position)
        return [TuningSplit(partial(self._out_of_bag_fit, train, position is None), test=0)]

    def inner_splits(
        self, position: int | None, keep_outputs: bool, tuning: bool = False
    ) -> list[TuningSplit]:
        """Where the outer folds are the inner folds, folds i and j share one fit without either."""
        design = self.sweep.design
        splits = []
        for place, split in enumerate(design.inner(position)):
            tests: tuple[Rows, ...] = (split.test,)
            if design.inner_plan is None and position is not None:
                both = split.test, Rows(split.test.partition, design.outer[position].test.parts)
                tests = tuple(sorted(both, key=lambda rows: rows.parts))
            diagnoses = tuning and position is None and place == 0
            task_for = partial(self._inner_fit, split.train, tests, keep_outputs, diagnoses)
            if tuning and position is None and self._final_search_serves_refits:
                task_for = partial(task_for, may_serve_refit=True)
            splits.append(TuningSplit(task_for, tests.index(split.test)))
        return splits

    def outer_scores(self, position: int, candidates: Sequence[int]) -> InnerFit:
        """Only the tuning metric, on an outer test set."""
        fold = self.sweep.design.outer[position]
        return self._inner_fit(fold.train, (fold.test,), False, False, candidates)

    def permuted(self, task: Task[Any], permutations: tuple[LabelPermutation, ...]) -> PermutedFit:
        assert isinstance(task, InnerFit)
        fit, tested = task.shared_fit, sum(rows.size for rows in task.tests)
        labels = self._labels(fit, task.train.size, tested)
        each = self.costs.another_permutation(fit, task.train.size, tested)
        labels["seconds"] += (len(permutations) - 1) * each
        return PermutedFit(fit, task.train, task.tests, task.metric, permutations, **labels)

    def outer_fit(
        self, position: int, winner: Winner, postprocessors: tuple[PostprocessorSpec, ...] = ()
    ) -> OuterFit:
        fold = self.sweep.design.outer[position]
        shared_fit = self.refit(winner)
        dependence = self._dependence(position, self.named_grids) if self.named_grids else None
        swaps = _dependence_swaps(dependence, fold.test.size) if dependence else 0
        if importance := self._importance:
            rows = min(fold.test.size, importance.max_rows or fold.test.size)
            swaps += rows * len(self.sweep.importance_groups) * importance.repeats
            if (units := self.sweep.design.independent_units) is not None and fold.test.size > 1:
                importance = replace(importance, units=units[fold.test.indices()])
        return OuterFit(
            shared_fit,
            fold.train,
            fold.test,
            self.sweep.metrics,
            importance,
            dependence,
            postprocessors,
            **self._labels(shared_fit, fold.train.size, fold.test.size, swaps),
        )

    def explanation_fit(
        self,
        position: int,
        winner: Winner,
        grids: tuple[DependenceGrid, ...],
        contributions: ContributionRequest | None = None,
    ) -> ExplanationFit:
        fold = self.sweep.design.outer[position]
        shared_fit = self.refit(winner)
        request = self._dependence(position, grids) if grids else None
        swaps = _dependence_swaps(request, fold.test.size) if request else 0
        labels = self._labels(shared_fit, fold.train.size, 0, swaps)
        return ExplanationFit(shared_fit, fold.train, fold.test, request, contributions, **labels)

    def path_seconds(self, winner: Winner) -> float:
        """To follow one row along one path, for its contributions."""
        cost = self.costs.of(self.refit(winner), self.sweep.design.outer[0].train.size)
        features = len(self.spec.features or self.sweep.data.dataset.names)
        return 2 * cost.row_seconds + features * cost.swap_seconds

    def final_fit(
        self, winner: Winner, postprocessors: tuple[PostprocessorSpec, ...] = ()
    ) -> FinalFit:
        shared_fit = self.refit(winner)
        rows = self.sweep.design.final_rows
        if self.costs.builds_on_folds(shared_fit, rows.size):
            rows = self.sweep.design.final_rows_by_fold
        group = next(group for group in self.spec.fit_groups if winner.candidate in group)
        importance = self._importance
        labels = self._labels(shared_fit, rows.size, 0)
        labels["memory"] *= 2  # the model, and its saved copy
        return FinalFit(
            shared_fit,
            rows,
            path=self.shared_fit(group),
            postprocessors=postprocessors,
            diagnostics=self._has_out_of_bag_rows(winner.candidate, rows.size),
            importance=importance if importance and importance.out_of_bag else None,
            **labels,
        )

    def refit(self, winner: Winner) -> SharedFit:
        fit = self.shared_fit([winner.candidate])
        if members := winner.members:
            fits = [TaskFactory(self.sweep, m.spec).refit(m.winner) for m in members]
            params = self.spec.learner.params(members=fits, weights=[m.weight for m in members])
            fit = replace(fit, candidates=(replace(fit.candidates[0], params=params),))
        steps = tuple(step for step in (winner.calibration, winner.threshold) if step)
        if not steps and winner.smearing == 1:
            return fit  # the same object for every fold, whose digest and cost are known
        return replace(fit, smearing=winner.smearing, postprocessors=steps)

    def shared_fit(self, candidates: Sequence[int]) -> SharedFit:
        key = tuple(candidates)
        spec = self.spec
        if key not in spec.shared_fits:
            chosen = tuple(spec.candidates[i] for i in key)
            seed = self.sweep.plan.seed
            spec.shared_fits[key] = SharedFit(
                spec.learner_name, chosen, spec.max_train_rows, seed, spec.features
            )
        return spec.shared_fits[key]

    @property
    def interval_level(self) -> float | None:
        intervals = self.sweep.plan.intervals
        return intervals.level if intervals and self._competes else None

    @property
    def threshold_rule(self) -> ThresholdRule | None:
        return self.sweep.threshold_rule if self._competes else None

    @cached_property
    def _tuning_threshold(self) -> ThresholdRule | None:
        return self.threshold_rule if METRICS[self.sweep.metric].uses_labels else None

    @property
    def adjusts_probabilities(self) -> bool:
        """Whether it has a calibration or a threshold to fit."""
        return self._competes and (self.spec.calibrate is not None or self.sweep.tunes_threshold)

    def calibrates_out_of_bag(self, candidate: int, train_rows: int) -> bool:
        spec, level = self.spec, self.interval_level
        if level is None or not spec.out_of_bag:
            return False
        params = spec.candidates[candidate].params
        rows = spec.rows_used(train_rows)
        return spec.learner.calibration_rows(params, rows) >= residuals_needed(level)

    @cached_property
    def needs_out_of_fold(self) -> bool:
        """Whether an ensemble or a postprocessor may ask for a winner's inner predictions."""
        if not self._competes or self.spec.learner.blends:
            return False
        rows = self.sweep.design.outer[0].train.size
        out_of_bag = all(self.calibrates_out_of_bag(c, rows) for c in self.spec.feasible)
        conformal = self.interval_level is not None and not out_of_bag
        return self.sweep.has_ensemble or self.adjusts_probabilities or conformal

    @cached_property
    def keeps_outputs(self) -> bool:
        """Whether those come from the tuning fits."""
        sweep = self.sweep
        spec = self.spec
        inner = self.sweep.inner_sizes
        if not self.needs_search or sweep.tunes_out_of_bag(spec):
            return False
        wanted = self.needs_out_of_fold and (sweep.has_ensemble or spec.learner.exact_path)
        count = (
            inner.fits * inner.test_rows * len(spec.feasible) * sweep.data.dataset.target.outputs
        )
        return wanted and count <= _MOST_KEPT_OUTPUTS

    @property
    def inspects_top_features(self) -> bool:
        named = self.sweep.plan.dependence.features
        return self._competes and named is None and bool(self.single_features)

    @cached_property
    def single_features(self) -> dict[int, int]:
        """The features that have an importance of their own, by their place in that table."""
        groups = enumerate(self.sweep.importance_groups.values())
        seen = set(self.spec.features or range(len(self.sweep.data.dataset.names)))
        return {place: own[0] for place, own in groups if len(own) == 1 and own[0] in seen}

    @cached_property
    def named_grids(self) -> tuple[DependenceGrid, ...]:
        positions = self.sweep.data.dataset.positions
        named = self.sweep.plan.dependence.features
        entries = [(e,) if isinstance(e, str) else e for e in dict.fromkeys(named or ())]
        wanted = [tuple(positions[name] for name in entry) for entry in entries]
        return self.grids(wanted) if self._competes else ()

    def grids(self, features: Sequence[tuple[int, ...]]) -> tuple[DependenceGrid, ...]:
        dataset = self.sweep.data.dataset
        points = self.sweep.plan.dependence.points
        grids = (grid_for(dataset, each, points) for each in features)
        return tuple(grid for grid in grids if len(grid.points))

    def _inner_fit(
        self,
        train: Rows,
        tests: tuple[Rows, ...],
        keep_outputs: bool,
        diagnoses: bool,
        candidates: Sequence[int],
        may_serve_refit: bool = False,
    ) -> InnerFit:
        shared_fit = self.shared_fit(candidates)
        strength = diagnoses and self._has_out_of_bag_rows(candidates[0], train.size)
        labels = self._labels(shared_fit, train.size, sum([rows.size for rows in tests]))
        metric, threshold = self.sweep.metric, self._tuning_threshold
        return InnerFit(
            shared_fit,
            train,
            tests,
            metric,
            keep_outputs,
            strength,
            threshold,
            may_serve_refit,
            **labels,
        )

    @property
    def _final_search_serves_refits(self) -> bool:
        """Where the outer folds are the inner folds, it fits on the outer training sets. A task
        that has a timeout runs by itself.
        """
        shares_folds = self.sweep.design.inner_plan is None
        return shares_folds and self.spec.learner.reuses_search_fit and not self.spec.timeout

    def _out_of_bag_fit(
        self, train: Rows, diagnoses: bool, candidates: Sequence[int]
    ) -> OutOfBagFit:
        shared_fit = self.shared_fit(candidates)
        strength = diagnoses and self._has_out_of_bag_rows(candidates[0], train.size)
        labels = self._labels(shared_fit, train.size, train.size // 2)
        return OutOfBagFit(shared_fit, train, self.sweep.metric, strength, **labels)

    def _has_out_of_bag_rows(self, candidate: int, train_rows: int) -> bool:
        spec = self.spec
        params = spec.candidates[candidate].params
        rows = spec.rows_used(train_rows)
        return spec.out_of_bag and spec.learner.has_out_of_bag_rows(params, rows)

    def _labels(self, shared_fit: SharedFit, train: int, test: int, swaps: int = 0) -> _Labels:
        seconds, memory = self.costs.estimate(shared_fit, train, test, swaps)
        return _Labels(
            scorer=self.sweep.scorer,
            permutation=self.sweep.permutation,
            target=self.sweep.target,
            model=self.spec.name,
            seconds=seconds,
            memory=memory,
            timeout=self.spec.timeout,
        )

    @cached_property
    def _importance(self) -> ImportanceRequest | None:
        sweep = self.sweep
        asked = self.sweep.plan.importance
        if not (self._competes and sweep.importance_groups):
            return None
        groups = tuple(sweep.importance_groups.values())
        outer = sweep.design.outer_plan
        by_unit = outer.method in ("loo", "column") and outer.test is None
        return ImportanceRequest(
            groups=groups if asked.groups or asked.features is not None else None,
            repeats=asked.repeats,
            metric=asked.metric or sweep.metric,
            max_rows=asked.max_rows,
            within_fold=not by_unit and sweep.data.groups is None,
            out_of_bag=asked.method == "oob" and self.spec.out_of_bag,
        )

    def _dependence(self, position: int, grids: tuple[DependenceGrid, ...]) -> DependenceRequest:
        each = math.ceil(_ICE_CURVES / len(self.sweep.design.outer))
        ice_rows = each if position * each < _ICE_CURVES else 0
        return DependenceRequest(grids, self.sweep.plan.dependence.max_rows, ice_rows)


class _Labels(TypedDict):
    """What every kind of task carries."""

    scorer: Scorer | None
    permutation: LabelPermutation | None
    target: int
    model: str
    seconds: float
    memory: int
    timeout: float | None


def _dependence_swaps(request: DependenceRequest, test_rows: int) -> int:
    rows = min(test_rows, request.max_rows)
    return sum(rows * len(grid.points) + 3 * request.max_rows for grid in request.grids)
