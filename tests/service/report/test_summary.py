import json
import subprocess
import sys

import numpy as np
import pytest

from tenfold.report.report import Report
from tenfold.report.summary import summary_json
from tenfold.report.terminal import summary_text
from tenfold.report.writer import write_report
from tenfold.text import number, short_names, shortened, span
from tests.running import classes_of, friedman, model, run, table_of
from tests.service.report.outcomes import invented, one


@pytest.fixture
def reported(tmp_path):
    def report(**options):
        write_report(invented(**options), str(tmp_path / "out"))
        return Report(tmp_path / "out")

    return report


def test_the_answer_quotes_auto_and_not_the_best_of_several(reported):
    report = reported(labels=["no", "yes"], noise={"a": 1, "b": 1, "c": 1})
    summary = json.loads(json.dumps(summary_json(report), allow_nan=False))
    auto = one(report.summary, model="auto", metric="auc")
    assert summary["answer"].startswith(f"Tuning chose {report.manifest['chosen_model']} ")
    assert (
        f"{number(auto['estimate'])} (95% interval {span(auto['ci_low'], auto['ci_high'])})"
        in summary["answer"]
    )
    assert "cannot be told apart from" in summary["answer"]
    assert [model["model"] for model in summary["models"]][-2:] == ["auto", "baseline"]


@pytest.mark.parametrize(
    ("noise", "verdict"),
    [(0.1, "is clearly better than the baseline"), (4, "clearly worse than the baseline")],
)
@pytest.mark.parametrize("metric", ["mse", "r2"])
def test_the_verdict_has_the_right_sign(reported, noise, verdict, metric):
    assert verdict in summary_json(reported(rows=500, noise={"m": noise}, metric=metric))["answer"]


def test_the_text_has_all_that_a_reader_needs(diabetes_report):
    text = " ".join(summary_text(diabetes_report).split())
    lasso, r2, mse = (
        one(diabetes_report.summary, model="lasso", metric=m) for m in ("rmse", "r2", "mse")
    )
    figures = (
        number(lasso["estimate"]),
        span(lasso["ci_low"], lasso["ci_high"]),
        number(r2["estimate"]),
        number(mse["unnested_rmse"]),
    )
    assert f"lasso {' '.join(figures)}" in text
    for part in (
        "forest: trees = 20, mtry = ",
        "of 5 folds",
        "bmi",
        f"{diabetes_report.folder}/report.html",
    ):
        assert part in text


def test_a_large_target_is_told_in_its_own_units(patients):
    report = run(
        patients.assign(y=1000 * patients.target).drop(columns="target"),
        [model("lasso")],
        importance={},
    )
    assert "e+" not in summary_text(report)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_on_noise_the_answer_opens_with_no_better_than_guessing(classes):
    x, y = friedman(150)[0], np.random.default_rng(1).normal(size=150)
    report = run(
        table_of(x, classes_of(y, classes) if classes else y), [model("lasso"), model("knn")]
    )
    assert summary_json(report)["answer"].startswith("No better than guessing")


def test_a_model_that_ranks_well_is_not_guessing_however_poor_its_probabilities():
    x, y = friedman(600)
    frame = table_of(x, np.where(y + np.random.default_rng(1).normal(0, 6, 600) > 24, "1", "0"))
    answer = summary_json(run(frame, [model("lasso", class_weight="balanced")]))["answer"]
    assert answer.startswith("When lasso predicts y = 1, expect an AUC of 0.")
    assert "By Brier score, the lasso model did clearly worse than the baseline" in answer


def test_long_names_that_differ_only_in_the_middle_stay_distinct():
    names = [
        f"questionnaire_section_b_{item}_response_at_follow_up" for item in ("sleep", "mood", "m")
    ]
    short = short_names([*names, "age"], 32)
    assert "sleep" in short[0] and "mood" in short[1] and short[3] == "age"
    assert len(set(short)) == 4 and max(map(len, short)) <= 32


def test_missing_intervals_and_pooled_auc_are_explained(reported):
    assert "No interval" in " ".join(summary_text(reported(outer={"method": "bootstrap"})).split())
    report = reported(labels=[0, 1], outer={"method": "loo"}, metric="auc")
    assert "biased low" in " ".join(summary_text(report).split())


def test_names_stay_text_in_a_terminal_and_a_notebook(reported):
    report = reported(noise={"\x1b[2J<img src=x>": 1}, features=("a\rb", "c\x07", "d"))
    assert summary_text(report).replace("\n", "").isprintable()
    assert "&lt;img src=x&gt;" in report._repr_html_()
    assert "<img" not in report._repr_html_()


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.5, "0.500"), (0.012345, "0.0123"), (123.4, "123"), (999.7, "1,000"), (0, "0"), (None, "-")],
)
def test_numbers(value, text):
    assert number(value) == text


def test_an_interval_shows_that_its_ends_differ():
    assert span(0.99912, 0.99931) == "0.9991 to 0.9993"
    assert len(shortened("x" * 99, 31)) == 31


def test_a_report_loads_no_slow_library(tmp_path):
    program = f"""
import sys
import tenfold.report.publishing
assert not {{"numpy", "pyarrow"}} & set(sys.modules)
from tenfold.report.report import Report
assert "numba" not in sys.modules and "scipy" not in sys.modules
from tenfold.report.page.document import render_page
render_page(Report({str(tmp_path / "out")!r}))
import tenfold.report.writer
print(*{{"pandas", "plotly", "scipy.stats", "sklearn"}} & set(sys.modules))
"""
    write_report(invented(labels=["no", "yes"]), str(tmp_path / "out"))
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
