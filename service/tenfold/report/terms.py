"""Which metrics a reader is shown first, in which units, and what each term means."""

import numpy as np

from tenfold.text import capital
from tenfold_workers.arrays import Floats
from tenfold_workers.metrics.registry import METRICS, Metric

MEANINGS = {
    "auc": "the chance that a row of a class is ranked above a row of another; 0.5 is guessing",
    "sensitivity": "the share of positive rows that are called positive (recall)",
    "specificity": "the share of negative rows that are called negative",
    "ppv": "the share of rows called positive that are (precision)",
    "npv": "the share of rows called negative that are",
    "accuracy": "the share of rows whose class is predicted rightly",
    "error": "the share of rows whose class is predicted wrongly",
    "balanced_accuracy": "the mean over classes of the share that is predicted rightly",
    "brier": "the mean squared error of the probabilities; lower is better",
    "log_loss": "the mean surprise at the true class; lower is better",
    "f1": "the harmonic mean of sensitivity and PPV",
    "mcc": "the correlation of predicted and true classes; 0 is guessing",
    "average_precision": "the area under the curve of PPV against sensitivity",
    "calibration_slope": "below 1, probabilities are too extreme; above 1, too timid",
    "calibration_intercept": "above 0, probabilities are too low on the whole; below 0, too high",
    "rmse": "the size of a typical error, in the target's units",
    "mse": "the square of RMSE",
    "mae": "the mean size of an error, in the target's units",
    "r2": "the share of the target's variance within a test set that is explained",
    "mape": "the mean size of an error, as a fraction of the true value",
    "rmsle": "RMSE on the scale of log(1 + target)",
    "poisson_deviance": "an error for counts; lower is better",
}
RELATIVE_R2_TITLE = "Relative R2"
RELATIVE_R2_LEGEND = (
    f"{RELATIVE_R2_TITLE}: the share of the baseline's squared error that is removed; 0 is "
    "guessing. Plain R2 compares with each test set's own mean, which no model knows."
)


def lead_metrics(classes: int, has_auc: bool) -> list[str]:
    if not classes:
        return ["rmse", "r2"]
    if classes > 2:
        return ["accuracy", "auc"] if has_auc else ["accuracy", "balanced_accuracy"]
    return ["auc" if has_auc else "accuracy", "sensitivity", "specificity"]


def readable(metric: str) -> Metric:
    """A metric in squared units is shown by its root."""
    found = METRICS[metric]
    return METRICS[found.shown_with] if found.in_squared_units and found.shown_with else found


def readable_score(metric: str, scores: Floats) -> Floats:
    return np.sqrt(scores.clip(0)) if METRICS[metric].in_squared_units else scores


def readable_change(metric: str, score: float, changes: Floats) -> Floats:
    """What some changes in a score come to, in the units in which it is shown."""
    if not METRICS[metric].in_squared_units:
        return changes
    return np.asarray(readable_score(metric, score + changes) - np.sqrt(score))


def explained(metric: str) -> str | None:
    meaning = MEANINGS.get(metric)
    return meaning and f"{capital(METRICS[metric].title)}: {meaning}."
