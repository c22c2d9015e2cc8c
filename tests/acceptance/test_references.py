"""Whole sweeps on public data, against figures from R's randomForest, ranger, class and glmnet."""

import numpy as np
import pandas as pd
import pytest

from tests.running import estimate, model, rows, run

BOOK_SPLIT = {"method": "column", "column": "train", "test": False}
BY_FOLD = {"method": "column", "column": "part"}
R_FOREST = model("forest", trees=500, mtry=2)


def read(shared, name, target=None):
    return pd.read_csv(shared / name, na_values="?").rename(columns={target: "y"})


@pytest.fixture
def prostate(shared):
    return read(shared, "data/prostate.csv", "svi")


def test_knn_on_the_book_s_split(shared, prostate):
    report = run(prostate, [model("knn", prep={"scale": False}, k=5)], outer=BOOK_SPLIT)
    found = rows(report, "predictions", model="knn")
    expected = read(shared, "reference/prostate_knn_holdout.csv")
    assert (found.row_index + 1).tolist() == expected.row.tolist()
    np.testing.assert_allclose(found.p_1, expected.without_train_p1)
    assert pd.crosstab(found.truth, found.prediction).to_numpy().tolist() == [[22, 2], [5, 1]]
    assert estimate(report, "knn", "error") == pytest.approx(7 / 30)


def test_forest_on_the_book_s_split(prostate):
    two = [model("forest", trees=[499, 500], mtry=2)]
    options = {"outer": BOOK_SPLIT, "inner": {"method": "oob"}, "tuning": {"metric": "error"}}
    reports = [run(prostate, two, seed=seed, **options) for seed in range(3)]
    assert [estimate(report, "forest", "error") for report in reports] == pytest.approx([0.2] * 3)
    out_of_bag = [rows(report, "tuning", fold=0)["mean"].mean() for report in reports]
    assert 0.119 <= np.mean(out_of_bag) <= 0.15


def test_forest_on_contiguous_folds_and_leave_one_out(shared, prostate):
    frame = prostate.drop(columns="train")
    parts = read(shared, "reference/prostate_contiguous_folds.csv").cut5
    reports = [run(frame.assign(part=parts), [R_FOREST], outer=BY_FOLD, seed=s) for s in range(3)]
    assert 0.103 <= np.mean([estimate(report, "forest", "error") for report in reports]) <= 0.154
    report = run(frame, [R_FOREST], outer={"method": "loo"})
    assert 0.134 <= estimate(report, "forest", "error") <= 0.155


@pytest.mark.parametrize(("rule", "penalty"), [("best", 0.07943), ("one_se", 0.2512)])
def test_the_final_search_picks_the_penalty_that_cv_glmnet_picks(shared, rule, penalty):
    curve = read(shared, "reference/prostate_glmnet_curve.csv").query("measure == 'mse'")
    parts = read(shared, "reference/prostate_glmnet_folds.csv").foldid
    frame = read(shared, "data/prostate.csv", "lpsa").drop(columns="train").assign(part=parts)
    models = [model("lasso", penalty=curve["lambda"].tolist())]
    report = run(frame, models, outer=BY_FOLD, tuning={"rule": rule})
    winner = rows(report, "tuning", fold=None, selected=True).candidate.item()
    assert curve["lambda"][winner] == penalty
    trials = rows(report, "trials", fold=None).pivot(
        index="inner_fold", columns="candidate", values="value"
    )
    by_size = np.average(trials, axis=0, weights=parts.value_counts().sort_index())
    np.testing.assert_allclose(by_size, curve.cvm, atol=1e-4)


def test_out_of_bag_error_over_node_size_and_mtry(shared):
    models = [model("forest", trees=500, node_size=[3, 5, 7, 15, 30], mtry=[3, 6, 9])]
    options = {"outer": {"method": "holdout"}, "inner": {"method": "oob"}}
    report = run(read(shared, "data/friedman1.csv"), models, tuning={"metric": "rmse"}, **options)
    expected = read(shared, "reference/friedman1_forest_grid.csv")
    expected = expected.groupby(["nodesize", "mtry"]).oob_rmse.mean()
    np.testing.assert_allclose(rows(report, "tuning", fold=None)["mean"], expected, rtol=0.02)


def test_out_of_bag_importance(shared):
    frame, importance = read(shared, "data/friedman1.csv"), {"method": "oob"}
    report = run(frame, [model("forest")], outer={"method": "holdout"}, importance=importance)
    expected = read(shared, "reference/friedman1_forest_importance.csv").groupby("feature").mean()
    found = rows(report, "oob_importance").set_index("feature").loc[expected.index]
    np.testing.assert_allclose(found.raw, expected.raw, rtol=0.08, atol=0.15)
    np.testing.assert_allclose(found.scaled, expected.scaled, rtol=0.1, atol=3.5)


@pytest.mark.parametrize(
    ("name", "file", "target", "metric"),
    [
        ("adult", "adult.csv.gz", "income", "error"),
        ("spambase", "spambase.csv", "spam", "error"),
        ("letter_recognition", "letter_recognition.csv", "Letter", "error"),
        ("california_housing", "california_housing.csv", "median_house_value", "rmse"),
    ],
)
def test_the_forest_at_ranger_s_defaults_is_as_good_as_ranger(shared, name, file, target, metric):
    parts = read(shared, f"reference/{name}_ranger_folds.csv").fold
    ranger = read(shared, "reference/ranger_5fold.csv").query("data == @name")
    frame = read(shared, f"data/{file}", target).assign(part=parts)
    report = run(frame, [model("forest", trees=200, mtry=int(ranger.mtry.max()))], outer=BY_FOLD)
    assert estimate(report, "forest", metric) < 1.03 * ranger.value.mean()
