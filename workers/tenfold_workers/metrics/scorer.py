"""A program's scikit-learn scorer, as a metric. It is shown predictions that are already made."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints, most_probable
from tenfold_workers.data.class_order import ClassOrder
from tenfold_workers.metrics.totals import Predicted, Totals
from tenfold_workers.pickled import Pickled

SCORER = "scorer"
"""The metric's name."""


@dataclass(frozen=True)
class Scorer:
    pickled: Pickled
    """The callable, and the classes' labels or None."""
    method: str = "predict"
    """The estimator's method that it calls."""

    @classmethod
    def of(cls, function: Any, labels: Array | None, rows: Predicted) -> Scorer:
        """Tries it on some rows, so it raises whatever it would in a task."""
        scorer = cls(Pickled.of((function, labels)))
        estimator = _Replay(rows.outputs[0], None, scorer._get_class_order())
        scorer._call(estimator, rows)
        return replace(scorer, method=estimator.called)

    def scores(self, rows: Predicted) -> Floats:
        """(candidates,)"""
        order = self._get_class_order()
        chosen = [None] * len(rows.outputs) if rows.labels is None else rows.labels
        estimators = (_Replay(*own, order) for own in zip(rows.outputs, chosen, strict=True))
        return np.array([self._call(estimator, rows) for estimator in estimators])

    def _get_class_order(self) -> ClassOrder | None:
        labels = self.pickled.value[1]
        return None if labels is None else ClassOrder.from_labels(labels)

    def _call(self, estimator: _Replay, rows: Predicted) -> float:
        function, labels = self.pickled.value
        truth = rows.truth if labels is None else labels[rows.truth.astype(np.int64)]
        weights = {"sample_weight": rows.weights} if np.ptp(rows.weights) else {}
        x = np.arange(len(truth))[:, None]
        try:
            return float(function(estimator, x, truth, **weights))
        except ValueError:
            if labels is None or not len(absent := np.setdiff1d(labels, truth)):
                raise
        # A metric such as log_loss infers the classes from y: add a row of weight 0 for each.
        padding = 0, len(absent)
        x, truth = np.pad(x, (padding, (0, 0))), np.concatenate([truth, absent])
        return float(function(estimator, x, truth, sample_weight=np.pad(rows.weights, padding)))


_active = ContextVar[Scorer | None]("scorer", default=None)


@contextmanager
def using_scorer(scorer: Scorer | None) -> Iterator[None]:
    token = _active.set(scorer)
    try:
        yield
    finally:
        _active.reset(token)


def scorer_calls(method: str) -> bool:
    scorer = _active.get()
    return scorer is not None and scorer.method == method


def from_scorer(totals: Totals) -> Floats:
    scorer = _active.get()
    assert scorer and totals.predictions
    return scorer.scores(totals.predictions)


@dataclass(eq=False)
class _Replay:
    """Stands in for a fitted estimator. Its X holds the rows' positions."""

    outputs: Floats
    chosen: Ints | None
    order: ClassOrder | None
    called: str = field(default="predict", init=False)

    @property
    def classes_(self) -> Array | None:
        return None if self.order is None else self.order.classes

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags("regressor" if self.order is None else "classifier", TargetTags(True))

    def predict(self, x: Ints) -> Array:
        if self.order is None:
            return np.asarray(self.outputs[x[:, 0], 0])
        chosen = most_probable(self.outputs) if self.chosen is None else self.chosen
        return np.asarray(self.order.labels[chosen[x[:, 0]]])

    def predict_proba(self, x: Ints) -> Floats:
        self.called = "predict_proba"
        outputs = self._get_outputs(x)
        # XGBoost's sum to 1 only in single precision, of which log_loss would warn.
        return np.asarray(outputs / outputs.sum(axis=1, keepdims=True))

    def decision_function(self, x: Ints) -> Floats:
        scores = self._get_outputs(x)
        self.called = "decision_function"
        return scores[:, 1] if scores.shape[1] == 2 else scores

    def _get_outputs(self, x: Ints) -> Floats:
        outputs = np.asarray(self.outputs[x[:, 0]])
        return outputs if self.order is None else self.order.reorder_columns(outputs)
