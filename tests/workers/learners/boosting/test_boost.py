"""The booster, against a slow one that tries every threshold in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from tenfold_workers.data.rows import all_rows
from tenfold_workers.data.views import DataView
from tenfold_workers.learners.boosting.binning import bin_columns
from tenfold_workers.learners.registry import learner_named
from tests.workers.fits import dataset_of, fit, messy


def exact_tree(x, gradient, hessian, leaves, min_leaf, l2, max_depth):
    """The rows of each leaf."""

    def purity(rows):
        return gradient[rows].sum() ** 2 / (hessian[rows].sum() + l2 or 1)

    def best_split(rows, depth):
        least, best = (min_leaf - 0.5) * hessian[rows].mean(), (0, None, None)
        for column in x[rows].T if depth < max_depth and len(rows) >= 2 * min_leaf else ():
            for threshold in [-np.inf, *np.unique(column[~np.isnan(column)])]:
                for right in (column > threshold, ~(column <= threshold)):
                    children = rows[~right], rows[right]
                    gain = sum(map(purity, children)) - purity(rows)
                    if gain > best[0] and min(hessian[c].sum() for c in children) >= least:
                        best = gain, children, depth + 1
        return best

    grown = [(rows := np.arange(len(x)), best_split(rows, 0))]
    while len(grown) < leaves and max(split[0] for _, split in grown) > 0:
        _, (_, children, depth) = grown.pop(np.argmax([split[0] for _, split in grown]))
        grown += [(child, best_split(child, depth)) for child in children]
    return [rows for rows, _ in grown]


def exact_symmetric_tree(x, gradient, hessian, leaves, min_leaf, l2, max_depth):
    def purity(rows):
        return gradient[rows].sum() ** 2 / (hessian[rows].sum() + l2 or 1)

    def split(rows, column, threshold):
        least, best = (min_leaf - 0.5) * hessian[rows].mean(), (0, [rows])
        values = column[rows]
        for right in (values > threshold, ~(values <= threshold)):
            children = [rows[~right], rows[right]]
            gain = sum(map(purity, children)) - purity(rows)
            large = len(rows) >= 2 * min_leaf and min(hessian[c].sum() for c in children) >= least
            best = (gain, children) if large and gain > best[0] else best
        return best

    grown = [np.arange(len(x))]
    for _ in range(min(max_depth, int(np.log2(leaves)))):
        options = [
            [split(rows, column, threshold) for rows in grown]
            for column in x.T
            for threshold in [-np.inf, *np.unique(column[~np.isnan(column)])]
        ]
        best = max(options, key=lambda splits: sum(gain for gain, _ in splits))
        grown = [child for _, children in best for child in children]
    return grown


def exact_boost(x, y, weights, loss, classes, rounds, rate, l2, symmetric, **shape):
    grow = exact_symmetric_tree if symmetric else exact_tree
    w = (weights / weights.mean())[:, None]
    truth = np.eye(classes)[y.astype(int)] if classes else y[:, None]
    mean = np.average(truth, 0, weights)
    if classes == 2:
        truth, start, link = truth[:, 1:], np.log(mean[1:] / mean[0]), expit
    elif classes:
        start, link = np.log(mean), lambda raw: softmax(raw, axis=1)
    else:
        start, link = (np.log(mean), np.exp) if loss == "poisson" else (mean, lambda raw: raw)
    raw = np.tile(start, (len(y), 1))
    for _ in range(rounds):
        fitted = link(raw)
        gradients, hessians = w * (truth - fitted), w * np.ones_like(raw)
        if classes:
            hessians *= fitted * (1 - fitted) * (classes / (classes - 1) if classes > 2 else 1)
        elif loss == "poisson":
            gradients, hessians = gradients / mean, hessians * 2 * fitted / mean
        raw = raw.copy()
        for k, (gradient, hessian) in enumerate(zip(gradients.T, hessians.T, strict=True)):
            for rows in grow(x, gradient, hessian, l2=l2, **shape):
                raw[rows, k] += rate * gradient[rows].sum() / (hessian[rows].sum() + l2)
    return np.c_[1 - link(raw), link(raw)] if classes == 2 else link(raw)


@pytest.mark.parametrize(("loss", "classes"), [(None, 0), ("poisson", 0), (None, 2), (None, 3)])
@pytest.mark.parametrize(("seed", "columns", "l2", "depth"), [(0, 3, 1, 9), (1, 18, 0, 2)])
@pytest.mark.parametrize("symmetric", [False, True])
def test_it_equals_an_exact_booster(loss, classes, seed, columns, l2, depth, symmetric):
    random = np.random.default_rng(seed)
    x = random.normal(size=(150, columns)).round(1).clip(-1.5, 1.5)
    y = np.exp(x[:, 0] * x[:, -1] / 2 + x[:, 1] / 2 + random.normal(size=150) / 4)
    x[random.random(150) < 0.2, -1] = np.nan
    y = y.argsort().argsort() * classes // 150 if classes else y
    weights = random.uniform(0.5, 2, 150)
    shape = {"min_leaf": 8, "max_depth": depth, "l2": l2, "rounds": 3, "loss": loss}
    shape |= {"symmetric": symmetric, "leaves": 8 if symmetric else 5}
    pipeline = fit(
        "boost", dataset_of(x, y, classes, weights=weights), shape | {"learning_rate": 0.4}
    )
    expected = exact_boost(x, y, weights, classes=classes, rate=0.4, **shape)
    np.testing.assert_allclose(pipeline.predict(x)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("classes", "columns"), [(0, 5), (2, 20), (3, 30)])
def test_where_each_column_has_one_cut_a_random_one_is_the_best(symmetric, classes, columns):
    random = np.random.default_rng(columns)
    x = random.integers(2, size=(1500, columns)).astype(float)
    y = x[:, 0] * x[:, -1] + x @ random.normal(size=columns) / 4 + random.normal(size=1500) / 4
    x[random.random(1500) < 0.2, -1] = np.nan
    y = y.argsort().argsort() * classes // 1500 if classes else y
    weights = random.uniform(0.5, 2, 1500)
    shape = {"leaves": 8, "min_leaf": 30, "max_depth": 9, "l2": 1, "rounds": 3, "loss": None}
    shape |= {"symmetric": symmetric}
    params = shape | {"learning_rate": 0.4, "random_cuts": True}
    pipeline = fit("boost", dataset_of(x, y, classes, weights=weights), params)
    expected = exact_boost(x, y, weights, classes=classes, rate=0.4, **shape)
    np.testing.assert_allclose(pipeline.predict(x)[0], expected, rtol=1e-5, atol=1e-7)


def test_absolute_error_follows_the_median():
    x = np.repeat([[0.0], [1.0]], 101, axis=0)
    y = np.random.default_rng(0).lognormal(3 * x[:, 0], 1.5)
    params = {"loss": "absolute_error", "rounds": 60, "learning_rate": 0.5, "l2": 0}
    found = fit("boost", dataset_of(x, y), params).predict(x[[0, -1]])[0, :, 0]
    assert found == pytest.approx([np.median(y[:101]), np.median(y[101:])], rel=0.05)


@pytest.mark.parametrize("rows", [5000, 30_000])
@pytest.mark.parametrize("sign", [1, -1])
def test_it_finds_a_step_in_the_last_fifth_of_a_percent(rows, sign):
    random = np.random.default_rng(rows)
    x = random.random((rows, 3))
    y = 10 * (x[:, 0] > 0.998) + random.normal(size=rows)
    pipeline = fit("boost", dataset_of(sign * x, y), {"rounds": 100, "leaves": 4})
    below, above = pipeline.predict(sign * np.array([[0.995, 0.5, 0.5], [0.9997, 0.5, 0.5]]))[0]
    assert abs(below) < 1 and above > 7


@given(st.integers(0, 999), st.sampled_from([0, 2]), st.booleans(), st.sampled_from([0, 1]))
def test_a_monotone_constraint_holds_everywhere(seed, classes, random_cuts, positive):
    random = np.random.default_rng(seed)
    x = random.normal(size=(200, 3))
    y = np.sin(3 * x[:, 0]) + np.cos(2 * x[:, 1]) * x[:, 2] + random.normal(size=200) / 3
    dataset = dataset_of(x, y > 0 if classes else y, classes, positive=positive)
    params = {"rounds": 15, "learning_rate": 0.5, "random_cuts": random_cuts, "row_fraction": 0.8}
    params |= {"symmetric": seed % 2 == 0}
    pipeline = fit("boost", dataset, params | {"monotone": {"x0": 1, "x1": -1}})
    for column, direction in enumerate((1, -1)):
        grid = np.repeat(x[:20], 30, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 30), 20)
        curves = pipeline.predict(grid)[0, :, positive if classes else 0].reshape(20, 30)
        assert (direction * np.diff(curves) >= -1e-12).all()


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("kind", [{}, {"random_cuts": True}, {"symmetric": True}])
def test_rows_that_are_watched_get_the_model_s_predictions_and_change_nothing(classes, kind):
    learner, dataset = learner_named("boost"), messy(300, classes)
    sampling = {"row_fraction": 0.7, "column_fraction": 0.5} | kind
    candidates = [learner.params(rounds=rounds, **sampling) for rounds in (1, 6, 30)]
    train, x = DataView.of(dataset, all_rows(300)), messy(80, classes, seed=1).x[:].copy()
    x[::7, 0] = np.nan
    watched = [DataView.of(dataset_of(x, np.zeros(80), levels=dataset.levels), all_rows(80))]
    expected = learner.fit(train, candidates, 5, False).predict(x)
    found = list(learner.stages(train, candidates, 5, watched))
    np.testing.assert_allclose(found, expected, atol=1e-12)


@given(
    st.lists(st.floats() | st.sampled_from([0.0, 1.0]), min_size=1, max_size=300),
    st.integers(3, 255),
)
def test_bins_agree_with_their_thresholds(values, most):
    column = np.array([np.nan if np.isinf(value) else value for value in values])
    bins = bin_columns(lambda part: [column[None]], (1, len(column)), most)
    expected = np.where(np.isnan(column), 0, bins.thresholds[0].searchsorted(column))
    assert bins.codes.bytes[0].tolist() == expected.tolist()
    distinct = len(np.unique(column[~np.isnan(column)]))
    assert expected.max() < bins.counts[0] <= most
    assert distinct >= most or len(set(expected) - {0}) == distinct
