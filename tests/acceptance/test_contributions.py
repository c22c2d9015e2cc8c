"""Shapley contributions, against their definition and against shap."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn import ensemble

from tests.running import classes_of, command, friedman, model, rows, run, table_of

BOOSTING = "sklearn.ensemble.GradientBoosting"


def messy_table(n, classes, seed=0):
    x, y = friedman(n, seed, features=5)
    frame = table_of(x[:, :4], classes_of(y, classes) if classes else y)
    frame["base"] = np.array(list("abc"))[(3 * x[:, 4]).astype(int)]
    frame.loc[frame.index % 7 == 0, "x2"] = np.nan
    return frame


def exact_shapley(predict, row, background):
    """From the mean prediction for every subset of the row's values."""
    subsets = np.array(list(product([False, True], repeat=len(row))))
    mixed = [background.assign(**row[subset].to_dict()) for subset in subsets]
    worth = predict(pd.concat(mixed)).reshape(len(subsets), -1).mean(axis=1)
    sizes, count = subsets.sum(axis=1), len(row)
    weights = [1 / (count * math.comb(count - 1, size)) for size in range(count)]
    return np.array(
        [(worth[has] - worth[~has]) @ np.take(weights, sizes[~has]) for has in subsets.T]
    )


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_every_learner_s_add_up_and_are_near_the_exact_ones(classes):
    own = {"calibrate": "sigmoid"} if classes else {"transform": "log"}
    models = [
        model("forest", trees=60),
        model("forest", "adjusted", trees=10, node_size=20) | own,
        model("boost", leaves=6, learning_rate=0.3, rounds=30),
        model("cart", cp=0.01),
        model("knn", k=7, weights="distance"),
        model("knn", "imputing", {"impute": "knn", "top": 4}, k=7),
        model("lasso", penalty_ratio=0.01),
        model("sklearn", n_estimators=10)
        | {"estimator": BOOSTING + ("Classifier" if classes else "Regressor")},
        {"learner": "ensemble"},
    ]
    frame, new = messy_table(200, classes), messy_table(3, classes, seed=1).drop(columns="y")
    frame = frame if classes else frame.assign(y=frame.y + 5)
    report = run(frame, models, outer={"folds": 3})
    background = frame.drop(columns="y").iloc[rows(report, "background", feature="x1").row_index]
    for name in (entry.get("name", entry["learner"]) for entry in models):
        found = report.predict(new, name, explain=True).to_pandas()
        base, values = (
            found.contribution_base,
            found.filter(regex="^contribution_(x|base_2)").to_numpy(),
        )
        for i, label in enumerate(found.prediction):
            column = {0: "prediction", 2: "p_c1", 3: f"p_{label}"}[classes]
            assert base[i] + values[i].sum() == pytest.approx(found[column][i], abs=1e-9)
        exact = exact_shapley(
            lambda table, name=name, column=column: report.predict(table, name, force=True)[
                column
            ].to_numpy(),
            new.iloc[-1],
            background,
        )
        tolerance = 1e-9 if name == "lasso" and not classes else 0.04 if classes else 0.25
        np.testing.assert_allclose(values[-1], exact, atol=tolerance, err_msg=name)
        assert report.predict(new[1:2], name, explain=True).to_pylist()[0][
            "contribution_x1"
        ] == pytest.approx(values[1, 0])


def test_they_match_shap_s_for_the_same_trees():
    x, y = friedman(340, features=6)
    x = x.astype(np.float32).astype(float)
    params = {"n_estimators": 30, "max_depth": 2, "random_state": 0}
    report = run(
        table_of(x[:300], y[:300]),
        [model("sklearn", **params) | {"estimator": f"{BOOSTING}Regressor"}],
    )
    background = x[rows(report, "background", feature="x1").row_index]
    explainer = shap.TreeExplainer(
        ensemble.GradientBoostingRegressor(**params).fit(x[:300], y[:300]), background
    )
    found = report.predict(table_of(x[300:], 0), explain=True).to_pandas()
    # Trees of depth 2 have only pairwise interactions, for which an order and its reverse are
    # exact.
    np.testing.assert_allclose(
        found.filter(regex="contribution_x"), explainer.shap_values(x[300:]), atol=1e-5
    )
    np.testing.assert_allclose(found.contribution_base, explainer.expected_value)


def test_a_date_s_parts_count_as_the_date_and_held_out_rows_are_explained(tmp_path):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=400), "D")
    frame = pd.DataFrame({"day": days, "dose": random.normal(size=400)})
    frame["y"] = 5 * (days.day_of_week == 0) + frame.dose + random.normal(size=400) / 10
    report = run(frame, [model("lasso", penalty=0.001)], {"time": False}, importance={"repeats": 1})
    frame.to_parquet(tmp_path / "new.parquet")
    command(
        "predict",
        report.folder,
        tmp_path / "new.parquet",
        "--out",
        tmp_path / "out.parquet",
        "--explain",
    )
    found = pd.read_parquet(tmp_path / "out.parquet")
    assert list(found)[2:] == ["contribution_base", "contribution_day", "contribution_dose"]
    assert ((found.contribution_day > 2) == (days.day_of_week == 0)).all()
    totals = (
        rows(report, "contributions").groupby("row_index").agg({"value": "sum", "base": "first"})
    )
    held_out = rows(report, "predictions", model="lasso").set_index("row_index").prediction
    assert len(totals) == 100
    np.testing.assert_allclose(totals.sum(axis=1), held_out[totals.index])
