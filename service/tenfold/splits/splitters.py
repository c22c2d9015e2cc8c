"""The splits of a scikit-learn splitter that a program passes."""

import warnings
from collections.abc import Sequence
from itertools import islice

import numpy as np

from tenfold.errors import InputError
from tenfold.splits.split_source import SplitSource, each_part, two_parts
from tenfold_workers.arrays import Ints
from tenfold_workers.data.rows import OUTSIDE, Split


def from_splitter(source: SplitSource, most: int) -> list[list[Split]]:
    """By repeat. A new one starts with a test set that overlaps an earlier one."""
    repeats: list[list[tuple[Ints, Ints]]] = []
    tested = np.ones(len(source.rows), bool)
    for train, test in _index_pairs(source, most):
        if tested[test].any():
            repeats.append([])
            tested[:] = False
        tested[test] = True
        repeats[-1].append((train, test))
    return [_as_splits(source, pairs) for pairs in repeats]


def _index_pairs(source: SplitSource, most: int) -> list[tuple[Ints, Ints]]:
    structure, rows, where = source.structure, source.rows, source.section
    if (own := structure.splitters.get(where)) is None:
        raise InputError(
            f'{where}.method = "splitter" stands for an object. Pass that to tenfold.run again, or '
            "name another method."
        )
    groups = None if own.groups is None else own.groups[rows]
    try:
        with warnings.catch_warnings(action="ignore"):  # such as that it has no use for groups
            found = own.splitter.split(rows[:, None], own.y[rows], groups)
            positions = np.arange(len(rows))
            pairs = [(positions[train], positions[test]) for train, test in islice(found, most + 1)]
    except (IndexError, TypeError, ValueError) as error:
        hint = (
            " Name data.groups, or pass groups."
            if groups is None and "groups" in str(error)
            else ""
        )
        raise InputError(
            f"The {where} splitter cannot split {source.place}: {str(error).rstrip('.')}.{hint}"
        ) from error
    if not 0 < len(pairs) <= most:
        raise InputError(f"The {where} splitter must give from 1 to {most:,} splits of these rows.")
    for train, test in pairs:
        _check(source, train, test)
    return pairs


def _check(source: SplitSource, train: Ints, test: Ints) -> None:
    subject = f"The {source.section} splitter"
    if not (len(train) and len(test)):
        raise InputError(f"{subject} leaves a training set or a test set empty.")
    if np.bincount(np.append(train, test)).max() > 1:
        raise InputError(f"{subject} uses a row twice in one split. Each may be on one side, once.")
    if np.isin(source.groups[test], source.groups[train]).any():
        raise InputError(
            f"{subject} puts some of the {source.structure.groups_name} on both sides of a split. "
            "Use one that keeps them whole, such as GroupKFold."
        )


def _as_splits(source: SplitSource, pairs: list[tuple[Ints, Ints]]) -> list[Split]:
    """As one partition where they are folds, so that they can share fits."""
    count = len(source.rows)
    covers = sum(len(test) for _, test in pairs) == count
    if covers and all(len(train) + len(test) == count for train, test in pairs):
        return each_part(source.partition(_labels(count, [test for _, test in pairs])), len(pairs))
    return [two_parts(source.partition(_labels(count, pair))) for pair in pairs]


def _labels(count: int, parts: Sequence[Ints]) -> Ints:
    labels = np.full(count, OUTSIDE)
    for label, rows in enumerate(parts):
        labels[rows] = label
    return labels
