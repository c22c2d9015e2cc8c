"""Rounds of boosting. Each tree splits its leaf with the largest gain until it has enough."""

from typing import Any, NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Floats
from tenfold_workers.jit.decorators import outline, preallocated_kernel, signed, step, unsigned
from tenfold_workers.jit.rng import derive, draw_below
from tenfold_workers.jit.sorting import sort_together
from tenfold_workers.learners.boosting.binning import Bins
from tenfold_workers.learners.boosting.histograms import (
    Layout,
    build,
    draw_columns,
    gather_codes,
    subtract,
)
from tenfold_workers.learners.boosting.leaves import (
    Growth,
    Workspace,
    can_split,
    newton_step,
    place_leaf,
    split_leaf,
)
from tenfold_workers.learners.boosting.losses import ABSOLUTE, POISSON, derivatives
from tenfold_workers.learners.boosting.random_cuts import build_at_cuts, draw_cuts
from tenfold_workers.learners.boosting.splitter import find_split
from tenfold_workers.learners.boosting.symmetric import grow_symmetric
from tenfold_workers.learners.trees.nodes import Trees

_LARGEST_STEP = 10.0
"""On a log scale. Newton's step has no bound where the Hessian vanishes."""


class Targets(NamedTuple):
    y: Floats
    weights: Floats
    monotone: Array
    scores: Floats
    """(trees of a round, rows). After the training rows come others, which are only predicted."""


@preallocated_kernel
def grow_rounds(
    rounds: tuple[int, int],
    targets: Targets,
    bins: Bins,
    growth: Growth,
    layout: Layout,
    work: Workspace,
    trees: Trees,
) -> None:
    """Updates the scores, and writes the trees from the start of `trees`."""
    y, weights, monotone, scores = targets
    tree = 0
    for number in range(rounds[0], rounds[1]):
        key = derive(growth.seed, number)
        derivatives(growth.loss, y, weights, scores, work.spare_numbers, work.pairs)
        drawn = len(y)
        if growth.row_fraction < 1:
            drawn = _draw_rows(len(y), growth.row_fraction, derive(key, 0), work)
        for output in range(len(scores)):
            draw_columns(bins, monotone, derive(key, 2 * output + 1), layout)
            if len(layout.columns) < len(bins.varied) or number + output == 0:
                gather_codes(bins, layout, work.codes)
            nodes = trees.nodes[trees.first_node[tree] :]
            votes = trees.votes[trees.first_vote[tree] :]
            pairs = work.pairs[output]
            _start_root(drawn, pairs, growth, work, nodes)
            own_key = derive(key, 2 * output + 2)
            if growth.symmetric:
                count = grow_symmetric(pairs, bins, growth, layout, work, own_key, nodes)
            else:
                count = _grow_leaf_wise(pairs, bins, growth, layout, work, own_key, nodes)
            for position in range(count):
                leaf = work.leaves[position]
                value = _apply_leaf(leaf, pairs, targets, scores[output], growth, work)
                nodes[leaf.node].first_vote, nodes[leaf.node].votes = position, 1
                votes[position].value, votes[position].output = value, output
            trees.first_node[tree + 1] = trees.first_node[tree] + 2 * count - 1
            trees.first_vote[tree + 1] = trees.first_vote[tree] + count
            tree += 1


@step
def _draw_rows(count: int, fraction: float, key: int, work: Workspace) -> int:
    drawn = passed = unsigned(0)
    for row in range(count):
        work.drawn[drawn] = work.spare_rows[passed] = row
        is_drawn = unsigned(draw_below(key, row, 2**30) < fraction * 2**30)
        drawn, passed = drawn + is_drawn, passed + unsigned(1) - is_drawn
    for i in range(passed):
        work.drawn[drawn + i] = work.spare_rows[i]
    return signed(drawn)


