"""Rows with equal features: copies, which must stay together, or natural repeats.

A model that meets a row's copy in training is scored on memory. But where a few discrete columns
repeat by nature, new rows will repeat them too, and to hold all repeats out would understate it.
"""

import numpy as np

from tenfold.leakage.near_copies import near_copies
from tenfold.splits.groups import join
from tenfold.text import counted
from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.matrix import Matrix
from tenfold_workers.data.memo import Memo

_MIN_PATTERNS = 20
_SAMPLE_ROWS = 20_000


def find_copies(dataset: Dataset, setting: str) -> tuple[Ints | None, list[str]]:
    """A number that is equal for the copies of one row, if there are any, and notes on them."""
    if setting == "apart":
        return None, []
    kept_together = 'copies stay on one side of every split; copies = "apart" changes that.'
    copies = None
    notes = []
    [first] = Memo.of(dataset).get(lambda: [first_equal_rows(dataset.x)], "equal rows")
    if first is not None:
        repeats = f"{_later_rows(first)} with the same features as an earlier row"
        if setting == "together" or look_like_copies(
            dataset.x, dataset.y, first, bool(dataset.classes)
        ):
            copies = first
            notes.append(f"{repeats}: {kept_together}")
        else:
            notes.append(
                f'{repeats}: taken as natural repeats; copies = "together" keeps them in one fold.'
            )
    if (near := near_copies(dataset, first)) is not None:
        copies = near if first is None else join([near, first])
        notes.append(
            f"{_later_rows(near)} with an earlier row's target and, but for rounding or one column,"
            f" its features: such near {kept_together}"
        )
    return copies, notes


def _later_rows(sets: Ints) -> str:
    return counted(len(sets) - int(np.count_nonzero(np.bincount(sets))), "row")


def _hashes(values: Floats, first_column: int) -> Array:
    """One for each row of (columns, rows); those of different columns can be added up."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    places = np.arange(first_column + 1, first_column + 1 + len(values), dtype=np.uint64)
    bits += places[:, None] * np.uint64(0x9E3779B97F4A7C15)
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93:
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(multiplier)
    return np.asarray((bits ^ bits >> np.uint64(32)).sum(axis=0))


def first_equal_rows(x: Matrix) -> Ints | None:
    """For each row, the first with the same features. None if all rows differ.

    Rows drop out as soon as the columns seen so far tell them apart.
    """
    rows = np.arange(len(x))
    hashes = np.zeros(len(x), np.uint64)
    start = 0
    while start < x.shape[1]:
        stop = min(2 * start + 1, x.shape[1])
        step = max(1, (1 << 18) // len(rows))
        for j in range(start, stop, step):
            some = slice(None) if len(rows) == len(x) else rows
            hashes += _hashes(x[some, j : min(j + step, stop)].T, j)
        start = stop
        ordered = np.sort(hashes)
        same = ordered[1:] == ordered[:-1]
        if not same.any():
            return None
        if same.mean() < 0.25:
            repeated = np.append(same, False) | np.append(False, same)
            still = np.sort(np.argsort(hashes)[repeated])
            rows, hashes = rows[still], hashes[still]
    _, firsts, patterns = np.unique(hashes, return_index=True, return_inverse=True)
    first = np.arange(len(x))
    first[rows] = rows[firsts][patterns]
    return first


def look_like_copies(x: Matrix, y: Floats, first: Ints, classes: bool) -> bool:
    """Whether two of three signs hold: equal rows agree in the target, they are too many to be
    chance, and they are equal in a continuous column.
    """
    sizes = np.bincount(first)
    if np.count_nonzero(sizes) < _MIN_PATTERNS:
        return False
    agree = _disagreement(y, first, classes) <= 0.2
    equal_pairs = (sizes * (sizes - 1.0)).sum() / 2
    by_chance = len(x) * (len(x) - 1) / 2
    continuous = False
    rows = np.random.default_rng(0).permutation(len(x))[:_SAMPLE_ROWS]
    patterns = len(np.unique(first[rows]))
    for j in range(x.shape[1]):
        counts = np.unique(x[rows, j], return_counts=True)[1]
        by_chance *= ((counts / len(rows)) ** 2).sum()
        continuous |= len(counts) >= max(10, patterns / 5)
        if agree + continuous + int(equal_pairs > 10 * by_chance) >= 2:
            return True
    return False


def _disagreement(y: Floats, first: Ints, classes: bool) -> float:
    """How far a row's target is from its equals', as a share of how far it is from any row's."""
    sizes = np.bincount(first)[first]
    repeated = sizes > 1
    if classes:
        codes = y.astype(np.int64)
        _, cell, counts = np.unique(
            first * (codes.max() + 1) + codes, return_inverse=True, return_counts=True
        )
        within = (sizes - counts[cell])[repeated] / (sizes[repeated] - 1)
        return float(within.mean() / (1 - ((np.bincount(codes) / len(y)) ** 2).sum()))
    y = y / np.abs(y).max()
    residuals = y - np.bincount(first, y)[first] / sizes
    within = (residuals**2 * sizes)[repeated] / (sizes[repeated] - 1)
    return float(within.mean() / y.var())
