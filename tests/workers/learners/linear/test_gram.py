from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

from tenfold_workers.cache import LruCache
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.rows import Partition, Rows
from tenfold_workers.data.views import DataView
from tenfold_workers.learners.linear import gram
from tests.workers.learners.linear.fitting import fit, simulate

ROWS = 1500
FOLDS = Partition((np.arange(ROWS) % 5).astype(np.int8))
RATIOS = [1, 0.1, 0.001]


@pytest.fixture(autouse=True)
def cache(monkeypatch):
    monkeypatch.setattr(gram, "_cache", LruCache(gram.CACHE_BYTES))
    monkeypatch.setattr(gram, "CHUNK_ROWS", 128)
    monkeypatch.setattr(gram, "CHUNK_CELLS", 0)
    return gram._cache


def awkward_data():
    x, y = simulate(ROWS, 8)
    x[:, 0] += 1e9
    x[:, 5] = 0.1
    x[:, 6] = FOLDS.labels == 3
    weights = np.random.default_rng(0).choice([0, 1, 2.5], ROWS) * (FOLDS.labels != 2)
    return x, y, weights


def without(dataset, *folds):
    return DataView.of(dataset, Rows(FOLDS, folds, others=True))


def test_merged_moments_equal_numpy_s():
    x, y, weights = awkward_data()
    train = without(Dataset.of(x, y, weights=weights), 0)
    merged = gram.moments_of(train)
    values = np.column_stack([train.y, train.by_row()])
    expected = np.cov((values - values[0]).T, aweights=train.weights, ddof=0)
    covariance = merged.covariance * np.outer(merged.unit, merged.unit)
    np.testing.assert_allclose(covariance, expected, atol=1e-7)
    np.testing.assert_allclose(merged.mean, np.average(values, 0, train.weights), rtol=1e-12)
    assert merged.unit[6] == 0


@pytest.mark.parametrize("folds", [(0,), (1, 3)])
def test_squared_error_equals_that_of_the_predictions(folds):
    x, y, weights = awkward_data()
    dataset = Dataset.of(x, y, weights=weights)
    model, test = (
        fit(without(dataset, *folds), ratios=RATIOS),
        DataView.of(dataset, Rows(FOLDS, folds)),
    )
    errors = (model.predict(test.by_row())[:, :, 0] - test.y) ** 2
    expected = np.average(errors, axis=1, weights=test.weights)
    np.testing.assert_allclose(model.squared_error(test), expected, rtol=1e-7)
    assert model.squared_error(test.take(slice(None))) is None


def test_a_perfect_fit_is_left_to_be_scored_by_its_predictions():
    x, _ = simulate(ROWS, 4)
    dataset = Dataset.of(x, x.sum(axis=1))
    model = fit(without(dataset, 0), [0])
    assert model.squared_error(DataView.of(dataset, Rows(FOLDS, (0,)))) is None


def test_neither_held_out_rows_nor_the_cache_change_a_bit(cache):
    x, y, weights = awkward_data()
    dataset = Dataset.of(x, y, weights=weights)
    expected = fit(without(dataset, 0), ratios=RATIOS).predict(x)
    held_out = FOLDS.labels == 0
    other = Dataset.of(x * np.where(held_out, 1e6, 1)[:, None], y + held_out, weights=weights)
    fit(without(other, 4), ratios=RATIOS)
    assert len(cache) == 8
    np.testing.assert_array_equal(fit(without(other, 0), ratios=RATIOS).predict(x), expected)


def test_threads_compute_each_fold_once(monkeypatch):
    dataset, computed, compute = Dataset.of(*simulate(ROWS, 8)), [], gram._computed
    monkeypatch.setattr(gram, "_computed", lambda piece: computed.append(1) or compute(piece))
    samples = [without(dataset, *pair) for pair in combinations(range(5), 2)]
    with ThreadPoolExecutor(4) as pool:
        assert {found.weight for found in pool.map(gram.moments_of, samples)} == {900}
    assert len(computed) == 5


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(gram, "_cache", LruCache(30_000))
    for seed in range(3):
        gram.moments_of(without(Dataset.of(*simulate(ROWS, 8, seed=seed)), 0))
    assert 0 < gram._cache.size <= 30_000


def test_a_failure_is_not_cached(monkeypatch):
    def exhausted(piece):
        raise MemoryError

    train = without(Dataset.of(*simulate(ROWS, 8)), 0)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(gram, "_computed", exhausted)
        gram.moments_of(train)
    assert gram.moments_of(train).weight == 1200
