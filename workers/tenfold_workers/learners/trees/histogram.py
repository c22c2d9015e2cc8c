"""The best cut of one column in one node, from a histogram over ranks.

Buckets span the node's own range of ranks. They are coarse while columns compete; the grower then
zooms in around the winning cut until each bucket is one rank.
"""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Floats
from tenfold_workers.data.packed_codes import PackedColumn, code_at
from tenfold_workers.jit.bits import leading_zeros, trailing_zeros
from tenfold_workers.jit.decorators import signed, step, summing_step, unsigned
from tenfold_workers.jit.simd import add_to_pair
from tenfold_workers.learners.trees.criteria import QUADRATIC, term

FEW_BUCKETS, MANY_BUCKETS = 64, 256
"""Which of FEW_BUCKETS are occupied fits one 64-bit mask. Large nodes use MANY_BUCKETS."""
NO_CUT = -np.inf


class Node(NamedTuple):
    """The rows of one node. Each adds `value` to one of its outputs."""

    weight: Floats
    value: Floats
    output: Array
    draws: Array
    totals: Floats
    """By output."""
    total_weight: float
    total_draws: int
    criterion: int
    min_leaf: int


class Histogram(NamedTuple):
    """All zeros between uses. Bucket 0 is for missing values, or for all that lies below a zoomed
    window.
    """

    cells: Floats
    """For each bucket: its weight, then each output's total."""
    draws: Array
    buckets: Array
    """Each row's."""
    occupied: Array
    left: Floats


class Window(NamedTuple):
    """Bucket 1 starts at `low`, and each spans `1 << shift` keys. The first and the last also hold
    all beyond.
    """

    low: int
    shift: int
    last: int


class Cut(NamedTuple):
    purity: float
    low: int
    boundary: int
    high: int
    """Keys below `boundary` go left. A finer search may move it between `low` and `high`."""
    missing_left: bool


@step
def window_over(low: int, high: int, buckets: int) -> Window:
    """Covers the keys from low to high, with a bucket to spare on each side."""
    shift = max(0, signed(leading_zeros(buckets - 1) - leading_zeros((high - low) | 1)))
    shift += ((high - low) >> shift) > buckets - 3
    return Window(low, shift, ((high - low) >> shift) + 2)


@step
def best_cut(
    node: Node, keys: Array, window: Window, any_missing: bool, histogram: Histogram
) -> Cut:
    """With `missing values`, bucket 0 holds them, and is tried on both sides."""
    occupied = histogram.occupied[: _fill(node, keys, window, histogram)]
    purity, place = _scan(node, histogram, occupied)
    missing_left = True
    if any_missing and occupied[0] == 0:
        other_purity, other_place = _scan(node, histogram, occupied[1:])
        if other_purity > purity:
            purity = other_purity
            place = other_place + 1
            missing_left = False
    width = unsigned(len(node.totals) + 1)
    for bucket in occupied:
        histogram.cells[bucket * width] = histogram.cells[bucket * width + unsigned(1)] = 0
    if width > 2 or node.min_leaf > 1:
        for bucket in occupied:
            histogram.draws[bucket] = 0
            for j in range(width):
                histogram.cells[bucket * width + j] = 0
    below, above = signed(occupied[place]), signed(occupied[min(place + 1, len(occupied) - 1)])
    start, shift = window.low - (1 << window.shift), window.shift
    boundary = start + (above << shift)
    high = start + ((above + 1) << shift) - 1
    return Cut(purity, start + (below << shift), boundary, high, missing_left)


@summing_step
def binary_cut(node: Node, column: PackedColumn, rows: Array) -> Cut:
    """For a column of ranks 1 and 2 in a plain node: two sums, and no histogram."""
    weight, total, ones = 0.0, 0.0, 0
    for i in range(len(rows)):
        one = code_at(column, rows[i]) - 1
        weight += one * node.weight[i]
        total += one * node.value[i]
        ones += one
    purity = _plain_purity(node, weight, total) if 0 < ones < len(rows) else NO_CUT
    return Cut(purity, 1, 2, 2, True)


