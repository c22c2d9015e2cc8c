"""From a plan and its table to a sweep. Every check that needs the data is made here."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from tenfold.errors import InputError
from tenfold.leakage.checks import load_checked
from tenfold.leakage.detection import explained_by
from tenfold.model_selection import out_of_bag
from tenfold.model_selection.defaults import DEFAULT_MODELS, fit_to_budget
from tenfold.model_selection.experiment import Experiment
from tenfold.model_selection.learning_curve import check_curve
from tenfold.model_selection.search_space import (
    SearchSpaceBuilder,
    SpecCache,
    check_learner,
    feature_position,
)
from tenfold.model_selection.sweep import InnerSizes, ModelSpec, Sweep
from tenfold.model_selection.user_objects import bound_scorer, check_scorer, pickled_estimators
from tenfold.plan.loading import as_written
from tenfold.plan.objects import Objects
from tenfold.plan.schema import ModelPlan, Plan, Splitting
from tenfold.splits.design import Design, design_splits
from tenfold.splits.exchangeability import find_exchangeable
from tenfold.tables.data import Data
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.target import Regression
from tenfold_workers.hashing import digest
from tenfold_workers.learners.registry import learner_named
from tenfold_workers.metrics.registry import METRICS, metrics_for, suitable_metrics
from tenfold_workers.metrics.scorer import SCORER
from tenfold_workers.pickled import Pickled
from tenfold_workers.postprocessing.intervals import residuals_needed
from tenfold_workers.text import did_you_mean

MOST_TASKS = 2_000_000
MOST_TRIALS = 100_000_000
_IMPORTANCE_CELLS = 200_000_000


def resolve(
    plan: Plan,
    table: pa.Table | None = None,
    allowed_packages: Sequence[str] = (),
    objects: Objects | None = None,
) -> Experiment:
    given = Objects() if objects is None else objects
    _check_names(plan, given)
    out_of_bag.refuse_contradiction(plan)
    plan, targets = load_checked(plan, table)
    if given.scorer and len({data.dataset.classes for data in targets.values.values()}) > 1:
        raise InputError("A scorer needs the same classes in every target. Name a metric instead.")
    specs: SpecCache = {}
    designs: dict[str, Design] = {}

    def sweep_for(name: str, data: Data) -> Sweep:
        own = plan.data.model_copy(update={"target": name}) if targets.many else plan.data
        own_plan = plan.model_copy(update={"data": own})
        dataset = data.dataset
        # Targets with the same rows and strata get the same splits. A splitter sees the values.
        labels = dataset.y if given.splitters else dataset.target.strata()
        if (key := digest(dataset.x_digest, labels, data.copies)) not in designs:
            with explained_by(data.detected):
                designs[key] = design_splits(own_plan, data, given.splitters)
        return _sweep(own_plan, data, designs[key], table, allowed_packages, given, specs)

    experiment = Experiment.of(plan, targets.map(sweep_for))
    _check_size(experiment)
    return experiment


def _sweep(
    plan: Plan,
    data: Data,
    design: Design,
    table: pa.Table | None,
    allowed_packages: Sequence[str],
    objects: Objects,
    known_specs: SpecCache,
) -> Sweep:
    dataset = data.dataset
    models = plan.models or list(DEFAULT_MODELS)
    smallest = min(fold.train.size for fold in design.outer)
    pickled, scorer = pickled_estimators(objects, data, table), bound_scorer(objects, data)
    builder = SearchSpaceBuilder(
        dataset, data.layout, smallest, plan.seed, allowed_packages, pickled, known_specs
    )
    inner_sizes = InnerSizes()
    if plan.decision and dataset.n_classes != 2:
        found = f"has {dataset.n_classes}" if dataset.classes else "is a number"
        raise InputError(f"[decision] is for two classes, and this target {found}. Remove it.")
    metric = SCORER if scorer else _metric(plan.tuning.metric, "tuning.metric", dataset)
    suitable = suitable_metrics(dataset.target.task, dataset.y, dataset.n_classes)
    pickles = [*pickled.values(), *([scorer.pickled] if scorer else [])]
    if _needs_inner_splits(plan, models, builder):
        with explained_by(data.detected):
            inner_sizes = _inner_sizes(design, metric, dataset.target.task)
        builder = replace(builder, smallest_train=min(smallest, inner_sizes.smallest_train))

    exchangeable, notes = None, data.notes + design.notes
    if plan.permutations:
        with explained_by(data.detected):
            exchangeable, note = find_exchangeable(data, design)
        notes.append(note)

    def assemble(chosen: list[ModelPlan], base: Plan = plan) -> Sweep:
        chosen = [builder.with_default_grid(model, not plan.models) for model in chosen]
        specs = [builder.build(model, position) for position, model in enumerate(chosen)]
        specs, bag_notes = out_of_bag.mark_valid(specs, data, design, smallest)
        resolved = _resolved(base, chosen, data, design, metric)
        doubts = data.doubts + design.doubts
        return Sweep(
            plan=resolved,
            data=data,
            design=design,
            inner_sizes=inner_sizes,
            models=specs,
            baseline=builder.baseline(),
            metric=metric,
            metrics=(*suitable, SCORER) if scorer else suitable,
            importance_groups=_importance_groups(plan, dataset),
            notes=notes + bag_notes,
            doubts=doubts,
            warnings=doubts + data.warnings + _left_out(specs),
            run_id=_run_id(resolved, dataset, design, pickles),
            scorer=scorer,
            exchangeable=exchangeable,
        )

    sweep = assemble(models) if plan.models else fit_to_budget(plan, assemble)
    check_scorer(scorer, sweep.models)
    _check_explanations(sweep)
    out_of_bag.check_requests(sweep)
    check_curve(sweep)
    return sweep


def _check_names(plan: Plan, objects: Objects) -> None:
    """Before the data is read, which may take long."""
    for position, model in enumerate(plan.models):
        check_learner(model, f"models[{position}]", model.title in objects.estimators)
    if plan.models and all(learner_named(model.learner).blends for model in plan.models):
        raise InputError("An ensemble blends the plan's other models, and it has none. Add some.")
    for section, name in (("tuning", plan.tuning.metric), ("importance", plan.importance.metric)):
        named = [metric for metric in METRICS if metric != SCORER]
        if name is not None and name not in named and not (objects.scorer and section == "tuning"):
            raise InputError(
                f"{section}.metric = {as_written(name)}: it should be one of {', '.join(named)}."
                + did_you_mean(name, named)
            )
        if name is not None and METRICS[name].ideal is not None:
            raise InputError(
                f"{section}.metric = {as_written(name)} has no best end to aim for. To reward "
                "calibration, use brier or log_loss."
            )


def _needs_inner_splits(plan: Plan, models: list[ModelPlan], builder: SearchSpaceBuilder) -> bool:
    if len(models) > 1 or plan.intervals or plan.decision or models[0].calibrate:
        return True
    return builder.build(builder.with_default_grid(models[0]), 0).needs_inner_fits


def _inner_sizes(design: Design, metric: str, task: str) -> InnerSizes:
    """Makes every inner split once, so that one that cannot be made is refused before any fit."""
    trains: dict[str, int] = {}
    tested = count = 0
    fewest_tested = design.final_rows.size
    searches = design.searches()
    for positions in searches:
        splits = design.inner(positions[0])
        if len(splits) * len(searches) > 2 * MOST_TASKS:
            raise InputError(
                f"{len(design.outer):,} outer splits of about {len(splits):,} inner splits "
                f"each are over the limit of {MOST_TASKS:,} tasks. Use fewer folds."
            )
        if not METRICS[metric].defined_on_one_row and all(s.test.size == 1 for s in splits):
            works = _defined_on_one_row(task)
            raise InputError(
                f"tuning.metric = {metric!r} is undefined on one row, and each inner test set has "
                f"one. Tune on {works}, or use larger inner folds."
            )
        trains |= {split.train.digest: split.train.size for split in splits}
        tested += sum(split.test.size for split in splits)
        count += len(splits) * len(positions)
        # Repeats test the same rows again.
        rows = min(design.tuning_rows(positions[0]).size, sum(split.test.size for split in splits))
        fewest_tested = min(fewest_tested, rows)
    fits = len(trains)
    return InnerSizes(
        splits=count,
        fits=fits,
        train_rows=sum(trains.values()) / fits,
        test_rows=tested / fits,
        smallest_train=min(trains.values()),
        fewest_tested=fewest_tested,
    )


def _defined_on_one_row(task: str) -> str:
    *others, last = (name for name in metrics_for(task) if METRICS[name].is_row_mean)
    return f"{', '.join(others)} or {last}"


def _metric(named: str | None, where: str, dataset: Dataset) -> str:
    task = dataset.target.task
    suitable = metrics_for(dataset.target.task)
    if named is not None and named not in suitable:
        raise InputError(f"{where} = {named!r} does not suit {task}: use {', '.join(suitable)}.")
    if named is not None and not METRICS[named].suits(dataset.y, dataset.n_classes):
        raise InputError(
            f"{where} = {named!r} needs a {METRICS[named].target_sign} target, and this one goes "
            f"down to {dataset.y.min():g}. Use mse or mae."
        )
    return named or dataset.target.default_metric


def _resolved(plan: Plan, models: list[ModelPlan], data: Data, design: Design, metric: str) -> Plan:
    """The plan with its defaults written out. Running it gives the same report."""
    one_row = all(fold.test.size == 1 for fold in design.outer)
    shuffled_on = plan.importance.metric or (
        None if metric == SCORER or (one_row and not METRICS[metric].is_row_mean) else metric
    )
    shuffled_on = _metric(shuffled_on, "importance.metric", data.dataset)
    if one_row and not METRICS[shuffled_on].defined_on_one_row and plan.importance.repeats:
        raise InputError(
            f"importance.metric = {shuffled_on!r} is undefined on the one row that each outer "
            f"split holds out. Use {data.dataset.target.default_metric}."
        )
    importance = {"repeats": plan.importance.repeats, "metric": shuffled_on}
    most_rows = max(1000, min(20_000, _IMPORTANCE_CELLS // 20 // len(data.dataset.names)))
    if plan.importance.max_rows is None and max(f.test.size for f in design.outer) > most_rows:
        importance["max_rows"] = most_rows
    inner = plan.inner
    if plan.data.groups or plan.data.time:
        # They were detected, and a plan that names them may not ask for "oob".
        inner = None if inner and inner.method == "oob" else inner
        if plan.importance.method == "oob":
            importance["method"] = "permutation"
    return plan.model_copy(
        update={
            "inner": inner,
            "format_version": plan.format_version,
            "seed": plan.seed,
            "data": plan.data.model_copy(update={"task": data.layout.task}),
            "outer": Splitting(**design.outer_plan.resolved()),
            "tuning": plan.tuning.model_copy(update={"metric": metric, "rule": plan.tuning.rule}),
            "models": models,
            "importance": plan.importance.model_copy(update=importance),
        }
    )


def _importance_groups(plan: Plan, dataset: Dataset) -> dict[str, tuple[int, ...]]:
    """A group stands in for its members, unless `features` names them too."""
    asked = plan.importance
    groups = {
        group: tuple(
            sorted(
                {feature_position(dataset, name, f"importance.groups.{group}") for name in names}
            )
        )
        for group, names in asked.groups.items()
    }
    grouped = {position for members in groups.values() for position in members}
    if asked.features is None:
        alone = {name: (i,) for i, name in enumerate(dataset.names) if i not in grouped}
    else:
        names = [name for name in asked.features if name not in groups]
        alone = {name: (feature_position(dataset, name, "importance.features"),) for name in names}
    if clashes := alone.keys() & groups.keys():
        raise InputError(f"importance.groups.{min(clashes)} has a feature's name: choose another.")
    return alone | groups if asked.repeats else {}


def _left_out(specs: list[ModelSpec]) -> list[str]:
    warnings = []
    for spec in specs:
        if reasons := list(dict.fromkeys(spec.left_out.values())):
            shown = [*reasons[:3], "and so on"] if len(reasons) > 3 else reasons
            warnings.append(
                f"{spec.name}: {len(spec.left_out)} of {len(spec.candidates)} candidates are left "
                f"out: {'; '.join(shown)}."
            )
    return warnings


def _run_id(plan: Plan, dataset: Dataset, design: Design, pickles: Sequence[Pickled]) -> str:
    meaning = plan.model_dump_json(exclude={"data": {"path", "labels"}})
    objects = (own.digest for own in pickles)
    return digest(dataset.digest, design.outer[0].test.digest, meaning, *objects)[:16]


def _check_explanations(sweep: Sweep) -> None:
    plan = sweep.plan
    dataset = sweep.data.dataset
    if plan.intervals and not isinstance(dataset.target, Regression):
        raise InputError("[intervals] is for regression: classes get probabilities. Remove it.")
    available = sweep.inner_sizes.fewest_tested
    if plan.intervals and (needed := residuals_needed(plan.intervals.level)) > available:
        highest = math.floor(1000 * available / (available + 1)) / 1000
        raise InputError(
            f"intervals.level = {plan.intervals.level} needs {needed:,} held-out residuals, and a "
            f"training set's inner folds give {available:,}. Lower it to {highest}, or remove "
            "[intervals]."
        )
    for entry in plan.dependence.features or ():
        names = (entry,) if isinstance(entry, str) else entry
        if len({feature_position(dataset, n, "dependence.features") for n in names}) < len(names):
            raise InputError(f"dependence.features pairs {names[0]!r} with itself: name another.")


def _check_size(experiment: Experiment) -> None:
    trials = importances = 0
    for sweep in experiment.sweeps:
        trials += sweep.inner_sizes.splits * sum(len(e.candidates) for e in sweep.with_baseline)
        shuffles = len(sweep.design.outer) * sweep.plan.importance.repeats
        importances += shuffles * len(sweep.importance_groups)
    fewer = f"Use fewer {'targets, ' * experiment.many}folds, repeats or candidates."
    sizes = (
        ("tasks", experiment.cost.tasks, MOST_TASKS, fewer),
        ("inner scores", trials, MOST_TRIALS, fewer),
        (
            "importance values",
            importances,
            _IMPORTANCE_CELLS,
            "Name importance.features, or set importance.repeats = 0.",
        ),
    )
    for what, count, limit, fix in sizes:
        if count > limit:
            raise InputError(f"The plan needs {count:,} {what}, and the limit is {limit:,}. {fix}")
