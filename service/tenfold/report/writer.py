"""From a sweep's outcome to the report's folder."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import to_json
from xxhash import xxh3_128_hexdigest

from tenfold.inference.held_out import Splits
from tenfold.model_selection.outcome import ModelOutcome, Outcome, TaskRecord
from tenfold.model_selection.sweep import Sweep
from tenfold.report.folder import publish
from tenfold.report.manifest import (
    FORMAT,
    ONE_TARGET_VERSION,
    PAGE,
    ClassEntry,
    DataEntry,
    Manifest,
    ModelEntry,
    SplitsEntry,
    TaskCounts,
    table_name,
)
from tenfold.report.optional import optional_output
from tenfold.report.schemas import SCHEMAS
from tenfold.report.tables.columns import Part, assemble, label_type, of_target, texts
from tenfold.report.tables.inspection import inspection_tables
from tenfold.report.tables.outer_folds import outer_fold_tables
from tenfold.report.tables.performance import column_names
from tenfold.report.tables.reruns import rerun_tables
from tenfold.report.tables.targets import add_q_values, target_row
from tenfold.report.tables.training_rows import target_summary, training_tables
from tenfold.report.tables.tuning import edge_notices, search_tables
from tenfold.tables.data import Data
from tenfold_workers.metrics.registry import METRICS

type Parts = dict[str, list[Part]]
"""By table."""


def write_report(outcome: Outcome, out: str) -> None:
    parts, manifest = describe(outcome)
    data, models = outcome.sweep.data, saved_models(outcome, manifest)
    finish_tables(parts, outcome.sweep, manifest)
    publish(out, parts, data.labels, with_features(manifest, data), models)


def build_tables(outcome: Outcome) -> dict[str, pa.Table]:
    """Text columns are dictionary-coded here, and plain when they are read from the files."""
    parts, manifest = describe(outcome)
    finish_tables(parts, outcome.sweep, manifest)
    common = manifest["run_id"], label_type(outcome.sweep.data.labels)
    return {name: assemble(name, parts.get(name, []), *common).read_all() for name in SCHEMAS}


def describe(outcome: Outcome, prefix: str = "") -> tuple[Parts, Manifest]:
    """All of a target's report but what it says of the features. Models' files get the prefix."""
    sweep = outcome.sweep
    splits = Splits.of(sweep.design, sweep.data.dataset, grouped=sweep.data.groups is not None)
    parts = outer_fold_tables(outcome, splits) | rerun_tables(outcome)
    parts["targets"] = [target_row(outcome, parts["summary"])]
    parts["tasks"] = [_tasks(chunk) for chunk in outcome.tasks]
    with optional_output("the candidates, trials, tuning and ensemble tables", outcome.warnings):
        parts |= search_tables(outcome, splits)
    with optional_output("the tables that explain the models", outcome.warnings):
        parts |= inspection_tables(outcome, splits)
    with optional_output("the target's row of feature_summary", outcome.warnings):
        parts["feature_summary"] = [target_summary(sweep)]
    total = sum(len(part["reused"]) for part in parts["tasks"])
    reused = sum(int(part["reused"].sum()) for part in parts["tasks"])
    tasks = TaskCounts(total=total, computed=total - reused, reused=reused)
    return of_target(parts, sweep.data.layout.target), _manifest(outcome, splits, tasks, prefix)


def with_features(manifest: Manifest, data: Data) -> Manifest:
    return {**manifest, "roles": as_json(data.roles), "layout": as_json(data.layout)}


def saved_models(outcome: Outcome, manifest: Manifest) -> Iterator[tuple[str, bytes]]:
    """By file."""
    for entry, model in zip(manifest["models"], outcome.with_baseline, strict=True):
        yield entry["file"], model.final.result.saved


def finish_tables(parts: Parts, sweep: Sweep, manifest: Manifest) -> None:
    """Adds what the sweep's training rows say of the features, and the false discovery rates."""
    target, warnings = manifest["layout"]["target"], manifest["warnings"]
    with optional_output("the background and feature_summary tables", warnings):
        shared = training_tables(sweep)
        for name, more in (of_target(shared, target) if target else shared).items():
            parts.setdefault(name, []).extend(more)
    add_q_values(parts)


