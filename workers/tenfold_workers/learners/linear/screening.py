"""A regularization path for any loss, with screening: as in the strong rules (Tibshirani et al.,
2012), only the columns with large gradients are solved for, and the KKT conditions are then checked
on all the others.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.jit.decorators import summing_kernel
from tenfold_workers.learners.linear.blas import add_multiple
from tenfold_workers.learners.linear.columns import StandardColumns
from tenfold_workers.learners.linear.loss import Loss
from tenfold_workers.learners.linear.newton import SLACK, Newton, top_violators

SCREENED_COLUMNS = 1200
BATCH_FALL = 0.4
"""A batch of penalties ends at this share of its first."""
LONGEST_BATCH = 32
DIRECTIONS = 4
STEEPEST_FALL = 0.5
MOST_WAYPOINTS = 24


@dataclass(frozen=True, eq=False)
class Solution:
    columns: Ints
    """Ascending. Every other column's coefficients are 0."""
    coefficients: Floats
    """(outputs, columns)"""
    converged: bool

    def on(self, columns: Ints) -> Floats:
        """The coefficients, laid out for an ascending superset of the columns."""
        coefficients = np.zeros((len(self.coefficients), len(columns)))
        coefficients[:, np.searchsorted(columns, self.columns)] = self.coefficients
        return coefficients


@dataclass(frozen=True, eq=False)
class Start:
    """The fit of the intercept and the unpenalised columns alone."""

    solution: Solution
    fitted: Floats
    gradient_size: Floats
    """Each column's largest gradient, in size."""


def start_of(loss: Loss, factors: Floats) -> Start:
    columns = np.flatnonzero(factors[0] == 0)
    means = loss.targets @ loss.weights
    guess = np.zeros((len(means), len(columns)))
    if not loss.squared:
        rest = (1 - loss.targets) @ loss.weights if len(means) == 1 else 1
        guess[:, 0] = np.log(means / rest)
    fitted = np.repeat(means[:, None], len(loss.weights), axis=1)
    converged = True
    if len(columns) > 1:
        newton = Newton(loss.on(columns), factors[:, columns], fitted)
        (guess, converged) = newton.solve(guess, np.zeros(2))
        fitted = newton.fitted
    gradient_size = np.abs(loss.gradient(fitted)).max(axis=0)
    return Start(Solution(columns, guess, converged), fitted, gradient_size)


def solve_path(
    loss: Loss, factors: Floats, start: Start, blend: Floats, penalties: list[float]
) -> list[Solution]:
    """For penalties that fall strictly. Times `blend`, each gives (lasso, ridge)."""
    if blend[0] == 0:
        return _ridge_path(loss, factors, start, blend, penalties)
    top = largest_threshold(start.gradient_size, factors) / blend[0]
    stops = _with_waypoints(top, [penalty for penalty in penalties if penalty < top * (1 - 1e-12)])
    solved = dict(zip(stops, _screened(loss, factors, start, blend, top, stops), strict=True))
    return [solved.get(penalty, start.solution) for penalty in penalties]


def largest_threshold(gradient_size: Floats, factors: Floats) -> float:
    """The least lasso penalty that keeps every penalised coefficient at 0."""
    penalized = factors[0] > 0
    return float((gradient_size[penalized] / factors[0, penalized]).max(initial=0))


def _with_waypoints(top: float, penalties: list[float]) -> list[float]:
    """Adds penalties between distant ones, as warm starts make several short steps quicker than a
    long one.
    """
    stops = []
    spare = MOST_WAYPOINTS
    for penalty in penalties:
        while spare and penalty < top * STEEPEST_FALL * 0.8:
            top = top * STEEPEST_FALL
            spare = spare - 1
            stops.append(top)
        stops.append(top := penalty)
    return stops


def _screened(
    loss: Loss, factors: Floats, start: Start, blend: Floats, top: float, penalties: list[float]
) -> list[Solution]:
    """Solves a batch of penalties on the columns with the largest gradients, checks the KKT
    conditions of all others by one matrix product, and keeps the solutions before the first
    violation.
    """
    trail = [(top, start.solution)]
    fitted = start.fitted
    gradient_size = start.gradient_size
    kept = start.solution.columns
    while todo := penalties[len(trail) - 1 :]:
        scores = gradient_size / np.maximum(factors[0], 1e-200)
        scores[kept] = np.inf
        count = SCREENED_COLUMNS + 2 * len(kept)
        if 2 * count > len(scores):
            newton = Newton(loss, factors, fitted)
            for penalty in todo:
                trail.append(_advance(newton, np.arange(len(scores)), trail, blend, penalty))
            break
        columns = top_violators(scores, count)
        newton = Newton(loss.on(columns), factors[:, columns], fitted)
        fits = []
        batch = [penalty for penalty in todo[:LONGEST_BATCH] if penalty >= todo[0] * BATCH_FALL]
        for penalty in batch:
            trail.append(_advance(newton, columns, trail, blend, penalty))
            fits.append(newton.fitted.copy())
        unit_thresholds = blend[0] * factors[0]
        unit_thresholds[columns] = np.inf
        violated, gradient_size = _check_kkt(loss, np.array(fits), np.array(batch), unit_thresholds)
        failed = np.flatnonzero(violated)
        last = failed[0] if failed.size else len(batch) - 1
        fitted = fits[last]
        if failed.size:
            del trail[last - len(batch) :]
        # If no solution was kept, the working set must only grow, so that the loop ends.
        kept = columns if failed.size and not last else _columns_of(trail[-2:])
    return [solution for _, solution in trail[1:]]


