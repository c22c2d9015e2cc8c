"""Weighted summaries of columns with missing values, safe for any offset and magnitude."""

from collections.abc import Iterator

import numpy as np

from tenfold_workers.arrays import SMALLEST_UNIT, Floats, Ints
from tenfold_workers.data.views import DataView
from tenfold_workers.jit.decorators import summing_kernel, summing_step
from tenfold_workers.jit.threads import chunks

_BLOCK_CELLS = 2**17


def weighted_rows(train: DataView) -> tuple[DataView, Floats]:
    """The rows that count, and their weights, which add up to 1."""
    if train.weights is None or not train.weights.any():
        return train, np.full(len(train), 1 / len(train))
    counted = np.flatnonzero(train.weights > 0)
    return train.take(counted), train.weights[counted] / train.weights.sum()


def column_blocks(train: DataView, columns: Ints) -> Iterator[tuple[Ints, Floats]]:
    """A few of the columns at a time, with a copy of their values: (columns, rows)."""
    for part in chunks(len(columns), _BLOCK_CELLS // len(train)):
        yield columns[part], train.by_column(columns[part])


@summing_kernel
def moments(block: Floats, weights: Floats) -> Floats:
    """(2, columns): the mean and the standard deviation of each of (columns, rows)."""
    out = np.empty((2, len(block)))
    for j in range(len(block)):
        out[0, j], out[1, j] = _mean_and_deviation(block[j], weights, True)
    return out


@summing_kernel
def standardize(block: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """As `moments`, for a block with no missing value, which it also centres and scales in place. A
    constant column becomes 0.
    """
    means, deviations = np.empty(len(block)), np.empty(len(block))
    for j in range(len(block)):
        column = block[j]
        mean, deviation = _mean_and_deviation(column, weights, False)
        if deviation > SMALLEST_UNIT:
            shrink = 1 / deviation
            for i in range(len(column)):
                column[i] = (column[i] - mean) * shrink
        else:  # The reciprocal would overflow.
            for i in range(len(column)):
                column[i] = (column[i] - mean) / deviation if deviation > 0 else 0.0
        means[j], deviations[j] = mean, deviation
    return means, deviations


@summing_step
def _mean_and_deviation(column: Floats, weights: Floats, skip_nan: bool) -> tuple[float, float]:
    """In two passes. A constant's deviation is exactly 0."""
    origin = 0.0
    for i in range(len(column)):
        if not np.isnan(column[i]):
            origin = column[i]
            break
    total = offset = spread = squares = 0.0
    for i in range(len(column)):
        seen = not (skip_nan and np.isnan(column[i]))
        moved = weights[i] * (column[i] - origin) if seen else 0.0
        total += weights[i] if seen else 0.0
        offset += moved
        spread += abs(moved)
    if not spread > 0:
        return origin, 0.0
    mean = origin + offset / total
    unit = max(spread, SMALLEST_UNIT)
    shrink = 1 / unit  # so that squares neither overflow nor vanish
    for i in range(len(column)):
        deviation = 0.0 if skip_nan and np.isnan(column[i]) else (column[i] - mean) * shrink
        squares += weights[i] * (deviation * deviation)
    return mean, np.sqrt(squares / total) * unit


def medians(block: Floats, weights: Floats) -> Floats:
    """As if each row were repeated in proportion to its weight; 0 for an empty column."""
    if weights.min() == weights.max() and not np.isnan(block.min()):
        middle = block.shape[1] // 2
        parted = np.partition(block, middle)  # Several times quicker than a sort.
        below = parted[:, :middle].max(axis=1) if 2 * middle == len(weights) else parted[:, middle]
        return np.asarray(below / 2 + parted[:, middle] / 2)
    if weights.min() == weights.max():
        ordered = np.sort(block)
        seen = block.shape[1] - np.isnan(block).sum(axis=1)
        low, high = (seen - 1) // 2, seen // 2
    else:
        order = np.argsort(block)
        ordered = np.take_along_axis(block, order, axis=1)
        reached = np.cumsum(np.where(np.isnan(ordered), 0, weights[order]), axis=1)
        half = reached[:, -1:] / 2
        low = (reached >= half * (1 - 1e-12)).argmax(axis=1)
        high = (reached > half * (1 + 1e-12)).argmax(axis=1)
    each = np.arange(len(block))
    return np.asarray(np.nan_to_num(ordered[each, low] / 2 + ordered[each, high] / 2))
