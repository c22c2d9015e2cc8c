"""A sweep's outer folds, in the form that the performance tables take."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tenfold.inference.held_out import HeldOut, Splits
from tenfold.inference.intervals import mean
from tenfold.model_selection.outcome import Fitted, Outcome
from tenfold.model_selection.selection import SearchResult
from tenfold.model_selection.sweep import Sweep
from tenfold.report.manifest import AUTO
from tenfold.report.tables.columns import Part, coded
from tenfold.report.tables.performance import Assessment, Contender, performance_tables
from tenfold.tables.cells import from_numpy
from tenfold_workers.arrays import Ints
from tenfold_workers.metrics.registry import METRICS
from tenfold_workers.tasks.results import FinalResult, OuterResult


def outer_fold_tables(outcome: Outcome, splits: Splits) -> dict[str, list[Part]]:
    sweep = outcome.sweep
    level = sweep.plan.intervals.level if sweep.plan.intervals else None
    test = Assessment(sweep.data, splits, sweep.metric, level, _fold_labels(sweep, splits))
    fits = {model.spec.name: (model.folds, model.final) for model in outcome.with_baseline}
    if sweep.has_auto:
        folds = [outcome.models[choice].folds[i] for i, choice in enumerate(outcome.auto)]
        fits[AUTO] = folds, outcome.chosen.final
    tables = performance_tables(
        test, (_contender(outcome, splits, name, *own) for name, own in fits.items())
    )
    for name, (folds, final) in fits.items():
        if thresholds := [t.value for fit in (*folds, final) if (t := fit.winner.threshold)]:
            part = {"model": name, "threshold": np.array(thresholds)}
            tables["thresholds"].append(splits.names(np.arange(len(thresholds))) | part)
    return tables


def _contender(
    outcome: Outcome,
    splits: Splits,
    name: str,
    folds: Sequence[Fitted[OuterResult]],
    final: Fitted[FinalResult],
) -> Contender:
    sweep = outcome.sweep
    held_out = HeldOut.of(splits, [fold.result for fold in folds], sweep.metrics)
    by_split = {"candidate": from_numpy(np.array([fit.winner.candidate for fit in folds]))}
    if name == AUTO:
        by_split["chosen_model"] = coded(
            [m.spec.name for m in outcome.models], np.array(outcome.auto)
        )
    summary = _unnested(sweep, final.search) if final.search else {}
    return Contender(name, held_out, summary, by_split, _learning_gain(sweep, held_out, folds))


def _unnested(sweep: Sweep, search: SearchResult) -> Part:
    scores = {"unnested": search.score}
    if METRICS[sweep.metric].in_squared_units:
        by_split = search.trials.score[search.trials.candidate == search.winner]
        scores["unnested_rmse"] = float(mean(np.sqrt(by_split)))
    tuned = np.array(sweep.metrics) == sweep.metric
    return {name: np.where(tuned, score, np.nan) for name, score in scores.items()}


def _learning_gain(sweep: Sweep, held_out: HeldOut, folds: Sequence[Fitted[OuterResult]]) -> float:
    """The inner and outer fits are two points on the learning curve, which is carried on to the
    final fit's rows as a + b / rows. Both were tested on every row, so little chance is in it.
    """
    if sweep.design.inner_plan is not None:
        return 0.0
    inner = np.array([fit.search.score if fit.search else np.nan for fit in folds])
    fall = METRICS[sweep.metric].as_loss(mean(inner - held_out.scores[sweep.metric]))
    # The three fits have k - 2, k - 1 and k folds of rows.
    k = int(held_out.splits.fold.max()) + 1
    return float(np.nan_to_num(fall * (k - 2) / k))


def _fold_labels(sweep: Sweep, splits: Splits) -> list[str] | None:
    plan, data = sweep.design.outer_plan, sweep.data
    firsts = splits.rows[splits.starts[:-1]]
    if plan.column is not None:
        return _as_text(data.split_columns[plan.column], firsts)
    names = {role.role: role.column for role in data.roles}
    if plan.method == "loo" and "groups" in names:
        return _as_text(data.carried[names["groups"]], firsts)
    if plan.method != "time" or data.time is None or "time" not in names:
        return None
    tests = np.split(splits.rows, splits.starts[1:-1])
    first, last = (
        _as_text(
            data.carried[names["time"]], np.array([rows[end(data.time[rows])] for rows in tests])
        )
        for end in (np.argmin, np.argmax)
    )
    return [a if a == b else f"{a} to {b}" for a, b in zip(first, last, strict=True)]


def _as_text(column: pa.Array, rows: Ints) -> list[str]:
    texts = column.take(from_numpy(rows)).cast(pa.string()).to_pylist()
    return [re.sub(r" 00:00:00(\.0+)?$|(?<=:\d\d)\.0+$", "", text) for text in texts]
