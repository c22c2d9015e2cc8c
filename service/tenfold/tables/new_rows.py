"""Rows to predict, turned into numbers as the training table was."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.plan.data import DecimalMark
from tenfold.tables import cells
from tenfold.tables.columns import special_columns
from tenfold.tables.date_parts import append_date_parts
from tenfold.tables.decoding import decode_new_rows
from tenfold.tables.drift import DriftCheck
from tenfold.tables.layout import Feature, Layout
from tenfold.tables.parsing import numbers
from tenfold.tables.parsing.conversion import Converted, convert, convert_temporal
from tenfold.tables.parsing.levels import Levels
from tenfold.tables.parsing.sentinels import mask_sentinel_dates
from tenfold.tables.readers.files import open_source, reading_errors
from tenfold.tables.readers.reshape import gathered, transposed
from tenfold.tables.readers.source import Reading, Source, held
from tenfold.text import named, quoted
from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.text import did_you_mean


@dataclass(frozen=True, eq=False)
class NewRows:
    x: Floats
    """(rows, features), in C order."""
    row_index: Ints
    ids: pa.Array | None
    """None where the layout names no id, or the new rows lack that column."""
    unseen_labels: dict[int, Array]
    """By feature index: each row's label if training lacked it, else None. It is NaN in `x`."""


def take_new_rows(batches: Sequence[NewRows], indices: Ints) -> NewRows:
    """Return the rows at `indices` of all `batches` together, without their ids."""
    unseen_labels = {
        feature: np.concatenate(
            [batch.unseen_labels.get(feature, np.full(len(batch.x), None)) for batch in batches]
        )[indices]
        for feature in {feature for batch in batches for feature in batch.unseen_labels}
    }
    return NewRows(
        np.concatenate([batch.x for batch in batches])[indices], indices, None, unseen_labels
    )


def read_new_rows(
    source: str | pa.Table,
    layout: Layout,
    drift: DriftCheck | None = None,
    force: bool = False,
    optional: Collection[str] = (),
) -> Iterator[NewRows]:
    """Batches of bounded size from a path or a table. Raises InputError.

    With `force`, a word among numbers or dates is a missing value. The `optional` columns, which
    the model must not use, may be absent.
    """
    with reading_errors(source if isinstance(source, str) else None):
        table = decode_new_rows(open_new_rows(source, layout), layout)
        yield from batches_of(table, layout, drift or DriftCheck(layout.columns), force, optional)


def batches_of(
    table: Source, layout: Layout, drift: DriftCheck, force: bool, optional: Collection[str]
) -> Iterator[NewRows]:
    positions = _positions(table, layout, optional)
    present = [position for position in positions if position is not None]
    id = table.position(layout.id) if layout.id else None
    reader = _BatchReader(layout, table.decimal, drift, force)
    start = 0
    for batch in table.batches(present if id is None else [*present, id]):
        read = map(cells.simplified, batch)
        rows = np.arange(start, start := start + len(batch[0]))
        absent = pa.chunked_array([pa.nulls(len(rows), pa.float64())])
        columns = [absent if position is None else next(read) for position in positions]
        ids = None if id is None else special_columns.as_written(next(read))
        if len(rows):
            values = append_date_parts(reader.matrix(columns, rows), layout)
            yield NewRows(np.ascontiguousarray(values.T), rows, ids, reader.unseen_labels)
    drift.file_notes = [note for note in table.notes if note.startswith("Skipped")]
    if not start:
        raise InputError("The table to predict has no rows of data.")


def open_new_rows(source: str | pa.Table, layout: Layout) -> Source:
    """As a plain table if it reads as one, and otherwise with the training plan's settings."""
    reading = Reading(
        expected=frozenset(feature.name for feature in layout.columns),
        encoding=layout.encoding,
        header=False if layout.headless_width else None,
        sheet=layout.sheet,
        decimal=layout.spelling.decimal,
        whole=False,
    )

    def opened(reading: Reading) -> Source:
        if isinstance(source, str):
            return open_source(source, reading)
        return held(source.column_names, source.columns)

    table = opened(reading)
    # In a transposed file, one feature's row can pass for a header, so one name proves nothing.
    if table.headless or any(table.position(f.name) is None for f in layout.columns[:2]):
        if layout.transposed:
            table = gathered(
                opened(
                    Reading(
                        separator=layout.separator,
                        encoding=layout.encoding,
                        header=True,
                        sheet=layout.sheet,
                        decimal=reading.decimal,
                    )
                )
            )
            return transposed(table, layout.id or "sample")
        if layout.separator:
            table = opened(replace(reading, separator=layout.separator))
    if table.headless and layout.headless_width:
        return _named_as_in_training(table, layout.headless_width, layout.target)
    return table


def _named_as_in_training(table: Source, width: int, target: str) -> Source:
    """Without a header, the columns must be the training file's, with or without the target."""
    names = [f"column_{number}" for number in range(1, width + 1)]
    if len(table.names) == width - 1:
        names = [name for name in names if name != target]
    if len(table.names) != len(names):
        raise InputError(
            f"The file has no header and {len(table.names)} columns. It needs the {width} columns"
            f" of the training file, or {width - 1} without the target."
        )
    return replace(table, names=names)


