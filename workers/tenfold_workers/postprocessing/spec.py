"""How a task is asked to fit a postprocessor."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.base import Model, Postprocessor
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.rows import Rows
from tenfold_workers.data.views import Columns, DataView


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """A candidate's predictions for a training set's rows, each by a fit that did not see it."""

    tests: tuple[Rows, ...]
    outputs: Floats
    """(rows, outputs), for one test set after another."""
    decision: Floats | None = None
    """The same for a classifier without probabilities."""

    @classmethod
    def concatenate(cls, parts: Sequence[OutOfFold]) -> OutOfFold:
        """A fit to a single class has no decision values, and so 0 for every class."""
        tests = tuple(test for part in parts for test in part.tests)
        outputs = np.concatenate([part.outputs for part in parts])
        if all(part.decision is None for part in parts):
            return cls(tests, outputs)
        decisions = [0 * p.outputs if p.decision is None else p.decision for p in parts]
        return cls(tests, outputs, np.concatenate(decisions))

    @property
    def scores(self) -> Floats:
        """What ranks the rows."""
        return self.outputs if self.decision is None else self.decision

    def rows(self) -> Ints:
        return np.concatenate([test.indices() for test in self.tests])

    def view(self, dataset: Dataset) -> DataView:
        return DataView(dataset, self.rows(), Columns.of(dataset.levels))


class PostprocessorSpec(ABC):
    title: ClassVar[str]
    """For a message if it fails."""

    @abstractmethod
    def fit(self, model: Model, dataset: Dataset) -> Postprocessor: ...
