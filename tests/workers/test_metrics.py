from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics as oracle
from sklearn.linear_model import LogisticRegression

from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.target import Target
from tenfold_workers.metrics import accumulators
from tenfold_workers.metrics.influence import row_influence
from tenfold_workers.metrics.registry import METRICS, metrics_for
from tenfold_workers.metrics.scoring import score, score_all, score_chunks, score_prediction
from tenfold_workers.metrics.ties import without_tie_breaks
from tests.running import friedman, model, rows, run, table_of

CLASS_METRICS, NUMBER_METRICS = metrics_for("classification"), metrics_for("regression")


def problem(seed, classes, rows=30, candidates=2, weighted=True):
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 5, rows) / 3 if weighted else None
    if not classes:
        truth = rng.normal(10, size=rows)
        return truth, truth[:, None] + rng.normal(size=(candidates, rows, 1)), weights
    votes = rng.multinomial(4, np.full(classes, 1 / classes), (candidates, rows))
    return rng.permutation(np.arange(rows) % classes).astype(float), votes / 4, weights


def expected(truth, predicted, weights, positive):
    classes, given = predicted.shape[1], {"sample_weight": weights}
    if classes == 1:
        return {
            "mse": oracle.mean_squared_error(truth, predicted, **given),
            "rmse": oracle.root_mean_squared_error(truth, predicted, **given),
            "mae": oracle.mean_absolute_error(truth, predicted, **given),
            "r2": oracle.r2_score(truth, predicted, **given),
            "mape": oracle.mean_absolute_percentage_error(truth, predicted, **given),
            "rmsle": oracle.root_mean_squared_log_error(truth, predicted, **given),
            "poisson_deviance": oracle.mean_poisson_deviance(truth, predicted[:, 0], **given),
        }
    called = predicted.argmax(axis=1)
    judged = [positive] if classes == 2 else range(classes)

    def macro(function, values):
        return np.mean([function(truth == k, values(k), **given) for k in judged])

    def specificity(truth, called, **given):
        return oracle.recall_score(~truth, ~called, **given)

    def npv(truth, called, **given):
        return oracle.precision_score(~truth, ~called, **given)

    return {
        "error": oracle.zero_one_loss(truth, called, **given),
        "accuracy": oracle.accuracy_score(truth, called, **given),
        "balanced_accuracy": oracle.balanced_accuracy_score(truth, called, **given),
        "auc": macro(oracle.roc_auc_score, lambda k: predicted[:, k]),
        "log_loss": oracle.log_loss(truth, predicted, **given),
        "brier": oracle.brier_score_loss(truth, predicted, **given),
        "f1": macro(oracle.f1_score, lambda k: called == k),
        "mcc": oracle.matthews_corrcoef(truth, called, **given),
        "sensitivity": macro(oracle.recall_score, lambda k: called == k),
        "specificity": macro(specificity, lambda k: called == k),
        "average_precision": macro(oracle.average_precision_score, lambda k: predicted[:, k]),
        "ppv": macro(oracle.precision_score, lambda k: called == k),
        "npv": macro(npv, lambda k: called == k),
    } | recalibration(truth == positive, predicted[:, positive], weights, classes)


def recalibration(event, probability, weights, classes):
    if classes > 2:
        return dict.fromkeys(("calibration_slope", "calibration_intercept"), np.nan)
    log_odds, weights = logit(probability.clip(1e-6, 1 - 1e-6)), 1 if weights is None else weights
    fit = LogisticRegression(alpha=0, tol=1e-12, solver="newton-cholesky")
    slope = fit.fit(log_odds[:, None], event, np.ones(len(event)) * weights).coef_.item()
    intercept = brentq(
        lambda a: (weights * (event - expit(a + log_odds))).sum(), -20, 20, xtol=1e-12
    )
    return {"calibration_slope": slope, "calibration_intercept": intercept}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("classes", "positive"), [(0, 1), (2, 0), (2, 1), (4, 1)])
def test_every_metric_equals_scikit_learns(classes, positive, weighted):
    truth, predicted, weights = problem(1, classes, weighted=weighted)
    names = CLASS_METRICS if classes else NUMBER_METRICS
    together = score_all(names, truth, predicted, weights, positive)
    for candidate, one in enumerate(predicted):
        found = dict(zip(names, together[:, candidate], strict=True))
        assert found == pytest.approx(expected(truth, one, weights, positive), nan_ok=True)


