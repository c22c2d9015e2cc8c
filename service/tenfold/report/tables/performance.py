"""The tables that say how well each model predicts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tenfold.inference.comparisons import compare_all_pairs, compare_losses, compare_pair
from tenfold.inference.estimates import Estimate, Score, scores_of
from tenfold.inference.held_out import HeldOut, Splits
from tenfold.inference.rank_correlation import estimate_rank_correlation
from tenfold.report.manifest import AUTO
from tenfold.report.relative_r2 import compute_relative_r2
from tenfold.report.tables.classes import class_tables
from tenfold.report.tables.columns import Part, coded, further_names, nullable, prediction_columns
from tenfold.tables.cells import from_numpy
from tenfold.tables.data import Data
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.metrics.registry import METRICS


@dataclass(frozen=True, eq=False)
class Contender:
    """A model, the baseline or `auto`."""

    name: str
    held_out: HeldOut
    summary: Part = field(default_factory=dict)
    """Further columns, by metric."""
    by_split: dict[str, pa.Array] = field(default_factory=dict)
    """Further columns of `scores`."""
    gain: float = 0.0
    """How much lower the final model's tuning loss should be than the outer folds'."""


@dataclass(frozen=True, eq=False)
class Assessment:
    """What the models were tested on: the outer splits, or a second cohort."""

    data: Data
    splits: Splits
    metric: str
    interval_level: float | None
    fold_labels: list[str] | None = None


def performance_tables(test: Assessment, contenders: Iterable[Contender]) -> dict[str, list[Part]]:
    tables: dict[str, list[Part]] = defaultdict(list)
    shared, labels = _held_out_rows(test), test.data.labels
    probability_columns = column_names(test.data)[0]
    # Only the scores that are compared stay in memory, as each holds its units' influence.
    compared_metrics = {test.metric, "rmse"}
    compared: dict[str, dict[str, Score]] = {}
    for contender in contenders:
        held_out, scores = contender.held_out, scores_of(contender.held_out)
        compared[contender.name] = {name: scores[name] for name in compared_metrics & scores.keys()}
        parts = [
            ("summary", _summary(contender, scores, test.metric)),
            ("scores", _scores(test, contender)),
            (
                "predictions",
                prediction_columns(held_out.prediction, labels, probability_columns) | shared,
            ),
            *(("subgroups", part) for part in _subgroups(test.data, held_out)),
        ]
        if labels is not None:
            parts += class_tables(held_out, labels)
        if test.interval_level and held_out.prediction.lower is not None:
            parts.append(("coverage", {"level": test.interval_level} | _coverage(held_out)))
        for table, part in parts:
            tables[table].append(part | {"model": contender.name})
    for part, (name, scores) in zip(tables["summary"], compared.items(), strict=True):
        if name != BASELINE:
            part |= _compare_with_baseline(scores, compared[BASELINE], test.metric, part["metric"])
    compared.pop(AUTO, None)
    tables["comparisons"].append(_comparisons(test, compared))
    return tables


def column_names(data: Data) -> tuple[list[str], dict[str, str]]:
    """The names of each class's column, and of each carried column by its name in the data."""
    classes, carried = data.dataset.classes, _carried(data)
    own = [f"{kind}_{c}" for kind in ("p", "decision") for c in classes] or ["lower", "upper"]
    names = further_names("predictions", [*own, *carried])
    return names[: len(classes)], dict(zip(carried, names[len(own) :], strict=True))


def _carried(data: Data) -> dict[str, pa.Array]:
    return ({} if data.layout.id is None else {data.layout.id: data.ids}) | data.carried


def _summary(contender: Contender, scores: dict[str, Score], metric: str) -> Part:
    shortfall = METRICS[metric].power * METRICS[metric].shortfall(scores[metric].value)
    gain = contender.gain / shortfall if shortfall > 0 else 0.0
    estimates = [score.estimate(gain) for score in scores.values()]
    return (
        _estimates(list(scores), estimates)
        | contender.summary
        | {
            "pooled": np.array([estimate.pooled for estimate in estimates]),
            "folds": len(contender.held_out.splits),
            "folds_counted": np.array(
                [np.isfinite(score.by_fold).sum() for score in scores.values()]
            ),
        }
    )


def _estimates(metrics: list[str], estimates: Sequence[Estimate]) -> Part:
    return {
        "metric": metrics,
        "estimate": np.array([estimate.value for estimate in estimates]),
        "ci_low": np.array([estimate.low for estimate in estimates]),
        "ci_high": np.array([estimate.high for estimate in estimates]),
        "ci_method": [estimate.method for estimate in estimates],
    }


