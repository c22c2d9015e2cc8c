"""The inside of each forest."""

import json
from collections.abc import Iterator

from tenfold.report.frame import Frame
from tenfold.report.page.charts import (
    axis,
    bars,
    chart,
    dots,
    heat,
    label,
    line,
    spaced,
    star,
    whiskers,
)
from tenfold.report.page.classes import confusion_card
from tenfold.report.page.features import MOST_FEATURES, top_of
from tenfold.report.page.markup import Html, card
from tenfold.report.page.view import View
from tenfold.text import settings


def forest_cards(view: View) -> Iterator[Html]:
    drawings = {
        "oob_curve": _curve,
        "tree_strength": _strength,
        "tree_projection": _projection,
        "oob_importance": _importance,
    }
    for model in view.models:
        for name, draw in drawings.items():
            if len(rows := view[name].where(model=model)):
                title, caption, figure = draw(view, model, rows)
                yield card(f"{model}: {title}", caption, figure, width="third")
        yield confusion_card(view, "oob_confusion", model, "Out-of-bag rows")


def _curve(view: View, model: str, rows: Frame) -> tuple[str, str, Html]:
    rows = rows.take(spaced(len(rows), 500))
    trace = line(rows["trees"], rows["value"], model, view.colour(model))
    y = axis("Out-of-bag MSE" if view.classes is None else "Out-of-bag error rate")
    caption = "Where the curve is flat, more trees will not help."
    return "error by number of trees", caption, chart([trace], axis("Trees"), y)


def _strength(view: View, model: str, rows: Frame) -> tuple[str, str, Html]:
    grid = view["candidates"].where(model=model)
    column, title = (
        ("tree_rmse", "Median tree's RMSE") if view.classes is None else ("strength", "Strength")
    )
    winner = rows.take(grid["final"][rows["candidate"]])
    rows = rows.take(spaced(len(rows), 300))
    texts = [label(settings(json.loads(p)), 120) for p in grid["params_json"][rows["candidate"]]]
    traces = [
        dots(rows["correlation"], rows[column], "candidates", view.colour(model), hovertext=texts)
    ]
    if len(winner):
        traces.append(star(winner["correlation"][0], winner[column][0]) | {"hoverinfo": "skip"})
    corner = "bottom" if view.classes is None else "top"
    caption = f"A forest wants good trees that differ: the {corner} left."
    x, y = axis("Correlation"), axis(title)
    if len(rows) == 1:
        x = x | {"range": [0, 1]}
        y = y | {"rangemode": "tozero"}
    return "strength and correlation", caption, chart(traces, x, y)


def _projection(view: View, model: str, rows: Frame) -> tuple[str, str, Html]:
    rows = rows.take(spaced(len(rows), 1000))
    marker = {"colorscale": "Viridis", "colorbar": heat(rows["value"])["colorbar"], "opacity": 0.8}
    trace = dots(rows["x"], rows["y"], "tree", rows["value"], 6, marker=marker, hoverinfo="skip")
    bare = axis(showticklabels=False)
    caption = "Trees that predict alike lie close together. The colour is a tree's own error."
    return "a map of the trees", caption, chart([trace], bare, bare)


def _importance(view: View, model: str, rows: Frame) -> tuple[str, str, Html]:
    top = rows.largest("raw", MOST_FEATURES)
    error = whiskers(top["raw"], top["raw"] - top["se"], top["raw"] + top["se"])
    x = axis("Rise in a tree's error")
    figure = bars(list(top["feature"]), top["raw"], x, view.colour(model), error_x=error)
    caption = f"Breiman's form, with one standard error over trees.{top_of(top, rows)}"
    return "out-of-bag importance", caption, figure
