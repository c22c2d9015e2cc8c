"""From a dataset's features to a learner's columns: imputation with missing indicators, one-hot
coding and scaling.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints, NamedArrays
from tenfold_workers.data.validation import checked, finite, integers, positive, require, within
from tenfold_workers.data.views import Columns, DataView
from tenfold_workers.hashing import digest
from tenfold_workers.jit.decorators import kernel
from tenfold_workers.onnx_graph import Tensor, with_columns
from tenfold_workers.preprocessing.feature_selection import narrowed
from tenfold_workers.preprocessing.imputation import Imputer
from tenfold_workers.preprocessing.params import PrepParams
from tenfold_workers.preprocessing.scaling import column_blocks, medians, moments, weighted_rows

FEWEST_MISSING, LEAST_SHARE = 5, 0.05
"""A feature gets a missing indicator if this many rows, or this fraction of them, lack it. On
fewer, the indicator would only memorise their targets.
"""


@dataclass(frozen=True, eq=False)
class Encoder:
    """Its arrays have an entry for each column that it makes."""

    columns: Columns
    fill: Floats
    """What stands in for a missing value. NaN leaves it, or in an indicator column marks it with a
    1.
    """
    centre: Floats
    scale: Floats
    imputer: Imputer | None
    """Fills the numbers' missing values before `fill` can."""
    masked_features: tuple[int, ...] = ()
    """Categories whose negative codes, which stand for unseen labels, become missing values."""

    @property
    def columnwise(self) -> bool:
        """Whether each column depends on its own feature alone."""
        return self.imputer is None

    def transform(self, x: Floats) -> Floats:
        """(rows, all the dataset's features) -> (rows, columns), in C order."""
        if self.masked_features:
            x = np.where(np.isin(np.arange(x.shape[1]), self.masked_features) & (x < 0), np.nan, x)
        kept = not self._recodes and len(self.columns) == x.shape[1]
        if kept and (np.isnan(self.fill).all() or not np.isnan(x).any()):
            return x
        return self._encoded(x.take(self.columns.feature, axis=1))

    def apply(self, view: DataView) -> DataView:
        """For rows of the dataset itself."""
        features = self.columns.feature
        if self._recodes or (view.dataset.has_missing[features] & ~np.isnan(self.fill)).any():

            def encoded() -> Floats:
                return self._encoded(narrowed(view, features).by_row())

            values = view.memo.get(encoded, "encoded", self)
            return view.with_values(values, self.columns)
        return view if len(view.columns) == len(features) else narrowed(view, features)

    def to_onnx(self, x: Tensor) -> Tensor:
        values, level = x.columns(self.columns.feature), self.columns.level
        if self.imputer:
            numbers = np.flatnonzero(self.columns.numeric).tolist()
            filled = values.columns(numbers).map_rows(self.imputer.row_to_onnx)
            values = with_columns(values, len(level), numbers, filled)
        missing = values.op("IsNaN")
        values = missing.where(self.fill, values)
        if not self._recodes:
            return values
        one_hot = values.op("Equal", level.astype(float)).cast(np.float64)
        indicators = x.graph.op("Where", np.isnan(self.fill), missing.cast(np.float64), one_hot)
        return x.graph.op("Where", level < 0, (values - self.centre) / self.scale, indicators)

    def export(self) -> NamedArrays:
        arrays = vars(self.columns) | {
            "fill": self.fill,
            "centre": self.centre,
            "scale": self.scale,
        }
        if self.imputer:
            arrays |= {field.name: getattr(self.imputer, field.name) for field in fields(Imputer)}
        return arrays

    @classmethod
    def restore(cls, arrays: NamedArrays) -> Encoder:
        feature = integers(arrays, "feature", None)
        count = len(feature)
        level = integers(arrays, "level", count, start=-1)
        levels = integers(arrays, "levels", count)
        rising = (np.diff(feature) >= 0).all() and (np.diff(feature[level < 0]) > 0).all()
        require(count > 0 and rising, "the columns are out of order")
        columns = Columns(feature, level, levels)
        fill = checked(arrays, "fill", np.float64, count)
        require(not np.isinf(fill).any(), "fill is out of range")
        centre = finite(arrays, "centre", count)
        scale = positive(arrays, "scale", count)
        untouched = (level < 0) & np.isnan(fill) & (centre == 0) & (scale == 1)
        require(untouched[levels > 0].all(), "a category's codes are changed")
        imputer = (
            Imputer.restore(arrays, int(columns.numeric.sum())) if "donors" in arrays else None
        )
        return cls(columns, fill, centre, scale, imputer)

    @property
    def leaves_missing(self) -> bool:
        return bool(np.isnan(self.fill[self.columns.level < 0]).any())

    def validate(self, levels: Ints) -> None:
        """Raises ValueError unless it was made for features with these numbers of categories."""
        columns = self.columns
        require(within(columns.feature, 0, len(levels)), "a column is of no feature")
        own = levels[columns.feature]
        suits = np.where(columns.level < 0, columns.levels == own, columns.level <= own)
        require(suits.all(), "the features have other categories")

    @cached_property
    def digest(self) -> str:
        return digest(*self.export().values())

    @cached_property
    def _recodes(self) -> bool:
        return bool(((self.columns.level >= 0) | (self.centre != 0) | (self.scale != 1)).any())

    def _encoded(self, values: Floats) -> Floats:
        if self.imputer:
            numbers = self.columns.numeric
            values[:, numbers] = self.imputer.impute(values[:, numbers])
        indicators = np.flatnonzero((self.columns.level >= 0) & np.isnan(self.fill))
        missing = np.isnan(values[:, indicators])
        _encode(values, self.columns.level, self.fill, self.centre, self.scale)
        values[:, indicators] = missing
        return values


