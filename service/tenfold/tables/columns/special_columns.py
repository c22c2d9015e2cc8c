"""The columns that say what a row is and where it belongs: id, groups, time, weights, splits."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.errors import InputError
from tenfold.tables import cells
from tenfold.tables.columns.target import typed_labels
from tenfold.tables.layout import Spelling
from tenfold.tables.parsing import dates, numbers
from tenfold.tables.parsing.conversion import read_numbers
from tenfold.tables.parsing.levels import NEGATIVE_ZERO, PADDING, Levels, case_is_noise
from tenfold.text import cell, counted, quoted
from tenfold_workers.arrays import Bools, Floats, Ints

_PERIOD = re.compile(r"\d{4}[-/ ]?[QWHM]\d\d?|\d\d?:\d\d(:\d\d)?", re.IGNORECASE)


def missing_rows(column: cells.Column, spelling: Spelling) -> Bools:
    column = cells.decoded(column)
    if cells.is_text(column.type):
        column = cells.without(pc.utf8_trim(column, PADDING), spelling.missing)
    missing = cells.to_bools(column.is_null(nan_is_null=True))
    values = np.empty((1, len(column)))
    if (
        any(map(numbers.looks_numeric, spelling.missing))
        and numbers.fill_plain([column], values, spelling)[0]
    ):
        numbers.blank_sentinels(values, spelling)
        missing |= np.isnan(values[0])
    return missing


def refuse_missing(name: str, missing: Bools, rows: Ints, role: str) -> None:
    if missing.any():
        raise InputError(
            f"The {role} column {quoted(name)} has {counted(int(missing.sum()), 'missing value')},"
            f" the first in data row {rows[np.argmax(missing)] + 1:,}. Every row needs a value"
            " there: fill or remove those rows. If a word such as NA is a value, add missing = []"
            " under [data]."
        )


def as_written(column: cells.Column) -> pa.Array:
    column = cells.with_one_zero(cells.decoded(column))
    return (
        pc.utf8_trim(column, PADDING) if cells.is_text(column.type) else column
    ).combine_chunks()


def read_groups(column: cells.Column, spelling: Spelling) -> Ints:
    column = cells.decoded(column)
    if cells.is_text(column.type):
        column = pc.utf8_normalize(pc.utf8_trim(column, PADDING), "NFKD")
        # Merging two groups by mistake is safe, but splitting one would leak.
        column = column if spelling.letter_case == "keep" else pc.utf8_lower(column)
        if pc.any(pc.starts_with(column, "-0")).as_py():
            column = pc.replace_substring_regex(column, NEGATIVE_ZERO, r"\1")
    return cells.distinct(cells.with_one_zero(column))[1]


def read_split(name: str, column: cells.Column, rows: Ints, spelling: Spelling) -> pa.Array:
    levels = Levels.of(name, column, rows, spelling)
    twins = [same for same in levels.case_twins() if case_is_noise(same, spelling.letter_case)]
    labels, codes = typed_labels(levels.merged(twins), column, untyped=True)
    return labels.take(cells.from_numpy(codes))


def read_weights(name: str, column: cells.Column, rows: Ints, spelling: Spelling) -> Floats:
    weights = read_numbers(name, column, rows, spelling)
    refuse_missing(name, np.isnan(weights), rows, "weights")
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        where = cell(name, int(rows[row]), f"{weights[row]:g}")
        raise InputError(f"{where}, but a weight cannot be negative.")
    return weights


def read_frequencies(name: str, column: cells.Column, rows: Ints, spelling: Spelling) -> Floats:
    """Return the number of cases that each row stands for."""
    counts = read_numbers(name, column, rows, spelling)
    refuse_missing(name, np.isnan(counts), rows, "frequency")
    if (is_invalid := (counts < 0) | (counts != np.round(counts))).any():
        index = int(np.argmax(is_invalid))
        raise InputError(
            f"{cell(name, int(rows[index]), f'{counts[index]:g}')}, but a frequency must be a "
            "whole number of 0 or more. For other row weights, use data.weights."
        )
    return counts


def read_time(name: str, column: cells.Column, rows: Ints, spelling: Spelling) -> Ints:
    """Dense ranks."""
    column = cells.decoded(column)
    if pa.types.is_temporal(column.type) or pa.types.is_integer(column.type):
        # Exactly: nanoseconds do not fit in a float.
        return cells.to_ints(pc.rank(column, tiebreaker="dense")) - 1
    head = Levels.of(name, column[:100], rows, spelling).values
    if 2 * sum(map(numbers.looks_numeric, head)) > len(head):
        times = read_numbers(name, column, rows, spelling)
    else:
        levels = Levels.of(name, column, rows, spelling)
        if (
            all(map(_PERIOD.fullmatch, levels.values))
            and len({re.sub(r"\d", "", v) for v in levels.values}) == 1
        ):
            return levels.sorted().codes
        days, _ = dates.parse_dates(levels, spelling.date_order)
        if np.isnan(days).any():
            _, where = levels.first(np.isnan(days))
            raise InputError(f"{where}, but a time must be a number or a date such as 2024-01-31.")
        times = levels.spread(days)
    refuse_missing(name, np.isnan(times), rows, "time")
    return np.unique(times, return_inverse=True)[1]
