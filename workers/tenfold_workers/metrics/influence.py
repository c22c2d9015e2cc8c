"""Influence functions: to first order, a score's error is a sum of one part from each row.

The variance of those parts, or of their sums by group, gives the score's standard error.
"""

from dataclasses import replace

import numpy as np

from tenfold_workers.arrays import Floats, Ints, most_probable
from tenfold_workers.metrics.registry import Metric
from tenfold_workers.metrics.ties import without_tie_breaks
from tenfold_workers.metrics.totals import Totals, judged_classes

_NUDGE = 1e-7


def row_influence(
    metric: Metric,
    truth: Floats,
    outputs: Floats,
    weights: Floats | None,
    positive: int,
    labels: Ints | None = None,
) -> Floats:
    """(candidates, rows), from (candidates, rows, outputs). Each candidate's add up to 0."""
    share = np.full(len(truth), 1 / len(truth)) if weights is None else weights / weights.sum()
    judged = judged_classes(outputs.shape[-1], positive)
    with np.errstate(all="ignore"):
        if metric.row_loss:
            values = _of_row_losses(metric, metric.row_loss(truth, outputs, labels), truth, share)
        elif metric.class_influence:
            values = np.array([_by_class(metric, truth, each, share, judged) for each in outputs])
        else:
            labels = most_probable(outputs) if labels is None else labels
            classes = outputs.shape[-1]
            values = np.array(
                [_by_cell(metric, truth, own, share, classes, judged) for own in labels]
            )
        return np.asarray(values * share)


def _of_row_losses(metric: Metric, losses: Floats, truth: Floats, share: Floats) -> Floats:
    mean = (losses @ share)[:, None]
    if metric.needs == "variance":  # R2 is 1 less the ratio of two means.
        squares = (truth - truth @ share) ** 2
        return np.asarray((squares / (squares @ share) * mean - losses) / (squares @ share))
    if metric.from_mean is None:
        return np.asarray(losses - mean)
    slope = (metric.from_mean(mean * (1 + _NUDGE)) - metric.from_mean(mean)) / (mean * _NUDGE)
    return np.asarray((losses - mean) * np.where(mean > 0, slope, 0))


def _by_class(
    metric: Metric, truth: Floats, outputs: Floats, share: Floats, judged: slice
) -> Floats:
    assert metric.class_influence
    scores = without_tie_breaks(outputs)
    present = [k for k in range(outputs.shape[1])[judged] if share[truth == k].any()]
    total = np.zeros(len(truth))
    for k in present:
        total += metric.class_influence(truth == k, scores[:, k], share)
    return total / len(present)


def _by_cell(
    metric: Metric, truth: Floats, labels: Ints, share: Floats, classes: int, judged: slice
) -> Floats:
    """For any function of the confusion matrix: its change as each cell gains a little weight."""
    cell = truth.astype(np.int64) * classes + labels
    matrix = np.bincount(cell, share, classes**2).astype(float).reshape(classes, classes)
    totals = Totals.of_confusion(matrix, judged)
    score, unit = metric.of_totals(totals), np.eye(classes)
    slopes = np.zeros(matrix.shape)
    for actual in np.flatnonzero(totals.actual):
        called = np.flatnonzero(matrix[actual])
        nudged = replace(
            totals,
            actual=totals.actual + _NUDGE * unit[actual],
            hits=totals.hits + _NUDGE * unit[called] * unit[actual],
            predicted=totals.predicted + _NUDGE * unit[called],
        )
        slopes[actual, called] = (metric.of_totals(nudged) - score) / _NUDGE
    return np.asarray(slopes.round(6).ravel()[cell])
