"""Columns of numbers that are not plain: units, limits of detection, times and decimal marks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from tenfold.errors import InputError
from tenfold.plan.data import DecimalMark
from tenfold.tables.layout import Feature, Spelling
from tenfold.tables.parsing.flags import has_flags, strip_flags
from tenfold.tables.parsing.levels import Levels
from tenfold.tables.parsing.numbers import SYMBOL, looks_numeric, parse_number
from tenfold_workers.arrays import Floats

HOURS, MINUTES = "h:mm", "m:ss"
"""The units of a column of times: what one with two parts, such as 2:48, means there."""

_DIGIT = re.compile(r"\d")
_TIME = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?(?: ?([ap])\.?m\.?)?", re.I | re.A)
_SUFFIX = re.compile(r"(?<=\d)\s?((?:°|[^\W\d_])(?:[^\W\d_]|[/^.°]|(?<=[m^])[23]){0,15})$")
_NUMBER_WITH_SUFFIX = re.compile(r"(-?[$€£¥₹]?\d[\d,]*(?:\.\d+)?)( ?[^\W\d_]{1,7})?")
_MAX_SUFFIX_COUNT = 6
_ORDINALS = ("st", "nd", "rd", "th")
_LIMIT = re.compile(r"([<>]=?|[≤≥]) ?")
_UNSTATED_LIMIT = re.compile(r"< ?(l?lo[dq]|m?dl)|b[dq]l|blo?q", re.I)
_CODES = re.compile(r"\d\d?(,\d\d?)*", re.A)


@dataclass(frozen=True, eq=False)
class Numbers:
    values: Floats
    """For each distinct value; NaN where it is not a number."""
    decimal: DecimalMark | None = None
    """The mark, if it is the column's own."""
    unit: str | None = None
    note: str | None = None
    has_flags: bool = False


def could_be_number(text: str) -> bool:
    [number] = strip_flags([_LIMIT.sub("", text, 1)])
    return looks_numeric(_SUFFIX.sub("", number)) or bool(_TIME.fullmatch(text))


def find_mixed_suffixes(words: Levels) -> list[str]:
    """Return the few units or marks that follow the numbers of a column, as in 1.2 kg and 300 g.

    The list is empty for ids such as 101T and 102N, and for any other text.
    """
    matches = (_NUMBER_WITH_SUFFIX.fullmatch(value) for value in words.values)
    parts = [match.groups("") for match in takewhile(bool, matches) if match]
    suffixes = sorted({suffix.strip() for _, suffix in parts} - {""})
    is_measurement = any(not n.isdigit() or suffix.startswith(" ") for n, suffix in parts)
    is_mixed = len(parts) == len(words.values) and len(suffixes) <= _MAX_SUFFIX_COUNT
    return suffixes if is_measurement and is_mixed else []


def parse_numbers(words: Levels, spelling: Spelling, trained: Feature | None = None) -> Numbers:
    # A few values that repeat, such as 10mg and 20mg, or 1, 2 and >2, serve well as labels.
    measured = trained is not None or words.varied
    texts = words.values
    if measured and (unit := _time_unit(texts, trained)):
        return Numbers(np.array([_seconds(text, unit) for text in texts]), unit=unit)
    is_flagged = trained.has_flags if trained else measured and has_flags(texts)
    texts = strip_flags(texts) if is_flagged else texts
    limits = [_LIMIT.match(text) if measured else None for text in texts]
    texts = [t[limit.end() :] if limit else t for t, limit in zip(texts, limits, strict=True)]
    texts, unit = _without_unit(texts, trained, measured)
    values, mark, note = _with_either_mark(texts, words, spelling, trained)

    limited = np.array([limit is not None for limit in limits], bool)
    below = np.array([limit is not None and limit[0][0] in "<≤" for limit in limits], bool)
    values[below & (values > 0)] /= 2
    if measured and np.isnan(values).any():
        unstated = np.array([bool(_UNSTATED_LIMIT.fullmatch(text)) for text in words.values])
        values[unstated] = _lowest(values, trained)
        limited |= unstated
    if limited.any() and trained is None:
        note = (
            f"{words.first(limited)[1]}: a value below a limit is read as half the limit, and one"
            " above a limit as the limit."
        )
    if is_flagged and trained is None:
        was_stripped = np.array(strip_flags(words.values), object) != np.array(words.values, object)
        flag_note = f"{words.first(was_stripped)[1]}: a flag after a number is ignored."
        note = f"{note} {flag_note}" if note else flag_note
    return Numbers(values, mark, unit, note, is_flagged)


