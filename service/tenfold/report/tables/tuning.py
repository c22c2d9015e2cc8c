"""The tables that say what tuning tried and chose."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.inference.held_out import Splits
from tenfold.model_selection.outcome import ModelOutcome, Outcome
from tenfold.model_selection.selection import Trials
from tenfold.report.tables.columns import Part, coded, further_names, masked, texts


def search_tables(outcome: Outcome, splits: Splits) -> dict[str, list[Part]]:
    tables: dict[str, list[Part]] = {
        "candidates": [_candidates(outcome)],
        "trials": [],
        "tuning": [],
        "ensemble": [
            _members(model, splits) for model in outcome.models if model.final.winner.members
        ],
    }
    for model in outcome.models:
        if model.final.search:
            trials, tuning = _searches(model, splits)
            tables["trials"].append(trials | {"metric": outcome.sweep.metric})
            tables["tuning"].append(tuning)
    return tables


def edge_notices(outcome: Outcome) -> Iterator[str]:
    """For a final winner at the end of an axis of three or more numbers that could go on.

    The default plan gets none, since the user wrote no grid to widen.
    """
    if outcome.sweep.has_default_models:
        return
    n_features = len(outcome.sweep.data.dataset.names)
    for model in outcome.models:
        spec = model.spec
        bounds = spec.learner.param_bounds(n_features) | {"top": (1, n_features)}
        for name, value in spec.settings[model.final.winner.candidate].items():
            values: list[Any] = [spec.settings[i].get(name) for i in spec.feasible]
            numeric = all(type(v) in (int, float) for v in values)
            if name in spec.learner.more_is_better or not numeric or len(set(values)) < 3:
                continue
            low, high = bounds.get(name, (0, math.inf))
            if value in (min(values), max(values)) and value not in (0, low) and value < high:
                end = "smallest" if value == min(values) else "largest"
                yield (
                    f"{spec.name}: the winning {name}, {value:.4g}, is the {end} that was tried. "
                    "A wider grid may do better."
                )


def _candidates(outcome: Outcome) -> Part:
    models = outcome.with_baseline
    sizes = [len(model.spec.settings) for model in models]
    settings = [s for model in models for s in model.spec.settings]
    keys = list(dict.fromkeys(key for s in settings for key in s))
    final, folds_won, left_out = [], [], []
    for model, size in zip(models, sizes, strict=True):
        final.append(np.arange(size) == model.final.winner.candidate)
        folds_won.append(np.bincount([fit.winner.candidate for fit in model.folds], minlength=size))
        left_out += [model.spec.left_out.get(i) for i in range(size)]
    return {
        "model": coded([m.spec.name for m in models], np.repeat(range(len(models)), sizes)),
        "candidate": np.concatenate([np.arange(size) for size in sizes]),
        "params_json": [text for model in models for text in model.spec.settings_as_json],
        "final": np.concatenate(final),
        "folds_won": np.concatenate(folds_won),
        "left_out": left_out,
    } | {
        name: _typed([s.get(key) for s in settings])
        for key, name in zip(keys, further_names("candidates", keys), strict=True)
    }


def _typed(values: list[Any]) -> pa.Array:
    present = [value for value in values if value is not None]
    types = {type(value) for value in present}
    exact = all(abs(value) < 2**53 for value in present if type(value) is int)
    if types == {bool} or (types and types <= {int, float} and exact):
        filled = np.array([present[0] if value is None else value for value in values])
        return masked(filled, np.array([value is None for value in values]))
    as_json = partial(json.dumps, ensure_ascii=False)
    return texts([v if v is None or type(v) is str else as_json(v) for v in values])


def _searches(model: ModelOutcome, splits: Splits) -> tuple[Part, Part]:
    spec = model.spec
    searches = [fit.search for fit in model.fits if fit.search]
    positions = np.arange(len(searches))
    tried = np.array(spec.feasible)
    each = [search.trials for search in searches]
    trials = splits.names(np.repeat(positions, [len(one.score) for one in each])) | {
        "model": spec.name,
        "inner_fold": np.concatenate([one.split for one in each]),
        "candidate": np.concatenate([one.candidate for one in each]),
        "value": np.concatenate([one.score for one in each]),
        "failure": _failures(each, len(spec.settings)),
    }
    tuning = splits.names(np.repeat(positions, len(tried))) | {
        "model": spec.name,
        "candidate": np.tile(tried, len(searches)),
        "mean": np.array([search.mean for search in searches])[:, tried].ravel(),
        "se": np.array([search.se for search in searches])[:, tried].ravel(),
        "selected": np.equal.outer([search.winner for search in searches], tried).ravel(),
    }
    return trials, tuning


def _members(model: ModelOutcome, splits: Splits) -> Part:
    members = [member for fit in model.fits for member in fit.winner.members]
    positions = np.repeat(
        np.arange(len(model.fits)), [len(fit.winner.members) for fit in model.fits]
    )
    return splits.names(positions) | {
        "model": model.spec.name,
        "member": [member.spec.name for member in members],
        "candidate": np.array([member.winner.candidate for member in members]),
        "weight": np.array([member.weight for member in members]),
    }


def _failures(searches: Sequence[Trials], candidates: int) -> pa.Array:
    """The cause of each trial that failed."""
    count = sum(len(trials.score) for trials in searches)
    codes = np.zeros(count, np.int32)
    succeeded = np.ones(count, bool)
    causes: dict[str, int] = {}
    start = 0
    for trials in searches:
        keys = trials.split * candidates + trials.candidate
        for split, candidate, cause in trials.failures:
            place = start + np.searchsorted(keys, split * candidates + candidate)
            codes[place] = causes.setdefault(cause, len(causes))
            succeeded[place] = False
        start += len(keys)
    return coded(list(causes), np.ma.MaskedArray(codes, succeeded))
