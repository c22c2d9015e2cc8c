"""One fit in progress, to which rounds can be added."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tenfold_workers.arrays import Array, Floats
from tenfold_workers.base import fitting_weights
from tenfold_workers.data.views import DataView
from tenfold_workers.jit.simd import WIDTH
from tenfold_workers.jit.threads import chunks
from tenfold_workers.learners.boosting.binning import Bins, bin_columns
from tenfold_workers.learners.boosting.grower import Targets, grow_rounds
from tenfold_workers.learners.boosting.histograms import empty_layout, largest_size
from tenfold_workers.learners.boosting.leaves import LEAF, Growth, Workspace
from tenfold_workers.learners.boosting.losses import Objective, inverse_link
from tenfold_workers.learners.boosting.params import BoostParams
from tenfold_workers.learners.trees.nodes import NODE, UNLIMITED_DEPTH, VOTE, Trees, join
from tenfold_workers.learners.trees.target_encoding import CategoryOrder

_ROWS_PER_CALL = 2**24
"""Summed over trees. A kernel cannot be interrupted."""


class Booster:
    """`watched` has rows to predict as it goes. They never affect the fit."""

    def __init__(
        self, train: DataView, params: BoostParams, seed: int, watched: Sequence[DataView] = ()
    ) -> None:
        weights = np.maximum(fitting_weights(train, params.class_weight), 1e-100)
        self.order = CategoryOrder.fit(train, weights, seed)
        self.objective = Objective.of(train, weights, params.loss)
        self.rounds = 0
        self._bins = _bins(self.order, train, watched, params.bins_for(len(train)))
        self._growth = Growth(
            loss=self.objective.loss,
            learning_rate=float(params.learning_rate),
            max_depth=params.max_depth or UNLIMITED_DEPTH,
            min_leaf=params.min_leaf,
            l2=float(params.l2),
            row_fraction=float(params.row_fraction),
            random_cuts=params.random_cuts,
            symmetric=params.symmetric,
            seed=seed,
        )
        rows, outputs = self._bins.codes.bytes.shape[1], len(self.objective.intercepts)
        scores = np.zeros((outputs, rows))
        scores[:, : len(train)] = self.objective.starts[:, None]
        self._targets = Targets(self.objective.y, weights, _directions(train, params), scores)
        varied = len(self._bins.varied)
        drawn = min(varied, max(1, round(params.column_fraction * varied)))
        self._layout = empty_layout(self._bins, drawn, params.random_cuts)
        leaves = params.leaves_for(len(train))
        self._work = Workspace(
            leaves=np.zeros(leaves, LEAF),
            histograms=np.empty((leaves, largest_size(self._bins, self._layout)), np.float32),
            pairs=np.empty((outputs, 2 * len(train)), np.float32),
            drawn=np.arange(rows, dtype=np.uint32),
            rows=np.empty(rows, np.uint32),
            spare_rows=np.empty(rows, np.uint32),
            spare_numbers=np.empty((2, len(train))),
            codes=np.zeros((len(train), len(self._layout.cuts)), np.uint8),
            gains=np.empty(largest_size(self._bins, self._layout) // 2, np.float32),
            vectors=np.zeros(WIDTH, np.float32),
        )

    def grow_to(self, rounds: int) -> Trees:
        """Gives the new trees, a round's classes one after another."""
        per_call = _ROWS_PER_CALL // self._targets.scores.size
        parts = chunks(rounds - self.rounds, per_call)
        return join([self._grow(part.stop - part.start) for part in parts])

    def watched_outputs(self) -> Floats:
        """(rows, outputs), after the rounds so far."""
        objective, scores = self.objective, self._targets.scores[:, len(self._targets.y) :]
        return inverse_link(objective.loss, objective.intercepts + objective.unit * scores.T)

    def _grow(self, rounds: int) -> Trees:
        count = rounds * len(self.objective.intercepts)
        votes = count * len(self._work.leaves)
        starts = np.zeros((2, count + 1), np.int64)
        trees = Trees(np.empty(2 * votes, NODE), np.empty(votes, VOTE), *starts)
        span = self.rounds, self.rounds + rounds
        grow_rounds(span, self._targets, self._bins, self._growth, self._layout, self._work, trees)
        self.rounds += rounds
        trees.nodes.resize(starts[0, -1], refcheck=False)
        trees.votes.resize(starts[1, -1], refcheck=False)
        trees.votes["value"] *= self.objective.unit
        return trees


def _bins(order: CategoryOrder, train: DataView, watched: Sequence[DataView], most: int) -> Bins:
    def read(part: slice) -> list[Floats]:
        others = (order.new_columns(view, part) for view in watched)
        return [order.training_columns(train, slice(None), part), *others]

    shape = len(train.columns), len(train) + sum(map(len, watched))
    return order.memo(train).get(partial(bin_columns, read, shape, most), "bins", most, *watched)


def _directions(train: DataView, params: BoostParams) -> Array:
    """By column. With two classes the plan speaks of the positive one, and trees of the second."""
    by_feature = np.zeros(len(train.dataset.names), np.float32)
    for name, direction in params.monotone.items():
        by_feature[train.dataset.positions[name]] = direction
    flipped = train.n_classes == 2 and train.target.positive == 0
    signs = np.where(train.columns.numeric, by_feature[train.columns.feature], 0)
    return np.asarray(-signs if flipped else signs, np.float32)
