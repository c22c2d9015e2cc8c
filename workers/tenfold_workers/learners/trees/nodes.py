"""Grown trees, as flat arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Bools, Ints

NODE = np.dtype(
    [
        ("threshold", np.float64),  # greater values go right
        ("column", np.uint32),
        ("left", np.uint32),  # within the tree; the right child follows it
        ("reach", np.int32),  # 0 for a leaf, else the node's draws: see Limit
        ("depth", np.int32),
        ("first_vote", np.uint32),
        ("votes", np.uint16),
        ("gaps_right", np.uint8),  # whether missing values go right
    ],
    align=True,
)
VOTE = np.dtype([("value", np.float64), ("output", np.uint32)])
"""A node's mean or, for each class that it holds, the class's probability."""

UNLIMITED_DEPTH = 2**31 - 1


class Trees(NamedTuple):
    nodes: Array
    votes: Array
    first_node: Ints
    first_vote: Ints
    """By tree, with one more entry for the end."""


class Limit(NamedTuple):
    """Truncates grown trees: descent stops at a node whose `reach` is at most this one, or whose
    depth is at least this one.
    """

    reach: int
    depth: int


def are_inner(nodes: Array, limit: Limit) -> Bools:
    """Which nodes still split, in trees that are cut back to the limit."""
    return np.asarray((nodes["reach"] > limit.reach) & (nodes["depth"] < limit.depth))


def join(parts: Sequence[Trees]) -> Trees:
    def starts(each: list[Ints]) -> Ints:
        return np.cumsum(np.concatenate([[0], *map(np.diff, each)]))

    def records(each: list[Array]) -> Array:
        # As plain bytes, NumPy copies records whole instead of field by field.
        return np.concatenate([part.view(np.uint8) for part in each]).view(each[0].dtype)

    if len(parts) == 1:
        return parts[0]
    return Trees(
        records([part.nodes for part in parts]),
        records([part.votes for part in parts]),
        starts([part.first_node for part in parts]),
        starts([part.first_vote for part in parts]),
    )
