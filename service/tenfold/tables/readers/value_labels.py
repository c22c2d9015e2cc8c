"""The labels that SPSS and Stata files attach to a column's codes."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.tables import cells
from tenfold.tables.cells import Column
from tenfold.tables.layout import ValueLabels
from tenfold.tables.parsing.conversion import normalize_code
from tenfold.tables.parsing.levels import tidy


def format_code(code: object) -> str:
    """Return the key of `code` in a mapping of value labels, which is "3" for 3, 3.0 and "3.0"."""
    return normalize_code(tidy(str(code)))


def list_codes(column: Column) -> list[str]:
    return [format_code(code) for code in column.drop_null().unique().to_pylist()]


def has_distinct_labels(codes: Collection[str], labels: Mapping[str, str]) -> bool:
    """Return whether every code has a label that no other of `codes` has."""
    return 0 < len(codes) == len({labels[code] for code in codes if code in labels})


def apply_value_labels(column: Column, value_labels: ValueLabels) -> Column:
    """Return `column` with nulls for the missing codes and, if they replace codes, the labels.

    A code without a label then becomes text.
    """
    column = cells.decoded(column)
    values, indices = cells.distinct(column)
    codes = list(map(format_code, values.to_pylist()))
    is_missing = [code in value_labels.missing_codes for code in codes]
    if not value_labels.replaces_codes:
        is_missing_row = cells.from_numpy(np.array([*is_missing, False])[indices])
        return pc.if_else(is_missing_row, pa.nulls(1, column.type)[0], column)
    labels = cells.from_strings([value_labels.labels.get(code, code) for code in codes])
    row_indices = pa.array(indices, mask=np.array([*is_missing, True])[indices])
    return pa.chunked_array([labels.take(row_indices).dictionary_encode()])
