"""A job's targets. Each goes its own way, and one that cannot be used fails alone."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables.cells import from_strings, is_number
from tenfold.tables.columns.roles import Assignment
from tenfold.tables.columns.row_columns import RowColumns
from tenfold.tables.columns.target import ParsedTarget, read_exact_classes, read_target
from tenfold.tables.layout import Spelling
from tenfold.tables.readers.source import Source
from tenfold.text import quoted
from tenfold_workers.arrays import Ints


@dataclass(frozen=True, eq=False)
class ByTarget[Value]:
    names: list[str]
    """Of all the targets, in the plan's order."""
    many: bool
    """Whether the plan gave a list or a pattern."""
    values: dict[str, Value]
    failures: dict[str, str]
    """Why each of the others is left out."""

    @property
    def first(self) -> Value:
        return next(iter(self.values.values()))

    def map[Other](self, step: Callable[[str, Value], Other]) -> ByTarget[Other]:
        """Raises InputError if the step does so for every target."""
        values, failures = {}, dict(self.failures)
        for name, value in self.values.items():
            try:
                values[name] = step(name, value)
            except InputError as error:
                if not self.many:
                    raise
                failures[name] = str(error)
        if not values:
            raise InputError(f"No target can be used. {first_failure(failures)}")
        return ByTarget(self.names, self.many, values, failures)


def first_failure(failures: dict[str, str]) -> str:
    name, cause = next(iter(failures.items()))
    return f"For {quoted(name)}: {cause}"


class TargetColumn(NamedTuple):
    parsed: ParsedTarget
    rows: Ints
    """Positions among the cases that have any target."""
    notes: list[str]


def read_targets(
    plan: DataPlan,
    source: Source,
    assignment: Assignment,
    own: RowColumns,
    spelling: Spelling,
    exact_targets: Collection[int],
) -> ByTarget[TargetColumn]:
    def read(name: str, position: int) -> TargetColumn:
        column, cases, rows = own.target(position)
        if position in exact_targets:
            parsed = read_exact_classes(name, column, rows, plan)
        else:
            is_untyped = name in source.untyped
            parsed = read_target(name, column, rows, spelling, plan, is_untyped)
        return TargetColumn(parsed, cases, own.notes(position) + parsed.notes)

    positions = {source.names[position]: position for position in assignment.targets}
    many = not isinstance(plan.target, str) or source.is_pattern(plan.target)
    return _of_one_kind(
        ByTarget(list(positions), many, positions, {}).map(read), bool(exact_targets)
    )


def _of_one_kind(targets: ByTarget[TargetColumn], is_exact: bool) -> ByTarget[TargetColumn]:
    """All numbers or all classes, with labels of one type, as they share the report's columns."""
    labels = [column.parsed.labels for column in targets.values.values()]
    types = [own.type for own in labels if own is not None]
    mostly_classes, has_one_type = 2 * len(types) > len(labels), len(set(types)) == 1
    numeric_type = _find_common_numeric_type(set(types)) if is_exact else None

    def checked(name: str, column: TargetColumn) -> TargetColumn:
        if bool(column.parsed.classes) != mostly_classes:
            own, usual = ("numbers", "classes") if mostly_classes else ("classes", "numbers")
            raise InputError(
                f"The target {quoted(name)} seems to hold {own}, and the others {usual}. Set task "
                "under [data], or run it on its own."
            )
        parsed = column.parsed
        if parsed.labels is None or has_one_type:
            return column
        if numeric_type is None:
            common_labels = from_strings(parsed.classes)
        else:
            common_labels = parsed.labels.cast(numeric_type)
        return column._replace(parsed=replace(parsed, labels=common_labels))

    return targets.map(checked)


def _find_common_numeric_type(types: Collection[pa.DataType]) -> pa.DataType | None:
    """Return a type in which labels of all `types` equal their values, or None if there is none."""
    if not all(is_number(label_type) or label_type == pa.bool_() for label_type in types):
        return None
    return pa.float64() if any(map(pa.types.is_floating, types)) else pa.int64()
