"""Fitting to the logarithm of the target, and predicting in its own units.

The exponential of a mean logarithm is below the mean. A smearing factor (Duan, 1983) makes up the
difference. It comes from held-out rows, as most learners' training residuals are too small.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from tenfold_workers.arrays import Floats, NamedArrays
from tenfold_workers.base import Learner, Model, Postprocessor
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.validation import finite, positive
from tenfold_workers.data.views import DataView
from tenfold_workers.onnx_graph import Tensor

Transform = Literal["none", "log", "log1p"]

_SHIFTS = {"log": 0.0, "log1p": 1.0}
_HEADROOM = math.log(2)
"""No prediction is over twice the largest training target: a linear model's would be unbounded."""


def check_transform(transform: Transform, dataset: Dataset) -> None:
    if transform == "none":
        return
    if dataset.classes:
        raise ValueError("transform is for a target of numbers, and this one has classes")
    if (least := dataset.y.min()) < 0:
        raise ValueError(f"transform {transform!r} cannot take the target's negative values")
    if least == 0 and transform == "log":
        raise ValueError('transform "log" cannot take the zeros in the target: use "log1p"')


def transformed(dataset: Dataset, transform: Transform) -> Dataset:
    if transform == "none":
        return dataset
    return dataset.with_target(replace(dataset.target, y=np.log(dataset.y + _SHIFTS[transform])))


@dataclass(frozen=True)
class BackTransform(Postprocessor):
    name = "back_transform"
    changes_outputs = True
    shift: float
    ceiling: float
    """On the log scale."""
    smearing: float

    @classmethod
    def of(cls, transform: Transform, train: DataView, smearing: float) -> BackTransform:
        return cls(_SHIFTS[transform], float(train.y.max()) + _HEADROOM, smearing)

    def transform(self, outputs: Floats) -> Floats:
        return self._unshifted(self.smearing * self._exponential(outputs))

    def to_onnx(self, outputs: Tensor) -> Tensor:
        values = outputs.clip(-700, self.ceiling).op("Exp") * float(self.smearing)
        return (values - float(self.shift)).op("Max", 0.0)

    def on_test_set(self, outputs: Floats, test: DataView) -> tuple[Floats, Floats]:
        """For tuning, where the factor is not yet known. Gives the predictions, from (candidates,
        rows, 1) on the log scale, and the factor that would give each the test set's mean.

        The predictions are corrected for the residuals' spread alone. Their level would tell of
        the test set's own group or period.
        """
        naive, truth = self._exponential(outputs[..., 0]), test.y + self.shift
        smearing = np.average(truth, weights=test.weights) / np.average(naive, 1, test.weights)
        level = np.exp(np.average(np.log(truth / naive), 1, test.weights))
        return self._unshifted(naive * (smearing / level)[:, None])[..., None], smearing

    def export(self) -> NamedArrays:
        return {name: np.array(value) for name, value in vars(self).items()}

    @classmethod
    def restore(cls, arrays: NamedArrays, learner: Learner[Any], model: Model) -> BackTransform:
        shift, ceiling = finite(arrays, "shift", least=0), finite(arrays, "ceiling")
        return cls(shift.item(), ceiling.item(), positive(arrays, "smearing").item())

    def _exponential(self, outputs: Floats) -> Floats:
        return np.asarray(np.exp(outputs.clip(-700, self.ceiling)))

    def _unshifted(self, values: Floats) -> Floats:
        return np.maximum(values - self.shift, 0)
