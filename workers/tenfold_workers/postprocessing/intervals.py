"""Prediction intervals for regression, by split conformal prediction (Lei et al., 2018)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold_workers.arrays import Floats, NamedArrays
from tenfold_workers.base import Learner, Model, Postprocessor
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.validation import checked, require
from tenfold_workers.postprocessing.spec import PostprocessorSpec


@dataclass(frozen=True)
class PredictionInterval(Postprocessor):
    """The same margin around every prediction, as release 0.1.0 saved it."""

    name = "band"
    margin: float

    def apply(self, prediction: Prediction, x: Floats, encoded: Floats) -> Prediction:
        lower, upper = prediction.value - self.margin, prediction.value + self.margin
        return replace(prediction, lower=lower, upper=upper)

    def export(self) -> NamedArrays:
        return {"margin": np.array(self.margin)}


@dataclass(frozen=True, eq=False)
class OutOfBagInterval(PostprocessorSpec):
    """The model's own, which needs no further fits."""

    title = "the prediction interval"
    level: float

    def fit(self, model: Model, dataset: Dataset) -> Postprocessor:
        return model.out_of_bag().prediction_interval(self.level)


def restore_interval(arrays: NamedArrays, learner: Learner[Any], model: Model) -> Postprocessor:
    margin = checked(arrays, "margin", np.float64)
    require(not np.isnan(margin), "margin is not a number")
    if len(arrays) > 1:
        return learner.restore_interval(arrays, model)
    return PredictionInterval(float(margin))


def bounded(prediction: Prediction, lower: Floats, upper: Floats, floor: float) -> Prediction:
    """The interval holds the prediction, or the floor where the prediction is below that."""
    centre = np.maximum(prediction.value, floor)
    upper = np.maximum(upper + (centre - prediction.value), centre)
    return replace(prediction, lower=lower.clip(floor, centre), upper=upper)


def floor_of(y: Floats) -> float:
    """A target that was never negative, such as a price, is taken not to be able to be."""
    return 0.0 if y.min() >= 0 else -math.inf


def restore_floor(arrays: NamedArrays) -> float:
    floor = checked(arrays, "floor", np.float64).item() if "floor" in arrays else -math.inf
    require(floor <= 0, "floor is out of range")
    return floor


def residuals_needed(level: float) -> int:
    """With fewer, even the largest residual would cover less than this share of new rows."""
    return math.ceil(level / (1 - level) - 1e-9)


def conformal_quantile(residuals: Floats, level: float) -> float:
    """The smallest margin that would also cover one more row like these."""
    if len(residuals) < residuals_needed(level):
        raise ValueError(f"{len(residuals):,} residuals are too few for a level of {level}")
    return float(np.sort(residuals)[math.ceil((len(residuals) + 1) * level - 1e-9) - 1])
