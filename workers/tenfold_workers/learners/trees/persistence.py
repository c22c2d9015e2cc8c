"""Reading saved trees, and checking that every descent stays within them."""

import numpy as np

from tenfold_workers.arrays import Array, Ints, NamedArrays
from tenfold_workers.data.validation import check_children, checked, integers, require, within
from tenfold_workers.learners.trees.nodes import NODE, VOTE, Limit, Trees, are_inner
from tenfold_workers.learners.trees.target_encoding import CategoryOrder


def read_trees(arrays: NamedArrays, limit: Limit, outputs: int) -> Trees:
    nodes, votes = _records(arrays, "node_", NODE), _records(arrays, "vote_", VOTE)
    first_node = _starts(arrays, "first_node", None, len(nodes))
    first_vote = _starts(arrays, "first_vote", len(first_node), len(votes))
    tree = np.repeat(np.arange(len(first_node) - 1), np.diff(first_node))
    inner = np.flatnonzero(are_inner(nodes, limit))
    left = first_node[tree[inner]] + nodes["left"][inner]
    check_children(inner, left, left + 1, first_node[tree[inner] + 1])
    counts = np.maximum(nodes["votes"], 1)  # With one output, a leaf's vote is read uncounted.
    counts[inner] = nodes["votes"][inner]
    last_vote = nodes["first_vote"].astype(np.int64) + counts
    require((last_vote <= np.diff(first_vote)[tree]).all(), "a node's votes are outside its tree")
    require(within(votes["output"], 0, outputs), "a vote is for no class")
    require(np.isfinite(votes["value"]).all(), "a vote is not a number")
    return Trees(nodes, votes, first_node, first_vote)


def read_category_order(arrays: NamedArrays) -> CategoryOrder:
    for name in arrays:
        if name.startswith("places_"):
            require(name.removeprefix("places_").isdecimal(), "a category order is for no column")
            checked(arrays, name, np.float64, None)
    return CategoryOrder.restore(arrays)


def _records(arrays: NamedArrays, prefix: str, dtype: np.dtype[np.void]) -> Array:
    first, *_ = names = dtype.names or ()
    out = np.zeros(len(checked(arrays, prefix + first, dtype[first], None)), dtype)
    for name in names:
        out[name] = checked(arrays, prefix + name, dtype[name], len(out))
    return out


def _starts(arrays: NamedArrays, name: str, count: int | None, total: int) -> Ints:
    """Where each tree begins, and the last one ends. None is empty."""
    starts = integers(arrays, name, count, stop=total + 1)
    rising = len(starts) > 1 and (np.diff(starts) > 0).all()
    require(rising and starts[0] == 0 and starts[-1] == total, f"{name} is out of order")
    return starts
