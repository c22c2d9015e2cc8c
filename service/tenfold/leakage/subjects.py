"""Finding the column, or the stem of an id, that says whose row each is.

A subject's rows are alike, but so are a neighbourhood's. What tells them apart is how alike, and
the marks of a study's design: a name like an id's, groups of even size, and rows listed together.
The more marks there are, the less similarity is asked for.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.leakage.similarity import Pairs, RankedColumns, sample_with_pairs, spread_out
from tenfold.plan.data import GroupPattern
from tenfold.tables import cells
from tenfold.tables.columns import identifiers
from tenfold.tables.columns.features import Features
from tenfold.tables.columns.stems import likely_patterns, stems
from tenfold.tables.layout import Feature
from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.memo import Memo

_ENOUGH_SIMILARITY = (
    ((0.0, 0.85), (0.85, 0.3)),
    ((0.0, 0.55), (0.5, 0.25), (0.9, 0.0)),
    ((0.0, 0.25), (0.25, 0.0)),
)
"""For no mark, one, and more: the pairs of (target, features) of which one must be reached."""
_MOST_FROM_RESIDUALS = 0.25
"""Any category with an effect shows in the residuals, so they only ever bear out two marks."""
_FEWEST_GROUPS, _MANY_GROUPS = 4, 10
_LARGEST_SHARE = 0.25
_COLUMNS_AT_EACH_END, _COMPARED_FEATURES = 50, 40
_ORDINARY_CATEGORY = re.compile(
    r"(?<![a-z])(zip|post(al)?|neighbou?rhood|make|manufacturer|brand)(code)?(?![a-z])",
    re.IGNORECASE,
)
"""Their rows can be as alike as a subject's, but new rows will have the same values again."""


@dataclass(frozen=True, eq=False)
class Subjects:
    key: str | GroupPattern
    """As `data.groups` would name them."""
    column: str
    groups: Ints
    """Each row's, from 0; -1 for a missing value."""
    named: bool
    """Whether the column's name says so too."""
    marks: int


@dataclass(frozen=True, eq=False)
class _Grouping:
    column: str
    values: Floats | cells.Column
    coded: bool
    """Whether its labels are numbers or codes, such as S01, rather than words."""
    pattern: str | None = None
    numeric: bool = False

    @property
    def is_named(self) -> bool:
        return identifiers.is_subject_name(self.column) and self.pattern is None

    def groups(self, rows: Ints | None = None) -> Ints:
        """Numbered in the order of their values; -1 for a missing value."""
        values = self.values
        if isinstance(values, np.ndarray):
            numbers = values if rows is None else values[rows]
            return np.where(np.isnan(numbers), -1, np.unique(numbers, return_inverse=True)[1])
        text = values if rows is None else values.take(cells.from_numpy(rows))
        return cells.distinct(stems(text, self.pattern) if self.pattern else text)[1]


@dataclass(frozen=True, eq=False)
class _Sample:
    """Some rows, ranked only once a column needs them."""

    dataset: Dataset
    rows: Ints

    @cached_property
    def target(self) -> RankedColumns:
        return RankedColumns.of_target(self.dataset, self.rows)

    @cached_property
    def columns(self) -> Ints:
        return spread_out(np.arange(len(self.dataset.names)), _COMPARED_FEATURES)

    @cached_property
    def features(self) -> RankedColumns:
        def ranked() -> RankedColumns:
            values = self.dataset.x[self.rows, self.columns].T
            return RankedColumns.of(values, self.dataset.levels[self.columns] > 0)

        return Memo.of(self.dataset).get(ranked, "ranked columns")

    @cached_property
    def residuals(self) -> RankedColumns:
        """Growth over a subject's visits, say, hides how alike they are in the target itself."""
        return self.target.residuals(self.features)

    def similarity(self, column: str, groups: Ints, beside_next: bool) -> tuple[float, float]:
        """Of the rows in one group: in the target, and in the other features."""
        within, between = _pairs(groups)
        compared_with = between if beside_next else None
        others = self.columns != self.dataset.positions.get(column, -1)
        target = self.target.similarity(within, compared_with)
        if target < _MOST_FROM_RESIDUALS and self.dataset.n_classes <= 2:
            unexplained = self.residuals.similarity(within, compared_with)
            target = max(target, min(unexplained, _MOST_FROM_RESIDUALS))
        return target, self.features.similarity(within, compared_with, others)


def find_subjects(dataset: Dataset, columns: Sequence[Features]) -> Subjects | None:
    """Among several that would do, the clearest, and then the one with the largest groups."""
    sample = _Sample(dataset, sample_with_pairs(dataset.n_rows))
    features, *unused = columns
    groupings = chain(
        _id_groupings(features, sample.rows),
        Memo.of(dataset).each(lambda: _feature_groupings(features, sample.rows), "groupings"),
        *(own(each, sample.rows) for each in unused for own in (_id_groupings, _feature_groupings)),
    )
    found = [subjects for grouping in groupings if (subjects := _judge(grouping, sample))]
    return max(found, key=lambda s: (s.named, min(s.marks, 2), -s.groups.max()), default=None)


