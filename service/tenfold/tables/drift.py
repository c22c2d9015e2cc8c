"""How new rows differ from the training rows: unseen labels, new missing values, values far out of
range.
"""

from collections.abc import Sequence

import numpy as np

from tenfold.errors import InputError
from tenfold.tables.layout import Feature
from tenfold.tables.parsing.conversion import Converted
from tenfold.text import counted, named, quoted
from tenfold_workers.arrays import Bools, Floats

_FAR, _ABSURD = 2, 10
"""Distances from the training range, in widths of that range."""
_FEW_ROWS = 10
"""In fewer, a column may be mostly missing values, rare labels or outliers by chance."""
_FEW_LEVELS = 5
"""A category with no more is taken to have shown all its labels in training."""
_MOST_NAMED = 8


class DriftCheck:
    """Counts over all the batches of one table, for the features that a model uses."""

    def __init__(
        self, features: Sequence[Feature], used: Bools | None = None, reads_text: bool = False
    ) -> None:
        """With `reads_text`, a model takes unseen labels as they are, so free text may be new."""
        self.features = features
        self.reads_text = reads_text
        self.used = np.ones(len(features), bool) if used is None else used
        self.notes: dict[str, str] = {}
        """By column: how it was read, where there was a choice."""
        self.file_notes: list[str] = []
        """On rows of the file that were passed over."""
        # What a report did not store is NaN, which fails every comparison.
        stored = np.array([(f.low, f.high, f.missing_share) for f in features], float)
        self._low, self._high, self._missing_share = stored.T
        self._rows = 0
        self._lost, self._unread, self._far, self._absurd = np.zeros((4, len(features)), int)
        self._unread_example: dict[int, str] = {}
        self._far_example: dict[int, float] = {}

    def add_unread(self, position: int, column: Converted) -> None:
        row_count = column.levels.counts[column.failed].sum()
        if self.reads_text and self.features[position].is_free_text:
            self._lost[position] -= row_count  # `add` counts them as missing.
            return
        self._unread[position] += row_count
        self._unread_example.setdefault(position, column.levels.first(column.failed)[0])

    def add(self, values: Floats) -> None:
        """`values` is (features, rows), with NaN for what is missing or could not be read."""
        self._rows += values.shape[1]
        self._lost += np.isnan(values).sum(axis=1)
        with np.errstate(over="ignore"):
            width = np.where(self._high > self._low, self._high - self._low, np.nan)
            beyond = np.maximum(
                self._low - np.fmin.reduce(values, axis=1),
                np.fmax.reduce(values, axis=1) - self._high,
            )
            for j in np.flatnonzero(beyond > _FAR * width).tolist():
                distance = np.maximum(self._low[j] - values[j], values[j] - self._high[j])
                self._far[j] += np.count_nonzero(distance > _FAR * width[j])
                self._absurd[j] += np.count_nonzero(distance > _ABSURD * width[j])
                self._far_example.setdefault(j, values[j, np.nanargmax(distance)])

    def refuse_faults(self) -> None:
        if faults := self.faults():
            raise InputError(
                f"Most of a column that the model uses is unreadable to it. {' '.join(faults)}"
                " Correct the table, or pass --force (force=True in Python) to predict anyway."
            )

    def faults(self) -> list[str]:
        """A sentence for each column of which the model can read less than half."""
        return self._described(self._broken())

    def warnings(self) -> list[str]:
        odd = (self._unread > 0) | (self._far > 0) | self._newly_missing()
        return [*self.file_notes, *list(self.notes.values())[:_MOST_NAMED], *self._described(odd)]

    def _expected(self) -> Floats:
        """How many values each column would have, with as many missing values as in training."""
        return np.asarray(self._rows * (1 - self._missing_share))

    def _newly_missing(self) -> Bools:
        missing = self._lost - self._unread
        expected = self._expected()
        mostly = (expected >= _FEW_ROWS) & (self._rows - missing < expected / 2)
        return np.asarray((missing > 0) & ((self._missing_share == 0) | mostly))

    def _broken(self) -> Bools:
        # New rows are expected to come later than the training rows.
        is_date = np.array([feature.kind == "date" for feature in self.features])
        far, absurd = np.where(is_date, 0, [self._far, self._absurd])
        if self._rows >= _FEW_ROWS:
            expected = self._expected()
            readable = self._rows - self._lost - far
            depleted = (expected >= _FEW_ROWS) & (readable < expected / 2)
            return np.asarray(depleted | (self._unread + far > self._rows / 2))
        closed = np.array([len(feature.levels) <= _FEW_LEVELS for feature in self.features])
        broken = self.used & (np.where(closed, self._unread, 0) + absurd > self._rows / 2)
        # Among thousands of columns, any one row is an outlier in a few.
        by_chance = broken.sum() < self.used.sum() / 100
        return np.asarray(broken & (self._unread > 0) if by_chance else broken)

    def _described(self, among: Bools) -> list[str]:
        positions = np.flatnonzero(among & self.used)
        positions = positions[np.argsort(-(self._unread + self._far)[positions], kind="stable")]
        newly_missing = self._newly_missing()
        sentences = [self._sentence(j, newly_missing[j]) for j in positions[:_MOST_NAMED].tolist()]
        if rest := [self.features[j].name for j in positions[_MOST_NAMED:]]:
            sentences.append(f"The same goes for {named(rest)}.")
        return sentences

    def _sentence(self, j: int, newly_missing: bool) -> str:
        feature = self.features[j]
        parts = []
        if unread := int(self._unread[j]):
            example = quoted(self._unread_example[j])
            if feature.kind == "category":
                known = named(feature.levels)
                what = f"{counted(unread, 'unseen label')}, such as {example}"
                parts.append(f"{what} (training had {known})")
            else:
                parts.append(f"{counted(unread, 'unreadable value')}, such as {example}")
        if far := int(self._far[j]):
            ends = self._far_example[j], self._low[j], self._high[j]
            value, low, high = (_shown(number, feature) for number in ends)
            parts.append(
                f"{counted(far, 'value')} far out of range, such as {value}"
                f" (training had {low} to {high})"
            )
        missing = int(self._lost[j]) - unread
        if missing and (newly_missing or not np.isnan(self._missing_share[j])):
            share = self._missing_share[j]
            had = f"{100 * share:.2g}%" if share else "none"
            parts.append(f"{counted(missing, 'missing value')} (training had {had})")
        rows = counted(self._rows, "row")
        return f"In {rows}, column {quoted(feature.name)} has {', and '.join(parts)}."


def _shown(number: float, feature: Feature) -> str:
    return str(np.datetime64(int(number), "D")) if feature.kind == "date" else f"{number:g}"
