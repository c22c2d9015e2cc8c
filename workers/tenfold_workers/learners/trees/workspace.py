"""The working memory of the grower."""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.learners.trees.binning import Ranks
from tenfold_workers.learners.trees.histogram import MANY_BUCKETS, Histogram
from tenfold_workers.learners.trees.small_node_split import MOST_ROWS, SmallNode
from tenfold_workers.learners.trees.splitter import SplitSearch


class Bag(NamedTuple):
    """A tree's rows, with each node's contiguous. Even and odd depths use different halves of each
    array.
    """

    row: Array
    draws: Array
    weight: Floats
    y: Floats


class Workspace(NamedTuple):
    bag: Bag
    search: SplitSearch
    value: Floats
    output: Array
    totals: Floats
    present: Array
    class_weight: Floats
    class_output: Array
    pending: Ints
    """A stack of (node, start, end, depth, random key)."""
    splits: Array
    """For each split of a tree: the rows on either side of its cut, and its node."""
    gains: Floats
    """In purity, at each inner node of the last tree, if the search is exact."""


def make_workspace(ranks: Ranks, outputs: int, mtry: int, exact: bool) -> Workspace:
    n = ranks.narrow.bytes.shape[1]
    buckets = MANY_BUCKETS + 2 * n * exact
    search = SplitSearch(
        ranks,
        mtry,
        exact,
        undrawn=ranks.varied.copy(),
        drawn=np.empty((2, len(ranks.varied)), np.int64),
        keys=np.empty((2, n), np.uint32),
        order=np.empty((2, n), np.uint32),
        around=np.empty((2, n)),
        histogram=Histogram(
            cells=np.zeros(buckets * (outputs + 1)),
            draws=np.zeros(buckets, np.int64),
            buckets=np.empty(n, np.uint32),
            occupied=np.zeros(buckets + 1, np.uint64),
            left=np.zeros(outputs),
        ),
        small=SmallNode(
            row=np.zeros(MOST_ROWS, np.uint32),
            weight=np.zeros(MOST_ROWS, np.int32),
            value=np.zeros(MOST_ROWS, np.int32),
            keys=np.zeros((2 * mtry, MOST_ROWS), np.int32),
            origins=np.zeros(2 * mtry, np.int64),
            totals=np.zeros(outputs + 1, np.float32),
            ends=np.zeros(outputs + 1, np.uint64),
        ),
    )
    return Workspace(
        Bag(*(np.empty(2 * n, kind) for kind in (np.uint32, np.int32, float, float))),
        search,
        value=np.empty(n),
        output=np.zeros(n, np.uint32),
        totals=np.zeros(outputs),
        present=np.zeros(outputs + 1, np.uint32),
        class_weight=np.zeros(outputs),
        class_output=np.zeros(outputs, np.uint32),
        pending=np.empty((n + 1, 5), np.int64),
        splits=np.empty((n, 3), np.uint32),
        gains=np.empty(2 * n),
    )
