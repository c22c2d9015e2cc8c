"""The rows that one split divides: all of them, or an outer training set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tenfold.splits.columns import SplitColumn
from tenfold.splits.groups import join
from tenfold_workers.arrays import Array, Ints
from tenfold_workers.data.rows import OUTSIDE, Partition, Rows, Split


class GivenSplitter(NamedTuple):
    """With the values that the table has, whose order can decide its splits."""

    splitter: Any
    y: Array
    groups: Array | None


@dataclass(frozen=True, eq=False)
class Structure:
    """What splits must respect. Arrays have an entry for each of the dataset's rows."""

    strata: Array
    """Classes; all 0 for regression."""
    groups: Ints | None
    copies: Ints | None
    time: Ints | None
    columns: Mapping[str, SplitColumn]
    groups_name: str
    """For messages."""
    splitters: Mapping[str, GivenSplitter] = field(default_factory=dict)
    """By section."""


@dataclass(frozen=True, eq=False)
class SplitSource:
    structure: Structure
    parent: Rows
    section: str
    """outer or inner."""
    place: str
    """For messages: which rows these are."""

    @cached_property
    def rows(self) -> Ints:
        return self.parent.indices()

    @cached_property
    def groups(self) -> Ints:
        """Each row's unit, where copies in the table may be parted."""
        return self._joined(self.structure.groups)

    @cached_property
    def units(self) -> Ints:
        return self._joined(self.structure.groups, self.structure.copies)

    def strata(self, stratify: bool) -> Array:
        return self.structure.strata[self.rows] if stratify else np.zeros(len(self.rows), np.int8)

    def partition(self, labels: Array, draws: Ints | None = None) -> Partition:
        """From each row's part, and how many times each row was drawn."""
        size = len(self.structure.strata)
        copies = self.parent.partition.copies
        spread = np.full(size, OUTSIDE, np.min_scalar_type(-int(labels.max()) - 1))
        spread[self.rows] = labels
        if draws is not None:
            counts = np.bincount(self.rows, draws, size)
            copies = counts.astype(np.min_scalar_type(-int(counts.max()) - 1))
        return Partition(spread, copies)

    def _joined(self, *keys: Ints | None) -> Ints:
        if known := [key[self.rows] for key in keys if key is not None]:
            return join(known)
        drawn = self.parent.partition.copies is not None
        return join([self.rows]) if drawn else np.arange(len(self.rows))


def each_part(partition: Partition, count: int) -> list[Split]:
    return [Split(Rows(partition, (i,), others=True), Rows(partition, (i,))) for i in range(count)]


def two_parts(partition: Partition) -> Split:
    return Split(Rows(partition, (0,)), Rows(partition, (1,)))
