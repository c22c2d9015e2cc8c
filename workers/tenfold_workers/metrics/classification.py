"""Metrics for classes, as scikit-learn defines them. NaN where the truth leaves one undefined."""

import math

import numpy as np

from tenfold_workers.arrays import EPSILON, Bools, Floats, Ints, most_probable
from tenfold_workers.metrics.calibration import Recalibration
from tenfold_workers.metrics.regression import squared_error
from tenfold_workers.metrics.totals import Totals


def is_right(truth: Floats, outputs: Floats, labels: Ints | None) -> Floats:
    return np.asarray((most_probable(outputs) if labels is None else labels) == truth, np.float64)


def is_wrong(truth: Floats, outputs: Floats, labels: Ints | None) -> Floats:
    return np.asarray((most_probable(outputs) if labels is None else labels) != truth, np.float64)


def log_loss(truth: Floats, outputs: Floats, labels: Ints | None) -> Floats:
    candidates, rows, classes = outputs.shape
    cells = np.arange(rows) * classes + truth.astype(np.int64)
    probabilities = outputs.reshape(candidates, -1).take(cells, axis=1)
    return np.asarray(-np.log(probabilities.clip(EPSILON, 1 - EPSILON)))


def brier(truth: Floats, outputs: Floats, labels: Ints | None) -> Floats:
    if outputs.shape[-1] == 2:
        return squared_error(truth, outputs, labels)
    errors = outputs - (truth[:, None] == np.arange(outputs.shape[-1]))
    return np.asarray(np.einsum("brk,brk->br", errors, errors))


def balanced_accuracy(totals: Totals) -> Floats | float:
    present = totals.actual > 0
    if present.sum() < 2:
        return math.nan
    return _macro_average(totals.hits, totals.actual, present, slice(None))


def sensitivity(totals: Totals) -> Floats | float:
    return _macro_average(totals.hits, totals.actual, totals.actual > 0, totals.judged)


def specificity(totals: Totals) -> Floats | float:
    negatives = totals.actual.sum() - totals.actual
    true_negatives = negatives - (totals.predicted - totals.hits)
    counted = (negatives > 0) & ((totals.actual > 0) | (len(totals.actual) == 2))
    return _macro_average(true_negatives, negatives, counted, totals.judged)


def ppv(totals: Totals) -> Floats | float:
    return _predictive_value(totals, totals.hits, totals.predicted)


def npv(totals: Totals) -> Floats | float:
    called_negative = totals.predicted.sum(axis=1, keepdims=True) - totals.predicted
    return _predictive_value(totals, called_negative - totals.actual + totals.hits, called_negative)


def _predictive_value(totals: Totals, right: Floats, called: Floats) -> Floats | float:
    """Of two classes, undefined if no row is called so. Of more, that class counts as 0."""
    if len(totals.actual) > 2:
        return _macro_average(right, called, totals.actual + totals.predicted > 0, totals.judged)
    right, called = right[:, totals.judged.start], called[:, totals.judged.start]
    return np.asarray((right / np.where(called > 0, called, np.nan)).clip(0, 1))


def recalibration(totals: Totals, slope: bool) -> Floats | float:
    assert totals.rows
    if len(totals.actual) != 2:
        return math.nan
    truth, [probabilities], weights = totals.rows
    event = truth == totals.judged.start
    return np.array([Recalibration(event, each, weights, slope).value for each in probabilities])


def f1(totals: Totals) -> Floats | float:
    """A class that was only predicted counts too."""
    if not totals.actual[totals.judged].any():
        return math.nan
    size = totals.actual + totals.predicted
    return _macro_average(2 * totals.hits, size, size > 0, totals.judged)


def mcc(totals: Totals) -> Floats | float:
    """Matthews' correlation coefficient, in Gorodkin's (2004) form for any number of classes."""
    actual, predicted = totals.actual, totals.predicted
    if np.count_nonzero(actual) < 2:
        return math.nan
    total = actual.sum()
    covariance = totals.hits.sum(axis=1) * total - (predicted * actual).sum(axis=1)
    others = predicted.sum(axis=1, keepdims=True) - predicted
    spread = np.sqrt((predicted * others).sum(axis=1) * (actual * (total - actual)).sum())
    return np.asarray(np.clip(covariance / np.where(spread > 0, spread, np.inf), -1, 1))


def recall_difference_variance(score: Floats) -> Floats:
    """For one row, of the difference between two independent proportions near this score."""
    return 2 * score * (1 - score)


def f1_difference_variance(score: Floats) -> Floats:
    """By the delta method, as F1 counts each hit twice."""
    return recall_difference_variance(score) * ((2 - score) ** 2 / 2)


def _macro_average(right: Floats, size: Floats, counted: Bools, classes: slice) -> Floats | float:
    counted = counted[..., classes]
    if not counted.any():
        return math.nan
    ratios = np.clip(right / np.where(size > 0, size, 1), 0, 1)[:, classes]
    return np.asarray((ratios * counted).sum(axis=1) / counted.sum(axis=-1))