def _id_groupings(features: Features, rows: Ints) -> Iterator[_Grouping]:
    for name, ids in features.identifiers.items():
        if identifiers.is_subject_name(name) or identifiers.is_id_name(name):
            yield _Grouping(name, ids, coded=True)
        if not isinstance(ids, np.ndarray):
            yield from _stem_groupings(name, ids, rows)


def _feature_groupings(features: Features, rows: Ints) -> Iterator[_Grouping]:
    inner = range(_COLUMNS_AT_EACH_END, len(features.kept) - _COLUMNS_AT_EACH_END)
    for j, feature in enumerate(features.kept):
        if j in inner and not identifiers.is_subject_name(feature.name):
            continue
        if len(feature.levels) >= _FEWEST_GROUPS:
            values = features.x[:, j]
            labels = feature.levels[:100]
            coded = all(any(map(str.isdigit, label)) for label in labels)
            yield _Grouping(feature.name, values, coded)
            if coded and len(feature.levels) > _MANY_GROUPS and not np.isnan(values).any():
                yield from _coarser_stems(feature, values, rows)
        elif feature.kind == "number" and _could_number_groups(feature, features.x[rows, j]):
            yield _Grouping(feature.name, features.x[:, j], coded=True, numeric=True)


def _could_number_groups(feature: Feature, values: Floats) -> bool:
    """Bits and genotypes have too few values."""
    few = (feature.high or 0) - (feature.low or 0) + 1 < _FEWEST_GROUPS
    return not (few or (values > np.floor(values)).any())


def _coarser_stems(category: Feature, codes: Floats, rows: Ints) -> Iterator[_Grouping]:
    """Such as the subject in a session's name."""
    levels = pa.chunked_array([cells.from_strings(category.levels)])
    ids = levels.take(cells.from_numpy(codes.astype(np.int64)))
    for grouping in _stem_groupings(category.name, ids, rows):
        if grouping.pattern and len(stems(levels, grouping.pattern).unique()) < len(levels):
            yield grouping


def _stem_groupings(name: str, ids: cells.Column, rows: Ints) -> Iterator[_Grouping]:
    some = ids.take(cells.from_numpy(rows[:200]))
    if _all_match(some, r"\d"):
        numbered = _all_match(some, r"_\d+$")
        for pattern in likely_patterns(some):
            yield _Grouping(name, ids, numbered or _all_match(stems(some, pattern), r"\d"), pattern)


def _all_match(text: cells.Column, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def _judge(grouping: _Grouping, sample: _Sample) -> Subjects | None:
    name, named = grouping.column, grouping.is_named
    like_id = identifiers.is_id_name(name) if grouping.pattern is None else grouping.coded
    if _ORDINARY_CATEGORY.search(name):
        return None
    sampled = grouping.groups(sample.rows)
    if sampled.max() + 1 < (_FEWEST_GROUPS if named else _MANY_GROUPS):
        return None
    # Rows with one value of a measurement, such as age, are hardly more alike than rows with the
    # next value. With an id they are.
    target, features = sample.similarity(name, sampled, grouping.numeric and not like_id)
    if not named and not _is_enough(target, features, marks=2):
        return None

    groups = grouping.groups()
    known = groups[groups >= 0]
    sizes = np.bincount(known)
    small = len(sizes) >= _MANY_GROUPS and int(sizes.max()) <= _LARGEST_SHARE * len(groups)
    marks = like_id + _design_marks(grouping, known)
    if len(known) < 0.9 * len(groups) or sizes.max() < 2:
        accepted = False
    elif named:
        accepted = small or marks > 1 or _is_enough(target, features, marks=2)
    else:
        mostly_repeated = int(sizes[sizes > 1].sum()) >= len(groups) / 2
        accepted = small and mostly_repeated and _is_enough(target, features, marks)
    if not accepted:
        return None
    key = GroupPattern(column=name, pattern=grouping.pattern) if grouping.pattern else name
    return Subjects(key, name, groups, named, marks)


def _is_enough(target: float, features: float, marks: int) -> bool:
    return any(target >= a and features >= b for a, b in _ENOUGH_SIMILARITY[min(marks, 2)])


def _design_marks(grouping: _Grouping, groups: Ints) -> int:
    sizes = np.bincount(groups)
    # Rows that fall into categories by chance give sizes whose variance is at least their mean.
    even = sizes.mean() >= 2 and sizes.var() <= (sizes.mean() - 1) / 3
    # Words are often sorted, so rows that lie together say little about them.
    return int(even) + int(grouping.coded and listed_together(groups))


def listed_together(groups: Ints) -> bool:
    """Whether nearly every group is one run of rows."""
    return bool(np.count_nonzero(np.diff(groups)) < 1.2 * (groups.max() + 1))


def _pairs(groups: Ints) -> tuple[Pairs, Pairs]:
    """Of rows in random order: pairs from one group, and pairs from a group and the next."""
    order = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
    same = np.diff(groups[order]) == 0
    first, second = order[:-1][same], order[1:][same]
    sizes = np.bincount(groups[order])
    following = np.where(groups[first] + 1 < len(sizes), groups[first] + 1, groups[first] - 1)
    member = np.arange(len(first)) % sizes[following]
    return (first, second), (first, order[(np.cumsum(sizes) - sizes)[following] + member])
