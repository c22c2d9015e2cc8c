"""Each column as a bin for each row. Bin 0 is for missing values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Bools, Floats, Ints
from tenfold_workers.data.packed_codes import CodePacker, PackedCodes
from tenfold_workers.jit.decorators import kernel, unsigned
from tenfold_workers.jit.threads import chunks

_SORTED_ROWS = 100_000
_BLOCK_CELLS = 2**17


class Bins(NamedTuple):
    codes: PackedCodes
    thresholds: Floats
    """(columns, 256): the largest value of each bin. That of bin 0 is minus infinity."""
    counts: Ints
    """Each column's number of bins."""
    has_missing: Bools
    """In the training rows."""
    varied: Ints
    """The columns that can be split, with those that take as long to scan side by side."""


def bin_columns(read: Callable[[slice], list[Floats]], shape: tuple[int, int], most: int) -> Bins:
    """`read` gives some columns, as (columns, rows), of the training rows and then of any others.
    The bins come from the training rows. `shape` is that of all of them together.
    """
    columns, rows = shape
    packer = CodePacker(columns, rows)
    thresholds = np.full((columns, 256), np.inf)
    thresholds[:, 0] = -np.inf
    counts, has_missing = np.empty(columns, np.int64), np.empty(columns, bool)
    for part in chunks(columns, _BLOCK_CELLS // rows):
        training, *_ = blocks = read(part)
        # An odd stride, so that it falls in step with fewer patterns in the rows.
        ordered = np.sort(training[:, :: (training.shape[1] // _SORTED_ROWS) | 1])
        _choose_thresholds(ordered, most, thresholds[part], counts[part])
        codes = np.hstack([_encode(own, thresholds[part], counts[part]) for own in blocks])
        has_missing[part] = codes[:, : training.shape[1]].min(axis=1) == 0
        packer.add(np.arange(part.start, part.stop), codes)
    order = np.lexsort((counts, has_missing))
    varied = order[(counts + has_missing)[order] > 2]
    return Bins(packer.codes, thresholds, counts, has_missing, varied)


@kernel
def _choose_thresholds(ordered: Floats, most: int, thresholds: Floats, counts: Ints) -> None:
    """Quantiles on the arcsine scale of a t-digest (Dunning, 2021), which has fine bins in the
    tails. A value that fills many rows counts for no more than one bin's worth.
    """
    values = np.empty(ordered.shape[1])
    sizes = np.empty(ordered.shape[1])
    for j in range(len(ordered)):
        distinct = 0
        for value in ordered[j]:
            if distinct and value == values[distinct - 1]:
                sizes[distinct - 1] += 1
            elif not np.isnan(value):
                values[distinct], sizes[distinct] = value, 1
                distinct += 1
        total = 0.0
        for i in range(distinct):
            sizes[i] = min(sizes[i], max(1, ordered.shape[1] / most))
            total += sizes[i]
        cuts = 0
        below = 0.0
        wanted = total * np.sin(np.pi / 2 / (most - 1)) ** 2
        for i in range(distinct - 1):
            below += sizes[i]
            if cuts < most - 2 and (below >= wanted or distinct - 1 - i <= most - 2 - cuts):
                middle = values[i] / 2 + values[i + 1] / 2
                cuts += 1
                thresholds[j, cuts] = middle if values[i] <= middle < values[i + 1] else values[i]
                wanted = total * np.sin(np.pi / 2 * (cuts + 1) / (most - 1)) ** 2
        counts[j] = cuts + 2


@kernel
def _encode(values: Floats, thresholds: Floats, counts: Ints) -> Array:
    """A binary search with no branch. NaN is above no threshold, and so stays in bin 0."""
    codes = np.empty(values.shape, np.uint8)
    for j in range(len(values)):
        if counts[j] <= 4:  # as for bits and genotypes
            first, second = thresholds[j, 1], thresholds[j, 2]
            for i in range(values.shape[1]):
                value = values[j, i]
                codes[j, i] = (value > -np.inf) + (value > first) + (value > second)
            continue
        for i in range(values.shape[1]):
            code = unsigned(0)
            for bit in range(7, -1, -1):
                jump = unsigned(1 << bit)
                code += jump * unsigned(values[j, i] > thresholds[j, code + jump - unsigned(1)])
            codes[j, i] = code
    return codes
