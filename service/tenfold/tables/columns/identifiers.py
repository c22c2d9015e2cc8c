"""Columns that tell which row this is, and nothing about it."""

import re
from functools import lru_cache

import numpy as np

from tenfold.tables.layout import Feature
from tenfold.tables.parsing.levels import Levels
from tenfold_workers.arrays import Bools, Floats

COUNTER = "a row counter"
IDENTIFIER = "an id or free text"
MARKER = "a train/test marker"
EMPTY = "empty"
ONE_LABEL = "one label throughout"

_SUBJECT = (
    "subj(ect)?|patient|pat|participant|person|individual|respondent|user|customer|client|donor"
    "|animal|mouse|household|speaker|student|player"
)
_NUMBER = "no|nr|num|number|code|#"
_SUBJECT_NAME = re.compile(
    rf"(u?{_SUBJECT})[ _.-]?(id|name|{_NUMBER})?|p?t?id|mrn|seqn", re.IGNORECASE
)
_ID_NAME = re.compile(
    r"(?i:(.*[^a-z])?([cefiprsu]?|uu|gu)id|id[^a-z].*|index|row_?names?|unnamed_1|unnamed: 0"
    rf"|(case|record|sample|study|serial|account|order|invoice|row|obs)[ _.-]?(id|{_NUMBER}))"
    r"|.*[a-z]I[dD]"
)
_YEAR_NAME = re.compile(r"(.*[^a-z])?(year|yr|jahr|ann[eé]e|a[nñ]n?o)([^a-z].*)?", re.IGNORECASE)
_MARKER_NAME = re.compile(
    r"(is_?)?train(ing)?(_?set)?|is_?(test|valid)|test_?set|(k|cv_?)?fold", re.IGNORECASE
)
_PARTS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "holdout"}
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_KEPT_NAMES = 2**16
"""Each of many targets asks about every column's name."""


def names_rows(words: Levels) -> bool:
    """Whether text is too varied to be a category: most rows have a value of their own."""
    kinds = len(words.values)
    present = int((words.codes >= 0).sum())
    if kinds <= 20:
        return kinds == present > 2 and (kinds > 10 or present == len(words.codes))
    return kinds > 0.6 * present or sum(value.count(" ") for value in words.values) > 10 * kinds


def may_count_rows(values: Floats, n_rows: int) -> Bools:
    """A cheap test of many columns, given as (columns, rows), that every row counter passes."""
    head = np.sort(values[:, :64])
    whole = (head == np.round(head)).all(axis=1) & (head[:, -1] < head[:, 0] + 4 * n_rows)
    return np.asarray(whole & ((head[:, 1:] == head[:, :-1]).sum(axis=1) <= head.shape[1] // 10))


def counts_rows(column: Floats) -> bool:
    """Whether it numbers the rows, from any start and in any order, even if some are gone."""
    column = column[~np.isnan(column)]
    n = len(column)
    if n < 3 or not _is_whole(column) or not 0.9 * n <= (span := np.ptp(column) + 1) <= 4 * n:
        return False
    moves = np.diff(column)
    repeats = np.count_nonzero(np.diff(np.sort(column)) == 0)
    complete = repeats == 0 and span == n
    if (moves >= 0).all() or (moves <= 0).all():
        return bool(
            complete or (n >= 10 and np.mean(np.abs(moves) == 1) >= 0.5 and repeats <= n / 10)
        )
    # Values drawn at random from this span would have repeated about so many times.
    expected = n * n / (2 * span)
    return bool((complete and n >= 8) or (expected >= 12 and repeats <= expected / 25))


def reason_to_leave_out(feature: Feature, values: Floats, counts_rows: bool) -> str | None:
    """What the name or the labels give away, where the values bear it out."""
    is_counter = counts_rows and not (is_year_name(feature.name) and are_years(values))
    if _PANDAS_INDEX.fullmatch(feature.name) or is_counter:
        return COUNTER
    if len(feature.levels) == 1 and _is_whole(values):
        return ONE_LABEL
    if feature.kind == "number" and is_id_name(feature.name) and could_be_ids(values):
        return IDENTIFIER
    if len(feature.levels) > 1 and all(level.casefold() in _PARTS for level in feature.levels):
        return MARKER
    if _MARKER_NAME.fullmatch(feature.name) and _is_whole(values):
        numbered_folds = feature.name.lower().endswith("fold") and feature.kind == "number"
        if 1 < len(np.unique(values)) <= (20 if numbered_folds else 2):
            return MARKER
    return None


@lru_cache(_KEPT_NAMES)
def is_subject_name(name: str) -> bool:
    return bool(_SUBJECT_NAME.fullmatch(name))


def is_id_name(name: str) -> bool:
    return is_subject_name(name) or bool(_ID_NAME.fullmatch(name))


def could_be_ids(values: Floats) -> bool:
    """Whether these are whole numbers that nearly all differ."""
    known = values[~np.isnan(values)]
    return _is_whole(known) and len(np.unique(known)) > 0.95 * len(known) > len(values) / 2


@lru_cache(_KEPT_NAMES)
def is_year_name(name: str) -> bool:
    return bool(_YEAR_NAME.fullmatch(name))


def are_years(values: Floats) -> bool:
    return bool(_is_whole(values) and values.min() >= 1000 and values.max() <= 2200)


def _is_whole(values: Floats) -> bool:
    return bool((values == np.round(values)).all())
