"""The features' values, with each column in the narrowest type that loses nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tenfold_workers.arrays import Array, Bools, Floats, Ints, NamedArrays
from tenfold_workers.hashing import digest

TYPES = ("int8", "int16", "float32", "float64")
"""In the first two, the lowest number stands for a missing value."""
MISSING_BYTE = -(2**7)
_PROBED_ROWS = 16

type Blocks = tuple[Array, Array, Array, Array]
"""For each of TYPES: (columns, rows)."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """(rows, columns), read-only. Whatever is read from it is a new array of doubles."""

    blocks: Blocks
    kind: Ints
    place: Ints
    """Each column's block, and its position there."""
    has_missing: Bools
    """By column."""
    digest: str
    stored_rows: Ints | None = None
    """Where it has only some of the blocks' rows."""

    @staticmethod
    def of(x: Floats | Matrix) -> Matrix:
        if isinstance(x, Matrix):
            return x
        builder = MatrixBuilder(*x.shape)
        builder.add(np.asarray(x, np.float64).T)
        return builder.build()

    def __len__(self) -> int:
        return self.blocks[0].shape[1] if self.stored_rows is None else len(self.stored_rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.kind)

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self.blocks)

    @cached_property
    def in_bytes(self) -> Bools:
        """The columns that take a byte a value, and so have at most 255 different ones."""
        return np.asarray(self.kind == 0)

    def __getitem__(self, key: Any) -> Floats:
        """`x[rows]` or `x[rows, columns]`. Two lists give every pair of a row and a column."""
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        rows = rows if self.stored_rows is None else self.stored_rows[rows]
        kind, place = self.kind[columns], self.place[columns]
        if np.ndim(kind) == 0:
            return np.array(_widened(self.blocks[kind][place][rows]), np.float64)
        out = np.empty((len(kind), *self.blocks[0][:0, rows].shape[1:]))
        for own in set(kind.tolist()):
            out[kind == own] = _widened(_cells(self.blocks[own], place[kind == own], rows))
        return out.T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self[:]

    def take(self, rows: Ints) -> Matrix:
        """Some rows, in ascending order. No value is copied or hashed again."""
        if len(rows) == len(self):
            return self
        stored = rows if self.stored_rows is None else self.stored_rows[rows]
        return replace(self, stored_rows=stored, digest=digest(self.digest, rows))

    def with_columns(self, values: Floats) -> Matrix:
        """With further ones, (columns, rows), at its end."""
        builder = MatrixBuilder(len(self), len(self.kind) + len(values))
        for j in range(len(self.kind)):
            builder.add(self[:, j][None])
        builder.add(values)
        return builder.build()

    def export(self) -> NamedArrays:
        """With every row of the blocks."""
        arrays = {"kind": self.kind, "place": self.place, "has_missing": self.has_missing}
        return arrays | dict(zip(TYPES, self.blocks, strict=True))

    @classmethod
    def restore(cls, arrays: NamedArrays, key: str, stored_rows: Ints | None) -> Matrix:
        blocks: Any = tuple(arrays[name] for name in TYPES)
        return cls(blocks, arrays["kind"], arrays["place"], arrays["has_missing"], key, stored_rows)


class MatrixBuilder:
    """Takes a few columns at a time, so that they are never all held as doubles."""

    def __init__(self, rows: int, most_columns: int, most_bytes: float = np.inf) -> None:
        # Pages that no column reaches are never touched, and so take no memory.
        room = (min(most_columns, most_bytes / np.dtype(own).itemsize / rows) for own in TYPES)
        self._blocks = [np.empty((int(n), rows), own) for n, own in zip(room, TYPES, strict=True)]
        self._counts = [0] * len(TYPES)
        self._columns = [np.zeros((3, 0), np.int64)]

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self._filled())

    def add(self, values: Floats) -> None:
        """(columns, rows)"""
        kind, place = narrowest_types(values), np.empty(len(values), np.int64)
        has_missing = np.isnan(values.min(axis=1))
        for own in set(kind.tolist()):
            chosen, start = kind == own, self._counts[own]
            self._counts[own] += int(chosen.sum())
            place[chosen] = np.arange(start, self._counts[own])
            some = values if chosen.all() else values[chosen]
            if own < 2 and has_missing[chosen].any():
                some = np.nan_to_num(some, nan=np.iinfo(TYPES[own]).min)
            self._blocks[own][start : self._counts[own]] = some
        self._columns.append(np.array([kind, place, has_missing]))

    def build(self) -> Matrix:
        kind, place, has_missing = np.hstack(self._columns)
        blocks: Any = tuple(self._filled())
        for block in blocks:
            block.flags.writeable = False
        return Matrix(blocks, kind, place, has_missing > 0, digest(kind, *blocks))

    def _filled(self) -> list[Array]:
        return [block[:count] for block, count in zip(self._blocks, self._counts, strict=True)]


def narrowest_types(values: Floats) -> Ints:
    """For each of (columns, rows), a position in TYPES."""
    kind = np.full(len(values), len(TYPES) - 1)
    for own, name in enumerate(TYPES[:-1]):
        # A few rows rule out most columns.
        hopeful = (kind > own) & _survives(values[:, :_PROBED_ROWS], name)
        if hopeful.any():
            hopeful[hopeful] = _survives(values if hopeful.all() else values[hopeful], name)
            kind[hopeful] = own
    return kind


def bytes_of(values: Floats) -> int:
    """What (columns, rows) would take in a matrix."""
    sizes = np.array([np.dtype(name).itemsize for name in TYPES])
    return int(sizes[narrowest_types(values)].sum() * values.shape[1])


def _survives(values: Floats, name: str) -> Bools:
    with np.errstate(invalid="ignore", over="ignore"):
        narrow = values.astype(name)
    same = narrow == values
    if narrow.dtype.kind == "i":
        same &= narrow != np.iinfo(name).min
    return np.asarray((same | np.isnan(values)).all(axis=1))


def _cells(block: Array, places: Ints, rows: Any) -> Array:
    """Indexing by two lists takes several times as long as by one."""
    if (np.diff(places) == 1).all():
        return np.asarray(block[places[0] : places[-1] + 1, rows])
    return np.asarray(block[places[:, None] if np.ndim(rows) else places, rows])


def _widened(values: Array) -> Array:
    if values.dtype.kind == "f":
        return values
    return np.where(values == np.iinfo(values.dtype).min, np.nan, values)