def _tasks(records: list[TaskRecord]) -> Part:
    columns = zip(TaskRecord._fields, zip(*records, strict=True), strict=True)
    return {
        name: texts(values) if isinstance(values[0], str) else np.array(values)
        for name, values in columns
    }


def _manifest(outcome: Outcome, splits: Splits, tasks: TaskCounts, prefix: str) -> Manifest:
    sweep = outcome.sweep
    data = outcome.sweep.data
    design = outcome.sweep.design
    labels = [] if data.labels is None else as_json(data.labels.to_pylist())
    probability_columns, carried = column_names(data)
    models = [
        _model_entry(sweep, model, f"models/{prefix}{position}.arrow")
        for position, model in enumerate(outcome.with_baseline)
    ]
    return Manifest(
        format=FORMAT,
        format_version=ONE_TARGET_VERSION,
        run_id=sweep.run_id,
        metric=sweep.metric,
        higher_is_better=METRICS[sweep.metric].higher_is_better,
        chosen_model=outcome.chosen.spec.name,
        doubts=sweep.doubts,
        detected=data.detected,
        warnings=[*sweep.warnings, *outcome.warnings, *_warnings(sweep, splits)],
        notes=sweep.notes,
        advice=list(edge_notices(outcome)),
        tasks=tasks,
        data=DataEntry(
            name=table_name(sweep.plan.data.path),
            digest=data.dataset.digest,
            rows=data.dataset.n_rows,
            features=len(data.dataset.names),
            features_with_missing=int(data.dataset.has_missing.sum()),
            copies_together=data.copies is not None,
        ),
        classes=[
            ClassEntry(label=label, column=column)
            for label, column in zip(labels, probability_columns, strict=True)
        ],
        positive=labels[data.dataset.target.positive] if len(labels) == 2 else None,
        carried=carried,
        splits=SplitsEntry(
            outer=design.outer_plan.resolved(),
            inner=design.inner_plan.resolved() if design.inner_plan else None,
            out_of_bag=any(map(sweep.tunes_out_of_bag, sweep.models)),
            count=len(splits),
        ),
        models=models,
        versions=outcome.versions,
        plan=as_json(sweep.plan.model_dump(exclude_unset=True, exclude_none=True)),
        files=[PAGE, *(f"{name}.parquet" for name in SCHEMAS), *(m["file"] for m in models)],
        summary_is_weighted=True,
        roles=[],
        layout={"target": data.layout.target},
    )


def _model_entry(sweep: Sweep, model: ModelOutcome, file: str) -> ModelEntry:
    spec = model.spec
    return ModelEntry(
        name=spec.name,
        learner=spec.learner_name,
        file=file,
        digest=xxh3_128_hexdigest(model.final.result.saved),
        description=spec.learner.describe([candidate.params for candidate in spec.candidates]),
        keeps_missing=spec.learner.native,
        features=[sweep.data.dataset.names[j] for j in spec.features or ()],
        tuned_out_of_bag=sweep.tunes_out_of_bag(spec),
    )


def as_json(value: object) -> Any:
    """As it will be when the manifest is read."""
    return json.loads(to_json(value, inf_nan_mode="strings"))


def _warnings(sweep: Sweep, splits: Splits) -> list[str]:
    if splits.by_row and any(METRICS[name].ranks_rows for name in sweep.metrics):
        return [
            "With one row in each fold, AUC and average precision can only be pooled, and that is "
            "biased low: a model that knows nothing gets an AUC of 0. For these, use k-fold splits."
        ]
    return []