def _check_kkt(
    loss: Loss, fits: Floats, penalties: Floats, unit_thresholds: Floats
) -> tuple[Bools, Floats]:
    """Which of the fits violate the KKT conditions, and about each column's largest gradient in the
    first that does, or else in the last.

    Along a path, the residuals lie near a few directions. Products with those bound all gradients,
    by the Cauchy-Schwarz inequality, and so only the columns near their thresholds need their own.
    """
    roots = np.sqrt(loss.weights)
    residuals = (fits - loss.targets) * roots
    flat = residuals.reshape(-1, len(roots))
    directions = np.linalg.svd(flat, full_matrices=False)[2][: DIRECTIONS * fits.shape[1]]
    loadings = residuals @ directions.T
    errors = np.linalg.norm(residuals - loadings @ directions, axis=2).max(axis=1) * (1 + 1e-9)
    products = loss.x.products(directions * roots)
    near = np.flatnonzero(_may_violate(loadings, products, errors, penalties, unit_thresholds))
    exact = np.empty((len(fits), len(near)))
    if len(near):
        exact = np.abs(loss.on(near).gradient(fits)).max(axis=1)
    violated = (exact > np.outer(penalties, unit_thresholds[near]) + SLACK).any(axis=1)
    fit = violated.argmax() if violated.any() else -1
    sizes = np.abs(loadings[fit] @ products).max(axis=0)
    sizes[near] = exact[fit]
    return violated, sizes


@summing_kernel
def _may_violate(
    loadings: Floats, products: Floats, errors: Floats, penalties: Floats, unit_thresholds: Floats
) -> Bools:
    """The columns whose gradient may pass its threshold in any fit."""
    found, gradient = np.zeros(len(unit_thresholds), np.bool_), np.empty(len(unit_thresholds))
    for fit in range(len(loadings)):
        penalty, margin = penalties[fit], SLACK - errors[fit]
        for output in range(loadings.shape[1]):
            gradient[:] = 0.0
            for direction in range(len(products)):
                add_multiple(gradient, loadings[fit, output, direction], products[direction])
            for j in range(len(found)):
                # It is false where a penalty of 0 meets an infinite threshold.
                found[j] |= abs(gradient[j]) > penalty * unit_thresholds[j] + margin
    return found


def _columns_of(trail: list[tuple[float, Solution]]) -> Ints:
    return np.concatenate([solution.columns for _, solution in trail])


def _advance(
    newton: Newton,
    columns: Ints,
    trail: list[tuple[float, Solution]],
    blend: Floats,
    penalty: float,
) -> tuple[float, Solution]:
    """Solves the next penalty, from a guess that continues the last two solutions."""
    previous, solution = trail[-1]
    guess = solution.on(columns)
    fall = penalty / previous if penalty else 1.0
    if len(trail) > 1 and fall > 0.1 and (span := math.log(previous / trail[-2][0])) < 0:
        ahead = guess + min(math.log(fall) / span, 2) * (guess - trail[-2][1].on(columns))
        guess = np.where(ahead * guess > 0, ahead, 0)
    coefficients, converged = newton.solve(guess, penalty * blend)
    used = np.logical_or.reduce(coefficients)
    used[0] = True
    return penalty, Solution(columns[used], coefficients[:, used], converged)


def _ridge_path(
    loss: Loss, factors: Floats, start: Start, blend: Floats, penalties: list[float]
) -> list[Solution]:
    if np.count_nonzero(factors[1]) > len(loss.weights):
        return _rotated_path(loss, factors, start, blend, penalties)
    newton = Newton(loss, factors, start.fitted)
    trail = [(penalties[0], start.solution)]
    for penalty in penalties:
        trail.append(_advance(newton, np.arange(loss.x.width), trail, blend, penalty))
    return [solution for _, solution in trail[1:]]


def _rotated_path(
    loss: Loss, factors: Floats, start: Start, blend: Floats, penalties: list[float]
) -> list[Solution]:
    """Ridge on wide data. The solution lies in the span of the rows, so it is solved on their
    principal components.
    """
    free = start.solution.columns
    penalized = factors[1] > 0
    units = np.zeros(loss.x.width)
    units[penalized] = factors[1, penalized] ** -0.5 if penalties[0] else 1
    scaled = loss.x.read(np.arange(loss.x.width))
    scaled *= units[:, None]
    squares, vectors = np.linalg.eigh(scaled.T @ scaled)
    real = squares > 1e-13 * squares[-1]
    squares = squares[real]
    components = vectors.T[real] * math.sqrt(len(vectors))
    ridge = np.concatenate([np.zeros(len(free)), len(vectors) / squares])
    rotated = replace(loss, x=StandardColumns.of(np.vstack([loss.x.read(free), components])))
    origin = replace(start, solution=replace(start.solution, columns=np.arange(len(free))))
    solutions = _ridge_path(rotated, np.array([ridge, ridge]), origin, blend, penalties)
    found = np.concatenate([solution.on(np.arange(len(ridge))) for solution in solutions])
    coefficients = (found[:, len(free) :] / squares) @ components @ scaled.T * units
    coefficients[:, free] = found[:, : len(free)]
    columns = np.arange(loss.x.width)
    return [
        Solution(columns, part, solution.converged)
        for part, solution in zip(np.split(coefficients, len(solutions)), solutions, strict=True)
    ]
