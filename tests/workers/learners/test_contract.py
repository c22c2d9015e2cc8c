"""What every learner promises."""

import html
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold_workers.base import Swap, predict_each_variant
from tenfold_workers.inspection.swaps import Probe
from tenfold_workers.jit.threads import THREADS
from tenfold_workers.learners import registry
from tenfold_workers.learners.registry import learner_named, plan_learners
from tenfold_workers.pipeline import load_pipeline
from tests.running import classes_of, estimate, friedman, model, run, table_of
from tests.workers.fits import dataset_of, fit, messy

LEARNERS = [name for name in plan_learners() if not learner_named(name).blends]
OWN_LEARNERS = [name for name in LEARNERS if not learner_named(name).wraps_estimator]
every_learner = pytest.mark.parametrize("learner", LEARNERS)
every_own_learner = pytest.mark.parametrize("learner", OWN_LEARNERS)
every_task = pytest.mark.parametrize("classes", [0, 2, 4])


def grid(learner, classes):
    axes = learner_named(learner).example_grid(classes)
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def new_rows(classes, n=60):
    return np.ascontiguousarray(messy(n, classes, seed=1).x)


@every_learner
@every_task
def test_the_shared_fit_equals_separate_fits(learner, classes):
    dataset, x = messy(700, classes), new_rows(classes)
    shared = fit(learner, dataset, *grid(learner, classes), scale=True).predict(x)
    separate = [
        fit(learner, dataset, each, scale=True).predict(x)[0] for each in grid(learner, classes)
    ]
    np.testing.assert_allclose(
        shared, separate, rtol=0, atol=0 if learner_named(learner).exact_path else 1e-5
    )
    assert len(np.unique(shared, axis=0)) > 2


@every_learner
@every_task
def test_a_saved_model_predicts_the_same(learner, classes):
    pipeline, x = fit(learner, messy(200, classes), grid(learner, classes)[-1]), new_rows(classes)
    np.testing.assert_array_equal(load_pipeline(pipeline.save()).predict(x), pipeline.predict(x))


@pytest.mark.parametrize(
    ("learner", "params", "prep"),
    [
        ("forest", {"trees": 15}, {}),
        ("forest", {"trees": 15}, {"top": 3}),
        ("forest", {"trees": 15}, {"impute": "median"}),
        ("cart", {"cp": 0.002}, {}),
        ("knn", {"k": 4}, {"scale": True}),
        ("knn", {"k": 4, "weights": "distance", "distance": "manhattan"}, {}),
        ("knn", {"k": 4, "distance": "cosine"}, {"impute": "knn"}),
        ("lasso", {"penalty_ratio": 0.2}, {"scale": True}),
        ("lasso", {"penalty": 0}, {"scale": True}),
        ("boost", {"rounds": 20}, {"top": 3}),
        *((learner, {}, {}) for learner in OWN_LEARNERS),
    ],
)
@every_task
def test_the_shortcut_for_swaps_equals_predicting_each_variant(learner, params, prep, classes):
    pipeline, x = fit(learner, messy(300, classes), params, **prep), new_rows(classes, 280)
    picks = np.random.default_rng(0).integers(len(x), size=(3, len(x)))
    groups = [(0,), (1,), (4,), (2, 3), (5,), (0, 4)]
    probe = Probe(pipeline, x, classes or 1)
    found = np.tile(probe.prediction, (len(groups), 3, 1, 1))
    for positions, predicted in probe.swapped(x, picks, groups):
        found[positions] = predicted
    for (g, group), (v, donors) in product(enumerate(groups), enumerate(picks)):
        variant = x.copy()
        variant[:, group] = x[donors][:, group]
        np.testing.assert_allclose(found[g, v], pipeline.predict(variant)[0], atol=1e-9)


@pytest.mark.parametrize("learner", [*LEARNERS, "baseline"])
@pytest.mark.parametrize("classes", [0, 2])
def test_only_the_ratios_of_weights_matter(learner, classes):
    params = grid(learner, classes)[-1]
    table, x = messy(100, classes), new_rows(classes)

    def predicted(weight):
        weights = np.full(100, weight)
        dataset = dataset_of(table.x, table.y, classes, levels=table.levels, weights=weights)
        return fit(learner, dataset, params, scale=True, top=4).predict(x)

    for weight in (1e160, 1e308, 1e-320):
        np.testing.assert_array_equal(predicted(weight), predicted(1.0))


@every_own_learner
@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("factor", [1e300, 1e-300, 1e-310])
def test_a_feature_counts_the_same_at_any_scale(learner, classes, factor):
    table, x, factors = messy(100, classes), new_rows(classes), np.array([factor, 1, 1, 1, 1, 1])
    scaled = dataset_of(table.x[:] * factors, table.y, classes, levels=table.levels)
    plain = dataset_of(table.x, table.y, classes, levels=table.levels)
    found, expected = (
        fit(learner, d, grid(learner, classes)[-1], scale=True, top=4) for d in (scaled, plain)
    )
    np.testing.assert_allclose(found.predict(x * factors), expected.predict(x), atol=1e-6)


