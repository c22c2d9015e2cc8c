"""Groups: sets of rows that stay on one side of every split."""

from collections.abc import Sequence

import numpy as np

from tenfold_workers.arrays import Array, Ints


def join(keys: Sequence[Ints]) -> Ints:
    """Each row's group, where rows that share any key share a group. Keys are small and from 0.

    Groups are numbered as they first appear, so that how the keys were numbered does not matter.
    """
    rows = np.arange(len(keys[0]))
    firsts = [_first_with_same(key) for key in keys]
    if len(keys) > 1:
        return join_pairs(len(rows), np.tile(rows, len(keys)), np.concatenate(firsts))
    numbers = np.cumsum(firsts[0] == rows) - 1
    return np.asarray(numbers[firsts[0]])


def join_pairs(rows: int, first: Ints, second: Ints) -> Ints:
    """Each row's group, where the two rows of each pair share one."""
    # Most tables never get here, and these take a fifth of a second to import.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = coo_array((np.ones(len(first), bool), (first, second)), shape=(rows, rows))
    return join([connected_components(edges, directed=False)[1]])


def strays(key: Ints, labels: Array) -> Ints:
    """The rows that lie in another part than the first row with their key."""
    return np.flatnonzero(labels != labels[_first_with_same(key)])


def _first_with_same(key: Ints) -> Ints:
    first = np.full(key.max() + 1, len(key))
    np.minimum.at(first, key, np.arange(len(key)))
    return first[key]


TIME_BLOCKS = 10
"""So few that each is long enough to be nearly independent of the next."""


def time_blocks(time: Ints, count: int) -> Ints:
    """Each row's period, of about equal numbers of rows. Equal times stay together."""
    return np.asarray(np.sort(time).searchsorted(time) * count // len(time))
