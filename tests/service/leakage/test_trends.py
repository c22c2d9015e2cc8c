import numpy as np
import pytest

from tests.service.leakage.samples import checked

MONTH_COUNT = 400


def generate_series(seed=0):
    """Return dates and two independent, growing series."""
    random = np.random.default_rng(seed)
    y, population = np.exp(random.normal(0.005, 0.004, (2, MONTH_COUNT)).cumsum(axis=1))
    dates = np.datetime64("1980-01-01") + 30 * np.arange(MONTH_COUNT)
    return {"date": dates, "population": population, "y": y}


def get_leak_doubts(columns, **keys):
    return [doubt for doubt in checked(columns, **keys)[1].doubts if "almost perfectly" in doubt]


@pytest.mark.parametrize("keys", [{}, {"time": "date"}, {"outer": {"method": "kfold"}}])
@pytest.mark.parametrize("seed", range(3))
def test_independent_trends_are_no_leak(seed, keys):
    assert get_leak_doubts(generate_series(seed), **keys) == []


@pytest.mark.parametrize("derive", [np.log, lambda y: 1 / y, lambda y: (100 * y).round()])
def test_column_derived_from_a_trending_target_is_a_leak(derive):
    columns = generate_series()
    [doubt] = get_leak_doubts(columns | {"derived": derive(columns["y"])})
    assert doubt.startswith("'derived' alone predicts")


def test_table_sorted_by_its_target_is_no_trend():
    random = np.random.default_rng(0)
    y = np.sort(random.normal(size=300))
    assert len(get_leak_doubts({"noisy": y + random.normal(0, 0.1, 300), "y": y})) == 1
