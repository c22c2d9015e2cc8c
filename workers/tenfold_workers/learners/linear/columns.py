"""A training set's columns in standard units. In a large one, columns of bytes stay compact, and
are standardized as they are read.
"""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.data.packed_codes import CodePacker, PackedCodes, code_at, column_of
from tenfold_workers.data.views import DataView
from tenfold_workers.jit.decorators import kernel, summing_kernel, summing_step
from tenfold_workers.jit.threads import chunks
from tenfold_workers.learners.linear.blas import add_multiple, dot, four_dots
from tenfold_workers.preprocessing.scaling import column_blocks, moments, standardize

COMPACT_CELLS = 2**23
"""A smaller training set is all doubles, which are quicker while they fit in the cache."""
_BLOCK_CELLS = 2**18
_FEW_VECTORS = 8
"""For so few, BLAS spends most of its time on packing the columns."""


class StandardColumns(NamedTuple):
    doubles: Floats
    """(columns, rows)"""
    codes: PackedCodes
    """The columns of bytes, each less its minimum."""
    place: Ints
    """Each column's position in `doubles` or, inverted with ~, in `codes`."""
    units: Floats
    """For each of `codes`: its mean, and 1 over its standard deviation."""

    @classmethod
    def of(cls, doubles: Floats) -> StandardColumns:
        no_codes = CodePacker(0, doubles.shape[1]).codes
        return cls(doubles, no_codes, np.arange(len(doubles)), np.zeros((0, 2)))

    @property
    def width(self) -> int:
        return len(self.place)

    def take(self, columns: Ints) -> StandardColumns:
        if len(self.units):
            return self._replace(place=self.place[columns])
        return self.of(self.doubles[columns])

    def read(self, columns: Ints, rows: slice = slice(None)) -> Floats:
        """A new (columns, rows) array."""
        if not len(self.units):
            return self.doubles[columns, rows]
        start, stop, _ = rows.indices(self.doubles.shape[1])
        return _read(self, np.array(columns), start, stop)

    def products(self, vectors: Floats) -> Floats:
        """(vectors, rows) -> (vectors, columns)"""
        if not len(self.units):
            if 1 < len(vectors) <= _FEW_VECTORS:
                return _few_products(np.array(vectors, order="C"), self.doubles)
            return vectors @ self.doubles.T
        every, out = np.arange(self.width), np.zeros((len(vectors), self.width))
        for rows in chunks(vectors.shape[1], max(256, _BLOCK_CELLS // self.width)):
            out += vectors[:, rows] @ self.read(every, rows).T
        return out


def standard_columns(
    first: Floats | float, train: DataView, weights: Floats
) -> tuple[StandardColumns, Floats, Floats]:
    """`first`, and then the view's. Also gives their means and standard deviations."""
    count = len(train.columns)
    in_bytes = np.append(False, train.in_bytes & (count * len(train) > COMPACT_CELLS))
    doubles = _columns_after(first, train, np.flatnonzero(~in_bytes[1:]))
    mean, spread = np.empty((2, 1 + count))
    mean[~in_bytes], spread[~in_bytes] = standardize(doubles, weights)
    place = np.where(in_bytes, -np.cumsum(in_bytes), np.cumsum(~in_bytes) - 1)
    packer = CodePacker(int(np.count_nonzero(in_bytes)), len(train))
    lowest = np.zeros(1 + count)
    for some, block in column_blocks(train, np.flatnonzero(in_bytes[1:])):
        mean[some + 1], spread[some + 1] = moments(block, weights)
        lowest[some + 1] = block.min(axis=1)
        block -= lowest[some + 1, None]
        packer.add(~place[some + 1], block.astype(np.uint8))
    shrink = 1 / np.where(spread > 0, spread, np.inf)
    units = np.column_stack([(mean - lowest)[in_bytes], shrink[in_bytes]])
    return StandardColumns(doubles, packer.codes, place, units), mean, spread


def _columns_after(first: Floats | float, view: DataView, columns: Ints) -> Floats:
    """A new (1 + columns, rows) array, made without a second copy of the view."""
    values = view.by_column(np.append(0, columns)) if len(columns) else np.empty((1, len(view)))
    values[0] = first
    return values


@summing_kernel
def _few_products(vectors: Floats, columns: Floats) -> Floats:
    count, last = len(vectors), len(vectors) - 1
    out = np.empty((count + 3, len(columns)))
    for j in range(len(columns)):
        for k in range(0, count, 4):
            b, c, d = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            products = four_dots((vectors[k], vectors[b], vectors[c], vectors[d]), columns[j], 0)
            out[k, j], out[k + 1, j], out[k + 2, j], out[k + 3, j] = products
    return out[:count]


@summing_step
def add_column(target: Floats, multiple: float, x: StandardColumns, j: int, start: int) -> None:
    """From the row `start`, for as many rows as the target has."""
    place, stop = x.place[j], start + len(target)
    if place >= 0:
        add_multiple(target, multiple, x.doubles[place, start:stop])
        return
    codes, mean, shrink = column_of(x.codes, ~place), x.units[~place, 0], x.units[~place, 1]
    for i in range(len(target)):
        target[i] += multiple * shrink * (code_at(codes, start + i) - mean)


@summing_step
def dot_column(vector: Floats, x: StandardColumns, j: int, start: int) -> float:
    place, stop = x.place[j], start + len(vector)
    if place >= 0:
        return dot(vector, x.doubles[place, start:stop])
    codes, mean = column_of(x.codes, ~place), x.units[~place, 0]
    total = 0.0
    for i in range(len(vector)):
        total += vector[i] * (code_at(codes, start + i) - mean)
    return float(total * x.units[~place, 1])


@summing_step
def read_column(out: Floats, x: StandardColumns, j: int, start: int) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    add_column(out, 1.0, x, j, start)


@kernel
def _read(x: StandardColumns, columns: Ints, start: int, stop: int) -> Floats:
    out = np.empty((len(columns), stop - start))
    for a in range(len(columns)):
        read_column(out[a], x, columns[a], start)
    return out
