"""Time-to-event outcomes, which neither classification nor regression can score fairly.

A pair of columns is found by its names and its values: the weaker the names, the more the values
must show.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tenfold.errors import InputError
from tenfold.leakage.endpoint_names import (
    NameMatch,
    are_names_paired,
    have_matching_stems,
    match_flag_name,
    match_time_name,
    mentions_time,
)
from tenfold.leakage.similarity import RankedColumns, sample_with_pairs
from tenfold.text import in_plan, quoted
from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.data.dataset import Dataset

_MOST_OUTCOMES = 4
"""Censored, and a few competing events."""
_FEWEST_TIMES = 20
"""A term that was agreed beforehand, such as a loan's, takes fewer values than a follow-up."""
_MAX_UNNAMED_COLUMNS = 100
"""In a wider table, later columns are examined only if their names match."""
_MIN_LEVEL_ROWS = 8
_MIN_SEPARATION, _MIN_Z_SCORE = 0.15, 3
"""How far from 0.5 the AUC of a time for its flag must be: as such, and in standard errors."""
_MIN_CENSORED_AT_END, _MAX_EVENTS_AT_END = 0.9, 0.2
_MIN_PILE_UP = 3
"""A study's end is this many times as frequent as a typical time. A panel's last year is not."""
_MIN_WITHIN_LIMIT = 0.98
"""The fraction of times that a column of limits must bound. Real tables have a few errors."""


class Endpoint(NamedTuple):
    """A follow-up time and its event flag. Of two, the greater is the likelier pair."""

    has_matching_names: bool
    separation: float
    time_name: str
    flag_name: str


def refuse_censored(dataset: Dataset, target: str) -> None:
    """Raise InputError if `target` is the time or the flag of a censored outcome."""
    if not (endpoints := sorted(find_endpoints(dataset, target), reverse=True)):
        return
    time_name, flag_name = endpoints[0].time_name, endpoints[0].flag_name
    consequence = "Where there was no event, the time is only a lower bound."
    if target == flag_name:
        consequence = (
            f"The follow-up ends at the event, so it gives {quoted(target)} away. To predict only"
            " whether an event was recorded, however long the follow-up, add drop ="
            f" {in_plan([endpoint.time_name for endpoint in endpoints])} under [data]."
        )
    raise InputError(
        f"{quoted(time_name)} and {quoted(flag_name)} look like a follow-up time and an event flag:"
        f" a censored outcome, which tenfold does not support yet. {consequence} If the outcome is"
        " not censored, or to go on regardless, add censored = false under [data]."
    )


def find_endpoints(dataset: Dataset, target: str) -> Iterator[Endpoint]:
    """Yield each pair of `target` and a feature that looks like a censored outcome."""
    rows = sample_with_pairs(dataset.n_rows)
    is_target_flag = len(np.unique(dataset.y[rows])) <= _MOST_OUTCOMES
    if dataset.classes and not is_target_flag:
        return
    for index in _select_candidates(dataset.names):
        name = dataset.names[index]
        time_name, flag_name = (name, target) if is_target_flag else (target, name)
        if (is_target_flag and dataset.levels[index]) or not _is_suspect(time_name, flag_name):
            continue
        is_conventional = _match_names(time_name, flag_name) == NameMatch.CONVENTIONAL
        # A sample could miss a rare event, which conventional names need not have shown.
        selected = np.arange(dataset.n_rows) if is_conventional else rows
        feature, y = dataset.x[selected, index], dataset.y[selected]
        times, flags = (feature, y) if is_target_flag else (y, feature)
        is_complete = ~np.isnan(feature)
        times, flags = times[is_complete], flags[is_complete]
        if not (_could_be_flag(flags) and _could_be_time(times)):
            continue
        separation = _compute_separation(times, flags)
        is_paired = are_names_paired(time_name, flag_name)
        if (
            is_conventional
            or (separation >= _MIN_SEPARATION and (is_paired or _match_names(time_name, flag_name)))
            or _is_censored_at_end(times, flags, dataset, selected[is_complete])
        ):
            has_matching_names = is_paired or have_matching_stems(time_name, flag_name)
            yield Endpoint(has_matching_names, separation, time_name, flag_name)


@lru_cache(maxsize=1)
def _select_candidates(names: tuple[str, ...]) -> list[int]:
    return [
        index
        for index, name in enumerate(names)
        if index < _MAX_UNNAMED_COLUMNS or match_time_name(name) or match_flag_name(name)
    ]


def _match_names(time_name: str, flag_name: str) -> NameMatch:
    return min(match_time_name(time_name), match_flag_name(flag_name))


def _is_suspect(time_name: str, flag_name: str) -> bool:
    """Return whether the names give any reason to read the values."""
    return bool(
        mentions_time(time_name)
        or match_flag_name(flag_name)
        or are_names_paired(time_name, flag_name)
    )


def _could_be_flag(values: Floats) -> bool:
    return 2 <= len(np.unique(values)) <= _MOST_OUTCOMES


def _could_be_time(values: Floats) -> bool:
    times = np.unique(values)
    return bool(len(times) >= min(_FEWEST_TIMES, len(values) / 2) and times[0] >= 0)


def _split_by_level(flags: Floats) -> Iterator[Bools]:
    """Yield a mask for each level of `flags` with enough rows both inside and outside it."""
    for level in np.unique(flags):
        mask = flags == level
        if _MIN_LEVEL_ROWS <= mask.sum() <= len(mask) - _MIN_LEVEL_ROWS:
            yield mask


def _compute_separation(times: Floats, flags: Floats) -> float:
    """Return the largest distance from 0.5 of the AUC of `times` for a level of `flags`.

    Events come earlier than the end of follow-up. A distance that could be chance counts as 0.
    """
    ranks = RankedColumns.of(times[None], np.zeros(1, bool)).ranks[0] / len(times)
    separations = [0.0]
    for mask in _split_by_level(flags):
        separation = abs(ranks[mask].mean() - ranks[~mask].mean())
        standard_error = ranks.std() * np.sqrt(1 / mask.sum() + 1 / (~mask).sum())
        if separation > _MIN_Z_SCORE * standard_error:
            separations.append(float(separation))
    return max(separations)


def _is_censored_at_end(times: Floats, flags: Floats, dataset: Dataset, rows: Ints) -> bool:
    """Return whether one level of `flags` marks the `rows` whose time is the end of follow-up."""
    masks = list(_split_by_level(flags))
    return any(
        is_at_end[mask].mean() >= _MIN_CENSORED_AT_END
        and is_at_end[~mask].mean() <= _MAX_EVENTS_AT_END
        and mask[is_at_end].mean() > 0.5
        for is_at_end in _find_ends(times, dataset, rows)
        for mask in masks
    )


def _find_ends(times: Floats, dataset: Dataset, rows: Ints) -> Iterator[Bools]:
    """Yield which `times` reach each upper limit: their maximum, or a column of time limits."""
    counts = np.unique(times, return_counts=True)[1]
    if counts[-1] >= _MIN_PILE_UP * np.median(counts):
        yield times == times.max()
    for index in _select_candidates(dataset.names):
        if not dataset.levels[index] and match_time_name(dataset.names[index]):
            limits = dataset.x[rows, index]
            if (times <= limits).mean() >= _MIN_WITHIN_LIMIT:
                yield times == limits
