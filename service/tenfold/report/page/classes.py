"""How well the classes are told apart, and whether the probabilities can be acted on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.report.frame import Frame
from tenfold.report.headline import event_in_words
from tenfold.report.page.charts import (
    GREY,
    INK,
    PALETTE,
    Spec,
    axis,
    chart,
    guide,
    heat,
    line,
    named_axis,
)
from tenfold.report.page.markup import Html, card, table
from tenfold.report.page.view import View
from tenfold.report.schemas import decision_column
from tenfold.tables.cells import from_numpy
from tenfold.text import number, short_names
from tenfold_workers.arrays import Bools, Floats, Ints

_CURVE_ROWS, _MOST_CLASSES = 50_000, 30
_UNIT = {"range": [-0.02, 1.02]}


def class_cards(view: View) -> Iterator[Html]:
    assert view.classes is not None
    yield _roc_card(view, view.classes.to_pylist())
    yield _calibration_card(view)
    yield _decision_curve(view)
    rows = "Held-out predictions"
    tested = view["confusion"].where(model=view.models[0])["count"].sum()
    if tested > view.manifest["data"]["rows"]:
        rows = f"{tested:,} held-out predictions, as a row counts once in each repeat that tests it"
    yield confusion_card(view, "confusion", view.models[0], rows)
    yield _by_class(view, view.classes)


def _counts(cells: Frame, classes: pa.Array) -> tuple[Ints, Ints]:
    """The confusion matrix, and the classes that there is room to show."""
    counts = np.zeros((len(classes), len(classes)), np.int64)
    counts[cells.codes("truth", classes), cells.codes("prediction", classes)] = cells["count"]
    return counts, np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])


def _by_class(view: View, classes: pa.Array) -> Html:
    counts, shown = _counts(view["confusion"].where(model=view.models[0]), classes)
    rows = [["Class", "Predictions", "Recall", "Precision"]]
    for k in shown.tolist():
        totals = counts[k].sum(), counts[:, k].sum()
        shares = (number(counts[k, k] / total if total else None) for total in totals)
        rows.append([str(classes[k].as_py()), f"{totals[0]:,}", *shares])
    caption = (
        "Recall is the share of a class that is found. Precision is the share of the rows called "
        "so that are. Both are unweighted."
    )
    return card(f"{view.models[0]}: by class", caption, table(rows, range(1, 4)))


def _roc_card(view: View, names: list[Any]) -> Html:
    assert view.classes is not None
    positive = view.positive
    columns = [entry["column"] for entry in view.manifest["classes"]]
    weights = view.manifest["carried"].get(view.manifest["plan"]["data"].get("weights"))
    wanted = columns if positive is None else [columns[positive]]
    # Reading passes over the decision columns of a report that has none.
    wanted = ["truth", *wanted, *map(decision_column, wanted), *filter(None, [weights])]
    samples, remark = view.samples(wanted, _CURVE_ROWS)
    chosen = samples[view.models[0]]
    truth = chosen.codes("truth", view.classes)
    weight = chosen[weights] if weights else np.ones(len(truth))
    if positive is None:
        largest = np.sort(np.argsort(-np.bincount(truth), kind="stable")[: len(PALETTE)])
        titles = short_names([str(names[k]) for k in largest], 24)
        rocs = [
            _roc(truth == k, _ranks(chosen, columns[k]), weight, title, colour)
            for k, title, colour in zip(largest, titles, PALETTE, strict=False)
        ]
        some = "each class" if len(largest) == len(names) else f"the {len(largest)} largest classes"
        subject = f"{view.models[0]}, for {some} against the rest"
    else:
        subject = f"For {event_in_words(view.manifest)}"
        ranks = {m: _ranks(rows, columns[positive]) for m, rows in samples.items()}
        rocs = [_roc(truth == positive, ranks[m], weight, m, view.colour(m)) for m in samples]
    x, y = axis("1 - specificity", **_UNIT), axis("Sensitivity", **_UNIT)
    figure = chart([guide([0, 1], [0, 1]), *rocs], x, y, 380)
    return card("ROC curves", f"{subject}. The top left is best.{remark}", figure, width="third")


def _calibration_card(view: View) -> Html:
    def points(rows: Frame, name: str, colour: str) -> Spec:
        sizes = [f"{count:,} predictions" for count in rows["count"]]
        return line(
            rows["predicted"], rows["observed"], name, colour, mode="lines+markers", hovertext=sizes
        )

    if not len(bins := view["calibration"]):
        return Html()
    if view.positive is None:
        own = bins.where(model=view.models[0])
        classes = own.table["class"].unique()[: len(PALETTE)]
        titles = short_names([str(name) for name in classes.to_pylist()], 24)
        curves = [
            points(own.where(**{"class": name}), title, colour)
            for name, title, colour in zip(classes, titles, PALETTE, strict=False)
        ]
        caption = f"On the line, {view.models[0]}'s probability of a class means what it says."
    else:
        curves = [
            points(bins.where(model=model), model, view.colour(model)) for model in view.models
        ]
        caption = (
            f"On the line, a probability of {event_in_words(view.manifest)} means what it says."
        )
        [scores] = (m["scores"] for m in view.summary["models"] if m["model"] == view.models[0])
        slope, intercept = (
            scores[f"calibration_{part}"]["estimate"] for part in ("slope", "intercept")
        )
        if slope is not None:
            caption += (
                f" {view.models[0]} has a slope of {slope:.2f} and an intercept of "
                f"{number(intercept, 2)}."
            )
    top = max(np.max([curve["x"], curve["y"]], initial=0.05) for curve in curves)
    x, y = (
        axis(title, range=[-0.02 * top, 1.05 * top])
        for title in ("Predicted probability", "Observed share")
    )
    return card(
        "Calibration", caption, chart([guide([0, 1], [0, 1]), *curves], x, y, 380), width="third"
    )


def _decision_curve(view: View) -> Html:
    curves = {model: view["decision_curve"].where(model=model) for model in view.models}
    if not len(first := curves[view.models[0]]):
        return Html()
    thresholds, top = (
        first["threshold"],
        max(first["treat_all"][0], first["net_benefit"].max(), 0.01),
    )
    traces = [
        line(thresholds, first["treat_all"], "treat all", GREY, 1.5, dash="dash"),
        line([0, 1], [0, 0], "treat none", INK, 1),
        *(
            line(thresholds, rows["net_benefit"], model, view.colour(model))
            for model, rows in curves.items()
        ),
    ]
    x, y = (
        axis("Threshold probability", range=[0, 1]),
        axis("Net benefit", range=[-0.15 * top, 1.1 * top]),
    )
    caption = (
        "Net benefit counts true positives, less false ones at the exchange rate that a threshold "
        "implies. A model is worth using where it is above both other lines."
    )
    return card("Decision curve", caption, chart(traces, x, y, 380), width="third")


def confusion_card(view: View, name: str, model: str, rows: str) -> Html:
    cells = view[name].where(model=model)
    classes = view.classes
    if classes is None or not len(cells):
        return Html()
    counts, shown = _counts(cells, classes)
    totals = counts.sum(axis=1)
    counts = counts[np.ix_(shown, shown)]
    names = classes.take(from_numpy(shown)).to_pylist()
    trace = heat(
        counts / np.maximum(totals[shown, None], 1),
        text=[[f"{count:,}" for count in row] for row in counts.tolist()],
        texttemplate="%{text}" if len(shown) <= 12 else "",
        hovertemplate="%{y} predicted as %{x}: %{text} (%{z:.1%})<extra></extra>",
        showscale=False,
        zmin=0,
        zmax=1,
        xgap=2,
        ygap=2,
    )
    caption = f"{rows}, shaded by their share of the true class."
    if len(shown) < len(classes):
        caption += f" The {len(shown)} largest classes are shown."
    x, y = (
        named_axis(names, "Predicted", most=20),
        named_axis(names, "True", downward=True, most=20),
    )
    longest = max(map(len, x["ticktext"]))
    upright = longest * len(names) > 30
    x["tickangle"] = -90 if upright else 0
    figure = chart([trace], x, y, max(320, 80 + 15 * len(shown)) + 7 * min(longest, 22) * upright)
    return card(f"{model}: confusion matrix", caption, figure)


def _ranks(rows: Frame, column: str) -> Floats:
    """A model's decision values, if it has them in place of probabilities."""
    name = decision_column(column)
    decided = name in rows.table.column_names and not rows.table[name].null_count
    return rows[name if decided else column]


def _roc(actual: Bools, probability: Floats, weight: Floats, name: object, colour: str) -> Spec:
    step = np.unique(-probability, return_inverse=True)[1]
    totals = np.array([np.bincount(step + 1, weight * side) for side in (~actual, actual)])
    with np.errstate(invalid="ignore"):
        rates = totals.cumsum(axis=1) / totals.sum(axis=1, keepdims=True)
    if rates.shape[1] > 300:
        rates = rates[
            :,
            np.searchsorted(rates.sum(axis=0), np.linspace(0, 2 - 1e-9, 300)).clip(
                max=rates.shape[1] - 1
            ),
        ]
    return line(rates[0], rates[1], name, colour)
