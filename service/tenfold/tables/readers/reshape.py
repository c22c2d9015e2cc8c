"""From a file's rows to a table with one row for each sample."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.errors import InputError
from tenfold.tables import cells
from tenfold.tables.cells import Column
from tenfold.tables.layout import MISSING_MARKERS, ValueLabels
from tenfold.tables.parsing.levels import tidy
from tenfold.tables.parsing.numbers import parse_number
from tenfold.tables.readers.limits import check_shape
from tenfold.tables.readers.source import Source, held, stacked
from tenfold.tables.readers.value_labels import apply_value_labels, has_distinct_labels, list_codes
from tenfold.text import cell, in_plan, named, quoted
from tenfold_workers.arrays import Bools, Ints


def gathered(source: Source) -> Source:
    """A text file or a sheet in memory, without empty rows."""
    if source.columns:
        return source
    batches = list(source.batches(range(len(source.names))))
    if not batches:
        return replace(source, columns=lambda positions: [], n_rows=0)
    columns = stacked(batches)
    del batches
    table = held(source.names, cells.filtered(columns, ~_empty_rows(columns)))
    return replace(
        table,
        decimal=source.decimal,
        untyped=frozenset(table.names),
        headless=source.headless,
        notes=source.notes,
    )


def _empty_rows(columns: Sequence[Column]) -> Bools:
    empty = np.ones(len(columns[0]), bool)
    for column in columns:
        if not empty.any():
            break
        empty &= cells.to_ints(pc.binary_length(pc.ascii_trim_whitespace(column))) == 0
    return empty


def _as_text(column: Column) -> Column:
    return cells.decoded(column).cast(pa.string())


def _read_displayed(source: Source, position: int) -> Column:
    """Return a column with its date format, or with its value labels if every code has one."""
    [column], name = source.read([position]), source.names[position]
    if name in source.temporal_decoders:
        return source.temporal_decoders[name](column)
    labels = source.value_labels.get(name)
    if not labels or not has_distinct_labels(list_codes(column), labels):
        return column
    value_labels = ValueLabels(labels=dict(labels), missing_codes=(), replaces_codes=True)
    return apply_value_labels(column, value_labels)


def _read_displayed_text(source: Source, position: int) -> list[str]:
    return [tidy(value or "") for value in _as_text(_read_displayed(source, position)).to_pylist()]


def transposed(source: Source, sample_column: str) -> Source:
    """The first column names the features; the other columns' names go in `sample_column`."""
    check_shape(len(source.names), source.n_rows)
    if len(source.names) < 2 or not source.n_rows:
        raise InputError("With transpose = true, the table needs a column of names, then samples.")
    positions = range(len(source.names))
    if source.value_labels or source.temporal_decoders:
        first, *samples = (_read_displayed(source, position) for position in positions)
    else:
        first, *samples = source.read(positions)
    if all(cells.is_number(sample.type) for sample in samples):
        samples = [sample.cast(pa.float64(), safe=False) for sample in samples]
    else:
        samples = [_as_text(sample).cast(pa.large_string()) for sample in samples]
    order = np.arange(len(samples) * source.n_rows).reshape(len(samples), -1).T.ravel()
    values = cells.end_to_end(samples).combine_chunks().take(cells.from_numpy(order))
    columns = [cells.from_strings(source.names[1:])]
    columns += [values.slice(start, len(samples)) for start in range(0, len(values), len(samples))]
    names = [sample_column, *(name or "" for name in _as_text(first).to_pylist())]
    table = held(names, [pa.chunked_array([column]) for column in columns])
    untyped = frozenset(table.names if source.untyped else ())
    return replace(table, decimal=source.decimal, untyped=untyped, notes=source.notes + table.notes)


def labelled(source: Source, labels: Source, on: str, dropped_names: Sequence[str]) -> Source:
    """Return `source` with the columns of `labels`, whose rows are matched by the column `on`.

    A column that both tables have must agree in them, or be in `dropped_names`.
    """
    key = labels.find(on, "data.labels.on")
    ours = _read_displayed_text(source, source.find(on, "data.labels.on"))
    theirs = _read_displayed_text(labels, key)
    if repeated := [name for name, count in Counter(theirs).items() if count > 1 and name]:
        raise InputError(f"The labels file has more than one row for {named(repeated)}: keep one.")
    rows = {name: row for row, name in enumerate(theirs) if name}
    matches = np.array([rows.get(name, -1) for name in ours])
    if matches.max() < 0:
        raise InputError(
            f"No value of {quoted(on)} is in both files. The data has {named(ours, 2)}; the labels"
            f" file has {named(theirs, 2)}."
        )
    shared_names = set(labels.names) & set(source.names)
    dropped_positions = set(map(labels.position, dropped_names))
    for position, name in enumerate(labels.names):
        if name in shared_names and position != key and position not in dropped_positions:
            _check_shared_column(source, labels, name, matches)
    others = [j for j, name in enumerate(labels.names) if j != key and name not in shared_names]
    names = [labels.names[j] for j in others]
    picks = pc.if_else(
        cells.from_numpy(matches >= 0), cells.from_numpy(matches), pa.nulls(1, pa.int64())[0]
    )
    width = len(source.names)
    added = {width + i: column.take(picks) for i, column in enumerate(labels.read(others))}

    def columns(positions: Sequence[int]) -> list[Column]:
        own = iter(source.read([j for j in positions if j < width]))
        return [added[j] if j >= width else next(own) for j in positions]

    def read_batches(positions: Sequence[int]) -> Iterator[list[Column]]:
        selected = held([""] * len(positions), columns(positions))
        return selected.batches(range(len(positions)))

    def select_added[Value](by_name: Mapping[str, Value]) -> dict[str, Value]:
        return {name: by_name[name] for name in names if name in by_name}

    added_text = named(names) or "no new column"
    notes = [
        f"The labels file gave {added_text} for {(matches >= 0).sum():,} of {len(ours):,} rows."
    ]
    return replace(
        source,
        names=source.names + names,
        batches=read_batches,
        columns=columns,
        untyped=source.untyped | labels.untyped.intersection(names),
        value_labels={**source.value_labels, **select_added(labels.value_labels)},
        temporal_decoders={**source.temporal_decoders, **select_added(labels.temporal_decoders)},
        release=lambda positions: source.release([j for j in positions if j < width]),
        notes=source.notes + notes,
    )


def _check_shared_column(source: Source, labels: Source, name: str, matches: Ints) -> None:
    """Raise InputError if the tables differ in column `name`.

    `matches` has the row of `labels` for each row of `source`, or -1.
    """
    data_values = _read_displayed_text(source, source.names.index(name))
    label_values = _read_displayed_text(labels, labels.names.index(name))
    for row in np.flatnonzero(matches >= 0).tolist():
        data_value, label_value = data_values[row], label_values[matches[row]]
        if data_value == label_value or {data_value, label_value}.issubset(MISSING_MARKERS):
            continue
        if parse_number(data_value, ".") != parse_number(label_value, "."):
            raise InputError(
                f"{cell(name, row, data_value)}, but the labels file has {quoted(label_value)}"
                f" there. Rename one of the two columns, or add drop = {in_plan([name])} under"
                " [data] to use neither."
            )
