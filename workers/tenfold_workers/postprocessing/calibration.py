"""Calibrated probabilities, like those of `CalibratedClassifierCV(ensemble=False)`.

Each class is calibrated against the rest, and of two classes only the second. Shares of votes are
not turned into log odds, where those of 0 and 1 would flatten a sigmoid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from tenfold_workers.arrays import EPSILON, Bools, Floats, Ints, NamedArrays, most_probable
from tenfold_workers.base import Learner, Model, Postprocessor, fitting_weights
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.validation import checked, finite, require
from tenfold_workers.data.views import DataView
from tenfold_workers.metrics.calibration import log_odds, logistic_fit, sigmoid
from tenfold_workers.metrics.ties import without_tie_breaks
from tenfold_workers.onnx_graph import Tensor, side_by_side
from tenfold_workers.postprocessing.pooling import pool_scores

CalibrationMethod = Literal["sigmoid", "isotonic"]
Scale = Literal["probability", "log odds", "decision"]

_NO_SCORE = -1e29
"""A decision value below this is for a class that the training set lacked."""


@dataclass(frozen=True, eq=False)
class Calibration(Postprocessor):
    name = "calibration"
    changes_outputs = True
    method: CalibrationMethod
    scale: Scale
    curves: Sequence[Floats]
    """By class: (2, 1) for a sigmoid's intercept and slope, or (2, knots) for x and y."""

    @classmethod
    def fit(
        cls, method: CalibrationMethod, scale: Scale, outputs: Floats, rows: DataView
    ) -> Calibration:
        """From out-of-fold (rows, classes): decision values, or else probabilities."""
        scores, weights = _on_scale(outputs, scale), fitting_weights(rows)
        fit_curve = _fit_sigmoid if method == "sigmoid" else _fit_isotonic
        curves = []
        for k in range(rows.n_classes == 2, rows.n_classes):
            known = (scores[:, k] > _NO_SCORE) & (weights > 0)
            if not known.any():
                curves.append(np.array([[-700.0 if method == "sigmoid" else 0.0], [0.0]]))
                continue
            curves.append(fit_curve(scores[known, k], rows.y[known] == k, weights[known]))
        return cls(method, scale, curves)

    @property
    def takes_decision(self) -> bool:
        return self.scale == "decision"

    def transform(self, outputs: Floats) -> Floats:
        scores = np.moveaxis(_on_scale(outputs, self.scale), -1, 0)[-len(self.curves) :]
        each = [
            sigmoid(a + b * own) if self.method == "sigmoid" else np.interp(own, a, b)
            for own, (a, b) in zip(scores, self.curves, strict=True)
        ]
        if len(each) == 1:
            return np.stack([1 - each[0], each[0]], axis=-1)
        probabilities = np.stack(each, axis=-1).clip(1e-300)
        return np.asarray(probabilities / probabilities.sum(axis=-1, keepdims=True))

    def to_onnx(self, outputs: Tensor) -> Tensor:
        if self.scale == "log odds":
            clipped = outputs.clip(EPSILON, 1 - EPSILON)
            outputs = clipped.op("Log") - (1.0 - clipped).op("Log")
        each = []
        for k, (a, b) in enumerate(self.curves, start=len(self.curves) == 1):
            own = outputs.columns([k])
            sigmoid_curve = self.method == "sigmoid"
            each.append((own * b + a).sigmoid() if sigmoid_curve else _onnx_interpolate(own, a, b))
        if len(each) == 1:
            return each[0].with_complement()
        probabilities = side_by_side(each).op("Max", 1e-300)
        return probabilities / probabilities.sum()

    def apply(self, prediction: Prediction, x: Floats, encoded: Floats) -> Prediction:
        probabilities = self.transform(prediction.outputs)
        return Prediction(most_probable(probabilities), probabilities)

    def export(self) -> NamedArrays:
        curves = {f"curve_{k}": curve for k, curve in enumerate(self.curves)}
        return {"method": np.array(self.method), "scale": np.array(self.scale)} | curves

    @classmethod
    def restore(cls, arrays: NamedArrays, learner: Learner[Any], model: Model) -> Calibration:
        method, scale = (checked(arrays, name, str).item() for name in ("method", "scale"))
        require(
            method in get_args(CalibrationMethod) and scale in get_args(Scale),
            "its calibration is unknown",
        )
        knots = 1 if method == "sigmoid" else None
        curves = [finite(arrays, f"curve_{k}", 2, knots) for k in range(len(arrays) - 2)]
        require(all(curve.size for curve in curves), "a calibration curve is empty")
        return cls(method, scale, curves)

    def validate(self, levels: Ints, outputs: int) -> None:
        suits = outputs > 1 and len(self.curves) == (1 if outputs == 2 else outputs)
        require(suits, "its calibration is for other classes")


def _on_scale(outputs: Floats, scale: Scale) -> Floats:
    if scale == "probability":
        return without_tie_breaks(outputs)
    return log_odds(outputs, surest=EPSILON) if scale == "log odds" else outputs


def _onnx_interpolate(values: Tensor, x: Floats, y: Floats) -> Tensor:
    """The first height, plus as much of each rise as the value has passed."""
    passed = ((values - x) / np.append(np.diff(x), 1)).clip(0, 1)
    rises: Floats = np.append(np.diff(y), 0)[:, None]
    return passed @ rises + float(y[0])


def _fit_sigmoid(scores: Floats, event: Bools, weights: Floats) -> Floats:
    """With Platt's (1999) softened targets, which keep the slope finite."""
    events, others = weights[event].sum(), weights[~event].sum()
    targets = np.where(event, (events + 1) / (events + 2), 1 / (others + 2))
    centre, spread = scores.mean(), scores.std()
    terms = np.array([np.ones(len(scores)), (scores - centre) / (spread or 1)])
    a, b = logistic_fit(terms, targets, weights, 0.0)
    if np.isnan(b) or np.ptp(scores) == 0:
        return np.array([log_odds(np.average(targets, weights=weights, keepdims=True)), [0.0]])
    return np.array([[a - b * centre / spread], [b / spread]])


def _fit_isotonic(scores: Floats, event: Bools, weights: Floats) -> Floats:
    from scipy.optimize import isotonic_regression

    distinct, place = pool_scores(scores)
    totals = np.bincount(place, weights)
    found = isotonic_regression(np.bincount(place, weights * event) / totals, weights=totals)
    knots = np.union1d(found.blocks[:-1], found.blocks[1:] - 1)
    return np.array([distinct[knots], found.x[knots].clip(0, 1)])
