"""Reading the columns that describe each row, for a training table and a second cohort alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan, GroupPattern
from tenfold.tables import cells
from tenfold.tables.columns import special_columns
from tenfold.tables.columns.stems import read_stems
from tenfold.tables.layout import Spelling
from tenfold.tables.parsing.conversion import category_words
from tenfold.tables.parsing.levels import Levels, case_is_noise
from tenfold.tables.parsing.numbers import looks_numeric
from tenfold.tables.readers.limits import check_shape
from tenfold.tables.readers.source import Source
from tenfold.text import counted, quoted
from tenfold_workers.arrays import Bools, Floats, Ints

MOST_SUBGROUPS = 100
_MOST_NUMBERS = 20
MISSING_LABEL = "(missing)"
_MULTIPLIERS = {"weights": "weight", "frequency": "frequency"}
"""By plan key, the noun for one of its values."""


class RowColumns:
    """The rows that have a target and some weight, with their ids, groups and times."""

    def __init__(
        self,
        plan: DataPlan,
        source: Source,
        targets: Sequence[int],
        special: dict[str, int],
        spelling: Spelling,
        target_spellings: Mapping[int, Spelling],
    ) -> None:
        """`target_spellings` overrides `spelling` for the missing values of some `targets`."""
        self._plan, self._source, self._spelling = plan, source, spelling
        self._special = special
        self.names = {key: source.names[position] for key, position in special.items()}
        self._has_target = {
            position: ~special_columns.missing_rows(
                source.read([position])[0], target_spellings.get(position, spelling)
            )
            for position in targets
        }
        self.keep: Bools = np.any(list(self._has_target.values()), axis=0)
        if not self.keep.any():
            raise self._no_values(targets[0])
        frequencies = self._read_multipliers("frequency", special_columns.read_frequencies)
        weights = self._read_multipliers("weights", special_columns.read_weights)
        self.rows = np.flatnonzero(self.keep)
        self.weights = None if weights is None else weights[self.rows]
        self.case_indices = np.arange(len(self.rows))
        """For each case, its index in `rows`. A row repeats as often as its frequency says."""
        if frequencies is not None:
            check_shape(int(frequencies[self.rows].sum()), len(source.names))
            self.case_indices = self.case_indices.repeat(frequencies[self.rows].astype(np.int64))

    def target(self, position: int) -> tuple[cells.Column, Ints, Ints]:
        """Return the target's values, the indices of the cases that have one, and their rows."""
        keep = self._has_target[position] & self.keep
        if not keep.any():
            raise self._no_values(position)
        case_rows = self.rows[self.case_indices]
        cases = np.flatnonzero(keep[case_rows])
        column = self._filtered(position, keep)
        if len(cases) > len(column):
            column = column.take(cells.from_numpy((keep.cumsum() - 1)[case_rows[cases]]))
        return column, cases, case_rows[cases]

    def notes(self, target: int) -> list[str]:
        """On the rows that are left out."""
        present = self._has_target[target]
        multiplier = " or ".join(name for key, name in _MULTIPLIERS.items() if key in self._special)
        reasons = {"without a target": ~present, f"of {multiplier} 0": present & ~self.keep}
        return [
            f"Left out {counted(int(rows.sum()), 'row')} {reason}."
            for reason, rows in reasons.items()
            if rows.any()
        ]

    def column(self, position: int, complete_role: str | None = None) -> cells.Column:
        name, values = self._source.names[position], self._filtered(position, self.keep)
        if complete_role:
            missing = special_columns.missing_rows(values, self._spelling)
            special_columns.refuse_missing(name, missing, self.rows, complete_role)
        return values

    def ids(self) -> pa.Array | None:
        position = self._special.get("id")
        return None if position is None else special_columns.as_written(self.column(position))

    def groups(self) -> Ints | None:
        if (labels := self._complete.get("groups")) is None:
            return None
        if isinstance(self._plan.groups, GroupPattern):
            labels = read_stems(self.names["groups"], labels, self._plan.groups.pattern, self.rows)
        return special_columns.read_groups(labels, self._spelling)

    def time(self) -> Ints | None:
        if (column := self._complete.get("time")) is None:
            return None
        return special_columns.read_time(self.names["time"], column, self.rows, self._spelling)

    def carried(self) -> dict[str, pa.Array]:
        carried = {self.names[k]: special_columns.as_written(v) for k, v in self._complete.items()}
        if self.weights is not None:
            carried[self.names["weights"]] = cells.from_numpy(self.weights)
        return carried

    def subgroups(self, names: Sequence[str]) -> dict[str, Levels]:
        positions = [self._source.find(name, "data.subgroups") for name in names]
        if self._has_target.keys() & positions:
            raise InputError("data.subgroups cannot name the target.")
        return {self._source.names[position]: self._subgroup(position) for position in positions}

    def _filtered(self, position: int, keep: Bools) -> cells.Column:
        [values] = cells.filtered(self._source.read([position]), keep)
        if pa.types.is_nested(values.type):
            name = quoted(self._source.names[position])
            raise InputError(f"Column {name} holds {values.type}, not single values.")
        return values

    def _no_values(self, target: int) -> InputError:
        return InputError(f"The target {quoted(self._source.names[target])} has no values.")

    def _read_multipliers(
        self, key: str, read: Callable[[str, cells.Column, Ints, Spelling], Floats]
    ) -> Floats | None:
        """Return the weight or frequency of every input row, and remove the zeros from `keep`."""
        if key not in self._special:
            return None
        name, rows = self.names[key], np.flatnonzero(self.keep)
        values = np.zeros(len(self.keep))
        values[rows] = read(
            name, self._filtered(self._special[key], self.keep), rows, self._spelling
        )
        if not values.any():
            raise InputError(f"Every {_MULTIPLIERS[key]} in {quoted(name)} is 0.")
        self.keep &= values > 0
        return values

    @cached_property
    def _complete(self) -> dict[str, cells.Column]:
        keys = [key for key in ("groups", "time") if key in self._special]
        return {key: self.column(self._special[key], key) for key in keys}

    def _subgroup(self, position: int) -> Levels:
        """Missing values are a level of their own, which comes last."""
        name = self._source.names[position]
        levels = category_words(Levels.of(name, self.column(position), self.rows, self._spelling))
        twins = [t for t in levels.case_twins() if case_is_noise(t, self._spelling.letter_case)]
        levels = levels.merged(twins).sorted()
        count = len(levels.values)
        measured = count > _MOST_NUMBERS and np.bincount(levels.codes + 1)[1:].min() == 1
        if count > MOST_SUBGROUPS or (measured and all(map(looks_numeric, levels.values))):
            raise InputError(
                f"data.subgroups names {quoted(name)}, which has {count:,} different values. Add a "
                f"column that sorts them into bands, at most {MOST_SUBGROUPS}, and name that."
            )
        if levels.codes.min() >= 0:
            return levels
        codes = np.where(levels.codes < 0, count, levels.codes)
        return replace(levels, values=[*levels.values, MISSING_LABEL], codes=codes)
