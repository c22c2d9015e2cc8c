"""The ways to split a set of rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tenfold.errors import InputError
from tenfold.plan.schema import Splitting
from tenfold.splits.groups import strays
from tenfold.splits.split_source import SplitSource, each_part, two_parts
from tenfold.splits.splitters import from_splitter
from tenfold.splits.stratify import contiguous_folds, held_out, nearest_cuts, shuffled_folds
from tenfold_workers.arrays import Ints
from tenfold_workers.data.rows import OUTSIDE, Split
from tenfold_workers.hashing import generator

MAX_SPLITS = 100_000
MAX_LABELS = 2 * 10**9
"""Rows x partitions, each of which takes a byte or two."""


_MOST_INDICES = 5 * 10**8
"""Rows x splits, from a splitter."""


@dataclass(frozen=True, eq=False)
class Fold(Split):
    repeat: int
    fold: int


def split(source: SplitSource, plan: Splitting, *seed: int | str) -> list[Fold]:
    _check_size(source, plan)
    if plan.method == "splitter":
        most = min(MAX_SPLITS, _MOST_INDICES // len(source.structure.strata))
        repeats: Iterable[list[Split]] = from_splitter(source, most)
    else:
        method = _METHODS[plan.method]
        repeats = (method(source, plan, generator(*seed, r)) for r in range(plan.repeats))
    return [
        Fold(made.train, made.test, repeat, fold)
        for repeat, splits in enumerate(repeats)
        for fold, made in enumerate(splits)
    ]


def _check_size(source: SplitSource, plan: Splitting) -> None:
    splits = plan.repeats * (plan.folds if plan.method in ("kfold", "time") else 1)
    if splits > MAX_SPLITS:
        raise InputError(
            f"[{source.section}] asks for {splits:,} splits; the limit is {MAX_SPLITS:,}. "
            "Lower folds or repeats."
        )
    rows = len(source.structure.strata)
    partitions = plan.folds if plan.method == "time" else plan.repeats
    if partitions * rows > MAX_LABELS:
        raise InputError(
            f"[{source.section}] asks for {partitions:,} different divisions of {rows:,} rows; "
            f"memory is allowed for {MAX_LABELS // rows:,}. Lower folds or repeats."
        )


def _kfold(source: SplitSource, plan: Splitting, rng: np.random.Generator) -> list[Split]:
    units = source.units if plan.shuffle else source.groups
    folds = plan.folds if _is_fixed(plan) else max(2, min(plan.folds, int(units.max()) + 1))
    _count_units(source, units, folds)
    strata = source.strata(plan.stratify)
    if plan.shuffle:
        return each_part(source.partition(shuffled_folds(units, strata, folds, rng)), folds)
    return each_part(source.partition(contiguous_folds(units, strata, folds)), folds)


def _holdout(source: SplitSource, plan: Splitting, rng: np.random.Generator) -> list[Split]:
    _count_units(source, source.units)
    labels = held_out(source.units, source.strata(plan.stratify), plan.test_fraction, rng)
    return [two_parts(source.partition(labels))]


def _leave_one_out(source: SplitSource, plan: Splitting, rng: np.random.Generator) -> list[Split]:
    count = _count_units(source, source.units)
    if count > MAX_SPLITS:
        raise InputError(
            f'{source.section}.method = "loo" would make {count:,} splits; the limit is '
            f'{MAX_SPLITS:,}. Use method = "kfold", which is as accurate on so many rows.'
        )
    return each_part(source.partition(source.units), count)


def _bootstrap(source: SplitSource, plan: Splitting, rng: np.random.Generator) -> list[Split]:
    count = _count_units(source, source.units)
    draws = np.ones(count, np.int64)
    while draws.all():
        draws = np.bincount(rng.integers(count, size=count), minlength=count)
    draws = draws[source.units]
    return [two_parts(source.partition(draws == 0, np.maximum(draws, 1)))]


def _column(source: SplitSource, plan: Splitting, rng: np.random.Generator) -> list[Split]:
    column = source.structure.columns[str(plan.column)]
    codes = column.codes[source.rows]
    if plan.test is not None:
        codes = codes == column.code_of(plan.test, f"{source.section}.test")
    labels = (np.cumsum(np.bincount(codes) > 0) - 1)[codes.astype(np.int64)]
    count = int(labels.max()) + 1
    if count < 2:
        raise InputError(
            f"{source.section}.column {column.name!r} puts all of {source.place} on one side. "
            "Choose another column or method."
        )
    if count > MAX_SPLITS:
        raise InputError(
            f"{source.section}.column {column.name!r} has {count:,} values; the limit is "
            f"{MAX_SPLITS:,} splits. Name it as data.groups instead."
        )
    if len(cut := strays(source.groups, labels)):
        parted = len(np.unique(source.groups[cut]))
        raise InputError(
            f"{source.section}.column {column.name!r} cuts {parted:,} of "
            f"the {source.structure.groups_name}, which would be on both sides of a split. "
            "Give each group one value, or remove data.groups."
        )
    partition = source.partition(labels)
    return each_part(partition, count) if plan.test is None else [two_parts(partition)]


def _time(source: SplitSource, plan: Splitting, rng: np.random.Generator) -> list[Split]:
    if source.structure.time is None:
        raise InputError(f'{source.section}.method = "time" needs data.time = "COLUMN".')
    _, times, sizes = np.unique(
        source.structure.time[source.rows], return_inverse=True, return_counts=True
    )
    cuts = [*_time_cuts(source, plan, sizes), len(sizes)]
    splits = []
    for start, end in pairwise(cuts):
        test = (start <= times) & (times < end)
        tested_groups = np.bincount(source.groups, test) > 0
        train = (times < start - plan.gap) & ~tested_groups[source.groups]
        if train.any():
            splits.append(two_parts(source.partition(np.select([train, test], [0, 1], OUTSIDE))))
    if len(splits) < (plan.folds if _is_fixed(plan) else _fewest_time_folds(source)):
        raise InputError(
            f"A split of {source.place} by time has nothing to train on: the "
            f"{source.structure.groups_name} in its past all appear in its test period too. To "
            "forecast known groups, remove data.groups; to predict new ones, set "
            f'{source.section}.method = "kfold".'
        )
    return splits


def _time_cuts(source: SplitSource, plan: Splitting, sizes: Ints) -> Ints:
    """The first time of each test period."""
    folds = plan.folds
    fewest = _fewest_time_folds(source)
    if not _is_fixed(plan):
        folds = max(fewest, min(folds, len(sizes) - fewest))
    if len(sizes) <= folds:
        fix = "Lower folds" if folds > fewest else "Choose another method"
        raise InputError(
            f"[{source.section}] needs {folds + 1} distinct times to split by time, but "
            f"{source.place} has {len(sizes):,}. {fix} in [{source.section}]."
        )
    rows = len(source.rows)
    # Where it can, the first training set gets two times, so that it can be split again.
    cuts = nearest_cuts(sizes, rows - np.arange(folds, 0, -1) * (rows // (folds + 1)), first=2)
    if source.section == "inner" and not _is_fixed(plan) and cuts[-1] > plan.gap:
        cuts = cuts[cuts > plan.gap]
    elif source.section == "inner" and not _is_fixed(plan) and len(sizes) > plan.gap + 1:
        cuts = np.array([(len(sizes) + plan.gap + 1) // 2])
    if cuts[0] <= plan.gap:
        raise InputError(
            f"{source.section}.gap = {plan.gap} leaves nothing to train on: in {source.place} only "
            f"{cuts[0]:,} distinct times precede the first test period. Lower gap or folds."
        )
    return cuts


def _fewest_time_folds(source: SplitSource) -> int:
    return 2 if source.section == "outer" else 1


def _is_fixed(plan: Splitting) -> bool:
    """A number of folds that the plan does not name gives way to small data."""
    return "folds" in plan.model_fields_set


def _count_units(source: SplitSource, units: Ints, needed: int = 2) -> int:
    count = int(units.max()) + 1
    if count >= needed:
        return count
    structure = source.structure
    what = "distinct rows" if structure.groups is None else structure.groups_name
    if count > 1:
        fix = f"Set {source.section}.folds = {count} or fewer."
    elif source.section == "inner":
        fix = "Tuning needs more; otherwise give each model a single candidate."
    else:
        fix = "Cross-validation needs more."
    if count <= source.groups.max():
        fix += ' Copies of a row count as one, and join their groups, unless data.copies = "apart".'
    raise InputError(
        f"[{source.section}] needs at least {needed:,} {what}, but {source.place} has "
        f"{count:,}. {fix}"
    )


_METHODS: dict[str, Callable[[SplitSource, Splitting, np.random.Generator], list[Split]]] = {
    "kfold": _kfold,
    "holdout": _holdout,
    "loo": _leave_one_out,
    "bootstrap": _bootstrap,
    "column": _column,
    "time": _time,
}
