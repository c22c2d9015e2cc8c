"""Whole sweeps, against plain scikit-learn loops, and against leaks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.running import classes_of, estimate, friedman, model, rows, run, table_of

BY_COLUMN = {"method": "column", "column": "part"}


def mixed_table(n=240, classes=0):
    x, y = friedman(n, features=6)
    random = np.random.default_rng(1)
    colour = random.choice(["red", "green", "blue"], n)
    y = y + 3 * (colour == "red")
    x[random.random(n) < 0.1, 3] = np.nan
    return table_of(x, classes_of(y, classes) if classes else y, colour=colour)


def encoding(*after):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = (numbers, [f"x{j}" for j in range(1, 7)]), (OneHotEncoder(), ["colour"])
    columns += ((MissingIndicator(), ["x4"]),)
    return make_pipeline(make_column_transformer(*columns, sparse_threshold=0), *after)


def assert_equals_loop(report, frame, search, column, inner=None, atol=1e-9):
    """Repeats the nested search with scikit-learn, on the report's own outer folds."""
    name = report.manifest["plan"]["models"][0]["learner"]
    found = rows(report, "predictions", model=name).sort_values("row_index")
    folds, x = found.fold.to_numpy(), frame.drop(columns="y")
    for fold in np.unique(folds):
        train = folds != fold
        search.set_params(cv=inner or PredefinedSplit(folds[train])).fit(x[train], frame.y[train])
        predict = search.predict if column == "prediction" else search.predict_proba
        expected = predict(x[~train]).reshape((~train).sum(), -1)[:, -1]
        np.testing.assert_allclose(found[column][~train].astype(float), expected, atol=atol)
        means = rows(report, "tuning", model=name, fold=fold).sort_values("candidate")["mean"]
        np.testing.assert_allclose(means, -search.cv_results_["mean_test_score"], atol=10 * atol)


@pytest.mark.parametrize("own_inner_folds", [False, True])
def test_nested_knn_equals_a_pipeline_in_a_grid_search(own_inner_folds):
    frame, k, weights = mixed_table(), [1, 4, 9, 20], ["uniform", "distance"]
    inner = {"inner": {"folds": 3, "shuffle": False}} if own_inner_folds else {}
    report = run(frame, [model("knn", k=k, weights=weights)], **inner)
    pipeline = Pipeline([("prep", encoding()), ("knn", KNeighborsRegressor())])
    grid = {"knn__n_neighbors": k, "knn__weights": weights}
    search = GridSearchCV(pipeline, grid, scoring="neg_mean_squared_error")
    assert_equals_loop(report, frame, search, "prediction", KFold(3) if inner else None)


@pytest.mark.parametrize("tall", [False, True])
def test_nested_lasso_equals_a_pipeline_in_a_grid_search(tall):
    frame = table_of(*friedman(1500)) if tall else mixed_table()
    penalties = [1, 0.3, 0.1, 0.01]
    report = run(frame, [model("lasso", penalty=penalties)], outer={"folds": 4})
    prep = StandardScaler() if tall else encoding(StandardScaler())
    pipeline = Pipeline([("prep", prep), ("lasso", Lasso(tol=1e-12, max_iter=10**5))])
    search = GridSearchCV(pipeline, {"lasso__alpha": penalties}, scoring="neg_mean_squared_error")
    assert_equals_loop(report, frame, search, "prediction", atol=1e-5)


class Glmnet(LogisticRegression):
    """alpha stands for the penalty on glmnet's scale, which depends on the rows in the fit."""

    def fit(self, x, y):
        penalty, self.alpha = self.alpha, len(y) * self.alpha
        super().fit(x, y)
        self.alpha = penalty
        return self


def test_nested_logistic_lasso_equals_a_pipeline_in_a_grid_search():
    frame, penalties = mixed_table(classes=2).drop(columns="colour").dropna(), [0.1, 0.03, 0.01]
    report = run(frame, [model("lasso", penalty=penalties)], outer={"folds": 3})
    solver = Glmnet(l1_ratio=1, solver="saga", tol=1e-9, max_iter=10**5, random_state=0)
    pipeline = Pipeline([("prep", StandardScaler()), ("lasso", solver)])
    search = GridSearchCV(pipeline, {"lasso__alpha": penalties}, scoring="neg_brier_score")
    search.set_params(
        scoring=lambda m, x, y: -np.mean((m.predict_proba(x)[:, 1] - (y == "c1")) ** 2)
    )
    assert_equals_loop(report, frame.reset_index(drop=True), search, "p_c1", atol=1e-5)


