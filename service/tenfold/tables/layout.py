"""How a table's columns become numbers. It is saved with a report, to treat new rows alike."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

from tenfold.plan.data import DateOrder, DecimalMark, LetterCase, TaskType
from tenfold_workers.arrays import Floats, Ints

Kind = Literal["number", "category", "date"]

DatePart = Literal["weekday", "month", "hour"]

MISSING_MARKERS = (
    "",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NAN",
    "null",
    "NULL",
    "?",
    ".",
)


class Spelling(BaseModel, frozen=True):
    """How a table writes its values."""

    missing: tuple[str, ...] = MISSING_MARKERS
    not_missing: tuple[float | str, ...] = ()
    """Numbers and dates that are real, although they look like codes for a missing value."""
    decimal: DecimalMark | None = None
    """None where the table leaves it in doubt: each column must then show its own."""
    date_order: DateOrder | None = None
    letter_case: LetterCase = "auto"


class Feature(BaseModel, frozen=True):
    name: str
    kind: Kind
    """A date is days since 1970."""
    levels: tuple[str, ...] = ()
    """A category's labels, sorted. A code is a position here; an unseen label is a missing value.
    """
    decimal: DecimalMark | None = None
    """Where it is not the table's."""
    date_order: DateOrder | None = None
    unit: str | None = None
    """What its numbers were written with, such as % or kg."""
    has_flags: bool = False
    """Whether numbers were followed by status flags such as p or *, which are ignored."""
    is_free_text: bool = False
    """Whether most rows had a label of their own, so that new rows will have new ones."""
    low: float | None = None
    high: float | None = None
    missing_share: float | None = None
    """These three describe the training rows. Reports of release 0.1.0 lack them."""
    source: str | None = None
    part: DatePart | None = None
    """These two are for a part of a date: its column, and which. Such features come last."""

    def misfits(self, values: Floats) -> int:
        """How many of the values are of another order of magnitude than any in training."""
        if self.low is None or self.high is None:
            return 0
        smallest = max(self.low, -self.high, 0)
        largest = max(-self.low, self.high)
        sizes = np.abs(values[values != 0])
        return int(np.count_nonzero((sizes < smallest / 3) | (sizes > 3 * largest)))


class ValueLabels(BaseModel, frozen=True):
    """How a column with SPSS or Stata value labels is read. Codes are keyed as text."""

    labels: dict[str, str]
    missing_codes: tuple[str, ...]
    replaces_codes: bool
    """Whether the column is read as its labels, rather than as its codes."""


class Layout(BaseModel, frozen=True):
    target: str
    task: TaskType
    id: str | None
    features: tuple[Feature, ...]
    time: Feature | None = None
    """The time column, where its date parts are features."""
    spelling: Spelling = Spelling()
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    """These three are the plan's, where it gave them."""
    transposed: bool = False
    headless_width: int | None = None
    """The number of columns of a file that had no header."""
    value_labels: dict[str, ValueLabels] = {}
    """By column name, for the columns in use."""

    @property
    def columns(self) -> tuple[Feature, ...]:
        """Those that new rows must have."""
        own = tuple(feature for feature in self.features if feature.source is None)
        return (*own, self.time) if self.time else own

    def column_positions(self) -> Ints:
        """For each feature, the position in `columns` of the one that it comes from."""
        positions = {column.name: j for j, column in enumerate(self.columns)}
        return np.array([positions[feature.source or feature.name] for feature in self.features])


@dataclass(frozen=True)
class Role:
    column: str
    role: str
    """target, number, category, date, id, groups, time, weights, frequency, split or left out."""
    reason: str
