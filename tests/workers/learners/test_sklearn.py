import pickle
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from tenfold_workers.base import Shape
from tenfold_workers.data.serialization import pack, unpack
from tenfold_workers.learners.sklearn.adapter import LEARNER
from tenfold_workers.learners.sklearn.allowlist import check_allowed
from tenfold_workers.learners.sklearn.capture_warnings import capture_warnings
from tests.workers.preprocessing.samples import samples

X = np.random.default_rng(0).normal(size=(120, 4))
SIGNAL = X[:, 0] + X[:, 1] / 2 + np.random.default_rng(1).normal(0, 0.3, 120)
NEW = X[90:]
FOREST = "sklearn.ensemble.RandomForestClassifier"


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def training(classes, **keys):
    """With four classes, the second is absent."""
    y = {0: SIGNAL, 2: SIGNAL > 0, 4: np.array([0, 2, 3])[np.digitize(SIGNAL, [-0.5, 0.5])]}
    return samples(X, y[classes], held_out=30, classes=tuple("abcd"[:classes]), **keys)[0]


def params(name, classes=0, **settings):
    name = name.replace("*", "Classifier" if classes else "Regressor")
    pytest.importorskip(name.partition(".")[0])
    return LEARNER.params(estimator=name, **settings)


def fit(train, *candidates, seed=2**62 + 1):
    for candidate in candidates:
        LEARNER.check(candidate, train.dataset)
    return LEARNER.fit(train, candidates, seed, False)


def reloaded(model, packages=()):
    return LEARNER.restore(unpack(pack({"model": model.export()}))["model"], packages)


ANY_TASK = [
    ("sklearn.ensemble.HistGradientBoosting*", {"max_iter": 15, "min_samples_leaf": 5}),
    ("sklearn.ensemble.GradientBoosting*", {"n_estimators": 15}),
    ("sklearn.ensemble.RandomForest*", {"n_estimators": 5, "max_depth": "none", "n_jobs": -1}),
    ("sklearn.neighbors.KNeighbors*", {"metric": "manhattan"}),
    ("sklearn.neural_network.MLP*", {"hidden_layer_sizes": [5, 3], "solver": "lbfgs", "alpha": 1}),
    ("xgboost.XGB*", {"n_estimators": 10, "verbosity": 3}),
    ("lightgbm.LGBM*", {"n_estimators": 15, "min_child_samples": 5}),
]
CLASSIFIERS = ["sklearn.svm.SVC", "sklearn.linear_model.LogisticRegression"]


@pytest.mark.parametrize(
    ("name", "settings", "classes"),
    [(*case, classes) for case in ANY_TASK for classes in (0, 2, 4)]
    + [(name, {}, classes) for name in CLASSIFIERS for classes in (2, 4)],
)
def test_common_estimators_learn_quietly_and_survive_saving(name, settings, classes, capfd):
    train, candidate = training(classes), params(name, classes, **settings)
    model = fit(train, pickle.loads(pickle.dumps(candidate)))
    predicted, truth = model.predict(NEW), train.dataset.y[90:]
    if classes:
        assert (predicted[0].argmax(axis=1) == truth).mean() > 0.55
        np.testing.assert_allclose(predicted.sum(axis=2), 1, atol=1e-6)
        assert classes == 2 or not predicted[..., 1].any()
    else:
        assert np.mean((predicted[0, :, 0] - truth) ** 2) < truth.var() * 0.6
    assert np.array_equal(reloaded(model).predict(NEW), predicted)
    assert LEARNER.cost([candidate], Shape(90, 4, classes)).fit_seconds > 0
    assert capfd.readouterr() == ("", "")


STOPS = {"n_iter_no_change": 1, "learning_rate": 0.9}


