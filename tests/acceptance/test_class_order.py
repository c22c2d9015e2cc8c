"""Each boundary with another library, with labels that it orders differently from a report."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, StratifiedShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import tenfold
from tenfold_workers.data.class_order import ClassOrder
from tests.running import PLAIN, estimate, model, rows

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"dose": RANDOM.uniform(0, 10, 180), "age": RANDOM.normal(size=180)})
RISK = X.dose.to_numpy() + RANDOM.normal(0, 1.5, 180)
IS_POSITIVE = RISK > 6.5
TWO_DOSES = pd.DataFrame({"dose": [1.0, 9.0], "age": 0.0})
TWO_FOLDS = StratifiedKFold(2, shuffle=True, random_state=0)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def build_labels(labels):
    """Return y, in which `labels` go from the lowest risk to the highest."""
    edges = np.quantile(RISK, np.linspace(0, 1, len(labels) + 1)[1:-1])
    return np.array(labels)[np.digitize(RISK, edges)]


def run_models(models, y, **sections):
    plan = PLAIN | {"models": models, "outer": TWO_FOLDS, "inner": TWO_FOLDS} | sections
    plan["data"] = {"task": "classification"} | plan.get("data", {})
    return tenfold.run(plan, X, y, ray="off")


def build_plan_model(name, estimator, **params):
    return {"name": name, "learner": "sklearn", "estimator": estimator, "params": params}


def predict_class_probability(report, name, label, x=X):
    estimator = report.model(name)
    return estimator.predict_proba(x)[:, estimator.classes_.tolist().index(label)]


@given(st.lists(st.text("aB012 ", max_size=3), min_size=2, max_size=6, unique=True), st.data())
def test_class_order_matches_np_unique_on_the_classes_present(labels, data):
    labels = np.array(labels)
    y = np.array(data.draw(st.lists(st.integers(0, len(labels) - 1), min_size=1)))
    order = ClassOrder.from_labels(labels).drop_absent_classes(y)
    expected_classes, expected_codes = np.unique(labels[y], return_inverse=True)
    np.testing.assert_array_equal(order.classes, expected_classes)
    np.testing.assert_array_equal(order.codes[y], expected_codes)
    assert sorted(order.codes) == list(range(len(labels)))


@pytest.mark.parametrize(
    ("labels", "scoring"),
    [
        (("Control", "case"), "roc_auc"),
        (("T10", "T2"), "accuracy"),
        ((True, False), "f1"),
        (("b", "T10", "T2", "C"), "neg_log_loss"),
    ],
    ids=str,
)
def test_scorer_and_final_model_match_grid_search(labels, scoring):
    y, grid, scorer = build_labels(labels), {"alpha": [100, 0.01]}, metrics.get_scorer(scoring)
    models = [{"estimator": LogisticRegression(), "params": grid}]
    report = run_models(models, y, tuning={"metric": scorer})
    search = GridSearchCV(LogisticRegression(), grid, scoring=scorer, cv=TWO_FOLDS)
    expected = [
        search.fit(X.iloc[train], y[train]).score(X.iloc[test], y[test])
        for train, test in TWO_FOLDS.split(X, y)
    ]
    scores = rows(report, "scores", model="sklearn", metric="scorer").value
    np.testing.assert_allclose(scores, expected)

    estimator = pickle.loads(pickle.dumps(report.model()))
    search.fit(X, y)
    np.testing.assert_array_equal(estimator.classes_, np.unique(y))
    np.testing.assert_array_equal(estimator.predict(X), search.predict(X))
    np.testing.assert_allclose(estimator.predict_proba(X), search.predict_proba(X))


def test_roc_auc_scorer_equals_auc_with_and_without_probabilities():
    models = [model("lasso", penalty=0.01), build_plan_model("svm", "sklearn.svm.SVC")]
    scorer = metrics.get_scorer("roc_auc")
    report = run_models(models, build_labels(("T10", "T2")), tuning={"metric": scorer})
    for name in ("lasso", "svm"):
        assert estimate(report, name, "scorer") == pytest.approx(estimate(report, name, "auc"))
        assert estimate(report, name, "scorer") > 0.85


@pytest.mark.parametrize(
    "y",
    [
        build_labels(("Control", "case")),
        pd.Series(build_labels((" <=50K", " >50K"))),
        pd.Series(build_labels(("NA", "EU", "", "eu")), dtype="category"),
        build_labels(("10", "2")).tolist(),
        build_labels((10, 2)).astype(np.int8),
        build_labels((1, 0)).astype(np.float32),
        pd.Series(build_labels((True, False)), dtype="boolean"),
    ],
    ids=["case", "padded", "markers", "numerals", "int8", "float32", "boolean"],
)
def test_auto_classifier_has_the_values_and_dtype_of_y(y):
    plan = PLAIN | {"models": [model("lasso", penalty=0.001)], "outer": {"folds": 2}}
    estimator = tenfold.AutoClassifier(plan, ray="off").fit(X, y)
    expected = LogisticRegression().fit(X, y)
    np.testing.assert_array_equal(estimator.classes_, np.unique(np.asarray(y)), strict=True)
    assert estimator.predict(X).dtype == estimator.classes_.dtype
    assert estimator.score(X, y) == pytest.approx(expected.score(X, y), abs=0.05)
    assert abs(estimator.predict_proba(X) - expected.predict_proba(X)).mean() < 0.03


def build_positive_class_models(positive):
    """Return models, by plan and by object, whose parameters refer to the positive class."""
    rising, rounds = {"dose": 1}, {"n_estimators": 15}
    forest = RandomForestClassifier(
        5, monotonic_cst=[1, 0], class_weight={positive: 2}, random_state=0
    )
    light = lightgbm.LGBMClassifier(scale_pos_weight=5, verbose=-1, **rounds)
    cat = CatBoostClassifier(
        scale_pos_weight=5, depth=2, verbose=False, allow_writing_files=False, **rounds
    )
    xgb = xgboost.XGBClassifier(monotone_constraints=rising, **rounds)
    class_weight = {str(positive).lower() if isinstance(positive, bool) else str(positive): 3}
    return [
        build_plan_model("xgb", "xgboost.XGBClassifier", monotone_constraints=rising, **rounds),
        build_plan_model(
            "light",
            "lightgbm.LGBMClassifier",
            monotone_constraints=rising,
            scale_pos_weight=5,
            class_weight=class_weight,
            **rounds,
        ),
        build_plan_model(
            "cat", "catboost.CatBoostClassifier", class_weights=class_weight, depth=2, **rounds
        ),
        build_plan_model(
            "tree", "sklearn.tree.DecisionTreeClassifier", monotonic_cst=rising, random_state=0
        ),
        {"name": "xgb object", "estimator": xgb},
        {"name": "cat object", "estimator": cat},
        {"name": "pipeline", "estimator": make_pipeline(StandardScaler(), forest)},
        {"name": "voting", "estimator": VotingClassifier([("light", light)], voting="soft")},
    ]


def predict_positive_by_model(negative, positive):
    models = build_positive_class_models(positive)
    y = np.where(IS_POSITIVE, positive, negative)
    report = run_models(models, y, data={"positive": positive})
    return {one["name"]: predict_class_probability(report, one["name"], positive) for one in models}


@pytest.fixture(scope="module")
def probabilities_with_positive_last(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENFOLD_HOME", str(tmp_path_factory.mktemp("home")))
        return predict_positive_by_model("no", "yes")


@pytest.mark.parametrize("labels", [("control", "case"), (True, False)])
def test_positive_class_parameters_do_not_depend_on_labels(
    labels, probabilities_with_positive_last
):
    for name, probabilities in predict_positive_by_model(*labels).items():
        assert metrics.roc_auc_score(IS_POSITIVE, probabilities) > 0.9, name
        expected = probabilities_with_positive_last[name]
        np.testing.assert_allclose(probabilities, expected, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("labels", [("control", "case"), ("b", "T10", "T2")])
def test_priors_are_in_np_unique_order_by_plan_and_by_object(labels):
    y, priors = build_labels(labels), [0.9, 0.1] if len(labels) == 2 else [0.7, 0.2, 0.1]
    models = [
        build_plan_model("plan", "sklearn.naive_bayes.GaussianNB", priors=[priors]),
        {"name": "object", "estimator": GaussianNB(priors=priors)},
    ]
    report = run_models(models, y, data={"positive": labels[1]} if len(labels) == 2 else {})
    expected = GaussianNB(priors=priors).fit(X, y).predict_proba(X)
    for name in ("plan", "object"):
        np.testing.assert_allclose(report.model(name).predict_proba(X), expected)


@pytest.mark.parametrize("labels", [("T2", "b"), ("T2",)], ids=["three classes", "two classes"])
def test_class_absent_from_a_training_fold_fails_no_model_and_no_scorer(labels):
    y = build_labels(labels).astype(object)
    y[0] = "T10"
    priors = np.full(len(labels) + 1, 1 / (len(labels) + 1)).tolist()
    models = [
        build_plan_model("plan", "sklearn.naive_bayes.GaussianNB", priors=[priors]),
        {"name": "priors", "estimator": GaussianNB(priors=priors)},
        {"name": "weights", "estimator": LogisticRegression(class_weight={"T10": 3})},
        {"name": "xgb", "estimator": xgboost.XGBClassifier(n_estimators=5)},
    ]
    scorer = metrics.get_scorer("neg_log_loss")
    report = run_models(models, y, outer={"folds": 2}, inner=None, tuning={"metric": scorer})
    for name in ("plan", "priors", "weights", "xgb"):
        assert estimate(report, name, "accuracy") > 0.75
        scores = rows(report, "scores", model=name).pivot(
            index="fold", columns="metric", values="value"
        )
        fold_without_class = scores.log_loss.idxmin()
        expected = -scores.log_loss[fold_without_class]
        assert scores.scorer[fold_without_class] == pytest.approx(expected, abs=1e-6)


def test_splitter_receives_the_labels():
    y = build_labels(("b", "T10", "T2", "C"))
    splitter = StratifiedShuffleSplit(1, test_size=0.3, random_state=0)
    report = run_models([model("knn", k=5)], y, outer=splitter)
    [(_, expected)] = splitter.split(X, y)
    assert sorted(rows(report, "predictions", model="knn").row_index) == sorted(expected)


@pytest.mark.parametrize(
    "labels", [("control", "case"), ("Control", "case"), ("no", "yes"), ("a", "b"), (False, True)]
)
@pytest.mark.parametrize("is_positive", [IS_POSITIVE, RISK > 3.5], ids=["rare", "common"])
def test_boost_classifier_constrains_the_positive_class(labels, is_positive):
    estimator = tenfold.BoostClassifier(monotone={"dose": 1}, rounds=60, early_stopping=False)
    estimator.fit(X, np.where(is_positive, labels[1], labels[0]))
    low, high = estimator.predict_proba(TWO_DOSES)[:, estimator.classes_.tolist().index(labels[1])]
    assert low < 0.3 and high > 0.7


@pytest.mark.parametrize("dtype", [bool, float])
def test_forest_class_weight_keys_match_labels_by_value(dtype):
    forest = tenfold.ForestClassifier(trees=5, min_leaf=20, class_weight={1: 5}, random_state=0)
    expected = forest.fit(X, IS_POSITIVE.astype(int)).predict_proba(X)
    np.testing.assert_array_equal(
        forest.fit(X, IS_POSITIVE.astype(dtype)).predict_proba(X), expected
    )
