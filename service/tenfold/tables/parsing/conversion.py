"""From a column's cells to numbers: the one way, for training and for new rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.tables import cells
from tenfold.tables.layout import MISSING_MARKERS, Feature, Spelling
from tenfold.tables.parsing import dates, notation, numbers
from tenfold.tables.parsing.levels import Levels, case_is_noise, loose, tidy
from tenfold.text import in_plan
from tenfold_workers.arrays import Bools, Floats, Ints

TRUTH = {"false": 0.0, "true": 1.0}
_WHOLE_WITH_POINT = re.compile(r"(-?[0-9]+)\.0+")
_NUMERIC_LABEL = re.compile(r"[+-]?[0-9]+(\.[0-9]+|,[0-9]{1,2})?")


@dataclass(frozen=True, eq=False)
class Converted:
    feature: Feature
    """With the decimal mark, unit or date order that this column showed."""
    levels: Levels
    parsed: Floats
    """For each of the words; NaN where it could not be read."""
    note: str | None = None

    @property
    def values(self) -> Floats:
        return self.levels.spread(self.parsed)

    @property
    def failed(self) -> Bools:
        return np.isnan(self.parsed)

    def stray(self, other_fix: str = "") -> InputError:
        value, where = self.levels.first(self.failed)
        return InputError(
            f"{where}, which is not a {self.feature.kind}. Correct it, or add"
            f" missing = {in_plan([value])} under [data] if it marks a missing value{other_fix}."
        )


def convert(
    levels: Levels, feature: Feature, spelling: Spelling, trained: bool = False
) -> Converted:
    """Read the words as the feature's kind. Unless it is `trained`, they settle its notation."""
    if feature.kind == "category":
        levels = category_words(levels)
        return Converted(feature, levels, _codes(levels.values, feature.levels, spelling))
    # Among numbers and dates, NA is a missing value even where the plan keeps it as a label.
    levels = levels.renamed(
        [None if value in MISSING_MARKERS else value for value in levels.values]
    )
    if feature.kind == "date":
        days, order = dates.parse_dates(levels, feature.date_order or spelling.date_order)
        return Converted(feature.model_copy(update={"date_order": order}), levels, days)
    if all(value.lower() in TRUTH for value in levels.values):
        return Converted(feature, levels, np.array([TRUTH[v.lower()] for v in levels.values]))
    found = notation.parse_numbers(levels, spelling, feature if trained else None)
    feature = feature.model_copy(
        update={"decimal": found.decimal, "unit": found.unit, "has_flags": found.has_flags}
    )
    return Converted(feature, levels, found.values, found.note)


def convert_temporal(name: str, column: cells.Column) -> tuple[Feature, Floats] | None:
    """Arrow's own dates as days, and its times as seconds. None for any other type."""
    if cells.is_date(column.type):
        return Feature(name=name, kind="date"), dates.typed_days(column)
    if pa.types.is_time(column.type) or pa.types.is_duration(column.type):
        return Feature(name=name, kind="number", unit=notation.HOURS), dates.typed_seconds(column)
    return None


def read_numbers(
    name: str, column: cells.Column, rows: Ints, spelling: Spelling, notes: list[str] | None = None
) -> Floats:
    """A column that must hold finite numbers, or none. Adds to `notes` how it was read."""
    out = np.empty((1, len(column)))
    if not numbers.fill_plain([cells.decoded(column)], out, spelling)[0]:
        levels = Levels.of(name, column, rows, spelling)
        converted = convert(levels, Feature(name=name, kind="number"), spelling)
        if converted.failed.any():
            raise converted.stray()
        out[0] = converted.values
        if converted.note and notes is not None:
            notes.append(converted.note)
    numbers.blank_sentinels(out, spelling)
    numbers.refuse_infinity([name], out, rows)
    return np.asarray(out[0])


def category_words(levels: Levels) -> Levels:
    """A code is the same whether a program wrote it as 3 or as 3.0."""
    names = list(map(normalize_code, levels.values))
    return levels if names == levels.values else levels.renamed(names)


def normalize_code(text: str) -> str:
    """Return "3" for "3.0", and any other text unchanged."""
    return match[1] if (match := _WHOLE_WITH_POINT.fullmatch(text)) else text


def match_classes(values: Sequence[str], classes: Sequence[str], spelling: Spelling) -> Floats:
    """Return the index in `classes` of each value, or NaN if no class or more than one matches.

    An exact match has priority. Otherwise padding, letter case and number format are ignored.
    """
    exact_indices = {label: index for index, label in enumerate(classes)}
    normalized_classes = tuple(normalize_code(tidy(label)) for label in classes)
    indices = _codes([normalize_code(tidy(v)) for v in values], normalized_classes, spelling)
    class_counts = Counter(normalized_classes)
    ambiguous = [i for i, label in enumerate(normalized_classes) if class_counts[label] > 1]
    indices[np.isin(indices, ambiguous)] = np.nan
    pairs = zip(values, indices.tolist(), strict=True)
    return np.array([exact_indices.get(value, index) for value, index in pairs], float)


def _codes(labels: list[str], levels: tuple[str, ...], spelling: Spelling) -> Floats:
    codes = {level: code for code, level in enumerate(levels)}
    if unseen := [label for label in labels if label not in codes]:
        alike = defaultdict(list)
        for level in levels:
            alike[_meaning(level)].append(level)
        for label in unseen:
            meaning = _meaning(label)
            matches = [
                level
                for level in alike.get(meaning, ())
                if isinstance(meaning, Decimal)
                or case_is_noise([level, label], spelling.letter_case)
            ]
            if len(matches) == 1:
                codes[label] = codes[matches[0]]
    return np.array([codes.get(label, np.nan) for label in labels], float)


def _meaning(label: str) -> Decimal | str:
    """Equal for 02134 and 2134, as a spreadsheet rewrites it, and for Yes and yes."""
    return Decimal(label.replace(",", ".")) if _NUMERIC_LABEL.fullmatch(label) else loose(label)
