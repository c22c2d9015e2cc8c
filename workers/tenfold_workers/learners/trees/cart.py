"""One decision tree, with cost-complexity pruning. One tree serves every `cp`."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tenfold_workers.arrays import Array, Floats, NamedArrays
from tenfold_workers.base import Cost, Learner, Model, Shape, fitting_weights
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.views import DataView
from tenfold_workers.jit.decorators import kernel
from tenfold_workers.learners.trees.binning import ranked_bytes
from tenfold_workers.learners.trees.builder import TreeData
from tenfold_workers.learners.trees.criteria import QUADRATIC, term
from tenfold_workers.learners.trees.grower import Growth, Targets
from tenfold_workers.learners.trees.model import Choice, TreeModel, restore_trees
from tenfold_workers.learners.trees.nodes import Limit
from tenfold_workers.learners.trees.params import TreeParams

_ROW_BYTES, _VOTE_BYTES = 300, 40


class CartParams(TreeParams):
    cp: Annotated[float, Field(ge=0, le=1)] = 0.01


@dataclass(frozen=True)
class _Rates:
    split_cell: float = 2e-8
    """At each depth."""
    descend: float = 2e-9
    swap_row: float = 3e-8


class Cart(Learner[CartParams]):
    params = CartParams
    title = "a pruned decision tree"
    native = True
    rates: _Rates = _Rates()

    def path(self, params: CartParams) -> set[str]:
        return {"cp"}

    def default_grid(self, shape: Shape) -> dict[str, list[Any]]:
        smallest = min(1e-3, 0.3 / shape.rows)
        return {"cp": [float(f"{cp:.3g}") for cp in np.geomspace(0.3, smallest, 25)]}

    def example_grid(self, n_classes: int) -> dict[str, list[Any]]:
        return {"cp": [0.5, 0.02, 0.003, 0]}

    def param_bounds(self, n_features: int) -> dict[str, tuple[float, float]]:
        return TreeParams.bounds()

    def complexity(self, params: CartParams, shape: Shape) -> tuple[float, ...]:
        return (-params.cp, -params.limit(1).reach, params.limit(1).depth, -params.min_leaf)

    def check(self, params: CartParams, dataset: Dataset) -> None:
        params.check(dataset)

    def cost(self, candidates: Sequence[CartParams], shape: Shape) -> Cost:
        cells = shape.rows * shape.columns
        depth = 1.3 * math.log2(2 + shape.rows)
        return Cost(
            fit_seconds=self.rates.split_cell * cells * depth,
            row_seconds=self.rates.descend * (depth + 2 * len(candidates)),
            swap_seconds=self.rates.swap_row,
            memory=ranked_bytes(shape, shape.rows)
            + (_ROW_BYTES + _VOTE_BYTES * shape.classes) * shape.rows,
        )

    def fit(
        self, train: DataView, candidates: Sequence[CartParams], seed: int, scale: bool
    ) -> Model:
        shared = candidates[0]
        data = TreeData.of(train, fitting_weights(train, shared.class_weight), seed)
        growth = Growth(
            mtry=len(train.columns),
            limit=shared.limit(1),
            min_leaf=shared.min_leaf,
            criterion=shared.criterion_code,
            exact=True,
            inner_votes=True,
            seed=seed,
        )
        tree, gains = data.grow_tree(growth)
        cps = sorted({candidate.cp for candidate in candidates})
        _prune(tree.nodes, gains, np.array(cps) * _impurity(data.targets, growth.criterion))
        choices = [Choice(1, Limit(bisect_left(cps, c.cp), growth.limit.depth)) for c in candidates]
        return TreeModel(tree, data.order, train.target.outputs, choices)

    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        return TreeModel(*restore_trees(arrays))


@kernel
def _impurity(targets: Targets, criterion: int) -> float:
    """The root's impurity: the gain from a tree with a leaf for every row."""
    shift = targets.y[0] if criterion == QUADRATIC else 0.0
    totals = np.zeros(max(targets.classes, 1))
    weight = 0.0
    impurity = 0.0
    for i in range(len(targets.y)):
        output, value = (int(targets.y[i]), 1.0) if targets.classes else (0, targets.y[i] - shift)
        impurity += term(criterion, targets.weight[i] * value, value)
        totals[output] += targets.weight[i] * value
        weight += targets.weight[i]
    for total in totals:
        impurity -= term(criterion, total, total / weight)
    return impurity


@kernel
def _prune(nodes: Array, gains: Floats, prices: Floats) -> None:
    """Cost-complexity pruning (Breiman et al., 1984), for ascending penalties per split. A node's
    `reach` becomes the number of penalties at which it is kept.
    """
    profit = np.zeros(len(nodes))
    for node in nodes:
        node.reach = 0
    for price in prices:
        for i in range(len(nodes) - 1, -1, -1):  # children come after their parent
            left = nodes[i].left
            if left:
                profit[i] = max(0.0, gains[i] - price + profit[left] + profit[left + 1])
                nodes[i].reach += profit[i] > 0


LEARNER = Cart()
