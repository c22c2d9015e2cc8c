"""Every metric, with all that tuning, inference and the report need to know of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from tenfold_workers.arrays import Bools, Floats
from tenfold_workers.metrics import classification, ranking, regression
from tenfold_workers.metrics.calibration import Recalibration
from tenfold_workers.metrics.scorer import SCORER, from_scorer, scorer_calls
from tenfold_workers.metrics.totals import RowLoss, Totals


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    """As it is written within a sentence."""
    task: Literal["classification", "regression"] | None
    """None for one that is reported only where it is tuned on."""
    higher_is_better: bool
    bounds: tuple[float, float]
    shown_with: str | None
    """A second metric for the report's summary. None leaves that to the target."""
    row_loss: RowLoss | None = None
    """The metric is its weighted mean, unless one of the next two is given."""
    from_mean: Callable[[Floats], Floats] | None = None
    from_totals: Callable[[Totals], Floats | float] | None = None
    needs: Literal["confusion", "predictions", "ranks", "rows", "variance"] | None = None
    """Which totals `from_totals` reads, besides those of `row_loss`."""
    class_influence: Callable[[Bools, Floats, Floats], Floats] | None = None
    """For one that needs ranks or rows: its influence function, for a class against the rest."""
    ideal: float | None = None
    """For a diagnostic, which is best in the middle of its range, and cannot be tuned on."""
    proportion_of: (
        Literal[
            "rows", "positives", "negatives", "called positive", "called negative", "each class"
        ]
        | None
    ) = None
    """For its interval. None is for a loss, which grows with the size of each miss."""
    unpaired_variance: Callable[[Floats], Floats] | None = None
    """For a metric that a model's lean towards one class moves in all of its folds alike."""
    binary_bounds: tuple[float, float] | None = None
    """Where those for two classes are narrower."""
    in_squared_units: bool = False
    power: int = 2
    """Its distance from a perfect score grows about as this power of the errors' size."""
    target_sign: Literal["positive", "non-negative"] | None = None
    """What every value of the target must be."""

    two_classes_only: bool = False

    def suits(self, y: Floats, classes: int) -> bool:
        if self.target_sign is None:
            return classes == 2 or not self.two_classes_only
        return bool(y.min() > 0 if self.target_sign == "positive" else y.min() >= 0)

    @property
    def uses_labels(self) -> bool:
        """Whether it judges the predicted classes, which a threshold changes."""
        if self.is_opaque:
            return scorer_calls("predict")
        return self.needs == "confusion" or self.proportion_of == "rows"

    @property
    def is_row_mean(self) -> bool:
        return self.defined_on_one_row and self.from_mean is None

    @property
    def defined_on_one_row(self) -> bool:
        return self.from_totals is None

    @property
    def ranks_rows(self) -> bool:
        """If so, decision values serve as well as probabilities."""
        return self.needs == "ranks" or (self.is_opaque and scorer_calls("decision_function"))

    @property
    def is_opaque(self) -> bool:
        """If so, it has no influence function, and its variance must come from the folds."""
        return self.needs == "predictions"

    def shortfall(self, score: float) -> float:
        """The distance from a perfect score."""
        return self.bounds[1] - score if self.higher_is_better else score - self.bounds[0]

    def as_loss(self, scores: Floats) -> Floats:
        """With the sign that makes lower better."""
        return -scores if self.higher_is_better else scores

    def of_mean(self, mean_row_loss: Floats) -> Floats:
        return self.from_mean(mean_row_loss) if self.from_mean else mean_row_loss

    def of_totals(self, totals: Totals) -> Floats | float:
        if self.from_totals:
            return self.from_totals(totals)
        assert self.row_loss
        return self.of_mean(totals.row_losses[self.row_loss] / totals.weight)


_for_classes = partial(
    Metric, task="classification", higher_is_better=True, bounds=(0, 1), shown_with="accuracy"
)
_for_numbers = partial(
    Metric, task="regression", higher_is_better=False, bounds=(0, math.inf), shown_with="rmse"
)


def _of_calibration(part: str, ideal: float) -> Metric:
    slope = part == "slope"
    return _for_classes(
        f"calibration_{part}",
        f"calibration {part}",
        from_totals=partial(classification.recalibration, slope=slope),
        class_influence=lambda event, p, weights: Recalibration(
            event, p, weights, slope
        ).influence(),
        needs="rows",
        bounds=(-math.inf, math.inf),
        ideal=ideal,
        two_classes_only=True,
    )


