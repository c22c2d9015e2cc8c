"""A model's score, with its interval.

The standard error comes from each independent unit's influence on the score: a row's, a group's, or
a block of time's.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tenfold.inference.held_out import HeldOut, LossTotals, Splits
from tenfold.inference.intervals import (
    NORMAL,
    Spread,
    cube_root_interval,
    deviation,
    length,
    mean,
    wilson,
)
from tenfold_workers.arrays import Floats
from tenfold_workers.metrics.registry import METRICS, Metric


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    pooled: float
    low: float
    high: float
    method: str | None


class Score:
    """One model's, on one metric."""

    def __init__(self, held_out: HeldOut, metric: Metric, pooled: float) -> None:
        if metric.is_opaque:
            held_out = replace(held_out, splits=held_out.splits.with_folds_as_units())
        self.held_out, self.metric, self.pooled = held_out, metric, pooled
        self.by_fold = held_out.scores[metric.name]
        self.value = float(mean(self.by_fold))
        if held_out.splits.by_row:
            # A mean over single rows would ignore the weights, and turn RMSE into MAE.
            self.value = math.nan if metric.ranks_rows else pooled
        self.influence, self.concentration = held_out.influence(metric)
        self.spread = estimate_standard_error(
            held_out.splits, self.influence, self.concentration, self.by_fold
        )

    @cached_property
    def loss_totals(self) -> LossTotals:
        return self.held_out.sum_losses(self.metric)

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest score that the metric can give for this target."""
        is_binary = self.held_out.splits.dataset.n_classes == 2
        return (is_binary and self.metric.binary_bounds) or self.metric.bounds

    def estimate(self, gain: float = 0.0) -> Estimate:
        """`gain` is the share by which the final model's further rows should shrink its errors."""
        metric, value, splits = self.metric, self.value, self.held_out.splits
        half_width = float(self.spread.half_width)
        if splits.inflation is None or not math.isfinite(value + half_width):
            return Estimate(value, self.pooled, math.nan, math.nan, None)
        low, high = self._ends(half_width)
        if metric.ideal is None and not metric.is_opaque and gain > 0:
            # The correction leaves room for a small gain already.
            better = half_width / math.sqrt(
                splits.inflation
            ) + gain * metric.power * metric.shortfall(value)
            further = self._ends(max(better, half_width))
            low, high = (low, further[1]) if metric.higher_is_better else (further[0], high)
        if not metric.is_row_mean and math.isfinite(self.pooled):
            # On small folds such a score is biased, by about its distance from the pooled one.
            bias = self.pooled - value
            low, high = low + min(bias, 0), high + max(bias, 0)
        least, most = self.bounds
        low, high = min(max(low, least), value), max(min(high, most), value)
        return Estimate(value, self.pooled, low, high, splits.method)

    def _ends(self, half_width: float) -> tuple[float, float]:
        metric, value, splits = self.metric, self.value, self.held_out.splits
        delong = metric.name == "auc" and splits.inflation == 1 and half_width > 0
        if metric.ideal is not None or metric.is_opaque or delong:
            return value - half_width, value + half_width
        if metric.proportion_of:
            return self._proportion_ends(half_width)
        if metric.higher_is_better:  # as R2 is 1 less a loss
            low, high = cube_root_interval(metric.shortfall(value), half_width)
            return metric.bounds[1] - high, metric.bounds[1] - low
        low, high = cube_root_interval(value, half_width)
        if splits.dataset.classes and metric.row_loss:
            # A confident miss that never happened in n rows may still happen twice in n.
            high = max(
                high, value + 2 * self.held_out.worst_loss(metric.row_loss) / splits.n_tested
            )
        return low, high

    def _proportion_ends(self, half_width: float) -> tuple[float, float]:
        """Wilson's, for as many rows as would give this spread (Korn and Graubard, 1998)."""
        least, most = self.metric.bounds
        share, count = (self.value - least) / (most - least), self.rows_counted()
        if half_width > 1e-9 and 0 < share < 1:
            count = min(count, share * (1 - share) * (NORMAL * (most - least) / half_width) ** 2)
        else:  # Nothing shows how alike a group's rows are, so assume the worst.
            count = min(count, self.held_out.splits.n_units)
        low, high = wilson(share, count)
        return least + low * (most - least), least + high * (most - least)

    def rows_counted(self) -> float:
        """The number of rows that a proportion is out of."""
        splits, out_of = self.held_out.splits, self.metric.proportion_of
        sizes, positive = splits.class_sizes, splits.dataset.target.positive
        if out_of == "rows":
            return float(sizes.sum())
        if len(sizes) == 2 and out_of != "each class":
            if out_of in ("called positive", "called negative"):
                sizes = np.bincount(self.held_out.prediction.value, minlength=2) // round(
                    splits.passes
                )
            side = positive if out_of in ("positives", "called positive") else 1 - positive
            return float(max(sizes[side], 1))
        present = sizes[sizes > 0]
        return float(len(present) ** 2 / (1 / present).sum())


def scores_of(held_out: HeldOut) -> dict[str, Score]:
    names = list(held_out.scores)
    one_split = len(held_out.splits) == 1
    pooled = [held_out.scores[name][0] for name in names] if one_split else held_out.pool(names)
    return {
        name: Score(held_out, METRICS[name], float(value))
        for name, value in zip(names, pooled, strict=True)
    }


def importance_spread(
    splits: Splits, by_fold: Floats, se_within: Floats, concentration: Floats
) -> Spread:
    """From (features, splits), and the concentration of each split's units."""
    counted = np.isfinite(by_fold + se_within)
    deviations = (by_fold - mean(by_fold)[:, None]) * np.sqrt(concentration)
    parts = np.where(counted, np.hypot(se_within, deviations), 0)
    folds = np.maximum(counted.sum(axis=1), 1)
    root = length(parts) / folds * math.sqrt(splits.passes)
    overall = float(concentration.sum() / len(splits) ** 2 * splits.passes)
    spread = Spread.of_units(
        np.where(counted.any(axis=1), root, np.nan), overall, splits.inflation or math.nan
    )
    return _at_least_the_folds(spread, splits, by_fold)


def estimate_standard_error(
    splits: Splits, influence: Floats, concentration: float, by_fold: Floats
) -> Spread:
    """Training sets that overlap add nothing to the chance in the shares of the classes."""
    total, within = length(influence)
    spread = Spread.of_units(within, concentration, splits.inflation or math.nan)
    spread = spread.at_least(Spread.of_units(total, concentration, 1).se)
    return _at_least_the_folds(spread, splits, by_fold)


def _at_least_the_folds(spread: Spread, splits: Splits, by_fold: Floats) -> Spread:
    """Where tuning is unstable, the folds' models differ by more than their rows show."""
    if splits.by_row or len(splits) < 2:
        return spread
    return spread.at_least(deviation(by_fold) / math.sqrt(len(splits)))
