"""Where the held-out predictions go wrong."""

from collections.abc import Iterator

import numpy as np

from tenfold.report.page.charts import (
    axis,
    chart,
    dots,
    guide,
)
from tenfold.report.page.classes import class_cards
from tenfold.report.page.markup import Html, card, table
from tenfold.report.page.view import View
from tenfold.text import number

_DOTS = 2000


def error_cards(view: View) -> Iterator[Html]:
    if view.classes is None:
        yield from _residuals(view)
        yield _coverage(view)
    else:
        yield from class_cards(view)


def _residuals(view: View) -> Iterator[Html]:
    samples, remark = view.samples(["truth", "prediction"], _DOTS)
    model = view.models[0]
    target = view.summary["target"]
    truth, predicted = samples[model]["truth"], samples[model]["prediction"]
    size, opacity = (4, 0.35) if len(truth) > 500 else (6, 0.6)
    x = axis(f"Predicted {target}")
    ends = np.array([np.nanmin(predicted), np.nanmax(predicted)])
    for title, caption, y, ideal, y_title in (
        ("true against predicted", "Perfect predictions lie on the line.", truth, ends, "True"),
        (
            "residuals",
            "A bend or a funnel is a pattern missed.",
            truth - predicted,
            [0, 0],
            "True - predicted",
        ),
    ):
        cloud = dots(predicted, y, model, view.colour(model), size, marker={"opacity": opacity})
        figure = chart([cloud, guide(ends, ideal)], x, axis(y_title), showlegend=False)
        yield card(f"{model}: {title}", caption + remark, figure)


def _coverage(view: View) -> Html:
    rows = [
        [
            row["model"],
            f"{100 * row['level']:g}%",
            f"{row['coverage']:.1%}",
            number(row["mean_width"]),
        ]
        for row in view["coverage"].table[:30].to_pylist()
    ]
    figures = table([["Model", "Aim", "Covered", "Mean width"], *rows], range(1, 4))
    caption = "The share of held-out rows whose target lay inside its interval."
    return card("Prediction intervals", caption, figures) if rows else Html()
