"""The best cut of a small node, by trying every row's rank as the threshold.

That is quadratic, but sixteen thresholds go at once and nothing branches, so it beats a histogram
where most of a forest's nodes are. It serves the quadratic criteria, with sums in fixed point.
"""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Ints
from tenfold_workers.jit.decorators import signed, step, summing_step, unsigned
from tenfold_workers.jit.simd import (
    WIDTH,
    Vector,
    as_floats,
    fill,
    fill_integers,
    largest,
    load,
    where,
)
from tenfold_workers.learners.trees.binning import Ranks, gather
from tenfold_workers.learners.trees.histogram import NO_CUT, Cut, Node

MOST_ROWS = 6 * WIDTH
_LAST_SIGNED_KEY = 2**31 - 1
_WEIGHT_UNITS = 2**23
"""In a node. Their sums are exact in float32 too."""
_VALUE_UNITS = 2**30
_DRAW_BITS = 9
"""If the weights are just the draws, they go in the values' lowest bits, and one sum gives both.
That adds a constant to the target, which no cut depends on.
"""


class SmallNode(NamedTuple):
    """A node's rows in order of their outputs, with weights and values as whole numbers."""

    row: Array
    weight: Array
    value: Array
    keys: Array
    """(tries, rows)"""
    origins: Ints
    """Each try's column, with its bits inverted if missing values go right."""
    totals: Array
    """Each output's, and after them the weight's."""
    ends: Array
    """Where each output's rows end."""


@step
def small_cut(
    node: Node, rows: Array, small: SmallNode, ranks: Ranks, columns: Ints
) -> tuple[Cut, int]:
    """The best cut of any of the columns, and its column. The first column wins a tie."""
    n, outputs = len(rows), len(node.totals)
    packed = False
    if outputs == 1:
        packed = _arrange_one_output(node, rows, small)
    else:
        _arrange_by_output(node, rows, small)
    tries = _list_tries(small, n, ranks, columns)
    best, best_start = fill(-1), fill(0)
    for attempt in range(tries):
        keys = small.keys[attempt]
        for first in range(0, n, WIDTH):
            thresholds = load(keys, first)
            if outputs == 1:
                purity = _purities_of_one_output(small, keys[:n], thresholds, packed)
            else:
                purity = _purities(small, keys, thresholds, outputs)
            better = purity > best
            best = where(better, purity, best)
            best_start = where(better, fill(attempt * MOST_ROWS + first), best_start)
    top = np.float64(largest(best))
    if top < 0:
        return Cut(NO_CUT, 0, 0, 0, True), 0
    # Lanes past the node's end hold stale keys. They can only tie with an earlier row, which wins.
    places = fill(0) - (best_start + load(_LANES, 0))
    place = unsigned(signed(-largest(where(best >= fill(top), places, fill(-np.inf)))))
    attempt, row = place // unsigned(MOST_ROWS), place % unsigned(MOST_ROWS)
    last_left, origin = signed(small.keys[attempt, row]), small.origins[attempt]
    return Cut(top, last_left, last_left + 1, last_left + 1, origin >= 0), max(origin, ~origin)


@summing_step
def _arrange_one_output(node: Node, rows: Array, small: SmallNode) -> bool:
    """Says whether the draws are packed into the values."""
    mean = node.totals[0] / node.total_weight
    size, packed = 1e-290, node.total_draws < 2**_DRAW_BITS
    for i in range(len(rows)):
        # The second term keeps mere rounding errors from being scaled up until they overflow.
        size += abs(node.value[i] - mean * node.weight[i]) + 1e-9 * abs(node.value[i])
        packed &= node.weight[i] == node.draws[i]
    shift = _DRAW_BITS if packed else 0
    per_size = (_VALUE_UNITS >> shift) / size
    total, weight = 0, node.total_draws
    for i in range(len(rows)):
        value = np.int32(np.rint((node.value[i] - mean * node.weight[i]) * per_size))
        small.row[i] = rows[i]
        small.value[i] = (value << shift) + packed * node.draws[i]
        total += small.value[i]
    if not packed:
        weight = 0
        for i in range(len(rows)):
            small.weight[i] = _whole_weight(node, i)
            weight += small.weight[i]
    small.totals[0], small.totals[1] = total, weight
    return bool(packed)


@step
def _arrange_by_output(node: Node, rows: Array, small: SmallNode) -> None:
    outputs = len(node.totals)
    for output in range(outputs + 1):
        small.ends[output] = small.totals[output] = 0
    for i in range(len(rows)):
        small.ends[node.output[i] + 1] += 1
    for output in range(outputs):
        small.ends[output + 1] += small.ends[output]
    total = 0
    for i in range(len(rows)):
        output, weight = node.output[i], _whole_weight(node, i)
        to = small.ends[output]
        small.ends[output] += 1
        small.row[to], small.weight[to] = rows[i], weight
        small.totals[output] += weight
        total += weight
    small.totals[outputs] = total


@step
def _whole_weight(node: Node, row: int) -> int:
    """Never 0, so that only an empty side has no weight."""
    return max(1, signed(node.weight[row] * (_WEIGHT_UNITS / node.total_weight) + 0.5))


@step
def _list_tries(small: SmallNode, n: int, ranks: Ranks, columns: Ints) -> int:
    """Fills a row of keys for each column, and another where its missing values may go right
    instead.
    """
    tries = unsigned(0)
    for column in columns:
        j = unsigned(column)
        keys = small.keys[tries]
        gather(ranks, column, small.row[:n], keys)
        small.origins[tries] = column
        tries += unsigned(1)
        if ranks.has_missing[j]:
            any_missing = False
            for i in range(n):
                any_missing |= keys[i] == 0
                small.keys[tries, i] = keys[i] if keys[i] else _LAST_SIGNED_KEY
            small.origins[tries] = ~column
            tries += unsigned(any_missing)
    return signed(tries)


@step
def _purities_of_one_output(
    small: SmallNode, keys: Array, thresholds: Vector, packed: bool
) -> Vector:
    totals = _left_sums(small.value, keys, thresholds)
    if packed:
        weights = totals & fill_integers(2**_DRAW_BITS - 1)
    else:
        weights = _left_sums(small.weight, keys, thresholds)
    left = as_floats(totals)
    right = fill(small.totals[0]) - left
    return _purity(left * left, right * right, as_floats(weights), small.totals[1])


@step
def _purities(small: SmallNode, keys: Array, thresholds: Vector, outputs: int) -> Vector:
    weight = left_squares = right_squares = fill(0)
    start = unsigned(0)
    for output in range(outputs):
        end = small.ends[output]
        left = as_floats(_left_sums(small.weight[start:end], keys[start:end], thresholds))
        right = fill(small.totals[output]) - left
        weight = weight + left
        left_squares = left_squares + left * left
        right_squares = right_squares + right * right
        start = end
    return _purity(left_squares, right_squares, weight, small.totals[outputs])


@step
def _left_sums(addends: Array, keys: Array, thresholds: Vector) -> Vector:
    total = zero = fill_integers(0)
    for i in range(len(keys)):
        total = total + where(thresholds >= fill_integers(keys[i]), fill_integers(addends[i]), zero)
    return total


@step
def _purity(left_squares: Vector, right_squares: Vector, weight: Vector, total: float) -> Vector:
    """NaN where one side would be empty."""
    other_weight = fill(total) - weight
    return (left_squares * other_weight + right_squares * weight) / (weight * other_weight)


_LANES = np.arange(WIDTH, dtype=np.float32)
