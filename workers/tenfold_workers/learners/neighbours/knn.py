"""K nearest neighbours. One search serves every k and weighting."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold_workers.arrays import NamedArrays
from tenfold_workers.base import (
    Budget,
    Cost,
    Learner,
    Model,
    Shape,
    fitting_weights,
)
from tenfold_workers.data.validation import checked, finite, integers, require
from tenfold_workers.data.views import DataView
from tenfold_workers.learners.neighbours.model import KnnModel, KnnParams
from tenfold_workers.learners.neighbours.search import suits_tree
from tenfold_workers.learners.neighbours.vote import Voters

_CELL_BYTES = 36
_DISTANCE_BYTES_PER_ROW = 1024
_MOST_DISTANCE_BYTES = 2**27


@dataclass(frozen=True)
class _Rates:
    store_cell: float = 1e-8
    query: float = 1e-6
    neighbour: float = 5e-8
    neighbour_column: float = 3e-10
    vote_output: float = 5e-9
    tree_neighbour: float = 2e-7
    """In a k-d tree of three columns. Each further one adds a half."""
    compare_row: float = 2e-10
    compare_cell: float = 2e-11
    compare_cell_manhattan: float = 6e-11
    swap_training_row: float = 8e-10


class Knn(Learner[KnnParams]):
    params = KnnParams
    title = "k-nearest neighbours"
    scaled = True
    is_lazy = True
    budget = Budget(seconds=40, fewest_rows=5_000, give_up_at=15)
    rates: _Rates = _Rates()

    def path(self, params: KnnParams) -> set[str]:
        return {"k", "weights"}

    def default_grid(self, shape: Shape) -> dict[str, list[Any]]:
        usual = (1, 3, 5, 7, 9, 11, 15, 19, 25, 35, 49, 69, 99)
        k = [k for k in usual if k <= max(1, shape.rows // 2)]
        return {"k": k, "weights": ["uniform", "distance"]}

    def example_grid(self, n_classes: int) -> dict[str, list[Any]]:
        return {"k": [25, 1, 2, 6], "weights": ["distance", "uniform"]}

    def param_bounds(self, n_features: int) -> dict[str, tuple[float, float]]:
        return {"k": (1, math.inf)}

    def complexity(self, params: KnnParams, shape: Shape) -> tuple[float, ...]:
        return (-params.k, params.weights == "distance")

    def obstacle(self, params: KnnParams, shape: Shape) -> str | None:
        if params.k > shape.rows:
            return f"k = {params.k} is more than the {shape.rows} rows of the smallest training set"
        return None

    def cost(self, candidates: Sequence[KnnParams], shape: Shape) -> Cost:
        rates = self.rates
        distance = candidates[0].distance
        k = max(c.k for c in candidates)
        cells = shape.rows * shape.columns
        voting = rates.query + k * (rates.neighbour + rates.neighbour_column * shape.columns)
        voting += len(candidates) * rates.vote_output * max(shape.classes, 2)
        if suits_tree(shape.rows, shape.columns):
            descent = rates.tree_neighbour * (k + 4) * 1.5 ** max(0, shape.columns - 3)
            search = swap = voting + descent
        else:
            per_cell = (
                rates.compare_cell_manhattan if distance == "manhattan" else rates.compare_cell
            )
            search = voting + rates.compare_row * shape.rows + per_cell * cells
            corrected = rates.query + rates.swap_training_row * shape.rows
            swap = search if distance == "cosine" else corrected
        distances = min(_DISTANCE_BYTES_PER_ROW * shape.rows, _MOST_DISTANCE_BYTES)
        return Cost(rates.store_cell * cells, search, swap, _CELL_BYTES * cells + distances)

    def fit(
        self, train: DataView, candidates: Sequence[KnnParams], seed: int, scale: bool
    ) -> Model:
        voters = Voters.of(train.y, fitting_weights(train), train.target.outputs, seed)
        if max(c.k for c in candidates) > len(train):
            raise ValueError(f"k is more than the {len(train)} rows of this training set")
        return KnnModel(train.by_row(), voters, candidates, train.memo)

    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        x = finite(arrays, "x", None, None)
        outputs = int(integers(arrays, "outputs", start=1))
        voters = Voters(
            output=integers(arrays, "output", len(x), stop=outputs),
            value=finite(arrays, "value", len(x)),
            weight=finite(arrays, "weight", len(x), least=0),
            outputs=outputs,
            seed=int(checked(arrays, "seed", np.int64)),
        )
        params = KnnParams.model_validate_json(str(checked(arrays, "params", str)))
        require(x.size > 0 and params.k <= len(x), "k is more than the rows")
        return KnnModel(x, voters, [params])


LEARNER = Knn()
