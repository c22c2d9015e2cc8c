"""A training set in standard units, ready to be solved for any penalties."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.base import ClassWeight, Shape, fitting_weights
from tenfold_workers.data.views import DataView
from tenfold_workers.jit.decorators import kernel
from tenfold_workers.learners.linear.active_set import Quadratic, minimize
from tenfold_workers.learners.linear.columns import standard_columns
from tenfold_workers.learners.linear.gram import moments_of
from tenfold_workers.learners.linear.loss import Loss
from tenfold_workers.learners.linear.screening import largest_threshold, solve_path, start_of

LARGEST_PENALTY = 1e150
"""As good as infinite, yet safe to multiply."""
NO_WEIGHT = "every training row has a weight of 0"


@dataclass(frozen=True, eq=False)
class Path:
    """Solutions in standard units. Column 0 is the intercept; the training set's own follow."""

    columns: Ints
    coefficients: Floats
    """(penalties, outputs, columns)"""
    converged: Bools


class Problem(ABC):
    mean: Floats
    """Of the target (0 for classes), and then of each column."""
    spread: Floats
    """Their standard deviations, with 1 for a constant or for classes."""
    factors: Floats
    """(2, 1 + columns): what multiplies each coefficient's lasso penalty, and its ridge penalty."""
    classes: Ints = np.empty(0, np.int64)
    """Those that the training set has."""
    outputs: Ints = np.array([-1])
    """The classes that have coefficients, or -1 for a number."""
    _gradient_size: Floats
    """The size of each gradient while only unpenalised columns are fitted."""
    _curvature = 1.0
    """The size of a typical eigenvalue of the Hessian."""

    def _set_units(self, mean: Floats, spread: Floats, free: Bools, scale: bool) -> None:
        self.mean = mean
        self.spread = np.where(spread > 0, spread, 1)
        # The solver always works in standard units; unscaled columns are penalised unequally.
        factors = np.ones(len(mean)) if scale else 1 / self.spread.clip(1e-60, 1e60)
        factors[0], factors[1:][free] = 0, 0
        self.factors = np.array([factors, factors**2])
        self._varied = (spread > 0) & (factors > 0)

    def largest_penalty(self, mixture: float) -> float:
        """The largest that is of use: the lasso part has made every coefficient 0, or else the
        ridge part has shrunk them about a hundredfold.
        """
        zeroing = largest_threshold(self._gradient_size, self.factors) * float(self.spread[0])
        if mixture == 1 or not self._varied.any():
            return zeroing
        shrinking = 100 * self._curvature * float(np.mean(1 / self.factors[1, self._varied]))
        return min(zeroing / mixture if mixture else np.inf, shrinking / (1 - mixture))

    def solve(self, penalties: Floats, mixtures: Floats) -> Path:
        """One solution for each pair, in the order given."""
        # No penalty at all is taken as the limit of ridge, which settles collinear columns.
        kinds = np.where(penalties > 0, mixtures, -1)
        members = {kind: np.flatnonzero(kinds == kind) for kind in set(kinds.tolist())}
        parts = [self._solve_for(max(kind, 0), penalties[own]) for kind, own in members.items()]
        if len(parts) == 1:
            return parts[0]
        columns = np.unique(np.concatenate([part.columns for part in parts]))
        coefficients = np.zeros((len(penalties), len(self.outputs), len(columns)))
        outputs = np.arange(len(self.outputs))
        converged = np.empty(len(penalties), bool)
        for own, part in zip(members.values(), parts, strict=True):
            spots = np.ix_(own, outputs, columns.searchsorted(part.columns))
            coefficients[spots], converged[own] = part.coefficients, part.converged
        return Path(columns, coefficients, converged)

    def _solve_for(self, mixture: float, penalties: Floats) -> Path:
        blend = mixture / self.spread[0], 1 - mixture
        size = float(max(blend))
        capped = np.minimum(penalties, LARGEST_PENALTY / size) * size
        if (capped[1:] < capped[:-1]).all():
            return self._solve(np.array(blend) / size, capped)
        falling, places = np.unique(-capped, return_inverse=True)
        path = self._solve(np.array(blend) / size, -falling)
        return Path(path.columns, path.coefficients[places], path.converged[places])

    @abstractmethod
    def _solve(self, blend: Floats, penalties: Floats) -> Path:
        """For penalties that fall strictly. Times `blend`, each gives (lasso, ridge)."""


def uses_moments(shape: Shape) -> bool:
    return not shape.classes and shape.columns <= min(max(shape.rows, 100), 3000)


