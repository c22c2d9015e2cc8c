"""A transformed target, the metrics that go with one, and the parts of a date."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import tenfold
from tests.running import estimate, model, rows, run, table_of

BY_FOLD = {"method": "column", "column": "fold"}


def prices(n, seed=0, noise=0.6):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (n, 3))
    return x, np.exp(5 + 1.5 * x[:, 0] + x[:, 1] + noise * random.normal(size=n))


def logged(learner, transform="log", **params):
    return model(learner, **params) | {"transform": transform}


def test_it_equals_least_squares_on_the_logarithm_with_a_held_out_smearing_factor():
    (x, y), fold = prices(400), np.arange(400) % 5
    report = run(table_of(x, y, fold=fold), [logged("lasso", penalty=0)], outer=BY_FOLD)

    def naive(train, test):
        return np.exp(LinearRegression().fit(x[train], np.log(y[train])).predict(x[test]))

    inner = [((fold != 0) & (fold != k), fold == k) for k in range(1, 5)]
    factor = np.mean([y[test].mean() / naive(train, test).mean() for train, test in inner])
    found = rows(report, "predictions", model="lasso", fold=0).prediction
    np.testing.assert_allclose(found, factor * naive(fold != 0, fold == 0), rtol=1e-6)


def test_every_learner_predicts_the_mean_and_is_explained_in_the_target_s_units():
    models = [
        logged("knn", k=20, weights="distance"),
        logged("forest", trees=40),
        logged("boost", leaves=4, learning_rate=0.2),
        {"learner": "ensemble"},
    ]
    sections = {"importance": {"repeats": 2}, "intervals": {"level": 0.8}}
    report = run(table_of(*prices(3000)), models, **sections)
    new = table_of(*prices(20_000, seed=1))
    for name in ("knn", "forest", "boost", "ensemble"):
        predicted = report.predict(new, name).to_pandas()
        # Uncorrected, they would be 16% too low.
        assert predicted.prediction.mean() == pytest.approx(new.y.mean(), rel=0.05)
        assert new.y.between(predicted.lower, predicted.upper).mean() == pytest.approx(
            0.8, abs=0.04
        )
        curve = rows(report, "dependence", model=name, feature="x1", kind="pdp").value
        assert curve.iloc[0] < 80 and curve.iloc[-1] > 600
        assert rows(report, "importance", model=name)["mean"].max() > estimate(report, name, "mse")


def test_tuning_takes_the_logarithm_only_where_it_helps():
    x, y = prices(500, noise=0.2)
    additive = 50 + 20 * x[:, 0] + 20 * x[:, 1] + np.random.default_rng(1).normal(size=500)
    for target, expected in ((y, "log"), (additive, "none")):
        report = run(table_of(x, target), [logged("lasso", ["none", "log"], penalty=0)])
        assert rows(report, "candidates", model="lasso", final=True)["transform"].item() == expected


def test_a_transform_learns_nothing_of_a_held_out_group_s_level():
    random = np.random.default_rng(0)
    site = np.arange(600) % 6
    y = np.exp(site / 2 + random.normal(size=600) / 20)
    frame = table_of(random.normal(size=(600, 2)), y, fold=site)
    report = run(frame, [logged("lasso", ["none", "log"], penalty=1e3)], outer=BY_FOLD)
    plain, log = rows(report, "tuning", fold=None)["mean"]
    assert log > 0.9 * plain


def test_a_wild_row_gets_a_bounded_prediction_and_counts_take_log1p():
    x, y = prices(300)
    counts = np.random.default_rng(0).poisson(y / 100)
    report = run(table_of(x, counts), [logged("lasso", "log1p", penalty=0)], {"task": "regression"})
    with pytest.warns(tenfold.InputWarning, match="far out of range"):
        wild = report.predict(table_of(np.array([[1e4, 0, 0], [-1e4, 0, 0]]), 0), force=True)
    high, low = wild["prediction"].to_pylist()
    assert low == 0 and counts.max() < high < 3 * counts.max()
    assert "mape" not in set(rows(report, "summary").metric)


def test_the_metrics_equal_scikit_learn_s():
    x, y = prices(200)
    frame = table_of(x, y, w=np.random.default_rng(0).uniform(0.5, 2, 200))
    report = run(frame, [model("knn", k=[3, 9])], {"weights": "w"}, tuning={"metric": "rmsle"})
    held_out = rows(report, "predictions", model="knn", fold=2)
    for name, oracle in {
        "mape": metrics.mean_absolute_percentage_error,
        "rmsle": metrics.root_mean_squared_log_error,
        "poisson_deviance": metrics.mean_poisson_deviance,
    }.items():
        expected = oracle(held_out.truth, held_out.prediction, sample_weight=held_out.w)
        found = rows(report, "scores", model="knn", fold=2, metric=name).value.item()
        assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("shift", "entry", "sections", "message"),
    [
        (0, logged("knn"), {}, 'use "log1p"'),
        (-1, logged("knn", "log1p"), {}, "negative values"),
        (1, logged("knn", "logit"), {}, "one of none, log, log1p"),
        (0, model("knn"), {"tuning": {"metric": "mape"}}, "needs a positive target"),
    ],
)
def test_a_target_that_does_not_suit_is_refused(shift, entry, sections, message):
    x, y = prices(50)
    with pytest.raises(tenfold.InputError, match=message):
        run(table_of(x, y - y.min() + shift), [entry], **sections)


def test_params_may_be_several_grids():
    grids = [{"k": [1, 3]}, {"k": [3, 5], "weights": "distance"}, {"k": 1}]
    report = run(table_of(*prices(60)), [{"learner": "knn", "params": grids}])
    tried = rows(report, "candidates", model="knn")[["k", "weights"]].fillna("-")
    assert tried.to_numpy().tolist() == [[1, "-"], [3, "-"], [3, "distance"], [5, "distance"]]


def demand(times, seed=0):
    noise = np.random.default_rng(seed).normal(size=(2, len(times)))
    y = (
        5 * (times.day_of_week == 5)
        + 4 * (times.hour == 8)
        + 3 * (times.month == 12)
        + noise[0] / 9
    )
    return pd.DataFrame({"when": times.strftime("%Y-%m-%d %H:%M"), "other": noise[1], "y": y})


def random_times(count, seed):
    minutes = np.random.default_rng(seed).integers(-2 * 525_600, 2 * 525_600, count)
    return pd.to_datetime(minutes, unit="m")


def test_a_date_gives_its_weekday_month_and_hour_on_either_side_of_1970():
    frame, new = demand(random_times(1500, 0)), demand(random_times(500, 1))
    report = run(frame, [model("lasso", penalty=0.01)], {"time": False})
    terms = rows(report, "coefficients", fold=None).dropna(subset="feature")
    largest = terms.nlargest(3, "value")[["feature", "level"]].to_numpy().tolist()
    assert largest == [["when (weekday)", "Sat"], ["when (hour)", "08"], ["when (month)", "Dec"]]
    assert np.abs(report.predict(new)["prediction"] - new.y.to_numpy()).max() < 0.6
    plain = run(frame, [model("lasso", penalty=0.01)], {"time": False, "date_parts": []})
    assert estimate(plain, "lasso", "r2") < 0.05


def test_a_time_column_gives_its_parts_if_it_is_named_for_them():
    frame = demand(pd.date_range("2024-03-01", periods=1200, freq="h"))
    models = [model("forest", trees=20, mtry=1.0)]
    report = run(frame[:1000], models, {"time": "when", "date_parts": ["when"]})
    assert report.manifest["data"]["features"] == 3
    assert (
        np.abs(report.predict(frame[1000:])["prediction"] - frame.y[1000:].to_numpy()).mean() < 0.3
    )
    assert run(frame, models, {"time": "when"}).manifest["data"]["features"] == 1
    with pytest.raises(tenfold.InputError, match="date_parts names 'other'"):
        run(frame, models, {"date_parts": ["other"]})
