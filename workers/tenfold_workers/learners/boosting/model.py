"""Boosted trees: their votes are added up, and put through the loss's inverse link."""

from dataclasses import dataclass

import numpy as np

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.base import Paths
from tenfold_workers.data.validation import finite, integers, require
from tenfold_workers.data.views import Columns
from tenfold_workers.learners.boosting.losses import (
    LOGISTIC,
    LOSSES,
    POISSON,
    SOFTMAX,
    inverse_link,
)
from tenfold_workers.learners.trees.model import TreeModel, restore_trees
from tenfold_workers.onnx_graph import Tensor


@dataclass(frozen=True)
class BoostModel(TreeModel):
    loss: int
    intercepts: Floats

    @classmethod
    def restore(cls, arrays: NamedArrays) -> BoostModel:
        trees, order, outputs, choices = restore_trees(arrays)
        loss = int(integers(arrays, "loss", stop=len(LOSSES)))
        require((outputs > 1) == (loss == SOFTMAX), "its loss is for another target")
        return cls(trees, order, outputs, choices, loss, finite(arrays, "intercepts", outputs))

    def from_votes(self, totals: Floats, trees: Ints | int) -> Floats:
        return inverse_link(self.loss, totals + self.intercepts)

    def predict_paths(self, x: Floats, paths: Paths) -> Floats:
        return self.from_votes(self._path_votes(x, paths, len(paths.starts)), 1)

    def to_onnx(self, x: Tensor) -> Tensor:
        raw = self._onnx_votes(x, range(self.outputs)) + self.intercepts
        if self.loss == POISSON:
            return raw.op("Min", 700.0).op("Exp")
        if self.loss == LOGISTIC:
            return raw.sigmoid().with_complement()
        return raw.op("Softmax") if self.loss == SOFTMAX else raw

    def validate(self, columns: Columns) -> int:
        outputs = super().validate(columns)
        return 2 if self.loss == LOGISTIC else outputs

    def export(self) -> NamedArrays:
        return super().export() | {"loss": np.array(self.loss), "intercepts": self.intercepts}
