"""Sending rows down trees. Eight rows step together, so that their memory reads overlap."""

from typing import Any

import numpy as np

from tenfold_workers.arrays import Array, Bools, Floats, Ints
from tenfold_workers.jit.decorators import kernel, step, unsigned
from tenfold_workers.jit.simd import choose, prefetch
from tenfold_workers.learners.trees.nodes import UNLIMITED_DEPTH, Limit, Trees

_TOGETHER = 8
_CACHE_LINE = 64


@kernel
def add_votes(
    trees: Trees, which: tuple[int, int], x: Floats, limits: Ints, skip: Bools, out: Floats
) -> None:
    """Adds a range of trees' votes to out: (limits, rows, outputs).

    `limits` holds (reach, depth) pairs, with reach falling for each depth so that each descent
    carries on from the last. `skip` is (trees, rows), or empty.
    """
    at, rows = np.empty(_TOGETHER, np.uint32), np.zeros(len(x) + _TOGETHER, np.uint32)
    has_missing = _any_missing(x)
    for tree in range(which[0], which[1]):
        nodes = trees.nodes[trees.first_node[tree] : trees.first_node[tree + 1]]
        votes = trees.votes[trees.first_vote[tree] : trees.first_vote[tree + 1]]
        count = 0
        for row in range(len(x)):
            rows[count] = row
            count += len(skip) == 0 or not skip[tree, row]
        if 4 * count > len(nodes):
            _bring_into_cache(nodes)
            _bring_into_cache(votes)
        for first in range(0, count, _TOGETHER):
            some = rows[unsigned(first) :]
            for c in range(len(limits)):
                if c == 0 or limits[c, 1] != limits[c - 1, 1]:
                    for i in range(_TOGETHER):
                        at[i] = 0
                _descend(nodes, x, has_missing, Limit(limits[c, 0], limits[c, 1]), some, at)
                _add_each_vote(nodes, votes, some, at, min(count - first, _TOGETHER), out[c])


@kernel
def find_leaves(trees: Trees, count: int, x: Floats, limit: Limit) -> Array:
    """(the first `count` trees, rows): the node at which each row stops."""
    at = np.zeros((count, len(x) + _TOGETHER), np.uint32)
    rows = np.zeros(len(x) + _TOGETHER, np.uint32)
    for row in range(len(x)):
        rows[row] = row
    has_missing = _any_missing(x)
    for tree in range(count):
        nodes = trees.nodes[trees.first_node[tree] : trees.first_node[tree + 1]]
        if 4 * len(x) > len(nodes):
            _bring_into_cache(nodes)
        for first in range(0, len(x), _TOGETHER):
            _descend(nodes, x, has_missing, limit, rows[first:], at[tree, first:])
    return at[:, : len(x)]


@step
def _bring_into_cache(records: Array) -> None:
    """Reading them in order is quicker than waiting for each, if most are needed."""
    for i in range(0, len(records), _CACHE_LINE // records.itemsize):
        prefetch(records, i)


@step
def _any_missing(values: Floats) -> bool:
    found = False
    for value in values.flat:
        found |= value != value
    return found


@step
def goes_on(node: Any, limit: Limit) -> Any:
    return (node.reach > limit.reach) & (node.depth < limit.depth)


@step
def child_for(node: Any, value: float, has_missing: bool = True) -> Any:
    missing_right = has_missing & (value != value) & (node.gaps_right != 0)
    return np.uint32(node.left + np.uint32((value > node.threshold) | missing_right))


@step
def add_vote(node: Any, votes: Array, sign: float, out: Floats) -> None:
    for v in range(unsigned(node.votes)):
        vote = votes[node.first_vote + v]
        out[vote.output] += sign * vote.value


@step
def _add_each_vote(
    nodes: Array, votes: Array, rows: Array, at: Array, count: int, out: Floats
) -> None:
    if out.shape[1] == 1:
        for i in range(count):
            out[rows[i], 0] += votes[nodes[at[i]].first_vote].value
    else:
        for i in range(count):
            add_vote(nodes[at[i]], votes, 1.0, out[rows[i]])


@step
def _descend(
    nodes: Array, x: Floats, has_missing: bool, limit: Limit, rows: Array, at: Array
) -> None:
    """Takes the first eight rows from the nodes `at` to where they stop. The usual case gets
    constants, so that it is compiled with no test for NaN or for depth.
    """
    if has_missing or limit.depth < UNLIMITED_DEPTH:
        _step_down((nodes, x, True, limit), rows, at)
    else:
        _step_down((nodes, x, False, Limit(limit.reach, UNLIMITED_DEPTH + 1)), rows, at)


type _Descent = tuple[Array, Floats, bool, Limit]


@step
def _step_down(descent: _Descent, rows: Array, at: Array) -> None:
    """Eight variables stay in registers, as an array would not."""
    a, b, c, d, e, f, g, h = at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
    moved = True
    while moved:
        before = a + b + c + d + e + f + g + h
        a, b = _next_node(descent, rows[0], a), _next_node(descent, rows[1], b)
        c, d = _next_node(descent, rows[2], c), _next_node(descent, rows[3], d)
        e, f = _next_node(descent, rows[4], e), _next_node(descent, rows[5], f)
        g, h = _next_node(descent, rows[6], g), _next_node(descent, rows[7], h)
        moved = a + b + c + d + e + f + g + h > before  # Children come after their parent.
    at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7] = a, b, c, d, e, f, g, h


@step
def _next_node(descent: _Descent, row: int, at: Any) -> Any:
    """The same one, where the row stops."""
    nodes, x, has_missing, limit = descent
    node = nodes[at]
    return choose(goes_on(node, limit), child_for(node, x[row, node.column], has_missing), at)
