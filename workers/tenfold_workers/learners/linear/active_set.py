"""The lasso on a quadratic, solved exactly by an active-set method.

The Cholesky factor of the Gram matrix on the non-zero coefficients is kept up to date as they come
and go, so the work does not depend on how strongly the columns are correlated.
"""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.jit.decorators import summing_kernel, summing_step, unsigned
from tenfold_workers.learners.linear.blas import add_four_multiples, add_multiple
from tenfold_workers.learners.linear.cholesky import add_column, remove_column, solve

TOLERANCE = 1e-13
TIE = 1e-4
"""Coefficients this near to meeting zero together leave together, as copies of a column must."""
MOST_ROUNDS = 300


class Quadratic(NamedTuple):
    gram: Floats
    factors: Floats
    """(2, coefficients): what multiplies each one's lasso penalty, and its ridge penalty."""
    upper: Floats
    order: Ints
    factored: Floats
    """(size, ridge): `upper[:size, :size]` is the factor for `order[:size]` at that penalty."""

    @classmethod
    def of(cls, gram: Floats, factors: Floats) -> Quadratic:
        return cls(gram, factors, np.empty_like(gram), np.empty(len(gram), np.int64), np.zeros(2))

    def extended(self, rows: Floats, factors: Floats) -> Quadratic:
        """With further coefficients, whose rows of the Gram matrix these are. The Cholesky factor
        still holds.
        """
        old, size = len(self.gram), int(self.factored[0])
        gram = np.empty((rows.shape[1],) * 2)
        gram[:old, :old], gram[:old, old:], gram[old:] = self.gram, rows[:, :old].T, rows
        larger = Quadratic.of(gram, factors)
        larger.upper[:size, :size] = self.upper[:size, :size]
        larger.order[:size], larger.factored[:] = self.order[:size], self.factored
        return larger


@summing_kernel
def minimize(
    quadratic: Quadratic, start: Floats, slope: Floats, penalties: Floats
) -> tuple[Floats, Bools]:
    """For each row (lasso, ridge) of `penalties`: the minimum, and whether it was reached. `slope`
    is the gradient at `start`, without the penalty's.
    """
    gram, factors, upper, order, factored = quadratic
    minima, reached = np.empty((len(penalties), len(start))), np.zeros(len(penalties), np.bool_)
    size = int(factored[0])
    count = len(start)
    work = np.empty((6, count))
    point = work[0]
    gradient = work[1]
    excess = work[2]
    sign = work[3]
    downhill = work[4]
    move = work[5]
    moved = np.empty(count, np.int64)
    for j in range(count):
        point[j], gradient[j] = start[j], slope[j]
    tolerance = 10 * TOLERANCE
    for t in range(len(penalties)):
        lasso, ridge = penalties[t, 0], penalties[t, 1]
        if ridge != factored[1]:
            size, factored[1] = 0, ridge
        for _ in range(MOST_ROUNDS):
            if not _violates_kkt(point, gradient, factors, (lasso, ridge), tolerance, work[2:5]):
                reached[t] = True
                break

            # Only the worst violators of the KKT conditions enter. Others would mostly leave again.
            least = max(tolerance, 0.4 * _largest_finite(excess))
            for a in range(size):
                excess[order[a]] = 0.0
            for j in range(count):
                if excess[j] > least and gram[j, j] > 0:
                    order[size] = j
                    add_column(upper, order, size, gram[j], ridge * factors[1, j], move)
                    size += 1
            size = _walk(upper, order, size, point, sign, downhill, move)

            distance = _set_gradient(gradient, slope, gram, point, start, moved)
            tolerance = TOLERANCE * (10 + distance)
        for j in range(count):
            minima[t, j] = point[j]
    factored[0] = size
    return minima, reached


@summing_step
def _violates_kkt(
    point: Floats,
    gradient: Floats,
    factors: Floats,
    penalty: tuple[float, float],
    tolerance: float,
    out: Floats,
) -> bool:
    """Fills three rows of `out`: by how much each gradient exceeds its threshold, or infinity for a
    coefficient that must be active; the sign to keep, or 0 for any; and the way downhill.
    """
    (lasso, ridge), excess, sign, downhill = penalty, out[0], out[1], out[2]
    violations = 0
    for j in range(len(point)):
        value, slope, threshold = point[j], gradient[j], lasso * factors[0, j]
        side = 1.0 if (value if value != 0 else -slope) > 0 else -1.0
        fall = -slope - ridge * factors[1, j] * value - threshold * side
        over = abs(fall) if value != 0 else abs(slope) - threshold
        violations += over > tolerance
        excess[j] = np.inf if (value != 0) | (threshold == 0) else over
        sign[j] = side if threshold != 0 else 0.0
        downhill[j] = fall
    return violations > 0


@summing_step
def _largest_finite(values: Floats) -> float:
    largest = 0.0
    for j in range(len(values)):
        value = values[j] if values[j] < np.inf else 0.0
        largest = value if value > largest else largest
    return largest


@summing_step
def _set_gradient(
    gradient: Floats, slope: Floats, gram: Floats, point: Floats, start: Floats, moved: Ints
) -> float:
    """Afresh, so that no rounding builds up. Gives the distance from the start."""
    count, distance = 0, 0.0
    for j in range(len(point)):
        gradient[j] = slope[j]
        distance += abs(point[j] - start[j])
        moved[unsigned(count)] = j
        count += point[j] != start[j]
    for first in range(0, count - 3, 4):
        a, b, c, d = moved[first], moved[first + 1], moved[first + 2], moved[first + 3]
        changes = point[a] - start[a], point[b] - start[b], point[c] - start[c], point[d] - start[d]
        add_four_multiples(gradient, changes, (gram[a], gram[b], gram[c], gram[d]), 0)
    for j in moved[count // 4 * 4 : count]:
        add_multiple(gradient, point[j] - start[j], gram[j])
    return distance


@summing_step
def _walk(
    upper: Floats,
    order: Ints,
    size: int,
    point: Floats,
    sign: Floats,
    downhill: Floats,
    move: Floats,
) -> int:
    """Steps towards the minimum for the current signs, dropping each coefficient that reaches zero
    on the way.
    """
    while True:
        count = size
        for a in range(size):
            move[a] = downhill[unsigned(order[a])]
        solve(upper, size, move)
        length = 1.0
        for a in range(size):
            j = unsigned(order[a])
            if (point[j] + length * move[a]) * sign[j] < 0:
                length = -point[j] / move[a]
        for a in range(size - 1, -1, -1):
            j = unsigned(order[a])
            before = point[j] * sign[j]
            point[j] += length * move[a]
            downhill[j] *= 1 - length
            at_zero = point[j] * sign[j] <= (TIE * before if length < 1 else 0)
            if at_zero & (move[a] * sign[j] < 0):
                point[j] = 0.0
                size -= 1
                remove_column(upper, order, size, a)
        if length == 1 or size == count:
            return size
