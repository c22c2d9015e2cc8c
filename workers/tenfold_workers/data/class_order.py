"""Translation between a target's class indices and the class order of another library.

A target sorts its labels naturally (`T2` before `T10`, `case` before `Control`), and either of two
classes may be positive. scikit-learn and the boosting libraries sort labels as `np.unique` does,
and treat the last one as positive.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class ClassOrder:
    """A sequence of a target's classes. A class's position in it is its code."""

    labels: Array
    """Every label of the target, by class index."""
    indices: Ints
    """The class index of each code."""

    @classmethod
    def from_labels(cls, labels: Array) -> ClassOrder:
        """Return the order of `np.unique(labels)`."""
        return cls(labels, np.argsort(labels))

    @classmethod
    def from_names(cls, names: Sequence[str]) -> ClassOrder:
        """Return the same order for `Target.classes`, in which numeric labels are strings."""
        labels = np.array(names)
        try:
            return cls(labels, np.argsort(labels.astype(np.float64), kind="stable"))
        except ValueError:
            return cls.from_labels(labels)

    @property
    def classes(self) -> Array:
        """The label of each code: an estimator's `classes_`."""
        return self.labels[self.indices]

    @property
    def codes(self) -> Ints:
        """The code of each class index. Classes outside the order get the highest codes."""
        absent = np.setdiff1d(np.arange(len(self.labels)), self.indices)
        return np.argsort(np.concatenate([self.indices, absent]))

    def move_positive_last(self, positive: int) -> ClassOrder:
        """Return an order in which the class index `positive` has code 1, for a binary target."""
        if len(self.labels) != 2:
            return self
        return replace(self, indices=np.array([1 - positive, positive]))

    def drop_absent_classes(self, y: Floats) -> ClassOrder:
        """Return the order of the class indices that occur in `y`."""
        return replace(self, indices=self.indices[np.isin(self.indices, y)])

    def reorder_columns(self, outputs: Floats) -> Floats:
        """Return `outputs`, which has one column for each class index, with one for each code."""
        return outputs[..., self.indices]
