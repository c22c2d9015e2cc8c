"""Whether a regression model orders the rows better than chance, as AUC says for classes."""

import math

import numpy as np

from tenfold.inference.estimates import Score
from tenfold.inference.intervals import Spread, length
from tenfold_workers.arrays import Floats


def estimate_rank_correlation(score: Score) -> tuple[float, float]:
    """Return Spearman's correlation of predictions and targets, and its two-sided p value.

    Rows are ranked within each test set, so differences between the folds' models do not count.
    Both figures are NaN if the predictions or the targets are constant in every test set.
    """
    held_out, splits = score.held_out, score.held_out.splits
    tests, _, weights, concentration = held_out.get_weighting(score.metric)
    target_ranks, predicted_ranks = np.zeros((2, len(weights)))
    for test in tests:
        target_ranks[test] = _compute_centred_ranks(splits.truth[test], weights[test])
        predicted_ranks[test] = _compute_centred_ranks(
            held_out.prediction.value[test], weights[test]
        )
    scale = math.sqrt((weights @ target_ranks**2) * (weights @ predicted_ranks**2))
    if scale < 1e-12:
        return math.nan, math.nan
    products = target_ranks * predicted_ranks
    covariance = weights @ products
    influence = np.bincount(splits.units, weights * (products - covariance / weights.sum()))
    standard_error = Spread.of_units(length(influence), concentration, splits.inflation or math.nan)
    return float(covariance / scale), float(standard_error.p_value(np.array(covariance)))


def _compute_centred_ranks(values: Floats, weights: Floats) -> Floats:
    """Return weighted mid-ranks between -0.5 and 0.5. `weights` must add up to 1."""
    codes = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(codes, weights)
    return np.asarray((totals.cumsum() - totals / 2 - 0.5)[codes])
