"""Deciding what each column is, and filling the matrix of features a few columns at a time."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.tables import cells
from tenfold.tables.columns import identifiers
from tenfold.tables.layout import Feature, Kind, Spelling
from tenfold.tables.parsing import dates, notation, numbers
from tenfold.tables.parsing.conversion import (
    TRUTH,
    Converted,
    category_words,
    convert,
    convert_temporal,
)
from tenfold.tables.parsing.levels import Levels, case_is_noise
from tenfold.tables.parsing.sentinels import (
    check_sentinel_dates,
    mask_sentinel_dates,
    refuse_sentinels,
)
from tenfold.tables.readers.limits import allowed_bytes, check_bytes
from tenfold.tables.readers.source import BATCH_CELLS, Source
from tenfold.text import in_plan, named, quoted
from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.data.matrix import Matrix, MatrixBuilder, bytes_of

UNUSABLE = "neither numbers, text nor dates"
_PROBE = 100
_SIZED_COLUMNS = 16


@dataclass(eq=False)
class Features:
    x: Matrix
    kept: list[Feature] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each column that is not a feature after all."""
    identifiers: dict[str, Floats | cells.Column] = field(default_factory=dict)
    """The values of the columns that are left out as ids, which may still name subjects."""
    merged: list[str] = field(default_factory=list)
    """Categories in which labels that differed by letter case were joined."""
    notes: list[str] = field(default_factory=list)
    """How columns were read, where a rule had to be applied."""

    def take(self, rows: Ints) -> Features:
        ids = {
            name: own[rows] if isinstance(own, np.ndarray) else own.take(cells.from_numpy(rows))
            for name, own in self.identifiers.items()
        }
        return replace(self, x=self.x.take(rows), identifiers=ids)


