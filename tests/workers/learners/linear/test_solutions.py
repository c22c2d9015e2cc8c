"""The solver against scikit-learn and the optimality conditions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge

from tenfold_workers.learners.linear import newton, screening
from tenfold_workers.learners.linear.loss import Loss
from tests.workers.learners.linear.fitting import (
    coefficients_of,
    fit,
    sample_of,
    simulate,
    violation,
)

RATIOS = np.geomspace(1, 0.01, 12)


def standardized(x, weights):
    centred = x - np.average(x, axis=0, weights=weights)
    return centred / np.sqrt(np.average(centred**2, axis=0, weights=weights))


@pytest.mark.parametrize("shape", [(80, 10), (30, 150)])
@pytest.mark.parametrize("mixture", [1, 0.4, 0])
@pytest.mark.parametrize("scale", [True, False])
def test_squared_loss_equals_scikit_learn(shape, mixture, scale):
    x, y = simulate(*shape)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    model = fit(sample_of(x, y, weights=weights), [0.3, 2], scale=scale, mixture=mixture)
    seen = standardized(x, weights) if scale else x
    for penalty, predicted in zip([0.3, 2], model.predict(x), strict=True):
        oracle = ElasticNet(penalty, l1_ratio=mixture, tol=1e-13, max_iter=10**6)
        oracle = oracle if mixture else Ridge(penalty * weights.sum())
        expected = oracle.fit(seen, y, sample_weight=weights).predict(seen)
        np.testing.assert_allclose(predicted[:, 0], expected, atol=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("mixture", [1, 0.4, 0])
def test_log_loss_equals_scikit_learn(classes, mixture):
    x, y = simulate(90, 6, classes)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    model = fit(sample_of(x, y, classes, weights=weights), [0.02], mixture=mixture)
    seen = standardized(x, weights)
    settings = {"solver": "saga", "tol": 1e-11, "max_iter": 10**5, "random_state": 0}
    oracle = LogisticRegression(alpha=0.02 * weights.sum(), l1_ratio=mixture, **settings)
    expected = oracle.fit(seen, y, sample_weight=weights).predict_proba(seen)
    np.testing.assert_allclose(model.predict(x)[0], expected, atol=1e-6)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("shape", [(2300, 12), (50, 200), (40, 2600)])
@pytest.mark.parametrize("mixture", [1, 0.3, 0])
def test_a_shared_path_is_optimal_and_equals_separate_fits(classes, shape, mixture):
    x, y = simulate(shape[0] + 10, shape[1], classes)
    train = sample_of(x[10:], y[10:], classes)
    options = {"mixture": mixture, "unpenalized": ("x7",)}
    model = fit(train, ratios=RATIOS, **options)
    assert not model.warnings
    assert violation(model, train) < 1e-7
    for position in (3, 11):
        alone = fit(train, ratios=[RATIOS[position]], **options)
        np.testing.assert_allclose(alone.predict(x)[0], model.predict(x)[position], atol=1e-6)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_descent_on_the_rows_equals_the_exact_steps(classes, monkeypatch):
    x, y = simulate(40, 120, classes)
    train = sample_of(x, y, classes, weights=np.linspace(0.5, 2, 40))
    exact = fit(train, ratios=RATIOS, mixture=0.5)
    monkeypatch.setattr(newton, "LARGEST_GRAM", 0)
    model = fit(train, ratios=RATIOS, mixture=0.5)
    assert not model.warnings
    np.testing.assert_allclose(model.predict(x), exact.predict(x), atol=1e-6)


@pytest.mark.parametrize("mixture", [1, 0.5])
def test_a_growing_working_set_equals_one_that_is_chosen_afresh(mixture, monkeypatch):
    x, y = simulate(120, 700, seed=3)
    train = sample_of(x, y, weights=np.linspace(0.5, 2, 120))
    options = {"ratios": np.geomspace(1, 0.005, 40), "mixture": mixture, "unpenalized": ("x9",)}
    added = []
    gram_rows = Loss.gram_rows
    monkeypatch.setattr(Loss, "gram_rows", lambda *given: added.append(1) or gram_rows(*given))
    grown = fit(train, **options)
    assert added
    assert violation(grown, train) < 1e-7
    monkeypatch.setattr(newton, "MOST_EXCESS", 0)
    np.testing.assert_allclose(grown.predict(x), fit(train, **options).predict(x), atol=1e-7)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_screening_recovers_the_columns_that_it_missed(classes, monkeypatch):
    x, y = simulate(40, 900, classes)
    train = sample_of(x, y, classes)
    monkeypatch.setattr(screening, "SCREENED_COLUMNS", 1)
    assert violation(fit(train, ratios=RATIOS), train) < 1e-7


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("scale", [True, False])
def test_a_ratio_of_one_is_the_least_penalty_that_keeps_nothing(classes, scale):
    train = sample_of(*simulate(70, 9, classes), classes)
    model = fit(train, ratios=[1, 0.9999], scale=scale, unpenalized=("x0",))
    kept = coefficients_of(model, train)[:, :, 1:].any(axis=1)
    assert kept[:, 0].all()
    assert kept.sum(axis=1).tolist() == [1, 2]


@pytest.mark.parametrize("shape", [(60, 8), (20, 60), (20, 200)])
def test_no_penalty_is_the_shortest_least_squares_fit(shape):
    x, y = simulate(shape[0] + 5, shape[1])
    x[:, :3] = np.eye(3)[np.arange(len(x)) % 3]
    model = fit(sample_of(x[5:], y[5:]), [1, 0])
    seen = (x - x[5:].mean(axis=0)) / x[5:].std(axis=0)
    expected = LinearRegression().fit(seen[5:], y[5:]).predict(seen)
    assert not model.warnings
    np.testing.assert_allclose(model.predict(x)[1, :, 0], expected, atol=1e-3)
    np.testing.assert_allclose(model.predict(x)[1, 5:, 0], expected[5:], atol=1e-8)


def test_no_penalty_is_plain_logistic_regression_on_one_hot_columns():
    x, y = simulate(200, 6, 3)
    x[:, :3] = np.eye(3)[np.arange(200) % 3]
    oracle = LogisticRegression(alpha=0, solver="newton-cg", tol=1e-10).fit(x[:, 1:], y)
    model = fit(sample_of(x, y, 3), [0])
    assert not model.warnings
    np.testing.assert_allclose(model.predict(x)[0], oracle.predict_proba(x[:, 1:]), atol=1e-6)


@pytest.mark.parametrize("classes", [0, 2])
def test_copies_of_a_column_share_its_coefficient(classes):
    x, y = simulate(60, 150, classes)
    train = sample_of(np.hstack([x, -2 * x]), y, classes)
    slopes = coefficients_of(fit(train, ratios=RATIOS), train)[:, 0, 1:]
    np.testing.assert_allclose(slopes[:, :150], -2 * slopes[:, 150:], atol=1e-4)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("columns", [6, 120])
@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1), (0, 1e200), (0, 1e-200)])
def test_a_column_s_origin_and_unit_do_not_matter(classes, columns, shift, unit):
    x, y = simulate(50, columns, classes)
    x = np.round(x * 64) / 64
    plain, moved = (fit(sample_of(v, y, classes), ratios=RATIOS) for v in (x, x * unit + shift))
    np.testing.assert_allclose(moved.slopes, plain.slopes, atol=1e-6)
    np.testing.assert_allclose(moved.predict(x * unit + shift), plain.predict(x), atol=1e-5)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_the_target_s_unit_does_not_matter(unit):
    x, y = simulate(50, 6)
    plain, scaled = (fit(sample_of(x, target), ratios=RATIOS) for target in (y, y * unit))
    np.testing.assert_allclose(scaled.predict(x) / unit, plain.predict(x), atol=1e-9)


@pytest.mark.parametrize("mixture", [0, 0.5])
def test_ratios_suit_ridge_when_the_target_is_large(mixture):
    x, y = simulate(200, 6)
    model = fit(sample_of(x, y * 1e6), [0], [1, 1e-4], mixture=mixture)
    full, least, most = np.linalg.norm(model.slopes[:, 0], axis=1)
    assert least < 0.05 * full < 0.95 * full < most


@pytest.mark.parametrize("classes", [0, 3])
def test_a_weight_counts_as_that_many_copies(classes):
    x, y = simulate(60, 6, classes)
    counts = np.arange(60) % 4
    x[0] = 1e30
    weighted = fit(sample_of(x, y, classes, weights=counts * 1.0), ratios=RATIOS)
    copied = fit(sample_of(x.repeat(counts, axis=0), y.repeat(counts), classes), ratios=RATIOS)
    np.testing.assert_allclose(weighted.predict(x[1:]), copied.predict(x[1:]), atol=1e-6)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_tiny_penalty_on_wide_data_is_solved(classes):
    train = sample_of(*simulate(20, 60, classes), classes)
    model = fit(train, [1e-6])
    assert not model.warnings
    assert violation(model, train) < 1e-9


def test_separable_classes_without_a_penalty_are_reported():
    x = np.linspace(-1, 1, 20)[:, None]
    model = fit(sample_of(x, x[:, 0] > 0, 2), [0.01, 0])
    assert list(model.warnings) == [1]
    assert "separable" in model.warnings[1]
    np.testing.assert_allclose(model.predict(x)[1, :, 1], x[:, 0] > 0, atol=1e-6)


@settings(max_examples=150)
@given(
    rows=st.integers(1, 14),
    columns=st.sampled_from([1, 2, 7, 30, 110]),
    classes=st.sampled_from([0, 2, 3, 6]),
    mixture=st.sampled_from([1, 0.5, 1e-9, 0]),
    unit=st.sampled_from([1, 1, 1e-250, 1e-9, 1e9, 1e250]),
    scale=st.booleans(),
    free=st.booleans(),
    seed=st.integers(0, 10**6),
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_finite_optimal_fits(
    rows, columns, classes, mixture, unit, scale, free, seed
):
    random = np.random.default_rng(seed)
    x = random.integers(0, random.integers(1, 4, columns), (rows, columns)).astype(float)
    x[:, ::2] *= unit
    y = random.integers(0, classes or random.integers(1, 4), rows)
    weights = random.choice([0, 1e-3, 1, 5], rows)
    weights[0] = 1
    train = sample_of(x, y, classes, weights=weights)
    options = {"mixture": mixture, "unpenalized": ("x0",) * free}
    model = fit(train, [0, 1e-6, 0.1, 1e300], [1, 0.3, 0.3, 1e-3], scale, **options)
    predicted = model.predict(np.vstack([x, np.full(columns, 1e100)]))
    assert predicted.shape == (8, rows + 1, max(classes, 1))
    assert np.isfinite(predicted).all()
    if classes:
        np.testing.assert_allclose(predicted.sum(axis=2), 1)
    if unit == 1:
        assert violation(fit(train, [1e-4, 0.1], [0.3], scale, **options), train) < 1e-6