def test_tuning_top_equals_select_k_best_in_a_grid_search():
    x, y = friedman(120, features=60)
    frame, tops = table_of(x, classes_of(y, 2)), [2, 5, 30]
    report = run(frame, [model("knn", prep={"top": tops}, k=7)], tuning={"metric": "log_loss"})
    steps = SelectKBest(f_classif), StandardScaler(), KNeighborsClassifier(7)
    search = GridSearchCV(make_pipeline(*steps), {"selectkbest__k": tops}, scoring="neg_log_loss")
    assert_equals_loop(report, frame, search, "p_c1")
    chosen = rows(report, "selection", model="knn").set_index("feature")
    assert "x4" in chosen.index


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("inner", [{}, {"inner": {"folds": 3}}])
def test_changing_an_outer_test_fold_changes_nothing_fitted_for_it(classes, inner):
    frame = mixed_table(1000, classes).assign(part=np.arange(1000) % 4)
    changed, held_out = frame.copy(), (frame.part == 0) & (frame.index >= 40)
    changed.loc[held_out, "y"] = frame.y[held_out].to_numpy()[::-1]
    changed.loc[held_out, ["x1", "x4"]] *= 50
    changed.loc[held_out, "x2"] = np.nan
    changed.loc[held_out, "colour"] = "beige"
    models = [
        model("forest", trees=8, mtry=[2, 4], node_size=[2, 20]),
        model("knn", prep={"top": [3, 6], "impute": "knn"}, k=[3, 9]),
        {"learner": "lasso"},
        {"learner": "cart"},
    ]
    before, after = (run(f, models, outer=BY_COLUMN, **inner) for f in (frame, changed))
    for table in ("trials", "tuning", "coefficients", "predictions"):
        a, b = (rows(r, table, fold=0).drop(columns="run_id") for r in (before, after))
        if table == "predictions":
            a, b = a[a.row_index < 40], b[b.row_index < 40]
        assert len(a)
        pd.testing.assert_frame_equal(a, b, check_exact=True)
    assert not rows(before, "tuning", fold=1)["mean"].equals(rows(after, "tuning", fold=1)["mean"])


def test_selecting_among_noise_columns_scores_at_chance():
    errors = []
    for seed in range(20):
        x = np.random.default_rng(seed).normal(size=(40, 200))
        frame = table_of(x, np.tile(["a", "b"], 20))
        report = run(frame, [model("knn", prep={"top": 20}, k=3)], seed=seed)
        errors.append(estimate(report, "knn", "error"))
    assert 0.43 < np.mean(errors) < 0.57


@pytest.mark.parametrize("outer", [{}, {"method": "loo"}, {"method": "bootstrap", "repeats": 8}])
def test_copies_of_rows_do_not_inflate_the_score(outer):
    random = np.random.default_rng(0)
    once = table_of(random.normal(size=(50, 5)), random.choice(["a", "b"], 50))
    report = run(pd.concat([once, once], ignore_index=True), [model("knn", k=1)], outer=outer)
    assert estimate(report, "knn", "accuracy") < 0.7


def test_naturally_equal_rows_are_still_learned():
    x = np.random.default_rng(0).integers(2, size=(600, 5))
    report = run(table_of(x, np.where(x.sum(axis=1) % 2, "odd", "even")), [model("knn", k=1)])
    assert estimate(report, "knn", "accuracy") > 0.99


def test_a_row_counter_in_a_sorted_file_is_no_feature():
    random = np.random.default_rng(0)
    frame = table_of(random.normal(size=(80, 3)), np.repeat(["a", "b"], 40), counter=range(1, 81))
    report = run(frame, [model("forest", trees=30)])
    assert estimate(report, "forest", "accuracy") < 0.7
    assert "counter" in " ".join(report.manifest["notes"])


def test_groups_are_never_learned_from_themselves_at_either_level():
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(30), 4)
    x = random.normal(size=(30, 3))[group] + random.normal(size=(120, 3)) / 100
    frame = table_of(x, random.normal(size=30)[group], patient=group)
    for inner in ({}, {"inner": {"folds": 3}}):
        report = run(frame, [model("knn", k=[1, 3])], {"groups": "patient"}, **inner)
        assert rows(report, "trials").value.min() > 0.1
        assert estimate(report, "knn", "mse") > 0.5
