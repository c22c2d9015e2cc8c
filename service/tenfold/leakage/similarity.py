"""How much more alike some pairs of rows are than others.

For pairs from one group this is the intraclass correlation, and for neighbours in time the
autocorrelation. Numbers are compared by rank, and categories by agreement, as in Cohen's kappa.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.data.dataset import Dataset

type Pairs = tuple[Ints, Ints]

_STANDARD_ERRORS = 3.5
"""A similarity nearer to 0 than this is taken for chance."""
_LEAST_DISSIMILARITY = 0.4
"""To be more alike than pairs that are nearly equal already means little."""


@dataclass(frozen=True, eq=False)
class RankedColumns:
    ranks: Floats
    """(columns, rows). A missing value is the highest value."""
    categorical: Bools
    typical: Floats
    """Each column's mean dissimilarity between two rows taken at random."""

    @classmethod
    def of(cls, values: Floats, categorical: Bools) -> RankedColumns:
        """From (columns, rows)."""
        ranks, typical = np.empty(values.shape), np.empty(len(values))
        rows = values.shape[1]
        for j, column in enumerate(values):
            _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
            ranks[j] = (np.cumsum(counts) - counts / 2)[codes]
            spread = 1 - ((counts / rows) ** 2).sum() if categorical[j] else 2 * ranks[j].var()
            typical[j] = spread * rows / max(rows - 1, 1)
        return cls(ranks, categorical, typical)

    @classmethod
    def of_target(cls, dataset: Dataset, rows: Ints) -> RankedColumns:
        return cls.of(dataset.y[None, rows], np.array([bool(dataset.classes)]))

    def residuals(self, predictors: RankedColumns) -> RankedColumns:
        """What a linear function of other columns' ranks leaves of these."""
        x = predictors.ranks - predictors.ranks.mean(axis=1, keepdims=True)
        slopes = np.linalg.lstsq(x @ x.T, x @ self.ranks.T)[0]
        left = (self.ranks - slopes.T @ x).round(6)
        return RankedColumns.of(left, np.zeros(len(left), bool))

    def similarity(
        self, pairs: Pairs, compared_with: Pairs | None = None, among: Bools | None = None
    ) -> float:
        """The mean over columns: 1 for equal rows, and 0 where it could be chance.

        Pairs are compared with random ones, unless others are given.
        """
        counted = self.typical > 0 if among is None else (self.typical > 0) & among
        if not counted.any() or not len(pairs[0]):
            return 0.0
        others = 1.0 if compared_with is None else self._dissimilarity(compared_with, counted)
        excess = (others - self._dissimilarity(pairs, counted)) / max(others, _LEAST_DISSIMILARITY)
        return excess if excess * np.sqrt(len(pairs[0])) > _STANDARD_ERRORS else 0.0

    def _dissimilarity(self, pairs: Pairs, counted: Bools) -> float:
        differences = self.ranks[:, pairs[0]] - self.ranks[:, pairs[1]]
        each = np.where(self.categorical[:, None], differences != 0, differences**2).mean(axis=1)
        return float((each[counted] / self.typical[counted]).mean())


@lru_cache(maxsize=1)
def sample_with_pairs(n_rows: int) -> Ints:
    """Rows in random order. If every row has a partner, hundreds of pairs are among them."""
    size = min(n_rows, max(3000, int(40 * np.sqrt(n_rows))))
    rows = np.random.default_rng(0).choice(n_rows, size, replace=False)
    rows.flags.writeable = False
    return rows


def spread_out(positions: Ints, most: int) -> Ints:
    """At most so many of these, evenly spaced."""
    return positions[:: -(-len(positions) // most) or 1]
