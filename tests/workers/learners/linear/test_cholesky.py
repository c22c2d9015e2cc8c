"""The factor that is kept up to date, beside NumPy's solver."""

import numpy as np
import pytest

from tenfold_workers.jit.decorators import summing_kernel
from tenfold_workers.learners.linear.cholesky import add_column, remove_column, solve


@summing_kernel
def solve_without(gram, order, removed, vector):
    upper, scratch = np.empty_like(gram), np.empty(len(gram))
    for size in range(len(gram)):
        add_column(upper, order, size, gram[order[size]], 0.0, scratch)
    remove_column(upper, order, len(gram) - 1, removed)
    solve(upper, len(gram) - 1, vector)


@pytest.mark.parametrize("size", [0, 1, 3, 4, 5, 8, 11, 37])
def test_it_solves_for_the_columns_that_are_left(size):
    random = np.random.default_rng(size)
    x = random.normal(size=(100, size + 1)) + random.normal(size=(100, 1))
    gram, order, removed = x.T @ x, random.permutation(size + 1), random.integers(size + 1)
    left, vector = np.delete(order, removed), random.normal(size=size)
    expected = np.linalg.solve(gram[np.ix_(left, left)], vector)
    solve_without(gram, order, removed, vector)
    assert vector == pytest.approx(expected, rel=1e-6, abs=1e-9)
