"""Picking rows and columns out of a report's table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.tables.cells import from_numpy, from_strings, to_bools, to_floats, to_ints
from tenfold_workers.arrays import Array, Ints


@dataclass(frozen=True, eq=False)
class Frame:
    """A table whose columns come as NumPy arrays. A null is NaN, -1 or None, by type."""

    table: pa.Table

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> Array:
        column = self.table[name]
        if pa.types.is_floating(column.type):
            return to_floats(column)
        if pa.types.is_integer(column.type):
            return to_ints(column)
        if pa.types.is_boolean(column.type):
            return to_bools(column)
        return np.array(column.to_pylist(), object)

    def where(self, **wanted: str | pa.Scalar | None) -> Frame:
        table = self.table
        for name, value in wanted.items():
            column = table[name]
            value = from_strings([value])[0] if type(value) is str else value
            table = table.filter(column.is_null() if value is None else pc.equal(column, value))
        return Frame(table)

    def take(self, rows: Array) -> Frame:
        """By position, or by a mask."""
        which = from_numpy(rows)
        return Frame(self.table.filter(which) if rows.dtype == bool else self.table.take(which))

    def largest(self, column: str, count: int) -> Frame:
        return self.take(np.argsort(-self[column], kind="stable")[:count])

    def distinct(self, column: str) -> list[Any]:
        """In order of appearance."""
        return list(self.table[column].unique().to_pylist())

    def codes(self, column: str, values: pa.Array) -> Ints:
        """Each row's position in `values`, or -1."""
        return to_ints(pc.index_in(self.table[column], values))
