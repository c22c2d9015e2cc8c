"""Means and cross-products, which are all that squared loss needs of tall data."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import reduce

import numpy as np

from tenfold_workers.arrays import Floats
from tenfold_workers.cache import LruCache
from tenfold_workers.data.memo import MEMO_BYTES, NO_MEMO
from tenfold_workers.data.rows import Rows
from tenfold_workers.data.views import DataView
from tenfold_workers.hashing import digest
from tenfold_workers.jit.decorators import kernel
from tenfold_workers.preprocessing.scaling import standardize

CACHE_BYTES = 128 * 2**20
CHUNK_ROWS = 2048
CHUNK_CELLS = 2**17
MOST_FOLDS = 25
FEWEST_FOLD_ROWS = 200
_MOST_KEPT_CELLS = MEMO_BYTES // 32

_cache = LruCache[Future["Moments | None"]](CACHE_BYTES)


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted, of some rows' target and then their columns. No variance is ever formed in the
    data's own units, where it might overflow.
    """

    weight: float
    mean: Floats
    unit: Floats
    """About the size of each column's spread; 0 if it is constant."""
    covariance: Floats
    """In those units."""

    def merged(self, other: Moments) -> Moments:
        """The pairwise update of Chan, Golub and LeVeque (1979)."""
        weight = self.weight + other.weight
        first, second = ((own.mean, own.unit, own.covariance) for own in (self, other))
        return Moments(weight, *_merge(first, second, self.weight / weight, other.weight / weight))


_Side = tuple[Floats, Floats, Floats]
"""A mean, units and a covariance."""


@kernel
def _merge(first: _Side, second: _Side, first_share: float, second_share: float) -> _Side:
    count = len(first[0])
    mean, unit, scales = np.empty(count), np.empty(count), np.empty((3, count))
    for j in range(count):
        shift = second[0][j] - first[0][j]
        mean[j] = first[0][j] + second_share * shift
        unit[j] = max(first[1][j], second[1][j], abs(shift))
        divisor = unit[j] if unit[j] > 0 else 1.0
        scales[0, j] = first[1][j] / divisor * np.sqrt(first_share)
        scales[1, j] = second[1][j] / divisor * np.sqrt(second_share)
        scales[2, j] = shift / divisor * np.sqrt(first_share * second_share)
    covariance = np.empty((count, count))
    for i in range(count):
        for j in range(count):
            covariance[i, j] = (
                scales[2, i] * scales[2, j]
                + first[2][i, j] * (scales[0, i] * scales[0, j])
                + second[2][i, j] * (scales[1, i] * scales[1, j])
            )
    return mean, unit, covariance


def moments_of(view: DataView) -> Moments | None:
    """None if no row has any weight. Folds' moments are computed once in each process."""
    if view.source is None or not has_shared_folds(view):
        return _computed(view)
    partition = view.source.partition
    key = digest(view.dataset.digest, partition.digest, view.columns.feature)
    # Claiming every free fold before waiting for any lets threads split the work.
    futures = [
        _cache.get(f"{key} {part}") or _claimed(f"{key} {part}", view, Rows(partition, (part,)))
        for part in view.source.each_part()
    ]
    return _merged(future.result() for future in futures)


def has_shared_folds(view: DataView) -> bool:
    """Whether it is made of folds whose moments are worth keeping."""
    if view.source is None:
        return False
    folds, rows = len(view.source.partition.sizes), view.source.partition.size
    return folds <= min(MOST_FOLDS, CACHE_BYTES // _bytes_of(view), rows // FEWEST_FOLD_ROWS)


def _bytes_of(view: DataView) -> int:
    return 8 * (len(view.columns) + 16) ** 2


def _claimed(key: str, view: DataView, fold: Rows) -> Future[Moments | None]:
    future: Future[Moments | None] = Future()
    if (claimed := _cache.setdefault(key, future, _bytes_of(view))) is not future:
        return claimed
    try:
        future.set_result(_computed(DataView(view.dataset, fold.indices(), view.columns)))
    except BaseException as error:
        _cache.discard(key)
        future.set_exception(error)
        raise
    return future


def _computed(view: DataView) -> Moments | None:
    size = max(CHUNK_ROWS, CHUNK_CELLS // (len(view.columns) + 1))
    starts = range(0, len(view), size)
    return _merged(_of_chunk(view.take(slice(start, start + size))) for start in starts)


def _merged(parts: Iterator[Moments | None]) -> Moments | None:
    weighty = filter(None, parts)
    first = next(weighty, None)
    return first and reduce(Moments.merged, weighty, first)


def _of_chunk(chunk: DataView) -> Moments | None:
    if chunk.weights is not None:
        chunk = chunk.take(np.flatnonzero(chunk.weights))
    if not len(chunk):
        return None
    weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
    weight = float(weights.sum())

    def standardized(values: Floats) -> tuple[Floats, Floats, Floats]:
        mean, spread = standardize(values, weights / weight)
        if chunk.weights is not None:
            values *= np.sqrt(weights / weights.mean())
        return values, mean, spread

    # A larger table's values would push the cross-products, which save more, out of the memo.
    memo = chunk.memo if chunk.dataset.n_rows * len(chunk.columns) <= _MOST_KEPT_CELLS else NO_MEMO
    x, x_mean, x_spread = memo.get(lambda: standardized(chunk.by_column()), "standardized")
    [y], y_mean, y_spread = standardized(np.array([chunk.y]))
    products = np.empty((1 + len(x), 1 + len(x)))
    products[1:, 1:] = chunk.memo.get(lambda: x @ x.T / len(y), "cross-products")
    products[0, 1:] = products[1:, 0] = x @ y / len(y)
    products[0, 0] = y @ y / len(y)
    mean, spread = np.concatenate([y_mean, x_mean]), np.concatenate([y_spread, x_spread])
    return Moments(weight, mean, spread, products)
