"""A column as its distinct values in writing, so that each is interpreted only once."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.plan.data import LetterCase
from tenfold.tables import cells
from tenfold.tables.layout import Spelling
from tenfold.text import cell, quoted
from tenfold_workers.arrays import Bools, Floats, Ints

PADDING = " \t\r\n\0\xa0\u2000\u2001\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"
_DIGITS = re.compile(r"([0-9]{1,30})")
NEGATIVE_ZERO = r"^-(0(?:[.,]0*)?)$"
_SIGNED = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")


def tidy(text: str) -> str:
    """Without the differences that cannot be seen."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.strip(PADDING)


def natural(text: str) -> tuple[float, list[str | int], str]:
    """A sort key that puts -1 before 2, and "day 2" before "day 10"."""
    parts = _DIGITS.split(text.casefold())
    number = float(text) if _SIGNED.fullmatch(text) else np.inf
    return number, [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def _bare(text: str) -> str:
    return unicodedata.normalize("NFKC", text).rstrip(".")


def loose(label: str) -> str:
    """Equal for labels that differ by letter case, letter width or a final full stop."""
    return _bare(label).casefold()


def loose_name(name: str) -> str:
    """Equal for column names that differ by letter case, spaces or underscores."""
    return "".join(tidy(name).casefold().replace("_", "").split())


def case_is_noise(labels: Sequence[str], setting: LetterCase) -> bool:
    """Whether these are one label: true of Yes and yes, but not of the codes Aa and aa."""
    if setting != "auto":
        return setting == "ignore"
    labels = list(map(_bare, labels))
    word = labels[0].lower()
    usual = (word, word.upper(), word.title(), word.capitalize())
    is_word = len(word) > 2 or word in ("no", "ok")
    return len(set(labels)) == 1 or (is_word and all(label in usual for label in labels))


@dataclass(frozen=True, eq=False)
class Levels:
    column: str
    values: list[str]
    codes: Ints
    """Each row's position in `values`; -1 for a missing value."""
    rows: Ints
    """Each row's position in the input, for messages."""

    @classmethod
    def from_exact_values(cls, name: str, column: cells.Column, rows: Ints) -> Levels:
        """Return the distinct values as text, with padding. Only a null is a missing value."""
        try:
            values, codes = cells.distinct(cells.decoded(column))
            return cls(name, values.cast(pa.large_string()).to_pylist(), codes, rows)
        except pa.ArrowNotImplementedError, pa.ArrowInvalid:
            raise InputError(
                f"Column {quoted(name)} holds {column.type}, not numbers, text or dates."
            ) from None

    @classmethod
    def of(cls, name: str, column: cells.Column, rows: Ints, spelling: Spelling) -> Levels:
        column = cells.decoded(column)
        levels = cls.from_exact_values(name, column, rows)
        markers = (
            {*spelling.missing, "nan"} if cells.is_number(column.type) else {*spelling.missing}
        )
        return levels.renamed([None if v in markers else v for v in map(tidy, levels.values)])

    def renamed(self, names: Sequence[str | None]) -> Levels:
        """With a new name for each value. Equal names merge, and None is a missing value."""
        places: dict[str, int] = {}
        moves = [-1 if name is None else places.setdefault(name, len(places)) for name in names]
        return replace(self, values=list(places), codes=np.array([*moves, -1])[self.codes])

    def with_one_zero(self) -> Levels:
        """Rounding leaves -0.0 beside 0.0."""
        names = [re.sub(NEGATIVE_ZERO, r"\1", v) if v[:2] == "-0" else v for v in self.values]
        return self if names == self.values else self.renamed(names)

    def sorted(self) -> Levels:
        order = sorted(range(len(self.values)), key=lambda i: natural(self.values[i]))
        codes = np.append(np.argsort(order), -1)[self.codes]
        return replace(self, values=[self.values[i] for i in order], codes=codes)

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    @property
    def varied(self) -> bool:
        """Whether there are as many values as measurements would have, rather than a few codes."""
        return _varied(len(self.values), int(self.counts.sum()))

    def spread(self, numbers: Floats) -> Floats:
        """From a number for each value to one for each row."""
        return np.append(numbers, np.nan)[self.codes]

    def first(self, among: Bools) -> tuple[str, str]:
        """The first of these values, and the start of a message that says where it is."""
        row = int(np.argmax(np.append(among, False)[self.codes]))
        value = self.values[self.codes[row]]
        return value, cell(self.column, int(self.rows[row]), value)

    def case_twins(self) -> list[list[str]]:
        """The sets of values that are loosely equal, the commonest of each first."""
        by_word = defaultdict(list)
        for value, count in zip(self.values, self.counts.tolist(), strict=True):
            by_word[loose(value)].append((-count, value))
        return [[value for _, value in sorted(same)] for same in by_word.values() if len(same) > 1]

    def merged(self, twins: Sequence[Sequence[str]]) -> Levels:
        usual = {value: same[0] for same in twins for value in same}
        return self.renamed([usual.get(value, value) for value in self.values]) if usual else self

    def mostly(self, parsed: Bools) -> bool:
        """Whether the values that did not parse are strays, rather than labels like the rest."""
        counts = self.counts
        kinds = int(parsed.sum())
        good = counts[parsed].sum()
        bad = counts[~parsed].sum()
        bad_kinds = len(parsed) - kinds
        if good > bad and bad <= max(1, 0.02 * (good + bad)):
            return True
        return _varied(kinds, int(good)) and bad_kinds < kinds and bad_kinds <= max(3, kinds // 10)


def _varied(kinds: int, rows: int) -> bool:
    return kinds > 10 or kinds > max(2, rows / 2)
