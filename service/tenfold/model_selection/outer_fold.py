"""Every model on one outer training set: tuned, refitted and blended."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tenfold.model_selection.blending import blend
from tenfold.model_selection.inner_loop import InnerLoop
from tenfold.model_selection.model_run import ModelRun, Position
from tenfold.model_selection.out_of_fold import (
    as_search,
    calibrated,
    conformal_interval,
    threshold_for,
)
from tenfold.model_selection.outcome import Fitted, Member, Winner
from tenfold.model_selection.selection import NoWinnerError, SearchResult, rank_models
from tenfold.model_selection.sweep import ModelSpec
from tenfold.model_selection.tuners.base import Tuner
from tenfold.model_selection.workflow import Workflow, gather, run_tasks
from tenfold_workers.conformal import ConformalInterval
from tenfold_workers.metrics.registry import METRICS
from tenfold_workers.postprocessing.intervals import OutOfBagInterval
from tenfold_workers.postprocessing.spec import OutOfFold, PostprocessorSpec
from tenfold_workers.tasks.results import Failure, FinalResult, OuterResult
from tenfold_workers.tasks.specs import Task

_MOST_OFFERS = 5
"""From one model."""


class _Offer(NamedTuple):
    """A candidate that an ensemble may take."""

    spec: ModelSpec
    winner: Winner
    out_of_fold: OutOfFold


def outer_fold(
    runs: Sequence[ModelRun], positions: Sequence[Position], tuner: Tuner
) -> Workflow[list[ModelRun]]:
    """Every model on one outer split, or on several that share their search. Ensembles come last.

    Gives the models in the order in which `auto` prefers them. It is a ranking, and not one
    choice, as the best may yet fail in another fold.
    """
    singles = [run for run in runs if not run.spec.learner.blends]
    ensembles = [run for run in runs if run.spec.learner.blends]
    tuned = yield from gather([_tune_and_refit(run, positions, tuner) for run in singles])
    offers = [offer for _, own in tuned for offer in own]
    blended = yield from gather([_blend_and_refit(run, positions, offers) for run in ensembles])
    searches = [search for search, _ in tuned] + blended
    return [(singles + ensembles)[i] for i in rank_models(searches, runs[0].tasks.sweep.metric)]


def _tune_and_refit(
    run: ModelRun, positions: Sequence[Position], tuner: Tuner
) -> Workflow[tuple[SearchResult | None, list[_Offer]]]:
    inner, search = InnerLoop(run, positions[0]), None
    offers: list[_Offer] = []
    try:
        if run.tasks.needs_search:
            search = yield from inner.tune(tuner)
        winner = inner.winner(search.winner if search else run.spec.fit_groups[0][0])
        if search and run.tasks.sweep.has_ensemble:
            offers = yield from _offers(run, inner, search)
        out_of_fold = yield from _out_of_fold(run, inner, positions[0], winner.candidate)
        del inner  # It may hold every candidate's predictions.
        search = yield from _refit(run, positions, search, winner, out_of_fold)
    except NoWinnerError as error:
        run.faults[positions[0]] = str(error)
    return search, [] if run.faults.keys() & positions else offers


def _offers(run: ModelRun, inner: InnerLoop, search: SearchResult) -> Workflow[list[_Offer]]:
    candidates = [search.winner]
    if run.spec.learner.blend_each_fit:
        losses = METRICS[run.tasks.sweep.metric].as_loss(search.mean)
        best = (group[losses[group].argsort(kind="stable")[0]] for group in run.spec.fit_groups)
        finished = [candidate for candidate in best if np.isfinite(losses[candidate])]
        candidates = sorted(finished, key=losses.__getitem__)[:_MOST_OFFERS]
    found = yield from gather([inner.out_of_fold(candidate) for candidate in candidates])
    return [
        _Offer(
            run.spec, *calibrated(run.tasks.sweep, run.spec, inner.winner(candidate), out_of_fold)
        )
        for candidate, out_of_fold in zip(candidates, found, strict=True)
        if not isinstance(out_of_fold, Failure)
    ]


def _blend_and_refit(
    run: ModelRun, positions: Sequence[Position], offers: Sequence[_Offer]
) -> Workflow[SearchResult | None]:
    try:
        if not offers:
            raise NoWinnerError("there was no model to blend")
        found = blend(run.tasks.sweep, [offer.out_of_fold for offer in offers])
        members = tuple(
            Member(offer.spec, offer.winner, weight)
            for offer, weight in zip(offers, found.weights.tolist(), strict=True)
            if weight > 0
        )
        search = as_search(run.tasks.sweep, found.out_of_fold)
        winner = Winner(0, members=members)
        ranked_search = yield from _refit(run, positions, search, winner, found.out_of_fold)
        # An ensemble of one model is that model, which `auto` should choose under its own name.
        return ranked_search if len(members) > 1 or run.spec.calibrate else None
    except NoWinnerError as error:
        run.faults[positions[0]] = str(error)
        return None


def _out_of_fold(
    run: ModelRun, inner: InnerLoop, position: Position, candidate: int
) -> Workflow[OutOfFold | None]:
    """The winner's, if a postprocessor needs them. Only an interval can be done without."""
    tasks = run.tasks
    rows = tasks.sweep.design.tuning_rows(position).size
    conformal = tasks.interval_level is not None and not tasks.calibrates_out_of_bag(
        candidate, rows
    )
    if not (conformal or tasks.adjusts_probabilities):
        return None
    out_of_fold = yield from inner.out_of_fold(candidate)
    if not isinstance(out_of_fold, Failure):
        return out_of_fold
    if not conformal:
        raise NoWinnerError(out_of_fold.cause)
    run.remarks[f"{ConformalInterval.title} failed, and is left out: {out_of_fold.cause}"] += 1
    return None


