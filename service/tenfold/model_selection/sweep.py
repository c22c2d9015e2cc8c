"""A sweep: a plan resolved against its data, with nothing left to decide."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

from tenfold.plan.schema import Aim, Dependence, Plan
from tenfold.splits.design import Design
from tenfold.tables.data import Data
from tenfold_workers.base import Learner, Shape
from tenfold_workers.data.label_permutation import Exchangeable, LabelPermutation
from tenfold_workers.hashing import derive_seed
from tenfold_workers.learners.registry import learner_named
from tenfold_workers.metrics.scorer import Scorer
from tenfold_workers.postprocessing.calibration import CalibrationMethod
from tenfold_workers.postprocessing.threshold import ThresholdRule
from tenfold_workers.preprocessing.params import PrepParams
from tenfold_workers.training import Candidate, SharedFit


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """One of the plan's models, with its grid expanded. Lists are indexed by candidate."""

    name: str
    learner_name: str
    candidates: list[Candidate]
    settings: list[dict[str, Any]]
    """The parameters and preprocessing that the grid names, as a plan would write them."""
    simplicity: list[int]
    """Each candidate's place in order of simplicity, 0 being the simplest."""
    left_out: dict[int, str]
    """Candidates that cannot be fitted on the smallest training set, and why."""
    shapes: list[Shape]
    """Of the smallest training set, after each candidate's preprocessing."""
    fit_groups: list[list[int]]
    """The candidates that are not left out, grouped by the fit that they share."""
    max_train_rows: int | None = None
    features: tuple[int, ...] | None = None
    calibrate: CalibrationMethod | None = None
    timeout: float | None = None
    out_of_bag: bool = False
    """Whether it has bags, and a row out of one is new to the tree."""

    @property
    def learner(self) -> Learner[Any]:
        return learner_named(self.learner_name)

    @cached_property
    def feasible(self) -> list[int]:
        """The candidates that are not left out."""
        return [i for i in range(len(self.candidates)) if i not in self.left_out]

    @cached_property
    def settings_as_json(self) -> list[str]:
        return [json.dumps(own, ensure_ascii=False) for own in self.settings]

    @property
    def needs_inner_fits(self) -> bool:
        """To choose a candidate, or to find a smearing factor."""
        return len(self.feasible) > 1 or self.transforms_target

    @cached_property
    def transforms_target(self) -> bool:
        return any(candidate.transform != "none" for candidate in self.candidates)

    @cached_property
    def shape_by_prep(self) -> dict[PrepParams, Shape]:
        return {own.prep: shape for own, shape in zip(self.candidates, self.shapes, strict=True)}

    @cached_property
    def with_out_of_bag(self) -> ModelSpec:
        return replace(self, out_of_bag=True)

    @cached_property
    def shared_fits(self) -> dict[tuple[int, ...], SharedFit]:
        """Those made so far, by their candidates. Every target and permutation uses the same."""
        return {}

    @cached_property
    def typical(self) -> int:
        """The candidate whose cost stands for that of the winner."""
        by_simplicity = sorted(self.feasible, key=self.simplicity.__getitem__)
        return by_simplicity[len(by_simplicity) * 2 // 3]

    def rows_used(self, train_rows: int) -> int:
        return min(train_rows, self.max_train_rows or train_rows)


@dataclass(frozen=True)
class InnerSizes:
    """The fits that tuning one fit group takes, over every outer fold and the final search."""

    splits: int = 0
    """Before any are shared."""
    fits: int = 0
    train_rows: float = 0
    test_rows: float = 0
    """Means over those fits."""
    smallest_train: int = 2**62
    fewest_tested: int = 0
    """The rows that one search holds out, at least."""


@dataclass(frozen=True, eq=False)
class Sweep:
    plan: Plan
    """With its defaults filled in: the models and their grids, the outer split, the metrics."""
    data: Data
    design: Design
    inner_sizes: InnerSizes
    models: list[ModelSpec]
    baseline: ModelSpec
    metric: str
    """What tuning optimises."""
    metrics: tuple[str, ...]
    """All that are reported."""
    importance_groups: dict[str, tuple[int, ...]]
    """The features behind each row of the importance table. Empty when it is turned off."""
    notes: list[str]
    """What was decided for the user, in the data and in the plan."""
    doubts: list[str]
    """Reasons to think that the scores will flatter. They lead the headline."""
    warnings: list[str]
    """The doubts, then lesser ones."""
    run_id: str
    """A digest of the data and the plan, wherever the data lies."""
    scorer: Scorer | None = None
    exchangeable: Exchangeable | None = None
    """Set where the plan asks for a permutation test."""
    permutation: LabelPermutation | None = None
    """Set in one of that test's own sweeps, whose `data` has it applied."""
    target: int = 0
    """Its position among the experiment's sweeps."""
    has_default_models: bool = False
    """Whether the plan named no model, so that tenfold chose the learners and their grids."""

    def for_scores_only(self) -> Sweep:
        changes = {"dependence": Dependence(features=[]), "intervals": None}
        plan = self.plan.model_copy(update=changes)
        return replace(self, plan=plan, importance_groups={}, metrics=(self.metric,))

    def label_permutation(self, number: int) -> LabelPermutation:
        assert self.exchangeable
        seed = derive_seed(self.plan.seed, "label permutation", number)
        return LabelPermutation(self.exchangeable, seed)

    def permuted(self, number: int) -> Sweep:
        """Its inner splits are stratified by its own labels, as the real ones' are."""
        permutation = self.label_permutation(number)
        data = replace(self.data, dataset=permutation.apply(self.data.dataset))
        structure = replace(self.design.inner_structure, strata=data.dataset.target.strata())
        design = replace(self.design, inner_structure=structure)
        return replace(self.for_scores_only(), data=data, design=design, permutation=permutation)

    @property
    def permutes_in_blocks(self) -> bool:
        """Whether all permutations need the same tuning fits, and nothing of them but scores."""
        inner, plan = self.design.inner_plan, self.plan
        if inner and (inner.method == "splitter" or self.data.dataset.classes):
            return False
        return not (
            self.has_ensemble
            or plan.decision
            or plan.tuning.search == "race"
            or any(
                m.calibrate or m.transforms_target or self.tunes_out_of_bag(m) for m in self.models
            )
        )

    @property
    def estimators(self) -> set[str]:
        """The classes that the plan names."""
        return {name for spec in self.models for name in spec.candidates[0].params.estimators}

    @property
    def with_baseline(self) -> list[ModelSpec]:
        return [*self.models, self.baseline]

    @property
    def has_auto(self) -> bool:
        """Whether there is a choice between models, which the outer folds must then judge too."""
        return len(self.models) > 1

    @property
    def has_ensemble(self) -> bool:
        return any(spec.learner.blends for spec in self.models)

    @cached_property
    def threshold_rule(self) -> ThresholdRule | None:
        threshold = self.plan.decision.threshold if self.plan.decision else None
        if isinstance(threshold, Aim):
            [(aim, value)] = threshold.model_dump(exclude_none=True).items()
            return ThresholdRule(cast(Any, aim), value)
        if isinstance(threshold, float):
            return ThresholdRule("fixed", threshold)
        return ThresholdRule(threshold) if threshold else None

    @property
    def tunes_threshold(self) -> bool:
        return self.threshold_rule is not None and self.threshold_rule.aim != "fixed"

    def tunes_out_of_bag(self, spec: ModelSpec) -> bool:
        return spec.out_of_bag and bool(self.plan.inner and self.plan.inner.method == "oob")
