"""What each model's grid looked like to the final search."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.report.ensembles import blend_sentences
from tenfold.report.frame import Frame
from tenfold.report.page.charts import (
    GREY,
    PALETTE,
    Spec,
    axis,
    chart,
    faint,
    heat,
    label,
    line,
    log_axis,
    named_axis,
    spaced,
    star,
)
from tenfold.report.page.markup import Html, bullets, card, table
from tenfold.report.page.view import View
from tenfold.report.summary import stability
from tenfold.report.terms import readable_score
from tenfold.text import capital, listing, setting, settings
from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.metrics.registry import METRICS


@dataclass(frozen=True, eq=False)
class _Axis:
    name: str
    values: list[Any]
    """Sorted, if they are numbers."""
    codes: Ints
    """Each candidate's position among them."""
    numeric: bool

    def shown(self, winner: int, most: int) -> Ints:
        """Not too many positions, the winner's among them."""
        return np.union1d(spaced(len(self.values), most), self.codes[winner])


def tuning_cards(view: View) -> Iterator[Html]:
    models = [model for model in view.summary["models"][:30] if model.get("params")]
    rows = [
        [
            m["model"],
            settings(m["params"]),
            capital(stability(m)) or "Fixed",
            _tried(view, m["model"]),
        ]
        for m in models
    ]
    if rows:
        caption = "The final model's parameters, and how often an outer fold chose the same."
        header = ["Model", "Parameters", "Stability", "Grid"]
        yield card("The winners", caption, table([header, *rows]), width="whole")
    if sentences := blend_sentences(view.summary):
        caption = (
            "A weighted average, chosen afresh in each outer fold. These are the final weights."
        )
        yield card("The ensemble", caption, bullets(sentences), width="whole")
    for model in view.models:
        searches = view["tuning"].where(model=model)
        final = searches.where(fold=None)
        grid = view["candidates"].where(model=model)["params_json"][final["candidate"]]
        if axes := _axes([json.loads(params) for params in grid]):
            yield from _grid_cards(view, model, axes, final, searches)


def _tried(view: View, model: str) -> str:
    grid = [json.loads(params) for params in view["candidates"].where(model=model)["params_json"]]
    described = []
    for each in _axes(grid):
        values = [setting(value) for value in each.values if value is not None]
        if each.numeric and len(values) > 6:
            described.append(
                f"{each.name}: {len(values):,} values from {values[0]} to {values[-1]}"
            )
        else:
            described.append(f"{each.name}: {listing(values, 6)}")
    return "; ".join(described) or "-"


def _axes(grid: list[dict[str, Any]]) -> list[_Axis]:
    """Those that vary, numbers first and the longest first."""
    axes = []
    for name in dict.fromkeys(name for params in grid for name in params):
        texts = [json.dumps(params.get(name)) for params in grid]
        distinct = {text: json.loads(text) for text in dict.fromkeys(texts)}
        if numeric := all(type(value) in (int, float) for value in distinct.values()):
            distinct = dict(sorted(distinct.items(), key=lambda item: item[1]))
        places = {text: place for place, text in enumerate(distinct)}
        if len(distinct) > 1:
            codes = np.array([places[text] for text in texts])
            axes.append(_Axis(name, list(distinct.values()), codes, numeric))
    return sorted(axes, key=lambda axis: (not axis.numeric, -len(axis.values)))


