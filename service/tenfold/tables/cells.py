"""Arrow columns to and from NumPy and Python.

pyarrow's own conversions import pandas where it is installed, which takes longer than a small
sweep's reading. These go through buffers instead.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold_workers.arrays import Array, Bools, Floats, Ints

type Column = pa.ChunkedArray


def from_numpy(values: Array) -> pa.Array:
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_strings(values: Sequence[str]) -> pa.Array:
    encoded = list(map(str.encode, values))
    ends = np.zeros(len(encoded) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)), out=ends[1:])
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers).cast(pa.string())


def _copy(column: Column | pa.Array, out: Array, fill: float) -> None:
    kind = pa.from_numpy_dtype(out.dtype)
    start = 0
    for chunk in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
        if not len(chunk):
            continue
        values = chunk if chunk.type == kind else chunk.cast(kind, safe=False)
        part = out[start : start + len(values)]
        part[:] = np.frombuffer(
            values.buffers()[1], out.dtype, len(part), values.offset * out.itemsize
        )
        if values.null_count:
            part[to_bools(values.is_null())] = fill
        start += len(values)


def to_floats(column: Column | pa.Array, out: Floats | None = None) -> Floats:
    """A null is NaN."""
    out = np.empty(len(column)) if out is None else out
    _copy(column, out, np.nan)
    return out


def to_ints(column: Column | pa.Array) -> Ints:
    """A null is -1."""
    out = np.empty(len(column), np.int64)
    _copy(column, out, -1)
    return out


def to_bools(column: Column | pa.Array) -> Bools:
    """A null is false."""
    out = np.empty(len(column), np.uint8)
    _copy(column, out, 0)
    return out.view(bool)


def is_text(kind: pa.DataType) -> bool:
    return kind.id in (pa.lib.Type_STRING, pa.lib.Type_LARGE_STRING)


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def simplified(column: Column) -> Column:
    """The column in a type that all of Arrow's functions take. Coded labels stay coded."""
    kind = column.type
    if is_text(kind) or kind.id == pa.lib.Type_DOUBLE:
        return column
    if isinstance(kind, pa.BaseExtensionType):
        return simplified(pa.chunked_array([c.storage for c in column.chunks], kind.storage_type))
    if pa.types.is_dictionary(kind):
        if pa.types.is_string_view(kind.value_type):
            return column.cast(pa.dictionary(kind.index_type, pa.large_string()))
        usual = is_text(kind.value_type) or is_number(kind.value_type)
        return column if usual else simplified(decoded(column))
    if pa.types.is_string_view(kind) or pa.types.is_null(kind):
        return column.cast(pa.large_string())
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        # Some programs write text without saying so.
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.large_string())
        return column.cast(pa.large_binary())
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_decimal(kind):
        # By way of text, which rounds correctly, and keeps long whole numbers as they are.
        text = column.cast(pa.string())
        return text if kind.scale == 0 else text.cast(pa.float64())
    return column


def decoded(column: Column) -> Column:
    """The column's values, where it is a dictionary."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def with_one_zero(column: Column) -> Column:
    """With 0.0 in place of -0.0, which Arrow's hashing tells apart."""
    if not pa.types.is_floating(column.type):
        return column
    return pc.add(column, from_numpy(np.zeros(1)).cast(column.type)[0])


def end_to_end(columns: Sequence[Column]) -> Column:
    """Columns of one type as one, so that a single call serves thousands of short ones."""
    joined = pa.chunked_array([c for column in columns for c in column.chunks], columns[0].type)
    if len(joined) < 4096 * joined.num_chunks:
        return pa.chunked_array([joined.combine_chunks()])
    return joined


def filtered(columns: Sequence[Column], keep: Bools) -> list[Column]:
    if keep.all() or not columns:
        return list(columns)
    return list(pa.Table.from_arrays(columns, [""] * len(columns)).filter(from_numpy(keep)).columns)


def without(text: Column, markers: Sequence[str]) -> Column:
    """The text unpadded, with nulls in place of the words that mean a missing value."""
    text = pc.ascii_trim_whitespace(text)
    is_missing = pc.is_in(text, from_strings(markers))
    return (
        pc.if_else(is_missing, pa.nulls(1, text.type)[0], text)
        if pc.any(is_missing).as_py()
        else text
    )


def distinct(column: Column) -> tuple[pa.Array, Ints]:
    """The values in order of appearance, and each row's position among them: -1 for a null."""
    encoded = column.dictionary_encode()
    if not encoded.num_chunks:
        return pa.nulls(0, column.type), np.empty(0, np.int64)
    indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
    return encoded.chunks[-1].dictionary, to_ints(indices)
