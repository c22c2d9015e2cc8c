"""Trees as ONNX's `TreeEnsemble`. Its leaves add to one output each, so a tree that votes for
several classes is written once for each, without the branches that never vote for it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.learners.trees.nodes import Limit, Trees, are_inner
from tenfold_workers.learners.trees.target_encoding import CategoryOrder
from tenfold_workers.onnx_graph import Tensor, side_by_side, with_columns

_BRANCH_LEQ = 0


class _Reached(NamedTuple):
    """The nodes that a row can reach, a depth at a time. The first are the roots."""

    nodes: Array
    first_vote: Ints
    """Among all the trees' votes."""
    left: Ints
    """The right child follows it. 0 for a leaf."""
    depths: list[slice]


def ordered_categories(x: Tensor, order: CategoryOrder, used: Ints) -> Tensor:
    """The columns up to the last that is used."""
    if not order.places:
        return x
    columns, sizes = list(order.places), np.array([len(own) for own in order.places.values()])
    codes = x.columns(columns).fill_missing(sizes - 1.0).cast(np.int64) + (sizes.cumsum() - sizes)
    places = x.graph.op("Gather", np.concatenate(list(order.places.values())), codes)
    width = max(*columns, int(used.max(initial=0))) + 1
    return with_columns(x.columns(np.arange(width)), width, columns, places)


def total_votes(
    x: Tensor, trees: Trees, count: int, limit: Limit, outputs: Iterable[int]
) -> Tensor:
    """(rows, outputs), for ordered categories."""
    reached = _reach(trees, count, limit)
    return side_by_side(
        [_total(x, reached, _leaf_values(reached, trees.votes, k)) for k in outputs]
    )


def _total(x: Tensor, reached: _Reached, values: Floats) -> Tensor:
    count = reached.depths[0].stop
    splits = np.zeros(len(values), bool)
    for depth in reversed(reached.depths):
        matters, left = splits | (values != 0), reached.left[depth]
        splits[depth] = (left > 0) & (matters[left] | matters[left + (left > 0)])
    constant: Floats = values[:count].sum(keepdims=True)
    if not splits.any():
        return x.for_each_row(constant)

    nodes, left = reached.nodes[splits], reached.left[splits]
    children = np.array([left, left + 1])
    is_leaf = ~splits[children]
    ids = np.where(is_leaf, is_leaf.cumsum().reshape(2, -1), splits.cumsum()[children]) - 1
    ensemble: Tensor = x.op(
        "TreeEnsemble",
        n_targets=1,
        tree_roots=np.arange(splits[:count].sum()),
        nodes_featureids=nodes["column"].astype(np.int64),
        nodes_splits=np.ascontiguousarray(nodes["threshold"]),
        nodes_modes=np.full(len(nodes), _BRANCH_LEQ, np.uint8),
        nodes_missing_value_tracks_true=(nodes["gaps_right"] == 0).astype(np.int64),
        nodes_truenodeids=ids[0],
        nodes_falsenodeids=ids[1],
        nodes_trueleafs=is_leaf[0].astype(np.int64),
        nodes_falseleafs=is_leaf[1].astype(np.int64),
        leaf_targetids=np.zeros(is_leaf.sum(), np.int64),
        leaf_weights=values[children[is_leaf]],
    )
    return ensemble + constant


def _reach(trees: Trees, count: int, limit: Limit) -> _Reached:
    tree, within = np.arange(count), np.zeros(count, np.int64)
    parts, depths, start = [], [], 0
    while len(tree):
        nodes = trees.nodes[trees.first_node[tree] + within]
        goes_on = are_inner(nodes, limit)
        depths.append(slice(start, start := start + len(tree)))
        left = np.where(goes_on, start + 2 * (goes_on.cumsum() - 1), 0)
        parts.append((nodes, trees.first_vote[tree] + nodes["first_vote"], left))
        tree = tree[goes_on].repeat(2)
        within = (nodes["left"][goes_on, None] + np.arange(2)).ravel()
    nodes, first_vote, left = (np.concatenate(each) for each in zip(*parts, strict=True))
    return _Reached(nodes, first_vote, left, depths)


def _leaf_values(reached: _Reached, votes: Array, output: int) -> Floats:
    counts = np.where(reached.left > 0, 0, reached.nodes["votes"]).astype(np.int64)
    node = np.arange(len(counts)).repeat(counts)
    own = votes[(reached.first_vote - counts.cumsum() + counts)[node] + np.arange(len(node))]
    return np.bincount(node, own["value"] * (own["output"] == output), len(counts)).astype(float)
