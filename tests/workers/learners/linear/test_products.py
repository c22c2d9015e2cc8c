"""The kernels that check the KKT conditions, beside NumPy's products."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tenfold_workers.learners.linear.columns import StandardColumns
from tenfold_workers.learners.linear.newton import SLACK
from tenfold_workers.learners.linear.screening import _may_violate


@given(st.integers(0, 10**6), st.integers(1, 10), st.integers(1, 13), st.integers(1, 6))
def test_products_with_any_number_of_vectors(seed, count, rows, width):
    random = np.random.default_rng(seed)
    columns, vectors = random.normal(size=(width, rows)), random.normal(size=(rows, count)).T
    found = StandardColumns.of(columns).products(vectors)
    np.testing.assert_allclose(found, vectors @ columns.T, atol=1e-12)


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 3))
def test_the_columns_near_their_thresholds_in_any_fit(seed, fits, outputs):
    random = np.random.default_rng(seed)
    loadings, products = random.normal(size=(fits, outputs, 4)), random.normal(size=(4, 50))
    errors, penalties = random.random((2, fits))
    thresholds = np.where(random.random(50) < 0.1, np.inf, random.uniform(0, 20, 50))
    bounds = np.abs(loadings @ products).max(axis=1) + errors[:, None]
    expected = (bounds > np.outer(penalties, thresholds) + SLACK).any(axis=0)
    assert np.array_equal(_may_violate(loadings, products, errors, penalties, thresholds), expected)