def _grid_cards(
    view: View, model: str, axes: list[_Axis], final: Frame, searches: Frame
) -> Iterator[Html]:
    first = axes[0]
    metric = view.manifest["metric"]
    means = readable_score(metric, final["mean"])
    winner = int(np.argmax(final["selected"]))
    columns = first.shown(winner, 300)
    x, x_axis = _scale(first, columns)
    mark = star(x[np.searchsorted(columns, first.codes[winner])], means[winner])
    within, caption = _one_se_band(view, final, x), "Inner scores on all rows."
    if others := [axis.name for axis in axes[2:]]:
        caption += f" Each point has the best {listing(others)}."
    if len(axes) == 1:
        order = np.argsort(first.codes)[columns]
        mean, se = means[order], final["se"][order]
        low, high = (readable_score(metric, final["mean"][order] + side) for side in (-se, se))
        folds = readable_score(metric, searches["mean"]).reshape(-1, len(final))[:-1][:10, order]
        colour = view.colour(model)
        known = np.isfinite(mean + se)
        outline = (
            np.r_[x[known], x[known][::-1]],
            np.r_[high[known], low[known][::-1]],
        )
        band = line(*outline, "one standard error", colour, 0, fill="toself", hoverinfo="skip")
        traces = [
            faint(((x, fold) for fold in folds), "outer folds"),
            band | {"fillcolor": f"{colour}26"},
            _curve(x, mean, "all rows", colour),
        ]
        figure = chart([*within, *traces, mark], x_axis, axis(view.metric), 360)
        yield card(f"{model}: {first.name}", "Inner scores, on all rows and by fold.", figure)
        return
    second = axes[1]
    title = f"{model}: {first.name} and {axes[1].name}"
    if len(second.values) <= 6:
        rows = np.arange(len(second.values))
        curves = zip(_best(view, axes, means, rows, columns), second.values, PALETTE, strict=False)
        traces = [_curve(x, y, f"{second.name} {setting(v)}", colour) for y, v, colour in curves]
        yield card(title, caption, chart([*within, *traces, mark], x_axis, axis(view.metric), 360))
    if len(second.values) > 2:
        yield card(title, f"{caption} Darker is better.", _heat_map(view, axes, means, winner))


def _one_se_band(view: View, final: Frame, x: Floats) -> list[Spec]:
    """The scores that the rule takes to be as good as the best."""
    if view.manifest["plan"].get("tuning", {}).get("rule") != "one_se":
        return []
    metric = METRICS[view.manifest["metric"]]
    losses = metric.as_loss(final["mean"])
    best = np.nanargmin(losses)
    ends = metric.as_loss(losses[best] + np.array([0, final["se"][best]]))
    y = readable_score(metric.name, ends).repeat(2)
    band = line(
        x[[0, -1, -1, 0]], y, "within one standard error of the best", GREY, 0, fill="toself"
    )
    return [band | {"fillcolor": f"{GREY}40", "hoverinfo": "skip"}]


def _scale(first: _Axis, columns: Ints) -> tuple[Floats, Spec]:
    values = [first.values[column] for column in columns]
    if not first.numeric:
        return np.arange(len(values), dtype=float), named_axis(map(setting, values), first.name)
    x = np.array(values, float)
    wide = x[0] > 0 and x[-1] >= 20 * x[0] and np.median(x) < x[-1] / 3
    ticks = {"tickvals": x, "ticktext": [setting(v) for v in values]} if len(x) <= 8 else {}
    return x, (log_axis(first.name, x[0], x[-1]) if wide else axis(first.name)) | ticks


def _curve(x: Floats, y: Floats, name: str, colour: str) -> Spec:
    return line(x, y, name, colour, mode="lines+markers" if len(x) <= 25 else "lines")


def _best(view: View, axes: list[_Axis], means: Floats, rows: Ints, columns: Ints) -> Floats:
    """Over the axes after the first two."""
    x, y = axes[0].codes, axes[1].codes
    shown = np.isin(x, columns) & np.isin(y, rows)
    cells = np.searchsorted(rows, y[shown]), np.searchsorted(columns, x[shown])
    best = np.full((len(rows), len(columns)), np.nan)
    with np.errstate(invalid="ignore"):
        (np.fmax if view.manifest["higher_is_better"] else np.fmin).at(best, cells, means[shown])
    return best


def _heat_map(view: View, axes: list[_Axis], means: Floats, winner: int) -> Html:
    shown = [axis.shown(winner, 25) for axis in axes[:2]]
    names = [[setting(a.values[i]) for i in some] for a, some in zip(axes, shown, strict=False)]
    place = (np.searchsorted(s, a.codes[winner]) for a, s in zip(axes, shown, strict=False))
    cells = heat(
        _best(view, axes, means, shown[1], shown[0]),
        reversescale=not view.manifest["higher_is_better"],
        text=[[label(f"{x}, {y}") for x in names[0]] for y in names[1]],
        hoverinfo="text+z",
        xgap=1,
        ygap=1,
    )
    x, y = (named_axis(ticks, axis.name) for ticks, axis in zip(names, axes, strict=False))
    return chart([cells, star(*map(float, place)) | {"hoverinfo": "skip"}], x, y, showlegend=False)
