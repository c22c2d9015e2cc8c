"""Some rows of a dataset, as a learner sees them. Nothing is copied until it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.gather import gather_columns, gather_rows
from tenfold_workers.data.memo import NO_MEMO, Memo
from tenfold_workers.data.rows import Rows
from tenfold_workers.data.target import Target
from tenfold_workers.hashing import digest


@dataclass(frozen=True, eq=False)
class Columns:
    """What each column of a matrix holds."""

    feature: Ints
    """The dataset's feature that it comes from, in ascending order."""
    level: Ints
    """The category that it indicates, or -1. A feature's number of levels indicates a missing
    value, so for a number that is 0.
    """
    levels: Ints
    """Its number of categories, if it holds codes; else 0."""

    @classmethod
    def of(cls, levels: Ints) -> Columns:
        return cls(np.arange(len(levels)), np.full(len(levels), -1), np.array(levels))

    def __len__(self) -> int:
        return len(self.feature)

    @property
    def numeric(self) -> Bools:
        """Which hold numbers, and neither codes nor indicators."""
        return np.asarray((self.level < 0) & (self.levels == 0))

    def of_features(self, features: Sequence[int]) -> Ints:
        """The positions of every column that comes from these features."""
        starts, ends = (self.feature.searchsorted(features, side) for side in ("left", "right"))
        return np.concatenate(list(map(np.arange, starts, ends, strict=True)))


@dataclass(frozen=True, eq=False)
class DataView:
    dataset: Dataset
    rows: Ints
    """Positions in the dataset."""
    columns: Columns
    source: Rows | None = None
    """The same rows by name, while the values are the dataset's own. Work on them can be shared."""
    values: Floats | None = None
    """(rows, columns), once preprocessing has made values of its own."""

    @classmethod
    def of(cls, dataset: Dataset, rows: Rows) -> DataView:
        return cls(dataset, rows.indices(), Columns.of(dataset.levels), rows)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def y(self) -> Floats:
        return self.dataset.y[self.rows]

    @cached_property
    def weights(self) -> Floats | None:
        weights = self.dataset.relative_weights
        return None if weights is None else weights[self.rows]

    @cached_property
    def digest(self) -> str:
        """Of its features and weights, whatever the target."""
        rows = self.source.digest if self.source else self.rows
        return digest(self.dataset.x_digest, rows, self.columns.feature, self.values)

    @property
    def memo(self) -> Memo:
        """For work on its features and weights."""
        return Memo(self.digest) if self.dataset.has_other_targets else NO_MEMO

    @property
    def in_bytes(self) -> Bools:
        """The columns whose every value is missing, or a whole number from -127 to 127."""
        return np.asarray(self.dataset.x.in_bytes[self.columns.feature] & (self.values is None))

    @property
    def target(self) -> Target:
        """The whole dataset's."""
        return self.dataset.target

    @property
    def n_classes(self) -> int:
        return self.dataset.n_classes

    def by_column(self, which: slice | Ints = slice(None)) -> Floats:
        """A new (columns, rows) array, or the part of it with some columns."""
        if self.values is not None:
            return np.array(self.values.T[which], order="C")
        return gather_columns(self.dataset.x, self.rows, self.columns.feature[which])

    def by_row(self, which: slice | Ints = slice(None)) -> Floats:
        """A new (rows, columns) array, or the part of it with some rows."""
        if self.values is not None:
            return np.array(self.values[which], order="C")
        return gather_rows(self.dataset.x, self.rows[which], self.columns.feature)

    def take(self, which: slice | Ints) -> DataView:
        values = None if self.values is None else self.values[which]
        return replace(self, rows=np.array(self.rows[which]), source=None, values=values)

    def with_values(self, values: Floats, columns: Columns) -> DataView:
        return replace(self, values=values, columns=columns, source=None)
