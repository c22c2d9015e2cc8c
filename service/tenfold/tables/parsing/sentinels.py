"""Values such as -999 or 9999-12-31, which some programs write in place of a missing value."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from tenfold.errors import InputError
from tenfold.tables.layout import Spelling
from tenfold.tables.parsing.dates import parse_date
from tenfold.text import cell, counted, in_plan
from tenfold_workers.arrays import Bools, Floats, Ints

_NINES = [float("9" * n + decimals) for n in range(2, 11) for decimals in ("", ".9", ".99")]
_REPEATED_DIGITS = [float(digit * n) for digit in "78" for n in range(3, 7)]
_BELOW_NINES = [10.0**n - offset for n in range(2, 11) for offset in (2, 3)]
_HIGH = {*_NINES, *_REPEATED_DIGITS, *_BELOW_NINES, 29991231, 99991231}
_LOW = {-code for code in (*_HIGH, 9, 77, 88, *range(100, 1000, 100), 1e3, 1e4, 2**15, 2**31)}
_CODES_BY_END = _LOW, _HIGH
_SECONDARY_CODES = {-9, *(sign * c for c in (*_HIGH, 66, 77, 88, 666, 6666) for sign in (1, -1))}
"""Codes that count beside a more extreme one."""
_MAX_CODE_COUNT = 8
_ISOLATION = 2
"""A sentinel lies this many times the other values' range away from them."""
_GROUP_ISOLATION = 0.5
"""The same for several codes together, which are less likely to occur by chance."""
_MIN_GROUP_GAP = 10
_SENTINEL_DATE = re.compile(
    r"(0\d|29|[3-9]\d)\d\d-.*"  # far in the past or the future
    r"|(1[789]00|1[78]99|2[0-8]99|2[1-9]00)-(01-01|12-3[01])"  # the turn of a century
    r"|1582-10-1[45]|1677-09-2[12]|1753-01-01|19(01|04|60|70)-01-01|2262-04-11"  # epochs and limits
)


def refuse_sentinels(
    names: Sequence[str], values: Floats, ranges: Floats, rows: Ints, spelling: Spelling
) -> None:
    """`values` is (columns, rows), and `ranges` their (columns, 2) smallest and largest."""
    ends = _round_to_code(ranges)
    suspects = (
        (column, end)
        for column, both in enumerate(ends.tolist())
        for end, usual_codes in enumerate(_CODES_BY_END)
        if both[end] in usual_codes and both[end] not in spelling.not_missing
    )
    for column, end in suspects:
        if codes := _find_codes(values[column], end):
            written = [repr(code).removesuffix(".0") for code in codes]
            row = int(np.argmax(values[column] == codes[0]))
            raise _build_sentinel_error(
                cell(names[column], int(rows[row]), written[0]),
                int(np.isin(values[column], codes).sum()),
                f"[{', '.join(written)}]",
                f"[{ends[column, end]:.15g}]",
            )


def _build_sentinel_error(
    location: str, row_count: int, missing: str, not_missing: str
) -> InputError:
    return InputError(
        f"{location}, which looks like a code for a missing value: it stands apart from the"
        f" column's other values, in {counted(row_count, 'row')}. Add missing = {missing} under"
        f" [data] if it is one, or not_missing = {not_missing} if it is real."
    )


def _round_to_code(values: Floats) -> Floats:
    return values.clip(-1e15, 1e15).round(2)  # A float32 is not quite 999.9.


def _count_leading_codes(distinct: Floats, end: int) -> int:
    """Return how many values could be codes. `distinct` is sorted from the extreme at `end`."""
    values = _round_to_code(distinct[:_MAX_CODE_COUNT]).tolist()
    if values[0] not in _CODES_BY_END[end]:
        return 0
    for index, value in enumerate(values[1:], 1):
        is_known_code = value in _SECONDARY_CODES and value * values[0] > 0
        if not (is_known_code or abs(value - values[0]) in (1, 2)):
            return index
    return len(values)


def _find_codes(column: Floats, end: int) -> list[float]:
    """Return the codes at the low (0) or high (1) `end`, such as 9999 and 7777, if isolated."""
    distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if end:
        distinct, counts = distinct[::-1], counts[::-1]
    # Codes at the opposite end would widen the range of the other values.
    opposite_count = _count_leading_codes(distinct[::-1], 1 - end)
    for code_count in range(_count_leading_codes(distinct, end), 0, -1):
        for stop in {len(distinct), len(distinct) - opposite_count}:
            others = distinct[code_count:stop]
            if len(others) > 1 and _is_isolated(distinct[:code_count], counts[:code_count], others):
                return list(distinct[:code_count].tolist())
    return []


def _is_isolated(codes: Floats, counts: Ints, others: Floats) -> bool:
    """`codes` and `others` are sorted from the extreme. `counts` has the rows of each code."""
    extreme, width = codes[0], np.ptp(others)
    gap = abs(codes[-1] - others[0])
    # The extreme stands for the codes next to it, such as 98 and 97.
    outer_gap = abs(extreme - others[0]) if np.ptp(codes) <= 2 else gap
    is_far = gap > 1 and outer_gap > _ISOLATION * width
    if len(codes) > 1 and counts.sum() > 2 and gap > max(_GROUP_ISOLATION * width, _MIN_GROUP_GAP):
        return True
    if counts[0] > 1:
        return bool(is_far or extreme < 0 <= others.min())
    # Among thousands of columns, an outlier is bound to be 99 or 999 once.
    return bool(is_far and (extreme <= -999 or extreme >= 9999))


def list_sentinel_days(spelling: Spelling) -> Iterator[float]:
    """Yield each date in `spelling.missing` that starts with its year, as days since 1970."""
    for word in spelling.missing:
        if re.match(r"\d{4}-\d\d-\d\d", word) and not np.isnan(day := parse_date(word, "ymd")):
            yield float(np.floor(day))


def mask_sentinel_dates(days: Floats, spelling: Spelling, is_date: Bools) -> None:
    """Set the dates in `spelling.missing` to NaN, in any notation and at any time of day.

    `days` is (columns, rows), and `is_date` selects the columns that hold dates.
    """
    for day in list_sentinel_days(spelling):
        days[(np.floor(days) == day) & is_date[:, None]] = np.nan


def check_sentinel_dates(name: str, days: Floats, rows: Ints, spelling: Spelling) -> None:
    """Raise InputError if a column of dates has isolated ones such as 9999-12-31 or 1900-01-01."""
    distinct = np.unique(np.floor(days[~np.isnan(days)]))
    dates = distinct.astype("datetime64[D]").astype(str)
    is_code = np.zeros(len(distinct), bool)
    for index in {*range(len(dates))[:_MAX_CODE_COUNT], *range(len(dates))[-_MAX_CODE_COUNT:]}:
        is_code[index] = bool(_SENTINEL_DATE.fullmatch(dates[index]))
    others = distinct[~is_code]
    if len(others) < 2:
        return
    is_code &= np.maximum(others[0] - distinct, distinct - others[-1]) > _ISOLATION * np.ptp(others)
    codes = [date for date in dates[is_code].tolist() if date not in spelling.not_missing]
    if codes:
        code_days = np.array(codes, "datetime64[D]").astype(np.int64)
        row = int(np.argmax(np.floor(days) == code_days[0]))
        raise _build_sentinel_error(
            cell(name, int(rows[row]), codes[0]),
            int(np.isin(np.floor(days), code_days).sum()),
            in_plan(codes),
            in_plan(codes),
        )
