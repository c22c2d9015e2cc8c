"""A table made ready for a sweep, with a record of what was decided about it."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from tenfold.tables.cells import from_numpy
from tenfold.tables.columns.features import Features
from tenfold.tables.layout import Layout, Role
from tenfold.tables.parsing.levels import Levels
from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.matrix import Matrix


@dataclass(eq=False)
class Data:
    """Every array has one entry for each of the dataset's rows."""

    dataset: Dataset
    """An engine may replace it with a view of its shared copy, to free this one."""
    layout: Layout
    labels: pa.Array | None
    """The classes, in the dataset's order, with the value and type that they have in the table."""
    row_index: Ints
    """Each row's position among the input's data rows."""
    ids: pa.Array | None
    groups: Ints | None
    copies: Ints | None
    """Equal for copies of one row, which must stay together. None where there are none."""
    time: Ints | None
    """Dense ranks."""
    split_columns: dict[str, pa.Array]
    roles: list[Role]
    notes: list[str]
    """What was decided for the user, and the key that overrides it; rows left out; class counts."""
    warnings: list[str]
    detected: list[str] = field(default_factory=list)
    """The notes that say why the rows are split by groups or time that the plan does not name."""
    doubts: list[str] = field(default_factory=list)
    """Reasons to think that the scores will flatter, about which nothing could be done."""
    carried: dict[str, pa.Array] = field(default_factory=dict)
    """The groups, time and weights columns by name, as the table has them."""
    subgroups: dict[str, Levels] = field(default_factory=dict)
    columns: list[Features] = field(default_factory=list)
    """The features, then columns that the plan leaves out, until leakage has been checked."""
    time_days: Floats | None = None
    """The values of `layout.time`."""
    forced: set[str] = field(default_factory=set)
    """The features that the plan asks for by name."""

    def take(self, rows: Ints) -> Data:
        """Some rows, in ascending order, as if the table had no others."""
        if len(rows) == len(self.row_index):
            return self
        which = from_numpy(rows)

        def dense(codes: Ints | None) -> Ints | None:
            return None if codes is None else np.unique(codes[rows], return_inverse=True)[1]

        return replace(
            self,
            dataset=self.dataset.take(rows),
            row_index=self.row_index[rows],
            ids=None if self.ids is None else self.ids.take(which),
            groups=dense(self.groups),
            copies=dense(self.copies),
            time=dense(self.time),
            split_columns={name: own.take(which) for name, own in self.split_columns.items()},
            carried={name: own.take(which) for name, own in self.carried.items()},
            subgroups={
                name: replace(own, codes=own.codes[rows], rows=own.rows[rows])
                for name, own in self.subgroups.items()
            },
            columns=[features.take(rows) for features in self.columns],
            time_days=None if self.time_days is None else self.time_days[rows],
        )

    def repeat_rows(self, indices: Ints) -> Data:
        """Return a copy with the rows `indices`, which are ascending and include every row.

        Its ids are no longer searched for subjects, as every id now repeats.
        """
        if len(indices) == len(self.row_index):
            return self
        repeated = self.take(indices)
        return replace(
            repeated,
            dataset=replace(repeated.dataset, x=Matrix.of(repeated.dataset.x[:])),
            columns=[replace(features, identifiers={}) for features in repeated.columns[:1]],
        )
