"""Numbers, as people and programs write them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.errors import InputError
from tenfold.plan.data import DecimalMark
from tenfold.tables import cells
from tenfold.tables.layout import Spelling
from tenfold.text import cell, in_plan
from tenfold_workers.arrays import Bools, Floats, Ints

_MARKS: tuple[DecimalMark, ...] = (".", ",")
_GRAMMAR = {
    mark: re.compile(
        rf"[+-]?(([0-9]+|[1-9][0-9]{{0,2}}(([{other} '][0-9]{{3}})+|(,[0-9]{{2}})+,[0-9]{{3}}))"
        rf"([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")
SYMBOL = re.compile(r" ?[$€£¥₹%] ?")
_PLAIN = r"^-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_INFINITY = re.compile("[+-]?inf(inity)?", re.I | re.A)
_TEXT_CELLS = 1 << 18


def parse_number(text: str, mark: DecimalMark) -> float:
    """NaN for what is not a number."""
    if not text.isascii():
        wide = unicodedata.normalize("NFKC", text)
        # That would also turn 10² into 102.
        text = (text if re.search("[²³¹⁰-₉]", text) else wide).translate(_SIGNS)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if _GRAMMAR[mark].fullmatch(text):
        return float(text.translate(_TO_PLAIN[mark]))
    return float(text) if _INFINITY.fullmatch(text) else np.nan


def looks_numeric(text: str) -> bool:
    return any(not np.isnan(parse_number(SYMBOL.sub("", text, 1), mark)) for mark in _MARKS)


def decimal_mark(
    sample: Iterable[str], separator: str, known: DecimalMark | None
) -> DecimalMark | None:
    """The mark that a file's first cells show; None if it is in doubt.

    Without evidence it is a point, unless the separator or the `known` mark speaks against that.
    """
    points = commas = 0
    doubt = separator == ";"
    for text in sample:
        if "." in text or "," in text:
            point, comma = (bool(_GRAMMAR[mark].fullmatch(text.strip())) for mark in _MARKS)
            points += point and not comma
            commas += comma and not point
            doubt |= point and comma and "," in text
    if points > 10 * commas or (points and separator == ","):
        return "."
    if commas > 10 * points:
        return ","
    return None if doubt or commas or known == "," else "."


def fill_plain(columns: Sequence[cells.Column], out: Floats, spelling: Spelling) -> Bools:
    """Fill the rows of `out` from those columns that hold plain numbers, and say which did."""
    done = np.zeros(len(columns), bool)
    start = 0
    for kind, same in groupby(columns, lambda column: column.type):
        run = list(same)
        if cells.is_number(kind) or pa.types.is_boolean(kind):
            cells.to_floats(cells.end_to_end(run), out[start : start + len(run)].reshape(-1))
            done[start : start + len(run)] = True
        elif cells.is_text(kind):
            step = max(1, _TEXT_CELLS // max(1, out.shape[1]))
            for first in range(0, len(run), step):
                part = run[first : first + step]
                span = slice(start + first, start + first + len(part))
                done[span] = _fill_text(cells.end_to_end(part), out[span], spelling)
        start += len(run)
    return done


def _fill_text(text: cells.Column, out: Floats, spelling: Spelling) -> Bools:
    text = cells.without(text, spelling.missing)
    plain = np.ones(len(out), bool)
    if spelling.decimal != ".":
        plain &= ~cells.to_bools(pc.match_substring(text, ".")).reshape(out.shape).any(axis=1)
    if spelling.decimal == ",":
        text = pc.replace_substring(text, ",", ".")
    try:
        text[:256].cast(pa.float64())  # A cast is slow to fail, so a little is tried first.
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        if len(out) == 1:
            return np.zeros(1, bool)
        fits = pc.match_substring_regex(text, _PLAIN)
        plain &= ~cells.to_bools(pc.invert(fits)).reshape(out.shape).any(axis=1)
        numbers = pc.if_else(fits, text, pa.nulls(1, text.type)[0]).cast(pa.float64())
    cells.to_floats(numbers, out.reshape(-1))
    return plain


def blank_sentinels(values: Floats, spelling: Spelling, among: Bools | None = None) -> None:
    """A number in `missing`, such as -999, is a missing value however it is written.

    `values` is (columns, rows), and `among` picks the columns that hold numbers.
    """
    for sentinel in sentinels_of(spelling):
        values[(values == sentinel) & (True if among is None else among[:, None])] = np.nan


def sentinels_of(spelling: Spelling) -> Iterator[float]:
    for word in spelling.missing:
        sentinel = parse_number(word, spelling.decimal or ".")
        if np.isnan(sentinel):  # A plan's own numbers have a point, whatever the table has.
            sentinel = parse_number(word, ".")
        if not np.isnan(sentinel):
            yield float(sentinel)


def refuse_infinity(names: Sequence[str], values: Floats, rows: Ints) -> None:
    """`values` is (columns, rows)."""
    if (infinite := np.isinf(values)).any():
        column, row = np.argwhere(infinite)[0]
        value = str(values[column, row])
        raise InputError(
            f"{cell(names[column], int(rows[row]), value)}, and no model can use an infinity."
            f" Correct it, or add missing = {in_plan([value])} under [data] to read it as missing."
        )
