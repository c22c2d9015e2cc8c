"""A program's own estimators, scorers and splitters, against a loop of `GridSearchCV`."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import tenfold
from tests.running import PLAIN, classes_of, command, estimate, friedman, model, rows


def patients(count=300, seed=0):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(
        {
            "age": random.normal(60, 10, count),
            "visits": random.integers(6, size=count),
            "centre": 1,
            "ward": pd.Categorical(random.choice(["b", "a", "c"], count), ["c", "b", "a"]),
            "smoker": random.choice(["never", "past", "now"], count),
        }
    )
    y = np.sin(x.age / 6) * 2 + (x.ward == "a") + (x.smoker == "now") + random.normal(size=count)
    x.loc[::12, "age"], x.loc[::17, "smoker"] = np.nan, None
    return x, y.rename("outcome"), random.choice([f"h{k}" for k in range(23)], count)


def pipeline(last):
    columns = [
        ("curve", make_pipeline(SimpleImputer(), SplineTransformer()), ["age"]),
        ("counts", StandardScaler(), make_column_selector(dtype_include="int64")),
        ("coded", OneHotEncoder(), make_column_selector(dtype_include="category")),
        ("text", OneHotEncoder(), ["smoker"]),
    ]
    return Pipeline([("columns", ColumnTransformer(columns)), ("last", last)])


def by_hand(estimator, grid, scorer, x, y, groups, outer, inner):
    """Each held-out row's prediction, and each fold's score."""
    predictions, scores = [], []
    for train, test in outer.split(x, y, groups):
        search = ms.GridSearchCV(estimator, grid, scoring=scorer, cv=inner)
        search.fit(x.iloc[train], y.iloc[train], groups=None if groups is None else groups[train])
        predictions.append(pd.Series(search.predict(x.iloc[test]), test).sort_index())
        scores.append(search.score(x.iloc[test], y.iloc[test]))
    return pd.concat(predictions), scores


def sweep(estimator, grid, x, y, groups=None, ray="off", **sections):
    plan = PLAIN | {"models": [{"estimator": estimator, "params": grid}]} | sections
    return tenfold.run(plan, x, y, groups=groups, ray=ray)


def assert_same(report, predictions, scores):
    ours = rows(report, "predictions", model="sklearn").sort_values(["repeat", "fold", "row_index"])
    assert ours.row_index.tolist() == predictions.index.tolist()
    assert ours.prediction.tolist() == pytest.approx(predictions.tolist())
    np.testing.assert_allclose(
        rows(report, "scores", model="sklearn", metric="scorer").value, scores
    )


def test_a_pipeline_a_scorer_and_group_folds_match_a_hand_written_loop():
    x, y, groups = patients()
    grid = {
        "columns__curve__splinetransformer__n_knots": [2, 6],
        "last__alpha": np.logspace(-2, 2, 4),
    }
    scorer = metrics.make_scorer(lambda t, p: np.quantile(abs(t - p), 0.8), greater_is_better=False)
    outer, inner = ms.GroupKFold(4), ms.GroupKFold(3)
    report = sweep(
        pipeline(Ridge()),
        grid,
        x,
        y,
        groups,
        outer=outer,
        inner=inner,
        tuning={"metric": scorer},
        importance={},
    )
    predictions, scores = by_hand(pipeline(Ridge()), grid, scorer, x, y, groups, outer, inner)
    assert_same(report, predictions, scores)
    summary = rows(report, "summary", model="sklearn", metric="scorer").iloc[0]
    half_width = 3.182446 * np.std(scores, ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    assert summary.ci_low <= np.mean(scores) - half_width + 1e-6 < summary.ci_high
    assert rows(report, "importance").sort_values("mean").feature.iloc[-1] == "age"
    assert not report.manifest["warnings"]

    final = ms.GridSearchCV(pipeline(Ridge()), grid, scoring=scorer, cv=inner).fit(
        x, y, groups=groups
    )
    np.testing.assert_allclose(report.model().predict(x), final.predict(x))
    assert "ustom score" in command("show", report.folder).stdout
    assert (
        estimate(
            report.evaluate(patients(seed=1)[0].assign(outcome=y, groups=groups)), "sklearn", "mse"
        )
        > 0
    )


@pytest.mark.parametrize(
    ("last", "scorer"),
    [
        (
            LogisticRegression(class_weight={"c1": 3}),
            metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="c0"),
        ),
        (LogisticRegression(), metrics.get_scorer("neg_log_loss")),
        (SVC(), metrics.get_scorer("roc_auc")),
    ],
)
def test_classifiers_get_the_labels_and_scorers_what_they_ask_for(last, scorer):
    x, y, _ = patients(200)
    y, grid = pd.Series(classes_of(y, 2)), {"last__C": [0.01, 0.3, 30]}
    outer, inner = ms.StratifiedKFold(3, shuffle=True, random_state=1), ms.StratifiedKFold(2)
    report = sweep(pipeline(last), grid, x, y, outer=outer, inner=inner, tuning={"metric": scorer})
    assert_same(report, *by_hand(pipeline(last), grid, scorer, x, y, None, outer, inner))


@pytest.mark.parametrize(
    "outer",
    [
        ms.TimeSeriesSplit(3),
        ms.ShuffleSplit(3, test_size=0.3, random_state=0),
        ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    ],
)
def test_any_splitter_and_objects_in_the_grid(outer):
    x, y = friedman(150)
    estimator = Pipeline([("reduce", PCA()), ("last", Ridge())])
    trees = DecisionTreeRegressor(random_state=0)
    grid = [{"reduce": [PCA(2), "passthrough"]}, {"last": [trees], "last__max_depth": [2, None]}]
    scorer, inner = metrics.get_scorer("neg_median_absolute_error"), ms.KFold(2)
    report = sweep(estimator, grid, x, y, outer=outer, inner=inner, tuning={"metric": scorer})
    assert_same(
        report, *by_hand(estimator, grid, scorer, pd.DataFrame(x), pd.Series(y), None, outer, inner)
    )
    assert trees.max_depth is None


def test_an_arrays_columns_keep_their_places():
    x, y = friedman(120)
    x[:, 0], x[:, 1], x[:, 2] = 7, np.arange(120), np.nan
    estimator = make_pipeline(FunctionTransformer(lambda own: own[:, [3]]), Ridge())
    report = sweep(estimator, {}, x, y)
    np.testing.assert_allclose(report.model().predict(x), estimator.fit(x, y).predict(x))


def test_own_code_is_never_served_stale_and_a_librarys_is_reused(tmp_path):
    x, y = friedman(100)
    setting = tmp_path / "column"
    own = make_pipeline(FunctionTransformer(lambda a: a[:, [int(setting.read_text())]]), Ridge())
    errors = []
    for column in "39":
        setting.write_text(column)
        errors.append(estimate(sweep(own, {}, x, y), "sklearn", "mse"))
    assert errors[0] < 0.8 * errors[1]
    first, second, third = (sweep(Ridge(alpha=alpha), {}, x, y) for alpha in (1, 1, 500))
    assert second.manifest["tasks"]["computed"] == 0 < third.manifest["tasks"]["computed"]
    assert estimate(first, "sklearn", "mse") < estimate(third, "sklearn", "mse")


def test_an_object_joins_an_ensemble_and_its_pickle_is_loaded_only_on_request(tmp_path):
    x, y, _ = patients()
    models = [{"estimator": pipeline(Ridge())}, model("forest", trees=10), {"learner": "ensemble"}]
    x.assign(outcome=y).to_csv(file := tmp_path / "t.csv", index=False)
    report = tenfold.run({"data": {"path": file, "target": "outcome"}, "models": models}, ray="off")
    assert estimate(report, "ensemble", "r2") > 0.4
    arguments = "predict", report.folder, file, "--model", "sklearn", "--out", tmp_path / "p.csv"
    assert "--allow-package pickle" in command(*arguments, status=2).stderr
    command(*arguments, "--allow-package", "pickle")
    assert pd.read_csv(tmp_path / "p.csv").prediction.corr(y) > 0.7


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"outer": ms.KFold()}, "both sides"),
        ({"outer": ms.GroupKFold(40)}, "cannot split the table"),
        ({"outer": ms.PredefinedSplit([0, 1] * 200)}, "cannot split the table"),
        ({"tuning": {"metric": lambda estimator, x, y: x["age"].mean()}}, "predictions alone"),
        ({"tuning": {"metric": metrics.r2_score}}, "make_scorer"),
        ({"models": [{"estimator": Ridge}]}, "instance"),
        ({"models": [{"estimator": pipeline(Ridge()), "params": {"alpha": [1]}}]}, "alpha"),
        ({"models": [{"learner": "object", "estimator": "os.system"}]}, "stands for"),
        ({"outer": {"method": "splitter"}}, "stands for"),
    ],
)
def test_mistakes_are_found_before_any_fit(sections, message):
    with pytest.raises(tenfold.InputError, match=message):
        sweep(pipeline(Ridge()), {}, *patients(), **sections)


def test_objects_are_not_sent_to_the_service():
    plan = {"data": {"target": "y"}, "models": [{"estimator": Ridge()}]}
    with pytest.raises(tenfold.InputError, match=r"PACKAGE\.CLASS"):
        tenfold.Client().submit(plan, {"y": [1, 2]})


NOTEBOOK = """
import numpy as np, tenfold
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GroupKFold
from tests.acceptance.test_own_objects import patients, pipeline