def test_more_variants_than_fit_one_word_go_down_the_trees():
    pipeline, x = fit("forest", messy(300, 0), {"trees": 10}), new_rows(0, 150)
    picks = np.random.default_rng(0).integers(len(x), size=(130, len(x)))
    swap = Swap(x, picks, [np.array([0, 1]), np.array([4])])
    expected = predict_each_variant(pipeline.predict, x, swap)
    np.testing.assert_allclose(pipeline.model.predict_swapped(x, swap), expected, atol=1e-9)


@every_learner
def test_spare_threads_change_nothing(learner):
    dataset, x = messy(3000, 0), new_rows(0, 5000)
    params = {"trees": 100, "max_depth": 4} if learner == "forest" else grid(learner, 0)[-1]
    alone = fit(learner, dataset, params).predict(x)
    token = THREADS.set(3)
    try:
        np.testing.assert_array_equal(fit(learner, dataset, params).predict(x), alone)
    finally:
        THREADS.reset(token)


@st.composite
def degenerate(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, classes = draw(st.sampled_from([1, 2, 3, 7, 40, 300])), draw(st.sampled_from([0, 2, 5]))
    makers = {
        "constant": lambda: np.full(n, 3.0),
        "missing": lambda: np.full(n, np.nan),
        "binary": lambda: random.integers(2, size=n),
        "incomplete": lambda: np.where(random.random(n) < 0.5, np.nan, random.integers(2, size=n)),
        "huge": lambda: random.normal(size=n) * 1e300,
        "tiny": lambda: random.normal(size=n) * 1e-300,
        "offset": lambda: 1e9 + random.random(n),
        "category": lambda: random.integers(30, size=n),
    }
    kinds = draw(st.lists(st.sampled_from(sorted(makers)), min_size=1, max_size=4))
    x = np.column_stack([makers[kind]() for kind in kinds]).astype(float)
    size = draw(st.sampled_from([0, 1e-150, 1, 1e150]))
    y = np.arange(n) % classes if classes else random.normal(size=n) * size
    weights = draw(st.sampled_from([None, 10.0 ** random.uniform(-12, 12, n)]))
    levels = np.array([30 * (kind == "category") for kind in kinds])
    return dataset_of(x, y, classes, levels=levels, weights=weights)


@every_own_learner
@given(degenerate(), st.booleans())
def test_degenerate_tables_give_sound_predictions(learner, dataset, vary):
    params = {
        "forest": {"trees": 5, "min_leaf": 1 + vary, "replace": vary},
        "boost": {"rounds": 5, "min_leaf": 1 + vary, "random_cuts": vary, "row_fraction": 0.5},
        "cart": {"cp": 0, "min_leaf": 1 + vary},
        "knn": {"k": min(3, dataset.n_rows), "weights": "distance"},
        "lasso": {"penalty_ratio": 0.1},
    }.get(learner, {})
    x = np.ascontiguousarray(dataset.x)
    with np.errstate(all="ignore"):
        pipeline = fit(learner, dataset, params, scale=vary or learner == "lasso")
        picks = np.arange(len(x))[None, ::-1].copy()
        swapped = [p[0, 0] for _, p in Probe(pipeline, x, 1).swapped(x, picks, [(0,)])]
        for predicted in (pipeline.predict(x)[0], *swapped):
            assert np.isfinite(predicted).all()
            if dataset.classes:
                np.testing.assert_allclose(predicted.sum(axis=1), 1)
            elif learner in ("forest", "cart", "knn"):  # They average targets.
                assert np.abs(predicted).max() <= np.abs(dataset.y).max() * (1 + 1e-9)


@every_learner
@pytest.mark.parametrize("classes", [0, 3])
def test_it_runs_through_to_a_page_and_to_predictions(learner, classes):
    check_runs_through(learner, classes)


def check_runs_through(learner, classes):
    x, y = friedman(120, features=5)
    frame = table_of(x, classes_of(y, classes) if classes else y)
    params = learner_named(learner).example_grid(classes)
    named = {"estimator": params.pop("estimator")[0]} if "estimator" in params else {}
    models = [model(learner, "tried", **params) | named]
    sections = {} if classes else {"intervals": {"level": 0.8}}
    report = run(frame, models, importance={"repeats": 2}, **sections)
    assert not [text for text in report.manifest["warnings"] if "failed" in text]
    metric = "error" if classes else "mse"
    assert estimate(report, "tried", metric) < estimate(report, "baseline", metric)
    assert len(report.importance) == 5 and len(report.dependence)
    description = report.manifest["models"][0]["description"]
    assert html.escape(description) in (report.folder / "report.html").read_text()
    assert len(report.predict(frame)) == len(frame)


def test_a_new_learner_is_one_file_and_one_line(monkeypatch):
    monkeypatch.setitem(registry._MODULES, "ridge", "tests.workers.learners.example_learner")
    check_runs_through("ridge", 0)
    test_the_shared_fit_equals_separate_fits("ridge", 0)
    test_a_saved_model_predicts_the_same("ridge", 0)
