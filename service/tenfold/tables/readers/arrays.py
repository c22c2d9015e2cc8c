"""scikit-learn's X, y and groups as one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.plan.objects import is_array
from tenfold.tables.readers.frames import as_arrow
from tenfold.tables.readers.source import Y_METADATA


def features_table(x: Any, names: Sequence[str] | None = None) -> pa.Table:
    """The columns of an array get these names, or else x0, x1 and so on. An index is no column."""
    if not is_array(x):
        return as_arrow(x.reset_index(drop=True) if hasattr(x, "iloc") else x)
    if hasattr(x, "tocsr"):
        raise InputError("X is sparse, which is not supported. Pass X.toarray().")
    array = np.asarray(x, object if isinstance(x, list) else None)
    if array.ndim != 2:
        raise InputError(f"X must have rows and columns, and its shape is {array.shape}.")
    names = names or [f"x{j}" for j in range(array.shape[1])]
    if len(names) != array.shape[1]:
        raise InputError(f"X has {array.shape[1]} columns, and the model expects {len(names)}.")
    return pa.table([_column(values, "X") for values in array.T], list(names))


def with_column(table: pa.Table, values: Any, role: str, name: str | None) -> tuple[pa.Table, str]:
    """Also gives the new column's name, which by default is its own or else its role."""
    column = _column(values, role)
    if len(column) != len(table):
        raise InputError(f"X has {len(table):,} rows, and {role} has {len(column):,}.")
    own = getattr(values, "name", None)
    if name is None:
        name = own if own and isinstance(own, str) else role
        while name in table.column_names:
            name += "_"
    elif name in table.column_names:
        raise InputError(f"X already has a column {name!r}, so {role} cannot take that name.")
    field = pa.field(name, column.type, metadata=Y_METADATA if role == "y" else None)
    return table.append_column(field, column), name


def with_targets(table: pa.Table, y: Any) -> tuple[pa.Table, list[str]]:
    """An array's columns are named y0, y1 and so on."""
    targets = features_table(y, [f"y{j}" for j in range(np.shape(y)[1])])
    if len(targets) != len(table):
        raise InputError(f"X has {len(table):,} rows, and y has {len(targets):,}.")
    if both := set(table.column_names) & set(targets.column_names):
        raise InputError(f"X and y both have a column {min(both)!r}. Rename one of them.")
    schema = pa.schema([*table.schema, *(f.with_metadata(Y_METADATA) for f in targets.schema)])
    return pa.table(table.columns + targets.columns, schema=schema), targets.column_names


def _column(values: Any, role: str) -> pa.Array:
    if hasattr(values, "iloc") and values.ndim == 1:
        return as_arrow(values.reset_index(drop=True).to_frame()).column(0)
    if (array := np.asarray(values)).ndim != 1:
        raise InputError(f"{role} must be one column, and its shape is {array.shape}.")
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        # NumPy converts a NaN in a list of strings to the string "nan".
        return pa.array(array, mask=np.array([value != value for value in values]))
    try:
        return pa.array(array, from_pandas=True)
    except pa.ArrowException as error:
        raise InputError(f"{role} cannot be made into a column: {error}") from None
