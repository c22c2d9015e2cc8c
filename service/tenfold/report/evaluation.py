"""Scoring a report's final models, unchanged, on a second cohort."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.inference.held_out import HeldOut, Splits
from tenfold.plan.schema import Plan
from tenfold.report.final_models import FinalModels, read_background
from tenfold.report.folder import publish
from tenfold.report.headline import final_thresholds
from tenfold.report.manifest import (
    AUTO,
    MANIFEST,
    PAGE,
    DataEntry,
    DevelopmentEntry,
    Manifest,
    TaskCounts,
    parse_manifest,
    table_name,
)
from tenfold.report.predict import as_source
from tenfold.report.publishing import check_destination
from tenfold.report.reader import ReportReader
from tenfold.report.schemas import SCHEMAS
from tenfold.report.tables.columns import Part, assemble, of_target
from tenfold.report.tables.performance import (
    Assessment,
    Contender,
    column_names,
    performance_tables,
)
from tenfold.report.tables.shift import shift
from tenfold.report.tables.training_rows import feature_summary
from tenfold.splits.groups import TIME_BLOCKS, time_blocks
from tenfold.tables.cohort import Development, load_cohort
from tenfold.tables.data import Data
from tenfold_workers.arrays import Ints
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.hashing import digest
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.metrics.registry import METRICS, suitable_metrics
from tenfold_workers.metrics.scoring import score_prediction

_FEWEST_REPEATED = 3


def evaluate(
    report: ReportReader,
    table: Any,
    labels_path: str | None,
    out: str,
    model: str | None,
    allowed_packages: Sequence[str],
    force: bool,
) -> None:
    report.require_one_target("evaluate")
    source, known = as_source(table), report.manifest
    check_destination(out, [path for path in (source, labels_path) if isinstance(path, str)])
    _check_out(report, out)
    names = [entry["name"] for entry in known["models"]] if model is None else [model, BASELINE]
    models = FinalModels(report, names, allowed_packages)
    plan = Plan.model_validate(known["plan"])
    development = Development(plan.data, models.layout, report.classes, models.target.positive)
    data, rows = load_cohort(source, labels_path, development, models.drift, force, models.optional)
    data.doubts = _overlap_doubts(report, data)
    dataset, chosen = data.dataset, known["chosen_model"]
    if model is not None:
        chosen = next(iter(models.pipelines))

    splits = Splits.of_cohort(dataset, *_units(data), n_train=known["data"]["rows"])
    earlier = {(row["model"], row["metric"]): row for row in report.summary.to_pylist()}
    metrics = suitable_metrics(dataset.target.task, dataset.y, dataset.n_classes)
    metric = known["metric"] if known["metric"] in metrics else dataset.target.default_metric
    held_out = {
        name: _held_out(models.predict(name, rows), splits, metrics) for name in models.pipelines
    }
    if model in (None, AUTO) and (AUTO, known["metric"]) in earlier:
        held_out[AUTO] = held_out[chosen]  # whose estimate from development has paid for the choice
    contenders = (
        Contender(name, own, _from_development([earlier.get((name, m), {}) for m in metrics]))
        for name, own in held_out.items()
    )
    level = plan.intervals.level if plan.intervals else None
    parts = performance_tables(Assessment(data, splits, metric, level), contenders)
    parts |= _thresholds(report, list(held_out)) | _shift(report, data, models)

    run_id = digest(known["run_id"], dataset.digest, *held_out)[:16]
    manifest = _manifest(known, data, source if isinstance(source, str) else None)
    manifest |= {"run_id": run_id, "chosen_model": chosen, "metric": metric}
    manifest["higher_is_better"] = METRICS[metric].higher_is_better
    publish(out, of_target(parts, models.layout.target), data.labels, manifest, ())


def _check_out(report: ReportReader, out: str) -> None:
    """Refuse to replace any report with models, as an evaluation is no new run of its plan."""
    if "://" in out or not (existing := Path(out, MANIFEST)).exists():
        has_models = out.rstrip("/") == str(report.folder).rstrip("/")
    else:
        has_models = "development" not in parse_manifest(existing.read_bytes(), out)
    if has_models:
        raise InputError(f"The evaluation would replace the models in {out}. Name another folder.")


def _units(data: Data) -> tuple[Ints | None, str]:
    if data.groups is not None:
        return data.groups, "groups"
    if data.time is not None and data.time.max() > 0:
        return time_blocks(data.time, TIME_BLOCKS), "blocks of time"
    return None, "rows"


def _held_out(prediction: Prediction, splits: Splits, metrics: Sequence[str]) -> HeldOut:
    positive = splits.dataset.target.positive
    with np.errstate(all="ignore"):
        scores = score_prediction(metrics, splits.truth, prediction, splits.weights, positive)
    return HeldOut(splits, prediction, dict(zip(metrics, scores[:, None], strict=True)))


def _from_development(rows: Sequence[dict[str, Any]]) -> Part:
    columns = {
        "development": "estimate",
        "development_low": "ci_low",
        "development_high": "ci_high",
    }
    return {new: np.array([row.get(old) for row in rows], float) for new, old in columns.items()}


def _thresholds(report: ReportReader, names: list[str]) -> dict[str, list[Part]]:
    final = final_thresholds(report).items()
    return {
        "thresholds": [{"model": name, "threshold": own} for name, own in final if name in names]
    }


def _shift(report: ReportReader, data: Data, models: FinalModels) -> dict[str, list[Part]]:
    if "feature_summary" not in iter(report) or not len(before := report.feature_summary):
        data.warnings.append("To see which columns have moved, run the development plan again.")
        return {}
    if "weights" in report.manifest["plan"]["data"] and not report.manifest["summary_is_weighted"]:
        data.warnings.append(
            "Columns are compared without weights, as an earlier release summarized the training "
            "rows without them. Run the development plan again for a weighted comparison."
        )
        data = replace(data, dataset=replace(data.dataset, weights=None))
    summary = feature_summary(data, np.arange(data.dataset.n_rows), least_share=0)
    after = assemble("feature_summary", [summary], "", pa.null()).read_all()
    layout = models.layout
    # Only the columns that a model uses have been read.
    used = models.drift.used[layout.column_positions()]
    unread = {feature.name for feature, own in zip(layout.features, used, strict=True) if not own}
    return {"shift": [shift(before, after, max(before["n"].to_pylist()), unread)]}


def _overlap_doubts(report: ReportReader, data: Data) -> list[str]:
    """The background rows are a sample of the training rows, and so show how many are here."""
    if (background := read_background(report)) is None:
        return []
    x = data.dataset.x[:]
    read = ~np.isnan(x).all(axis=0)
    new, old = (
        [row.tobytes() for row in np.nan_to_num(own[:, read], nan=np.inf)]
        for own in (x, background)
    )
    counts = Counter(new)
    repeated = sum(row in counts for row in old)
    # Where new rows often equal one another, they equal training rows by chance too.
    by_chance = 1 - sum(count == 1 for count in counts.values()) / len(new)
    if repeated < _FEWEST_REPEATED + 3 * by_chance * len(old):
        return []
    return [
        f"About {repeated / len(old):.0%} of the rows that the models were fitted on are in this "
        "table too. Remove them, so that the models are tested on rows that they have not seen."
    ]


def _manifest(known: Manifest, data: Data, path: str | None) -> Manifest:
    dataset = data.dataset
    return known | {
        "doubts": data.doubts,
        "detected": [],
        "warnings": data.doubts + data.notes + data.warnings,
        "notes": data.notes,
        "advice": [],
        "tasks": TaskCounts(total=0, computed=0, reused=0),
        "data": DataEntry(
            name=table_name(path),
            digest=dataset.digest,
            rows=dataset.n_rows,
            features=len(dataset.names),
        ),
        "carried": column_names(data)[1],
        "models": [],
        "files": [PAGE, *(f"{name}.parquet" for name in SCHEMAS)],
        "digests": {},
        "development": DevelopmentEntry(run_id=known["run_id"], data=known["data"]),
    }