def _refit(
    run: ModelRun,
    positions: Sequence[Position],
    search: SearchResult | None,
    winner: Winner,
    out_of_fold: OutOfFold | None,
) -> Workflow[SearchResult | None]:
    """Gives the search, with the score by which `auto` should judge the model."""
    factory, sweep = run.tasks, run.tasks.sweep
    if out_of_fold and run.spec.calibrate:
        winner, cross_fitted = calibrated(sweep, run.spec, winner, out_of_fold)
        search = search and replace(search, calibrated_score=as_search(sweep, cross_fitted).score)
    if rule := factory.threshold_rule:
        winner = winner._replace(threshold=threshold_for(sweep, rule, winner, out_of_fold))
    intervals = _intervals(run, positions[0], winner, out_of_fold)
    tasks: list[Task[OuterResult | FinalResult]] = [
        factory.final_fit(winner, intervals)
        if position is None
        else factory.outer_fit(position, winner, intervals)
        for position in positions
    ]
    results = yield from run_tasks(tasks)
    for position, result in zip(positions, results, strict=True):
        if isinstance(result, Failure):
            run.faults[position] = result.cause
            continue
        run.remarks.update(result.warnings)
        if isinstance(result, FinalResult):
            run.final = Fitted(search, winner, result)
        elif position is not None:
            run.folds[position] = Fitted(search, winner, result)
    return search


def _intervals(
    run: ModelRun, position: Position, winner: Winner, out_of_fold: OutOfFold | None
) -> tuple[PostprocessorSpec, ...]:
    sweep = run.tasks.sweep
    if (level := run.tasks.interval_level) is None:
        return ()
    if out_of_fold:
        return (conformal_interval(sweep, run.spec, level, out_of_fold),)
    rows = sweep.design.tuning_rows(position).size
    return (
        (OutOfBagInterval(level),)
        if run.tasks.calibrates_out_of_bag(winner.candidate, rows)
        else ()
    )
