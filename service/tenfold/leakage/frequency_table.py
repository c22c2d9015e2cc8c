"""Detect a contingency table: one row for each combination of values, with a count of cases.

Taken as single cases, such rows are unlearnable. Each combination of features occurs once with
each class, so a held-out row's nearest training row has another class.
"""

import re
from collections.abc import Iterator

import numpy as np

from tenfold.errors import InputError
from tenfold.text import in_plan, quoted
from tenfold_workers.arrays import Floats
from tenfold_workers.data.dataset import Dataset

_COUNT_NAME = re.compile(
    r"(.*[^a-z])?(n|n?obs|num(ber)?|freq(uency|s)?|counts?|cnt|cases|total|size|w(eigh)?ts?)([^a-z].*)?",
    re.IGNORECASE,
)
_MAX_FEATURE_COUNT = 20
_MAX_SAMPLE_ROWS = 100_000
_MIN_ROWS_PER_PATTERN = 4 / 3
_MIN_EXPECTED_COLLISIONS_IF_NAMED, _MIN_EXPECTED_COLLISIONS = 1.5, 5
_MIN_VARIATION_COEFFICIENT = 0.7
"""For a column without a count's name. Cell counts vary more than measurements do."""


def refuse_frequency_table(dataset: Dataset, weights_name: str | None, forced: set[str]) -> None:
    """Raise InputError if the weights, or a feature not in `forced`, look like cell counts."""
    if len(dataset.names) > _MAX_FEATURE_COUNT:
        return
    for name, counts, features in _iterate_count_columns(dataset, weights_name, forced):
        has_count_name = name == weights_name or bool(_COUNT_NAME.fullmatch(name))
        if not has_count_name and counts.std() < _MIN_VARIATION_COEFFICIENT * counts.mean():
            continue
        threshold = (
            _MIN_EXPECTED_COLLISIONS_IF_NAMED if has_count_name else _MIN_EXPECTED_COLLISIONS
        )
        if _has_one_row_per_cell(features, dataset.y[: len(features)], threshold):
            instead = " in place of weights" if name == weights_name else ""
            raise InputError(
                f"{quoted(name)} looks like a frequency: the table has one row for each "
                "combination of the other columns and the target. If each row stands for that many "
                f"cases, add frequency = {in_plan(name)} under [data]{instead}. Otherwise add "
                "frequency = false."
            )


def _iterate_count_columns(
    dataset: Dataset, weights_name: str | None, forced: set[str]
) -> Iterator[tuple[str, Floats, Floats]]:
    """Yield the name and values of each column of counts, with the other features' values."""
    x = dataset.x[:_MAX_SAMPLE_ROWS]
    if weights_name and dataset.weights is not None and _are_counts(dataset.weights):
        yield weights_name, dataset.weights, x
    for index, name in enumerate(dataset.names):
        if name not in forced and not dataset.levels[index] and _are_counts(x[:, index]):
            yield name, x[:, index], np.delete(x, index, axis=1)


def _are_counts(values: Floats) -> bool:
    return bool(values.min() >= 0 and np.ptp(values) > 1 and (values == np.round(values)).all())


def _has_one_row_per_cell(features: Floats, y: Floats, min_expected_collisions: float) -> bool:
    """Return whether rows repeat their `features`, but never with the same `y`.

    Independent columns must have been expected to give `min_expected_collisions` equal pairs.
    """
    row_count = len(y)
    pair_count = expected_collisions = row_count * (row_count - 1) / 2
    pattern_codes = np.zeros(row_count, np.int64)
    for column in (*features.T, y):
        feature_pattern_count = pattern_codes.max() + 1  # Its last value precedes y.
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected_collisions *= (counts * (counts - 1) / 2).sum() / pair_count
        if expected_collisions < min_expected_collisions:
            return False
        pattern_codes = np.unique(pattern_codes * len(counts) + codes, return_inverse=True)[1]
    is_distinct = pattern_codes.max() + 1 == row_count
    return bool(is_distinct and row_count >= _MIN_ROWS_PER_PATTERN * feature_pattern_count)
