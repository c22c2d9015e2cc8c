"""How a forest's votes change when some columns are permuted, without predicting each row afresh.

A variant is a row with some values swapped. It follows the row's own path down a tree until a split
on a swapped column sends it the other way, and only from there descends again. Up to 64 variants
that leave the path together are followed at once, as a bit mask.
"""

from typing import Any, NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.jit.bits import trailing_zeros
from tenfold_workers.jit.decorators import kernel, step, unsigned
from tenfold_workers.jit.simd import WIDTH, choose, greater_bits
from tenfold_workers.learners.trees.nodes import Limit, Trees
from tenfold_workers.learners.trees.predictor import add_vote, child_for, goes_on

MOST_VARIANTS = 64
_BATCH = 4096


class Variants(NamedTuple):
    values: Floats
    """(rows, swapped columns, variants), from `padded_copy`."""
    place: Ints
    """Each column's position among the swapped ones."""
    group: Ints
    """Each column's group, or -1."""


class _Branches(NamedTuple):
    node: Array
    row: Array
    group: Array
    variants: Array
    moving: Array
    paused: Array


def padded_copy(values: Floats) -> Floats:
    """In C order, with room after it for a SIMD vector to read on."""
    copy = np.zeros(values.size + WIDTH)[: values.size].reshape(values.shape)
    copy[:] = values
    return copy


@kernel
def add_swapped_votes(
    trees: Trees, tree_count: int, x: Floats, limit: Limit, swap: Variants, own: Floats, out: Floats
) -> None:
    """Adds the rows' votes to `own`, and the changes to out: (rows, groups, variants, outputs)."""
    rows, groups, variants, _ = out.shape
    workspace = _BATCH + groups * variants + 1
    everyone = unsigned(2**64 - 1) >> unsigned(64 - variants)
    lists = np.empty((4, workspace), np.uint32)
    branches = _Branches(
        lists[0],
        lists[1],
        np.empty(workspace, np.int64),
        np.empty(workspace, np.uint64),
        lists[2],
        lists[3],
    )
    staying = np.empty(groups, np.uint64)
    met = np.full(groups, -1)
    leaf = np.empty(rows, np.uint32)
    visit = 0
    for tree in range(tree_count):
        nodes = trees.nodes[trees.first_node[tree] :]
        votes = trees.votes[trees.first_vote[tree] :]
        count = unsigned(0)
        most = 0
        for row in range(rows):
            at = np.uint32(0)
            visit = visit + 1
            while goes_on(nodes[at], limit):
                node = nodes[at]
                at = child_for(node, x[row, node.column])
                group = swap.group[node.column]
                if group < 0:
                    continue
                first = met[group] != visit
                here = everyone if first else staying[group]
                right = _turning_right(node, swap, row)
                turning = here & (right if at == node.left else ~right)
                met[group] = visit
                staying[group] = here ^ turning
                most = most + first * variants
                branches.node[count] = 2 * node.left + 1 - at
                branches.row[count] = row
                branches.group[count], branches.variants[count] = group, turning
                count += unsigned(turning != 0)
            leaf[row] = at
            add_vote(nodes[at], votes, 1.0, own[row])
            if most >= _BATCH or row == rows - 1:
                for d in range(_follow(nodes, x, limit, swap, branches, count)):
                    changes = out[branches.row[d], unsigned(branches.group[d])]
                    reached, own_leaf = nodes[branches.node[d]], nodes[leaf[branches.row[d]]]
                    _add_change(reached, own_leaf, votes, branches.variants[d], changes)
                count = unsigned(0)
                most = 0


@step
def _turning_right(node: Any, swap: Variants, row: int) -> int:
    """A bit for each variant. Those after the last mean nothing."""
    values = swap.values[row, unsigned(swap.place[node.column])]
    bits = unsigned(0)
    for first in range(0, len(values), WIDTH):
        bits |= greater_bits(values, first, node.threshold, node.gaps_right != 0) << unsigned(first)
    return bits


@step
def _add_change(leaf: Any, own_leaf: Any, votes: Array, variants: int, out: Floats) -> None:
    """For each variant in the mask, which ends in `leaf` and not in the row's own."""
    one_output = out.shape[1] == 1
    change = votes[leaf.first_vote].value - votes[own_leaf.first_vote].value
    while variants:
        variant = trailing_zeros(variants)
        if one_output:
            out[variant, 0] += change
        else:
            add_vote(leaf, votes, 1.0, out[variant])
            add_vote(own_leaf, votes, -1.0, out[variant])
        variants &= variants - unsigned(1)


@step
def _follow(
    nodes: Array, x: Floats, limit: Limit, swap: Variants, branches: _Branches, count: int
) -> int:
    """Follows the variants that left the path down to their leaves. Gives the number of leaves
    reached.
    """
    at, rows, groups, variants, moving, paused = branches
    total = count
    for i in range(count):
        moving[i] = i
    while count:
        still = waiting = unsigned(0)
        for i in range(count):
            d = moving[i]
            node = nodes[at[d]]
            free = goes_on(node, limit) & (swap.group[node.column] != groups[d])
            at[d] = choose(free, child_for(node, x[rows[d], node.column]), at[d])
            moving[still], paused[waiting] = d, d
            still = still + unsigned(free)
            waiting = waiting + unsigned(goes_on(node, limit) ^ free)
        for i in range(waiting):
            d = paused[i]
            node = nodes[at[d]]
            right = variants[d] & _turning_right(node, swap, rows[d])
            left = variants[d] ^ right
            at[d] = node.left + (left == 0)
            variants[d] = left if left else right
            at[total] = node.left + 1
            variants[total] = right
            rows[total], groups[total] = rows[d], groups[d]
            moving[still], moving[still + unsigned(1)] = d, total
            both = unsigned((left != 0) & (right != 0))
            still, total = still + unsigned(1) + both, total + both
        count = still
    return total
