"""95% intervals and tests from standard errors."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from tenfold_workers.arrays import Floats

NORMAL = 1.959963984540054


@dataclass(frozen=True, eq=False)
class Spread:
    se: Floats
    freedom: float

    @classmethod
    def of_units(cls, root: Floats, concentration: float, inflation: float) -> Spread:
        """From the root of the summed squares of independent units' influence.

        `concentration` is the sum of the units' squared shares of the weight. Its inverse is their
        effective number.
        """
        if not 0 < concentration < 1 - 1e-9:
            return cls(np.asarray(root * np.nan), 1)
        se = root * math.sqrt(inflation / (1 - concentration))
        return cls(np.asarray(se), max(1 / concentration - 1, 1))

    def at_least(self, se: Floats | float) -> Spread:
        return Spread(np.where(se > self.se, se, self.se), self.freedom)

    @property
    def half_width(self) -> Floats:
        return np.asarray(self.se * critical_value(self.freedom))

    def p_value(self, difference: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where((difference == 0) & (self.se == 0), 0, difference / self.se)
        return np.asarray(2 * stdtr(self.freedom, -np.abs(t)))


def length(parts: Floats) -> Floats:
    """Over the last axis. Squares of squared errors can overflow, so they are scaled first."""
    unit = np.abs(parts).max(axis=-1, keepdims=True, initial=1e-300)
    return np.asarray(np.linalg.norm(parts / unit, axis=-1) * unit[..., 0])


def critical_value(freedom: float) -> Floats:
    """Of Student's t, for 95%."""
    return np.asarray(stdtrit(freedom, 0.975))


def mean(values: Floats, axis: int = -1) -> Floats:
    """Of the finite values; NaN where there are none."""
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.where(finite, values, 0).sum(axis) / finite.sum(axis))


def deviation(values: Floats) -> Floats:
    """Of the finite values on the last axis, with ddof 1; NaN where there are fewer than two."""
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore", over="ignore"):
        # Shifting by one of the values makes equal values give exactly zero.
        shifted = values - np.where(finite, values, -np.inf).max(axis=-1, keepdims=True)
        centred = np.where(finite, shifted - mean(shifted)[..., None], 0)
        return np.asarray(length(centred) / np.sqrt(np.maximum(finite.sum(-1) - 1, 0)))


def cube_root_interval(loss: float, half_width: float) -> tuple[float, float]:
    """A sample that misses the rare large losses has a low mean and a low spread at once, so a
    symmetric interval falls short above. On the cube-root scale it does not.
    """
    if loss <= 0:
        return loss, loss + half_width
    reach = half_width / (3 * loss)
    return loss * max(1 - reach, 0) ** 3, loss * (1 + reach) ** 3


def wilson(proportion: float, count: float) -> tuple[float, float]:
    prior = NORMAL**2 / count
    half = np.sqrt(max(prior * proportion * (1 - proportion), 0) + prior**2 / 4)
    return (proportion + prior / 2 - half) / (1 + prior), (proportion + prior / 2 + half) / (
        1 + prior
    )


def holm(p_values: Floats) -> Floats:
    """NaN stays NaN, and does not count as a test."""
    order = np.argsort(p_values, kind="stable")
    remaining = np.isfinite(p_values).sum() - np.arange(len(p_values))
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1)
    return adjusted


def benjamini_hochberg(p_values: Floats) -> Floats:
    """The q values. NaN stays NaN, and does not count as a test."""
    tested = np.flatnonzero(np.isfinite(p_values))
    falling = tested[np.argsort(-p_values[tested], kind="stable")]
    ranks = np.arange(len(tested), 0, -1)
    q_values = np.full(len(p_values), np.nan)
    q_values[falling] = np.minimum.accumulate(p_values[falling] * len(tested) / ranks)
    return q_values
