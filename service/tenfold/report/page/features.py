"""Which features matter: importance, lasso paths and selection."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.report.findings import readable_importance
from tenfold.report.frame import Frame
from tenfold.report.headline import event_in_words
from tenfold.report.page.charts import (
    GREY,
    PALETTE,
    axis,
    bars,
    chart,
    dots,
    faint,
    guide,
    label,
    line,
    log_axis,
    named_axis,
    spaced,
    whiskers,
)
from tenfold.report.page.markup import Html, card, table
from tenfold.report.page.view import View
from tenfold.report.terms import readable
from tenfold.tables.cells import distinct, from_strings, to_bools
from tenfold.text import number, short_names
from tenfold_workers.arrays import Bools

MOST_FEATURES, _MOST_PATHS, _MOST_COEFFICIENTS = 15, 48, 20
_LOW_TO_HIGH = [[0, "#2563c9"], [0.5, "#a58bc4"], [1, "#cf4439"]]


def feature_cards(view: View) -> Iterator[Html]:
    for draw in (_contributions, _importance, _coefficients, _path, _selection):
        for model in view.models:
            yield from draw(view, model)


def top_of(shown: Frame, everything: Frame) -> str:
    return f" The top {len(shown)} of {len(everything):,}." if len(shown) < len(everything) else ""


def _importance(view: View, model: str) -> Iterator[Html]:
    rows = view["importance"].where(model=model)
    if not len(rows):
        return
    top = rows.largest("mean", MOST_FEATURES)
    place = "out-of-bag" if top["method"][0] == "oob" else "held-out"
    intervals = ", with 95% intervals" if np.isfinite(top["ci_low"]).any() else ""
    caption = f"The cost of shuffling a feature in {place} rows{intervals}.{top_of(top, rows)}"
    if intervals and not (rows["ci_low"] > 0).any():
        caption += " Every interval includes zero, so read the order as a hint."
    metric, rises = top["metric"][0], np.array([top[key] for key in ("mean", "ci_low", "ci_high")])
    value, low, high = readable_importance(view.summary, model, metric, rises)
    x, error = axis(f"Worsening of {readable(metric).title}"), whiskers(value, low, high)
    figure = bars(list(top["feature"]), value, x, view.colour(model), error_x=error)
    yield card(f"{model}: importance", caption, figure)


def _path(view: View, model: str) -> Iterator[Html]:
    rows = view["paths"].where(model=model)
    if not len(rows):
        return
    final = rows.take(rows["final"])  # Release 0.1.0 marked no row as final.
    mixture = _get_final_params(view, model).get("mixture", 1)
    winner = final["penalty"][0] if len(final) else None
    rows = rows.take(rows["mixture"] == mixture)
    penalties = np.unique(rows["penalty"][rows["penalty"] > 0])
    penalties = penalties[spaced(len(penalties), 120)]
    rows = rows.take(_is_term(rows) & np.isin(rows["penalty"], penalties))
    if not len(rows):
        return
    terms, term = distinct(_term_names(view, rows))
    column = np.searchsorted(penalties, rows["penalty"])
    values = rows["standardized"]
    # By area under the curve, so that terms which enter early and stay large come first.
    largest = np.argsort(-np.bincount(term, np.abs(values)), kind="stable")[:_MOST_PATHS]
    curves = [np.bincount(column[term == t], values[term == t], len(penalties)) for t in largest]
    traces = [faint(((penalties, c) for c in curves[8:]), "others") | {"showlegend": False}]
    names = short_names([terms[position].as_py() for position in largest[:8].tolist()], 28)
    traces += map(partial(line, penalties), curves, names, PALETTE, strict=False)
    caption = "Coefficients on all rows, as the penalty eases from left to right."
    if winner:
        traces.append(guide([winner] * 2, [min(0, np.min(curves)), max(0, np.max(curves))]))
        caption += " The dotted line is the final model."
    if len(terms) > _MOST_PATHS:
        caption += f" The largest {_MOST_PATHS} of {len(terms):,}."
    if mixture != 1:
        caption += f" The mixture is {mixture:g}."
    x = log_axis("Penalty", penalties[0], penalties[-1], autorange="reversed")
    figure = chart(traces, x, axis("Standardized coefficient", zeroline=True), 440)
    yield card(f"{model}: coefficient paths", caption, figure)


def _get_final_params(view: View, model: str) -> dict[str, Any]:
    [entry] = (entry for entry in view.summary["models"] if entry["model"] == model)
    return dict(entry.get("params", {}))


def _term_names(view: View, rows: Frame) -> pa.ChunkedArray:
    parts = [rows.table["feature"], rows.table["level"]]
    if view.classes is not None and view.positive is None:
        parts.append(rows.table["class"].cast(pa.string()))
    return pc.binary_join_element_wise(*parts, from_strings([": "])[0], null_handling="skip")


def _coefficients(view: View, model: str) -> Iterator[Html]:
    every = view["coefficients"].where(model=model, fold=None)
    terms = every.take(_is_term(every))
    if not len(terms):
        return
    top = terms.take(np.argsort(-np.abs(terms["standardized"]), kind="stable")[:_MOST_COEFFICIENTS])
    odds = view.positive is not None
    rows = [["Term", "Coefficient", *["Odds ratio"] * odds]]
    names = _term_names(view, top).to_pylist()
    for name, reference, value in zip(names, top["reference"], top["value"].tolist(), strict=True):
        ratio = number(math.exp(value)) if abs(value) < 700 else "-"
        rows.append(
            [
                name + (f" (against {reference})" if reference else ""),
                number(value),
                *[ratio] * odds,
            ]
        )
    if len(intercepts := every.take(~_is_term(every))["value"]) == 1:
        rows.append(["(Intercept)", number(intercepts[0]), *[""] * odds])
    caption = "The final model's, for one unit of each number"
    params = _get_final_params(view, model)
    if odds:
        caption += f", in log odds of {event_in_words(view.manifest)}"
    elif params.get("transform", "none") != "none":
        caption += f", on the {params['transform']} scale"
    caption += f". A penalty shrinks them, so they have no intervals.{top_of(top, terms)}"
    yield card(f"{model}: coefficients", caption, table(rows, range(1, 3)))


def _contributions(view: View, model: str) -> Iterator[Html]:
    rows = view["contributions"].where(model=model)
    if not len(rows):
        return
    names, feature = distinct(rows.table["feature"])
    values, x, categories = rows["value"], rows["x"], rows["x_label"]
    top = np.argsort(-np.bincount(feature, np.abs(values)), kind="stable")[:MOST_FEATURES]
    traces = []
    for place, position in enumerate(top):
        own = np.flatnonzero(feature == position)
        own = own[spaced(len(own), 300)]
        y = place + np.random.default_rng(place).uniform(-0.28, 0.28, len(own))
        known = np.isfinite(x[own])
        shade = np.sort(x[own][known]).searchsorted(x[own][known]) / max(known.sum() - 1, 1)
        scale = {"colorscale": _LOW_TO_HIGH, "cmin": 0, "cmax": 1, "opacity": 0.8}
        for some, colour, marker in ((known, shade, scale), (~known, GREY, {"opacity": 0.8})):
            texts = [label(categories[i] or number(x[i])) for i in own[some]]
            traces.append(
                dots(
                    values[own[some]],
                    y[some],
                    "",
                    colour,
                    6,
                    marker=marker,
                    hovertext=texts,
                    hoverinfo="x+text",
                )
            )
    if view.classes is None:
        quantity = f"predicted {view.summary['target']}"
    else:
        quantity = "probability" if view.positive is not None else "predicted class's probability"
    caption = (
        f"What each feature adds to the {quantity} of {len(rows.distinct('row_index')):,} held-out "
        "rows (Shapley values). Red is a high value, blue a low one, and grey a category or none."
    )
    y_axis = named_axis([names[position].as_py() for position in top.tolist()], downward=True)
    figure = chart(
        traces,
        axis("Contribution", zeroline=True),
        y_axis,
        70 + 24 * max(len(top), 2),
        showlegend=False,
    )
    yield card(f"{model}: contributions", caption, figure)


def _is_term(rows: Frame) -> Bools:
    return to_bools(rows.table["feature"].is_valid())


def _selection(view: View, model: str) -> Iterator[Html]:
    for step, how in (("top", "among the top"), ("penalty", "kept by the penalty")):
        rows = view["selection"].where(model=model, step=step)
        steady = np.count_nonzero(rows["frequency"] == 1)
        if not len(rows) or steady == view.manifest["data"]["features"]:
            continue
        top = rows.largest("frequency", MOST_FEATURES)
        caption = (
            f"{len(rows):,} features were {how} at least once, and {steady:,} in every fold. "
            f"The final model keeps {rows['final'].sum():,}"
        ) + ("." if top["final"].all() else ", but not the grey ones.")
        colours = [view.colour(model) if final else GREY for final in top["final"]]
        x = axis("Share of outer folds", range=[0, 1.02], tickformat=".0%")
        figure = bars(list(top["feature"]), top["frequency"], x, colours)
        yield card(f"{model}: selection frequency", caption, figure)
