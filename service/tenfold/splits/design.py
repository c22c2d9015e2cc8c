"""A sweep's outer splits, and the rule that makes the inner ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tenfold.errors import InputError
from tenfold.plan.schema import Plan, Splitting
from tenfold.splits.columns import SplitColumn
from tenfold.splits.groups import TIME_BLOCKS, join, strays, time_blocks
from tenfold.splits.methods import Fold, split
from tenfold.splits.split_source import GivenSplitter, SplitSource, Structure
from tenfold.tables.data import Data
from tenfold_workers.arrays import Array, Ints
from tenfold_workers.data.rows import OUTSIDE, Partition, Rows, Split, all_rows

_SHARED_FOLDS = range(3, 11)
_MOST_LONE_SEARCHES, _BLOCKS = 500, 20


@dataclass(frozen=True, eq=False)
class Design:
    outer: list[Fold]
    final_rows: Rows
    """What the saved models are fitted on: all rows, but for an external test cohort."""
    outer_plan: Splitting
    inner_plan: Splitting | None
    """None where the other outer folds serve as inner folds."""
    units: Ints | None
    """Each row's sampling unit, from 0: its group, or its set of copies."""
    independent_units: Ints | None
    """The same for standard errors, where a whole fold or a block of time may count as one."""
    notes: list[str]
    doubts: list[str]
    seed: int
    inner_structure: Structure
    blocks: Partition | None
    """For a long leave-one-out: the splits of a block share one search, on the other blocks."""

    @property
    def has_test_cohort(self) -> bool:
        """Whether one named cohort tests the models, so that the tested fit is the one to keep."""
        return self.outer_plan.test is not None

    @cached_property
    def final_rows_by_fold(self) -> Rows:
        """The final rows, named by the outer folds if they are made of those."""
        folds = self.outer[0].train.partition
        is_whole = folds.copies is None and folds.size == self.final_rows.size == len(folds.labels)
        return Rows(folds, (), others=True) if is_whole else self.final_rows

    def searches(self) -> list[list[int | None]]:
        """The outer splits' positions, and None for the final fit, by the search they share."""
        if self.has_test_cohort:
            return [[None, 0]]
        grouped: dict[int | None, list[int | None]] = {None: [None]}
        for position in range(len(self.outer)):
            grouped.setdefault(self._search_of(position), []).append(position)
        return list(grouped.values())

    def tuning_rows(self, position: int | None) -> Rows:
        if position is None:
            return self.final_rows
        if self.blocks is None:
            return self.outer[position].train
        return Rows(self.blocks, (self._search_of(position),), others=True)

    def inner(self, position: int | None) -> list[Split]:
        """The splits of one outer training set or, with None, of the final rows."""
        if position is None and self.has_test_cohort:
            position = 0
        if self.inner_plan is None:
            return list(self.outer) if position is None else self._other_folds(self.outer[position])
        if position is None:
            source = SplitSource(self.inner_structure, self.final_rows, "inner", "the table")
            return list(split(source, self.inner_plan, self.seed, "final"))
        outer = self.outer[position]
        place = f"the training set of outer fold {outer.fold} (repeat {outer.repeat})"
        source = SplitSource(self.inner_structure, self.tuning_rows(position), "inner", place)
        search = self.outer[self._search_of(position)]
        return list(split(source, self.inner_plan, self.seed, "inner", search.repeat, search.fold))

    def _search_of(self, position: int) -> int:
        return position if self.blocks is None else position % _BLOCKS

    def _other_folds(self, outer: Fold) -> list[Split]:
        partition = outer.train.partition
        return [
            Split(Rows(partition, (outer.fold, other), others=True), Rows(partition, (other,)))
            for other in range(len(partition.sizes))
            if other != outer.fold
        ]


def design_splits(plan: Plan, data: Data, splitters: Mapping[str, Any] | None = None) -> Design:
    structure = _structure(plan, data, splitters or {})
    everything = all_rows(data.dataset.n_rows)
    source = SplitSource(structure, everything, "outer", "the table")
    outer_plan = _with_defaults(plan.outer or Splitting(), structure)
    outer = split(source, outer_plan, plan.seed, "outer")
    if outer_plan.method == "splitter":
        outer_plan = outer_plan.model_copy(update={"repeats": outer[-1].repeat + 1})
    notes = []
    folds = len(outer) // outer_plan.repeats
    if outer_plan.method in ("kfold", "time") and folds < outer_plan.folds:
        notes.append(f"The data allows only {folds} outer folds, not {outer_plan.folds}.")
        outer_plan = outer_plan.model_copy(update={"folds": folds})

    asked = None if plan.inner is None or plan.inner.method == "oob" else plan.inner
    inner_plan = None
    inner_structure = structure
    if asked:
        inner_plan = _with_defaults(asked, structure)
    elif not (all(fold.train.others for fold in outer) and folds in _SHARED_FOLDS):
        inner_plan = _with_defaults(Splitting(), structure)
        inner_structure = _keeping_whole(outer_plan.column, source)
        if inner_structure is not structure and not _follows_time(inner_structure, everything):
            inner_plan = Splitting()
    if inner_plan and inner_plan.method == "time" and "gap" not in inner_plan.model_fields_set:
        inner_plan = inner_plan.model_copy(update={"gap": outer_plan.gap})
    blocks = None
    if outer_plan.method == "loo" and not asked and len(outer) > _MOST_LONE_SEARCHES:
        blocks = Partition((outer[0].test.partition.labels % _BLOCKS).astype(np.int8))
        notes.append(
            f"Any tuning is shared by {_BLOCKS} blocks of the outer splits, each tuned on the "
            "others. Add [inner] to tune every split on all of its training rows."
        )

    units = None if data.groups is None and data.copies is None else source.units
    return Design(
        outer=outer,
        final_rows=everything if outer_plan.test is None else outer[0].train,
        outer_plan=outer_plan,
        inner_plan=inner_plan,
        units=units,
        independent_units=_independent_units(data, outer_plan, outer, units),
        notes=notes + _group_notes(source, outer_plan),
        doubts=_doubts(structure, outer_plan, outer),
        seed=plan.seed,
        inner_structure=inner_structure,
        blocks=blocks,
    )


