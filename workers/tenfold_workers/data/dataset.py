"""The table as numbers: the features, and one target."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tenfold_workers.arrays import Array, Bools, Floats, Ints
from tenfold_workers.data.matrix import Matrix
from tenfold_workers.data.target import Target
from tenfold_workers.hashing import digest


@dataclass(frozen=True, eq=False)
class FeatureNames:
    """With their numbers of categories. Every target of a table shares them."""

    names: tuple[str, ...]
    levels: Ints

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def digest(self) -> str:
        return digest(repr(self.names), self.levels)


@dataclass(frozen=True, eq=False)
class Dataset:
    x: Matrix
    """(rows, features). A missing value is NaN; a category is its code."""
    features: FeatureNames
    target: Target
    weights: Floats | None
    has_other_targets: bool = False
    """Whether these rows are fitted to other targets too, so that work on `x` is worth keeping."""

    @classmethod
    def of(
        cls,
        x: Floats | Matrix,
        y: Array,
        *,
        weights: Floats | None = None,
        names: tuple[str, ...] = (),
        levels: Ints | None = None,
        classes: tuple[str, ...] = (),
        positive: int = 1,
    ) -> Dataset:
        names = names or tuple(f"x{j}" for j in range(x.shape[1]))
        levels = np.zeros(x.shape[1], np.int64) if levels is None else np.asarray(levels, np.int64)
        return cls(
            Matrix.of(x), FeatureNames(names, levels), Target.of(y, classes, positive), weights
        )

    def with_target(self, target: Target) -> Dataset:
        """The features are neither copied nor hashed again."""
        return replace(self, target=target)

    def take(self, rows: Ints) -> Dataset:
        """Some rows, in ascending order."""
        weights = None if self.weights is None else self.weights[rows]
        target = replace(self.target, y=self.y[rows])
        return Dataset(self.x.take(rows), self.features, target, weights)

    @cached_property
    def digest(self) -> str:
        target = self.target
        return digest(self.x_digest, target.y, repr(target.classes), target.positive)

    @cached_property
    def x_digest(self) -> str:
        """Of all but the target."""
        return digest(self.x.digest, self.features.digest, self.weights)

    @property
    def names(self) -> tuple[str, ...]:
        return self.features.names

    @property
    def positions(self) -> dict[str, int]:
        return self.features.positions

    @property
    def levels(self) -> Ints:
        """Each feature's number of categories; 0 for numbers."""
        return self.features.levels

    @property
    def has_missing(self) -> Bools:
        """Which features may have a missing value."""
        return self.x.has_missing

    @property
    def y(self) -> Floats:
        return self.target.y

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def relative_weights(self) -> Floats | None:
        """With the largest as 1. Only their ratios matter, and their products must stay finite."""
        return None if self.weights is None else self.weights / (self.weights.max() or 1)
