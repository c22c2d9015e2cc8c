"""KNN imputation: the mean of the nearest training rows that have the value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints, NamedArrays
from tenfold_workers.data.validation import checked, finite, positive, require
from tenfold_workers.jit.decorators import kernel
from tenfold_workers.jit.threads import chunks
from tenfold_workers.nearest import TIE, nearest, onnx_shares
from tenfold_workers.onnx_graph import Tensor
from tenfold_workers.preprocessing.scaling import moments

_DONORS = 5
_FAR = 1e100
_SIGNIFICANT_DIGITS = 12
"""Of a column's range, that an imputed value keeps."""
_UNRELATED = 1e300
"""The distance between rows that have no column in common."""


@dataclass(frozen=True, eq=False)
class Imputer:
    donors: Floats
    """(rows, columns): the training set's numbers."""
    weights: Floats
    means: Floats
    """For a missing value that no donor can fill."""
    units: Floats
    """What distances are measured in."""
    rounding_factors: Floats
    """Imputed values are rounded to multiples of the reciprocals of these; 0 leaves them.

    Equal means then have equal bits whatever the order of summation, here and in ONNX, so no tree
    splits between them.
    """

    @classmethod
    def of(cls, donors: Floats, weights: Floats, scale: bool) -> Imputer:
        means, units = moments(np.ascontiguousarray(donors.T), weights)
        if not scale:
            units[:] = units.max()
        return cls(
            donors, weights, means, np.where(units > 0, units, 1), _choose_rounding_factors(donors)
        )

    @classmethod
    def restore(cls, arrays: NamedArrays, columns: int) -> Imputer:
        donors = checked(arrays, "donors", np.float64, None, columns)
        require(donors.size > 0 and not np.isinf(donors).any(), "donors is out of range")
        weights = finite(arrays, "weights", len(donors), least=0)
        means = finite(arrays, "means", columns)
        units = positive(arrays, "units", columns)
        rounding_factors = np.zeros(columns)  # Releases up to 0.2.0 fitted on unrounded values.
        if "rounding_factors" in arrays:
            rounding_factors = finite(arrays, "rounding_factors", columns, least=0)
        return cls(donors, weights, means, units, rounding_factors)

    def impute(self, x: Floats) -> Floats:
        own = np.array_equal(x, self.donors, equal_nan=True)
        return self.completed if own else self._filled(x)

    def row_to_onnx(self, row: Tensor) -> Tensor:
        known = ~np.isnan(self.donors)
        point = (row - self.means) / self.units
        difference = point.op("Sub", self._points(self.donors))
        shared = difference.op("IsNaN").op("Not").cast(np.float64).sum(keepdims=False)
        squares = (difference * difference).fill_missing(0.0).sum(keepdims=False)
        distance = (shared > 0.0).where(squares / shared, _UNRELATED)
        by_column = row.graph.op("Where", known.T, distance, _UNRELATED)
        shares = onnx_shares(by_column, min(_DONORS, len(self.donors)))
        weights = (by_column < _UNRELATED).where(shares * self.weights, 0.0)
        total = (weights * np.nan_to_num(self.donors - self.means).T).sum(keepdims=False)
        imputed = (total / weights.sum(keepdims=False)).fill_missing(0.0) + self.means
        rounded = (imputed * self.rounding_factors).op("Round") / self.rounding_factors
        return row.fill_missing(rounded.fill_missing(imputed))

    @cached_property
    def completed(self) -> Floats:
        """The donors without missing values, which both scaling and the learner need."""
        return self._filled(self.donors)

    @cached_property
    def _by_column(self) -> Floats:
        return np.ascontiguousarray(self._points(self.donors).T)

    def _points(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(((x - self.means) / self.units).clip(-_FAR, _FAR))

    def _filled(self, x: Floats) -> Floats:
        out = np.array(x, order="C")
        rows = len(self.donors)
        receivers = np.flatnonzero(np.isnan(out).any(axis=1))
        for some in chunks(len(receivers), max(4, 2**18 // rows)):
            waiting = receivers[some]
            k = 3 * _DONORS
            distances = _distances(self._points(out[waiting]), self._by_column)
            while len(waiting):  # look further only for rows whose neighbours lacked a value
                found = nearest(distances, min(k, rows))
                short = _donate(out, waiting, *found, self.donors, self.weights, self.means)
                waiting = waiting[short]
                distances = distances[short]
                k = 8 * k
        missing_rows, columns = np.nonzero(np.isnan(x) & (self.rounding_factors > 0))
        factors = self.rounding_factors[columns]
        out[missing_rows, columns] = np.rint(out[missing_rows, columns] * factors) / factors
        return out


def _choose_rounding_factors(donors: Floats) -> Floats:
    """Return a power of ten for each column, or 0 where its range is zero or too small to scale."""
    half_ranges = np.fmax.reduce(donors) / 2 - np.fmin.reduce(donors) / 2
    with np.errstate(all="ignore"):
        factors = 10.0 ** (_SIGNIFICANT_DIGITS - np.ceil(np.log10(half_ranges)))
    return np.where(np.isfinite(factors), factors, 0.0)


@kernel
def _distances(points: Floats, by_column: Floats) -> Floats:
    """(points, donors): the mean squared difference over the columns that both have."""
    rows = by_column.shape[1]
    out, shared = np.zeros((len(points), rows)), np.zeros(512)
    for first in range(0, rows, 512):  # a tile of donors stays in cache for every point
        for point in range(len(points)):
            totals = out[point, first : first + 512]
            for j in range(len(by_column)):
                at = points[point, j]
                column = by_column[j, first : first + 512]
                if not np.isnan(at):
                    for i in range(len(totals)):
                        difference = column[i] - at
                        totals[i] += 0.0 if np.isnan(difference) else difference * difference
                        shared[i] += 0.0 if np.isnan(difference) else 1.0
            for i in range(len(totals)):
                totals[i] = totals[i] / shared[i] if shared[i] > 0 else _UNRELATED
                shared[i] = 0
    return out


@kernel
def _donate(
    out: Floats,
    receivers: Ints,
    starts: Ints,
    rows: Ints,
    distances: Floats,
    donors: Floats,
    weights: Floats,
    means: Floats,
) -> Bools:
    """Fills what the listed neighbours can, and says which receivers need more of them.

    Donors that tie for the last places share them, so that the order of rows does not matter.
    """
    short = np.zeros(len(receivers), np.bool_)
    for query in range(len(receivers)):
        for j in range(out.shape[1]):
            if not np.isnan(out[receivers[query], j]):
                continue
            entry, end = starts[query], starts[query + 1]
            places = float(_DONORS)
            total = 0.0
            weight = 0.0
            while places > 0 and entry < end and distances[entry] < _UNRELATED:
                reach = distances[entry] * (1 + TIE)
                tied = 0.0
                tied_total = 0.0
                tied_weight = 0.0
                while entry < end and distances[entry] <= reach:
                    if not np.isnan(donors[rows[entry], j]):
                        tied += 1
                        tied_total += weights[rows[entry]] * (donors[rows[entry], j] - means[j])
                        tied_weight += weights[rows[entry]]
                    entry += 1
                share = places / max(tied, places)
                total = total + share * tied_total
                weight = weight + share * tied_weight
                places -= tied
            if places > 0 and entry == end and end - starts[query] < len(donors):
                short[query] = True
            else:
                out[receivers[query], j] = means[j] + (total / weight if weight > 0 else 0.0)
    return short
