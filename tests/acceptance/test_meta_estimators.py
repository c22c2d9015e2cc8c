"""Estimator objects that wrap others: samplers in a Pipeline, row weights and calibration."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import tenfold
from tests.running import PLAIN, estimate, friedman, rows

ARRAY, NUMBERS = friedman(160, features=5)
X = pd.DataFrame(ARRAY).add_prefix("x")
LABELS = np.where(NUMBERS > 18, "case", "control")
WEIGHTS = np.where(NUMBERS > 18, 4.0, 1.0) / np.where(NUMBERS > 18, 4.0, 1.0).mean()
TWO_FOLDS = StratifiedKFold(2, shuffle=True, random_state=0)
WEIGHTED = {"data": {"weights": "weight"}, "outer": {"folds": 2}}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def run_estimator(estimator, y=LABELS, model_keys=None, **sections):
    x = X.assign(weight=WEIGHTS) if "data" in sections else X
    models = [{"estimator": estimator} | (model_keys or {})]
    plan = PLAIN | {"models": models, "outer": TWO_FOLDS} | sections
    return tenfold.run(plan, x, y, ray="off")


def assert_held_out_probabilities_equal(report, fit_and_predict):
    predictions = rows(report, "predictions", model="sklearn").set_index("row_index")
    for train, test in TWO_FOLDS.split(X, LABELS):
        expected = fit_and_predict(X.iloc[train], LABELS[train], X.iloc[test])
        np.testing.assert_allclose(
            predictions.loc[test, ["p_case", "p_control"]], expected, atol=1e-6
        )


class CaseDuplicator(BaseEstimator):
    """A sampler with imbalanced-learn's interface."""

    def fit_resample(self, x, y):
        indices = np.append(np.arange(len(y)), np.flatnonzero(y == "case"))
        return x.iloc[indices], y[indices]


def test_sampler_resamples_only_the_training_rows_of_each_fold():
    steps = [("sample", CaseDuplicator()), ("skip", "passthrough"), ("scale", StandardScaler())]
    report = run_estimator(Pipeline([*steps, ("last", LogisticRegression())]))
    reference = make_pipeline(StandardScaler(), LogisticRegression())
    assert_held_out_probabilities_equal(
        report,
        lambda x, y, new: reference.fit(*CaseDuplicator().fit_resample(x, y)).predict_proba(new),
    )


@pytest.mark.parametrize("first_steps", [[], [StandardScaler()]], ids=["alone", "scaled"])
def test_imbalanced_learn_pipeline_matches_grid_search(first_steps):
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
    sampler = imblearn.over_sampling.SMOTE(k_neighbors=2, random_state=0)
    pipeline = imblearn.pipeline.make_pipeline(*first_steps, sampler, LogisticRegression())
    grid, scorer = {"logisticregression__alpha": [1, 0.001]}, get_scorer("neg_log_loss")
    report = run_estimator(
        pipeline, model_keys={"params": grid}, inner=TWO_FOLDS, tuning={"metric": scorer}
    )
    search = GridSearchCV(pipeline, grid, scoring=scorer, cv=TWO_FOLDS)
    assert_held_out_probabilities_equal(
        report, lambda x, y, new: search.fit(x, y).predict_proba(new)
    )
    np.testing.assert_allclose(
        report.model().predict_proba(X), search.fit(X, LABELS).predict_proba(X)
    )


def build_voting(*members):
    return VotingClassifier([(f"m{k}", member) for k, member in enumerate(members)], voting="soft")


QUIET_CATBOOST = CatBoostClassifier(
    iterations=5, depth=2, random_state=0, verbose=False, allow_writing_files=False
)


@pytest.mark.parametrize(
    ("estimator", "keyword"),
    [
        (build_voting(LogisticRegression(), GaussianNB(), QUIET_CATBOOST), "sample_weight"),
        (StackingClassifier([("bayes", GaussianNB())], cv=2), "sample_weight"),
        (
            TransformedTargetRegressor(Ridge(), func=np.sqrt, inverse_func=np.square),
            "sample_weight",
        ),
        (
            GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [9]}, cv=2),
            "ridge__sample_weight",
        ),
    ],
    ids=["voting", "stacking", "transformed", "search"],
)
def test_meta_estimator_receives_row_weights(estimator, keyword):
    y, method = (LABELS, "predict_proba") if is_classifier(estimator) else (NUMBERS, "predict")
    final_model = run_estimator(estimator, y, **WEIGHTED).model()
    expected = clone(estimator).fit(X, y, **{keyword: WEIGHTS})
    np.testing.assert_allclose(getattr(final_model, method)(X), getattr(expected, method)(X))


@pytest.mark.parametrize("wrap", [build_voting, OneVsRestClassifier])
def test_row_weights_are_routed_to_the_last_step_of_a_member_pipeline(wrap):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    final_model = run_estimator(wrap(pipeline), **WEIGHTED).model()
    expected = pipeline.fit(X, LABELS, logisticregression__sample_weight=WEIGHTS)
    np.testing.assert_allclose(final_model.predict_proba(X), expected.predict_proba(X))


def test_row_weights_reach_the_default_final_estimator_of_a_stack_of_pipelines():
    in_pipeline = StackingClassifier([("bayes", make_pipeline(GaussianNB()))], cv=2)
    final_model = run_estimator(in_pipeline, **WEIGHTED).model()
    expected = StackingClassifier([("bayes", GaussianNB())], cv=2)
    expected.fit(X, LABELS, sample_weight=WEIGHTS)
    np.testing.assert_allclose(final_model.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (build_voting(GaussianNB(), KNeighborsClassifier()), "KNeighborsClassifier cannot use row"),
        (build_voting(make_pipeline(GaussianNB()), QUIET_CATBOOST), "CatBoostClassifier cannot"),
        (Pipeline([("sample", CaseDuplicator()), ("last", GaussianNB())]), "not their weights"),
    ],
)
def test_row_weights_that_cannot_reach_every_predictor_are_refused(estimator, message):
    with pytest.raises(tenfold.InputError, match=message):
        run_estimator(estimator, **WEIGHTED)


@pytest.mark.parametrize(
    ("estimator", "model_keys"),
    [
        (SVC(), {"calibrate": "sigmoid", "params": {"C": [0.01, 10]}}),
        ("sklearn.svm.SVC", {"learner": "sklearn", "calibrate": "sigmoid"}),
        (CalibratedClassifierCV(SVC(), cv=2), {}),
    ],
    ids=["object", "plan", "wrapper"],
)
def test_log_loss_scorer_scores_the_probabilities_of_a_calibrated_svc(estimator, model_keys):
    tuning = {"metric": get_scorer("neg_log_loss")}
    report = run_estimator(estimator, model_keys=model_keys, tuning=tuning)
    log_loss = estimate(report, "sklearn", "log_loss")
    assert estimate(report, "sklearn", "scorer") == pytest.approx(-log_loss)
    assert log_loss < estimate(report, "baseline", "log_loss")


def test_log_loss_scorer_with_an_uncalibrated_svc_is_refused():
    with pytest.raises(tenfold.InputError, match='calibrate = "sigmoid"'):
        run_estimator(SVC(), tuning={"metric": get_scorer("neg_log_loss")})