def _independent_units(
    data: Data, plan: Splitting, outer: list[Fold], units: Ints | None
) -> Ints | None:
    time = data.time if plan.method == "time" or plan.test is not None else None
    if plan.method == "splitter":
        order = np.arange(data.dataset.n_rows) if data.time is None else data.time
        time = order if _tests_follow_training(outer, order) else None
    if time is not None:
        each = math.ceil(TIME_BLOCKS / len(outer))
        blocks = np.zeros(len(time), np.int64)
        for position, fold in enumerate(outer):
            rows = fold.test.indices()
            blocks[rows] = position * each + time_blocks(time[rows], each)
        return blocks
    if plan.follows_table and len(outer) > 1:
        return outer[0].test.partition.labels.astype(np.int64)
    return units


def _tests_follow_training(outer: list[Fold], time: Ints) -> bool:
    return all(time[f.train.indices()].max() <= time[f.test.indices()].min() for f in outer)


def _given(splitter: Any, plan: Plan, data: Data) -> GivenSplitter:
    groups: Array | None = data.groups
    if isinstance(name := plan.data.groups, str) and name in data.carried:
        groups = np.array(data.carried[name].to_pylist())
    y: Array = data.dataset.y
    if data.labels is not None:
        y = np.array(data.labels.to_pylist())[y.astype(np.int64)]
    return GivenSplitter(splitter, y, groups)


def _structure(plan: Plan, data: Data, splitters: Mapping[str, Any]) -> Structure:
    return Structure(
        strata=data.dataset.target.strata(),
        groups=data.groups,
        copies=data.copies,
        time=data.time,
        columns={name: SplitColumn.of(name, column) for name, column in data.split_columns.items()},
        groups_name=f"groups of {plan.data.groups_column!r}",
        splitters={section: _given(own, plan, data) for section, own in splitters.items()},
    )


def _with_defaults(plan: Splitting, structure: Structure) -> Splitting:
    if structure.time is not None and plan.names_no_method:
        return plan.model_copy(update={"method": "time"})
    if not plan.shuffle and "stratify" not in plan.model_fields_set:
        return plan.model_copy(update={"stratify": False})
    return plan


def _keeping_whole(name: str | None, source: SplitSource) -> Structure:
    """Treats the outer column's values as groups, if a training set has several of them."""
    structure = source.structure
    if name is None or len(structure.columns[name].values) < 3:
        return structure
    groups = join([structure.columns[name].codes, source.groups])
    return replace(structure, groups=groups, copies=None, groups_name=f"values of {name!r}")


def _follows_time(structure: Structure, rows: Rows) -> bool:
    """Whether groups can be split by time, as years can and sites that run side by side cannot."""
    try:
        split(SplitSource(structure, rows, "inner", "the table"), Splitting(method="time"))
    except InputError:
        return False
    return True


def _group_notes(source: SplitSource, plan: Splitting) -> list[str]:
    name = source.structure.groups_name
    if source.structure.groups is None:
        return []
    if plan.method == "time":
        return [f"The {name} that appear in a test period are left out of its training set."]
    if plan.follows_table or plan.method == "splitter" or source.units.max() == source.groups.max():
        return []
    groups, units = source.groups.max() + 1, source.units.max() + 1
    return [
        f"Copies of rows join the {groups:,} {name} into {units:,} sets that are split whole. "
        'Set data.copies = "apart" to split by group alone.'
    ]


def _doubts(structure: Structure, plan: Splitting, outer: list[Fold]) -> list[str]:
    doubts = []
    if (
        structure.time is not None
        and plan.method not in ("time", "column")
        and not _tests_follow_training(outer, structure.time)
    ):
        doubts.append(
            f'outer.method = "{plan.method}" ignores data.time, so models are trained on the '
            'future of their test rows. To judge forecasts, use method = "time".'
        )
    if structure.copies is not None and (plan.follows_table or plan.method == "splitter"):
        for partition in dict.fromkeys(fold.test.partition for fold in outer):
            inside = partition.labels != OUTSIDE
            if len(strays(structure.copies[inside], partition.labels[inside])):
                doubts.append(
                    "Copies of a row lie on both sides of the outer split that the plan asks for, "
                    "which can flatter the scores. Remove the copies, or use a shuffled split."
                )
                break
    return doubts
