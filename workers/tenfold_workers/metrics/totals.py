"""The sums over rows from which every metric is computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Floats, Ints

type RowLoss = Callable[[Floats, Floats, Ints | None], Floats]
"""(candidates, rows), from the truth, (candidates, rows, outputs), and the classes predicted, if
they are not the most probable ones.
"""


def judged_classes(outputs: int, positive: int) -> slice:
    """Those that a macro average is over: of two, the positive one."""
    return slice(positive, positive + 1) if outputs == 2 else slice(None)


@dataclass(eq=False)
class Totals:
    """Weighted. Only those that some metric needs are filled in."""

    judged: slice
    weight: float
    row_losses: dict[RowLoss, Floats]
    """(candidates,)"""
    truth_squares: float
    """Of the truth's deviations from its mean."""
    actual: Floats
    """(classes,): the rows of each class."""
    hits: Floats
    predicted: Floats
    """Both (candidates, classes): the rows rightly predicted as each class, and all such rows."""
    roc_area: Floats = field(default_factory=partial(np.empty, 0))
    precision_recall_area: Floats = field(default_factory=partial(np.empty, 0))
    """Both (candidates,)"""
    rows: ScoredRows | None = None
    predictions: Predicted | None = None

    @classmethod
    def of_confusion(cls, matrix: Floats, judged: slice) -> Totals:
        """From one candidate's (true, predicted)."""
        hits, predicted = matrix.diagonal()[None], matrix.sum(axis=0)[None]
        return cls(judged, float(matrix.sum()), {}, 0.0, matrix.sum(axis=1), hits, predicted)


class ScoredRows(NamedTuple):
    """For a metric that is no function of sums."""

    truth: Floats
    values: Floats
    """(judged classes, candidates, rows)"""
    weights: Floats


class Predicted(NamedTuple):
    """For a metric of which nothing is known."""

    truth: Floats
    outputs: Floats
    """(candidates, rows, outputs)"""
    labels: Ints | None
    weights: Floats

    @classmethod
    def concatenate(cls, parts: Sequence[Predicted]) -> Predicted:
        truth, outputs, labels, weights = zip(*parts, strict=True)
        return cls(
            np.concatenate(truth),
            np.concatenate(outputs, axis=1),
            None if labels[0] is None else np.concatenate(labels, axis=1),
            np.concatenate(weights),
        )
