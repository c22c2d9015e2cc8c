"""The leaves of a growing tree, and splitting one in two."""

from typing import Any, NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Floats
from tenfold_workers.data.packed_codes import PackedColumn, code_at, column_of
from tenfold_workers.jit.decorators import step, unsigned
from tenfold_workers.learners.boosting.binning import Bins
from tenfold_workers.learners.boosting.histograms import Layout
from tenfold_workers.learners.boosting.splitter import left_sums

LEAF = np.dtype(
    [
        # Its rows in `Workspace.rows`: those that the tree is fitted to, and the others.
        *((name, np.int64) for name in ("start", "stop", "others_start", "others_stop")),
        ("node", np.int64),
        ("gradient", np.float64),
        ("hessian", np.float64),
        # The bounds on its value, which monotone constraints narrow.
        ("low", np.float64),
        ("high", np.float64),
        # Its best split. `place` is the column's in the layout.
        ("gain", np.float64),
        ("place", np.int64),
        ("cut", np.int64),
        # The last of the column's own bins that goes left. With random cuts it is not `cut`.
        ("last_bin", np.int64),
    ]
)


class Growth(NamedTuple):
    loss: int
    learning_rate: float
    max_depth: int
    min_leaf: int
    l2: float
    row_fraction: float
    random_cuts: bool
    symmetric: bool
    seed: int


class Workspace(NamedTuple):
    leaves: Array
    histograms: Array
    """One for each leaf."""
    pairs: Array
    """(trees of a round, 2 x training rows): negative gradients and Hessians."""
    drawn: Array
    """The rows that this round is fitted to, and then all others."""
    rows: Array
    """The same, with each leaf's contiguous."""
    spare_rows: Array
    spare_numbers: Floats
    codes: Array
    """(training rows, the layout's columns in whole blocks)."""
    gains: Array
    """For a symmetric tree: of each cut, summed over a level's leaves."""
    vectors: Array


@step
def can_split(leaf: Any, growth: Growth, nodes: Array) -> Any:
    large = leaf.stop - leaf.start >= 2 * growth.min_leaf
    return large and nodes[leaf.node].depth < growth.max_depth


@step
def split_leaf(
    position: int,
    count: int,
    bins: Bins,
    growth: Growth,
    layout: Layout,
    work: Workspace,
    nodes: Array,
) -> bool:
    """The larger child takes its parent's position, and the smaller one the next that is free."""
    parent = work.leaves[position]
    missing_right, gradient, hessian = left_sums(parent, work.histograms[position], layout)
    cut = parent.last_bin
    column = layout.columns[parent.place]
    codes = column_of(bins.codes, column)
    middle = parent.start
    middle += _partition(
        work.rows[middle : parent.stop], codes, cut, missing_right, work.spare_rows
    )
    if middle in (parent.start, parent.stop):  # The gain was only rounding.
        parent.gain = 0
        return False
    others = work.rows[parent.others_start : parent.others_stop]
    others_middle = parent.others_start
    others_middle += _partition(others, codes, cut, missing_right, work.spare_rows)

    node = nodes[parent.node]
    node.threshold = bins.thresholds[column, cut]
    node.column = column
    node.gaps_right = missing_right
    node.left = 2 * count - 1
    node.reach = 1

    direction = layout.monotone[parent.place]
    work.leaves[count] = parent
    left_is_smaller = 2 * middle < parent.start + parent.stop
    left = work.leaves[count if left_is_smaller else position]
    right = work.leaves[position if left_is_smaller else count]
    left.stop = right.start = middle
    left.others_stop = right.others_start = others_middle
    left.gradient, left.hessian = gradient, hessian
    right.gradient -= gradient
    right.hessian -= hessian
    place_leaf(left, nodes, node.left, node.depth + 1)
    place_leaf(right, nodes, node.left + 1, node.depth + 1)
    if direction != 0:
        between = (newton_step(left, growth) + newton_step(right, growth)) / 2
        if direction > 0:
            left.high = right.low = between
        else:
            left.low = right.high = between
    return True


@step
def place_leaf(leaf: Any, nodes: Array, position: int, depth: int) -> None:
    leaf.node = position
    leaf.gain = 0
    node = nodes[position]
    node.threshold = node.column = node.left = node.gaps_right = 0
    node.reach = node.first_vote = node.votes = 0
    node.depth = depth


@step
def _partition(
    rows: Array, codes: PackedColumn, cut: int, missing_right: bool, spare: Array
) -> int:
    """Stable, and with no branch. Gives the number of rows on the left."""
    # Subtracting 1 wraps the bin of missing values around to the largest byte.
    shift = np.uint8(missing_right)
    last = np.uint8(cut - shift)
    left = right = unsigned(0)
    for i in range(len(rows)):
        row = rows[left] = spare[right] = rows[i]
        goes_left = unsigned(np.uint8(code_at(codes, row) - shift) <= last)
        left, right = left + goes_left, right + unsigned(1) - goes_left
    rest = rows[left:]
    for i in range(len(rest)):
        rest[i] = spare[i]
    return len(rows) - len(rest)


@step
def newton_step(leaf: Any, growth: Growth) -> Any:
    return min(max(leaf.gradient / max(leaf.hessian + growth.l2, 1e-12), leaf.low), leaf.high)