@given(st.integers(0, 999), st.sampled_from([0, 2, 3]), st.integers(1, 40), st.integers(1, 9))
def test_chunks_and_other_candidates_change_no_score(seed, classes, rows, step):
    truth, predicted, weights = problem(seed, classes, rows, candidates=3)
    parts = [slice(start, start + step) for start in range(0, rows, step)]
    for metric in CLASS_METRICS if classes else NUMBER_METRICS:
        whole = score(metric, truth, predicted, weights, 1)
        chunks = ((truth[part], predicted[:, part], weights[part]) for part in parts)
        np.testing.assert_allclose(score_chunks(metric, chunks, 1), whole, atol=1e-12)
        np.testing.assert_array_equal(score(metric, truth, predicted[1:2], weights, 1), whole[1:2])
        low, high = METRICS[metric].bounds
        assert not ((whole < low) | (whole > high)).any()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_small_blocks_change_no_score(classes, monkeypatch):
    names, data = CLASS_METRICS if classes else NUMBER_METRICS, problem(2, classes, candidates=5)
    whole = score_all(names, *data, 1)
    monkeypatch.setattr(accumulators, "_BLOCK_CELLS", 16)
    np.testing.assert_allclose(score_all(names, *data, 1), whole, atol=1e-12)


@pytest.mark.parametrize(
    ("label", "undefined"),
    [(0, {"f1", "sensitivity", "average_precision"}), (1, {"specificity"})],
)
@pytest.mark.parametrize("by_weight", [False, True])
def test_the_truth_alone_makes_a_score_undefined(label, undefined, by_weight):
    truth, predicted, _ = problem(3, 2, rows=6, candidates=20)
    weights = (truth == label) * 1.0 if by_weight else None
    truth = truth if by_weight else np.full(6, float(label))
    undefined |= {"auc", "mcc", "balanced_accuracy", "calibration_slope", "calibration_intercept"}
    found = score_all(CLASS_METRICS, truth, predicted, weights, 1)
    for metric, values in zip(CLASS_METRICS, found, strict=True):
        of_calls = metric in ("ppv", "npv")  # which a candidate that makes no such call lacks
        assert of_calls or (np.isnan(values) == (metric in undefined)).all(), metric


def test_a_class_absent_from_the_truth():
    truth, predicted, _ = problem(4, 4)
    truth[truth == 3] = 0
    called, present = predicted[0].argmax(axis=1), [0, 1, 2]
    found = score_all(("f1", "sensitivity", "auc"), truth, predicted, None, 1)[:, 0]
    assert found == pytest.approx(
        [
            oracle.f1_score(truth, called, average="macro"),
            oracle.recall_score(truth, called, labels=present, average="macro"),
            np.mean([oracle.roc_auc_score(truth == k, predicted[0, :, k]) for k in present]),
        ]
    )


def test_r2_of_a_constant_or_shifted_truth():
    truth, predicted, weights = problem(5, 0)
    assert np.isnan(score("r2", np.full(30, 0.1), predicted, weights, 1)).all()
    assert np.isnan(score("mse", truth, predicted, np.zeros(30), 1)).all()
    shifted = score("r2", truth + 1e9, predicted + 1e9, weights, 1)
    assert shifted == pytest.approx(score("r2", truth, predicted, weights, 1), abs=1e-6)


def test_a_constant_prediction_has_no_correlation():
    truth, _, weights = problem(6, 3)
    predicted = np.broadcast_to([0.2, 0.5, 0.3], (1, 30, 3))
    assert score_all(("mcc", "auc"), truth, predicted, weights, 1)[:, 0] == pytest.approx([0, 0.5])


def test_a_marked_tie_decides_the_label_and_not_the_ranking():
    marked = np.nextafter(0.5, 1)
    predicted, truth = np.array([[[marked, 0.5], [0.5, marked]]]), np.array([0.0, 1.0])
    prediction = Target.of(truth, ("a", "b")).prediction(predicted[0])
    assert prediction.value.tolist() == [0, 1]
    assert (without_tie_breaks(prediction.probabilities) == 0.5).all()
    assert score_all(("error", "auc"), truth, predicted, None, 1).tolist() == [[0], [0.5]]
    relabelled = replace(prediction, value=np.array([1, 0]))
    assert score_prediction(("error", "mcc"), truth, relabelled, None, 1).tolist() == [1, -1]


