"""One boosted fit on one core, and a nested sweep, beside LightGBM and XGBoost."""

import time
from functools import partial

import lightgbm
import numpy as np
import xgboost
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from threadpoolctl import threadpool_limits

from tenfold.machine import usable_cores
from tests.benchmarks.harness import heading, job, ratio, row, seconds
from tests.running import friedman, model
from tests.workers.fits import dataset_of, fit

RATE, LEAVES, MIN_LEAF, TEST_ROWS = 0.05, 40, 5, 20_000
FITS = [(2000, 30, 0, 400, 4), (10_000, 30, 5, 100, 3), (300_000, 30, 0, 100, 2)]
"""Rows, columns, classes, rounds and the target."""


def ours(x, y, classes, rounds, bins):
    params = {"learning_rate": RATE, "leaves": LEAVES, "min_leaf": MIN_LEAF, "rounds": rounds}
    pipeline = fit("boost", dataset_of(x, y, classes), params | {"bins": bins})
    return lambda new: pipeline.predict(new)[0]


def in_lightgbm(classes, **more):
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    shape = {"num_leaves": LEAVES, "min_child_samples": MIN_LEAF, "reg_lambda": 1}
    return kind(learning_rate=RATE, n_jobs=1, verbose=-1, **shape | more)


def in_xgboost(classes, **more):
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    shape = {"max_leaves": LEAVES, "max_depth": 0, "grow_policy": "lossguide"}
    weight = 1 if classes else MIN_LEAF
    return kind(learning_rate=RATE, n_jobs=1, min_child_weight=weight, **shape | more)


def theirs(make, x, y, classes, rounds, bins):
    fitted = make(classes, n_estimators=rounds, max_bin=bins).fit(x, y)
    return fitted.predict_proba if classes else lambda new: fitted.predict(new)[:, None]


def one_fit():
    columns = "Table", "Bins", "tenfold", "LightGBM", "XGBoost", "Speed-up", "Errors, in that order"
    heading(f"One boosted fit of {LEAVES} leaves, on one core", *columns)
    fitters = ours, partial(theirs, in_lightgbm), partial(theirs, in_xgboost)
    for fitter in fitters:
        fitter(*friedman(100), 0, 2, 64)
    for rows, width, classes, rounds, target in FITS:
        x, y = friedman(rows + TEST_ROWS, seed=rows, features=width)
        if classes:
            y = y.argsort().argsort() * classes // len(y)
        truth = np.eye(classes)[y[rows:]] if classes else y[rows:, None]
        for bins in (64, 255):
            times, errors = [], []
            for fitter in fitters:
                start = time.process_time()
                predict = fitter(x[:rows], y[:rows], classes, rounds, bins)
                times.append(time.process_time() - start)
                errors.append(f"{((predict(x[rows:]) - truth) ** 2).sum(axis=1).mean():.3f}")
            name = f"{rows:,} x {width}, {f'{classes} classes, ' if classes else ''}{rounds} rounds"
            gain = ratio(min(times[1:]) / times[0], target)
            row(name, bins, *map(seconds, times), gain, ", ".join(errors))


def sweep(rows, leaves):
    x, y = friedman(rows, seed=1, features=20)
    rounds = [25, 50, 100, 200, 300, 400]
    boost = model("boost", rounds=rounds, leaves=leaves, min_leaf=MIN_LEAF, early_stopping=False)
    with job(x, y, [boost]) as work:
        own, error = work.run(repeats=3).seconds, work.score("mse")
    scoring, start = "neg_mean_squared_error", time.perf_counter()
    grid = {"n_estimators": rounds, "num_leaves": leaves}
    search = GridSearchCV(in_lightgbm(0, max_bin=64), grid, scoring=scoring, cv=4)
    folds = KFold(5, shuffle=True, random_state=0)
    scores = cross_val_score(search, x, y, scoring=scoring, cv=folds, n_jobs=usable_cores())
    search.set_params(cv=folds, n_jobs=usable_cores()).fit(x, y)
    peer = time.perf_counter() - start
    row(
        f"{rows:,} x 20",
        len(rounds) * len(leaves),
        seconds(own),
        seconds(peer),
        ratio(peer / own, 15),
        f"{error:.3f}, {-scores.mean():.3f}",
    )


def main():
    with threadpool_limits(1):
        one_fit()
    columns = "Table", "Candidates", "tenfold", "GridSearchCV", "Speed-up", "MSE"
    heading("A nested boosting sweep, on all cores", *columns)
    sweep(2000, leaves=[8, 40])
    sweep(5000, leaves=[8, 20, 40])
