"""R2 relative to the baseline, which is shown where plain R2 would contradict the RMSE.

Plain R2 compares a model with each test set's own mean. No model knows that mean, and it is far
from the baseline's prediction if the test sets are groups, periods, a shifted cohort or a few rows.
"""

import math

_MAX_GAP = 0.1


def compute_relative_r2(rmse: float | None, baseline_rmse: float | None) -> float:
    """Return the fraction of the baseline's squared error that a model removes, or NaN."""
    if rmse is None or not baseline_rmse:
        return math.nan
    ratio = rmse / baseline_rmse
    return 1 - ratio * ratio


def is_r2_misleading(r2: float | None, relative_r2: float | None) -> bool:
    """Return whether the two figures differ in sign, or by more than `_MAX_GAP`."""
    if r2 is None or relative_r2 is None:
        return False
    return r2 * relative_r2 < 0 or abs(r2 - relative_r2) > _MAX_GAP
