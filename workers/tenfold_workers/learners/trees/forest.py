"""Random forests. One forest serves every number of trees, node size and depth."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from tenfold_workers.arrays import NamedArrays
from tenfold_workers.base import (
    Budget,
    Cost,
    Count,
    Learner,
    Model,
    Postprocessor,
    Shape,
    fitting_weights,
)
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.views import DataView
from tenfold_workers.learners.trees.bagging import Bagging
from tenfold_workers.learners.trees.binning import ranked_bytes
from tenfold_workers.learners.trees.builder import TreeData, has_small_bags
from tenfold_workers.learners.trees.grower import Growth
from tenfold_workers.learners.trees.model import Choice, TreeModel, largest_choice, restore_trees
from tenfold_workers.learners.trees.out_of_bag import ForestModel
from tenfold_workers.learners.trees.params import TreeParams
from tenfold_workers.learners.trees.quantiles import (
    CALIBRATION_ROWS,
    FEWEST_TREES,
    QuantileInterval,
)
from tenfold_workers.learners.trees.target_encoding import degrees_of_freedom

_LARGE_TREE_NODES = 10_000
_ROW_BYTES, _NODE_BYTES = 48, 100
_MOST_FREEDOM_PER_ROW = 0.1
"""At this much, ordering categories of pure noise lowers the out-of-bag error by about 4%."""

Share = Annotated[float, Field(gt=0, le=1)]


class ForestParams(TreeParams):
    trees: Annotated[int, Field(ge=1, le=100_000, strict=True)] = 500
    mtry: Count | Share | None = None
    replace: bool = True
    sample_fraction: Share | None = None

    def columns_tried(self, shape: Shape) -> int:
        if isinstance(self.mtry, int):
            return self.mtry
        if self.mtry is not None:
            return max(1, int(self.mtry * shape.columns + 1e-9))
        return max(1, math.isqrt(shape.columns) if shape.classes else shape.columns // 3)

    def draws(self, rows: int) -> int:
        return math.ceil(rows * (self.sample_fraction or (1 if self.replace else 0.632)) - 1e-9)

    def bagging(self, rows: int, seed: int) -> Bagging:
        return Bagging(rows, max(1, self.draws(rows)), self.replace, seed)

    def choice(self, shape: Shape) -> Choice:
        return Choice(self.trees, self.limit(1 if shape.classes else 5))


@dataclass(frozen=True)
class _Rates:
    rank_cell: float = 3e-8
    start_tree: float = 2e-6
    bag_row: float = 1e-9
    split_row: float = 1.2e-8
    """For each row at each depth."""
    try_column: float = 2.2e-9
    try_column_class: float = 1e-10
    """These two for each row, depth and column tried."""
    descend_small_tree: float = 4e-9
    descend_large_tree: float = 8e-9
    """For each depth. A large tree does not fit the CPU's cache."""
    add_vote: float = 3e-9


