"""The learning curve and the permutation test."""

import numpy as np

from tenfold.model_selection.outcome import CurvePoint, Outcome
from tenfold.report.tables.columns import Part
from tenfold_workers.metrics.registry import METRICS


def rerun_tables(outcome: Outcome) -> dict[str, list[Part]]:
    tables: dict[str, list[Part]] = {"permutation_test": [], "permutation_scores": []}
    if points := outcome.learning_curve:
        columns = zip(CurvePoint._fields, zip(*points, strict=True), strict=True)
        tables["learning_curve"] = [
            {
                name: np.array(values) if name != "model" else list(values)
                for name, values in columns
            }
        ]
    metric = METRICS[outcome.sweep.metric]
    for model, scores in outcome.permutations.items():
        losses, count = metric.as_loss(scores), len(scores) - 1
        worse = np.count_nonzero(losses[1:] > losses[0] + 1e-12 * abs(losses[0]))
        test = {"metric": metric.name, "observed": scores[:1], "count": count}
        tables["permutation_test"].append(
            {"model": model, "p_value": 1 - worse / (count + 1)} | test
        )
        tables["permutation_scores"].append(
            {"model": model, "permutation": np.arange(count), "value": scores[1:]}
        )
    return tables
