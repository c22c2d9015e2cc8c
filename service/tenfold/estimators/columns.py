"""Categories as codes and times as seconds, for estimators that take the columns as given."""

import datetime
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.plan.objects import is_array
from tenfold.tables import cells
from tenfold.tables.readers.arrays import features_table
from tenfold_workers.arrays import Floats

type Categories = dict[int, list[Any]]
"""By a column's position: the values that it had in training."""
type TimeKinds = dict[int, Literal["dates", "durations", "times of day"]]
"""By column index, for the columns that have a temporal type."""

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def find_categories(X: Any) -> Categories:
    if is_array(X) or not hasattr(X, "columns"):
        return {}
    return {
        position: sorted(pc.drop_null(_decoded(column).unique()).to_pylist())
        for position, column in enumerate(features_table(X).columns)
        if pa.types.is_dictionary(column.type) or _holds_text(column.type)
    }


def find_time_kinds(X: Any, categories: Categories) -> TimeKinds:
    """Return the kind of each temporal column of `X` that is not in `categories`."""
    if not _may_hold_times(X):
        return {}
    kinds: TimeKinds = {}
    for index, column in enumerate(_read_columns(X)):
        value_type = _decoded(column).type
        if index in categories:
            continue
        if cells.is_date(value_type):
            kinds[index] = "dates"
        elif pa.types.is_duration(value_type):
            kinds[index] = "durations"
        elif pa.types.is_time(value_type):
            kinds[index] = "times of day"
    return kinds


def check_time_kinds(X: Any, kinds: TimeKinds, fitted_kinds: TimeKinds) -> None:
    """Raise ValueError if a column of `X` with any values has another kind than it had in `fit`."""
    for index in sorted(kinds.keys() | fitted_kinds.keys()):
        kind, fitted_kind = kinds.get(index), fitted_kinds.get(index)
        if kind == fitted_kind:
            continue
        column = _read_columns(X)[index]
        if column.null_count < len(column):
            raise ValueError(
                f"Column {index} of X has type {column.type}, but held {fitted_kind or 'numbers'} "
                "in fit. Convert it to the type that it had then."
            )


def encode_columns(X: Any, categories: Categories) -> Floats:
    """Return `X` with shape (rows, columns). A category that `fit` did not see is NaN."""
    matrix = []
    for index, column in enumerate(map(_decoded, _read_columns(X))):
        if column.null_count == len(column) or categories.get(index) == []:
            matrix.append(np.full(len(column), np.nan))
        elif index in categories:
            matrix.append(_encode_categories(column, categories[index]))
        elif pa.types.is_temporal(column.type):
            matrix.append(_convert_to_seconds(column))
        else:
            matrix.append(cells.to_floats(column))
    return np.array(matrix).T


def _may_hold_times(X: Any) -> bool:
    """Return False where that is quick to see, so that numeric input is not converted to Arrow."""
    if is_array(X):
        array = np.asarray(X)
        value_types = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
        return array.ndim == 2 and any(issubclass(one, _TIME_TYPES) for one in value_types)
    if not hasattr(X, "columns"):
        return False
    return not hasattr(X, "iloc") or any(dtype.kind not in "biuf" for dtype in X.dtypes)


def _read_columns(X: Any) -> list[cells.Column]:
    if is_array(X) and (array := np.asarray(X)).dtype.kind in "Mm":
        # Arrow has no unit coarser than a second.
        X = array.astype(np.promote_types(array.dtype, f"{array.dtype.kind}8[s]"))
    return list(features_table(X).columns)


def _encode_categories(column: cells.Column, categories: list[Any]) -> Floats:
    category_values = pa.array(categories)
    if pa.types.is_integer(column.type) and cells.is_number(category_values.type):
        # A narrow integer type cannot represent every category.
        column = column.cast(category_values.type, safe=False)
    return cells.to_floats(pc.index_in(column, category_values.cast(column.type)))


def _convert_to_seconds(column: cells.Column) -> Floats:
    """Return seconds since 1970 in UTC, since midnight, or in total: the same in every unit."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    elif pa.types.is_time(column.type):
        column = column.cast(pa.time64("ns"))
    ticks_per_second = _TICKS_PER_SECOND[column.type.unit]
    seconds, remainder = np.divmod(cells.to_ints(column), ticks_per_second)
    is_missing = cells.to_bools(column.is_null())
    return np.where(is_missing, np.nan, seconds + remainder / ticks_per_second)


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_dictionary(column.type) and _holds_text(kind):
        column = column.cast(pa.dictionary(pa.int32(), pa.large_string()))
    return column.cast(pa.large_string() if _holds_text(kind) else kind)


def _holds_text(kind: pa.DataType) -> bool:
    return cells.is_text(kind) or bool(pa.types.is_string_view(kind))
