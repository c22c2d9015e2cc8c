"""Rows that repeat another but for rounding, or for one column, and have its target.

Pairs are found by the sorted neighbourhood method (Hernandez and Stolfo, 1995): sort the rows by
coarse values, and compare each with the next. Close rows also occur by nature, so the pairs count
only if they predict each other far better than the next nearest rows do.
"""

from dataclasses import dataclass

import numpy as np

from tenfold.leakage.similarity import sample_with_pairs, spread_out
from tenfold.splits.groups import join_pairs
from tenfold_workers.arrays import Array, Bools, Floats, Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.memo import Memo
from tenfold_workers.jit.threads import chunks

_TOLERANCES = (0.2, 0.02, 0.0)
"""In standard deviations: how far rounding may move a value. The first that holds counts."""
_SORTED_COLUMNS = 48
_FIRST_SORTS, _ALL_SORTS = 4, 24
_TESTED_PAIRS = 500
_BLOCK_CELLS, _CACHED_CELLS = 2**20, 2**15


@dataclass(frozen=True, eq=False)
class _Table:
    """Some of a dataset's rows, in standard deviations."""

    dataset: Dataset
    rows: Ints
    keys: Array
    """(rows, a few columns), to sort by. Float32."""

    @classmethod
    def of(cls, dataset: Dataset, rows: Ints) -> _Table:
        columns = spread_out(np.arange(len(dataset.names)), _SORTED_COLUMNS)
        keys = np.empty((len(rows), len(columns)), np.float32)
        for some in chunks(len(columns), _CACHED_CELLS // len(rows)):
            keys[:, some] = _standardised(dataset, columns[some], rows).T
        return cls(dataset, rows, keys)

    def shuffled(self) -> _Table:
        """With independent columns, in which rows are close only by chance."""
        keys = np.random.default_rng(0).permuted(self.keys, axis=0)
        return _Table.of(Dataset.of(keys, self.dataset.y[self.rows]), np.arange(len(keys)))


@dataclass(frozen=True, eq=False)
class _ClosePairs:
    first: Ints
    second: Ints
    differences: Floats
    """(2, pairs): the largest difference in any column, and the second largest."""

    def within(self, tolerance: float, free_columns: int) -> tuple[Ints, Ints]:
        """Those that are close in all but so many columns, and not equal."""
        close = (self.differences[free_columns] <= tolerance) & (self.differences[0] > 0)
        return self.first[close], self.second[close]


def near_copies(dataset: Dataset, equal: Ints | None) -> Ints | None:
    """Each row's set of near copies, or None if there are none. `equal` joins the exact copies."""
    distinct = np.arange(dataset.n_rows) if equal is None else np.unique(equal)
    if len(dataset.names) < 2 or len(distinct) < 10:
        return None
    memo, rows = Memo.of(dataset), distinct[sample_with_pairs(len(distinct))]
    sample = _Table(dataset, rows, memo.get(lambda: _Table.of(dataset, rows).keys, "sort keys"))
    pairs = memo.get(lambda: _close_pairs(sample, _FIRST_SORTS), "close pairs")
    levels = [(tolerance, free) for tolerance in _TOLERANCES for free in (1, 0)]
    level = next((level for level in levels if _are_copies(sample, pairs, *level)), None)
    if level is None:
        return None
    pairs = _close_pairs(_Table.of(dataset, distinct), _ALL_SORTS)
    first, second = (distinct[side] for side in pairs.within(*level))
    same = _same_target(dataset, first, second, level[0])
    sets = join_pairs(dataset.n_rows, first[same], second[same])
    return sets if _are_small(sets) else None


def _standardised(dataset: Dataset, columns: Ints, rows: Ints) -> Floats:
    """(columns, rows). Different categories, and a missing value and a value, are far apart."""
    scaling_rows = spread_out(np.arange(dataset.n_rows), 2000)
    values, known = (dataset.x[some, columns].T for some in (rows, scaling_rows))
    present = ~np.isnan(known)
    count = np.maximum(present.sum(axis=1, keepdims=True), 1)
    known = np.where(present, known, 0)
    centre = (known / count).sum(axis=1, keepdims=True)
    # The mean absolute deviation neither overflows nor follows an outlier far.
    scale = 1.25 * (np.abs(known - centre) * present / count).sum(axis=1, keepdims=True)
    scale = np.where((dataset.levels[columns, None] > 0) | (scale == 0), 1, scale)
    with np.errstate(over="ignore"):
        standard = ((values - centre) / scale).clip(-1e6, 1e6)
    return np.where(np.isnan(standard), -7.5, standard)


def _close_pairs(table: _Table, sorts: int) -> _ClosePairs:
    """Most of the pairs that are within the widest tolerance in all columns but one."""
    random = np.random.default_rng(0)
    keys = table.keys
    rows, width = keys.shape
    found = []
    for sort in range(sorts):
        # Each sort does without a quarter of the columns, in case the one that differs is there.
        columns = random.permutation(np.flatnonzero(np.arange(width) % 4 != sort % 4))
        coarse = np.floor(keys[:, columns] + random.random(len(columns), np.float32))
        words = np.ascontiguousarray(coarse.astype(np.int32).astype(np.uint8))
        by_value = np.argsort(keys[:, columns[0]])
        order = by_value[np.argsort(words.view(f"S{len(columns)}")[by_value, 0], kind="stable")]
        ordered = keys[order]
        close = (np.abs(ordered[1:] - ordered[:-1]) > _TOLERANCES[0]).sum(axis=1) <= 1
        low, high = np.sort([order[:-1][close], order[1:][close]], axis=0)
        found.append(low * rows + high)
    return _measured(table, *np.divmod(np.unique(np.concatenate(found)), rows))


def _measured(table: _Table, first: Ints, second: Ints) -> _ClosePairs:
    """Compares every column, a block at a time, until no pair is left."""
    largest = np.zeros((2, len(first)))
    start = 0
    width = len(table.dataset.names)
    while start < width and len(first):
        columns = np.arange(start, min(width, start + 1 + _BLOCK_CELLS // (2000 + len(first))))
        values = _standardised(table.dataset, columns, table.rows[np.concatenate([first, second])])
        differences = np.abs(values[:, : len(first)] - values[:, len(first) :])
        largest = np.sort(np.vstack([largest, differences]), axis=0)[:-3:-1]
        close = largest[1] <= _TOLERANCES[0]
        first = first[close]
        second = second[close]
        largest = largest[:, close]
        start = columns[-1] + 1
    return _ClosePairs(first, second, largest)


def _are_copies(table: _Table, pairs: _ClosePairs, tolerance: float, free_columns: int) -> bool:
    first, second = pairs.within(tolerance, free_columns)
    if len(first) < 4:
        return False
    dataset, rows = table.dataset, table.rows
    differs = ~_same_target(dataset, rows[first], rows[second], tolerance)
    if differs.mean() > 0.2:
        return False
    sets = join_pairs(len(rows), first, second)
    if not _are_small(sets):
        return False
    tested = spread_out(np.arange(len(first)), _TESTED_PAIRS)
    rivals = _nearest_outside(table.keys, first[tested], sets)
    misses = differs[tested].sum()
    rival_misses = (~_same_target(dataset, rows[first[tested]], rows[rivals], tolerance)).sum()
    if misses > rival_misses / 4 or rival_misses - misses < 2 * np.sqrt(rival_misses + misses + 1):
        return False
    by_chance = _close_pairs(table.shuffled(), _FIRST_SORTS).within(tolerance, free_columns)
    return len(first) > 4 * len(by_chance[0])


def _nearest_outside(keys: Array, rows: Ints, sets: Ints) -> Ints:
    """For each of these rows, the nearest that is in another set."""
    points = keys.clip(-10, 10)
    lengths = (points**2).sum(axis=1)
    nearest = []
    for some in np.array_split(rows, len(rows) * len(keys) // _BLOCK_CELLS + 1):
        distances = lengths - 2 * points[some] @ points.T
        nearest.append(np.where(sets[some, None] == sets, np.inf, distances).argmin(axis=1))
    return np.concatenate(nearest)


def _same_target(dataset: Dataset, first: Ints, second: Ints, tolerance: float) -> Bools:
    y = dataset.y
    allowed = 0 if dataset.classes else tolerance / 2 * np.abs(y - y.mean()).mean()
    return np.asarray(np.abs(y[first] - y[second]) <= allowed)


def _are_small(sets: Ints) -> bool:
    """Rows that are close by nature link up in long chains, and copies do not."""
    return bool(np.bincount(sets).max() <= max(12, len(sets) / 50))