@step
def _start_root(drawn: int, pairs: Array, growth: Growth, work: Workspace, nodes: Array) -> None:
    for i in range(len(work.rows)):
        work.rows[i] = work.drawn[i]
    root = work.leaves[0]
    root.start, root.stop = 0, drawn
    root.others_start, root.others_stop = drawn, len(work.rows)
    root.gradient, root.hessian = _sums(work.rows[:drawn], pairs)
    root.high = _LARGEST_STEP if growth.loss >= POISSON else np.inf
    root.low = -root.high
    place_leaf(root, nodes, 0, 0)


@outline
def _grow_leaf_wise(
    pairs: Array,
    bins: Bins,
    growth: Growth,
    layout: Layout,
    work: Workspace,
    key: int,
    nodes: Array,
) -> int:
    """Gives the number of leaves. Of two full histograms, only the smaller child's is built."""
    leaves, histograms = work.leaves, work.histograms
    smaller = larger = 0
    count = 1
    while count < len(leaves) and len(layout.columns):
        wanted = can_split(leaves[smaller], growth, nodes) or can_split(
            leaves[larger], growth, nodes
        )
        if wanted and not growth.random_cuts:
            rows = work.rows[leaves[smaller].start : leaves[smaller].stop]
            build(work.codes, layout, rows, pairs, histograms[smaller])
            if larger != smaller:
                subtract(layout, histograms[smaller], histograms[larger])
        for side in range(1 + (larger != smaller)):
            position = larger if side else smaller
            leaf = leaves[position]
            if can_split(leaf, growth, nodes):
                if growth.random_cuts:
                    draw_cuts(bins, derive(key, leaf.node), layout)
                    rows = work.rows[leaf.start : leaf.stop]
                    build_at_cuts(work.codes, layout, rows, pairs, histograms[position])
                find_split(leaf, histograms[position], layout, growth, work.vectors)
        while True:
            larger = 0
            for position in range(1, count):
                larger = position if leaves[position].gain > leaves[larger].gain else larger
            if not leaves[larger].gain > 0:
                return count
            if split_leaf(larger, count, bins, growth, layout, work, nodes):
                break
        smaller = count
        count += 1
    return count


@step
def _sums(rows: Array, pairs: Array) -> tuple[float, float]:
    gradient = hessian = 0.0
    for i in range(len(rows)):
        gradient += pairs[unsigned(2) * rows[i]]
        hessian += pairs[unsigned(2) * rows[i] + unsigned(1)]
    return gradient, hessian


@step
def _apply_leaf(
    leaf: Any, pairs: Array, targets: Targets, scores: Floats, growth: Growth, work: Workspace
) -> float:
    """Adds the leaf's value to its rows' scores, and gives it."""
    rows = work.rows[leaf.start : leaf.stop]
    if growth.loss == ABSOLUTE:
        value = _median_residual(rows, targets, work.spare_numbers[0, : len(rows)])
        value = min(max(value, leaf.low), leaf.high)
    else:
        # Again, as the histograms' sums are only float32.
        leaf.gradient, leaf.hessian = _sums(rows, pairs)
        value = newton_step(leaf, growth)
    value *= growth.learning_rate
    for some in (rows, work.rows[leaf.others_start : leaf.others_stop]):
        for i in range(len(some)):
            scores[some[i]] += value
    return value


@step
def _median_residual(rows: Array, targets: Targets, residuals: Floats) -> float:
    """Weighted. The line search of absolute error, whose Hessian says nothing."""
    remaining = 0.0
    for i in range(len(rows)):
        residuals[i] = targets.y[rows[i]] - targets.scores[0, rows[i]]
        remaining += targets.weights[rows[i]] / 2
    sort_together(residuals, rows)
    for i in range(len(rows)):
        remaining -= targets.weights[rows[i]]
        if remaining <= 0:
            following = residuals[min(i + 1, len(rows) - 1)] if remaining == 0 else residuals[i]
            return float(residuals[i] + following) / 2
    return 0.0
