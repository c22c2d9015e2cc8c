"""What one model says about some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tenfold_workers.arrays import EPSILON, Array, Floats, Ints
from tenfold_workers.data.records import Record


@dataclass(frozen=True, eq=False)
class Prediction(Record):
    value: Array
    """Each row's number, or its class. A class is carried here, and is not found again from the
    probabilities, which may tie.
    """
    probabilities: Floats | None = None
    """(rows, classes)"""
    decision: Floats | None = None
    """(rows, classes): the decision function of a classifier that has no probabilities."""
    lower: Floats | None = None
    upper: Floats | None = None

    @property
    def outputs(self) -> Floats:
        """(rows, outputs): the number, or the probabilities."""
        return self.value[:, None] if self.probabilities is None else self.probabilities

    def with_outputs(self, outputs: Floats) -> Prediction:
        if self.probabilities is None:
            return replace(self, value=outputs[:, 0])
        return replace(self, probabilities=outputs)

    def __getitem__(self, rows: slice | Ints) -> Prediction:
        present = {name: part[rows] for name, part in vars(self).items() if part is not None}
        return Prediction(**present)

    @staticmethod
    def concatenate(parts: Sequence[Prediction]) -> Prediction:
        """Keeps what every part has. Beside decision values, probabilities become log odds."""
        if any(part.decision is not None for part in parts):
            parts = [replace(part, decision=part._decision_or_log_odds()) for part in parts]
        columns = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
        shared = {name for name, each in columns.items() if all(a is not None for a in each)}
        return Prediction(**{name: np.concatenate(columns[name]) for name in shared})

    def _decision_or_log_odds(self) -> Floats:
        if self.decision is not None:
            return self.decision
        probabilities = self.outputs.clip(np.finfo(np.float64).tiny, 1 - EPSILON)
        return np.asarray(np.log(probabilities) - np.log1p(-probabilities))