def read_features(
    source: Source,
    positions: Sequence[int],
    keep: Bools,
    spelling: Spelling,
    categorical: Collection[str],
    forced: Collection[str],
) -> Features:
    """The rows in `keep` of these columns. Those in `forced` are left out only if empty."""
    rows = np.flatnonzero(keep)
    what = f"A table of {len(rows):,} rows and {len(positions):,} columns"
    if 8 * len(rows) * len(positions) > allowed_bytes():
        check_bytes(_bytes_for_column(source, positions, spelling) * len(positions), what)
    matrix = MatrixBuilder(len(rows), len(positions), allowed_bytes())
    result = Features(matrix.build())
    step = max(2, BATCH_CELLS // source.n_rows)
    doubles = np.empty((min(step, len(positions)), len(rows)))
    for start in range(0, len(positions), step):
        block = positions[start : start + step]
        names = [source.names[j] for j in block]
        unfiltered = source.read(block)
        columns = cells.filtered(unfiltered, keep)
        source.release(block)
        out = doubles[: len(block)]
        is_number = numbers.fill_plain(columns, out, spelling)
        if spelling.decimal == ",":
            is_number &= ~_may_list_codes(columns, out, is_number)
        # What became of the columns that are not plain numbers.
        others: dict[int, Feature | str] = {}
        for i, name in enumerate(names):
            if not is_number[i] or name in categorical:
                reader = _ColumnReader(name, rows, spelling, name in forced, out[i], result)
                others[i] = found = reader.read(columns[i], name in categorical)
                is_number[i] = isinstance(found, Feature) and found.kind == "number"
                if found == identifiers.IDENTIFIER:
                    text = cells.decoded(columns[i]).cast(pa.large_string())
                    result.identifiers[name] = cells.without(text, spelling.missing)
        numbers.blank_sentinels(out, spelling, is_number)
        ranges = _ranges(out)
        if np.isinf(ranges).any():
            numbers.refuse_infinity(names, out, rows)
        refuse_sentinels(names, out, np.where(is_number[:, None], ranges, np.nan), rows, spelling)
        counters = _counters(unfiltered, out, is_number, spelling)
        for i in np.flatnonzero(is_number & ~counters & dates.may_be_compact(ranges)).tolist():
            reader = _ColumnReader(names[i], rows, spelling, False, out[i], result)
            if as_date := reader.compact_dates(columns[i]):
                others[i] = as_date
        is_date = np.zeros(len(block), bool)
        is_date[[i for i, f in others.items() if isinstance(f, Feature) and f.kind == "date"]] = (
            True
        )
        mask_sentinel_dates(out, spelling, is_date)
        for i in np.flatnonzero(is_date).tolist():
            check_sentinel_dates(names[i], out[i], rows, spelling)
            ranges[i] = _ranges(out[i])
        del columns, unfiltered
        if source.n_rows * len(positions) > 16 * BATCH_CELLS:
            pa.default_memory_pool().release_unused()
        admitted = [
            _admit(result, names[i], feature, out[i], counters[i], names[i] in forced)
            for i, feature in enumerate(_described(names, others, out, ranges))
        ]
        out = out if all(admitted) else out[admitted]
        if matrix.nbytes + out.nbytes > allowed_bytes():
            check_bytes(matrix.nbytes + bytes_of(out), what)
        matrix.add(out)
    result.x = matrix.build()
    return result


def _bytes_for_column(source: Source, positions: Sequence[int], spelling: Spelling) -> float:
    """The mean over a few of them, so that a table that is too large is refused quickly."""
    some = positions[:: math.ceil(len(positions) / _SIZED_COLUMNS)]
    check_bytes(8 * source.n_rows, f"One column of {source.n_rows:,} rows")
    values = np.empty((1, source.n_rows))
    sizes = [
        bytes_of(values) if numbers.fill_plain(source.read([j]), values, spelling)[0] else 0
        for j in some
    ]
    return float(np.mean(sizes))


def _may_list_codes(columns: Sequence[cells.Column], values: Floats, plain: Bools) -> Bools:
    """A cheap test for columns of answers such as 1, 2 and 1,2, which pass for plain numbers."""
    found: Bools = plain & np.array([cells.is_text(column.type) for column in columns])
    head = values[found, :1000]
    whole, known = (head == np.floor(head)).sum(axis=1), (~np.isnan(head)).sum(axis=1)
    small = ~((head < 1) | (head >= 100)).any(axis=1)
    found[found] = small & (known < 5 * whole) & (whole < known)
    return found


def _ranges(values: Floats) -> Floats:
    """The smallest and the largest value along the last axis."""
    return np.stack([np.fmin.reduce(values, axis=-1), np.fmax.reduce(values, axis=-1)], axis=-1)


def _described(
    names: Sequence[str], others: dict[int, Feature | str], values: Floats, ranges: Floats
) -> list[Feature | str]:
    """Each column's feature, with what new rows will be compared to, or why it is none."""
    missing = np.isnan(values)
    shares = [0.0] * len(names)
    for i in np.flatnonzero(missing.any(axis=1)).tolist():
        shares[i] = int(np.count_nonzero(missing[i])) / missing.shape[1]
    found: list[Feature | str] = []
    for i, (name, low, high, share) in enumerate(
        zip(names, *ranges.T.tolist(), shares, strict=True)
    ):
        other = others.get(i)
        if isinstance(other, str):
            found.append(other)
        elif share == 1:
            found.append(identifiers.EMPTY)
        elif other is None:
            found.append(Feature(name=name, kind="number", low=low, high=high, missing_share=share))
        else:
            ends = {} if other.kind == "category" else {"low": low, "high": high}
            found.append(other.model_copy(update=ends | {"missing_share": share}))
    return found


def _counters(
    unfiltered: Sequence[cells.Column], values: Floats, among: Bools, spelling: Spelling
) -> Bools:
    """Which columns are row counters, judged with the rows that are left out where possible."""
    whole = np.empty((1, len(unfiltered[0])))
    found = among & identifiers.may_count_rows(values, whole.size)
    for i in np.flatnonzero(found).tolist():
        more = (
            whole.size > len(values[i]) and numbers.fill_plain([unfiltered[i]], whole, spelling)[0]
        )
        found[i] = identifiers.counts_rows(values[i]) or (
            more and identifiers.counts_rows(whole[0])
        )
    if found.sum() > 3:
        # Many such columns are ranks, not counters, unless they follow the order of the rows.
        found[found] = (np.diff(values[found]) > 0).all(axis=1)
    return found


def _admit(
    result: Features,
    name: str,
    feature: Feature | str,
    values: Floats,
    counts_rows: bool,
    forced: bool,
) -> bool:
    """Whether the column is kept. Records it, or why not."""
    if isinstance(feature, str):
        reason: str | None = feature
    elif forced:
        reason = None
    else:
        reason = identifiers.reason_to_leave_out(feature, values, counts_rows)
    if reason:
        result.left_out[name] = reason
        if isinstance(feature, Feature) and reason in (identifiers.COUNTER, identifiers.IDENTIFIER):
            result.identifiers[name] = values.copy()
        return False
    assert isinstance(feature, Feature)
    result.kept.append(feature)
    return True


@dataclass(frozen=True, eq=False)
class _ColumnReader:
    """Reads into `out` a column that is not plain numbers. Gives a feature, or why it is none."""

    name: str
    rows: Ints
    spelling: Spelling
    forced: bool
    out: Floats
    result: Features

    def read(self, column: cells.Column, categorical: bool) -> Feature | str:
        self.out[:] = np.nan
        if categorical or pa.types.is_dictionary(column.type):
            return self._category(Levels.of(self.name, column, self.rows, self.spelling))
        if temporal := convert_temporal(self.name, column):
            feature, self.out[:] = temporal
            return feature
        return self._text(column) if cells.is_text(column.type) else UNUSABLE

    def compact_dates(self, column: cells.Column) -> Feature | None:
        """Reads a column of numbers again if every one of them is a date, such as 20240131."""
        for part in column[:_PROBE], column:
            levels = Levels.of(self.name, part, self.rows, self.spelling)
            converted = convert(levels, Feature(name=self.name, kind="date"), self.spelling)
            if converted.failed.any():
                return None
        return self._accept(converted)

    def _text(self, column: cells.Column) -> Feature | str:
        name, spelling = self.name, self.spelling
        if len(column) > 100_000 and not self.forced:
            # Millions of ids are recognised without making a Python string of each.
            head = Levels.of(name, column[:1000], self.rows, spelling)
            varied = len(head.values) > 900 and not any(map(_could_be_measured, head.values))
            if varied and len(column.unique()) > 0.9 * len(column):
                return identifiers.IDENTIFIER
        levels = Levels.of(name, column, self.rows, spelling)
        if notation.lists_codes(levels):
            example = quoted(next(value for value in levels.values if "," in value))
            self.result.notes.append(f"{quoted(name)} is a category: {example} is a list of codes.")
            return self._category(levels)
        probe = levels.values[:: len(levels.values) // _PROBE + 1]
        for kind, could_be in _KINDS:
            if not probe or any(map(could_be, probe)):
                converted = convert(levels, Feature(name=name, kind=kind), spelling)
                if not converted.failed.any():
                    return self._accept(converted)
                # Among subjects' numbers, 207a is one more subject.
                if converted.levels.mostly(~converted.failed) and not identifiers.is_id_name(name):
                    raise converted.stray(
                        f", or categorical = {in_plan([name])} if the column holds labels"
                    )
        if not self.forced and identifiers.names_rows(levels) and not identifiers.is_id_name(name):
            _refuse_mixed_suffixes(levels)
        return self._category(levels)

    def _accept(self, converted: Converted) -> Feature:
        self.out[:] = converted.values
        if converted.note:
            self.result.notes.append(converted.note)
        return converted.feature

    def _category(self, levels: Levels) -> Feature | str:
        levels = category_words(levels).with_one_zero()
        is_free_text = identifiers.names_rows(levels)
        if is_free_text and not self.forced:
            return identifiers.IDENTIFIER
        if twins := [
            same for same in levels.case_twins() if case_is_noise(same, self.spelling.letter_case)
        ]:
            levels = levels.merged(twins)
            self.result.merged.append(self.name)
        labels = tuple(levels.sorted().values)
        feature = Feature(name=self.name, kind="category", levels=labels, is_free_text=is_free_text)
        return self._accept(convert(levels, feature, self.spelling))


def _refuse_mixed_suffixes(levels: Levels) -> None:
    """Raise InputError for measurements in several units, which would be left out as ids."""
    if suffixes := notation.find_mixed_suffixes(levels):
        _, location = levels.first(np.array([not value[-1].isdigit() for value in levels.values]))
        raise InputError(
            f"{location}. Its numbers do not all have the same suffix ({named(suffixes, 6)}), so"
            " they may be in different units. Write them as plain numbers in one unit, or add"
            f" drop = {in_plan([levels.column])} under [data]."
        )


def _could_be_number(text: str) -> bool:
    return text.lower() in TRUTH or notation.could_be_number(text)


def _could_be_measured(text: str) -> bool:
    return _could_be_number(text) or dates.looks_like_date(text)


_KINDS: tuple[tuple[Kind, Callable[[str], bool]], ...] = (
    ("number", _could_be_number),
    ("date", dates.looks_like_date),
)
