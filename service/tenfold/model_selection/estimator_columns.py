"""The columns that a program's own estimator receives, with their names, types and positions."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.extras import import_extra
from tenfold.plan.objects import GivenEstimator, Objects
from tenfold.tables.columns import identifiers
from tenfold.tables.columns.roles import NAMED_IN_DROP, NOT_IN_FEATURES
from tenfold.tables.data import Data
from tenfold.tables.layout import Role
from tenfold.text import in_plan, quoted
from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.pickled import LIBRARIES

_CONSTANT_REASONS = (identifiers.EMPTY, identifiers.ONE_LABEL)
_PLACEHOLDER = np.ones(1)
"""The value of a column that only preserves the others' positions. It has a finite logarithm."""


def describe_columns(
    estimator: GivenEstimator, objects: Objects, data: Data, table: pa.Table | None
) -> list[dict[str, Any]]:
    """Return the fields of `learners.sklearn.frames.OriginalColumn`, in the table's order.

    A column that is not a feature is omitted. If the estimator could notice that, and the plan did
    not ask for it, the column is passed as a constant.
    """
    parts = list(_iterate_parts([estimator.estimator, *estimator.values.values()]))
    implicit_roles = _find_implicitly_removed(data, objects.frame)
    _refuse_selected_columns(parts, implicit_roles)
    needs_placeholders = any(_may_address_removed_column(part, implicit_roles) for part in parts)
    originals = _read_originals(objects, data, table)
    columns = []
    for position, role in enumerate(data.roles):
        name, values = (role.column, None) if originals is None else originals[position]
        kind, feature = "constant", data.dataset.positions.get(role.column)
        if feature is not None:
            kind, values = data.layout.features[feature].kind, _select_values(data, feature, values)
        elif role.reason in _CONSTANT_REASONS and values is not None:
            values = values[data.row_index[:1]]
        elif needs_placeholders and role.column in implicit_roles:
            values = _PLACEHOLDER
        elif objects.is_array and role.role == "left out":
            raise InputError(
                f"Column {role.column} of X is left out as {role.reason}, which would shift "
                "the others. Remove it from X, or pass a frame."
            )
        else:
            continue
        columns.append({"name": name, "kind": kind, "feature": feature, "values": values})
    return columns


def _find_implicitly_removed(data: Data, frame: Any) -> dict[str, Role]:
    """Return, by name, the columns that are not features although an estimator may expect them.

    These are the ones that tenfold left out or detected and, if `frame` is an X without the
    target, also its id, groups, time, weights and split columns.
    """
    frame_names = set(map(str, getattr(frame, "column_names", getattr(frame, "columns", ()))))
    is_x = bool(frame_names) and data.layout.target not in frame_names
    return {
        role.column: role
        for role in data.roles
        if role.column not in data.dataset.positions
        and role.reason not in (NAMED_IN_DROP, NOT_IN_FEATURES)
        and (is_x or role.role == "left out" or role.reason == "detected")
        and (role.column in frame_names or frame is None)
    }


def _iterate_parts(value: Any) -> Iterator[Any]:
    """Yield `value` and, at any depth, its elements or its parameters' values."""
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, Mapping | list | tuple | set):
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from _iterate_parts(child)


def _may_address_removed_column(part: Any, removed: Mapping[str, Role]) -> bool:
    """Return whether `part` could be column positions, a removed name, or a program's own code."""
    if isinstance(part, str):
        return part in removed
    if isinstance(part, list | tuple | set | range | np.ndarray):
        return any(isinstance(element, int | np.integer | np.bool_) for element in part)
    if callable(part) or hasattr(part, "get_params"):
        package = getattr(part, "__module__", "numpy").partition(".")[0]
        return package not in LIBRARIES and package != "builtins"
    return isinstance(part, slice)


def _refuse_selected_columns(parts: list[Any], removed: Mapping[str, Role]) -> None:
    """Raise InputError if a `ColumnTransformer` uses a column that was left out, by its name."""
    from sklearn.compose import ColumnTransformer

    selections = (
        selection
        for part in parts
        if isinstance(part, ColumnTransformer)
        for _, transformer, selection in part.transformers
        if transformer != "drop"
    )
    for name in _iterate_parts(list(selections)):
        role = removed.get(name) if isinstance(name, str) else None
        if role and role.role == "left out" and role.reason not in _CONSTANT_REASONS:
            raise InputError(
                f"The estimator selects {quoted(name)}, which is left out as {role.reason}. To use "
                f"it, add include = {in_plan([name])} under [data]."
            )


def _select_values(data: Data, feature: int, original_values: Any) -> Any:
    """Return the original value of each level of a category, or one value of any other feature."""
    levels = data.layout.features[feature].levels
    if original_values is None:
        return np.array(levels, object)
    rows = np.zeros(1, np.int64)
    if levels:
        rows = _find_first_rows(data.dataset.x[:, feature], len(levels))
    return original_values[data.row_index[rows]]


def _find_first_rows(codes: Floats, level_count: int) -> Ints:
    """Return the first row that has each level."""
    rows, present = np.zeros(level_count, np.int64), np.flatnonzero(~np.isnan(codes))[::-1]
    rows[codes[present].astype(np.int64)] = present
    return rows


def _read_originals(
    objects: Objects, data: Data, table: pa.Table | None
) -> list[tuple[Any, Any]] | None:
    """Return each column's name, and its values as pandas has them. None for a file."""
    if objects.is_array and table is not None and not data.dataset.levels.any():
        return [(name, np.asarray(table[name])) for name in table.column_names]
    import_extra("pandas", "pandas", "Passing named columns to an estimator")
    if table is None or data.layout.transposed or len(table.columns) != len(data.roles):
        return None
    frame = objects.frame if hasattr(objects.frame, "iloc") else None
    by_name = {} if frame is None else {str(name): series for name, series in frame.items()}
    all_series = (
        by_name[name] if name in by_name else column.to_pandas().rename(name)
        for name, column in zip(table.column_names, table.columns, strict=True)
    )
    return [(series.name, series.values) for series in all_series]