def fit_encoder(
    train: DataView, prep: PrepParams, *, native: bool, scale: bool, for_new_data: bool
) -> Encoder:
    """`native` keeps codes, and missing values too unless `prep.impute` is set. New data may have
    missing values where the dataset has none.
    """
    train, weights = weighted_rows(train)
    features, levels = train.columns.feature, train.columns.levels
    numeric = levels == 0
    filled = (
        numeric
        & (train.dataset.has_missing[features] | for_new_data)
        & bool(prep.impute or not native)
    )
    fill = np.full(len(features), np.nan)
    centre, deviation = np.zeros((2, len(features)))
    imputer = None
    if prep.impute == "knn" and filled.any():
        imputer = Imputer.of(narrowed(train, features[numeric]).by_row(), weights, prep.scale)
        fill[numeric] = imputer.means
        if scale:
            centre[numeric], deviation[numeric] = moments(imputer.completed.T.copy(), weights)
    else:
        for some, block in column_blocks(train, np.flatnonzero(filled)):
            by_mean = prep.impute == "mean"
            fill[some] = moments(block, weights)[0] if by_mean else medians(block, weights)
        for some, block in column_blocks(train, np.flatnonzero(numeric & scale)):
            if filled[some].any():
                np.copyto(block, fill[some, None], where=np.isnan(block))
            centre[some], deviation[some] = moments(block, weights)
    deviation[deviation == 0] = 1

    source = np.arange(len(features))
    level = np.full(len(features), -1)
    if not (native or numeric.all()):
        source, level = _one_hot(train, weights, prep.max_levels)
        fill = np.where(numeric, fill, levels)
        levels = np.zeros_like(levels)
    fill, centre, deviation = fill[source], centre[source], deviation[source]
    if len(indicated := _often_missing(train, weights, filled)):
        # Each goes right after its number, as a feature's columns are swapped together.
        after = np.searchsorted(source, indicated, side="right")
        source, level = np.insert(source, after, indicated), np.insert(level, after, 0)
        fill = np.insert(fill, after, np.nan)
        centre, deviation = np.insert(centre, after, 0), np.insert(deviation, after, 1)
    columns = Columns(features[source], level, levels[source])
    return Encoder(columns, fill, centre, deviation, imputer)


def _often_missing(train: DataView, weights: Floats, filled: Bools) -> Ints:
    """The filled columns that get a missing indicator."""
    found = np.zeros(len(filled), bool)
    incomplete = np.flatnonzero(filled & train.dataset.has_missing[train.columns.feature])
    for some, block in column_blocks(train, incomplete):
        missing = np.isnan(block)
        count = missing.sum(axis=1)
        share = missing @ weights
        found[some] = ((count >= FEWEST_MISSING) | (share >= LEAST_SHARE)) & (count < len(train))
    return np.flatnonzero(found)


def _one_hot(train: DataView, weights: Floats, max_levels: int) -> tuple[Ints, Ints]:
    """Each new column's source among the view's, and the level that it indicates or -1."""
    levels = train.columns.levels
    numbers = np.flatnonzero(levels == 0)
    sources = [numbers]
    indicated = [np.full(len(numbers), -1)]
    for some, block in column_blocks(train, np.flatnonzero(levels)):
        starts = np.cumsum(levels[some] + 1) - levels[some] - 1
        cells = np.fmin(block, levels[some, None]).astype(np.int64) + starts[:, None]
        totals = np.bincount(cells.ravel(), np.tile(weights, len(some)))
        seen = np.flatnonzero(totals)
        owner = np.searchsorted(starts, seen, side="right") - 1
        commonest_first = seen[np.lexsort((-totals[seen], owner))]
        kept = np.arange(len(seen)) - np.searchsorted(owner, owner) < max_levels
        sources.append(some[owner[kept]])
        indicated.append(commonest_first[kept] - starts[owner[kept]])
    source, level = np.concatenate(sources), np.concatenate(indicated)
    order = np.lexsort((level, source))
    return source[order], level[order]


@kernel
def _encode(values: Floats, level: Ints, fill: Floats, centre: Floats, scale: Floats) -> None:
    for i in range(len(values)):
        for j in range(len(level)):
            value = fill[j] if np.isnan(values[i, j]) else values[i, j]
            number = (value - centre[j]) / scale[j]
            values[i, j] = number if level[j] < 0 else (1.0 if value == level[j] else 0.0)