def _subgroups(data: Data, held_out: HeldOut) -> Iterator[Part]:
    for column, levels in data.subgroups.items():
        codes = levels.codes[held_out.splits.rows]
        for code in np.unique(codes):
            own = held_out.within(np.flatnonzero(codes == code))
            estimates = [score.estimate() for score in scores_of(own).values()]
            place = {"column": column, "level": levels.values[code], "n": own.splits.n_tested}
            yield _estimates(list(own.scores), estimates) | place


def _scores(test: Assessment, contender: Contender) -> Part:
    splits, scores = test.splits, contender.held_out.scores
    split, metric = np.indices((len(splits), len(scores))).reshape(2, -1)
    further = {name: column.take(from_numpy(split)) for name, column in contender.by_split.items()}
    return (
        splits.names(split)
        | further
        | {
            "fold_label": test.fold_labels and coded(test.fold_labels, split),
            "metric": coded(list(scores), metric),
            "value": np.column_stack(list(scores.values())).ravel(),
            "n_train": splits.n_train[split],
            "n_test": splits.n_test[split],
        }
    )


def _compare_with_baseline(
    scores: dict[str, Score], baseline: dict[str, Score], metric: str, row_metrics: list[str]
) -> Part:
    """Return further columns of `summary`, each with a value in one metric's row."""
    columns = {"p_baseline": (metric, compare_pair(scores[metric], baseline[metric]).p_value)}
    if rmse := scores.get("rmse"):
        correlation, p_value = estimate_rank_correlation(rmse)
        relative_r2 = compute_relative_r2(rmse.value, baseline["rmse"].value)
        half_width = compare_losses(rmse, baseline["rmse"]).compute_log_half_width()
        with np.errstate(over="ignore", invalid="ignore"):
            low, high = 1 - (1 - relative_r2) * np.exp([half_width, -half_width])
        columns |= {
            "rank_correlation": (metric, correlation),
            "p_rank_correlation": (metric, p_value),
            "relative_r2": ("r2", relative_r2),
            "relative_r2_low": ("r2", low),
            "relative_r2_high": ("r2", high),
        }
    return {
        name: np.where(np.array(row_metrics) == row_metric, value, np.nan)
        for name, (row_metric, value) in columns.items()
    }


def _comparisons(test: Assessment, scores: dict[str, dict[str, Score]]) -> Part:
    pairs = compare_all_pairs([by_metric[test.metric] for by_metric in scores.values()])
    method = f"paired {test.splits.method}"
    part = {
        "model_a": coded(list(scores), pairs.first),
        "model_b": coded(list(scores), pairs.second),
        "metric": test.metric,
        "difference": pairs.value,
        "ci_low": pairs.low,
        "ci_high": pairs.high,
        "ci_method": [method if known else None for known in np.isfinite(pairs.low)],
        "p_value": pairs.p_value,
        "p_unadjusted": pairs.p_unadjusted,
    }
    if METRICS[test.metric].in_squared_units:
        rmse = compare_all_pairs([by_metric["rmse"] for by_metric in scores.values()])
        part |= {"rmse_difference": rmse.value, "rmse_low": rmse.low, "rmse_high": rmse.high}
    return part


def _held_out_rows(test: Assessment) -> Part:
    """The columns of `predictions` that every model shares."""
    data, splits = test.data, test.splits
    split = np.repeat(np.arange(len(splits)), splits.n_test)
    part = {
        "repeat": from_numpy(splits.repeat[split]),
        "fold": from_numpy(splits.fold[split]),
        "fold_label": test.fold_labels and coded(test.fold_labels, split),
        "row_index": from_numpy(data.row_index[splits.rows].astype(np.int64)),
        "truth": nullable(splits.truth)
        if data.labels is None
        else coded(data.labels, splits.truth),
    }
    for name, column in column_names(data)[1].items():
        part[column] = _carried(data)[name].take(from_numpy(splits.rows))
    return part


def _coverage(held_out: HeldOut) -> Part:
    splits = held_out.splits
    lower = held_out.prediction.lower
    upper = held_out.prediction.upper
    assert lower is not None and upper is not None
    covered = (lower <= splits.truth) & (splits.truth <= upper)
    with np.errstate(invalid="ignore"):
        return {
            "coverage": np.average(covered, weights=splits.weights),
            "mean_width": np.average(upper - lower, weights=splits.weights),
        }
