"""Telling rows of data from the units, notes and summaries that people put around them."""

import re
from collections import Counter
from collections.abc import Sequence

from tenfold.tables.layout import MISSING_MARKERS
from tenfold.tables.parsing.numbers import looks_numeric

type Row = Sequence[str]
SAMPLED_COLUMNS = 200
_SAMPLED_CELLS = 2000
_NUMBER = "0"
_PLAIN = re.compile(r"-?[0-9]+\.?[0-9]*")


def is_blank(row: Row) -> bool:
    """A code fence, which comes along when a table is copied from a page, counts as blank."""
    return not any(map(str.strip, row)) or (len(row) == 1 and row[0].startswith("```"))


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(("#", "!"))


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _pattern(text: str) -> str:
    is_number = _PLAIN.fullmatch(text) or looks_numeric(text)
    return _NUMBER if is_number else re.sub(r"\d+", _NUMBER, text.casefold())


def _patterns(row: Row) -> dict[int, str]:
    """By position, each cell that has a value: all numbers are alike, and so are P1 and P27."""
    texts = enumerate(map(str.strip, row[:SAMPLED_COLUMNS]))
    return {
        j: _pattern(text)
        for j, text in texts
        if text not in MISSING_MARKERS and any(map(str.isalnum, text))
    }


class Profile:
    """What each column holds in a sample of rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._seen: dict[int, Counter[str]] = {}
        width = max(map(len, rows), default=0)
        most = max(10, _SAMPLED_CELLS // (width + 1))
        for row in rows[:: len(rows) // most + 1]:
            for j, pattern in _patterns(row).items():
                self._seen.setdefault(j, Counter())[pattern] += 1
        self.numeric = {j for j, seen in self._seen.items() if 2 * seen[_NUMBER] > seen.total() > 2}
        self._regular = self.numeric | {
            j for j, seen in self._seen.items() if 4 * len(seen) <= seen.total()
        }

    def resembles(self, row: Row) -> bool:
        """Whether any cell is a number, or like the others in its column."""
        return _NUMBER in _patterns(row).values() or self.has_label(row)

    def has_label(self, row: Row) -> bool:
        """Whether any cell other than a number is like the others in its column."""
        patterns = _patterns(row).items()
        return any(p != _NUMBER and p in self._seen.get(j, ()) for j, p in patterns)

    def misfits(self, row: Row) -> set[int]:
        """The columns of numbers or of a few labels in which the row has other words."""
        return {
            j
            for j, pattern in _patterns(row).items()
            if j in self._regular
            and pattern not in self._seen[j]
            and any(map(str.isalpha, pattern))
        }

    def is_annotation(self, row: Row) -> bool:
        """Whether the row is unlike data in every cell, and by more than one slip of the pen."""
        if self.resembles(row):
            return False
        misfits = self.misfits(row)
        if misfits & self.numeric:
            return len(misfits) > 1 or len(_patterns(row)) == 1 < len(self._seen)
        return len(misfits) > 2
