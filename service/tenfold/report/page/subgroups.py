"""Scores by the plan's subgroups, and by the sites or periods that were held out."""

from collections.abc import Iterator

import numpy as np

from tenfold.report.findings import answer_of, subgroup_scores
from tenfold.report.page.charts import axis, intervals
from tenfold.report.page.markup import Html, card, table
from tenfold.report.page.view import View
from tenfold.text import capital, number
from tenfold_workers.metrics.registry import METRICS

_MOST_ROWS = 40


def subgroup_cards(view: View) -> Iterator[Html]:
    model, x = answer_of(view.summary)["model"], axis(capital(view.lead.title))
    for column, rows in subgroup_scores(view.report, view.summary).items():
        shown = rows.take(np.sort(np.argsort(-rows["n"], kind="stable")[:_MOST_ROWS]))
        names = [f"{level} ({n:,})" for level, n in zip(shown["level"], shown["n"], strict=True)]
        figure = intervals(
            names, shown["estimate"], shown["ci_low"], shown["ci_high"], x, view.colour(model)
        )
        caption = "With the number of rows, and 95% intervals."
        if len(shown) < len(rows):
            caption += f" The largest {len(shown)} of {len(rows)}."
        yield card(f"{model}: by {column}", caption, figure)
    yield _by_fold_label(view, model)


def _by_fold_label(view: View, model: str) -> Html:
    scores, metrics = view["scores"].where(model=model), view.summary["lead_metrics"]
    if scores.table["fold_label"].null_count or len(scores.distinct("fold")) < 2:
        return Html()
    first = scores.where(metric=metrics[0])
    columns = [first["fold_label"], [f"{count:,}" for count in first["n_test"]]]
    columns += [list(map(number, scores.where(metric=metric)["value"])) for metric in metrics]
    header = ["Held out", "Rows", *(capital(METRICS[metric].title) for metric in metrics)]
    rows = [list(row) for row in zip(*columns, strict=True)]
    caption = f"The first {_MOST_ROWS} of {len(rows):,}." if len(rows) > _MOST_ROWS else ""
    figures = table([header, *rows[:_MOST_ROWS]], range(1, len(header)))
    return card(f"{model}: by what was held out", caption, figures)
