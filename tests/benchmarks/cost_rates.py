"""Fits the learners' cost models to this machine, and prints the rates to copy into their files.

    python -m tests.benchmarks.cost_rates [LEARNER ...]

A learner's `cost` is linear in its `rates`, so setting one rate to 1 and the others to 0 gives what
that rate multiplies. Non-negative least squares then minimises the relative error of the times to
fit, to predict a row, and to predict a row with one column swapped.
"""

import sys
import time
from dataclasses import asdict, replace
from itertools import product, starmap
from unittest.mock import patch

import numpy as np
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from tenfold_workers.base import Shape, Swap
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.views import Columns, DataView
from tenfold_workers.learners.registry import learner_named, plan_learners
from tests.benchmarks.harness import heading, row

ROWS, COLUMNS, CLASSES = (100, 1000, 10_000, 50_000), (3, 12, 60, 400), (0, 2, 6)
PREDICTED_ROWS = 2000
LONGEST_SECONDS = 2
"""A case that the present rates expect to take longer is passed over."""
ESTIMATORS = [
    ("ensemble.HistGradientBoosting{}", "Regressor", "Classifier"),
    ("ensemble.GradientBoosting{}", "Regressor", "Classifier"),
    ("ensemble.RandomForest{}", "Regressor", "Classifier"),
    ("neighbors.KNeighbors{}", "Regressor", "Classifier"),
    ("linear_model.{}", "Ridge", "LogisticRegression"),
    ("svm.{}", "SVR", "SVC"),
]


def table(shape, random):
    x = random.normal(size=(shape.rows, shape.columns))
    y = x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] ** 2 / 2 + random.normal(size=shape.rows) / 2
    if shape.classes:
        y = y.argsort().argsort() * shape.classes // shape.rows
    dataset = Dataset.of(x, y, classes=tuple(map(str, range(shape.classes))))
    return DataView(dataset, np.arange(shape.rows), Columns.of(dataset.levels))


def shared_fits(learner, shape):
    """The default grid's fit groups, or one estimator of each family."""
    if learner.wraps_estimator:
        names = [name.format(kinds[shape.classes > 0]) for name, *kinds in ESTIMATORS]
        return [[learner.params(estimator=f"sklearn.{name}")] for name in names]
    if learner.checkpoints(learner.params()):  # Where it would stop is no matter of rates.
        grids = [
            {name: axis[0] for name, axis in grid.items()} for grid in learner.portfolio(shape)
        ]
        return [[learner.params(**grid | {"rounds": 40})] for grid in grids]
    axes, groups = learner.default_grid(shape), {}
    for values in product(*axes.values()):
        params = learner.params(**dict(zip(axes, values, strict=True)))
        if not learner.obstacle(params, shape):
            key = params.model_dump_json(exclude=learner.path(params))
            groups.setdefault(key, []).append(params)
    return list(groups.values())


def timed(work, *arguments):
    """A quick call is repeated, as its first run may load a kernel."""
    times = []
    while len(times) < 2 or (len(times) < 5 and sum(times) < 0.1):
        start = time.perf_counter()
        result = work(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), result


def measure(learner, candidates, shape, random):
    train = table(shape, random)
    x = random.normal(size=(PREDICTED_ROWS, shape.columns))
    fitting, model = timed(learner.fit, train, candidates, 0, True)
    predicting, _ = timed(model.predict, x)
    groups = [np.array([column]) for column in range(min(shape.columns, 8))]
    picks = random.integers(200, size=(5, 200))
    one = learner.fit(train, candidates[-1:], 0, True)
    swapping, _ = timed(one.predict_swapped, x[:200], Swap(x, picks, groups))
    return fitting, predicting / len(x), swapping / (picks.size * len(groups))


def expected(learner, rates, candidates, shape):
    with patch.object(learner, "rates", rates):
        every, one = learner.cost(candidates, shape), learner.cost(candidates[-1:], shape)
    return every.fit_seconds, every.row_seconds, one.swap_seconds


def counts(learner, candidates, shape):
    """(3, rates)"""
    zeros = dict.fromkeys(asdict(learner.rates), 0)
    units = [replace(learner.rates, **zeros | {name: 1}) for name in zeros]
    return np.array([expected(learner, unit, candidates, shape) for unit in units]).T


def fit_rates(name):
    learner, random, relative = learner_named(name), np.random.default_rng(0), []
    for shape in starmap(Shape, product(ROWS, COLUMNS, CLASSES)):
        for candidates in shared_fits(learner, shape):
            cost = learner.cost(candidates, shape)
            if cost.fit_seconds + PREDICTED_ROWS * cost.row_seconds < LONGEST_SECONDS:
                seconds = np.array(measure(learner, candidates, shape, random))
                relative.append(counts(learner, candidates, shape) / seconds[:, None])
    present = asdict(learner.rates)
    now = np.array(list(present.values()))
    design = np.concatenate(relative) * now
    fitted = nnls(design, np.ones(len(design)))[0]
    heading(f"{name}: {len(relative)} fits", "Rate", "Present", "Fitted")
    for (rate, value), factor, used in zip(
        present.items(), fitted, design.any(axis=0), strict=True
    ):
        row(rate, f"{value:.2g}", f"{value * factor:.2g}" if used else "not measured")
    errors = (np.exp(np.median(np.abs(np.log(design @ f + 1e-9)))) for f in (now / now, fitted))
    row("median factor between estimate and time", *(f"{error:.2f}" for error in errors))


def main(names=()):
    with threadpool_limits(1):
        for name in names or plan_learners():
            fit_rates(name)


if __name__ == "__main__":
    main(sys.argv[1:])
