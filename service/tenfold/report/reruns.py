"""A report's learning curves and permutation test, as its summary gives them."""

from typing import NamedTuple

import numpy as np

from tenfold.report.frame import Frame
from tenfold.report.reader import ReportReader
from tenfold.report.terms import readable, readable_score
from tenfold.text import counted, number
from tenfold_workers.arrays import Floats


class Curve(NamedTuple):
    rows: Floats
    scores: Floats
    """In the units in which the metric is shown."""


def learning_curves(report: ReportReader) -> dict[str, Curve]:
    """By model."""
    if "learning_curve" not in iter(report):
        return {}
    table, curves = Frame(report.learning_curve), {}
    for model in table.distinct("model"):
        points = table.where(model=model)
        sizes, values = (
            points["n_train"],
            readable_score(report.manifest["metric"], points["value"]),
        )
        each = [points["fraction"] == fraction for fraction in np.unique(points["fraction"])]
        curves[model] = Curve(
            *np.array(
                [(sizes[own].mean(), np.ma.masked_invalid(values[own]).mean()) for own in each]
            ).T
        )
    return curves


def curve_sentences(report: ReportReader, model: str) -> list[str]:
    if (curve := learning_curves(report).get(model)) is None:
        return []
    points = (f"{number(score)} from {rows:,.0f}" for rows, score in zip(*curve, strict=True))
    title = readable(report.manifest["metric"]).title
    return [f"{model}: {title} {', '.join(points)} training rows."]


def permutation_sentences(report: ReportReader, model: str) -> list[str]:
    tests = report.permutation_test.to_pylist() if "permutation_test" in iter(report) else []
    return [
        f"{model}: p = {test['p_value']:.2g}, from {counted(test['count'], 'permutation')} of the "
        "target, each with its own tuning."
        for test in tests
        if test["model"] == model
    ]
