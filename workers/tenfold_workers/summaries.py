"""What a fitted model can say about itself. Features and classes are given by position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold_workers.arrays import Array, Bools, Floats, Ints, Nullable
from tenfold_workers.data.records import Record


@dataclass(frozen=True, eq=False)
class Coefficients(Record):
    """An entry for each intercept, and for each coefficient that is not 0."""

    feature: Nullable
    """Masked for an intercept."""
    level: Nullable
    """The category that it indicates. A feature's number of levels stands for a missing value."""
    reference: Nullable
    against_other_levels: Bools
    """Where the reference is all the rare levels that have no column."""
    output: Nullable
    """The class whose log odds it adds to."""
    value: Floats
    standardized: Floats

    @staticmethod
    def concatenate(parts: Sequence[Coefficients]) -> Coefficients:
        def joined(arrays: list[Array]) -> Any:
            masked = isinstance(arrays[0], np.ma.MaskedArray)
            return (np.ma.concatenate if masked else np.concatenate)(arrays)

        names = vars(parts[0])
        return Coefficients(
            **{name: joined([vars(part)[name] for part in parts]) for name in names}
        )


@dataclass(frozen=True, eq=False)
class CoefficientPath(Record):
    """The three arrays have an entry for each of the coefficients."""

    penalty: Floats
    mixture: Floats
    final: Bools
    """Whether it is of the winner."""
    coefficients: Coefficients


@dataclass(frozen=True, eq=False)
class TreeStrength(Record):
    """By candidate: Breiman's (2001) strength and correlation. NaN where they do not apply."""

    strength: Floats
    correlation: Floats
    tree_rmse: Floats


@dataclass(frozen=True, eq=False)
class ErrorCurve(Record):
    trees: Ints
    error: Floats


@dataclass(frozen=True, eq=False)
class Confusion(Record):
    """An entry for each pair of classes that occurs."""

    truth: Ints
    prediction: Ints
    count: Ints

    @classmethod
    def of(cls, truth: Array, prediction: Array, classes: int) -> Confusion:
        counts = np.bincount((truth * classes + prediction).astype(np.int64))
        cells = np.flatnonzero(counts)
        return cls(cells // classes, cells % classes, counts[cells])


@dataclass(frozen=True, eq=False)
class TreeProjection(Record):
    """By tree: its place on a map where trees that predict alike lie close, and its error."""

    x: Floats
    y: Floats
    error: Floats


@dataclass(frozen=True, eq=False)
class OutOfBagDiagnostics(Record):
    strength: TreeStrength
    curve: ErrorCurve
    confusion: Confusion | None
    projection: TreeProjection


@dataclass(frozen=True, eq=False)
class OutOfBagImportance(Record):
    """By group of features: the mean rise in a tree's error, and its standard error over trees."""

    mean: Floats
    se: Floats
