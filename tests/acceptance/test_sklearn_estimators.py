"""tenfold's models, used as scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shap
from sklearn.base import clone
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import tenfold
from tenfold_workers.learners.registry import learner_named
from tests.running import classes_of, friedman, model, run, table_of

WAIVED = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A weight is not a copy: bags, min_leaf and the bins count rows. scikit-learn waives this "
        "for its own forests and boosters."
    ),
    "check_class_weight_classifiers": (
        "Weights cannot move a pure leaf. The check sets min_weight_fraction_leaf on "
        "scikit-learn's own forest for that reason, and the test below sets min_leaf."
    ),
}
QUICK = {"models": [model("forest", trees=20), model("lasso")], "importance": {"repeats": 0}}


@parametrize_with_checks(
    [
        tenfold.ForestClassifier(trees=10, random_state=0),
        tenfold.ForestRegressor(trees=10, random_state=0),
        tenfold.BoostClassifier(rounds=40, learning_rate=0.2, random_state=0),
        tenfold.BoostRegressor(rounds=40, learning_rate=0.2, random_state=0),
    ],
    expected_failed_checks=lambda estimator: WAIVED,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [tenfold.ForestClassifier, tenfold.BoostClassifier])
def test_the_parameters_and_their_defaults_are_the_plans(kind):
    given = {name: value for name, value in kind().get_params().items() if value is not None}
    params = learner_named(kind._learner).params
    assert params(**given) == params()
    assert kind().get_params().keys() - {"n_jobs", "random_state"} == params.model_fields.keys()


def test_class_weights_move_a_forests_predictions():
    x, y = friedman(300)
    weights = {0: 1000, 1: 0.001}
    forest = tenfold.ForestClassifier(trees=20, min_leaf=20, class_weight=weights, random_state=0)
    assert forest.fit(x, (y > 14).astype(int)).predict(x).mean() < 0.1


def mixed(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.normal(size=rows),
            "town": random.choice(list("abcdef"), rows),
            "grade": pd.Categorical(random.choice([3, 1, 2], rows)),
            "flag": random.random(rows) < 0.5,
        }
    )
    y = frame["size"] + 3 * frame.town.isin(["b", "e"]) + 2 * (frame.grade == 2)
    frame.loc[::11, "size"] = np.nan
    frame.loc[::13, "town"] = None
    return frame, y + random.normal(size=rows) / 5


@pytest.mark.parametrize("kind", [tenfold.ForestRegressor, tenfold.BoostRegressor])
def test_frames_with_categories_and_missing_values(kind):
    (x, y), (new, truth) = mixed(800, 0), mixed(300, 1)
    fitted = kind(random_state=0).fit(x, y)
    assert fitted.score(new, truth) > 0.75
    predicted = fitted.predict(new)
    recoded = new.assign(grade=new.grade.cat.reorder_categories([2, 3, 1]))
    np.testing.assert_array_equal(fitted.predict(recoded), predicted)
    np.testing.assert_array_equal(
        fitted.predict(pl.from_pandas(new.astype({"grade": int}))), predicted
    )
    unseen, missing = (fitted.predict(new.assign(town=town)) for town in ("z", None))
    np.testing.assert_array_equal(unseen, missing)
    np.testing.assert_array_equal(kind(random_state=0, n_jobs=2).fit(x, y).predict(new), predicted)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(new), predicted)
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(new.iloc[:, ::-1])


DAYS = np.random.default_rng(0).integers(1000, size=200)
DURATIONS = DAYS.astype("timedelta64[D]")
DATES = np.datetime64("2020-01-01") + DURATIONS


def build_time_frame(times, unit):
    """Return a frame with `times`, of which the first is missing, beside text and numbers."""
    column = pd.Series(times).dt.as_unit(unit).mask(np.arange(len(times)) == 0)
    return pd.DataFrame({"when": column, "town": ["a", "b"] * 100, "size": 1.5})


@pytest.mark.parametrize("kind", [tenfold.ForestRegressor, tenfold.BoostRegressor])
@pytest.mark.parametrize("times", [DATES, DURATIONS], ids=["dates", "durations"])
def test_time_columns_predict_the_same_in_every_unit_and_container(kind, times):
    frame = build_time_frame(times, "ns")
    fitted = pickle.loads(pickle.dumps(kind(random_state=0).fit(frame, DAYS)))
    expected = fitted.predict(frame)
    assert np.corrcoef(expected[1:], DAYS[1:])[0, 1] > 0.95
    for unit in ("s", "ms", "us"):
        np.testing.assert_array_equal(fitted.predict(build_time_frame(times, unit)), expected)
    for convert in (pl.from_pandas, pa.table):
        np.testing.assert_array_equal(fitted.predict(convert(frame)), expected)
    np.testing.assert_array_equal(fitted.predict(frame[:1].assign(when=None)), expected[:1])


def test_dates_are_the_same_instants_in_every_time_zone_and_type():
    frame = build_time_frame(DATES, "us")
    fitted = tenfold.ForestRegressor(trees=10, random_state=0).fit(frame, DAYS)
    zoned = frame.when.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for column in (zoned, frame.when.dt.date, frame.when.astype("category")):
        np.testing.assert_array_equal(
            fitted.predict(frame.assign(when=column)), fitted.predict(frame)
        )


@pytest.mark.parametrize("times", [DATES, DURATIONS], ids=["dates", "durations"])
def test_time_arrays_predict_the_same_in_every_unit(times):
    array = times[:, None]
    fitted = tenfold.ForestRegressor(trees=10, random_state=0).fit(array, DAYS)
    assert fitted.score(array, DAYS) > 0.99
    for dtype in (f"{array.dtype.kind}8[ns]", f"{array.dtype.kind}8[h]", object):
        np.testing.assert_array_equal(fitted.predict(array.astype(dtype)), fitted.predict(array))


@pytest.mark.parametrize(
    ("in_fit", "in_predict", "message"),
    [(DATES, DAYS, "held dates"), (DAYS, DATES, "held numbers"), (DURATIONS, DATES, "durations")],
)
def test_column_that_changes_its_time_kind_is_refused(in_fit, in_predict, message):
    fitted = tenfold.ForestRegressor(trees=2).fit(in_fit[:, None], DAYS)
    with pytest.raises(ValueError, match=message):
        fitted.predict(in_predict[:, None])


@pytest.mark.parametrize("categories", [[1, 2, 300], [1, 2, -5], [1, 2, 2.5]])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "Int8", "float32"])
def test_categories_match_in_a_type_too_narrow_for_all_of_them(categories, dtype):
    frame = pd.DataFrame({"grade": pd.Categorical(categories * 20)})
    fitted = tenfold.ForestRegressor(trees=5, random_state=0).fit(frame, [10, 20, 30] * 20)
    narrow = pd.DataFrame({"grade": [2, 1]}, dtype=dtype)
    np.testing.assert_allclose(fitted.predict(narrow), [20, 10])
    np.testing.assert_allclose(fitted.predict(narrow.astype("category")), [20, 10])


def test_boosting_stops_sooner_on_noise_and_takes_part_in_a_search():
    x, y = friedman(600)
    noise = np.random.default_rng(1).normal(size=len(y))
    short, long = (tenfold.BoostRegressor(random_state=0).fit(x, own).rounds_ for own in (noise, y))
    assert short < 30 < long
    search = GridSearchCV(
        tenfold.BoostRegressor(early_stopping=False, random_state=0),
        {"rounds": np.array([2, 60])},
        cv=2,
    )
    assert search.fit(x, y).best_params_ == {"rounds": 60}
    with pytest.raises(ValueError, match="leaves"):
        tenfold.BoostRegressor(leaves=1).fit(x, y)


def test_a_reports_model_predicts_as_the_report_does_and_can_be_inspected():
    x, y = mixed(300, 0)
    x = x.drop(columns="flag")
    frame = x.assign(y=classes_of(y, 2))
    models = [model("boost", rounds=30), model("lasso"), {"learner": "ensemble"}]
    report = run(frame, models, decision={"threshold": 0.2})
    estimator = pickle.loads(pickle.dumps(report.model("ensemble")))
    expected = report.predict(frame, "ensemble").to_pandas()
    assert estimator.predict(frame).tolist() == expected.prediction.tolist()
    np.testing.assert_array_equal(estimator.predict_proba(x), expected[["p_c0", "p_c1"]])
    np.testing.assert_array_equal(estimator.predict_proba(x.to_numpy()), expected[["p_c0", "p_c1"]])

    importance = permutation_importance(estimator, x, frame.y, scoring="roc_auc", n_repeats=2)
    assert importance.importances_mean.min() > 0.02
    curve = partial_dependence(estimator, x, ["size"], custom_values={"size": [-1.0, 1.0]})
    assert np.diff(curve["average"][0]) > 0.1
    explained = shap.KernelExplainer(estimator.predict_proba, x[:10].to_numpy()).shap_values(
        x[20:23].to_numpy(), silent=True
    )
    assert explained.shape == (3, 3, 2)
    with pytest.raises(tenfold.InputError, match="cannot be fitted again"):
        clone(estimator).fit(x, frame.y)


def test_auto_estimators_run_a_plan_and_keep_its_report():
    x, y = friedman(200)
    x[:, 6] = 1  # It is left out, and the columns after it must keep their names.
    groups = np.arange(200) // 4
    regressor = tenfold.AutoRegressor(QUICK, random_state=3).fit(x, y, groups)
    held_out = regressor.report_.predictions.to_pandas()
    assert held_out.groupby(held_out.row_index // 4).fold.nunique().max() == 1
    assert regressor.n_features_in_ == 10
    named = pd.DataFrame(x).add_prefix("x")
    expected = regressor.report_.predict(named)["prediction"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(regressor)).predict(x), expected)

    frame = table_of(x, y > 14)
    classifier = clone(tenfold.AutoClassifier(QUICK, random_state=0)).fit(
        frame.drop(columns="y"), frame.y
    )
    assert classifier.classes_.tolist() == [False, True]
    assert classifier.score(frame, frame.y) > 0.8
