import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tenfold.inference.intervals import Spread, deviation, holm, length, mean, wilson


def test_the_p_value_is_the_t_test_s():
    values = np.array([1.0, 2, 6, 4])
    found = Spread.of_units(length((values - values.mean()) / 4), 1 / 4, 1).p_value(values.mean())
    assert found == pytest.approx(stats.ttest_1samp(values, 0).pvalue)


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilson_equals_scipy(count, share):
    hits = round(share * count)
    expected = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson(hits / count, count) == pytest.approx(tuple(expected), abs=1e-12)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_equals_its_definition(p_values):
    ranked = sorted(p_values)
    expected = [
        min(1, max((len(ranked) - i) * q for i, q in enumerate(ranked) if q <= p)) for p in p_values
    ]
    np.testing.assert_allclose(holm(np.array([*p_values, np.nan])), [*expected, np.nan])


def test_undefined_values_do_not_count():
    values = np.array([[1, 2, np.nan, 6], [np.nan, 5, np.nan, np.nan], [np.nan] * 4])
    np.testing.assert_allclose(mean(values), [3, 5, np.nan])
    np.testing.assert_allclose(deviation(values), [np.std([1, 2, 6], ddof=1), np.nan, np.nan])


def test_equal_values_have_no_spread_at_all():
    assert deviation(np.full(7, 0.1)) == 0


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_spread_holds_at_any_magnitude(scale):
    assert deviation(scale * np.array([1.0, 2, 3])) / scale == pytest.approx(1)
