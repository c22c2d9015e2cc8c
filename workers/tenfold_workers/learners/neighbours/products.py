"""Shortlists from dot products with few columns. BLAS would spend most of its time there on
writing its result to memory; this keeps a few queries' products in the cache.
"""

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.jit.decorators import summing_kernel, summing_step
from tenfold_workers.jit.simd import WIDTH, fill, load, store
from tenfold_workers.nearest import hands_for, shortlist_one

MOST_COLUMNS = 64
_QUERIES = 6
"""Their sums fill the registers of AVX2."""


def as_panels(train: Array) -> Array:
    """(rows, columns) -> (panels, columns, WIDTH rows), filled up with zeros."""
    padded = np.pad(train, ((0, -len(train) % WIDTH), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, WIDTH, train.shape[1]).transpose(0, 2, 1))


@summing_kernel
def shortlist_products(
    queries: Array, panels: Array, n: int, k: int, slack: Floats, relative_slack: float
) -> tuple[Ints, Ints]:
    """As `shortlist(queries @ train.T, ...)`, for a training set of `n` rows."""
    count, columns = queries.shape
    minima, low_hands = np.empty(hands_for(n, k), np.float32), np.empty(n + 1, np.int64)
    starts, rows = np.zeros(count + 1, np.int64), np.empty(count * n + 1, np.int64)
    some = np.zeros((columns, _QUERIES), np.float32)
    products = np.empty((_QUERIES, len(panels) * WIDTH), np.float32)
    for first in range(0, count, _QUERIES):
        own = range(first, min(first + _QUERIES, count))
        for query in own:
            for j in range(columns):
                some[j, query - first] = queries[query, j]
        _multiply(some, panels, products)
        for query in own:
            values, out = products[query - first, :n], rows[starts[query] :]
            margins = slack[query], relative_slack
            found = shortlist_one(values, k, margins, minima, low_hands, out)
            starts[query + 1] = starts[query] + found
    return starts, rows[: starts[-1]].copy()


@summing_step
def _multiply(queries: Array, panels: Array, out: Array) -> None:
    """`queries` is (columns, _QUERIES)."""
    columns, length = len(queries), out.shape[1]
    for panel in range(len(panels)):
        a = b = c = d = e = f = fill(0)
        for j in range(columns):
            rows, at = load(panels, (panel * columns + j) * WIDTH), queries[j]
            a, b, c = a + rows * fill(at[0]), b + rows * fill(at[1]), c + rows * fill(at[2])
            d, e, f = d + rows * fill(at[3]), e + rows * fill(at[4]), f + rows * fill(at[5])
        start = panel * WIDTH
        store(out, start, a)
        store(out, start + length, b)
        store(out, start + 2 * length, c)
        store(out, start + 3 * length, d)
        store(out, start + 4 * length, e)
        store(out, start + 5 * length, f)
