import html
import json
import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tenfold.report.page.document import render_page
from tenfold.report.report import Report
from tenfold.report.writer import write_report
from tests.service.report.browser import browsing, needs_chromium
from tests.service.report.outcomes import column, invented, one


def figures(report):
    """Each chart's title and figure."""
    page = (report.folder / "report.html").read_text(encoding="utf-8").partition("</main>")[0]
    found = re.findall(r"<figure[^>]*><figcaption><h3>([^<]*)</h3>(.*?)</figure>", page, re.S)
    charts = ((title, re.search(r'json">(.*)</script>', body)) for title, body in found)
    return [(html.unescape(title), json.loads(chart[1])) for title, chart in charts if chart]


def drawn(report):
    """The text of the page's body and charts, once Chromium has drawn them all."""
    with browsing(report) as page:
        main = page.inner_html("main")
    assert main.count('class="cartesianlayer"') == len(figures(report)) > 10
    return re.sub(r"<script.*?</script>", "", main)


@needs_chromium
def test_real_reports_are_drawn_offline(wine_report, diabetes_report):
    for report, titles in (
        (wine_report, ["confusion matrix", "ROC", "Calibration", "decision boundary", "selection"]),
        (diabetes_report, ["residuals", "Prediction intervals", "paths", "map of the trees"]),
    ):
        main = drawn(report)
        for title in [
            *titles,
            "Scores by fold",
            "importance",
            "Time and size",
            "For a paper",
            "contributions",
        ]:
            assert title in main


@needs_chromium
def test_names_stay_text(tmp_path):
    names = ("</script><i>a</i>", '<a href="x">b</a>', "<!--%{x}&amp;")
    outcome = invented(labels=["<b>no", "</script>"], noise={"<sup>m": 1, '"n': 2}, features=names)
    write_report(outcome, str(tmp_path / "out"))
    main = drawn(Report(tmp_path / "out"))
    shown = {html.unescape(text) for text in re.findall(r">([^<]*)</text>", main)}
    assert {*names, "<b>no", "</script>", "<sup>m", "<b>low"} <= shown
    assert not re.search(
        r"<(i|b|sup)>|<a [^>]*href=.x", re.sub(r'data-unformatted="[^"]*"', "", main)
    )


def test_the_page_needs_only_the_tables_and_the_manifest(wine_report):
    assert (
        render_page(Report(wine_report.folder)) == (wine_report.folder / "report.html").read_bytes()
    )


def test_the_winner_is_marked_where_the_tables_have_it(diabetes_report):
    winner = one(diabetes_report.candidates, model="forest", final=True)
    mean = one(diabetes_report.tuning, model="forest", fold=None, selected=True)["mean"] ** 0.5
    curves, heat = (f["data"] for title, f in figures(diabetes_report) if "forest: mtry" in title)
    assert (curves[-1]["x"], curves[-1]["y"]) == ([winner["mtry"]], [mean])
    assert heat[0]["z"][int(heat[1]["y"][0])][int(heat[1]["x"][0])] == mean


def test_the_roc_curve_has_the_area_of_the_predictions(tmp_path):
    weights = np.linspace(1, 5, 1000)
    write_report(invented(1000, ["no", "yes"], weights=weights), str(tmp_path / "out"))
    report = Report(tmp_path / "out")
    curve = next(t for t in dict(figures(report))["ROC curves"]["data"] if t["name"] == "poor")
    truth, share, weight = (
        column(report.predictions, c, model="poor") for c in ("truth", "p_yes", "w")
    )
    expected = roc_auc_score(truth, share, sample_weight=weight)
    assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "shape",
    [
        {"rows": 1_000_000, "noise": {"m": 1}},
        {"features": tuple(f"gene {j}" for j in range(20_000))},
        {"rows": 600, "labels": list(range(100))},
        {"noise": {f"m{i}": 1 for i in range(60)}},
        {"noise": {"m": 1}, "grid": [{"a": a, "b": b} for a in range(500) for b in range(20)]},
        {"rows": 300, "outer": {"method": "loo"}},
    ],
)
def test_the_page_stays_small(shape, tmp_path):
    write_report(invented(**shape), str(tmp_path / "out"))
    page = (tmp_path / "out" / "report.html").read_bytes()
    assert page.index(b"</main>") < 1_000_000
    assert len(page) < 10_000_000


def test_the_path_marks_the_final_penalty_on_an_axis_with_whole_figures(diabetes_report):
    figure = dict(figures(diabetes_report))["lasso: coefficient paths"]
    assert set(figure["data"][-1]["x"]) == set(column(diabetes_report.paths, "penalty", final=True))
    ticks = figure["layout"]["xaxis"]
    assert [float(text) for text in ticks["ticktext"]] == pytest.approx(ticks["tickvals"])


def test_no_boundary_is_drawn_between_categories_and_no_whisker_without_an_interval(tmp_path):
    outcome = invented(labels=["no", "yes"], outer={"method": "bootstrap", "repeats": 3})
    for model in outcome.models:
        model.grids[2].__dict__["features"] = (0, 1)
    write_report(outcome, str(tmp_path / "out"))
    found = dict(figures(Report(tmp_path / "out")))
    assert [trace["type"] for trace in found["good: age and dose"]["data"]] == ["heatmap"]
    assert not found["good: importance"]["data"][0]["error_x"]["visible"]
    assert not found["How good, and how sure"]["data"][0]["error_x"]["visible"]
