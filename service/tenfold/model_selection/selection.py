"""Choosing from the inner scores: each model's candidate, and then the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.metrics.registry import METRICS


class NoWinnerError(Exception):
    """No candidate could be fitted and scored on every split."""


class TrialFailure(NamedTuple):
    split: int
    candidate: int
    cause: str


@dataclass(frozen=True, eq=False)
class Trials:
    """An entry for each candidate on each inner split where it was tried."""

    split: Ints
    candidate: Ints
    score: Floats
    """NaN where the metric is undefined, or the candidate failed."""
    failures: list[TrialFailure]


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The tuning of one model on one outer training set, or for the final fit."""

    trials: Trials
    mean: Floats
    se: Floats
    """By candidate. NaN for one that failed on any split, or was not tried on all."""
    winner: int
    calibrated_score: float | None = None
    """The winner's once it is calibrated, cross-fitted."""

    @property
    def score(self) -> float:
        calibrated = self.calibrated_score
        return float(self.mean[self.winner]) if calibrated is None else calibrated


def rank_models(searches: Sequence[SearchResult | None], metric: str) -> list[int]:
    """Positions from the best inner score to the worst: `auto` takes the first that can be had."""
    scores = np.array([np.nan if search is None else search.score for search in searches])
    return list(np.argsort(METRICS[metric].as_loss(scores), kind="stable").tolist())


def describe_undefined_metric(metric: str) -> str:
    return f"{metric} is undefined on every inner split"


def select(
    trials: Trials, simplicity: Sequence[int], metric: str, rule: str, repeats: int = 1
) -> SearchResult:
    """A split on which the metric is undefined counts for nobody, and a candidate that failed on
    any split cannot win. Equal means go to the simplest. `one_se` is Breiman's one-standard-error
    rule, with the standard error of one of the `repeats` that the splits make up.
    """
    scores = np.full((trials.split.max(initial=0) + 1, len(simplicity)), np.nan)
    scores[trials.split, trials.candidate] = trials.score
    failures = trials.failures
    counted = scores[~np.isnan(scores).all(axis=1)]
    mean, se = np.full((2, scores.shape[1]), np.nan)
    if len(counted):
        mean = counted.mean(axis=0)
    if len(counted) > 1:
        unit = np.abs(counted).max(axis=0) + 1e-300  # keeps the squares of huge errors in range
        se = (counted / unit).std(axis=0, ddof=1) * unit / np.sqrt(len(counted) / repeats)
    failed = [failure.candidate for failure in failures]
    mean[failed] = se[failed] = np.nan
    if np.isnan(mean).all():
        raise NoWinnerError(failures[0].cause if failures else describe_undefined_metric(metric))
    loss = METRICS[metric].as_loss(mean)

    def simplest_within(limit: float) -> int:
        near = np.flatnonzero(loss <= limit + 1e-12 * abs(limit)).tolist()
        return int(min(near, key=simplicity.__getitem__))

    winner = simplest_within(float(np.nanmin(loss)))
    if rule == "one_se" and len(counted) > 1:
        winner = simplest_within(loss[winner] + se[winner])
    return SearchResult(trials, mean, se, winner)