class Shrunk(RegressorMixin, BaseEstimator):
    def __init__(self, factor=1.0):
        self.factor = factor
    def fit(self, X, y):
        self.coef_ = Ridge(fit_intercept=False).fit(X, y).coef_
        return self
    def predict(self, X):
        return self.factor * X @ self.coef_

plan = {
    "models": [
        {"name": "own", "estimator": pipeline(Shrunk()), "params": {"last__factor": [0.5, 1]}},
        {"learner": "sklearn", "estimator": "__main__.Shrunk"},
    ],
    "tuning": {"metric": make_scorer(lambda t, p: -np.abs(t - p).max())},
    "outer": GroupKFold(3),
    "importance": {"repeats": 0},
}
x, y, groups = patients()
threads, ray = (
    tenfold.run(plan, x, y, groups=groups, ray=where, allowed_packages=["__main__"])
    for where in ("off", "local")
)
assert ray.manifest["tasks"]["reused"] == 0 and not ray.manifest["warnings"], ray.manifest
assert ray.predictions.drop_columns("run_id").equals(threads.predictions.drop_columns("run_id"))
assert ray.predict(x, "own").equals(threads.predict(x, "own"))
"""


def test_classes_from_a_notebook_work_on_ray_as_on_threads():
    done = subprocess.run(
        [sys.executable, "-c", NOTEBOOK],
        cwd=Path(__file__).parents[2],
        env=os.environ,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr


def test_objects_work_with_the_rest_of_a_plan():
    x, y, _ = patients()
    x = x.rename_axis("visit")[["age", "visits"]]
    by_name = FunctionTransformer(lambda own: own[["age"]])
    estimator = make_pipeline(SimpleImputer(), by_name, SplineTransformer(), Ridge(0.1))
    plan = {
        "models": [
            {"estimator": estimator, "transform": ["none", "log"]},
            model("boost", rounds=60),
            {"learner": "ensemble"},
        ],
        "tuning": {"metric": metrics.get_scorer("neg_median_absolute_error"), "rule": "one_se"},
        "data": {"subgroups": ["visits"]},
        "intervals": {},
    }
    with sklearn.config_context(transform_output="pandas"):
        report = tenfold.run(plan, x, y + 10)
    assert not report.manifest["warnings"]
    assert set(report.importance["feature"].to_pylist()) == {"age", "visits"}
    assert estimate(report, "auto", "scorer") > estimate(report, "baseline", "scorer")
    predicted = report.predict(x, "sklearn", explain=True).to_pandas()
    assert (y + 10).between(predicted.lower, predicted.upper).mean() > 0.8
    assert predicted.contribution_visits.abs().max() < 1e-9
