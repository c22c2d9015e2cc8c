"""From a matrix of distances to each row's few nearest, without sorting the rest."""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.jit.decorators import kernel, step, unsigned
from tenfold_workers.jit.sorting import sort_together
from tenfold_workers.onnx_graph import Tensor

TIE = 1e-9
"""Distances this close, relatively, are equal: scaling a column rounds each one differently."""


class Neighbours(NamedTuple):
    """For each query, nearest first: its k nearest, all that tie with them, maybe a few more."""

    starts: Ints
    """Query i's entries run from starts[i] to starts[i + 1]."""
    rows: Ints
    distances: Floats


def nearest(distances: Floats, k: int) -> Neighbours:
    """From exact, finite (queries, training rows) distances in C order."""
    starts, rows = shortlist(distances, k, np.zeros(len(distances)), 4 * TIE)
    queries = np.repeat(np.arange(len(distances)), np.diff(starts))
    return in_order(starts, rows, distances[queries, rows])


def in_order(starts: Ints, rows: Ints, distances: Floats) -> Neighbours:
    _sort_each(starts, rows, distances)
    return Neighbours(starts, rows, distances)


@kernel
def shortlist(rough: Array, k: int, slack: Floats, relative_slack: float) -> tuple[Ints, Ints]:
    """The rows within some slack of each query's k-th smallest value."""
    queries, n = rough.shape
    minima, low_hands = np.empty(hands_for(n, k), rough.dtype), np.empty(n + 1, np.int64)
    starts, rows = np.zeros(queries + 1, np.int64), np.empty(queries * n + 1, np.int64)
    for query in range(queries):
        margins, out = (slack[query], relative_slack), rows[starts[query] :]
        found = shortlist_one(rough[query], k, margins, minima, low_hands, out)
        starts[query + 1] = starts[query] + found
    return starts, rows[: starts[-1]].copy()


@step
def hands_for(rows: int, k: int) -> int:
    return min(rows, 256 + 16 * k)


@step
def shortlist_one(
    values: Array, k: int, slack: tuple[float, float], minima: Array, low_hands: Ints, out: Ints
) -> int:
    """How many rows it has put in `out`. The slack is absolute, and then relative.

    The rows are dealt into many hands. The k-th smallest of the hands' minima is an upper bound on
    the k-th smallest value, so only hands whose minimum is within it are read again.
    """
    hands = len(minima)
    _strided_minima(values, minima)
    bound = _kth_bound(minima, min(k, hands))
    bound += slack[0] + slack[1] * abs(bound)
    low = found = 0
    for place in range(hands):
        low_hands[unsigned(low)] = place
        low += minima[place] <= bound
    for first in range(0, len(values), hands):
        for h in range(low):
            row = first + low_hands[h]
            if row >= len(values):
                break
            out[unsigned(found)] = row
            found += values[unsigned(row)] <= bound
    return found


@step
def _strided_minima(values: Array, minima: Array) -> None:
    for place in range(len(minima)):
        minima[place] = values[place]
    for first in range(len(minima), len(values), len(minima)):
        stretch = values[first : first + len(minima)]
        for place in range(len(stretch)):
            # From `min`, LLVM makes a masked store, which is slow on AMD's CPUs.
            minima[place] = np.minimum(stretch[place], minima[place])


@step
def _kth_bound(values: Array, k: int) -> float:
    """A number that at least k of the values, and few more, do not exceed."""
    low = high = values[0]
    for i in range(k):
        low = min(low, values[i])
        high = max(high, values[i])
    for i in range(k, len(values)):
        low = min(low, values[i])
    for _ in range(24):
        middle = values.dtype.type(low + (high - low) / 2)
        count = np.int32(0)
        for i in range(len(values)):
            count = np.int32(count + (values[i] <= middle))
        if count < k:
            low = middle
        else:
            high = middle
            if count <= k + 1 + k // 16:
                break
    return float(np.float64(high))


@kernel
def _sort_each(starts: Ints, all_rows: Ints, all_distances: Floats) -> None:
    limit = 256
    unsorted_rows, unsorted = np.empty(limit, np.int64), np.empty(limit)
    for query in range(len(starts) - 1):
        rows = all_rows[starts[query] : starts[query + 1]]
        distances = all_distances[starts[query] : starts[query + 1]]
        if len(rows) > limit:
            sort_together(distances, rows)
            continue
        for i in range(len(rows)):
            unsorted_rows[i] = rows[i]
            unsorted[i] = distances[i]
            rows[i] = -1
        for i in range(len(rows)):
            # Counting the smaller ones has no branch to mispredict.
            place = 0
            for j in range(len(rows)):
                place += unsorted[j] < unsorted[i]
            while rows[place] >= 0:
                place += 1
            rows[place], distances[place] = unsorted_rows[i], unsorted[i]


def onnx_shares(distances: Tensor, k: int) -> Tensor:
    """Each row's share in the k nearest places, along the last axis. Ties split the last places."""
    last = distances.op("TopK", [k], largest=0).columns([k - 1])
    margin = last * TIE  # onnxruntime would drop a factor of 1 + TIE, taking it for 1.
    inside = (distances < last - margin).cast(np.float64)
    tied = 1.0 - inside - (distances > last + margin).cast(np.float64)
    return inside + tied * ((float(k) - inside.sum()) / tied.sum())
