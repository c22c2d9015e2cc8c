"""The answer's figures and verdicts, on tables with heavy tails, unlike groups or a shift."""

import re

import numpy as np
import pandas as pd
import pytest

from tenfold.report.page.document import render_page
from tenfold.report.summary import summary_json
from tenfold.report.terminal import summary_text
from tenfold.text import number, span
from tests.running import estimate, friedman, model, rows, run, table_of

LASSO = [model("lasso", penalty_ratio=0.01)]
BY_FIRM = {"method": "loo"}


def generate_firms(seed=0):
    """Return a panel whose target varies far more between firms than within one."""
    random = np.random.default_rng(seed)
    firm = np.repeat(np.arange(10), 12)
    size, offset = random.normal(size=(2, 10))[:, firm]
    value = size + random.normal(0, 0.05, 120)
    return pd.DataFrame({"firm": firm, "value": value, "y": value + 0.5 * offset})


def compute_expected_relative_r2(report):
    return 1 - (estimate(report, "lasso", "rmse") / estimate(report, "baseline", "rmse")) ** 2


def test_large_gain_under_heavy_tails_is_clearly_better_than_the_baseline():
    random = np.random.default_rng(0)
    holders = random.lognormal(4.5, 1.5, 64)
    report = run(pd.DataFrame({"holders": holders, "y": random.poisson(holders / 7)}), LASSO)
    assert "is clearly better than the baseline" in summary_json(report)["answer"]


def test_model_that_orders_the_rows_is_not_guessing_when_two_outliers_set_the_rmse():
    body = np.random.default_rng(0).lognormal(0, 2, 62)
    brain = np.append(body[:60] ** 0.75, [5000, 4000])
    report = run(pd.DataFrame({"body": body, "y": brain}), [model("knn", k=1)])
    answer = summary_json(report)["answer"]
    assert "guessing" not in answer
    assert "clearly better than the baseline" not in answer
    assert "in order clearly better than chance, with a rank correlation of 0." in answer


def test_answer_gives_relative_r2_where_plain_r2_contradicts_the_rmse():
    report = run(generate_firms(), LASSO, {"groups": "firm"}, outer=BY_FIRM)
    expected = compute_expected_relative_r2(report)
    assert estimate(report, "lasso", "r2") < 0 < expected
    assert f"R2 of {number(expected)} relative to the baseline" in summary_json(report)["answer"]
    row = rows(report, "summary", model="lasso", metric="r2").iloc[0]
    assert row.relative_r2_low < row.relative_r2 == pytest.approx(expected)
    assert row.relative_r2 < row.relative_r2_high < 1
    for text in (summary_text(report), render_page(report).decode()):
        assert "Relative R2" in text


def test_answer_keeps_plain_r2_where_it_agrees_with_the_rmse():
    report = run(table_of(*friedman(200)), LASSO)
    assert (
        f"an R2 of {number(estimate(report, 'lasso', 'r2'))} on" in summary_json(report)["answer"]
    )
    assert "Relative R2" not in summary_text(report)


def test_overview_of_many_targets_ranks_by_relative_r2():
    firms = generate_firms().assign(noise=np.random.default_rng(1).normal(size=120))
    report = run(firms, LASSO, {"groups": "firm", "target": ["noise", "y"]}, outer=BY_FIRM)
    best, worst = summary_json(report)["targets"]
    assert (best["target"], best["estimate"] < worst["estimate"]) == ("y", True)
    assert best["relative_r2"] == pytest.approx(compute_expected_relative_r2(report.target("y")))
    for text in (summary_text(report), render_page(report).decode()):
        assert span(best["relative_r2_low"], best["relative_r2_high"]) in text


def test_evaluation_on_a_narrow_cohort_gives_relative_r2(tmp_path):
    report = run(generate_firms(), LASSO, {"groups": "firm"}, outer=BY_FIRM)
    cohort = generate_firms(1).assign(value=lambda frame: 3 + frame.value / 10)
    evaluation = report.evaluate(cohort.assign(y=cohort.value + 0.5), out=tmp_path / "cohort")
    expected = compute_expected_relative_r2(evaluation)
    assert estimate(evaluation, "lasso", "r2") < 0 < expected
    assert f"R2 of {number(expected)} relative to" in summary_json(evaluation)["answer"]


def test_page_shows_the_paired_difference_of_the_rmses():
    report = run(table_of(*friedman(400)), LASSO)
    pair = rows(report, "comparisons").iloc[0]
    expected = estimate(report, "lasso", "rmse") - estimate(report, "baseline", "rmse")
    assert pair.rmse_difference == pytest.approx(expected)
    assert [pair.rmse_low, pair.rmse_high] == pytest.approx([expected] * 2, abs=0.6)
    cells = f"{number(expected)}</td><td[^>]*>{span(pair.rmse_low, pair.rmse_high)}"
    assert re.search(cells, render_page(report).decode())


def test_ensemble_of_one_model_is_not_chosen_or_called_a_blend():
    x = np.random.default_rng(0).normal(size=(100, 8))
    models = [model("lasso", penalty_ratio=1e-3), model("knn", k=40), {"learner": "ensemble"}]
    report = run(table_of(x, x.sum(axis=1)), models)
    assert report.manifest["chosen_model"] == "lasso"
    assert "No blend did better in tuning than lasso alone." in summary_text(report)
    assert "100%" not in summary_text(report).partition("Ensemble")[2]


def test_only_a_grid_that_the_plan_names_is_said_to_be_too_narrow():
    x = np.random.default_rng(0).normal(size=(30, 2))
    frame = table_of(x, x.sum(axis=1))
    assert run(frame, []).manifest["advice"] == []
    [advice] = run(frame, [model("lasso", penalty_ratio=[0.5, 0.2, 0.1])]).manifest["advice"]
    assert "A wider grid may do better" in advice
