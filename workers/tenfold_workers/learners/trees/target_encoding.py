"""Target encoding: categories are ordered by their mean target, so that trees can cut them.

With many categories and few rows in each, that order would memorise the targets and win every
split. There it is cross-fitted: a training row is encoded by the rows of other folds.
"""

from dataclasses import dataclass

import numpy as np

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.data.memo import NO_MEMO, Memo
from tenfold_workers.data.views import DataView
from tenfold_workers.hashing import generator

_FEW_LEVELS = 8
_ENOUGH_ROWS_PER_LEVEL = 100
_FOLDS = 5
_PRIOR_ROWS = 2.0


@dataclass(frozen=True)
class CategoryOrder:
    places: dict[int, Floats]
    """By column: each code's place, and a last NaN for missing values."""
    training: dict[int, Floats]
    """By column: each training row's place."""

    @classmethod
    def fit(cls, train: DataView, weights: Floats, seed: int) -> CategoryOrder:
        places, training = {}, {}
        for column in np.flatnonzero(train.columns.levels).tolist():
            levels = int(train.columns.levels[column])
            codes = _codes(train.by_column(slice(column, column + 1))[0], levels)
            target = _one_target(train, codes, weights)
            totals = np.bincount(codes, weights * target, levels + 1)
            sizes = np.bincount(codes, weights, levels + 1)
            seen = np.flatnonzero(sizes[:-1])
            if len(seen) <= _most_levels_to_order(len(train)):
                places[column] = np.full(levels + 1, np.nan)
                order = np.argsort(totals[seen] / sizes[seen], kind="stable")
                places[column][seen[order]] = np.arange(len(seen))
                training[column] = places[column][codes]
                continue
            folds = generator(seed, "categories").permutation(len(train)) % _FOLDS
            cells = np.unique(codes * _FOLDS + folds, return_inverse=True)[1]
            other_totals = totals[codes] - np.bincount(cells, weights * target)[cells]
            other_sizes = sizes[codes] - np.bincount(cells, weights)[cells]
            by_others = other_totals / (other_sizes + _PRIOR_ROWS)
            places[column] = np.append((totals / (sizes + _PRIOR_ROWS))[:-1], np.nan)
            training[column] = np.where(codes < levels, by_others, np.nan)
        return cls(places, training)

    def apply(self, x: Floats) -> Floats:
        """For new rows: (rows, columns)."""
        x = np.array(x, order="C") if self.places else np.require(x, requirements=["C", "W"])
        for column, places in self.places.items():
            x[:, column] = places[_codes(x[:, column], len(places) - 1)]
        return x

    def training_columns(self, train: DataView, rows: slice | Ints, part: slice) -> Floats:
        """(columns, rows): a part of the training set that this was fitted on."""
        values = train.take(rows).by_column(part)
        for place, column in enumerate(range(len(train.columns))[part] if self.places else ()):
            if column in self.training:
                values[place] = self.training[column][rows]
        return values

    def new_columns(self, view: DataView, part: slice) -> Floats:
        """The same for other rows."""
        values = view.by_column(part)
        for place, column in enumerate(range(len(view.columns))[part] if self.places else ()):
            if (places := self.places.get(column)) is not None:
                values[place] = places[_codes(values[place], len(places) - 1)]
        return values

    def memo(self, train: DataView) -> Memo:
        """For work on the training columns. With a category among them, the target enters it."""
        return NO_MEMO if self.places else train.memo

    def export(self) -> NamedArrays:
        return {f"places_{column}": places for column, places in self.places.items()}

    @classmethod
    def restore(cls, arrays: NamedArrays) -> CategoryOrder:
        names = [name for name in arrays if name.startswith("places_")]
        return cls({int(name.removeprefix("places_")): arrays[name] for name in names}, {})


def degrees_of_freedom(levels: Ints, rows: int) -> float:
    """Roughly how many degrees of freedom encoding these features costs. A feature with two levels
    costs none.
    """
    return float((np.clip(levels, 2, _most_levels_to_order(rows)) - 2).sum())


def _most_levels_to_order(rows: int) -> float:
    return max(_FEW_LEVELS, rows / _ENOUGH_ROWS_PER_LEVEL)


def _codes(values: Floats, levels: int) -> Ints:
    return np.where(np.isnan(values), levels, values).astype(np.int64)


def _one_target(train: DataView, codes: Ints, weights: Floats) -> Floats:
    """A centred number per row. Classes are projected on the axis along which categories differ
    most (Coppersmith, Hong and Hosking, 1999).
    """
    target = train.y
    if train.n_classes > 2:
        k = train.n_classes
        labels = train.y.astype(np.int64)
        level = np.unique(codes, return_inverse=True)[1]
        table = np.bincount(level * k + labels, weights, (level.max() + 1) * k).reshape(-1, k)
        sizes = table.sum(axis=1, keepdims=True)
        spread = (table / sizes - table.sum(axis=0) / sizes.sum()) * np.sqrt(sizes)
        target = np.linalg.eigh(spread.T @ spread)[1][labels, -1]
    return np.asarray(target - np.average(target, weights=weights))
