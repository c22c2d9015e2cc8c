"""The Cholesky factor of a Gram matrix whose columns come and go.

`upper[:size, :size]` is the factor for the columns `order[:size]`.
"""

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.jit.decorators import summing_step, unsigned
from tenfold_workers.learners.linear.blas import (
    FourVectors,
    add_four_multiples,
    four_dots,
)

DAMPING = 1e-10
"""A ridge on the diagonal, so that collinear columns have a Cholesky factor. Iterative refinement
removes its effect.
"""


@summing_step
def solve(upper: Floats, size: int, vector: Floats) -> None:
    """In place."""
    _solve_lower(upper, size, vector)
    _solve_upper(upper, size, vector)


@summing_step
def _solve_lower(upper: Floats, size: int, vector: Floats) -> None:
    """Forward substitution, four rows at a time."""
    whole = size & -4
    for first in range(0, whole, 4):
        (a, b, c, d), own = _from_diagonal(upper, first), vector[unsigned(first) : unsigned(size)]
        # A reciprocal, unlike a quotient, need not wait for the row before.
        x0 = own[0] * (1 / a[0])
        x1 = (own[1] - a[1] * x0) * (1 / b[1])
        x2 = (own[2] - a[2] * x0 - b[2] * x1) * (1 / c[2])
        x3 = (own[3] - a[3] * x0 - b[3] * x1 - c[3] * x2) * (1 / d[3])
        add_four_multiples(own, (-x0, -x1, -x2, -x3), (a, b, c, d), 4)
        own[0], own[1], own[2], own[3] = x0, x1, x2, x3
    for row in range(whole, size):
        for before in range(whole, row):
            vector[row] -= upper[before, row] * vector[before]
        vector[row] /= upper[row, row]


@summing_step
def _solve_upper(upper: Floats, size: int, vector: Floats) -> None:
    """Back substitution, likewise."""
    whole = size & -4
    for row in range(size - 1, whole - 1, -1):
        for after in range(row + 1, size):
            vector[row] -= upper[row, after] * vector[after]
        vector[row] /= upper[row, row]
    for first in range(whole - 4, -1, -4):
        (a, b, c, d), own = _from_diagonal(upper, first), vector[unsigned(first) : unsigned(size)]
        known = four_dots((a, b, c, d), own, 4)
        x3 = (own[3] - known[3]) * (1 / d[3])
        x2 = (own[2] - known[2] - c[3] * x3) * (1 / c[2])
        x1 = (own[1] - known[1] - b[3] * x3 - b[2] * x2) * (1 / b[1])
        x0 = (own[0] - known[0] - a[3] * x3 - a[2] * x2 - a[1] * x1) * (1 / a[0])
        own[0], own[1], own[2], own[3] = x0, x1, x2, x3


@summing_step
def _from_diagonal(upper: Floats, first: int) -> FourVectors:
    """Four rows, from the column `first` on."""
    j = unsigned(first)
    rows = upper[j:]
    return rows[0, j:], rows[1, j:], rows[2, j:], rows[3, j:]


@summing_step
def add_column(
    upper: Floats, order: Ints, size: int, products: Floats, ridge: float, column: Floats
) -> None:
    """Adds the coefficient `order[size]`, whose row of the Gram matrix is `products`."""
    for a in range(size):
        column[a] = products[unsigned(order[a])]
    _solve_lower(upper, size, column)
    diagonal = products[order[size]]
    pivot = diagonal + ridge
    for a in range(size):
        upper[a, size] = column[a]
        pivot -= column[a] * column[a]
    upper[size, size] = np.sqrt((pivot if pivot > 0 else 0.0) + DAMPING * diagonal)


@summing_step
def remove_column(upper: Floats, order: Ints, size: int, position: int) -> None:
    """Leaves `size` columns, and restores the triangle by Givens rotations."""
    for a in range(size + 1):
        first = position if a <= position else a - 1
        row = upper[a, first : size + 1]
        for i in range(len(row) - 1):
            row[i] = row[i + 1]
    for a in range(position, size):
        order[a] = order[a + 1]
        above, below = upper[a, a:size], upper[a + 1, a:size]
        norm = np.sqrt(above[0] * above[0] + below[0] * below[0])
        cosine, sine = above[0] / norm, below[0] / norm
        for i in range(len(above)):
            high, low = above[i], below[i]
            above[i] = cosine * high + sine * low
            below[i] = cosine * low - sine * high