class Forest(Learner[ForestParams]):
    params = ForestParams
    title = "a random forest"
    native = True
    bagged = True
    reuses_search_fit = True
    more_is_better = ("trees",)
    budget = Budget(seconds=160, fewest_rows=100_000)
    rates: _Rates = _Rates()

    def path(self, params: ForestParams) -> set[str]:
        return {"trees", "node_size", "max_depth"}

    def default_grid(self, shape: Shape) -> dict[str, list[Any]]:
        usual = ForestParams().columns_tried(shape)
        # With many classes a large mtry sharpens the probabilities, which the Brier score rewards
        # even as more rows are misclassified.
        most = usual if shape.classes > 10 else min(2 * usual, shape.columns)
        mtry = sorted({max(1, round(usual / 2)), usual, most})
        sizes = (1, 5, 15, 40, 100) if shape.classes else (2, 5, 10, 25, 60)
        node_size = [size for size in sizes if size <= max(shape.rows // 4, sizes[0])]
        return {"trees": [500 if shape.rows < 5000 else 200], "mtry": mtry, "node_size": node_size}

    def portfolio(self, shape: Shape) -> list[dict[str, list[Any]]]:
        """Beside boosting, more trees and more values of mtry add time and no accuracy."""
        grid = self.default_grid(shape)
        return [grid | {"trees": [150], "mtry": [ForestParams().columns_tried(shape)]}]

    def example_grid(self, n_classes: int) -> dict[str, list[Any]]:
        return {"trees": [20, 3], "node_size": [30, 4, 1], "max_depth": [2, 6, "none"]}

    def cheaper_grids(self, grid: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        return iter([("trees", 100)])

    def param_bounds(self, n_features: int) -> dict[str, tuple[float, float]]:
        return TreeParams.bounds() | {"mtry": (1, n_features), "sample_fraction": (0, 1)}

    def has_out_of_bag_rows(self, params: ForestParams, rows: int) -> bool:
        return params.bagging(rows, seed=0).leaves_rows_out

    def out_of_bag_leak(self, dataset: Dataset, rows: int) -> str | None:
        if degrees_of_freedom(dataset.levels, rows) > _MOST_FREEDOM_PER_ROW * rows:
            return "its target helped to order many categories"
        return None

    def calibration_rows(self, params: ForestParams, rows: int) -> int:
        enough = params.trees >= FEWEST_TREES and self.has_out_of_bag_rows(params, rows)
        return min(rows, CALIBRATION_ROWS) if enough else 0

    def restore_interval(self, arrays: NamedArrays, model: Model) -> Postprocessor:
        assert isinstance(model, TreeModel)
        return QuantileInterval.restore(arrays, model)

    def complexity(self, params: ForestParams, shape: Shape) -> tuple[float, ...]:
        trees, limit = params.choice(shape)
        return (-limit.reach, limit.depth, -params.min_leaf, params.columns_tried(shape), trees)

    def check(self, params: ForestParams, dataset: Dataset) -> None:
        params.check(dataset)

    def obstacle(self, params: ForestParams, shape: Shape) -> str | None:
        if params.columns_tried(shape) > shape.columns:
            return f"mtry = {params.mtry} is more than the {shape.columns} features"
        return None

    def cost(self, candidates: Sequence[ForestParams], shape: Shape) -> Cost:
        trees, limit = largest_choice([c.choice(shape) for c in candidates])
        draws = candidates[0].draws(shape.rows)
        rows = min(draws, 0.632 * shape.rows) if candidates[0].replace else draws
        depth = min(limit.depth, 1.2 * math.log2(2 + draws / limit.reach))
        nodes = min(2.0 ** min(depth + 1, 40), 3 * rows / (1 + limit.reach / 2))
        rates = self.rates
        per_column = rates.try_column + rates.try_column_class * shape.classes
        per_depth = rates.split_row + candidates[0].columns_tried(shape) * per_column
        small_bags = has_small_bags(shape.rows, draws)
        ranked = rows if small_bags else shape.rows
        ranking = rates.rank_cell * shape.columns * ranked * (trees if small_bags else 1)
        growing = rates.start_tree + rates.bag_row * shape.rows + rows * depth * per_depth
        fit = ranking + trees * growing
        descend = (
            rates.descend_small_tree if nodes < _LARGE_TREE_NODES else rates.descend_large_tree
        )
        row = trees * (descend * depth + rates.add_vote * len(candidates))
        memory = ranked_bytes(shape, ranked) + _ROW_BYTES * shape.rows + _NODE_BYTES * trees * nodes
        return Cost(fit, row, row * min(0.3, depth / 4 / shape.columns), memory)

    def fit(
        self, train: DataView, candidates: Sequence[ForestParams], seed: int, scale: bool
    ) -> Model:
        shape = Shape(len(train), len(train.columns), train.n_classes)
        shared = candidates[0]
        choices = [candidate.choice(shape) for candidate in candidates]
        count, limit = largest_choice(choices)
        growth = Growth(
            mtry=shared.columns_tried(shape),
            limit=limit,
            min_leaf=shared.min_leaf,
            criterion=shared.criterion_code,
            exact=False,
            inner_votes=any(choice.limit != limit for choice in choices),
            seed=seed,
        )
        bagging = shared.bagging(len(train), seed)
        weights = fitting_weights(train, shared.class_weight)
        data = TreeData.of(train, weights, seed)
        trees = data.grow_forest(growth, bagging, count)
        return ForestModel(trees, data.order, train.target.outputs, choices, data, bagging)

    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        return TreeModel(*restore_trees(arrays))


LEARNER = Forest()
