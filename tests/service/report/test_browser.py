"""The page where people read it: with long names, on a phone, in the dark, and on paper."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import tenfold
from tenfold.text import number
from tests.running import friedman, model, run, table_of
from tests.service.report.browser import PHONE, browsing, needs_chromium
from tests.service.report.outcomes import one

pytestmark = needs_chromium
ITEMS = ("sleep", "mood", "pain", "appetite", "energy")
PLOT_SIZES = """[...document.querySelectorAll(".chart")]
    .map(chart => Math.min(chart._fullLayout._size.w, 2 * chart._fullLayout._size.h))"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    x, y = friedman(200, features=5)
    frame = pd.DataFrame(
        x, columns=[f"questionnaire_section_b_{item}_response_at_follow_up" for item in ITEMS]
    )
    grades = np.array([f"Invasive ductal grade {k} carcinoma" for k in "ABCD"])
    frame["y"] = grades[y.argsort().argsort() // 50]
    models = [model("lasso"), model("forest", trees=10), model("knn", k=[3, 9, 27])]
    plan = {
        "data": {"target": "y"},
        "models": models,
        "tuning": {"rule": "one_se"},
        "outer": {"repeats": 2},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENFOLD_HOME", str(tmp_path_factory.mktemp("home")))
        return tenfold.run(plan, frame, out=tmp_path_factory.mktemp("long"), ray="off")


def texts(page, title, selector):
    figure = page.locator("figure", has=page.locator("h3", has_text=title)).first
    return figure.locator(selector).all_text_contents()


def test_long_names_keep_their_labels_and_a_chart_saves_as_svg(report):
    with browsing(report) as page:
        assert texts(page, "confusion matrix", ".xtitle") == ["Predicted"]
        assert len(set(texts(page, "confusion matrix", ".xaxislayer-above .xtick")) - {""}) == 4
        assert "once in each repeat" in texts(page, "confusion matrix", "figcaption p")[0]
        labels = " ".join(texts(page, "lasso: importance", ".ytick"))
        assert all(item in labels for item in ITEMS)
        assert "within one standard error of the best" in texts(page, "knn: k", ".legendtext")
        assert min(page.evaluate(PLOT_SIZES)) > 180
        page.locator(".chart").first.hover()
        with page.expect_download() as saving:
            page.locator(".modebar-btn").first.click()
        assert saving.value.path().read_text().startswith("<svg")


def test_on_a_phone_a_swipe_scrolls_and_nothing_is_hidden_without_a_sign(report):
    with browsing(report, **PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert min(page.evaluate(PLOT_SIZES)) > 150
        assert len(set(texts(page, "lasso: importance", ".ytick"))) == len(ITEMS)
        signs = page.evaluate("""[...document.querySelectorAll(".scroll")]
            .filter(box => box.scrollWidth > box.clientWidth + 1)
            .map(box => getComputedStyle(box, "::before").content)""")
        assert signs and all("Scroll sideways" in sign for sign in signs)
        area = page.locator(".chart .nsewdrag").first
        area.scroll_into_view_if_needed()
        box, before = area.bounding_box(), page.evaluate("scrollY")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] - 10
        session = page.context.new_cdp_session(page)
        for kind, rise in [("touchStart", 0), *(("touchMove", 15 * i) for i in range(1, 9))]:
            session.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - rise}]}
            )
        page.wait_for_timeout(300)
        assert page.evaluate("scrollY") > before + 50


def test_under_a_dark_theme_the_axes_stand_out(report):
    def brightness(selector, style):
        colour = page.eval_on_selector(selector, f"element => getComputedStyle(element).{style}")
        return np.mean([int(part) for part in re.findall(r"\d+", colour)[:3]])

    with browsing(report, color_scheme="dark") as page:
        assert max(brightness(s, "backgroundColor") for s in ("body", "figure", ".main-svg")) < 60
        assert min(brightness(s, "fill") for s in (".xtick text", ".xtitle", ".legendtext")) > 150


def test_printed_at_once_it_has_every_metric_and_the_last_chart(report):
    with browsing(report, until_drawn=False, color_scheme="dark") as page:
        assert page.locator("body[data-drawn]").count() == 0
        printed = PdfReader(io.BytesIO(page.pdf(format="A4")))
    text = " ".join(" ".join(sheet.extract_text() for sheet in printed.pages).split())
    for name in ("lasso", "baseline"):
        assert (
            number(one(report.summary, model=name, metric="average_precision")["ci_high"]) in text
        )
    assert "AUC" in text and "Out-of-bag error rate" in text


def test_with_scripts_off_it_says_why_the_charts_are_empty(report):
    with browsing(report, until_drawn=False, java_script_enabled=False) as page:
        assert page.locator("noscript p").is_visible()


def test_the_overview_of_many_targets_shows_their_names_as_text():
    x, y = friedman(100)
    names = ["<b>signal</b>", "noise %{x}"]
    frame = table_of(x, y).drop(columns="y").assign(**{names[0]: y, names[1]: y[::-1]})
    with browsing(run(frame, [model("lasso")], {"target": names})) as page:
        assert "1 of 2 targets is predicted better" in page.locator(".answer").text_content()
        assert texts(page, "Scores", "td:first-child") == names
        assert len(texts(page, "Every target", ".scatterlayer .point")) == 2
