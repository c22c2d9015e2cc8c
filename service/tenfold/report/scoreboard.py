"""A job's scores in a few figures: from its finished folds or targets, and then from its report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tenfold.inference.intervals import mean
from tenfold.model_selection.experiment import Experiment
from tenfold.model_selection.finished_folds import FinishedFolds
from tenfold.model_selection.sweep import Sweep
from tenfold.report.headline import score_of
from tenfold.report.manifest import AUTO
from tenfold.report.reader import ReportReader
from tenfold.report.summary import summary_json
from tenfold.report.terms import lead_metrics
from tenfold.score import Score
from tenfold_workers.arrays import Floats


@dataclass
class Scoreboard:
    """It is filled and read by the job's own thread."""

    experiment: Experiment
    folds: FinishedFolds = field(default_factory=FinishedFolds)
    targets: list[Mapping[str, Any]] = field(default_factory=list)
    """Of many: their rows of the table `targets`."""

    def scores(self) -> list[Score]:
        sweeps = self.experiment.sweeps
        if not self.experiment.many:
            return _over_folds(sweeps[0], self.folds)
        has_doubts = any(sweep.doubts for sweep in sweeps)
        return _over_targets(self.targets, len(sweeps), has_doubts, is_partial=True)


def final_scores(report: ReportReader) -> list[Score]:
    has_doubts = bool(report.manifest["doubts"])
    if report.has_many_targets:
        targets = [row for row in report.targets.to_pylist() if not row["failure"]]
        return _over_targets(targets, len(targets), has_doubts, is_partial=False)
    summary, folds = summary_json(report), report.manifest["splits"]["count"]
    metric = summary["lead_metrics"][0]
    rows = [model["scores"][metric] for model in summary["models"]]
    rows.sort(key=lambda row: row["model"] != AUTO)
    score = partial(
        Score, partial=False, done=folds, total=folds, unit="fold", may_flatter=has_doubts
    )
    return [
        score(row["model"], metric, score_of(row), ci_low=row["ci_low"], ci_high=row["ci_high"])
        for row in rows
    ]


def _over_folds(sweep: Sweep, finished: FinishedFolds) -> list[Score]:
    by_model = finished.of_each_model()
    if not any(by_model.get(spec.name) for spec in sweep.models):
        return []
    if sweep.has_auto:
        by_model = {AUTO: finished.of_auto()} | by_model
    by_row = sweep.design.outer[0].test.size == 1
    metric = lead_metrics(sweep.data.dataset.n_classes, has_auc=not by_row)[0]

    def estimate(folds: list[Floats]) -> float | None:
        if by_row and metric == "rmse":  # A mean over single rows would turn it into MAE.
            squared = _mean([fold[sweep.metrics.index("mse")] for fold in folds])
            return squared and math.sqrt(squared)
        return _mean([fold[sweep.metrics.index(metric)] for fold in folds])

    total, has_doubts = len(sweep.design.outer), bool(sweep.doubts)
    return [
        Score(name, metric, estimate(folds), True, len(folds), total, "fold", has_doubts)
        for name, folds in by_model.items()
    ]


def _over_targets(
    rows: Sequence[Mapping[str, Any]], total: int, has_doubts: bool, is_partial: bool
) -> list[Score]:
    if not rows:
        return []
    model, metric = rows[0]["model"], rows[0]["metric"]
    estimate = _mean([row["estimate"] for row in rows])
    return [Score(model, metric, estimate, is_partial, len(rows), total, "target", has_doubts)]


def _mean(values: Sequence[float | None]) -> float | None:
    """As in the report, but None where that has NaN, which JSON lacks."""
    found = float(mean(np.array(values, float)))
    return None if math.isnan(found) else found
