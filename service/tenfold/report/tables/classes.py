"""The tables that judge predicted classes and their probabilities."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tenfold.inference.held_out import HeldOut
from tenfold.report.tables.columns import Part, coded
from tenfold_workers.arrays import Bools, Floats
from tenfold_workers.metrics.totals import judged_classes
from tenfold_workers.summaries import Confusion

_THRESHOLDS = np.arange(1, 100) / 100
_MOST_BINS, _FEWEST_BINS, _ROWS_IN_A_BIN = 10, 3, 15


def class_tables(held_out: HeldOut, labels: pa.Array) -> Iterator[tuple[str, Part]]:
    splits, prediction = held_out.splits, held_out.prediction
    yield (
        "confusion",
        confusion_part(Confusion.of(splits.truth, prediction.value, len(labels)), labels),
    )
    weights = np.ones(len(splits.rows)) if splits.weights is None else splits.weights
    for k in range(len(labels))[judged_classes(len(labels), splits.dataset.target.positive)]:
        event, probability = splits.truth == k, prediction.outputs[:, k]
        part = _calibration(event, probability, weights, splits.n_tested)
        yield "calibration", part | {"class": coded(labels, np.full(len(part["count"]), k))}
        if len(labels) == 2:
            yield "decision_curve", _decision_curve(event, probability, weights)


def confusion_part(confusion: Confusion, labels: pa.Array) -> Part:
    return {
        "truth": coded(labels, confusion.truth),
        "prediction": coded(labels, confusion.prediction),
        "count": confusion.count,
    }


def _calibration(event: Bools, probability: Floats, weights: Floats, rows: int) -> Part:
    """In bins of about equal size, so that no point rests on a row or two."""
    count = min(max(rows // _ROWS_IN_A_BIN, _FEWEST_BINS), _MOST_BINS)
    edges = np.quantile(probability, np.arange(1, count) / count)
    bins = edges.searchsorted(probability)
    counts, totals = np.bincount(bins), np.bincount(bins, weights)
    used = totals > 0
    predicted, observed = (
        np.bincount(bins, weights * v)[used] / totals[used] for v in (probability, event)
    )
    return {"predicted": predicted, "observed": observed, "count": counts[used]}


def _decision_curve(event: Bools, probability: Floats, weights: Floats) -> Part:
    """After Vickers and Elkin (2006)."""
    passed = _THRESHOLDS.searchsorted(probability, side="right")
    hits, alarms = (
        np.bincount(passed, weights * side, len(_THRESHOLDS) + 1)[::-1].cumsum()[::-1]
        / weights.sum()
        for side in (event, ~event)
    )
    odds = _THRESHOLDS / (1 - _THRESHOLDS)
    return {
        "threshold": _THRESHOLDS,
        "net_benefit": hits[1:] - odds * alarms[1:],
        "treat_all": hits[0] - odds * alarms[0],
    }
