"""Sets of rows, named by the parts of a partition so that a task stays small."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tenfold_workers.arrays import Array, Ints
from tenfold_workers.hashing import digest

OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Partition:
    labels: Array
    """Each of the dataset's rows' part, from 0, or OUTSIDE. The smallest signed type that fits."""
    copies: Array | None = None
    """How many times each row counts, after a bootstrap draw."""

    @cached_property
    def digest(self) -> str:
        return digest(self.labels, self.copies)

    @cached_property
    def sizes(self) -> Ints:
        inside = self.labels != OUTSIDE
        copies = None if self.copies is None else self.copies[inside]
        return np.bincount(self.labels[inside], copies).astype(np.int64)

    @cached_property
    def size(self) -> int:
        return int(self.sizes.sum())


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows in some parts of a partition or, with `others`, in all of its other parts."""

    partition: Partition
    parts: tuple[int, ...]
    others: bool = False

    @cached_property
    def digest(self) -> str:
        return digest(self.partition.digest, repr(sorted(self.parts)), self.others)

    @cached_property
    def size(self) -> int:
        named = sum(self.partition.sizes.item(part) for part in self.parts)
        return self.partition.size - named if self.others else named

    def indices(self) -> Ints:
        """In ascending order, with copies repeated."""
        labels, copies = self.partition.labels, self.partition.copies
        chosen = labels != OUTSIDE if self.others else np.zeros(len(labels), bool)
        for part in self.parts:
            chosen ^= labels == part
        [rows] = chosen.nonzero()
        return rows if copies is None else np.repeat(rows, copies[rows])

    def each_part(self) -> list[int]:
        """Those that it is made of."""
        return [p for p in range(len(self.partition.sizes)) if (p in self.parts) != self.others]


@dataclass(frozen=True, eq=False)
class Split:
    train: Rows
    test: Rows


def all_rows(count: int) -> Rows:
    return Rows(Partition(np.zeros(count, np.int8)), (0,))
