"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np

from tenfold.errors import InputError
from tenfold.tables.layout import MISSING_MARKERS
from tenfold.tables.parsing.levels import loose_name
from tenfold.tables.parsing.numbers import looks_numeric, parse_number
from tenfold.tables.readers.limits import check_shape
from tenfold.tables.readers.row_profile import (
    SAMPLED_COLUMNS,
    Profile,
    Row,
    filled,
    is_blank,
    is_comment,
)
from tenfold.tables.readers.source import Reading, unique_names, wildcard
from tenfold.text import counted, named
from tenfold_workers.arrays import Floats

HEAD_ROWS = 500
_EXTRA_ROWS = 4
"""The most rows of units or descriptions between the names and the data."""
_YEARS = range(1800, 2101)
_MIN_AXIS_LENGTH = 10
"""Fewer numbers may be in order by chance."""
_ANSWER_TYPES = ("Response", "Open-Ended Response")
"""What a survey's export writes below a question that has a single column."""
_GIVEN_NAME = re.compile(r"column_\d+")


@dataclass(frozen=True)
class Header:
    names: list[str]
    start: int
    """The position of the first row of data."""
    fields: int
    """How many each row has, with those that a trailing separator leaves empty."""
    rows: list[Row]
    """The header as it is written, with its units or descriptions, at the table's width."""
    notes: list[str]

    @property
    def headless(self) -> bool:
        return not self.rows


def skipped_note(rows: Sequence[Row], where: str) -> str:
    starts = [" ".join(" ".join(row[:20]).split()) for row in rows]
    return f"Skipped {counted(len(rows), 'row')} {where}: {named(starts, 2)}"


