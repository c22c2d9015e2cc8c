"""Prediction intervals for any learner, whose width follows the noise.

A small booster predicts the size of the out-of-fold residuals, from the prediction and the
features. The residuals, divided by that scale, are the conformal scores (Lei et al., 2018, section
5.2).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints, NamedArrays
from tenfold_workers.base import Learner, Model, Postprocessor
from tenfold_workers.cache import LruCache
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.validation import finite, integers, require, within
from tenfold_workers.data.views import Columns, DataView
from tenfold_workers.hashing import digest, meaning, pick_rows
from tenfold_workers.learners.registry import learner_named
from tenfold_workers.postprocessing.intervals import (
    bounded,
    conformal_quantile,
    floor_of,
    residuals_needed,
    restore_floor,
)
from tenfold_workers.postprocessing.spec import OutOfFold, PostprocessorSpec
from tenfold_workers.preprocessing.feature_selection import narrowed

_SCALE_LEARNER = "boost"
_ROUNDS = (5, 10, 20, 40)
_FEWEST_ROWS, _MOST_ROWS = 60, 5000
_MOST_FEATURES = 100
"""With more, the scale depends on the prediction alone."""
_LEAST_GAIN = 2.0
"""In held-out log likelihood, for a scale to be worth more than a constant."""

_fitted = LruCache["ScaledInterval"](most_bytes=2**22)
"""The splits of a long leave-one-out share their residuals."""


@dataclass(frozen=True, eq=False)
class ScaledInterval(Postprocessor):
    name = "interval"
    below: float
    above: float
    """In units of the scale."""
    floor: float
    features: Ints
    levels: Ints
    scale: Model | None
    """Its columns are those features, and then the prediction. None is a scale of 1."""

    def apply(self, prediction: Prediction, x: Floats, encoded: Floats) -> Prediction:
        value, scale = prediction.value, np.ones(len(x))
        if self.scale:
            features = x[:, self.features]
            features[(self.levels > 0) & (features < 0)] = np.nan  # These are unseen labels.
            scale = self.scale.predict(np.column_stack([features, value]))[0, :, 0]
        return bounded(
            prediction, value - self.below * scale, value + self.above * scale, self.floor
        )

    def used_features(self) -> Ints:
        used = self.scale.used_columns() if self.scale else None
        return self.features[:0] if used is None else self.features[used[used < len(self.features)]]

    def export(self) -> NamedArrays:
        own = {name: np.array(value) for name, value in vars(self).items() if name != "scale"}
        scale = self.scale.export() if self.scale else {}
        return own | {f"scale_{name}": array for name, array in scale.items()}

    @classmethod
    def restore(cls, arrays: NamedArrays, learner: Learner[Any], model: Model) -> ScaledInterval:
        below, above = (finite(arrays, name).item() for name in ("below", "above"))
        features = integers(arrays, "features", None)
        levels = integers(arrays, "levels", len(features))
        scale = None
        if own := {
            k.removeprefix("scale_"): v for k, v in arrays.items() if k.startswith("scale_")
        }:
            scale = learner_named(_SCALE_LEARNER).restore(own)
            require(scale.validate(Columns.of(np.append(levels, 0))) == 1, "its scale is no number")
        return cls(below, above, restore_floor(arrays), features, levels, scale)

    def validate(self, levels: Ints, outputs: int) -> None:
        super().validate(levels, outputs)
        suits = (
            within(self.features, 0, len(levels)) and (levels[self.features] == self.levels).all()
        )
        require(suits, "its interval has other features")


@dataclass(frozen=True, eq=False)
class ConformalInterval(PostprocessorSpec):
    title = "the prediction interval"
    level: float
    out_of_fold: OutOfFold
    half: Bools
    """Divides those rows in two, keeping related ones together."""
    features: tuple[int, ...] | None
    """Those that the model may see, if not all."""

    def fit(self, model: Model, dataset: Dataset) -> Postprocessor:
        key = digest(dataset.digest, meaning(self))
        return _fitted.get(key) or _fitted.setdefault(key, self._interval(dataset), 2**16)

    def _interval(self, dataset: Dataset) -> ScaledInterval:
        rows, predicted = self.out_of_fold.view(dataset), self.out_of_fold.outputs[:, 0]
        features = np.array(self.features or range(len(dataset.names)))
        features = features[: 0 if len(features) > _MOST_FEATURES else None]
        levels, residuals = dataset.levels[features], rows.y - predicted
        sizes = np.abs(residuals)
        noise = Dataset.of(
            np.column_stack([narrowed(rows, features).by_row(), predicted]),
            sizes.clip(max=np.quantile(sizes, 0.99)),
            levels=np.append(levels, 0),
        )
        scale, held_out_scale = _fit_scale(noise, self.half)
        scores, one_side = residuals / held_out_scale, (1 + self.level) / 2
        if len(scores) >= 5 * residuals_needed(one_side):
            below, above = (conformal_quantile(side, one_side) for side in (-scores, scores))
        else:
            below = above = conformal_quantile(np.abs(scores), self.level)
        return ScaledInterval(below, above, floor_of(rows.y), features, levels, scale)


def _fit_scale(noise: Dataset, half: Bools) -> tuple[Model | None, Floats]:
    """Also gives each row's scale by a fit to the other half, which chooses the rounds too."""
    constant = None, np.ones(noise.n_rows)
    halves = np.flatnonzero(half), np.flatnonzero(~half)
    if 2 * min(map(len, halves)) < _FEWEST_ROWS or not all(noise.y[own].any() for own in halves):
        return constant
    scales = np.empty((1 + len(_ROUNDS), noise.n_rows))
    for train, test in halves, halves[::-1]:
        scales[0, test] = noise.y[train].mean()
        scales[1:, test] = _boosted(noise, train, _ROUNDS).predict(
            np.ascontiguousarray(noise.x[test])
        )[..., 0]
    losses = (np.log(scales) + noise.y / scales).sum(axis=1)  # as of Laplace's distribution
    best = int(losses.argmin())
    if not losses[best] < losses[0] - _LEAST_GAIN:
        return constant
    return _boosted(noise, np.arange(noise.n_rows), [_ROUNDS[best - 1]]), scales[best]


def _boosted(noise: Dataset, rows: Ints, rounds: Sequence[int]) -> Model:
    rows = rows[pick_rows(len(rows), _MOST_ROWS, "scale")]
    learner = learner_named(_SCALE_LEARNER)
    shape = {"loss": "poisson", "learning_rate": 0.4, "leaves": 3, "bins": 32}
    fewest = max(10, min(len(rows) // 20, 60))
    candidates = [learner.params(rounds=count, min_leaf=fewest, **shape) for count in rounds]
    model = learner.fit(DataView(noise, rows, Columns.of(noise.levels)), candidates, 0, False)
    return model.without_training_rows() or model
