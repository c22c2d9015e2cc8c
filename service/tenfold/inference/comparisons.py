"""The difference between two models' scores on the same rows, with its interval and test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tenfold.inference.estimates import Score, estimate_standard_error
from tenfold.inference.intervals import holm
from tenfold.inference.loss_ratio import LossRatio, estimate_loss_ratio
from tenfold_workers.arrays import Floats, Ints


class Difference(NamedTuple):
    """The first score minus the second. The 95% interval excludes 0 if `p_value` < 0.05."""

    value: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Differences:
    """An entry for each pair of models."""

    first: Ints
    second: Ints
    value: Floats
    low: Floats
    high: Floats
    p_unadjusted: Floats
    p_value: Floats


def compare_all_pairs(scores: Sequence[Score]) -> Differences:
    first, second = np.triu_indices(len(scores), 1)
    differences = np.array([compare_pair(*pair) for pair in combinations(scores, 2)])
    value, low, high, p_value = differences.reshape(-1, 4).T
    return Differences(first, second, value, low, high, p_value, holm(p_value))


def compare_pair(first: Score, second: Score) -> Difference:
    """Apply the paired t test and, for a regression metric, the test of the losses' ratio."""
    difference = _apply_t_test(first, second)
    if first.metric.task == "regression" and math.isfinite(difference.p_value):
        return _apply_ratio_test(first, second, difference)
    return difference


def compare_losses(model: Score, reference: Score) -> LossRatio:
    """Return the ratio of two regression models' mean row losses."""
    return estimate_loss_ratio(
        model.loss_totals,
        reference.loss_totals,
        model.held_out.splits,
        model.spread.freedom,
    )


def _apply_t_test(first: Score, second: Score) -> Difference:
    influence, by_fold = first.influence - second.influence, first.by_fold - second.by_fold
    standard_error = estimate_standard_error(
        first.held_out.splits, influence, first.concentration, by_fold
    )
    if first.metric.unpaired_variance and first.held_out.splits.inflation != 1:
        # A model's lean towards one class is common to its folds, so pairing hides it.
        variance = first.metric.unpaired_variance(np.array((first.value + second.value) / 2))
        standard_error = standard_error.at_least(np.sqrt(variance / first.rows_counted()))
    value, max_difference = first.value - second.value, first.bounds[1] - first.bounds[0]
    ends = value + np.array([-1, 1]) * standard_error.half_width
    low, high = ends.clip(-max_difference, max_difference).tolist()
    return Difference(value, low, high, float(standard_error.p_value(np.array(value))))


def _apply_ratio_test(first: Score, second: Score, t_test: Difference) -> Difference:
    """Return `t_test` with the lower p value, and its end towards 0 moved to match."""
    metric = first.metric
    better, worse = sorted((first, second), key=lambda score: metric.shortfall(score.value))
    ratio = compare_losses(better, worse)
    p_value = ratio.compute_p_value()
    if not p_value < t_test.p_value:
        return t_test
    difference = t_test._replace(p_value=p_value)
    if p_value >= 0.05:
        return difference
    max_ratio, min_fraction = metric.of_mean(np.array(ratio.compute_test_bounds())).tolist()
    worse_loss = min(metric.shortfall(worse.value), metric.shortfall(worse.pooled))
    min_gap = min(worse_loss * min_fraction * (1 - max_ratio), abs(difference.value))
    if difference.value > 0:
        return difference._replace(low=max(difference.low, min_gap))
    return difference._replace(high=min(difference.high, -min_gap))
