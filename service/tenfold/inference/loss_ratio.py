"""The ratio of two models' mean losses, with a jackknife standard error on the log scale.

Where a few rows hold most of the loss, the t statistic of a difference stays near 2 however large
the difference is, because those rows set its standard error too. A ratio has no such limit.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, stdtr, stdtrit

from tenfold.inference.held_out import LossTotals, Splits
from tenfold.inference.intervals import critical_value
from tenfold_workers.arrays import Floats

_P_VALUE_MULTIPLIER = 10
"""The ratio test runs beside the t test, so it gets a tenth of the significance level."""


@dataclass(frozen=True)
class LossRatio:
    """The mean loss of one model over that of a reference. Undefined figures are NaN."""

    log_ratio: float
    standard_error: float
    reference_standard_error: float
    """The standard error of the logarithm of the reference's mean loss."""
    degrees_of_freedom: float
    sign_test_p_value: float
    """Two-sided, but 1 unless the model has the lower loss in most independent units."""

    def compute_p_value(self) -> float:
        """Return the two-sided p value for a model whose mean loss is below the reference's.

        The sign test must agree, since two equal models with rare large errors can have any ratio.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            t_statistic = np.divide(self.log_ratio, self.standard_error)
        p_value = 2 * _P_VALUE_MULTIPLIER * stdtr(self.degrees_of_freedom, t_statistic)
        return float(np.clip(p_value, self.sign_test_p_value, 1))

    def compute_test_bounds(self) -> tuple[float, float]:
        """Return, at the test's level, an upper bound of the ratio, and a lower bound of the
        reference's true mean loss as a fraction of its estimate.
        """
        quantile = stdtrit(self.degrees_of_freedom, 1 - 0.025 / _P_VALUE_MULTIPLIER)
        return (
            math.exp(self.log_ratio + quantile * self.standard_error),
            math.exp(-quantile * self.reference_standard_error),
        )

    def compute_log_half_width(self) -> float:
        """Return the half-width of the 95% interval of `log_ratio`."""
        return float(critical_value(self.degrees_of_freedom) * self.standard_error)


def estimate_loss_ratio(
    model: LossTotals, reference: LossTotals, splits: Splits, degrees_of_freedom: float
) -> LossRatio:
    """Compare two models' losses on the held-out rows of `splits`."""
    inflation = splits.inflation or math.nan
    with np.errstate(all="ignore"):
        log_ratio = np.log(model.by_unit.sum() / reference.by_unit.sum())
        reference_changes = _compute_log_changes(reference.by_unit)
        unit_changes = _compute_log_changes(model.by_unit) - reference_changes
        variance = inflation * _compute_jackknife_variance(unit_changes)
        if splits.unit_name == "blocks of time":
            variance *= _compute_autocorrelation_factor(unit_changes)
        if len(model.by_split) > 1 and len(model.by_split) == len(reference.by_split):
            # As in the t test: unstable tuning makes the folds differ by more than their rows show.
            changes = _compute_log_changes(model.by_split)
            changes -= _compute_log_changes(reference.by_split)
            variance = np.maximum(variance, _compute_jackknife_variance(changes))
        reference_variance = inflation * _compute_jackknife_variance(reference_changes)
    win_count = np.count_nonzero(model.by_unit < reference.by_unit)
    loss_count = np.count_nonzero(model.by_unit > reference.by_unit)
    return LossRatio(
        log_ratio=float(log_ratio),
        standard_error=math.sqrt(variance),
        reference_standard_error=math.sqrt(reference_variance),
        degrees_of_freedom=degrees_of_freedom,
        sign_test_p_value=min(1.0, 2 * float(bdtr(loss_count, win_count + loss_count, 0.5))),
    )


def _compute_log_changes(totals: Floats) -> Floats:
    """Return the change in the logarithm of the sum of `totals` as each entry is left out."""
    return np.asarray(np.log1p(-totals / (totals.sum() or 1)))


def _compute_jackknife_variance(changes: Floats) -> float:
    return float(changes.var() * (len(changes) - 1)) if len(changes) > 1 else math.nan


def _compute_autocorrelation_factor(changes: Floats) -> float:
    """Return the factor, at least 1, by which AR(1) dependence raises the variance of a mean."""
    centred = changes - changes.mean()
    autocorrelation = centred[1:] @ centred[:-1] / (centred @ centred or 1)
    return max(float((1 + autocorrelation) / (1 - autocorrelation)), 1.0)
