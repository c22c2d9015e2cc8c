"""Thresholds, calibration, subgroups and each model's own features, against independent answers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV, calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, TunedThresholdClassifierCV, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import tenfold
from tenfold_workers.data.rows import all_rows
from tenfold_workers.data.views import DataView
from tenfold_workers.postprocessing.threshold import ThresholdRule
from tests.running import classes_of, estimate, friedman, model, rows, run, table_of
from tests.workers.fits import dataset_of

BY_FOLD = {"method": "column", "column": "fold"}
LOGISTIC = model("lasso", penalty=0)
ORACLE = LogisticRegression(alpha=0, tol=1e-10, solver="newton-cholesky")
UNSCALED = {"scale": False}


def rare_events(n=1500, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 4))
    y = (random.random(n) < expit(-2.6 + x[:, 0] + 0.8 * x[:, 1])).astype(int)
    return x, y, np.arange(n) % 5


def saved(y, called, cost_ratio):
    return -(cost_ratio * ((y == 1) & (called == 0)) + ((y == 0) & (called == 1))).mean()


@pytest.mark.parametrize(
    ("rule", "scoring"),
    [
        ("youden", "balanced_accuracy"),
        ({"cost_ratio": 4}, metrics.make_scorer(saved, cost_ratio=4)),
    ],
)
def test_a_threshold_equals_scikit_learn_s(rule, scoring):
    x, y, _ = rare_events()
    # Folds with equal counts of each class, so that the mean of their scores is the pooled one.
    keep = np.concatenate([np.flatnonzero(y == k)[: (y == k).sum() // 5 * 5] for k in (0, 1)])
    x, y, fold = x[keep], y[keep], np.arange(len(keep)) % 5
    report = run(table_of(x, y, fold=fold), [LOGISTIC], outer=BY_FOLD, decision={"threshold": rule})
    grid = np.linspace(0.05, 0.3, 500)
    tuned = TunedThresholdClassifierCV(
        ORACLE, scoring=scoring, thresholds=grid, cv=PredefinedSplit(fold)
    ).fit(x, y)
    threshold = rows(report, "thresholds", fold=None).threshold.item()
    assert threshold == pytest.approx(tuned.best_threshold_, abs=0.005)
    predicted = report.predict(table_of(x, y)).to_pandas()
    assert (predicted.prediction == (predicted.p_1 >= threshold)).all()
    assert (predicted.prediction == tuned.predict(x)).mean() > 0.99


@pytest.mark.parametrize("positive", [0, 1])
def test_a_sensitivity_is_reached_out_of_fold_and_the_metrics_use_its_threshold(positive):
    x, y, fold = rare_events()
    frame, decision = table_of(x, y, fold=fold), {"threshold": {"sensitivity": 0.9}}
    report = run(frame, [LOGISTIC], {"positive": positive}, outer=BY_FOLD, decision=decision)
    train = fold != 2
    inner = cross_val_predict(
        ORACLE, x[train], y[train], cv=PredefinedSplit(fold[train]), method="predict_proba"
    )
    threshold = rows(report, "thresholds", fold=2).threshold.item()
    events = inner[y[train] == positive, positive]
    assert 0.9 <= (events >= threshold).mean() < 0.9 + 1 / len(events)
    held_out = rows(report, "predictions", model="lasso", fold=2)
    called, truth = held_out[f"p_{positive}"] >= threshold, held_out.truth == positive
    found = rows(report, "scores", model="lasso", fold=2).set_index("metric").value
    assert found["ppv"] == pytest.approx(truth[called].mean())
    assert found["npv"] == pytest.approx(1 - truth[~called].mean())
    assert estimate(report, "lasso", "sensitivity") == pytest.approx(0.9, abs=0.04)
    plain = run(frame, [LOGISTIC], {"positive": positive}, outer=BY_FOLD)
    assert estimate(report, "lasso", "brier") == estimate(plain, "lasso", "brier")


@given(st.integers(0, 999), st.sampled_from(["youden", "sensitivity", "specificity", "cost_ratio"]))
def test_a_rule_finds_the_best_of_all_thresholds(seed, aim):
    random = np.random.default_rng(seed)
    y, weights = np.arange(30) % 3 == 0, random.uniform(0.5, 2, 30)
    scores, value = expit(y + random.normal(size=30)).round(1), random.uniform(0.1, 1)
    view = DataView.of(dataset_of(np.zeros((30, 1)), y, 2, weights=weights), all_rows(30))

    def gain(threshold):
        called = scores >= threshold
        found, cleared = (
            np.average(called[y], weights=weights[y]),
            np.average(~called[~y], weights=weights[~y]),
        )
        return {
            "youden": found + cleared,
            "sensitivity": cleared if found >= value else -1,
            "specificity": found if cleared >= value else -1,
            "cost_ratio": -weights @ np.where(y, 5 * value * ~called, called),
        }[aim]

    rule = ThresholdRule(aim, 5 * value if aim == "cost_ratio" else value)
    assert gain(rule.choose(scores, view)) == pytest.approx(max(map(gain, [*scores, 2])))


def test_an_outer_test_fold_moves_neither_its_threshold_nor_its_calibration():
    x, y, fold = rare_events(500)
    models = [
        model("knn", k=[9, 25]) | {"calibrate": "isotonic"},
        model("boost", leaves=3, learning_rate=0.3),
        {"learner": "ensemble", "calibrate": "sigmoid"},
    ]
    sections = {"outer": BY_FOLD, "decision": {"threshold": "youden"}, "tuning": {"metric": "f1"}}
    first, second = (
        run(table_of(x, target, fold=fold), models, **sections)
        for target in (y, np.where(fold == 1, 1 - y, y))
    )
    for table, columns in (("thresholds", ["threshold"]), ("predictions", ["prediction", "p_1"])):
        same, other = ([rows(r, table, fold=n)[columns] for r in (first, second)] for n in (1, 3))
        assert same[0].equals(same[1]) and not other[0].equals(other[1])


def test_tuning_and_importance_on_a_metric_of_labels_use_the_threshold():
    x, y, _ = rare_events()
    sections = {"tuning": {"metric": "sensitivity"}, "importance": {"repeats": 2}}
    report = run(
        table_of(x, y),
        [model("knn", k=[1, 75])],
        decision={"threshold": {"specificity": 0.7}},
        **sections,
    )
    assert rows(report, "candidates", model="knn", final=True).k.item() == 75
    summary = rows(report, "summary", model="knn", metric="sensitivity")
    assert summary.unnested.item() == pytest.approx(summary.estimate.item(), abs=0.08)
    assert rows(report, "importance", feature="x1")["mean"].item() > 0.15


class RawScores(ClassifierMixin, BaseEstimator):
    """Offers decision values, or else probabilities, as scores to be calibrated as they are."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, x, y):
        self.fitted_ = clone(self.estimator).fit(x, y)
        self.classes_ = self.fitted_.classes_
        return self

    def predict(self, x):
        return self.fitted_.predict(x)

    def decision_function(self, x):
        if hasattr(self.fitted_, "decision_function"):
            return self.fitted_.decision_function(x)
        shares = self.fitted_.predict_proba(x)
        return shares[:, 1] if len(self.classes_) == 2 else shares


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize(
    ("entry", "oracle", "classes"),
    [
        (LOGISTIC, ORACLE, 2),
        (model("knn", prep=UNSCALED, k=9), KNeighborsClassifier(9), 2),
        (model("knn", prep=UNSCALED, k=9), KNeighborsClassifier(9), 3),
        (model("sklearn", prep=UNSCALED) | {"estimator": "sklearn.svm.SVC"}, SVC(), 2),
        (model("sklearn", prep=UNSCALED) | {"estimator": "sklearn.svm.SVC"}, SVC(), 3),
    ],
)
def test_calibration_equals_scikit_learn_s(method, entry, oracle, classes):
    x, y = friedman(700, features=5)
    y = classes_of(y + np.random.default_rng(1).normal(0, 3, 700), classes)
    new, x, y, fold = x[500:], x[:500], y[:500], np.arange(500) % 5
    report = run(table_of(x, y, fold=fold), [entry | {"calibrate": method}], outer=BY_FOLD)

    def expected(train, test):
        folds = PredefinedSplit(fold[train])
        fit = CalibratedClassifierCV(RawScores(oracle), method=method, cv=folds, ensemble=False)
        return fit.fit(x[train], y[train]).predict_proba(test)

    held_out = rows(report, "predictions", model=entry["learner"], fold=0)
    for found, train, test in (
        (report.predict(table_of(new, 0)).to_pandas(), fold >= 0, new),
        (held_out, fold != 0, x[fold == 0]),
    ):
        np.testing.assert_allclose(found.filter(regex="^p_"), expected(train, test), atol=2e-4)
    assert not report.manifest["warnings"]


