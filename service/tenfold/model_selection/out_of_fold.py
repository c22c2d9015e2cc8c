"""What is fitted to a winner's out-of-fold predictions: calibration, a threshold and intervals."""

import numpy as np

from tenfold.model_selection.outcome import Winner
from tenfold.model_selection.selection import SearchResult, Trials, select
from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold.splits.groups import time_blocks
from tenfold_workers.arrays import Ints
from tenfold_workers.conformal import ConformalInterval
from tenfold_workers.hashing import generator
from tenfold_workers.postprocessing.calibration import Calibration, Scale
from tenfold_workers.postprocessing.spec import OutOfFold
from tenfold_workers.postprocessing.threshold import Threshold, ThresholdRule, tuning_score

PARTS = 5


def parts_of(sweep: Sweep, rows: Ints, count: int = PARTS) -> Ints:
    """For cross-fitting: each row's part, which it shares with its repeats, its copies and its
    group, or with its period.
    """
    if sweep.design.outer_plan.method == "time" and sweep.data.time is not None:
        return time_blocks(sweep.data.time[rows], count)
    units = rows if sweep.design.units is None else sweep.design.units[rows]
    distinct, unit = np.unique(units, return_inverse=True)
    return np.asarray(generator(sweep.plan.seed, "blend").permutation(len(distinct))[unit] % count)


def as_search(sweep: Sweep, out_of_fold: OutOfFold) -> SearchResult:
    """Their scores on each inner split, as if of one candidate. Raises NoWinnerError."""
    view, tests = out_of_fold.view(sweep.data.dataset), out_of_fold.tests
    scores = [
        tuning_score(
            sweep.metric, out_of_fold.outputs[None, rows], view.take(rows), sweep.threshold_rule
        )[0]
        for rows in np.split(np.arange(len(view)), np.cumsum([test.size for test in tests])[:-1])
    ]
    trials = Trials(np.arange(len(tests)), np.zeros(len(tests), np.int64), np.array(scores), [])
    return select(trials, [0], sweep.metric, "best")


def calibrated(
    sweep: Sweep, spec: ModelSpec, winner: Winner, out_of_fold: OutOfFold
) -> tuple[Winner, OutOfFold]:
    """With its calibration, and its predictions by calibrations that were fitted to other rows."""
    if spec.calibrate is None:
        return winner, out_of_fold
    view = out_of_fold.view(sweep.data.dataset)
    scale: Scale = "probability"
    if out_of_fold.decision is not None:
        scale = "decision"
    elif spec.learner.fits_log_odds(spec.candidates[winner.candidate].params):
        scale = "log odds"
    raw, parts = out_of_fold.scores, parts_of(sweep, view.rows)
    cross_fitted = np.empty(raw.shape)
    for part in np.unique(parts):
        others = np.flatnonzero((parts != part) | (parts == part).all())
        own = Calibration.fit(spec.calibrate, scale, raw[others], view.take(others))
        cross_fitted[parts == part] = own.transform(raw[parts == part])
    calibration = Calibration.fit(spec.calibrate, scale, raw, view)
    return winner._replace(calibration=calibration), OutOfFold(out_of_fold.tests, cross_fitted)


def threshold_for(
    sweep: Sweep, rule: ThresholdRule, winner: Winner, out_of_fold: OutOfFold | None
) -> Threshold:
    """From the predictions before calibration."""
    positive = sweep.data.dataset.target.positive
    if rule.aim == "fixed" or out_of_fold is None:
        return Threshold(rule.value, positive)
    view, scores = out_of_fold.view(sweep.data.dataset), out_of_fold.scores
    on_decision = out_of_fold.decision is not None and winner.calibration is None
    if winner.calibration:
        scores = winner.calibration.transform(scores)
    return Threshold(rule.choose(scores[:, positive], view), positive, on_decision)


def conformal_interval(
    sweep: Sweep, spec: ModelSpec, level: float, out_of_fold: OutOfFold
) -> ConformalInterval:
    half = parts_of(sweep, out_of_fold.rows(), 2) == 0
    return ConformalInterval(level, out_of_fold, half, spec.features)