def problem_of(train: DataView, class_weight: ClassWeight, free: Bools, scale: bool) -> Problem:
    """`free` marks the columns that are not penalised."""
    if uses_moments(Shape(len(train), len(train.columns), train.n_classes)):
        return MomentsProblem(train, free, scale)
    return RowsProblem(train, class_weight, free, scale)


class MomentsProblem(Problem):
    """Squared loss, from the correlation matrix alone."""

    def __init__(self, train: DataView, free: Bools, scale: bool) -> None:
        moments = moments_of(train)
        if moments is None:
            raise ValueError(NO_WEIGHT)
        self._gram, self._slope, spread = _correlations(moments.covariance, moments.unit)
        self._set_units(moments.mean, spread, free, scale)
        self._gradient_size = np.abs(self._slope)
        if free.any():
            start = self._minimize(np.array([[LARGEST_PENALTY, 0]]))[0][0]
            self._gradient_size = np.abs(self._slope + self._gram @ start)

    def _minimize(self, penalties: Floats) -> tuple[Floats, Bools]:
        origin = np.zeros(len(self._gram))
        return minimize(Quadratic.of(self._gram, self.factors), origin, self._slope, penalties)

    def _solve(self, blend: Floats, penalties: Floats) -> Path:
        minima, converged = self._minimize(penalties[:, None] * blend)
        columns, coefficients = _without_zero_columns(minima)
        return Path(columns, coefficients, converged)


@kernel
def _correlations(covariance: Floats, unit: Floats) -> tuple[Floats, Floats, Floats]:
    """The Gram matrix, the gradient at 0, and the standard deviations. The target's place becomes
    the intercept's, which centring has made 0.
    """
    count = len(unit)
    gram, slope = np.zeros((count, count)), np.zeros(count)
    spread, shrink = np.empty(count), np.empty(count)
    for j in range(count):
        root = np.sqrt(covariance[j, j])
        spread[j], shrink[j] = root * unit[j], 1 / root if root > 0 else 1.0
    for i in range(1, count):
        slope[i] = -covariance[0, i] * (shrink[0] * shrink[i])
        for j in range(1, count):
            gram[i, j] = covariance[i, j] * (shrink[i] * shrink[j])
    return gram, slope, spread


@kernel
def _without_zero_columns(minima: Floats) -> tuple[Ints, Floats]:
    """As a `Path` has them. The intercept's always stays."""
    count, width = minima.shape
    columns, used = np.zeros(width, np.int64), 1
    for j in range(1, width):
        for t in range(count - 1, -1, -1):
            if minima[t, j] != 0:
                columns[used] = j
                used += 1
                break
    coefficients = np.empty((count, 1, used))
    for t in range(count):
        for a in range(used):
            coefficients[t, 0, a] = minima[t, columns[a]]
    return columns[:used], coefficients


class RowsProblem(Problem):
    """Any loss, from a standardized copy of the rows."""

    def __init__(
        self, train: DataView, class_weight: ClassWeight, free: Bools, scale: bool
    ) -> None:
        if train.weights is not None:
            train = train.take(np.flatnonzero(train.weights))
        if not len(train):
            raise ValueError(NO_WEIGHT)
        weights = fitting_weights(train, class_weight) / len(train)
        x, mean, spread = standard_columns(0 if train.n_classes else train.y, train, weights)
        self._set_units(mean, spread, free, scale)
        self._curvature = max(1, x.width / len(train))
        if train.n_classes:
            self.outputs = np.flatnonzero(np.bincount(train.y.astype(np.int64)))
            self.classes = self.outputs
            if len(self.classes) == train.n_classes == 2:
                self.outputs = np.array([train.target.positive])
        if len(self.classes) > 1:
            targets = (train.y == self.outputs[:, None]).astype(np.float64)
            priors = targets @ weights
            self._curvature *= float(np.mean(priors * (1 - priors)))
        else:  # a lone class is fitted as the constant 0
            targets = x.doubles[:1].copy()
        x.doubles[0] = 1
        self._loss = Loss(x, targets, weights, squared=len(self.classes) < 2)
        self._start = start_of(self._loss, self.factors)
        self._gradient_size = self._start.gradient_size

    def _solve(self, blend: Floats, penalties: Floats) -> Path:
        solutions = solve_path(self._loss, self.factors, self._start, blend, penalties.tolist())
        columns = np.unique(np.concatenate([solution.columns for solution in solutions]))
        coefficients = np.array([solution.on(columns) for solution in solutions])
        if len(self.outputs) > 1:  # only differences between the classes' intercepts matter
            coefficients[:, :, 0] -= coefficients[:, :, 0].mean(axis=1, keepdims=True)
        return Path(columns, coefficients, np.array([s.converged for s in solutions]))
