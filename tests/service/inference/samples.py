"""Scores of given predictions on real splits, without any learner."""

import numpy as np

from tenfold.inference.estimates import scores_of
from tenfold.inference.held_out import HeldOut, Splits
from tenfold.plan.schema import Plan
from tenfold.splits.design import design_splits
from tenfold_workers.data.prediction import Prediction
from tests.service.report.outcomes import invented_data


def build_splits(y, outer=None, groups=None, weights=None, labels=None):
    """With `outer="cohort"`, all rows are one test set, as in an evaluation."""
    data = invented_data(np.zeros((len(y), 2)), y, labels, groups=groups, weights=weights)
    if outer == "cohort":
        return Splits.of_cohort(data.dataset, groups, "rows", len(y))
    if outer and outer.get("method") == "time":
        data.time = np.arange(len(y))
    plan = Plan.model_validate({"data": {"target": "y"}, "outer": outer or {}})
    return Splits.of(design_splits(plan, data), data.dataset, grouped=groups is not None)


def score_outputs(splits, outputs, metric):
    """`outputs` has each row's prediction, or its class probabilities."""
    outputs = outputs[splits.rows]
    prediction = Prediction(outputs.argmax(1), outputs) if outputs.ndim > 1 else Prediction(outputs)
    held_out = HeldOut(splits, prediction, {})
    tests = map(slice, splits.starts[:-1], splits.starts[1:], strict=True)
    held_out.scores[metric] = np.concatenate([held_out.pool([metric], test) for test in tests])
    return scores_of(held_out)[metric]
