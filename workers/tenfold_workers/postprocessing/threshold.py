"""The probability from which a row is called positive, where there are two classes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.base import Learner, Model, Postprocessor, fitting_weights
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.validation import checked, finite, integers, require
from tenfold_workers.data.views import DataView
from tenfold_workers.metrics.registry import METRICS
from tenfold_workers.metrics.scoring import score
from tenfold_workers.postprocessing.pooling import pool_scores


@dataclass(frozen=True)
class ThresholdRule:
    aim: Literal["fixed", "youden", "sensitivity", "specificity", "cost_ratio"]
    value: float = 0.0

    def choose(self, scores: Floats, rows: DataView) -> float:
        """From the positive class's scores. It lies midway between two of them.

        Of thresholds that do equally well, the highest is taken.
        """
        if self.aim == "fixed":
            return self.value
        event, weights = rows.y == rows.target.positive, fitting_weights(rows)
        if not (weights[event].any() and weights[~event].any()):
            return 0.5
        distinct, place = pool_scores(-scores)
        hits, alarms = (np.bincount(place + 1, weights * own).cumsum() for own in (event, ~event))
        sensitivity, specificity = hits / hits[-1], 1 - alarms / alarms[-1]
        if self.aim == "youden":
            gain = sensitivity + specificity
        elif self.aim == "cost_ratio":
            gain = (self.value * hits - alarms) / (self.value * hits[-1] + alarms[-1])
        elif self.aim == "sensitivity":
            gain = np.where(sensitivity >= self.value - 1e-12, specificity + 1e-6 * sensitivity, -1)
        else:
            gain = np.where(specificity >= self.value - 1e-12, sensitivity, -1)
        best = int(np.argmax(gain >= gain.max() - 1e-13))
        if best == 0:
            return float(np.nextafter(-distinct[0], np.inf))
        lowest_called = -distinct[best - 1]
        following = -distinct[best] if best < len(distinct) else min(lowest_called, 0)
        middle = (lowest_called + following) / 2
        return float(middle if middle > following else lowest_called)

    def for_metric(self, metric: str, outputs: Floats, rows: DataView) -> Floats:
        """For tuning on a metric of labels: each candidate's, at its best threshold here."""
        if not METRICS[metric].uses_labels:
            return outputs
        positive = rows.target.positive
        thresholds = (Threshold(self.choose(own[:, positive], rows), positive) for own in outputs)
        return np.array([t.one_hot(own) for t, own in zip(thresholds, outputs, strict=True)])


@dataclass(frozen=True)
class Threshold(Postprocessor):
    name = "threshold"
    value: float
    positive: int
    on_decision: bool = False
    """For a classifier without probabilities."""
    gives_labels: bool = False
    """Its outputs are 0 or 1, for importance by a metric of labels."""

    def labels(self, outputs: Floats) -> Ints:
        called = outputs[..., self.positive] >= self.value
        return np.where(called, self.positive, 1 - self.positive)

    def one_hot(self, outputs: Floats) -> Floats:
        return np.asarray(np.eye(2)[self.labels(outputs)])

    def transform(self, outputs: Floats) -> Floats:
        return self.one_hot(outputs) if self.gives_labels else outputs

    def apply(self, prediction: Prediction, x: Floats, encoded: Floats) -> Prediction:
        if not self.on_decision or prediction.decision is None:
            return replace(prediction, value=self.labels(prediction.outputs))
        decision = prediction.decision
        return replace(
            prediction, value=self.labels(decision), probabilities=self.one_hot(decision)
        )

    def export(self) -> NamedArrays:
        return {name: np.array(vars(self)[name]) for name in ("value", "positive", "on_decision")}

    @classmethod
    def restore(cls, arrays: NamedArrays, learner: Learner[Any], model: Model) -> Threshold:
        positive = int(integers(arrays, "positive", stop=2))
        return cls(
            finite(arrays, "value").item(), positive, bool(checked(arrays, "on_decision", bool))
        )

    def validate(self, levels: Ints, outputs: int) -> None:
        require(outputs == 2, "its threshold is for two classes")


def tuning_score(
    metric: str, outputs: Floats, test: DataView, rule: ThresholdRule | None
) -> Floats:
    """(candidates,), on an inner test set."""
    judged = rule.for_metric(metric, outputs, test) if rule else outputs
    return score(metric, test.y, judged, test.weights, test.target.positive)
