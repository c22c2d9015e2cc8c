"""The one tree grower, for numbers and classes alike.

A node's randomness derives from its path from the root. So a tree that is cut back equals one that
was grown smaller, and one forest serves every node size and depth.
"""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.jit.decorators import (
    outline,
    preallocated_kernel,
    signed,
    step,
    summing_step,
    unsigned,
)
from tenfold_workers.jit.rng import derive
from tenfold_workers.learners.trees.binning import Ranks, value_of
from tenfold_workers.learners.trees.criteria import QUADRATIC, term
from tenfold_workers.learners.trees.histogram import (
    NO_CUT,
    Cut,
    Node,
)
from tenfold_workers.learners.trees.nodes import Limit, Trees
from tenfold_workers.learners.trees.splitter import find_split
from tenfold_workers.learners.trees.workspace import Bag, Workspace


class Targets(NamedTuple):
    y: Floats
    weight: Floats
    classes: int


class Growth(NamedTuple):
    mtry: int
    limit: Limit
    min_leaf: int
    criterion: int
    exact: bool
    inner_votes: bool
    """Whether the trees will be cut back, so that inner nodes must be able to predict."""
    seed: int


@preallocated_kernel
def grow_trees(
    targets: Targets,
    growth: Growth,
    draws: Array,
    first_tree: int,
    workspace: Workspace,
    out: Trees,
) -> None:
    """Grows a tree for each row of `draws`."""
    n = len(targets.y)
    bag = workspace.bag
    for tree in range(len(draws)):
        size = 0
        for row in range(n):
            bag.row[size] = row
            bag.draws[size] = draws[tree, row]
            bag.y[size] = targets.y[row]
            bag.weight[size] = draws[tree, row] * targets.weight[row]
            size += draws[tree, row] > 0
        key = derive(unsigned(growth.seed), 2 * (first_tree + tree) + 1)
        _push(workspace.pending[0], 0, 0, size, 0, key)
        free = out.nodes[out.first_node[tree] :], out.votes[out.first_vote[tree] :]
        nodes, votes = _grow(targets.classes, growth, workspace, free[0], free[1])
        out.first_node[tree + 1] = out.first_node[tree] + nodes
        out.first_vote[tree + 1] = out.first_vote[tree] + votes


@step
def _push(entry: Ints, node: int, start: int, end: int, depth: int, key: int) -> None:
    entry[0] = node
    entry[1] = start
    entry[2] = end
    entry[3] = depth
    entry[4] = signed(key)


