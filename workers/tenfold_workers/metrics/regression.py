"""Metrics for numbers."""

import math

import numpy as np

from tenfold_workers.arrays import EPSILON, Floats, Ints
from tenfold_workers.metrics.totals import Totals


def squared_error(truth: Floats, outputs: Floats, labels: Ints | None) -> Floats:
    errors = outputs[..., -1] - truth
    return np.asarray(np.square(errors, out=errors))


def absolute_error(truth: Floats, outputs: Floats, labels: Ints | None) -> Floats:
    errors = outputs[..., -1] - truth
    return np.asarray(np.abs(errors, out=errors))


def absolute_percentage_error(truth: Floats, outputs: Floats, labels: Ints | None) -> Floats:
    """As a fraction."""
    return absolute_error(truth, outputs, labels) / np.where(truth != 0, np.abs(truth), np.nan)


def squared_log_error(truth: Floats, outputs: Floats, labels: Ints | None) -> Floats:
    """A negative prediction counts as 0."""
    return np.asarray((np.log1p(outputs[..., -1].clip(0)) - np.log1p(_nonnegative(truth))) ** 2)


def poisson_deviance(truth: Floats, outputs: Floats, labels: Ints | None) -> Floats:
    """A prediction that is not positive counts as a tiny one, as in log loss."""
    mean, counts = outputs[..., -1].clip(EPSILON), _nonnegative(truth)
    log_ratio = np.log(np.where(counts > 0, counts, 1)) - np.log(mean)
    return np.asarray(2 * (counts * log_ratio - counts + mean))


def _nonnegative(truth: Floats) -> Floats:
    return np.where(truth >= 0, truth, np.nan)


def r2(totals: Totals) -> Floats | float:
    if not 0 < totals.truth_squares < math.inf:
        return math.nan
    return 1 - totals.row_losses[squared_error] / totals.truth_squares
