"""Arrow tables from arrays, in the shape that the schemas give."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.report.schemas import SCHEMAS, decision_column
from tenfold.tables.cells import from_numpy, from_strings, is_number
from tenfold_workers.arrays import Array, Bools
from tenfold_workers.data.prediction import Prediction

type Part = dict[str, Any]
"""Some rows of a table. A value is an array, a list, or one value for all the rows. An absent
column is null, and so is a float that is not finite, or a masked entry.
"""

_BATCH_ROWS = 2**17
_TEXT = pa.dictionary(pa.int32(), pa.string())
_STRINGS = pa.string(), pa.large_string()
_TYPES = {"text": _TEXT, "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}


def assemble(
    name: str, parts: Iterable[Part], run_id: str, label: pa.DataType
) -> pa.RecordBatchReader:
    """Each batch is made as it is read. Text is dictionary-coded. Columns beyond the schema's must
    be Arrow arrays.
    """
    parts = [part | {"run_id": run_id} for part in parts]
    types = {c.name: _TYPES.get(c.kind, label) for c in SCHEMAS[name].columns}
    known = set(types)
    for part in parts:
        for key in [key for key in part if key not in known]:
            types[key] = _common_type(types.get(key, part[key].type), part[key].type)
    schema = pa.schema(types)
    batches = (_batch(some, schema) for some in _in_batches(parts))
    return pa.RecordBatchReader.from_batches(schema, batches)


def of_target(tables: Mapping[str, list[Part]], target: str) -> dict[str, list[Part]]:
    return {name: [part | {"target": target} for part in parts] for name, parts in tables.items()}


def coded(values: Sequence[str] | pa.Array, codes: Array) -> pa.Array:
    """The values at some positions, without repeating their text."""
    if not isinstance(values, pa.Array):
        values = _strings(tuple(values))
    return _at(values, nullable(codes.astype(np.int32)))


_strings = lru_cache(maxsize=16)(from_strings)
"""Each of many targets names the same features and metrics."""


def _at(values: pa.Array, positions: pa.Array) -> pa.Array:
    if label_type(values) != _TEXT:
        return values.take(positions)
    values = values if values.type == pa.string() else values.cast(pa.string())
    return pa.DictionaryArray.from_arrays(positions, values, safe=False)


def texts(values: Sequence[str | None], repeats: Sequence[int] | int = 1) -> pa.Array:
    distinct = [value for value in dict.fromkeys(values) if value is not None]
    places: dict[str | None, int] = {value: place for place, value in enumerate(distinct)}
    codes = np.array([places.get(value, -1) for value in values], np.int32)
    absent = (codes < 0).repeat(repeats)
    return _at(from_strings(distinct), masked(np.maximum(codes, 0).repeat(repeats), absent))


def label_type(labels: pa.Array | None) -> pa.DataType:
    if labels is None:
        return pa.float64()
    return _TEXT if labels.type in _STRINGS else labels.type


def nullable(values: Array) -> pa.Array:
    data, absent = np.ma.getdata(values), np.ma.getmask(values)
    if data.dtype.kind == "f":
        absent = absent | ~np.isfinite(data)
    return masked(data, np.asarray(absent))


def masked(values: Array, absent: Bools) -> pa.Array:
    array = from_numpy(values)
    if not absent.any():
        return array
    valid = pa.py_buffer(np.packbits(~absent, bitorder="little"))
    return pa.Array.from_buffers(array.type, len(array), [valid, array.buffers()[1]])


def labelled(labels: pa.Array | None, codes: Array) -> pa.Array | None:
    """The classes at some positions; None for a regression."""
    return None if labels is None else coded(labels, codes)


def prediction_columns(
    prediction: Prediction, labels: pa.Array | None, probability_columns: Sequence[str]
) -> dict[str, pa.Array]:
    """For held-out rows and new rows alike."""
    value = nullable(prediction.value) if labels is None else coded(labels, prediction.value)
    numbers = {"lower": prediction.lower, "upper": prediction.upper}
    if prediction.probabilities is not None:
        numbers |= zip(probability_columns, prediction.probabilities.T, strict=True)
    if prediction.decision is not None:
        numbers |= zip(
            map(decision_column, probability_columns), prediction.decision.T, strict=True
        )
    return {"prediction": value} | {k: nullable(v) for k, v in numbers.items() if v is not None}


def distinct_names(wanted: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """The names, with a number after any that DuckDB or Spark would confuse with another."""
    wanted = list(wanted)
    used = {name.casefold() for name in taken}
    names = []
    spoken_for = {name.casefold() for name in wanted}
    for name in wanted:
        free = name
        number = 1
        while free.casefold() in used or (number > 1 and free.casefold() in spoken_for):
            number += 1
            free = f"{name}_{number}"
        used.add(free.casefold())
        names.append(free)
    return names


def further_names(table: str, wanted: Iterable[str]) -> list[str]:
    return distinct_names(wanted, (column.name for column in SCHEMAS[table].columns))


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """A parameter's values may have another type for each target."""
    if first == second:
        return first
    return pa.float64() if is_number(first) and is_number(second) else _TEXT


def _in_batches(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """Small parts are joined, as every array has a fixed cost. A large one is not copied."""
    some: list[Part] = []
    rows = 0
    for part in parts:
        length = _length(part)
        if some and rows + length > _BATCH_ROWS:
            yield some
            some, rows = [], 0
        some.append(part)
        rows += length
    if some:
        yield some


def _length(part: Part) -> int:
    return next((len(v) for v in part.values() if isinstance(v, np.ndarray | list | pa.Array)), 1)


def _batch(parts: list[Part], schema: pa.Schema) -> pa.RecordBatch:
    lengths = list(map(_length, parts))
    columns = [_column([p.get(field.name) for p in parts], field.type, lengths) for field in schema]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _column(values: list[Any], kind: pa.DataType, lengths: list[int]) -> pa.Array:
    """From each part's value."""
    if all(value is None for value in values):
        return pa.nulls(sum(lengths), kind)
    if kind == _TEXT and all(isinstance(value, str | None) for value in values):
        return texts(values, lengths)
    if kind == _TEXT and all(isinstance(value, list) for value in values):
        return texts([text for value in values for text in value])
    if not any(isinstance(value, pa.Array | None) for value in values) and kind != _TEXT:
        array = nullable(_end_to_end(values, lengths))
    elif len(values) == 1:
        [array] = values
    else:
        each = zip(values, lengths, strict=True)
        return pa.concat_arrays([_column([value], kind, [length]) for value, length in each])
    if array.type == kind:
        return array
    return array.cast(pa.string()).dictionary_encode() if kind == _TEXT else array.cast(kind)


def _end_to_end(values: list[Any], lengths: list[int]) -> Array:
    arrays = [
        value if isinstance(value, np.ndarray) and value.ndim else np.full(length, value)
        for value, length in zip(values, lengths, strict=True)
    ]
    if len(arrays) == 1:
        return arrays[0]
    join = np.ma.concatenate if any(map(np.ma.isMaskedArray, arrays)) else np.concatenate
    return join(arrays)