@pytest.mark.parametrize("classes", [0, 4])
@pytest.mark.parametrize(
    ("name", "key", "settings"),
    [
        ("sklearn.ensemble.HistGradientBoosting*", "max_iter", {"max_features": 0.5}),
        ("sklearn.ensemble.HistGradientBoosting*", "max_iter", {"early_stopping": True} | STOPS),
        ("sklearn.ensemble.GradientBoosting*", "n_estimators", {"subsample": 0.7}),
        ("sklearn.ensemble.GradientBoosting*", "n_estimators", STOPS),
        ("xgboost.XGB*", "n_estimators", {"subsample": 0.7, "colsample_bytree": 0.5}),
        ("lightgbm.LGBM*", "n_estimators", {"subsample": 0.7, "subsample_freq": 1}),
        ("xgboost.XGB*", "n_estimators", {"rate_drop": 0, "skip_drop": 0.5}),
        ("catboost.CatBoost*", "iterations", {"eta": 0.1, "depth": 2, "langevin": False}),
    ],
)
def test_one_boosting_fit_equals_separate_fits(name, key, settings, classes):
    train = training(classes)
    candidates = [params(name, classes, **settings, **{key: count}) for count in (4, 12, 1, 11)]
    assert LEARNER.path(candidates[0]) == {key}
    separate = np.concatenate([fit(train, one).predict(NEW) for one in candidates])
    assert np.array_equal(fit(train, *candidates).predict(NEW), separate)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_lightgbm_fit_that_discards_rounds_equals_separate_fits(classes):
    train = training(classes)
    settings = {"min_split_gain": 3, "colsample_bytree": 0.3, "subsample": 0.5, "subsample_freq": 1}
    candidates = [
        params("lightgbm.LGBM*", classes, n_estimators=count, **settings) for count in (3, 25, 10)
    ]
    separate = np.concatenate([fit(train, one).predict(NEW) for one in candidates])
    assert np.array_equal(fit(train, *candidates).predict(NEW), separate)


def test_catboost_fits_on_both_sides_of_its_short_fit_limit_equal_separate_fits():
    train, settings = training(2), {"learning_rate": 0.1, "depth": 2, "border_count": 8}
    candidates = [
        params("catboost.CatBoost*", 2, iterations=count, **settings)
        for count in (3, 210, 199, 200)
    ]
    separate = np.concatenate([fit(train, one).predict(NEW) for one in candidates])
    np.testing.assert_allclose(fit(train, *candidates).predict(NEW), separate, rtol=1e-9)


def test_adaboost_shares_a_fit_too():
    candidates = [params("sklearn.ensemble.AdaBoost*", 4, n_estimators=n) for n in (2, 6)]
    separate = np.concatenate([fit(training(4), one).predict(NEW) for one in candidates])
    np.testing.assert_allclose(fit(training(4), *candidates).predict(NEW), separate, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("xgboost.XGB*", {"booster": "dart"}),
        ("xgboost.XGBRF*", {}),
        ("xgboost.XGB*", {"rate_drop": 0.3}),
        ("xgboost.XGB*", {"one_drop": 1}),
        ("lightgbm.LGBM*", {"boosting_type": "dart"}),
        ("catboost.CatBoost*", {"learning_rate": "none"}),
        ("catboost.CatBoost*", {"learning_rate": 0.1, "diffusion_temperature": 100}),
        ("catboost.CatBoost*", {"learning_rate": 0.1, "eval_fraction": 0.2}),
        ("catboost.CatBoost*", {"learning_rate": 0.1, "model_shrink_rate": 0.1}),
    ],
)
def test_no_fit_is_shared_where_later_rounds_change_earlier_ones(name, settings):
    assert not LEARNER.path(params(name, n_estimators=5, **settings))


def test_weights_and_class_weights_reach_the_estimator():
    train = training(4, weights=np.arange(120) % 3 * 1.0)
    model = fit(train, params("sklearn.svm.SVC", class_weight={"c": 9, "b": 2}))
    kept = train.weights > 0
    weights = train.weights[kept] / train.weights[kept].mean()
    oracle = SVC(class_weight={2: 9}).fit(X[:90][kept], train.y[kept], weights)
    assert np.array_equal(model.predict(NEW)[0], np.eye(4)[oracle.predict(NEW).astype(int)])
    assert "no probabilities" in model.warnings[0]


