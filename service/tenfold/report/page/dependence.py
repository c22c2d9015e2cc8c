"""How the prediction moves with a feature, or with a pair."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from tenfold.report.frame import Frame
from tenfold.report.headline import event_in_words
from tenfold.report.page.charts import (
    PALETTE,
    Spec,
    axis,
    chart,
    dots,
    faint,
    heat,
    label,
    labels,
    line,
    named_axis,
    spaced,
)
from tenfold.report.page.markup import Html, card
from tenfold.report.page.view import View
from tenfold.tables.cells import from_numpy
from tenfold.text import short_names
from tenfold_workers.arrays import Array, Floats

_MOST_CHARTS, _MOST_LEVELS, _MOST_ROWS = 12, 20, 25


def dependence_cards(view: View) -> Iterator[Html]:
    rows = view["dependence"]
    if view.classes is not None and view.positive is not None:
        rows = rows.where(**{"class": view.classes[view.positive]})
    by_model = {model: rows.where(model=model) for model in view.models}
    curves = {model: rows.where(feature_2=None) for model, rows in by_model.items()}
    features = dict.fromkeys(name for rows in curves.values() for name in rows.distinct("feature"))
    for feature in islice(features, _MOST_CHARTS):
        found = {model: rows.where(feature=feature) for model, rows in curves.items()}
        yield _curves(view, feature, {model: rows for model, rows in found.items() if len(rows)})
    surfaces = (
        _surface(view, model, rows.where(kind="pdp", feature_2=second, feature=first))
        for model, rows in by_model.items()
        for second in filter(None, rows.distinct("feature_2"))
        for first in rows.where(feature_2=second).distinct("feature")
    )
    yield from islice(surfaces, _MOST_CHARTS)


def _quantity(view: View) -> str:
    if view.classes is None:
        return f"Predicted {view.summary['target']}"
    return "Probability" + ("" if view.positive is None else f" of {event_in_words(view.manifest)}")


def _curves(view: View, feature: str, by_model: dict[str, Frame]) -> Html:
    model, rows = next(iter(by_model.items()))
    levels = None
    if rows.table["x"].null_count:
        levels = rows.where(kind="pdp").largest("value", len(rows)).table["x_label"].unique()
        levels = levels.take(from_numpy(spaced(len(levels), _MOST_LEVELS)))

    def points(rows: Frame) -> tuple[Array, Floats]:
        x = rows["x"] if levels is None else rows.codes("x_label", levels)
        shown = slice(None) if levels is None else x >= 0
        return x[shown], rows["value"][shown]

    def trace(rows: Frame, name: object, colour: str) -> Spec:
        x, y = points(rows)
        mode = "lines+markers" if len(x) < 8 else "lines"
        return (
            line(x, y, name, colour, 2.5, mode=mode) if levels is None else dots(y, x, name, colour)
        )

    pdp = rows.where(kind="pdp")
    caption = ""
    if view.classes is not None and view.positive is None:
        classes = pdp.table["class"].unique()
        caption = f"Partial dependence of {model}, by class."
        if len(classes) > len(PALETTE):
            caption += f" The first {len(PALETTE)}."
        titles = short_names([str(name) for name in classes[: len(PALETTE)].to_pylist()], 24)
        traces = [
            trace(pdp.where(**{"class": name}), title, colour)
            for name, title, colour in zip(classes, titles, PALETTE, strict=False)
        ]
    else:
        traces = [trace(rows.where(kind="pdp"), m, view.colour(m)) for m, rows in by_model.items()]
        if levels is None:
            traces = _details(view, model, rows, float(np.mean(pdp["value"]))) + traces
    if levels is None:
        figure = chart(traces, _number_axis(pdp, feature), axis(_quantity(view)), 360)
    else:
        count = len(pdp.distinct("x_label"))
        if count > len(levels):
            caption += f" {len(levels)} of {count} categories, from high to low."
        y = named_axis(levels.to_pylist(), downward=True) | {"showgrid": True}
        figure = chart(
            traces, axis(_quantity(view)), y, max(320, 90 + 18 * len(levels)), showlegend=True
        )
    return card(feature, caption, figure, width="third")


def _details(view: View, model: str, rows: Frame, level: float) -> list[Spec]:
    ice = rows.where(kind="ice")
    ale = rows.where(kind="ale")
    colour = view.colour(model)
    row, x, y = ice["row_index"], ice["x"], ice["value"]
    distinct = np.unique(row)
    chosen = distinct[spaced(len(distinct), _MOST_ROWS)]
    traces = [faint(((x[row == r], y[row == r]) for r in chosen), "ICE") | {"showlegend": False}]
    if len(ale):
        shifted = ale["value"] - ale["value"].mean() + level
        traces.append(line(ale["x"], shifted, "ALE", colour, 1.5, dash="dash", legendrank=2000))
    return traces


def _number_axis(rows: Frame, name: str, suffix: str = "") -> Spec:
    """A date is a number with a label."""
    if rows.table[f"x_label{suffix}"].null_count:
        return axis(name)
    values, first = np.unique(rows[f"x{suffix}"], return_index=True)
    ticks = spaced(len(values), 4)
    dates = [label(text[:10]) for text in rows[f"x_label{suffix}"][first[ticks]]]
    return axis(name, tickvals=values[ticks], ticktext=dates)


def _side(rows: Frame, suffix: str) -> tuple[Array, Array, Spec]:
    """A surface's coordinates on one side, each row's position there or -1, and the axis."""
    name = rows.distinct(f"feature{suffix}")[0]
    if rows.table[f"x{suffix}"].null_count:
        levels = rows.table[f"x_label{suffix}"].unique()[:_MOST_LEVELS]
        codes = rows.codes(f"x_label{suffix}", levels)
        return np.arange(len(levels)), codes, named_axis(levels.to_pylist(), name)
    values = np.unique(rows[f"x{suffix}"])
    values = values[spaced(len(values), 50)]
    return values, rows.codes(f"x{suffix}", from_numpy(values)), _number_axis(rows, name, suffix)


def _surface(view: View, model: str, rows: Frame) -> Html:
    (x, column, x_axis), (y, row, y_axis) = _side(rows, ""), _side(rows, "_2")
    several = view.classes is not None and view.positive is None
    layer = rows.codes("class", view.classes) if several else np.zeros(len(rows), np.int64)
    shown = (column >= 0) & (row >= 0)
    z = np.full((layer.max() + 1, len(y), len(x)), np.nan)
    z[layer[shown], row[shown], column[shown]] = rows["value"][shown]
    # Nothing lies between two categories.
    ordered = not (rows.table["x"].null_count or rows.table["x_2"].null_count)
    if view.classes is not None and several:
        winners = np.nan_to_num(z, nan=-1).argmax(axis=0)
        names = view.classes.to_pylist()
        seen, place = np.unique(winners, return_inverse=True)
        colours = [PALETTE[i % len(PALETTE)] for i in range(len(seen))]
        steps = [[(i + end) / len(seen), c] for i, c in enumerate(colours) for end in (0, 1)]
        ticks = {
            "tickvals": list(range(len(seen))),
            "ticktext": labels([str(names[k]) for k in seen], 14),
        }
        trace = heat(place.astype(float), x=x, y=y, colorscale=steps, opacity=0.7, hoverinfo="x+y")
        trace |= {"zmin": -0.5, "zmax": len(seen) - 0.5, "colorbar": trace["colorbar"] | ticks}
        traces = [trace]
        caption = "The likeliest class." + " Its edges are the decision boundary." * ordered
    else:
        traces = [heat(z[0], x=x, y=y, hoverinfo="x+y+z")]
        caption = f"{_quantity(view)}."
        level = view.threshold(model)
        crosses = min(z[0].shape) > 1 and z[0].min() < level < z[0].max()
        if view.classes is not None and ordered and crosses:
            contours = {"start": level, "end": level, "size": 1, "coloring": "none"}
            boundary = {"type": "contour", "x": x, "y": y, "z": z[0], "contours": contours}
            traces.append(boundary | {"line": {"color": "black", "width": 2}, "hoverinfo": "skip"})
            caption += " The line is the decision boundary."
    title = f"{model}: {rows.distinct('feature')[0]} and {rows.distinct('feature_2')[0]}"
    return card(title, caption, chart(traces, x_axis, y_axis, showlegend=False), width="third")
