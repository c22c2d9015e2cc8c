import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from tenfold.inference.comparisons import compare_pair
from tenfold.inference.rank_correlation import estimate_rank_correlation
from tenfold_workers.metrics.registry import METRICS, metrics_for
from tests.service.inference.samples import build_splits, score_outputs

ROW_COUNT = 200
DESIGNS = {
    "rows": {},
    "groups": {"groups": np.arange(ROW_COUNT) // 5},
    "time": {"outer": {"method": "time"}},
    "weights": {"weights": np.linspace(1, 5, ROW_COUNT)},
    "repeats": {"outer": {"repeats": 3}},
    "cohort": {"outer": "cohort"},
}


def compare_outputs(splits, first, second, metric="mse"):
    return compare_pair(*(score_outputs(splits, outputs, metric) for outputs in (first, second)))


@pytest.mark.parametrize("metric", ["mse", "rmse", "r2"])
@pytest.mark.parametrize("design", DESIGNS)
def test_large_gain_is_clear_under_heavy_tails(design, metric):
    random = np.random.default_rng(0)
    y = random.lognormal(0, 1.5, ROW_COUNT)
    predictions, baseline = y * random.lognormal(0, 0.1, ROW_COUNT), np.full(ROW_COUNT, y.mean())
    difference = compare_outputs(build_splits(y, **DESIGNS[design]), predictions, baseline, metric)
    assert difference.p_value < 0.05
    assert difference.low > 0 if METRICS[metric].higher_is_better else difference.high < 0


@pytest.mark.parametrize("design", DESIGNS)
def test_equal_models_with_rare_large_errors_are_seldom_called_different(design):
    random = np.random.default_rng(0)
    splits = build_splits(np.zeros(ROW_COUNT), **DESIGNS[design])
    scales = np.where(random.random((60, 2, ROW_COUNT)) < 0.01, 50, 1)
    errors = scales * random.normal(size=scales.shape)
    assert np.mean([compare_outputs(splits, *pair).p_value < 0.05 for pair in errors]) < 0.07


def test_one_outlier_does_not_make_a_difference_clear():
    y = np.append(np.random.default_rng(0).normal(size=ROW_COUNT - 1), 1e4)
    lucky = np.append(np.zeros(ROW_COUNT - 1), 9e3)
    assert compare_outputs(build_splits(y, "cohort"), lucky, np.zeros(ROW_COUNT)).p_value > 0.3


@settings(max_examples=30, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    noise=st.sampled_from([0, 0.05, 0.3, 1]),
    scale=st.sampled_from([1e-60, 1, 1e60]),
    design=st.sampled_from(list(DESIGNS)),
    metric=st.sampled_from(["mse", "rmse", "mae", "r2"]),
)
def test_interval_matches_p_value_and_is_antisymmetric(seed, noise, scale, design, metric):
    random = np.random.default_rng(seed)
    y = scale * random.lognormal(0, 1.5, ROW_COUNT)
    outputs = y * random.lognormal(0, noise, ROW_COUNT), np.full(ROW_COUNT, y.mean())
    splits = build_splits(y, **DESIGNS[design])
    value, low, high, p_value = compare_outputs(splits, *outputs, metric)
    assert low <= value <= high
    assert (p_value < 0.05) == (low > 0 or high < 0)
    expected = pytest.approx((-value, -high, -low, p_value), rel=1e-9, abs=0)
    assert compare_outputs(splits, *outputs[::-1], metric) == expected


@pytest.mark.parametrize("metric", [*metrics_for("regression"), *metrics_for("classification")])
def test_interval_agrees_with_paired_bootstrap(metric):
    random, row_count = np.random.default_rng(0), 1000
    signal = random.normal(size=row_count)
    outputs = signal + random.normal(size=(2, row_count)) * [[0.3], [1.2]]
    if METRICS[metric].task == "regression":
        y, outputs, labels = 10 + signal, 10 + outputs, None
    else:
        y, labels = 1.0 * (random.random(row_count) < special.expit(2 * signal)), ["no", "yes"]
        outputs = special.expit(np.stack([-2 * outputs, 2 * outputs], axis=-1))
    splits = build_splits(y, "cohort", weights=random.uniform(1, 3, row_count), labels=labels)
    scores = [score_outputs(splits, model_outputs, metric) for model_outputs in outputs]
    resampled = [
        np.subtract(*(score.held_out.pool([metric], rows) for score in scores))
        for rows in random.integers(row_count, size=(300, row_count))
    ]
    expected = np.quantile(resampled, [0.025, 0.975])
    difference = compare_pair(*scores)
    assert [difference.low, difference.high] == pytest.approx(expected, abs=0.15 * np.ptp(expected))


def test_interval_stays_within_the_possible_differences():
    y = np.arange(10.0) % 2
    right, mostly_wrong = np.eye(2)[y.astype(int)], np.eye(2)[[0, 0, 1, 0, 1, 0, 1, 0, 1, 0]]
    splits = build_splits(y, "cohort", labels=["no", "yes"])
    assert compare_outputs(splits, right, mostly_wrong, "accuracy").high == 1


def test_rank_correlation_equals_spearman():
    random = np.random.default_rng(0)
    y = random.poisson(3, ROW_COUNT).astype(float)
    predictions = y + random.normal(0, 3, ROW_COUNT)
    score = score_outputs(build_splits(y, "cohort"), predictions, "mae")
    correlation, p_value = estimate_rank_correlation(score)
    assert correlation == pytest.approx(stats.spearmanr(y, predictions).statistic)
    assert p_value < 1e-6


def test_rank_correlation_ignores_differences_between_test_sets():
    y = np.arange(float(ROW_COUNT))
    splits = build_splits(y, {"method": "time"})
    predictions = np.zeros(ROW_COUNT)
    predictions[splits.rows] = splits.fold.repeat(splits.n_test)
    score = score_outputs(splits, predictions, "mae")
    assert np.isnan(estimate_rank_correlation(score)).all()
