"""Columns that resemble the target only because both follow time."""

import numpy as np

from tenfold.leakage.similarity import RankedColumns, spread_out
from tenfold_workers.arrays import Floats

_MAX_ROWS = 2000
_MIN_TREND_CORRELATION = 0.9
_MIN_FLUCTUATION_CORRELATION = 0.8
_MIN_WINDOW_COUNT = 20
"""The longest lag fits this many times into the series, so that chance cannot match it."""


def is_mere_trend(values: Floats, target: Floats, times: Floats) -> bool:
    """Return whether `values` rises or falls with `times`, and lacks the fluctuations of `target`.

    Such a column orders the rows as time does, so its neighbours have similar targets in any smooth
    series. A column that is derived from the target shares its second differences too.
    """
    complete_rows = np.flatnonzero(~np.isnan(values + times))
    rows = spread_out(complete_rows[np.argsort(times[complete_rows], kind="stable")], _MAX_ROWS)
    if len(rows) < 4:
        return False
    if _compute_absolute_correlation(values[rows], times[rows]) < _MIN_TREND_CORRELATION:
        return False
    series = np.array([values[rows], target[rows]])
    for lag in {1, max(1, len(rows) // _MIN_WINDOW_COUNT)}:
        changes = series[:, lag:] - series[:, :-lag]
        fluctuations = changes[:, lag:] - changes[:, :-lag]
        if _compute_absolute_correlation(*fluctuations) >= _MIN_FLUCTUATION_CORRELATION:
            return False
    return True


def _compute_absolute_correlation(first: Floats, second: Floats) -> float:
    """Return the absolute value of Spearman's correlation, or 0 if either series is constant."""
    ranks = RankedColumns.of(np.array([first, second]), np.zeros(2, bool)).ranks
    ranks = ranks - ranks.mean(axis=1, keepdims=True)
    return float(abs(ranks[0] @ ranks[1]) / (np.linalg.norm(ranks, axis=1).prod() or 1))