_ALL = (
    _for_classes(
        "error",
        "error rate",
        row_loss=classification.is_wrong,
        higher_is_better=False,
        proportion_of="rows",
        shown_with="balanced_accuracy",
    ),
    _for_classes(
        "accuracy",
        "accuracy",
        row_loss=classification.is_right,
        proportion_of="rows",
        shown_with="balanced_accuracy",
    ),
    _for_classes(
        "balanced_accuracy",
        "balanced accuracy",
        from_totals=classification.balanced_accuracy,
        needs="confusion",
        proportion_of="each class",
    ),
    _for_classes(
        "auc",
        "AUC",
        from_totals=lambda totals: totals.roc_area,
        class_influence=ranking.auc_influence,
        needs="ranks",
        proportion_of="each class",
    ),
    _for_classes(
        "log_loss",
        "log loss",
        row_loss=classification.log_loss,
        higher_is_better=False,
        bounds=(0, math.inf),
    ),
    _for_classes(
        "brier",
        "Brier score",
        row_loss=classification.brier,
        higher_is_better=False,
        bounds=(0, 2),
        binary_bounds=(0, 1),
    ),
    _for_classes(
        "f1",
        "F1",
        from_totals=classification.f1,
        needs="confusion",
        proportion_of="positives",
        unpaired_variance=classification.f1_difference_variance,
    ),
    _for_classes(
        "mcc",
        "MCC",
        from_totals=classification.mcc,
        needs="confusion",
        bounds=(-1, 1),
        proportion_of="each class",
    ),
    _for_classes(
        "sensitivity",
        "sensitivity",
        from_totals=classification.sensitivity,
        needs="confusion",
        proportion_of="positives",
        unpaired_variance=classification.recall_difference_variance,
    ),
    _for_classes(
        "specificity",
        "specificity",
        from_totals=classification.specificity,
        needs="confusion",
        proportion_of="negatives",
        unpaired_variance=classification.recall_difference_variance,
    ),
    _for_classes(
        "average_precision",
        "average precision",
        from_totals=lambda totals: totals.precision_recall_area,
        class_influence=ranking.average_precision_influence,
        needs="ranks",
        proportion_of="positives",
    ),
    _for_classes(
        "ppv",
        "PPV",
        from_totals=classification.ppv,
        needs="confusion",
        proportion_of="called positive",
        unpaired_variance=classification.recall_difference_variance,
    ),
    _for_classes(
        "npv",
        "NPV",
        from_totals=classification.npv,
        needs="confusion",
        proportion_of="called negative",
        unpaired_variance=classification.recall_difference_variance,
    ),
    _of_calibration("slope", ideal=1),
    _of_calibration("intercept", ideal=0),
    _for_numbers("mse", "MSE", row_loss=regression.squared_error, in_squared_units=True),
    _for_numbers(
        "rmse",
        "RMSE",
        row_loss=regression.squared_error,
        from_mean=np.sqrt,
        shown_with="r2",
        power=1,
    ),
    _for_numbers("mae", "MAE", row_loss=regression.absolute_error, power=1),
    _for_numbers(
        "r2",
        "R2",
        row_loss=regression.squared_error,
        from_totals=regression.r2,
        needs="variance",
        higher_is_better=True,
        bounds=(-math.inf, 1),
    ),
    _for_numbers(
        "mape",
        "MAPE",
        row_loss=regression.absolute_percentage_error,
        target_sign="positive",
        power=1,
    ),
    _for_numbers(
        "rmsle",
        "RMSLE",
        row_loss=regression.squared_log_error,
        from_mean=np.sqrt,
        power=1,
        target_sign="non-negative",
    ),
    _for_numbers(
        "poisson_deviance",
        "Poisson deviance",
        row_loss=regression.poisson_deviance,
        target_sign="non-negative",
    ),
    Metric(
        SCORER,
        "custom score",
        task=None,
        higher_is_better=True,
        bounds=(-math.inf, math.inf),
        shown_with=None,
        from_totals=from_scorer,
        needs="predictions",
    ),
)
METRICS = {metric.name: metric for metric in _ALL}


def metrics_for(task: str) -> tuple[str, ...]:
    return tuple(name for name, metric in METRICS.items() if metric.task == task)


def suitable_metrics(task: str, y: Floats, classes: int) -> tuple[str, ...]:
    """Those of the task that can score this target."""
    return tuple(name for name in metrics_for(task) if METRICS[name].suits(y, classes))
