"""Columns in narrow types, against the same values as doubles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold_workers.data import matrix
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.datasets import Datasets, to_arrow
from tenfold_workers.data.gather import gather_columns, gather_rows
from tenfold_workers.data.matrix import Matrix
from tenfold_workers.learners.linear import columns, newton
from tests.workers.fits import dataset_of, fit

EDGES = [0, 1, -127, 127, -128, 128, -32767, -32768, 32768, 0.5, 2**24 + 1, 0.1, 1e300, np.nan]


@given(st.lists(st.lists(st.sampled_from(EDGES), min_size=1, max_size=3), min_size=1, max_size=20))
def test_every_value_comes_back(choices):
    random = np.random.default_rng(len(choices))
    x = np.column_stack([random.choice(np.array(own, float), 300) for own in choices])
    kept, rows = np.flatnonzero(random.random(300) < 0.9), random.integers(200, size=280)
    some, held = random.permutation(x.shape[1]), Matrix.of(x).take(kept)
    expected = x[kept][np.ix_(rows, some)]
    np.testing.assert_array_equal(held[rows, some], expected)
    np.testing.assert_array_equal(gather_rows(held, rows, some), expected)
    np.testing.assert_array_equal(gather_columns(held, rows, some), expected.T)
    np.testing.assert_array_equal(held[rows], x[kept][rows])
    np.testing.assert_array_equal(held[rows, -1], x[kept][rows, -1])
    np.testing.assert_array_equal(held[kept % 2 == 0], x[kept][kept % 2 == 0])
    np.testing.assert_array_equal(held[5:9, 1:], x[kept][5:9, 1:])
    np.testing.assert_array_equal(held[:, 0], x[kept, 0])
    np.testing.assert_array_equal(held[3], x[kept[3]])
    assert held.has_missing.tolist() == np.isnan(x).any(axis=0).tolist()


@pytest.mark.parametrize(
    ("values", "size"),
    [([0, 1, np.nan], 1), ([-127, 127], 1), ([0, -128], 2), ([0, 255], 2), ([0.5], 4), ([0.1], 8)],
)
def test_a_column_takes_the_narrowest_type(values, size):
    column = np.append(np.zeros(100), values)
    assert Matrix.of(column[:, None]).nbytes == size * len(column)


def test_targets_share_one_copy_of_the_features():
    random = np.random.default_rng(0)
    whole = Dataset.of(random.random((1000, 50)), random.random(1000), weights=random.random(1000))
    datasets = [whole.take(np.arange(0, 1000, step)) for step in (1, 2, 3)]
    batch = to_arrow(datasets)
    assert batch.nbytes < 1.15 * whole.x.nbytes
    for position, own in enumerate(datasets):
        view = Datasets(batch)[position]
        assert view.digest == own.digest
        np.testing.assert_array_equal(view.x, own.x)
    assert len({own.digest for own in datasets}) == 3


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("learner", "settings", "largest_gram"),
    [
        ("forest", {"trees": 5}, None),
        ("cart", {"cp": 0.001}, None),
        ("boost", {"rounds": 10, "column_fraction": 0.5}, None),
        ("lasso", {"penalty_ratio": 0.05}, 2500),
        ("lasso", {"penalty_ratio": 0.05}, 5),
        ("lasso", {"penalty_ratio": 0.01, "mixture": 0}, 2500),
    ],
)
def test_a_fit_to_bytes_is_the_fit_to_doubles(
    learner, settings, largest_gram, classes, monkeypatch
):
    random = np.random.default_rng(classes)
    x = random.integers(-1, 2, (110, 130)).astype(float)
    x[:, 1], x[:, 2], x[:, 3] = random.normal(size=110), 7, random.integers(0, 120, 110)
    y = x[:, :5] @ [1, 1, 0, 0.02, -1] + random.normal(size=110)
    y = np.argsort(np.argsort(y)) * classes // 110 if classes else y
    if largest_gram:
        monkeypatch.setattr(newton, "LARGEST_GRAM", largest_gram)
    else:
        x[::9, 0] = np.nan
    monkeypatch.setattr(columns, "COMPACT_CELLS", 0)
    compact = dataset_of(x, y, classes)
    monkeypatch.setattr(matrix, "narrowest_types", lambda values: np.full(len(values), 3))
    plain = dataset_of(x, y, classes)
    assert compact.x.nbytes < plain.x.nbytes / 7
    found, expected = (fit(learner, own, settings).predict(x) for own in (compact, plain))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6 if largest_gram else 0)