def lists_codes(words: Levels) -> bool:
    """Whether 1,2 is two answers to a question, rather than a number with a decimal comma."""
    if not all(map(_CODES.fullmatch, words.values)):
        return False
    answers = [[int(code) for code in value.split(",")] for value in words.values]
    lists = [codes for codes in answers if len(codes) > 1]
    if any(len(set(codes)) < len(codes) for codes in lists):
        return False
    if all(codes[1:] == [5] for codes in lists):  # Halves, or no commas at all.
        return False
    listed = {code for codes in lists for code in codes}
    alone = listed & {codes[0] for codes in answers if len(codes) == 1}
    ordered = all(codes == sorted(codes) for codes in lists)
    return alone == listed or (ordered and 2 * len(alone) > len(listed))


def _time_unit(texts: Sequence[str], trained: Feature | None) -> str | None:
    if trained:
        timed = trained.unit in (HOURS, MINUTES) and any(":" in text for text in texts)
        return trained.unit if timed else None
    times = []
    for text in filter(_DIGIT.search, texts):
        if not (time := _TIME.fullmatch(text)):
            return None
        times.append(time)
    if not times:
        return None
    short = [time for time in times if not time[3] and not time[5]]
    # Among durations, the few that pass an hour gain a third part.
    if len(times) / 2 < len(short) < len(times) or any(t[4] or int(t[1]) > 24 for t in short):
        return MINUTES
    return HOURS


def _seconds(text: str, unit: str) -> float:
    if not (time := _TIME.fullmatch(text)):
        return np.nan
    first, second, third, fraction, half = time.groups("")
    rest = float("0." + fraction[1:])
    if not (third or half) and (unit == MINUTES or fraction):
        return 60 * int(first) + int(second) + rest
    hour = int(first) % 12 + 12 * (half.lower() == "p") if half else int(first)
    return 3600 * hour + 60 * int(second) + int(third or 0) + rest


def _without_unit(
    texts: list[str], trained: Feature | None, measured: bool
) -> tuple[list[str], str | None]:
    """The texts without the unit that they share, and that unit. Any other is left to fail."""
    known = trained.unit if trained else None
    symbols = [symbol[0].strip() for text in texts if (symbol := SYMBOL.search(text))]
    if len(set(symbols)) == 1 and known in (None, symbols[0]):
        # Beside 50%, a bare 0.5 could mean either.
        if symbols[0] == "%" and len(symbols) != sum(map(looks_numeric, texts)):
            return texts, None
        return [SYMBOL.sub("", text, 1) for text in texts], symbols[0]
    unit = known if trained or not measured else _shared_suffix(texts)
    return [text.removesuffix(unit).rstrip() for text in texts] if unit else texts, unit


def _shared_suffix(texts: Sequence[str]) -> str | None:
    unit, all_codes = None, True
    for text in filter(_DIGIT.search, texts):
        suffix = _SUFFIX.search(text)
        if not suffix or unit not in (None, suffix[1]):
            return None
        unit = suffix[1]
        all_codes &= text[:-1].isdigit() and text[-1].isupper()  # Such as the sample 101T.
    return None if all_codes or unit in _ORDINALS else unit


def _with_either_mark(
    texts: Sequence[str], words: Levels, spelling: Spelling, trained: Feature | None
) -> tuple[Floats, DecimalMark | None, str | None]:
    def read(mark: DecimalMark) -> Floats:
        return np.array([parse_number(text, mark) for text in texts], float)

    inherited = trained.decimal if trained else None
    usual = inherited or spelling.decimal or "."
    other: DecimalMark = "," if usual == "." else "."
    first = read(usual)
    if spelling.decimal and not inherited and not np.isnan(first).any():
        return first, None, None
    second = read(other)
    failures = np.isnan(first).sum(), np.isnan(second).sum()
    if failures[1] < failures[0]:
        return second, other, None
    if (spelling.decimal and not inherited) or np.array_equal(first, second, equal_nan=True):
        return first, inherited, None
    if failures[0] < failures[1]:
        return first, usual, None
    # Each value reads both ways, a thousand times apart.
    _, where = words.first((first != second) & ~np.isnan(first))
    misfits = (trained.misfits(first), trained.misfits(second)) if trained else (0, 0)
    if misfits[1] < misfits[0]:
        return second, other, f'{where}: "{other}" is read as the decimal mark, to fit training.'
    if misfits[0] < misfits[1] or (failures[0] and not trained):
        return first, usual, None
    if inherited:
        return first, usual, f'{where}: "{usual}" is read as the decimal mark, as in training.'
    fix = 'Say which is the decimal mark: decimal = "." or decimal = "," under [data]'
    if trained:
        fix = "Write it without a mark between thousands, or with a fourth decimal"
    raise InputError(f"{where}, where the mark could be decimal or part the thousands. {fix}.")


def _lowest(values: Floats, trained: Feature | None) -> float:
    """What stands for <LOD. The smallest measurement takes the place of the unstated limit."""
    if trained:
        return trained.low if trained.low is not None and trained.low >= 0 else np.nan
    smallest = np.fmin.reduce(values)
    return float(smallest / 2) if smallest >= 0 else np.nan
