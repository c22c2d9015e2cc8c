"""The default plan, scaled down until its estimated cost fits a budget.

The budget is in one core's seconds, so the plan is the same on every machine.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from tenfold.model_selection.cost import estimate_model_cost
from tenfold.model_selection.sweep import Sweep
from tenfold.plan.schema import Intervals, ModelPlan, Plan
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.target import Regression
from tenfold_workers.learners.registry import DEFAULT_LEARNERS, learner_named
from tenfold_workers.postprocessing.intervals import residuals_needed

DEFAULT_MODELS = tuple(ModelPlan(learner=learner) for learner in DEFAULT_LEARNERS)

_IMPORTANCE_ROWS = 2000
_SHUFFLED_ROWS = 5000
"""Rows times shuffles. Beyond this, further shuffles add time and little precision."""
_LEAST_SKEWNESS = 1
_SAMPLE_SIZES = (1_000_000, 500_000, 200_000, 100_000, 50_000, 20_000, 10_000, 5_000)


def fit_to_budget(plan: Plan, assemble: Callable[[list[ModelPlan], Plan], Sweep]) -> Sweep:
    sweep = assemble(list(DEFAULT_MODELS), plan)
    notes, models = [], []
    large = max(fold.test.size for fold in sweep.design.outer) > _IMPORTANCE_ROWS
    if large and sweep.importance_groups and plan.importance.max_rows is None:
        importance = plan.importance.model_copy(update={"max_rows": _IMPORTANCE_ROWS})
        plan = plan.model_copy(update={"importance": importance})
        notes.append(f"To save time, importance uses {_IMPORTANCE_ROWS:,} rows of each fold.")
    if "repeats" not in plan.importance.model_fields_set:
        wanted = math.ceil(_SHUFFLED_ROWS / sweep.data.dataset.n_rows)
        repeats = min(max(wanted, 2), plan.importance.repeats)
        importance = plan.importance.model_copy(update={"repeats": repeats})
        plan = plan.model_copy(update={"importance": importance})
    if (
        isinstance(sweep.data.dataset.target, Regression)
        and "intervals" not in plan.model_fields_set
    ):
        intervals = Intervals(level=0.9)
        if sweep.inner_sizes.fewest_tested >= residuals_needed(intervals.level):
            plan = plan.model_copy(update={"intervals": intervals})

    for model in sweep.plan.models:
        if learner_named(model.learner).blends:
            models.append(model)
            continue
        budget = learner_named(model.learner).budget
        if learner_named(model.learner).tries_log_target and _is_skewed(sweep.data.dataset):
            model = model.model_copy(update={"transform": ["none", "log"]})
        cuts = {}
        assert budget, "a learner of the default plan needs a budget"
        cheaper = _cheaper(model, budget.fewest_rows, sweep.data.dataset.n_rows)
        while (seconds := _seconds(assemble([model], plan))) > budget.seconds:
            if (step := next(cheaper, None)) is None:
                break
            model, key, wording = step
            cuts[key] = wording
        if seconds > budget.give_up_at * budget.seconds:
            notes.append(f"To save time, the default plan leaves out {model.title}.")
            continue
        models.append(model)
        if cuts:
            notes.append(f"To save time, {model.title} uses {', '.join(cuts.values())}.")
    if notes:
        notes.append("`tenfold init` writes this plan to a file, where you can lift those limits.")
    sweep = assemble(models, plan)
    return replace(sweep, notes=sweep.notes + notes, has_default_models=True)


def _is_skewed(dataset: Dataset) -> bool:
    """Whether the target is a positive number with a long right tail."""
    if dataset.classes or dataset.y.min() <= 0:
        return False
    centred = dataset.y / dataset.y.max()
    centred -= centred.mean()
    return bool((centred**3).mean() > _LEAST_SKEWNESS * centred.std() ** 3)


def _seconds(sweep: Sweep) -> float:
    return estimate_model_cost(sweep, sweep.models[0]).seconds


def _cheaper(model: ModelPlan, fewest_rows: int, rows: int) -> Iterator[tuple[ModelPlan, str, str]]:
    """Ever cheaper models, each with the key that changed and how to say so."""
    params = model.grids[0]
    if len(model.grids) > 1:
        model = model.model_copy(update={"params": params})
        yield model, "params", "one grid"
    for key, value in learner_named(model.learner).cheaper_grids(params):
        if params.get(key) != value:
            params = params | {key: value}
            model = model.model_copy(update={"params": params})
            yield model, key, f"{key} = {value}"
    for most in _SAMPLE_SIZES:
        if fewest_rows <= most < 0.8 * rows:
            model = model.model_copy(update={"max_train_rows": most})
            yield model, "rows", f"a sample of {most:,} rows of each training set"