def test_a_calibrated_member_keeps_its_calibration_in_a_saved_ensemble():
    x, y = friedman(300, features=5)
    frame = table_of(x, classes_of(y, 2))
    svc = model("sklearn") | {"estimator": "sklearn.svm.SVC", "calibrate": "sigmoid"}
    report = run(
        frame, [svc, model("knn", k=9), {"learner": "ensemble"}], importance={"repeats": 1}
    )
    weights = rows(report, "ensemble", fold=None).set_index("member").weight
    members = sum(w * report.predict(frame, name)["p_c1"].to_numpy() for name, w in weights.items())
    assert weights["sklearn"] > 0.3
    np.testing.assert_allclose(report.predict(frame, "ensemble")["p_c1"], members, atol=1e-12)


def test_a_classifier_without_probabilities_gets_a_threshold_on_its_decision_values():
    x, y, _ = rare_events(800)
    ridge = model("sklearn") | {"estimator": "sklearn.linear_model.RidgeClassifier"}
    report = run(table_of(x, y), [ridge], decision={"threshold": {"sensitivity": 0.8}})
    assert estimate(report, "sklearn", "sensitivity") == pytest.approx(0.8, abs=0.07)
    predicted = report.predict(table_of(x, y)).to_pandas()
    threshold = rows(report, "thresholds", fold=None).threshold.item()
    assert (predicted.prediction == (predicted.decision_1 >= threshold)).all()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    x, y, fold = rare_events()
    sex = np.where(x[:, 3] > 0, "f", "m").astype(object)
    sex[::10] = None
    frame = table_of(x, y, fold=np.array(list("abcde"))[fold], sex=sex, ward=np.arange(1500) % 3)
    models = [LOGISTIC | {"name": "clinical", "features": ["x2", "sex"]}, LOGISTIC]
    plan = {"data": {"target": "y", "subgroups": ["sex", "ward"], "drop": ["ward"]}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENFOLD_HOME", str(tmp_path_factory.mktemp("home")))
        out = tmp_path_factory.mktemp("study")
        return frame, tenfold.run(
            plan | {"outer": BY_FOLD, "models": models}, frame, out=out, ray="off"
        )


def test_the_calibration_table_and_the_decision_curve(study):
    _, report = study
    held_out = rows(report, "predictions", model="lasso")
    observed, predicted = calibration_curve(
        held_out.truth, held_out.p_1, n_bins=10, strategy="quantile"
    )
    bins = rows(report, "calibration", model="lasso")
    np.testing.assert_allclose(bins[["predicted", "observed"]].T, [predicted, observed])
    curve = rows(report, "decision_curve", model="lasso")
    for threshold, net_benefit, treat_all in curve[
        ["threshold", "net_benefit", "treat_all"]
    ].to_numpy():
        worth = np.where(held_out.truth, 1, -threshold / (1 - threshold))
        assert net_benefit == pytest.approx((worth * (held_out.p_1 >= threshold)).mean())
        assert treat_all == pytest.approx(worth.mean())


def test_subgroups_and_sites_are_scored_apart(study):
    frame, report = study
    held_out = rows(report, "predictions", model="lasso").join(
        frame[["sex", "ward"]], on="row_index"
    )
    for column in ("sex", "ward"):
        found = rows(report, "subgroups", model="lasso", column=column, metric="auc").set_index(
            "level"
        )
        for level, own in held_out.groupby(held_out[column].fillna("(missing)").astype(str)):
            row = found.loc[level]
            assert (row.n, row.estimate) == pytest.approx(
                (len(own), metrics.roc_auc_score(own.truth, own.p_1))
            )
            assert row.ci_low < row.estimate < row.ci_high
    assert {"sex"} == {"sex", "ward"} & set(rows(report, "importance").feature)
    assert (held_out.fold_label == frame.fold[held_out.row_index].to_numpy()).all()
    assert rows(report, "scores", model="auto", metric="auc").fold_label.tolist() == list("abcde")


def test_a_model_sees_only_its_own_features_and_needs_no_others(study):
    frame, report = study
    alone = run(frame[["x2", "sex", "y", "fold"]], [LOGISTIC], outer=BY_FOLD)
    np.testing.assert_allclose(
        rows(report, "predictions", model="clinical").p_1,
        rows(alone, "predictions", model="lasso").p_1,
        atol=1e-7,
    )
    assert rows(report, "comparisons", model_a="clinical", model_b="lasso").ci_low.item() > 0
    assert set(rows(report, "dependence", model="clinical").feature) == {"x2", "sex"}
    assert report.predict(frame[["sex", "x2"]], "clinical") == report.predict(frame, "clinical")
    with pytest.raises(tenfold.InputError, match="lacks 'x1'"):
        report.predict(frame[["sex", "x2"]], "lasso")


def test_a_period_is_labelled_by_its_first_and_last_day():
    frame = table_of(*friedman(60), day=pd.date_range("2024-01-01", periods=60))
    report = run(frame, [model("knn", k=3)], {"time": "day"})
    assert rows(report, "scores", fold=0).fold_label[0] == "2024-01-11 to 2024-01-20"


@pytest.mark.parametrize(
    ("classes", "entry", "data", "sections", "message"),
    [
        (3, {}, {}, {"decision": {"threshold": 0.3}}, "is for two classes, and this target has 3"),
        (2, {}, {}, {"decision": {"threshold": 1.5}}, "give a probability between 0 and 1"),
        (2, {}, {}, {"decision": {"threshold": {"sensitivity": 0.9, "cost_ratio": 2}}}, "one of"),
        (2, {}, {}, {"tuning": {"metric": "calibration_slope"}}, "no best end"),
        (0, {"calibrate": "sigmoid"}, {}, {}, "calibrate is for classes"),
        (2, {"features": ["x11"]}, {}, {}, "Did you mean 'x1'"),
        (2, {}, {"subgroups": ["x1"]}, {}, "sorts them into bands"),
        (2, {}, {"subgroups": ["y"]}, {}, "cannot name the target"),
    ],
)
def test_a_mistake_is_refused_with_the_way_out(classes, entry, data, sections, message):
    x, y = friedman(60, features=5)
    with pytest.raises(tenfold.InputError, match=message):
        run(
            table_of(x, classes_of(y, classes) if classes else y),
            [LOGISTIC | entry],
            data,
            **sections,
        )