@given(st.integers(0, 999), st.sampled_from([0, 2, 3]), st.sampled_from([0, 1]))
@settings(max_examples=15)
def test_a_row_s_influence_is_the_score_s_derivative_in_its_weight(seed, classes, positive):
    truth, predicted, weights = problem(seed, classes, rows=24, candidates=1)
    predicted = 0.05 + predicted * (1 - 0.05 * classes) if classes else predicted
    names = CLASS_METRICS if classes else NUMBER_METRICS
    nudged = [
        [
            score_all(names, truth, predicted, weights * (1 + side * row), positive)[:, 0]
            for row in np.eye(24)
        ]
        for side in (1e-5, -1e-5)
    ]
    for name, slopes in zip(names, np.subtract(*nudged).T / 2e-5, strict=True):
        found = row_influence(METRICS[name], truth, predicted, weights, positive)[0]
        if np.isfinite(slopes).all():  # DeLong's has a factor for small samples.
            tolerance = 0.08 * np.abs(slopes).max() if name == "auc" else 1e-5
            np.testing.assert_allclose(found, slopes, atol=tolerance, rtol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    "metric", [m for m, own in METRICS.items() if own.task and own.ideal is None]
)
def test_row_losses_and_signs_agree_with_scores(metric):
    classes = 3 if metric in CLASS_METRICS else 0
    truth, predicted, weights = problem(7, classes)
    found = score(metric, truth, predicted, weights, 1)
    if METRICS[metric].is_row_mean:
        losses = METRICS[metric].row_loss(truth, predicted, predicted.argmax(axis=2))
        assert np.average(losses, axis=1, weights=weights) == pytest.approx(found)
    perfect = np.eye(3)[truth.astype(int)] if classes else truth[:, None]
    best = score(metric, truth, perfect[None], weights, 1)
    assert ((best > found) == METRICS[metric].higher_is_better).all()


@pytest.mark.parametrize("weight", [1e160, 1e308, 1e-320])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_equal_weights_of_any_size_score_as_none(weight, classes):
    random = np.random.default_rng(0)
    truth, predicted = np.arange(30.0) % (classes or 7), random.random((2, 30, classes or 1))
    metrics = CLASS_METRICS if classes else NUMBER_METRICS
    found = score_all(metrics, truth, predicted, np.full(30, weight), 1)
    np.testing.assert_allclose(found, score_all(metrics, truth, predicted, None, 1), atol=1e-12)


def test_probabilities_keep_their_order_when_pooled_with_decision_values():
    probabilities = np.array([[0, 1e-200, 0.2, 0.5, 0.9, 1]]).T
    without = Prediction(np.zeros(6), probabilities)
    values = Prediction.concatenate([without, replace(without, decision=probabilities)]).decision
    values = values[:6, 0]
    assert np.isfinite(values).all() and (np.diff(values) > 0).all() and values[3] == 0


def test_a_new_metric_is_one_entry(monkeypatch):
    def cubed_error(truth, outputs, labels):
        return np.abs(outputs[:, :, 0] - truth) ** 3

    entry = replace(METRICS["mae"], name="mce", title="mean cubed error", row_loss=cubed_error)
    monkeypatch.setitem(METRICS, "mce", entry)
    frame = table_of(*friedman(100, features=5))
    sections = {"tuning": {"metric": "mce"}, "importance": {"repeats": 1}}
    report = run(frame, [model("knn", k=[1, 5, 50])], **sections)
    held_out = rows(report, "predictions", model="knn")
    by_fold = ((held_out.prediction - held_out.truth).abs() ** 3).groupby(held_out.fold).mean()
    summary = rows(report, "summary", model="knn", metric="mce")
    assert summary.estimate.item() == pytest.approx(by_fold.mean())
    assert summary.ci_low.item() < summary.estimate.item() < summary.ci_high.item()
    assert "mean cubed error" in (report.folder / "report.html").read_text()
