"""A forest's prediction intervals: quantiles of the targets in a row's leaves (Meinshausen, 2006),
conformalized on out-of-bag rows (Romano, Patterson and Candes, 2019).
"""

from dataclasses import dataclass, replace

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints, NamedArrays
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.validation import finite, require
from tenfold_workers.hashing import generator
from tenfold_workers.jit.threads import chunks
from tenfold_workers.learners.trees.bagged_trees import BaggedTrees
from tenfold_workers.learners.trees.model import Choice, TreeModel
from tenfold_workers.postprocessing.intervals import (
    PredictionInterval,
    bounded,
    conformal_quantile,
    floor_of,
    restore_floor,
)

FEWEST_TREES, _MOST_TREES = 50, 500
CALIBRATION_ROWS = 5000


@dataclass(frozen=True)
class QuantileInterval(PredictionInterval):
    forest: TreeModel
    targets: Floats
    """By node: the target of one of its rows, taken at random."""
    level: float
    floor: float

    @classmethod
    def fit(cls, forest: BaggedTrees, level: float) -> QuantileInterval:
        train = forest.data.train
        choice = forest.choices[0].at_most(_MOST_TREES)
        drawn = forest.in_bag(choice.trees, np.arange(len(train)))
        raw = cls(
            0.0,
            forest,
            train.y[_one_row_of_each_leaf(forest, choice, drawn)],
            level,
            floor_of(train.y),
        )
        rows = forest.some_rows(CALIBRATION_ROWS)
        rows = rows[~drawn[:, rows].all(axis=0)]
        draws = np.where(drawn[:, rows], np.nan, raw._draws(forest.data.training_rows(rows)))
        low, high = _quantiles(draws, level)
        misses = np.maximum(low - train.y[rows], train.y[rows] - high)
        return replace(raw, margin=conformal_quantile(misses, level))

    @classmethod
    def restore(cls, arrays: NamedArrays, forest: TreeModel) -> QuantileInterval:
        targets = finite(arrays, "targets", len(forest.trees.nodes))
        level = finite(arrays, "level").item()
        require(0 < level < 1, "level is out of range")
        return cls(float(arrays["margin"]), forest, targets, level, restore_floor(arrays))

    def apply(self, prediction: Prediction, x: Floats, encoded: Floats) -> Prediction:
        x = self.forest.order.apply(encoded)
        parts = [_quantiles(self._draws(x[part]), self.level) for part in chunks(len(x), 4096)]
        low, high = np.concatenate(parts, axis=1)
        return bounded(prediction, low - self.margin, high + self.margin, self.floor)

    def export(self) -> NamedArrays:
        numbers = {"level": np.array(self.level), "floor": np.array(self.floor)}
        return super().export() | numbers | {"targets": self.targets}

    def _draws(self, x: Floats) -> Floats:
        return self.targets[self.forest.leaves(x, self.forest.choices[0].at_most(_MOST_TREES))]


def _one_row_of_each_leaf(forest: BaggedTrees, choice: Choice, drawn: Bools) -> Ints:
    """Each row gets a random key above its own number, and a leaf keeps its largest."""
    keys = np.zeros(len(forest.trees.nodes), np.int64)
    random = generator(forest.bagging.seed)
    for part in chunks(drawn.shape[1], 8192):
        leaves = forest.leaves(forest.data.training_rows(part), choice)[drawn[:, part]]
        rows = np.nonzero(drawn[:, part])[1] + part.start
        np.maximum.at(keys, leaves, random.integers(2**30, size=len(rows)) << 32 | rows)
    return keys & 0xFFFFFFFF


def _quantiles(draws: Floats, level: float) -> Floats:
    """(2, rows), from (trees, rows) with NaN for no draw.

    Hazen's positions move little with the number of draws, and a row has fewer out of bag.
    """
    ordered = np.sort(draws, axis=0)
    count = (~np.isnan(draws)).sum(axis=0)
    place = np.clip(np.outer([1 - level, 1 + level], count) / 2 - 0.5, 0, count - 1)
    below, above = (
        np.take_along_axis(ordered, side(place).astype(np.int64), 0) for side in (np.floor, np.ceil)
    )
    return np.asarray(below + (above - below) * (place % 1))