@outline
def _grow(
    classes: int, growth: Growth, workspace: Workspace, nodes: Array, votes: Array
) -> tuple[int, int]:
    """Depth first. Gives the numbers of nodes and votes written."""
    bag = workspace.bag
    pending = workspace.pending
    half = len(workspace.value)
    waiting, node_count, vote_count = 1, 1, 0
    while waiting:
        waiting -= 1
        index, start, end = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        depth = pending[waiting, 3]
        key = unsigned(pending[waiting, 4])
        rows = _stretch(bag, (depth & 1) * half + start, end - start)
        node, mixed, written = _summarise(rows, classes, growth, workspace, votes[vote_count:])
        record = nodes[index]
        record.threshold = 0
        record.column = 0
        record.left = 0
        record.gaps_right = 0
        record.reach = 0
        record.depth = depth
        record.first_vote = vote_count
        record.votes = written
        cut = Cut(NO_CUT, 0, 0, 0, True)
        column = 0
        side = 0
        if mixed and node.total_draws > growth.limit.reach and depth < growth.limit.depth:
            cut, column, side = find_split(node, rows.row, key, workspace.search)
        if cut.purity == NO_CUT or growth.inner_votes:
            vote_count += written
        else:
            record.votes = 0
        if cut.purity == NO_CUT:
            continue
        children = _stretch(bag, (~depth & 1) * half + start, end - start)
        split = workspace.splits[node_count // 2]
        size, lowest = _divide(rows, workspace.search.keys[side], cut.boundary, children, split)
        middle = start + size
        split[2] = index
        # If no training row here had a missing value, such rows go to the larger child.
        record.gaps_right = (not cut.missing_left) | ((lowest > 0) & (2 * size < end - start))
        record.column = column
        record.left = node_count
        record.reach = node.total_draws
        if growth.exact:  # two classes are scored as one output, and the other gains as much
            workspace.gains[index] = (cut.purity - _purity(node)) * (
                1 + (len(node.totals) < written)
            )
        _push(pending[waiting], node_count + 1, middle, end, depth + 1, derive(key, -2))
        _push(pending[waiting + 1], node_count, start, middle, depth + 1, derive(key, -3))
        waiting, node_count = waiting + 2, node_count + 2
    _set_thresholds(nodes, workspace.splits[: node_count // 2], workspace.search.ranks)
    return node_count, vote_count


@step
def _stretch(bag: Bag, start: int, size: int) -> Bag:
    a, b = unsigned(start), unsigned(start + size)
    return Bag(bag.row[a:b], bag.draws[a:b], bag.weight[a:b], bag.y[a:b])


@step
def _purity(node: Node) -> float:
    purity = 0.0
    for total in node.totals:
        purity += term(node.criterion, total, total / node.total_weight)
    return purity


@summing_step
def _summarise(
    rows: Bag, classes: int, growth: Growth, workspace: Workspace, votes: Array
) -> tuple[Node, bool, int]:
    """Prepares a node for the split search. Also says whether its targets differ, and how many
    votes it wrote.
    """
    value = workspace.value
    totals = workspace.totals
    n = len(rows.y)
    weight = 0.0
    draws = 0
    outputs = 1
    written = 1
    if classes:
        written = 0
        for i in range(n):
            label = np.uint32(rows.y[i])
            workspace.present[written] = label
            written += workspace.class_weight[label] == 0
            workspace.class_weight[label] += rows.weight[i]
            weight = weight + rows.weight[i]
            draws = draws + rows.draws[i]
        # Only the classes that are present become outputs, and deep nodes hold few.
        for output in range(written):
            label = workspace.present[output]
            totals[output] = workspace.class_weight[label]
            workspace.class_output[label] = output
            votes[output].output = label
            votes[output].value = totals[output] / weight
            workspace.class_weight[label] = 0
        mixed = written > 1
        if written == 2 and growth.criterion == QUADRATIC:
            for i in range(n):
                value[i] = rows.weight[i] * (rows.y[i] == rows.y[0])
        elif mixed:
            outputs = written
            for i in range(n):
                value[i] = rows.weight[i]
                workspace.output[i] = workspace.class_output[np.uint32(rows.y[i])]
    else:
        # Squared error is unchanged by a shift, and centring keeps the sums precise.
        shift = rows.y[0] if growth.criterion == QUADRATIC else 0.0
        total = 0.0
        mixed = False
        for i in range(n):
            value[i] = rows.weight[i] * (rows.y[i] - shift)
            total = total + value[i]
            weight = weight + rows.weight[i]
            draws = draws + rows.draws[i]
            mixed |= rows.y[i] != rows.y[0]
        totals[0] = total
        votes[0].output = 0
        votes[0].value = shift + total / weight
    node = Node(
        rows.weight,
        value,
        workspace.output,
        rows.draws,
        totals[:outputs],
        weight,
        draws,
        growth.criterion,
        growth.min_leaf,
    )
    return node, mixed, written


@step
def _divide(rows: Bag, keys: Array, boundary: int, children: Bag, beside: Array) -> tuple[int, int]:
    """Copies the rows into their children's stretches, in order, and notes the two rows beside
    the cut. Gives the left child's size, and the lowest key.
    """
    n = len(rows.row)
    left_size = 0
    lowest = unsigned(2**64 - 1)
    below, above = unsigned(0), unsigned(2**64 - 1)
    for i in range(n):
        # Keys on the left wrap around, so that the last of them becomes the largest.
        tagged = unsigned(keys[i] - boundary) << unsigned(32) | unsigned(rows.row[i])
        below = max(below, tagged)
        above = min(above, tagged)
        left_size = left_size + (keys[i] < boundary)
        lowest = min(lowest, unsigned(keys[i]))
    beside[0] = below
    beside[1] = above
    left = 0
    for i in range(n):
        goes_left = signed(keys[i] < boundary)
        # By arithmetic, as the compiler might choose a branch, which no CPU could predict.
        to = unsigned(left + ((goes_left - 1) & (left_size + i - 2 * left)))
        left += goes_left
        children.row[to], children.draws[to] = rows.row[i], rows.draws[i]
        children.weight[to], children.y[to] = rows.weight[i], rows.y[i]
    return left_size, signed(lowest)


@step
def _set_thresholds(nodes: Array, splits: Array, ranks: Ranks) -> None:
    """Apart from the growing, so that the reads of the values, which miss the cache, overlap."""
    for split in splits:
        node = nodes[split[2]]
        last, first = value_of(ranks, node.column, split[0]), value_of(ranks, node.column, split[1])
        middle = last / 2 + first / 2
        node.threshold = middle if last <= middle < first else last
        if np.isnan(last) or np.isnan(first):  # the missing values are split from all the values
            node.threshold = -np.inf if np.isnan(last) else np.inf
