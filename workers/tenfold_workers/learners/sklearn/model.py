"""A fitted estimator, behind the interface of a model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints, NamedArrays
from tenfold_workers.base import Model
from tenfold_workers.data.validation import require
from tenfold_workers.data.views import Columns
from tenfold_workers.failures import cause_of
from tenfold_workers.learners.sklearn import persistence
from tenfold_workers.learners.sklearn.allowlist import package_of
from tenfold_workers.learners.sklearn.capture_warnings import capture_warnings

_ABSENT = -1e30
"""The decision value of a class that the training set lacked."""


@dataclass(eq=False)
class EstimatorModel(Model):
    name: str
    estimator: Any
    """None where the training set had one class, which most estimators refuse."""
    present: Ints
    """The class indices in the training set, which the estimator knows as 0, 1, ..."""
    n_classes: int
    stages: Sequence[int | None] = (None,)
    """Each candidate's number of iterations; None is all of them."""
    warnings: dict[int, str] = field(default_factory=dict)
    labels: Array | None = None
    """The estimator's names for the classes that are present, if not those numbers."""

    def predict(self, x: Floats) -> Floats:
        out = np.zeros((len(self.stages), x.shape[0], self.n_classes or 1))
        if self.estimator is None or not x.shape[0]:
            out[..., self.present[:1]] = 1
            return out
        with predicting(self.name):
            for stage, raw in self._outputs(x):
                chosen = [i for i, wanted in enumerate(self.stages) if wanted == stage]
                out[chosen] = (
                    self._shares(np.asarray(raw)) if self.n_classes else np.reshape(raw, (-1, 1))
                )
        return _finite(out, self.name)

    def decision_model(self) -> Model | None:
        if not self.n_classes or hasattr(self.estimator, "predict_proba"):
            return None
        return DecisionModel(self) if hasattr(self.estimator, "decision_function") else None

    def export(self) -> NamedArrays:
        arrays = {} if self.estimator is None else persistence.save(self.estimator, self.name)
        return arrays | {"present": self.present, "n_classes": np.array([self.n_classes])}

    def validate(self, columns: Columns) -> int:
        if self.estimator is not None:
            suits = persistence.feature_count(self.estimator) in (None, len(columns))
            require(suits, "the estimator has other columns")
        return self.n_classes or 1

    def _outputs(self, x: Floats) -> Iterator[tuple[int | None, Array]]:
        has_proba = self.n_classes and hasattr(self.estimator, "predict_proba")
        method = "predict_proba" if has_proba else "predict"
        predict = getattr(self.estimator, method)
        if package_of(self.name) == "catboost":
            predict = partial(predict, thread_count=1)
        stages = sorted(filter(None, set(self.stages)))
        if not stages:
            yield None, predict(x)
        elif package_of(self.name) == "xgboost":
            yield from ((stage, predict(x, iteration_range=(0, stage))) for stage in stages)
        elif package_of(self.name) == "lightgbm":
            yield from ((stage, predict(x, num_iteration=stage)) for stage in stages)
        elif package_of(self.name) == "catboost":
            yield from ((stage, predict(x, ntree_end=stage)) for stage in stages)
        else:
            for stage, raw in enumerate(getattr(self.estimator, f"staged_{method}")(x), 1):
                if stage == stages[0]:
                    yield stages.pop(0), raw
            yield from ((stage, raw) for stage in stages)  # it stopped early

    def _shares(self, raw: Array) -> Floats:
        if raw.ndim == 1 and self.labels is not None:
            raw = raw[:, None] == np.asarray(self.labels)
        elif raw.ndim == 1 and len(self.present) == 2:
            raw = np.column_stack([1 - raw, raw])
        elif raw.ndim == 1:
            raw = raw[:, None] == np.arange(len(self.present))
        if not (raw.min() >= -1e-6 and raw.max() <= 1 + 1e-6):
            raise ValueError(f"{self.name} gave probabilities that are not between 0 and 1")
        probabilities = np.zeros((len(raw), self.n_classes))
        probabilities[:, self.present] = raw
        return probabilities


@dataclass(eq=False)
class DecisionModel(Model):
    """A classifier's `decision_function`, with a column for each class."""

    classifier: EstimatorModel

    def predict(self, x: Floats) -> Floats:
        model = self.classifier
        out = np.full((len(model.stages), x.shape[0], model.n_classes), _ABSENT)
        if x.shape[0]:
            with predicting(model.name):
                raw = np.reshape(model.estimator.decision_function(x), (x.shape[0], -1))
                out[..., model.present] = np.hstack([-raw, raw]) if raw.shape[1] == 1 else raw
        return _finite(out, model.name)

    def export(self) -> NamedArrays:
        return self.classifier.export()

    def validate(self, columns: Columns) -> int:
        return self.classifier.validate(columns)


@dataclass(eq=False)
class CombinedModel(Model):
    """The candidates of one task, which needed more than one fit."""

    models: Sequence[Model]
    candidate_indices: Sequence[Ints]
    """For each model, the indices of its candidates in the task."""

    def __post_init__(self) -> None:
        self.warnings = {
            int(indices[position]): text
            for model, indices in zip(self.models, self.candidate_indices, strict=True)
            for position, text in model.warnings.items()
        }

    def predict(self, x: Floats) -> Floats:
        outputs = np.concatenate([model.predict(x) for model in self.models])
        return outputs[np.argsort(np.concatenate(self.candidate_indices))]

    def export(self) -> NamedArrays:
        raise TypeError("Only a model of one candidate can be saved.")


@contextmanager
def predicting(name: str) -> Iterator[None]:
    """An estimator that is damaged, or of another version, may raise any kind of error."""
    try:
        with capture_warnings():
            yield
    except ValueError, MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{name} raised {cause_of(error)}") from error


def _finite(predicted: Floats, name: str) -> Floats:
    if not np.isfinite(predicted).all():
        raise ValueError(f"{name} predicted a value that is not a finite number")
    return predicted