def _positions(table: Source, layout: Layout, optional: Collection[str]) -> list[int | None]:
    found = {feature.name: table.position(feature.name) for feature in layout.columns}
    # A column that is one feature by its exact name cannot stand in for another.
    absent = [
        name
        for name, position in found.items()
        if position is None or (table.names[position] != name and table.names[position] in found)
    ]
    found |= dict.fromkeys(absent)
    if absent := [name for name in absent if name not in optional]:
        unused = [name for name in table.names[:50_000] if name not in found]
        hint = (
            " The file seems to have no header."
            if table.headless
            else did_you_mean(absent[0], unused)
        )
        raise InputError(
            f"The table to predict lacks {named(absent)}, which the model needs.{hint}"
        )
    return list(found.values())


def _get_unseen_labels(column: Converted) -> Array:
    """Return each row's label if it is not one of the feature's levels, else None."""
    labels = np.array([*column.levels.values, None], object)  # A missing value has code -1.
    labels[:-1][~column.failed] = None
    return labels[column.levels.codes]


class _BatchReader:
    """What one batch settles about a column's notation is carried to the next."""

    def __init__(
        self, layout: Layout, decimal: DecimalMark | None, drift: DriftCheck, force: bool
    ) -> None:
        self.features = list(layout.columns)
        self.drift = drift
        self.force = force
        self.training = layout.spelling
        self.spelling = layout.spelling.model_copy(update={"decimal": decimal})
        self.is_number = np.array([feature.kind == "number" for feature in self.features])
        self.is_date = np.array([feature.kind == "date" for feature in self.features])
        self.rescales: dict[int, bool] = {}
        self.unseen_labels: dict[int, Array] = {}
        """Of the latest batch, as in `NewRows`."""

    def matrix(self, columns: Sequence[cells.Column], rows: Ints) -> Floats:
        """(columns, rows)"""
        out, self.unseen_labels = np.empty((len(columns), len(rows))), {}
        plain = numbers.fill_plain(columns, out, self.spelling) & self.is_number
        units: dict[int, str | None] = {}
        for j in np.flatnonzero(self.drift.used).tolist():
            feature = self.features[j]
            if not plain[j] or (feature.decimal and cells.is_text(columns[j].type)):
                out[j], units[j] = self._column(j, cells.decoded(columns[j]), rows)
            elif feature.unit == "%":
                units[j] = None
        out[~self.drift.used] = np.nan
        numbers.blank_sentinels(out, self.training, self.is_number)
        mask_sentinel_dates(out, self.training, self.is_date)
        numbers.refuse_infinity([feature.name for feature in self.features], out, rows)
        for j, unit in units.items():
            if (unit == "%") != (self.features[j].unit == "%"):
                out[j] = self._rescaled_percent(j, out[j])
        self.drift.add(out)
        return out

    def _column(self, j: int, column: cells.Column, rows: Ints) -> tuple[Floats, str | None]:
        """Its values, and the unit that they were written with."""
        feature = self.features[j]
        temporal = convert_temporal(feature.name, column)
        if temporal and temporal[0].kind == feature.kind:
            return temporal[1], None
        levels = Levels.of(feature.name, column, rows, self.spelling)
        feature = feature.model_copy(update={"decimal": self._inherited_mark(feature)})
        converted = convert(levels, feature, self.spelling, trained=True)
        if converted.failed.any():
            if feature.kind != "category" and not self.force:
                raise InputError(
                    f"{converted.levels.first(converted.failed)[1]}, which is not a {feature.kind}"
                    f"{f' in {feature.unit}' if feature.unit else ''}. Correct it, or pass --force"
                    " (force=True in Python) to read it as a missing value."
                )
            self.drift.add_unread(j, converted)
            if feature.kind == "category":
                self.unseen_labels[j] = _get_unseen_labels(converted)
        if converted.note:
            self.drift.notes.setdefault(feature.name, converted.note)
        self.features[j] = feature.model_copy(update={"decimal": converted.feature.decimal})
        return converted.values, converted.feature.unit

    def _inherited_mark(self, feature: Feature) -> DecimalMark | None:
        """Training's mark, if the file shows none, or the column's was not its table's."""
        if self.spelling.decimal is None:
            return feature.decimal or self.training.decimal
        return feature.decimal if self.training.decimal else None

    def _rescaled_percent(self, j: int, values: Floats) -> Floats:
        """Where only one side has percent signs, 60% may be 60 or, as in a spreadsheet, 0.6."""
        feature = self.features[j]
        if feature.low is None or feature.high is None or np.isnan(values).all():
            return values
        if feature.unit == "%":
            scaled = values * 100
            reading = "0.6 is read as 60%"
            likely = True
        else:
            scaled = values / 100
            reading = "60% is read as 0.6"
            likely = max(-feature.low, feature.high) <= 1
        gain = feature.misfits(values) - feature.misfits(scaled)
        if not self.rescales.setdefault(j, gain > 0 or (gain == 0 and likely)):
            return values
        self.drift.notes[feature.name] = (
            f"Column {quoted(feature.name)} has percentages on another scale than in training:"
            f" {reading}."
        )
        return scaled