def test_seeds_and_convergence():
    train, name = training(0), "sklearn.neural_network.MLP*"
    a, b, c = (fit(train, params(name, max_iter=2), seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(a.predict(NEW), b.predict(NEW))
    assert not np.array_equal(a.predict(NEW), c.predict(NEW))
    assert "converged" in a.warnings[0] and a.warnings == b.warnings
    with warnings.catch_warnings(action="ignore"):
        expected = MLPRegressor(max_iter=2, random_state=7).fit(X[:90], train.y).predict(NEW)
    given = fit(train, params(name, max_iter=2, random_state=7))
    assert np.array_equal(given.predict(NEW)[0, :, 0], expected)


def test_each_thread_hears_its_own_warnings():
    together, before = threading.Barrier(2), (list(warnings.filters), warnings.showwarning)

    def warn(text):
        with capture_warnings() as heard:
            together.wait()
            warnings.warn(text, stacklevel=1)
            together.wait()
        return heard

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(warn, "ab")) == [["a"], ["b"]]
    assert (warnings.filters, warnings.showwarning) == before


def test_a_training_set_of_one_class():
    train = training(4)
    model = fit(train.take(np.flatnonzero(train.y == 2)), params("sklearn.svm.SVC"))
    assert (reloaded(model).predict(NEW) == [0, 0, 1, 0]).all()


def test_a_missing_prediction_is_a_failure():
    model = fit(training(0), params("sklearn.neighbors.RadiusNeighbors*"))
    with pytest.raises(ValueError, match="not a finite number"):
        model.predict(NEW + 100)


def test_simpler_settings_sort_first():
    grid = [params(FOREST, max_depth=d, min_samples_leaf=n) for d in (2, "none") for n in (9, 1)]
    keys = [LEARNER.complexity(candidate, Shape(9, 4, 2)) for candidate in grid]
    assert keys == sorted(set(keys))


@pytest.mark.parametrize(
    "name", ["this.Zen", "sklearnish.Model", "SVC", "sklearn..SVC", "sklearn.tests.test_base.T"]
)
def test_other_packages_are_refused_before_import(name):
    with pytest.raises(ValueError, match="estimator"):
        check_allowed(name, ["mine"])
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("sklearn.svm.SVCC", {}, "Did you mean 'SVC'"),
        ("sklearn.nowhere.SVC", {}, "cannot be imported"),
        ("sklearn.base.defaultdict", {}, "not a class that sklearn defines"),
        ("sklearn.base.clone", {}, "not a class"),
        ("sklearn.preprocessing.StandardScaler", {}, "fit and predict"),
        ("sklearn.svm.SVR", {}, "choose a classifier"),
        ("sklearn.semi_supervised.SelfTrainingClassifier", {}, "does not suit"),
        ("sklearn.pipeline.Pipeline", {"memory": "cache"}, "cannot give"),
        ("sklearn.neighbors.KNeighborsClassifier", {}, "row weights"),
        (FOREST, {"n_estimator": 5}, "Did you mean 'n_estimators'"),
        (FOREST, {"max_depth": -2}, "max_depth"),
        (FOREST, {"class_weight": {"z": 2}}, "classes are a, b"),
        ("xgboost.XGBClassifier", {"n_estimators": 0}, "1 or more"),
        (
            "xgboost.XGBClassifier",
            {"early_stopping_rounds": 3, "booster": "dart"},
            "rules out dart",
        ),
        ("xgboost.XGBClassifier", {"early_stopping_rounds": 3, "one_drop": 1}, "out one_drop"),
        ("lightgbm.LGBMClassifier", {"forcedsplits_filename": "a"}, "no parameter"),
        ("lightgbm.LGBMClassifier", {"objective": "binary data=a"}, "could name a file"),
    ],
)
def test_check_gives_the_reason(name, settings, message):
    with pytest.raises(ValueError, match=message):
        LEARNER.check(params(name, **settings), training(2, weights=np.ones(120)).dataset)


def test_an_added_package_is_needed_again_to_load(tmp_path, monkeypatch):
    (tmp_path / "own_models.py").write_text(
        "from sklearn.dummy import DummyRegressor\n"
        "class Mean(DummyRegressor):\n"
        "    def __init__(self, log_dir=None, strategy='mean', constant=None, quantile=None):\n"
        "        super().__init__()\n"
        "        self.log_dir = log_dir\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match="could name a file"):
        fit(training(0), params("own_models.Mean", log_dir="logs"))
    model = fit(training(0), params("own_models.Mean"))
    assert reloaded(model, ["own_models"]).predict(NEW) == pytest.approx(SIGNAL[:90].mean())
    with pytest.raises(ValueError, match="not in an allowed package"):
        reloaded(model)


def test_a_saved_model_with_an_unknown_type_is_refused():
    model = fit(training(0), params("sklearn.linear_model.Ridge"))
    model.estimator.extra = Fraction
    with pytest.raises(ValueError, match="Fraction"):
        reloaded(model)


@pytest.mark.parametrize("classes", [2, 4])
def test_decision_values_have_a_column_for_each_class(classes):
    train = training(classes)
    model = fit(train, params("sklearn.svm.SVC"))
    expected = SVC().fit(X[:90], train.y).decision_function(NEW)
    found = reloaded(model).decision_model().predict(NEW)[0]
    if classes == 2:
        assert np.array_equal(found, np.c_[-expected, expected])
    else:
        assert np.array_equal(found[:, [0, 2, 3]], expected)
        assert (found[:, 1] < expected.min()).all()
    assert fit(train, params("sklearn.linear_model.LogisticRegression")).decision_model() is None
