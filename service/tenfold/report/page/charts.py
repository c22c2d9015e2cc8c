"""Plotly figures, written as JSON beside the element that the page's script draws them in."""

import json
import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from tenfold.report.page.markup import Html, join, tag
from tenfold.text import short_names, shortened
from tenfold_workers.arrays import Array, Floats, Ints

type Spec = dict[str, Any]

PALETTE = (
    *("#2563c9", "#e0761f", "#1a9374", "#c2418c", "#7a5bc7"),
    *("#a8860b", "#2aa5c4", "#cf4439", "#6b8e23", "#8c5a44"),
)
_NARROW = 16
"""Characters in a label, on a phone."""
INK, GREY = "#1f2937", "#98a1b0"
BLUES = [[0, "#f3f7fd"], [0.5, "#9dbdec"], [1, "#2a63bd"]]


def chart(traces: Sequence[Spec], x: Spec, y: Spec, height: int = 320, **layout: Any) -> Html:
    figure = {"data": traces, "layout": {"xaxis": x, "yaxis": y, **layout}}
    text = json.dumps(figure, default=_plain, separators=(",", ":")).replace("<", "\\u003c")
    place = tag("div", class_="chart", style=f"height:{height}px")
    return join([place, tag("script", Html(text), type="application/json")])


def label(text: object, most: int = 32) -> str:
    """Plotly reads tags and entities in its labels, and `%{...}` in some."""
    return escape(shortened(str(text), most), quote=False).replace("%{", "&#37;{")


def labels(names: Sequence[str], most: int = 32) -> list[str]:
    return [label(name, 2 * most) for name in short_names(names, most)]


def axis(title: str = "", **settings: Any) -> Spec:
    return {"title": {"text": label(title, 60)}, **settings}


def named_axis(
    names: Iterable[object], title: str = "", downward: bool = False, most: int = 32
) -> Spec:
    """Positions 0, 1, ... with names, which Plotly then cannot merge or read as numbers."""
    full = [str(name) for name in names]
    texts, narrow = (labels(full, most) for most in (most, min(most, _NARROW)))
    ends = [-0.5, len(texts) - 0.5][:: -1 if downward else 1]
    ticks = {"tickvals": list(range(len(texts))), "ticktext": texts, "narrow_ticktext": narrow}
    return axis(title, range=ends, showgrid=False, **ticks)


def log_axis(title: str, low: float, high: float, **settings: Any) -> Spec:
    """With whole figures at its ticks, where Plotly would write 1 2 5 10 2 5."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1,) if high > 100 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
    ticks = [step * 10.0**power for power in powers[:: 1 + len(powers) // 10] for step in steps]
    return axis(title, type="log", tickvals=ticks, ticktext=[f"{t:g}" for t in ticks], **settings)


def line(x: Any, y: Any, name: object, colour: str, width: float = 2, **more: Any) -> Spec:
    style = {"color": colour, "width": width, "dash": more.pop("dash", "solid")}
    return {"x": x, "y": y, "name": label(name, 40), "mode": "lines", "line": style} | more


def dots(x: Any, y: Any, name: object, colour: Any, size: float = 8, **more: Any) -> Spec:
    marker = {"color": colour, "size": size} | more.pop("marker", {})
    return {"x": x, "y": y, "name": label(name), "mode": "markers", "marker": marker} | more


def faint(curves: Iterable[tuple[Array, Array]], name: str, colour: str = GREY) -> Spec:
    """Many lines as one trace, in the background."""
    pieces = [np.column_stack([curve, [np.nan] * 2]) for curve in curves]
    x, y = np.concatenate([np.zeros((2, 0)), *pieces], axis=1)
    return line(x, y, name, colour, 1, opacity=0.4, hoverinfo="skip")


def guide(x: Any, y: Any) -> Spec:
    return line(x, y, "", INK, 1, dash="dot", showlegend=False, hoverinfo="skip")


def star(x: float, y: float) -> Spec:
    marker = {"symbol": "star", "line": {"color": INK, "width": 1}}
    return dots([x], [y], "winner", "#ffd23f", 16, marker=marker, cliponaxis=False)


def heat(z: Floats, **more: Any) -> Spec:
    bar = {"thickness": 10, "outlinewidth": 0}
    return {"type": "heatmap", "z": z, "colorscale": BLUES, "colorbar": bar} | more


def whiskers(value: Floats, low: Floats, high: Floats, colour: str = INK) -> Spec:
    """Plotly would draw a missing interval as one of no width."""
    known = np.isfinite(low + high)
    ends = {"array": high - value, "arrayminus": value - low, "visible": bool(known.any())}
    return ends | {
        "type": "data",
        "symmetric": False,
        "color": colour,
        "thickness": 1.3,
        "width": 3 if known.all() else 0,
    }


def bars(names: Sequence[str], values: Floats, x: Spec, colour: Any, **more: Any) -> Html:
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "y": list(range(len(names))),
        "hovertext": [label(name, 120) for name in names],
        "hoverinfo": "x+text",
        "marker": {"color": colour, "opacity": 0.8},
    }
    y = named_axis(names, downward=True)
    return chart([trace | more], x | {"zeroline": True}, y, 70 + 24 * max(len(names), 2))


def intervals(
    names: Sequence[str], value: Floats, low: Floats, high: Floats, x: Spec, colour: str
) -> Html:
    """A dot and its whiskers for each name."""
    error = whiskers(value, low, high, colour)
    trace = dots(value, np.arange(len(names)), "", colour, 9, error_x=error, hoverinfo="x")
    y = named_axis(names, downward=True) | {"showgrid": True}
    return chart([trace], x, y, 80 + 26 * max(len(names), 2), showlegend=False)


def spaced(count: int, most: int) -> Ints:
    """Evenly spaced positions, the ends among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _plain(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind == "f":
        return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    return array.tolist()
