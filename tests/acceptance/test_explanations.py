"""Importance, dependence and intervals, against scikit-learn and known truths."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.inspection import partial_dependence, permutation_importance

from tests.running import classes_of, friedman, model, rows, run, table_of

BOOSTING = {
    "learner": "sklearn",
    "estimator": "sklearn.ensemble.GradientBoostingRegressor",
    "params": {"n_estimators": 30, "random_state": 0},
}
LAST_PART = {"method": "column", "column": "part", "test": 1}
NO_CURVES = {"features": []}


def with_holdout(n=900):
    x, y = friedman(n, features=6)
    test = np.arange(n) >= n - 200
    fitted = GradientBoostingRegressor(n_estimators=30, random_state=0).fit(x[~test], y[~test])
    return table_of(x, y, part=1 * test), fitted, x[test], y[test]


def test_importance_agrees_with_scikit_learn():
    frame, fitted, x, y = with_holdout()
    options = {"importance": {"repeats": 40}, "dependence": NO_CURVES}
    found = rows(run(frame, [BOOSTING], outer=LAST_PART, **options), "importance")
    found = found.sort_values("feature")
    expected = permutation_importance(
        fitted, x, y, scoring="neg_mean_squared_error", n_repeats=40, random_state=0
    )
    noise = 4 * expected.importances_std * np.sqrt(2 / 40)
    assert (abs(found["mean"] - expected.importances_mean) <= noise).all()
    np.testing.assert_allclose(found.sd, expected.importances_std, rtol=0.5)


def test_importance_is_by_original_column_or_group_and_exactly_zero_when_unused():
    x, y = friedman(400)
    colour = np.random.default_rng(0).choice(["red", "green", "blue"], 400)
    frame = table_of(x, y + 6 * (colour == "red"), colour=colour)
    importance = {"repeats": 3, "groups": {"pair": ["x1", "x2"]}}
    report = run(frame, [model("lasso", penalty=0.7)], importance=importance)
    found = rows(report, "importance").set_index("feature")["mean"]
    assert set(found.index) == {"pair", "colour", *(f"x{j}" for j in range(3, 11))}
    assert (found[["pair", "colour", "x4"]] > 3).all()
    assert (found[["x8", "x9", "x10"]] == 0).all()
    assert set(rows(report, "dependence").feature) >= {"colour", "x4"}


@pytest.mark.parametrize("grouped", [False, True])
def test_leave_one_out_importance_borrows_from_other_rows(grouped):
    x, y = friedman(30)
    unit = np.repeat(np.arange(30), 12 if grouped else 1)
    frame = table_of(x[unit], y[unit], unit=unit)
    data = {"groups": "unit"} if grouped else {"drop": ["unit"]}
    options = {"outer": {"method": "loo"}, "importance": {"repeats": 5}, "dependence": NO_CURVES}
    report = run(frame, [model("lasso", penalty=0.1)], data, **options)
    assert rows(report, "importance", feature="x4")["mean"].item() > 3


def test_partial_dependence_ice_and_surfaces_equal_scikit_learn():
    frame, fitted, x, _ = with_holdout()
    dependence = {"features": ["x4", ["x1", "x2"]], "points": 6}
    report = run(frame, [BOOSTING], outer=LAST_PART, dependence=dependence)
    curve = rows(report, "dependence", feature="x4", kind="pdp")
    options = {"method": "brute", "kind": "both"}
    expected = partial_dependence(fitted, x, [3], custom_values={3: curve.x.to_numpy()}, **options)
    np.testing.assert_allclose(curve.value, expected.average[0])
    ice = rows(report, "dependence", kind="ice").pivot(
        index="row_index", columns="x", values="value"
    )
    np.testing.assert_allclose(ice, expected.individual[0][ice.index.astype(int) - 700])
    surface = rows(report, "dependence", feature="x1").pivot(
        index="x", columns="x_2", values="value"
    )
    values = {0: surface.index.to_numpy(), 1: surface.columns.to_numpy()}
    expected = partial_dependence(fitted, x, [0, 1], custom_values=values, method="brute")
    np.testing.assert_allclose(surface, expected.average[0])


def test_x4_has_a_slope_near_ten_in_a_forest():
    report = run(
        table_of(*friedman(4000)),
        [model("forest", trees=60, mtry=6)],
        dependence={"features": ["x4"]},
    )
    for kind, slack in (("pdp", 1), ("ale", 1.5)):  # ALE rests on fewer rows
        curve = rows(report, "dependence", kind=kind)
        assert np.polyfit(curve.x, curve.value, 1)[0] == pytest.approx(10, abs=slack)


def test_ale_of_a_linear_model_is_its_centred_slope_for_numbers_and_categories():
    random = np.random.default_rng(0)
    x, colour = random.normal(size=(300, 2)), random.choice(["a", "b", "c"], 300)
    x[:, 1] += 2 * x[:, 0]
    frame = table_of(x, 3 * x[:, 0] - x[:, 1] + 5 * (colour == "b"), colour=colour)
    report = run(frame, [model("lasso", penalty=0)], dependence={"features": ["x1", "colour"]})
    curve = rows(report, "dependence", feature="x1", kind="ale")
    inside = x[:, 0][(x[:, 0] >= curve.x.min()) & (x[:, 0] <= curve.x.max())]
    np.testing.assert_allclose(curve.value, 3 * (curve.x - inside.mean()), atol=1e-6)
    steps = rows(report, "dependence", feature="colour", kind="ale").set_index("x_label").value
    expected = 5 * (np.array([0, 1, 0]) - np.mean(colour == "b"))
    np.testing.assert_allclose(steps[["a", "b", "c"]], expected, atol=1e-6)


def test_a_classifier_s_surface_holds_its_decision_boundary():
    x = np.random.default_rng(0).normal(size=(400, 2))
    frame = table_of(x, classes_of(x[:, 0] + x[:, 1], 2))
    report = run(frame, [model("knn", k=9)], dependence={"features": [["x1", "x2"]], "points": 8})
    surface = rows(report, "dependence", **{"class": "c1"})
    clear = surface[abs(surface.x + surface.x_2) > 0.5]
    assert ((clear.value > 0.5) == (clear.x + clear.x_2 > 0)).all()


@pytest.mark.parametrize(
    "entry",
    [model("forest", trees=100), model("forest", trees=10), model("knn"), model("lasso")],
    ids=["leaves", "conformal forest", "knn", "lasso"],
)
def test_ninety_percent_intervals_cover_about_ninety_percent(entry):
    report = run(table_of(*friedman(2000)), [entry], intervals={"level": 0.9})
    found = rows(report, "predictions", model=entry["learner"])
    assert 0.87 <= found.truth.between(found.lower, found.upper).mean() <= 0.93


def test_forest_intervals_widen_where_the_noise_grows_and_survive_saving():
    random = np.random.default_rng(0)
    x = random.random((2000, 2))
    frame = table_of(x, random.normal(size=2000) * (0.2 + 3 * x[:, 0]))
    report = run(frame, [model("forest", trees=100, node_size=30)], intervals={"level": 0.8})
    new = report.predict(table_of(np.array([[0.05, 0.5], [0.95, 0.5]]), 0)).to_pandas()
    narrow, wide = new.upper - new.lower
    assert wide > 3 * narrow > 0
