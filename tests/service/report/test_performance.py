from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from tenfold.report.schemas import SCHEMAS
from tenfold.report.writer import build_tables
from tenfold_workers.metrics.registry import METRICS
from tests.service.report.outcomes import column, invented, one, rows_of

YES_NO = ["no", "yes"]


def fold_scores(tables, model, metric):
    return column(tables["scores"], "value", model=model, metric=metric)


def misses(tables, model):
    """Each prediction's absolute error, in the order of the rows."""
    rows = sorted(rows_of(tables["predictions"], model=model), key=lambda row: row["row_index"])
    return np.array([abs(row["truth"] - row["prediction"]) for row in rows])


@pytest.mark.parametrize(
    ("options", "unit_size", "inflation", "units"),
    [
        ({}, 1, 1 + 5 / 4, "rows"),
        ({"outer": {"repeats": 3}}, 3, 1 + 5 / 4, "rows"),
        ({"outer": {"method": "loo"}}, 1, 1 + 240 / 239, "rows"),
        ({"outer": {"method": "holdout"}}, 1, 1 + 1 / 3, "rows"),
        ({"groups": np.arange(240) // 6}, 6, 1 + 5 / 4, "groups"),
        ({"groups": np.arange(240) // 6, "outer": {"method": "holdout"}}, 6, 1 + 1 / 3, "groups"),
        ({"outer": {"shuffle": False}}, 48, 1 + 5 / 4, "folds"),
        ({"outer": {"method": "time"}}, 20, 1 + 200 / 120, "blocks of time"),
    ],
)
def test_an_interval_is_the_corrected_t_over_independent_units(
    options, unit_size, inflation, units
):
    outcome = invented(240, noise={"m": 1}, **options)
    for fit in outcome.models[0].folds:  # so that nothing is learned from more rows
        fit.search.mean[:] = 0
    tables = build_tables(outcome)
    by_unit = misses(tables, "m").reshape(-1, unit_size).mean(axis=1)
    half = stats.t.ppf(0.975, len(by_unit) - 1) * stats.sem(by_unit) * np.sqrt(inflation)
    row, root = one(tables["summary"], model="m", metric="mae"), np.cbrt(by_unit.mean())
    assert row["estimate"] == pytest.approx(by_unit.mean())
    ends = np.cbrt([row["ci_low"], row["ci_high"]])
    assert ends == pytest.approx(root + np.array([-1, 1]) * half / 3 / root**2)
    assert row["ci_method"] == f"corrected t over {units}"


def test_a_rising_learning_curve_extends_only_the_better_end():
    def interval(inner_score):
        outcome = invented(5000, noise={"m": 1})
        for fit in outcome.models[0].folds:
            fit.search.mean[:] = inner_score
        row = one(build_tables(outcome)["summary"], model="m", metric="mse")
        return row["ci_low"], row["estimate"], row["ci_high"]

    flat, rising = interval(0.5), interval(1.3)
    assert rising[1:] == flat[1:]
    assert rising[0] < flat[1] - 0.6 * (1.3 - flat[1]) < flat[0]


def test_stratified_folds_do_not_hide_the_chance_in_the_shares_of_the_classes():
    outcome = invented(200, YES_NO, noise={"m": 0})
    for fit in outcome.models[0].folds:
        fit.result.prediction.probabilities[:] = 0.8, 0.2
        fit.result.scores[:] = 0.34
    row = one(build_tables(outcome)["summary"], model="m", metric="brier")
    half = stats.t.ppf(0.975, 199) * stats.sem([0.04, 0.64] * 100)
    assert row["ci_high"] - row["ci_low"] == pytest.approx(2 * half, rel=0.01)


def test_bootstrap_splits_get_no_interval():
    tables = build_tables(invented(outer={"method": "bootstrap", "repeats": 4}))
    for name in ("summary", "comparisons", "importance"):
        for key in ("ci_low", "ci_high", "ci_method"):
            assert tables[name][key].null_count == len(tables[name]) > 0
    assert tables["comparisons"]["p_value"].null_count == 3
    assert tables["summary"]["estimate"].null_count == 0


def test_comparisons_are_paired_and_adjusted():
    tables = build_tables(invented())
    pairs = tables["comparisons"].to_pylist()
    assert [(p["model_a"], p["model_b"]) for p in pairs] == [
        ("good", "poor"),
        ("good", "baseline"),
        ("poor", "baseline"),
    ]
    for pair in pairs:
        a, b = (misses(tables, pair[key]) ** 2 for key in ("model_a", "model_b"))
        t = stats.ttest_rel(a, b).statistic / np.sqrt(1 + 5 / 4)
        assert pair["difference"] == pytest.approx((a - b).mean())
        left_out = np.log((a.sum() - a) / (b.sum() - b))
        ratio_t = np.log(a.sum() / b.sum()) / (left_out.std() * np.sqrt(59 * (1 + 5 / 4)))
        sign_p = stats.binomtest(np.sum(a < b), 60).pvalue
        t_p, ratio_p = 2 * stats.t.sf(np.abs([t, ratio_t]), 59)
        assert pair["p_unadjusted"] == pytest.approx(min(t_p, max(10 * ratio_p, sign_p)))
    smallest = min(pairs, key=lambda pair: pair["p_unadjusted"])
    assert smallest["p_value"] == pytest.approx(3 * smallest["p_unadjusted"])


def test_pooled_scores_and_confusion_equal_scikit_learn():
    weights = np.linspace(1, 3, 60)
    tables = build_tables(invented(labels=YES_NO, weights=weights))
    truth, called, share, weight = (
        column(tables["predictions"], name, model="poor")
        for name in ("truth", "prediction", "p_yes", "w")
    )
    for metric, expected in {
        "auc": metrics.roc_auc_score(truth, share, sample_weight=weight),
        "f1": metrics.f1_score(truth, called, pos_label="yes", sample_weight=weight),
    }.items():
        assert one(tables["summary"], model="poor", metric=metric)["pooled"] == pytest.approx(
            expected
        )
    counts = column(tables["confusion"], "count", model="poor")
    assert counts.tolist() == metrics.confusion_matrix(truth, called).ravel().tolist()


@pytest.mark.parametrize("outer", [{}, {"method": "loo"}, {"method": "holdout", "repeats": 3}])
def test_predictions_name_their_rows(outer):
    outcome = invented(outer=outer)
    found = rows_of(build_tables(outcome)["predictions"], model="good")
    expected = [
        (fold.repeat, fold.fold, 2 * row, outcome.sweep.data.dataset.y[row], prediction)
        for fold, fit in zip(outcome.sweep.design.outer, outcome.models[0].folds, strict=True)
        for row, prediction in zip(fold.test.indices(), fit.result.prediction.value, strict=True)
    ]
    keys = ("repeat", "fold", "row_index", "truth", "prediction")
    assert [tuple(row[key] for key in keys) for row in found] == expected


@pytest.mark.parametrize("outer", [{}, {"method": "loo"}, {"method": "holdout"}])
def test_a_model_with_no_error_still_has_an_interval(outer):
    tables = build_tables(invented(labels=YES_NO, noise={"perfect": 0.01}, outer=outer))
    tested = len(rows_of(tables["predictions"], model="perfect"))
    error = one(tables["summary"], model="perfect", metric="error")
    wilson = stats.binomtest(0, tested).proportion_ci(method="wilson")
    assert (error["ci_low"], error["ci_high"]) == pytest.approx((0, wilson.high))
    for metric in ("accuracy", "sensitivity", "specificity", "f1", "mcc", "balanced_accuracy"):
        assert one(tables["summary"], model="perfect", metric=metric)["ci_low"] < 0.96


def test_a_bold_model_that_never_missed_still_might():
    outcome = invented(labels=YES_NO, noise={"m": 0})
    for fit in outcome.models[0].folds:
        fit.result.prediction.probabilities[:] = fit.result.prediction.probabilities.round()
        fit.result.scores[:] = 0
    summary = build_tables(outcome)["summary"]
    assert one(summary, model="m", metric="brier")["ci_high"] == pytest.approx(2 / 60)
    assert one(summary, model="m", metric="log_loss")["ci_high"] > 1


def test_a_score_that_small_folds_bias_reaches_the_pooled_one():
    outcome = invented(600, outer={"method": "loo"}, groups=np.arange(600) // 5)
    row = one(build_tables(outcome)["summary"], model="good", metric="r2")
    assert row["estimate"] < row["pooled"] - 0.1
    assert row["ci_high"] > row["pooled"]


def test_no_error_in_a_few_groups_proves_little():
    tables = build_tables(invented(600, YES_NO, noise={"m": 0.01}, groups=np.arange(600) // 60))
    assert one(tables["summary"], model="m", metric="error")["ci_high"] > 0.25


def test_leave_one_out_keeps_rmse_and_the_weights():
    tables = build_tables(invented(outer={"method": "loo"}, weights=np.linspace(1, 9, 60)))
    truth, predicted, weight = (
        column(tables["predictions"], c, model="good") for c in ("truth", "prediction", "w")
    )
    expected = metrics.root_mean_squared_error(truth, predicted, sample_weight=weight)
    assert one(tables["summary"], model="good", metric="rmse")["estimate"] == pytest.approx(
        expected
    )


def test_leave_one_out_has_no_estimate_of_auc():
    summary = build_tables(invented(labels=YES_NO, outer={"method": "loo"}))["summary"]
    row = one(summary, model="good", metric="auc")
    assert (row["estimate"], row["ci_low"], row["ci_method"]) == (None, None, None)
    assert row["pooled"] > 0.5


def test_undefined_folds_are_counted_out():
    outcome = invented(labels=YES_NO)
    for fit in outcome.models[0].folds[:3]:
        fit.result.scores[outcome.sweep.metrics.index("auc")] = np.nan
    tables = build_tables(outcome)
    values = fold_scores(tables, "good", "auc")
    row = one(tables["summary"], model="good", metric="auc")
    assert values[:3].tolist() == [None] * 3
    assert (row["folds"], row["folds_counted"]) == (5, 2)
    assert row["estimate"] == pytest.approx(values[3:].mean())


def test_identical_models_do_not_differ():
    outcome = invented()
    outcome.models[1] = replace(outcome.models[1], folds=outcome.models[0].folds)
    pair = one(build_tables(outcome)["comparisons"], model_a="good", model_b="poor")
    assert (pair["difference"], pair["p_value"]) == (0, 1)


@pytest.mark.parametrize(("metric", "best"), [("mse", np.argmin), ("r2", np.argmax)])
def test_auto_follows_the_inner_scores_alone(metric, best):
    outcome = invented(noise={"a": 1, "b": 1, "c": 1}, metric=metric)
    tables, models = build_tables(outcome), outcome.models
    autos = rows_of(tables["scores"], model="auto", metric=metric)
    for fold, auto in enumerate(autos):
        name = "abc"[
            best([m.folds[fold].search.mean[m.folds[fold].winner.candidate] for m in models])
        ]
        chosen = one(tables["scores"], model=name, metric=metric, fold=fold)
        assert auto == chosen | {"model": "auto", "chosen_model": name}
    assert len({auto["chosen_model"] for auto in autos}) > 1
    tuned = [model.final.search.mean[model.final.winner.candidate] for model in models]
    assert one(tables["summary"], model="auto", metric=metric)["unnested"] == tuned[best(tuned)]
    assert one(tables["summary"], model="auto", metric="mae")["unnested"] is None
    for name in ("trials", "tuning"):
        assert set(tables[name]["model"].to_pylist()) == {"a", "b", "c"}


def test_one_model_has_no_auto():
    summary = build_tables(invented(noise={"only": 1}))["summary"]
    assert set(summary["model"].to_pylist()) == {"only", "baseline"}


def test_coverage_of_prediction_intervals():
    tables = build_tables(invented())
    rows = rows_of(tables["predictions"], model="poor")
    covered = np.mean([row["lower"] <= row["truth"] <= row["upper"] for row in rows])
    found = one(tables["coverage"], model="poor")
    assert (found["level"], found["coverage"], found["mean_width"]) == pytest.approx(
        (0.9, covered, 2)
    )


@settings(max_examples=30)
@given(
    rows=st.integers(12, 40),
    labels=st.sampled_from([None, [False, True], ["a", "b", "c"]]),
    outer=st.sampled_from(
        [{}, {"folds": 2, "repeats": 2}, {"method": "loo"}, {"method": "holdout"}]
    ),
    noise=st.sampled_from([0.0, 0.3, 5]),
    grouped=st.booleans(),
)
def test_any_sweep_gives_sound_tables(rows, labels, outer, noise, grouped):
    groups = np.arange(rows) // 3 if grouped else None
    tables = build_tables(invented(rows, labels, outer, {"a": noise, "b": 1}, groups=groups))
    assert list(tables) == list(SCHEMAS)
    for table in tables.values():
        table.validate(full=True)
        numbers = [
            v for c in table.columns if c.type == "double" for v in c.drop_null().to_pylist()
        ]
        assert np.isfinite(numbers).all()
    for row in tables["summary"].to_pylist():
        assert (row["ci_low"] is None) == (row["ci_method"] is None)
        if row["ci_low"] is not None:
            least, most = METRICS[row["metric"]].bounds
            assert least <= row["ci_low"] <= row["estimate"] <= row["ci_high"] <= most
