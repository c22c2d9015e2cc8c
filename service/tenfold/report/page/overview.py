"""The answer, and the models side by side."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tenfold.report.findings import (
    feature_rows,
    feature_title,
    left_out_sentences,
    score_legend,
    score_rows,
    shift_sentences,
    shown_metrics,
    unnested,
)
from tenfold.report.headline import score_of
from tenfold.report.manifest import AUTO, PAGE
from tenfold.report.page.charts import INK, axis, chart, dots, faint, named_axis, whiskers
from tenfold.report.page.markup import Html, bullets, card, join, table, tag
from tenfold.report.page.paragraph import missing_values
from tenfold.report.page.view import View
from tenfold.report.reader import ReportReader
from tenfold.report.summary import other_warnings, summary_json
from tenfold.report.targets_overview import target_legend, target_rows
from tenfold.report.terms import explained, readable
from tenfold.text import capital, number, span
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.metrics.registry import METRICS

_MOST_ROWS = 30


def notebook_summary(report: ReportReader) -> str:
    summary = summary_json(report)
    if report.has_many_targets:
        rows, legend = target_rows(summary, _MOST_ROWS), target_legend(summary, _MOST_ROWS)
        warnings = summary["warnings"]
    else:
        rows, legend, warnings = score_rows(summary), score_legend(summary), other_warnings(summary)
    return tag(
        "div",
        tag("p", summary["answer"]),
        table(rows),
        tag("p", legend),
        bullets(warnings + summary["advice"]),
        tag("p", "Charts: ", tag("code", f"{report.folder}/{PAGE}")),
    )


def answer(view: View) -> Html:
    summary = view.summary
    boxes = (
        tag("aside", tag("h3", title), bullets(items), class_=kind)
        for kind, title, items in (
            ("warnings", "Warnings", other_warnings(summary)),
            ("advice", "Worth trying", summary["advice"]),
        )
        if items
    )
    style = "answer doubtful" if summary["doubts"] else "answer"
    first = tag("div", _top_features(view), _the_data(view), class_="cards")
    return join([tag("p", summary["answer"], class_=style), first, *boxes])


def _top_features(view: View) -> Html:
    if not (rows := feature_rows(view.summary)):
        return Html()
    figures = table([["Feature", "Worse by", "95% interval"], *rows], range(1, 3))
    return card(feature_title(view.summary), "", figures)


def _the_data(view: View) -> Html:
    if view.is_evaluation:
        moved = shift_sentences(view.summary)
        return (
            card("Columns that have moved", "", bullets(moved), width="whole") if moved else Html()
        )
    left_out = [f"Left out: {sentence}." for sentence in left_out_sentences(view.manifest)]
    items = [
        *(left_out or ["No column was left out."]),
        missing_values(view) or "No value is missing.",
    ]
    return card("The data", "", bullets(items))


def model_cards(view: View) -> Iterator[Html]:
    ranked = view.summary["models"]
    kept = (AUTO, BASELINE, *view.models)
    models = [m for i, m in enumerate(ranked) if i < _MOST_ROWS or m["model"] in kept]
    rows = score_rows(view.summary | {"models": models})
    legend = score_legend(view.summary)
    if len(models) < len(ranked):
        legend += f" These are the best of {len(ranked):,} rows in summary.parquet."
    yield card(
        "Scores on held-out rows",
        legend,
        table(rows, range(1, len(rows[0])), view.models[0]),
        width="whole",
    )
    yield _intervals(view, models)
    yield _by_fold(view)
    yield _comparisons(view)
    yield _all_metrics(view)


def _intervals(view: View, models: list[dict[str, Any]]) -> Html:
    scores, traces = [model["scores"][view.lead.name] for model in models], []
    for place, row in enumerate(scores):
        value, low, high = np.array([[score_of(row)], [row["ci_low"]], [row["ci_high"]]], float)
        colour = view.colour(row["model"])
        bar = whiskers(value, low, high, colour) | {"thickness": 2}
        traces.append(dots(value, [place], row["model"], colour, 11, error_x=bar))
    other = "development" if view.is_evaluation else "unnested"
    beside = np.array([row["development"] for row in scores], float)
    if not view.is_evaluation and readable(view.manifest["metric"]) is view.lead:
        beside = np.array([unnested(model) for model in models], float)
    marker = {"symbol": "diamond-open"}
    traces.append(dots(beside, np.arange(len(models)) + 0.25, other, INK, 7, marker=marker))
    caption = "Bars are 95% intervals. " if scores[0]["ci_low"] is not None else ""
    if np.isfinite(beside).any():
        caption += f"A diamond is the {other} score."
    y = named_axis([model["model"] for model in models], downward=True)
    traces = [trace | {"hoverinfo": "x+name"} for trace in traces]
    x = axis(capital(view.lead.title))
    return card(
        "How good, and how sure",
        caption,
        chart(traces, x, y, 80 + 38 * len(models), showlegend=False),
    )


def _comparisons(view: View) -> Html:
    pairs = view["comparisons"]
    chosen = view.models[0]
    metric, keys = METRICS[view.manifest["metric"]], ("difference", "ci_low", "ci_high")
    # An interval for MSE cannot be converted, so a report that stores no other shows that one.
    if np.isfinite(pairs["rmse_difference"]).any():
        metric, keys = readable(metric.name), ("rmse_difference", "rmse_low", "rmse_high")
    involved = (pairs["model_a"] == chosen) | (pairs["model_b"] == chosen)
    rows = [["Pair", "Difference", "95% interval", "p", "Better"]]
    for pair in pairs.take(np.argsort(~involved, kind="stable")[:_MOST_ROWS]).table.to_pylist():
        p_value = pair["p_value"]
        better = "-"
        if p_value is not None:
            first = (pair["difference"] > 0) == view.manifest["higher_is_better"]
            better = "unclear" if p_value >= 0.05 else pair["model_a" if first else "model_b"]
        difference, low, high = (pair[key] for key in keys)
        rows.append(
            [
                f"{pair['model_a']} \N{MINUS SIGN} {pair['model_b']}",
                number(difference),
                span(low, high),
                "< 0.001" if p_value is not None and p_value < 0.001 else number(p_value, 2),
                better,
            ]
        )
    caption = (
        f"Differences in {metric.title} on the same rows. The p values "
        "allow for the number of pairs (Holm's method); the intervals do not."
    )
    if len(pairs) > 1:
        caption += " The answer tests auto against the baseline alone, so it can differ from these."
    return card("Pair by pair", caption, table(rows, range(1, 4)), width="whole")


def _by_fold(view: View) -> Html:
    scores = view["scores"].where(metric=view.lead.name)
    values = np.array([scores.where(model=model)["value"] for model in view.models])
    places = np.arange(len(values))
    folds = values.shape[1]
    if folds < 2 or not np.isfinite(values).any():
        return Html()
    if folds <= 50:
        caption = "A line joins the scores on one fold." if len(values) > 1 else ""
        traces = [faint(((places, fold) for fold in values.T), "fold")] + [
            dots([i] * folds, values[i], model, view.colour(model), hoverinfo="y+name")
            for i, model in enumerate(view.models)
        ]
    else:
        caption = f"The quartiles and range of {folds:,} folds."
        keys = ("lowerfence", "q1", "median", "q3", "upperfence")
        traces = [
            {"type": "box", "x": [i], "name": "", "marker": {"color": view.colour(model)}}
            | dict(zip(keys, np.nanquantile(values[i], np.linspace(0, 1, 5))[:, None], strict=True))
            for i, model in enumerate(view.models)
        ]
    figure = chart(
        traces,
        named_axis(view.models, most=16),
        axis(capital(view.lead.title)),
        300,
        showlegend=False,
    )
    return card("Scores by fold", caption, figure)


def _all_metrics(view: View) -> Html:
    by_name = {model["model"]: model["scores"] for model in view.summary["models"]}
    names = [name for name in (*view.models, AUTO, BASELINE) if name in by_name]
    metrics = dict.fromkeys([*view.summary["lead_metrics"], *by_name[names[0]]])
    metrics = {name: None for name in metrics if not METRICS[name].in_squared_units}
    rows = [
        [capital(METRICS[m].title), *(_cell(by_name[name][m]) for name in names)] for m in metrics
    ]
    everything = table([["Metric", *names], *rows], range(1, 1 + len(names)))
    terms = [explained(name) for name in metrics if name not in shown_metrics(view.summary)]
    meanings = tag("p", " ".join(filter(None, terms)), class_="facts")
    return card("Every metric, with its interval", "", everything, meanings, width="whole")


def _cell(row: dict[str, Any]) -> str:
    remarks = [] if row["ci_low"] is None else [span(row["ci_low"], row["ci_high"])]
    if row["model"] == BASELINE and METRICS[row["metric"]].ideal is not None:
        return "-"  # It would measure only how the folds' constants differ.
    if row["estimate"] is None and row["pooled"] is not None:
        return f"{number(row['pooled'])} (pooled)"
    if row["estimate"] not in (None, row["pooled"]) and row["folds_counted"] < row["folds"]:
        remarks.append(f"{row['folds_counted']} of {row['folds']} folds")
    return number(score_of(row)) + (f" ({'; '.join(remarks)})" if remarks else "")
