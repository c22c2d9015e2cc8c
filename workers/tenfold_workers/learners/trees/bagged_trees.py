"""A forest that remembers its bags, and so can predict each training row without that row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.base import Model
from tenfold_workers.hashing import pick_rows
from tenfold_workers.learners.trees.bagging import Bagging, in_bag
from tenfold_workers.learners.trees.builder import TreeData
from tenfold_workers.learners.trees.model import Choice, TreeModel


@dataclass(frozen=True)
class BaggedTrees(TreeModel):
    data: TreeData
    bagging: Bagging

    def without_training_rows(self) -> Model:
        return TreeModel(self.trees, self.order, self.outputs, self.choices).without_training_rows()

    def some_rows(self, most: int | None) -> Ints:
        """Positions in the training set."""
        return pick_rows(self.bagging.rows, most, self.bagging.seed, "out of bag")

    def in_bag(self, trees: int, rows: Ints) -> Bools:
        return in_bag(self.bagging, trees, rows)

    def predict_out_of_bag(self, rows: Ints, choices: Sequence[Choice]) -> Floats:
        """(choices, rows, outputs). NaN for a row that every tree drew."""
        drawn = self.in_bag(max(choice.trees for choice in choices), rows)
        totals = self.total_votes(self.data.training_rows(rows), choices, drawn)
        voters = {n: n - drawn[:n].sum(axis=0) for n in {choice.trees for choice in choices}}
        with np.errstate(invalid="ignore"):
            totals /= np.array([voters[choice.trees] for choice in choices])[:, :, None]
        return totals
