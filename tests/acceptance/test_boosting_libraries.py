"""LightGBM, XGBoost and CatBoost, with the parameters that their users write."""

import json

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.model_selection import GridSearchCV, KFold

import tenfold
from tenfold_workers.data.rows import all_rows
from tenfold_workers.data.views import DataView
from tenfold_workers.learners.registry import learner_named
from tests.running import estimate, friedman, rows, run, table_of
from tests.workers.fits import dataset_of

LIGHT, XGB, CAT = "lightgbm.LGBMRegressor", "xgboost.XGBRegressor", "catboost.CatBoostRegressor"


def booster(estimator, **params):
    return [{"learner": "sklearn", "estimator": estimator, "params": params}]


def test_keyword_parameters_reach_lightgbm():
    x, y = friedman(300)
    params = {
        "max_bin": 7,
        "extra_trees": True,
        "objective": "quantile",
        "alpha": 0.9,
        "random_state": 1,
    }
    report = run(table_of(x, y), booster(LIGHT, n_estimators=30, **params))
    direct = lightgbm.LGBMRegressor(n_estimators=30, verbose=-1, **params).fit(x, y)
    np.testing.assert_allclose(report.predict(table_of(x, y))["prediction"], direct.predict(x))


@pytest.mark.parametrize("estimator", [LIGHT, XGB, CAT])
@pytest.mark.parametrize("constraints", [{"x4": -1}, [0, 0, 0, 0, -1, 0]])
def test_monotone_constraints_follow_their_feature_past_one_hot_columns(estimator, constraints):
    frame = table_of(*friedman(300, features=5))
    frame.insert(0, "town", list("abc") * 100)
    report = run(
        frame,
        booster(estimator, n_estimators=20, monotone_constraints=constraints),
        outer={"folds": 2},
    )
    low, high = (report.model().predict(frame.assign(x4=value)) for value in (0.1, 0.9))
    assert (high <= low + 1e-9).all()


@pytest.mark.parametrize("estimator", [LIGHT, XGB, CAT])
def test_early_stopping_never_sees_the_outer_test_rows(estimator):
    x, y = friedman(240, features=5)
    frame = table_of(x, y + np.random.default_rng(0).normal(0, 5, 240), part=np.arange(240) % 3)
    models = booster(
        estimator, n_estimators=900, learning_rate=0.2, max_depth=3, early_stopping_rounds=10
    )

    def rounds(frame):
        report = run(frame, models, outer={"method": "column", "column": "part"})
        assert estimate(report, "sklearn", "mse") > 0
        tuned = rows(report, "tuning", model="sklearn").query("selected")
        settings = rows(report, "candidates", model="sklearn").set_index("candidate").params_json
        return {
            f: json.loads(settings[c])["n_estimators"]
            for f, c in zip(tuned.fold, tuned.candidate, strict=True)
        }

    before = rounds(frame)
    after = rounds(frame.assign(y=frame.y.where(frame.part > 0, 30 - frame.y)))
    assert before[0] == after[0] < 200
    assert (before[1], before[2]) != (after[1], after[2])


@pytest.mark.parametrize("estimator", [LIGHT, XGB, CAT])
def test_each_stopping_point_is_a_fit_of_that_length(estimator):
    x, y = friedman(80, features=5)
    learner, dataset = learner_named("sklearn"), dataset_of(x, y)
    view = DataView.of(dataset, all_rows(len(y)))
    given = learner.params(
        estimator=estimator,
        n_estimators=260,
        learning_rate=0.02,
        subsample=0.7,
        max_depth=2,
        early_stopping_rounds=200,
    )
    candidates = [given.model_copy(update=change) for change in learner.checkpoints(given)]
    alone = [learner.fit(view, [own], 5, False).predict(x)[0] for own in candidates]
    assert len(alone) == 4
    np.testing.assert_allclose(list(learner.stages(view, candidates, 5, [view])), alone, rtol=1e-6)


def test_xgboost_with_dropout_is_tuned_on_the_scores_of_separate_fits():
    x, y = friedman(150, features=5)
    params = {"rate_drop": 0.5, "max_depth": 2, "random_state": 1}
    folds = KFold(2)
    report = run(
        table_of(x, y), booster(XGB, n_estimators=[4, 30], **params), outer=folds, inner=folds
    )
    search = GridSearchCV(
        xgboost.XGBRegressor(n_jobs=1, **params),
        {"n_estimators": [4, 30]},
        scoring="neg_mean_squared_error",
        cv=folds,
    ).fit(x, y)
    final_search = rows(report, "tuning", model="sklearn", fold=None).sort_values("candidate")
    np.testing.assert_allclose(final_search["mean"], -search.cv_results_["mean_test_score"], 1e-5)


def test_catboost_leaves_no_files_and_is_loaded_on_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = friedman(200)
    frame = table_of(x, np.where(y > 14, "high", "low"))
    report = run(
        frame,
        booster("catboost.CatBoostClassifier", iterations=[5, 30], depth=3, learning_rate=0.2),
    )
    assert estimate(report, "sklearn", "auc") > 0.8
    assert not list(tmp_path.iterdir())
    reopened = tenfold.Report(report.folder)
    with pytest.raises(tenfold.InputError, match="allow-package catboost"):
        reopened.predict(frame)
    assert reopened.model(allowed_packages=["catboost"]).score(frame, frame.y) > 0.85


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (booster(LIGHT, forcedsplits_filename="x"), "no parameter"),
        (booster(LIGHT, num_threads=8), "no parameter"),
        (booster(CAT, train_dir="x"), "could name a file"),
        (booster(CAT, early_stopping_rounds=5), "learning_rate"),
        (booster(XGB, monotone_constraints=[1, 0]), "2 values for 10 features"),
        (booster(XGB, monotone_constraints={"x11": 1}), "not a feature"),
    ],
)
def test_what_a_plan_may_not_say(models, message):
    with pytest.raises(tenfold.InputError, match=message):
        run(table_of(*friedman(50)), models)