def usual_length(rows: Sequence[Row]) -> int:
    """The number of fields that most of the later rows have."""
    rows = [row for row in rows if not is_blank(row)]
    plain = [row for row in rows if not is_comment(row)]
    lengths = list(map(len, plain if len(plain) > 1 else rows))
    counts = Counter(lengths[len(lengths) // 3 :])
    return max(counts, key=lambda length: (counts[length], length), default=0)


def _extent(row: Row) -> int:
    return next((j + 1 for j in reversed(range(len(row))) if row[j].strip()), 0)


def row_naming(rows: Sequence[Row], expected: frozenset[str]) -> int | None:
    """The fullest row that has an expected name above values other than that name."""
    wanted = set(map(loose_name, expected))
    wanted -= {name for name in wanted if name[-1:].isdigit() and looks_numeric(name)}
    if not wanted or not rows:
        return None
    for pattern in [name for name in wanted if "*" in name and name.strip("*")]:
        # From one row only, as values may match it too.
        matches = wildcard(pattern)
        by_row = [list(filter(matches, map(loose_name, row))) for row in rows]
        fullest = max(by_row, key=len)
        wanted.update(fullest)
    found: dict[int, set[tuple[int, str]]] = {}
    for i, row in enumerate(rows):
        folded = loose_name("\x01".join(row)).split("\x01")  # One call, as rows can be long.
        if not wanted.isdisjoint(folded):
            found[i] = {(j, name) for j, name in enumerate(folded) if name in wanted}
    uses = Counter(place for places in found.values() for place in places)

    def is_name(i: int) -> bool:
        # Files that were joined end to end repeat the whole header.
        repeats = sum(rows[other] == rows[i] for other in found)
        return any(uses[place] == repeats for place in found[i])

    # A value can equal a name too, so a row of data is never preferred to one above it.
    return min(
        filter(is_name, found),
        key=lambda i: (_has_numbers(rows[i]), -filled(rows[i]), i),
        default=None,
    )


def _has_numbers(row: Row) -> bool:
    return any(looks_numeric(text.strip()) for text in row[:SAMPLED_COLUMNS])


def _is_numeric_header(top: Row, body: Sequence[Row]) -> bool:
    """Return whether the numbers in `top` name columns, as years or wavelengths do.

    They must ascend or descend, and the numbers in `body` must be of another kind.
    """
    columns = [j for j, text in enumerate(top[:SAMPLED_COLUMNS]) if looks_numeric(text)]

    def parse_row(row: Row) -> Floats:
        values = np.array([parse_number(row[j].strip(), ".") for j in columns if j < len(row)])
        return values[np.isfinite(values)]

    def is_monotonic(values: Floats) -> bool:
        steps = np.diff(values)
        return len(values) > 1 and bool((steps > 0).all() or (steps < 0).all())

    def has_only_years(values: Floats) -> bool:
        return len(values) > 0 and bool(np.isin(values, _YEARS).all())

    top_values, body_values = parse_row(top), list(map(parse_row, body))
    if not body or not is_monotonic(top_values):
        return False
    if has_only_years(top_values):
        return len(top_values) > 2 and 2 * sum(map(has_only_years, body_values)) < len(body)
    return len(top_values) >= _MIN_AXIS_LENGTH and not any(map(is_monotonic, body_values))


def _is_data(top: Row, body: Sequence[Row], reading: Reading) -> bool:
    """Whether the top row looks like the rows below it."""
    top = [text.strip() for text in top]
    body = body[:30]
    if reading.expected and all(map(_GIVEN_NAME.fullmatch, reading.expected)):
        return any(map(looks_numeric, top)) or any(text in row for row in body for text in top)
    numbered = [int(text) for text in top if text.isascii() and text.isdigit() and len(text) < 9]
    if len(numbered) >= max(3, len(top) - 2) and {b - a for a, b in pairwise(numbered)} == {1}:
        return False
    if _is_numeric_header(top, body):
        return False
    alike = False
    width = min(len(top), usual_length(body))
    for j in [j for j in range(width) if min(j, width - j) < SAMPLED_COLUMNS // 2]:
        below = [row[j].strip() for row in body if j < len(row)]
        below = [text for text in below if text not in MISSING_MARKERS]
        if top[j] in MISSING_MARKERS or not below:
            continue
        if 2 * sum(map(looks_numeric, below)) > len(below):
            if not looks_numeric(top[j]):
                return False
            alike = True
        alike |= top[j] in below
    return alike


def _first_full(rows: Sequence[Row], length: int, reading: Reading) -> int:
    """The first row that is not a comment or a title: titles fill few of the table's columns."""
    body = [row for row in rows if len(row) == length and not is_blank(row)][-20:]
    usual = sorted(map(filled, body))[len(body) // 2]
    full = (
        i
        for i, row in enumerate(rows)
        if len(row) >= length - 1 and not is_blank(row) and 2 * (filled(row) + (not row[0])) > usual
    )
    first = next(full)
    if is_comment(rows[first]):
        # A header can start with # too, and then data follows it.
        plain = next((i for i in full if not is_comment(rows[i])), None)
        if plain is not None and not _is_data(rows[plain], rows[plain + 1 :], reading):
            return plain
    return first


def _extra_rows(body: Sequence[Row]) -> int:
    """How many of the first rows hold units, descriptions or a second level of names."""
    if not body or _has_numbers(body[0]):
        return 0
    most = min(_EXTRA_ROWS, len(body) // 3)
    # Files that were joined end to end repeat these rows.
    worded = [row for row in body[:most] if not _has_numbers(row)]
    profile = Profile([row for row in body[most:] if row not in worded])
    return len(list(takewhile(profile.is_annotation, body[:most])))


def _is_option_row(upper: Row, body: Sequence[Row]) -> bool:
    """Return whether `body[0]` lists the options of the survey questions in `upper`.

    A checkbox column holds its own option or nothing, so it is no evidence that the row is data.
    """
    if len(body) < 2 or len(body[0]) != len(upper):
        return False
    row = [text.strip() for text in body[0][:SAMPLED_COLUMNS]]
    # Files that were joined end to end repeat both header rows.
    data_rows = [below for above, below in pairwise(body) if upper not in (above, below)]
    data_rows = [other for other in data_rows if len(other) == len(upper)]
    has_subcolumn = any(text and not upper[j].strip() for j, text in enumerate(row) if j)
    if not has_subcolumn and not set(row) & set(_ANSWER_TYPES):
        return False
    for j, text in enumerate(row):
        values = {other[j].strip() for other in data_rows}
        if text not in _ANSWER_TYPES and values <= {text, ""}:
            row[j] = ""
    profile = Profile(data_rows)
    if profile.resembles(row):
        return False
    return bool(set(row) & set(_ANSWER_TYPES) or profile.misfits(row))


def _select_names(upper: Row, lower: Row, reading: Reading) -> Row | None:
    """Return the column names of a header with two levels, or None if it has one.

    Of the possible namings, this is the first that has the most of `reading.expected`.
    """
    if not (joined := _joined(upper, lower)):
        return None
    options = ["" if text.strip() in _ANSWER_TYPES else text for text in lower]
    namings = [_joined(upper, options), joined, None if reading.whole else upper]
    expected_names = set(map(loose_name, reading.expected))

    def count_expected(names: Row) -> int:
        return len(expected_names.intersection(map(loose_name, unique_names(names)[0])))

    return max(filter(None, namings), key=count_expected)


def _joined(upper: Row, lower: Row) -> list[str] | None:
    """Names from two levels, if the upper spans columns and the lower is not enough by itself."""
    if len(upper) != len(lower) or filled(upper) < 2:
        return None
    upper = [text.strip() for text in upper]
    lower = [text.strip() for text in lower]
    groups = list(upper)
    for j in range(1, len(upper)):
        if not upper[j] and lower[j] and lower[j - 1]:
            groups[j] = groups[j - 1]
    uses = Counter(lower)
    names = [
        name if name and uses[name] == 1 else "_".join(filter(None, [group, name]))
        for group, name in zip(groups, lower, strict=True)
    ]
    return names if groups != upper and names != lower else None


def _top(rows: Sequence[Row], length: int, reading: Reading, title: str) -> tuple[int, bool]:
    """The position of the table's first row, and whether that is data."""
    if isinstance(reading.header, bool | None):
        top = row_naming(rows, reading.expected)
        headless = reading.header is False and (top is None or reading.whole)
        if top is None or headless:
            top = _first_full(rows, length, reading)
            headless |= reading.header is None and _is_data(rows[top], rows[top + 1 :], reading)
        return top, headless
    if reading.header > len(rows) or is_blank(rows[reading.header - 1]):
        raise InputError(f"data.header = {reading.header}, but {title} has no names in that row.")
    return reading.header - 1, False


def find_header(rows: Sequence[Row], reading: Reading, title: str) -> Header:
    length = usual_length(rows)
    if not length:
        raise InputError(f"{title} is empty.")
    check_shape(0, length)
    top, headless = _top(rows, length, reading, title)
    start = top + (not headless)
    written = rows[top]
    notes = []
    if not headless and reading.samples_in_rows:
        below = start
        start += _extra_rows(rows[start:]) or _is_option_row(written, rows[start:])
        is_stated = not isinstance(reading.header, bool | None)
        if start > below and (joined := _select_names(written, rows[below], reading)):
            written = joined
            below = below + 1
        elif top and not is_stated and (joined := _select_names(rows[top - 1], written, reading)):
            written = joined
            top = top - 1
        if below - top > 1:
            notes.append("The header has two levels: a name that repeats is joined to its group's.")
        if start > below:
            notes.append(skipped_note(rows[below:start], "of units or descriptions") + ".")
    if skipped := [row for row in rows[:top] if not is_blank(row)]:
        where = skipped_note(skipped, "above the table")
        notes.insert(0, f"{where}; header = ROW says where the names are.")
    body = rows[start:]
    fields = usual_length(body) or len(written)
    extent = max((_extent(row) for row in body if len(row) == fields), default=0)
    if headless:
        names = [f"column_{number}" for number in range(1, extent + 1)]
        notes.append(
            f"The file has no header, so its columns are called column_1 to {names[-1]};"
            " header = true takes the first row as names."
        )
        return Header(names, start, fields, [], notes)
    # R gives its row names no field in the header.
    indent = [""] if len(written) == fields - 1 == extent - 1 else []
    width = len(indent) + max(_extent(written), min(extent, len(written)))

    def fitted(row: Row) -> Row:
        return [*indent, *row, *[""] * width][:width]

    names, renamed = unique_names(fitted(written))
    return Header(names, start, fields, list(map(fitted, rows[top:start])), notes + renamed)
