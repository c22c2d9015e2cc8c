"""Tables that a program passes: pandas, Polars, or anything else that speaks Arrow."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from tenfold.errors import InputError


def as_arrow(frame: Any) -> pa.Table:
    """The frame's columns, under names that are text. A named pandas index is a column too."""
    if isinstance(frame, pa.Table):
        return frame
    try:
        if hasattr(frame, "iloc") and hasattr(frame, "columns"):
            return _from_pandas(frame)
        if isinstance(frame, Mapping):
            return pa.table({str(name): values for name, values in frame.items()})
        if hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "__arrow_c_array__"):
            return pa.table(frame)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"The data cannot be made into a table: {error}") from None
    raise InputError(
        f"The data is a {type(frame).__name__}. Pass a pandas, Polars or Arrow table, or a dict of"
        " columns. An array needs y too."
    )


def _from_pandas(frame: Any) -> pa.Table:
    index = [
        (name, frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    names, columns = [], []
    for name, series in (*index, *frame.items()):
        names.append(
            "_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        )
        columns.append(_from_series(series))
    return pa.Table.from_arrays(columns, names)


def _from_series(series: Any) -> pa.Array:
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    if not str(series.dtype).startswith(("period", "interval")):
        try:
            values = pa.array(series, from_pandas=True)
            if not isinstance(getattr(values.type, "value_type", None), pa.BaseExtensionType):
                return values
        except pa.ArrowException, OverflowError, TypeError:
            pass
    # Objects of mixed or unusual types are read as a file's text would be.
    return pa.array([str(value) for value in series], pa.string(), mask=series.isna().to_numpy())
