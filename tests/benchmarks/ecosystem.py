"""tenfold among scikit-learn's objects: the cost of the estimators' wrapping, the time to predict,
and a user's Pipeline beside a loop of `GridSearchCV`.
"""

import sys
import tempfile
import timeit
from functools import partial

import numpy as np
import onnxruntime
from sklearn import ensemble, linear_model, metrics, neighbors
from sklearn import model_selection as ms

import tenfold
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.rows import all_rows
from tenfold_workers.data.views import DataView
from tenfold_workers.learners.registry import learner_named
from tests.benchmarks.harness import heading, row, seconds, timed
from tests.running import estimate, friedman, model, run, table_of


def best_of(repeats, work):
    return min(timeit.repeat(work, number=1, repeat=repeats))


def wrapping():
    heading(
        "One fit through an estimator", "Learner", "Rows", "Estimator", "Learner alone", "Added"
    )
    cases = (
        ("forest", tenfold.ForestRegressor, {"trees": 100}),
        ("boost", tenfold.BoostRegressor, {"rounds": 200, "early_stopping": False}),
    )
    for name, kind, params in cases:
        for rows in (10_000, 50_000):
            x, y = friedman(rows, features=20)
            learner, view = learner_named(name), DataView.of(Dataset.of(x, y), all_rows(rows))
            alone = best_of(3, partial(learner.fit, view, [learner.params(**params)], 0, False))
            wrapped = best_of(3, partial(kind(**params).fit, x, y))
            row(name, f"{rows:,}", seconds(wrapped), seconds(alone), f"{wrapped / alone - 1:+.0%}")


def predicting():
    heading("Predicting", "Model", "Rows", "`report.model()`", "onnxruntime", "scikit-learn")
    x, y = friedman(5000)
    peers = (
        (
            model("forest", trees=100),
            ensemble.RandomForestRegressor(max_features=3, min_samples_split=6, n_jobs=-1),
        ),
        (
            model("boost", rounds=200, early_stopping=False),
            ensemble.HistGradientBoostingRegressor(max_iter=200),
        ),
        (model("lasso", penalty=0.01), linear_model.Lasso(0.01)),
        (model("knn", k=10), neighbors.KNeighborsRegressor(10, n_jobs=-1)),
    )
    for planned, peer in peers:
        report = run(table_of(x, y), [planned], outer={"folds": 2})
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            report.export(file.name, include_training_rows=True)
            session = onnxruntime.InferenceSession(file.name)
        ours, peer = report.model(), peer.fit(x, y)
        for rows in (1, 20_000 if planned["learner"] == "knn" else 1_000_000):
            new = friedman(rows, seed=1)[0]
            inputs = {f"x{j + 1}": new[:, [j]] for j in range(new.shape[1])}
            ways = (
                partial(ours.predict, new),
                partial(session.run, None, inputs),
                partial(peer.predict, new),
            )
            times = [best_of(20 if rows == 1 else 1, way) for way in ways]
            row(
                planned["learner"],
                f"{rows:,}",
                *(f"{1000 * t:,.3g} ms" if t < 0.1 else seconds(t) for t in times),
            )


def sweep(side, rows):
    """Prints the mean score. Imports and start-up count, on both sides."""
    from tests.acceptance.test_own_objects import patients, pipeline

    x, y, groups = patients(rows)
    estimator = pipeline(linear_model.Ridge())
    grid = {
        "columns__curve__splinetransformer__n_knots": [3, 6],
        "last__alpha": np.logspace(-2, 2, 8),
    }
    scorer = metrics.make_scorer(lambda t, p: np.quantile(abs(t - p), 0.8), greater_is_better=False)
    outer, inner = ms.GroupKFold(5), ms.GroupKFold(4)
    if side == "tenfold":
        plan = {"outer": outer, "inner": inner, "tuning": {"metric": scorer}}
        plan |= {"models": [{"estimator": estimator, "params": grid}], "importance": {"repeats": 0}}
        plan["contributions"] = {"rows": 0}
        print(estimate(tenfold.run(plan, x, y, groups=groups), "sklearn", "scorer"))
        return
    search, scores = ms.GridSearchCV(estimator, grid, scoring=scorer, cv=inner, n_jobs=-1), []
    for train, test in outer.split(x, y, groups):
        search.fit(x.iloc[train], y.iloc[train], groups=groups[train])
        scores.append(search.score(x.iloc[test], y.iloc[test]))
    search.fit(x, y, groups=groups)
    print(np.mean(scores))


def own_pipeline():
    heading(
        "A Pipeline, a scorer and GroupKFold", "Rows", "tenfold", "GridSearchCV", "Ratio", "Scores"
    )
    for rows in (1000, 30_000):
        code = "from tests.benchmarks.ecosystem import sweep; sweep({!r}, {})"
        ours, theirs = (
            timed(sys.executable, "-c", code.format(side, rows)) for side in ("tenfold", "loop")
        )
        scores = ", ".join(f"{float(own.output):.6f}" for own in (ours, theirs))
        row(
            f"{rows:,}",
            seconds(ours.seconds),
            seconds(theirs.seconds),
            f"{theirs.seconds / ours.seconds:.1f}x",
            scores,
        )


def main():
    wrapping()
    predicting()
    own_pipeline()