@step
def is_plain(node: Node) -> bool:
    """Squared error on one output, which covers two classes too: most nodes of most forests."""
    return len(node.totals) == 1 and node.criterion == QUADRATIC and node.min_leaf == 1


@step
def _fill(node: Node, keys: Array, window: Window, histogram: Histogram) -> int:
    """Lists the occupied buckets in order, and counts them."""
    cells = histogram.cells
    buckets = histogram.buckets
    one = unsigned(1)
    _find_buckets(keys, window, buckets)
    width = unsigned(len(node.totals) + 1)
    if width == 2:
        for i in range(len(keys)):
            add_to_pair(cells, unsigned(buckets[i]) << one, node.weight[i], node.value[i])
    else:
        for i in range(len(keys)):
            first = buckets[i] * width
            cells[first] += node.weight[i]
            cells[first + one + node.output[i]] += node.value[i]
    for i in range(len(keys) if node.min_leaf > 1 else 0):
        histogram.draws[buckets[i]] += node.draws[i]
    count = unsigned(0)
    if len(keys) < window.last < 64:
        bits = unsigned(0)
        for i in range(len(keys)):
            bits |= one << unsigned(buckets[i])
        while bits:
            histogram.occupied[count] = trailing_zeros(bits)
            bits &= bits - one
            count += one
    else:
        for bucket in range(unsigned(window.last + 1)):
            histogram.occupied[count] = bucket
            count += unsigned(cells[bucket * width] > 0)
    return signed(count)


@step
def _find_buckets(keys: Array, window: Window, buckets: Array) -> None:
    """In 32 bits, as twice as many then fit in a SIMD register."""
    low, shift = np.uint32(window.low), np.uint32(window.shift & 31)
    last = np.uint32(window.last - 1)
    for i in range(len(keys)):
        within = min(np.uint32(np.uint32(keys[i] - low) >> shift), last)
        buckets[i] = np.uint32(within + np.uint32(1)) if keys[i] >= low else np.uint32(0)


@step
def _plain_purity(node: Node, weight: float, total: float) -> float:
    other_weight = node.total_weight - weight
    other = node.totals[0] - total
    both = weight * other_weight
    return (total * total * other_weight + other * other * weight) / both if both > 0 else NO_CUT


@step
def _scan(node: Node, histogram: Histogram, buckets: Array) -> tuple[float, int]:
    """The best purity with the first few buckets on the left, and the last of those few."""
    cells = histogram.cells
    one = unsigned(1)
    best = NO_CUT
    best_place = 0
    weight = 0.0
    if is_plain(node):
        total = 0.0
        for place in range(len(buckets) - 1):
            weight += cells[buckets[place] + buckets[place]]
            total += cells[buckets[place] + buckets[place] + one]
            purity = _plain_purity(node, weight, total)
            best_place = place if purity > best else best_place
            best = purity if purity > best else best
        return best, best_place
    outputs = len(node.totals)
    left = histogram.left
    draws = 0
    for j in range(outputs):
        left[j] = 0
    for place in range(len(buckets) - 1):
        cell = cells[buckets[place] * unsigned(outputs + 1) :]
        weight += cell[0]
        draws += histogram.draws[buckets[place]]
        per_left = 1 / weight
        per_right = 1 / (node.total_weight - weight)
        purity = 0.0
        for j in range(outputs):
            left[j] += cell[j + 1]
            right = node.totals[j] - left[j]
            purity += term(node.criterion, left[j], left[j] * per_left) + term(
                node.criterion, right, right * per_right
            )
        allowed = node.min_leaf == 1 or min(draws, node.total_draws - draws) >= node.min_leaf
        if allowed and best < purity < np.inf:
            best, best_place = purity, place
    return best, best_place
