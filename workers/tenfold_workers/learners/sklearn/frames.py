"""The dataset's numbers as the columns that a program gave, for its own estimator."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.base import UnseenLabels


class OriginalColumn(TypedDict):
    """A plain dict, as saved models hold it."""

    name: Any
    kind: Literal["number", "category", "date", "constant"]
    feature: int | None
    values: Any
    """A pandas or NumPy array of the column's own type: a value for each code, or else just one."""
    has_unseen_labels: NotRequired[bool]


def as_given(x: Floats, features: Ints, columns: Sequence[OriginalColumn], as_array: bool) -> Any:
    """`features` says which of the dataset's each column of `x` is, or has -1."""
    places = {feature: place for place, feature in enumerate(features.tolist())}
    restored = {
        own["name"]: _restored(own, x[:, places.get(own["feature"], 0)])
        for own in columns
        if own["feature"] is None or own["feature"] in places
    }
    if as_array:
        return np.column_stack(list(restored.values()))
    import pandas as pd

    # Without its dtype, pandas would turn a column of objects into one of strings.
    series = {name: pd.Series(own, dtype=own.dtype, copy=False) for name, own in restored.items()}
    return pd.DataFrame(series, copy=False)


def add_unseen_labels(column: OriginalColumn, labels: UnseenLabels) -> OriginalColumn:
    """Return `column` with the values of the negative codes of `labels` at the end of its own.

    Only a column of strings can hold the labels. In a categorical or numeric one they are missing.
    """
    if (feature := column["feature"]) is None or feature not in labels:
        return column
    import pandas as pd

    known = pd.Series(column["values"], dtype=column["values"].dtype)
    unseen = pd.Series(labels[feature][::-1], dtype=object)
    if known.dtype == "category" or pd.api.types.infer_dtype(known) != "string":
        return column
    values = pd.concat([known, unseen.astype(known.dtype)]).values
    return {**column, "values": values, "has_unseen_labels": True}


def _restored(column: OriginalColumn, numbers: Floats) -> Any:
    values, kind = column["values"], column["kind"]
    if kind == "constant":
        return values.repeat(len(numbers))
    if kind == "category":
        from pandas.api.extensions import take

        if column.get("has_unseen_labels"):
            numbers = numbers % len(values)
        return take(values, np.fmax(numbers, -1).astype(np.int64), allow_fill=True)
    if kind == "date":
        return np.round(numbers * 86_400_000).astype("datetime64[ms]").astype("datetime64[ns]")
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            narrowed = numbers.astype(values.dtype)
        if np.array_equal(narrowed, numbers, equal_nan=True):
            return narrowed
    return numbers.copy()
