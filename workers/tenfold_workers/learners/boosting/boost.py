"""Gradient boosting. One fit serves every number of rounds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tenfold_workers.arrays import Floats, NamedArrays
from tenfold_workers.base import Budget, Cost, Learner, Model, Shape
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.views import DataView
from tenfold_workers.jit.simd import WIDTH
from tenfold_workers.learners.boosting.booster import Booster
from tenfold_workers.learners.boosting.model import BoostModel
from tenfold_workers.learners.boosting.params import MOST_LEAVES, BoostParams
from tenfold_workers.learners.checkpoints import checkpoint_rounds
from tenfold_workers.learners.trees.model import Choice
from tenfold_workers.learners.trees.nodes import UNLIMITED_DEPTH, Limit

_LEAST_ADVANCE = 0.4
"""Rounds times the learning rate, between checkpoints. Over less, chance hides the trend."""
_USUAL_LENGTH = 0.6
"""Rounds times the learning rate, over the root of the rows, at which a fit tends to stop."""
_MANY_CLASSES = 8
_MOST_COLUMNS = 100
"""About how many a tree of the default grid may choose from."""
_CELL_BYTES, _ROW_BYTES, _LEAF_BYTES = 3, 96, 160


@dataclass(frozen=True)
class _Rates:
    bin_cell: float = 2.8e-8
    partition_row: float = 2.2e-9
    """At each depth."""
    histogram_cell: float = 1.9e-10
    """At each depth."""
    cut_block: float = 1.5e-9
    """For each row and block of columns at each depth, with random cuts."""
    split: float = 7e-8
    scan_bin: float = 2.3e-8
    """For each split, and each block of columns."""
    descend: float = 3.6e-9
    """For each depth."""


class Boost(Learner[BoostParams]):
    params = BoostParams
    title = "gradient-boosted trees"
    native = True
    blend_each_fit = True
    tries_log_target = True
    budget = Budget(seconds=160, fewest_rows=100_000, give_up_at=4)
    rates: _Rates = _Rates()

    def path(self, params: BoostParams) -> set[str]:
        return {"rounds"}

    def default_grid(self, shape: Shape) -> dict[str, list[Any]]:
        return self.portfolio(shape)[0]

    def portfolio(self, shape: Shape) -> list[dict[str, list[Any]]]:
        """Symmetric trees with random cuts suit smooth targets and few rows, and leaf-wise trees
        suit sharp rules and many rows.
        """
        large = shape.rows >= 10_000
        most = min(1.0, float(f"{_MOST_COLUMNS / max(shape.columns, 1):.1g}"))
        shared = {"learning_rate": 0.1 if shape.rows < 250 else 0.06, "row_fraction": 0.85}
        smooth = {"symmetric": True, "random_cuts": True, "column_fraction": most}
        smooth |= {"leaves": 128 if large else 64, "min_leaf": 1, "l2": 3}
        sharp = {"symmetric": False, "column_fraction": most / 2}
        sharp |= {"leaves": 48 if large else 24, "min_leaf": 10}
        settings = [sharp, smooth] if large else [smooth, sharp]
        if shape.classes > _MANY_CLASSES:  # Each class has its own tree in every round.
            quick = {"learning_rate": 0.25, "rounds": 150, "leaves": 16, "min_leaf": 3}
            settings = [sharp | quick | {"random_cuts": True}]
        return [{name: [value] for name, value in (shared | own).items()} for own in settings]

    def example_grid(self, n_classes: int) -> dict[str, list[Any]]:
        return {"learning_rate": [0.3], "row_fraction": [0.8], "leaves": [6], "rounds": [2, 7, 20]}

    def cheaper_grids(self, grid: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        yield "learning_rate", max(0.2, grid["learning_rate"])
        yield "rounds", grid.get("rounds", 300)

    def param_bounds(self, n_features: int) -> dict[str, tuple[float, float]]:
        fractions = dict.fromkeys(("learning_rate", "column_fraction", "row_fraction"), (0.0, 1.0))
        counts = dict.fromkeys(("min_leaf", "max_depth", "rounds"), (1.0, math.inf))
        return fractions | counts | {"leaves": (2, MOST_LEAVES)}

    def fits_log_odds(self, params: BoostParams) -> bool:
        return True

    def complexity(self, params: BoostParams, shape: Shape) -> tuple[float, ...]:
        length = params.rounds * params.learning_rate
        return (params.leaves_for(shape.rows), -params.min_leaf, -params.l2, length)

    def check(self, params: BoostParams, dataset: Dataset) -> None:
        params.check(dataset)

    def checkpoints(self, params: BoostParams) -> list[dict[str, Any]]:
        if not params.early_stopping:
            return []
        least = max(1, round(_LEAST_ADVANCE / params.learning_rate))
        return [{"rounds": count} for count in checkpoint_rounds(least, params.rounds)]

    def stages(
        self,
        train: DataView,
        candidates: Sequence[BoostParams],
        seed: int,
        watched: Sequence[DataView],
    ) -> Iterator[Floats]:
        booster = Booster(train, candidates[0], seed, watched)
        for params in candidates:
            if params.rounds > booster.rounds:
                booster.grow_to(params.rounds)
            yield booster.watched_outputs()

    def cost(self, candidates: Sequence[BoostParams], shape: Shape) -> Cost:
        params, rates = candidates[0], self.rates
        rounds = max(candidate.rounds for candidate in candidates)
        watching = params.early_stopping and len(candidates) > 1
        if watching:
            rounds = min(rounds, math.ceil(_USUAL_LENGTH * shape.rows**0.5 / params.learning_rate))
        per_round = shape.classes if shape.classes > 2 else 1
        trees = rounds * per_round
        rows = shape.rows * params.row_fraction
        columns = max(1, shape.columns * params.column_fraction)
        leaves = min(params.leaves_for(shape.rows), 1 + rows / (2 * params.min_leaf))
        depth = (1 if params.symmetric else 1.3) * math.log2(leaves + 1)
        blocks = math.ceil(columns / WIDTH)
        bins = blocks * (3 if params.random_cuts else params.bins_for(shape.rows))
        per_row = rates.partition_row * depth
        if params.random_cuts:
            histograms = rates.cut_block * rows * blocks * depth
        else:
            histograms = rates.histogram_cell * rows * columns * (depth + 3)
        per_tree = (
            shape.rows * per_row + histograms + leaves * (rates.split + rates.scan_bin * bins)
        )
        cells = shape.rows * shape.columns
        descending = trees * rates.descend * depth
        for_rows = _CELL_BYTES * cells + (_ROW_BYTES + 16 * per_round) * shape.rows
        for_leaves = leaves * (8 * WIDTH * bins + _LEAF_BYTES * trees)
        return Cost(
            fit_seconds=rates.bin_cell * cells + trees * per_tree,
            row_seconds=trees * per_row if watching else descending,
            swap_seconds=descending * min(0.5, depth / 2 / shape.columns),
            memory=for_rows + for_leaves,
        )

    def fit(
        self, train: DataView, candidates: Sequence[BoostParams], seed: int, scale: bool
    ) -> Model:
        booster = Booster(train, candidates[0], seed)
        trees = booster.grow_to(max(candidate.rounds for candidate in candidates))
        objective = booster.objective
        per_round = len(objective.intercepts)
        choices = [Choice(c.rounds * per_round, Limit(0, UNLIMITED_DEPTH)) for c in candidates]
        return BoostModel(
            trees, booster.order, per_round, choices, objective.loss, objective.intercepts
        )

    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        return BoostModel.restore(arrays)


LEARNER = Boost()
