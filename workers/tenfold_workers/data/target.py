"""What is predicted, and all that depends on its kind."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from tenfold_workers.arrays import Array, Floats, most_probable
from tenfold_workers.data.prediction import Prediction


@dataclass(frozen=True, eq=False)
class Target(ABC):
    y: Floats
    """Each row's number, or its class's position in `classes`."""
    classes: tuple[str, ...] = ()
    """The labels as text."""
    positive: int = 1
    """The positive class's position, where there are two."""

    task: ClassVar[Literal["classification", "regression"]]
    default_metric: ClassVar[str]
    error_metric: ClassVar[str]
    """The plain error, in which out-of-bag figures are given."""

    @staticmethod
    def of(y: Array, classes: tuple[str, ...] = (), positive: int = 1) -> Target:
        kind = Classification if classes else Regression
        return kind(np.asarray(y, np.float64), classes, positive)

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many numbers a model gives for each row."""

    @abstractmethod
    def strata(self) -> Array:
        """Each row's, for splits to spread evenly."""

    @abstractmethod
    def baseline(self, y: Floats, weights: Floats | None) -> Floats:
        """(outputs,): the best guess that ignores the features, from these rows."""

    @abstractmethod
    def ideal(self, y: Floats) -> Floats:
        """(rows, outputs): what a model that is always right would give."""

    @abstractmethod
    def prediction(self, outputs: Floats) -> Prediction:
        """From a model's (rows, outputs)."""


class Regression(Target):
    task = "regression"
    default_metric = "mse"
    error_metric = "mse"

    @property
    def outputs(self) -> int:
        return 1

    def strata(self) -> Array:
        return np.zeros(len(self.y), np.uint8)

    def baseline(self, y: Floats, weights: Floats | None) -> Floats:
        return np.array([np.average(y, weights=weights)])

    def ideal(self, y: Floats) -> Floats:
        return y[:, None]

    def prediction(self, outputs: Floats) -> Prediction:
        return Prediction(outputs[:, 0])


class Classification(Target):
    task = "classification"
    default_metric = "brier"
    error_metric = "error"

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def strata(self) -> Array:
        return self.y.astype(np.min_scalar_type(len(self.classes)))

    def baseline(self, y: Floats, weights: Floats | None) -> Floats:
        totals = np.bincount(y.astype(np.int64), weights, len(self.classes))
        return np.asarray(totals / totals.sum())

    def ideal(self, y: Floats) -> Floats:
        return np.asarray(y[:, None] == np.arange(len(self.classes)), np.float64)

    def prediction(self, outputs: Floats) -> Prediction:
        return Prediction(most_probable(outputs), outputs)
