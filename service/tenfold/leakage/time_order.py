"""Finding a date column along which the target is autocorrelated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tenfold.leakage.similarity import RankedColumns
from tenfold.tables.columns import identifiers
from tenfold.tables.columns.features import Features
from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.data.dataset import Dataset

_FEWEST_TIMES = 12
_ENOUGH_IF_ORDERED, _ENOUGH_IF_SHUFFLED = 0.1, 0.5
_IN_ORDER = 0.85
"""The share of the changes, from row to row, that must go the same way."""
_MOST_PAIRS, _MOST_COLUMNS = 20_000, 20


@dataclass(frozen=True, eq=False)
class TimeOrder:
    column: str
    orders_rows: bool
    one_series: bool
    """Whether it never turns back, as it does where one series follows another."""
    has_missing: bool
    autocorrelation: float
    times: Floats


def find_time_order(
    dataset: Dataset, columns: Sequence[Features], groups: Ints | None
) -> TimeOrder | None:
    """Two rows of one group are alike for that reason, and do not count."""
    dates = [
        (feature, features.x[:, j])
        for features in columns
        for j, feature in enumerate(features.kept)
        if feature.kind == "date"
        or (identifiers.is_year_name(feature.name) and identifiers.are_years(features.x[:, j]))
    ]
    found = []
    for feature, times in dates[:_MOST_COLUMNS]:
        if np.isnan(times).mean() > 0.1:
            continue
        changes = np.diff(times[~np.isnan(times)])
        forward = np.mean(changes[changes != 0] > 0) if changes.any() else 0.5
        ordered = bool(max(forward, 1 - forward) >= _IN_ORDER)
        if not ordered and feature.kind != "date":
            continue  # a year of birth or of building is an ordinary feature
        has_missing = bool(np.isnan(times).any())
        autocorrelation = _autocorrelation(dataset, times, groups)
        if autocorrelation >= (_ENOUGH_IF_ORDERED if ordered else _ENOUGH_IF_SHUFFLED):
            one_series = forward in (0, 1)
            found.append(
                TimeOrder(feature.name, ordered, one_series, has_missing, autocorrelation, times)
            )
    return max(found, key=lambda order: (order.orders_rows, order.autocorrelation), default=None)


def _autocorrelation(dataset: Dataset, times: Floats, groups: Ints | None) -> float:
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    rows_per_time = np.unique(times[order], return_counts=True)[1]
    if len(rows_per_time) < _FEWEST_TIMES:
        return 0.0
    found = []
    # Where several series share their dates, a row's successor is a whole date further on.
    for lag in {1, int(np.median(rows_per_time))}:
        step = len(order) // _MOST_PAIRS + 1
        first, second = order[:-lag:step], order[lag::step]
        if groups is not None:
            apart = groups[first] != groups[second]
            first, second = first[apart], second[apart]
        if len(first):
            target = RankedColumns.of_target(dataset, np.concatenate([first, second]))
            places = np.arange(len(first))
            found.append(target.similarity((places, places + len(first))))
    return max(found, default=0.0)
