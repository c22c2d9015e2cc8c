"""From a training set to grown trees: the memory and the batches around the grower."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.data.views import DataView
from tenfold_workers.jit.threads import THREADS, chunks, spread
from tenfold_workers.learners.trees.bagging import Bagging, draw_bag
from tenfold_workers.learners.trees.binning import Ranks, rank_columns
from tenfold_workers.learners.trees.grower import Growth, Targets, grow_trees
from tenfold_workers.learners.trees.nodes import NODE, VOTE, Trees, join
from tenfold_workers.learners.trees.target_encoding import CategoryOrder
from tenfold_workers.learners.trees.workspace import make_workspace


@dataclass(frozen=True)
class TreeData:
    """A training set made ready for trees."""

    train: DataView
    order: CategoryOrder
    targets: Targets
    unit: float
    """The targets were divided by this power of two, so that their squares stay in range."""

    @classmethod
    def of(cls, train: DataView, weights: Floats, seed: int) -> TreeData:
        unit = 1.0 if train.n_classes else 2.0 ** (int(np.frexp(np.abs(train.y).max())[1]) - 1)
        # The grower tells an empty bucket by its lack of weight.
        weights = np.maximum(weights, 1e-100)
        targets = Targets(train.y / unit, weights, train.n_classes)
        return cls(train, CategoryOrder.fit(train, weights, seed), targets, unit)

    def training_rows(self, rows: slice | Ints = slice(None)) -> Floats:
        """(rows, columns), as the trees saw them."""
        return np.ascontiguousarray(self.order.training_columns(self.train, rows, slice(None)).T)

    def grow_forest(self, growth: Growth, bagging: Bagging, count: int) -> Trees:
        def on_shared_ranks(trees: slice) -> Trees:
            draws = np.array([draw_bag(bagging, tree) for tree in range(trees.start, trees.stop)])
            return self._grow(ranks, self.targets, growth, draws, trees.start)[0]

        def on_own_ranks(tree: int) -> Trees:
            draws = draw_bag(bagging, tree)
            rows = np.flatnonzero(draws > 0)
            y, weights, classes = self.targets
            own = self._ranks_of(rows)
            targets = Targets(y[rows], weights[rows], classes)
            return self._grow(own, targets, growth, draws[None, rows], tree)[0]

        if has_small_bags(bagging.rows, bagging.draws):
            return join(spread(on_own_ranks, range(count)))
        ranks = self._ranks()
        room_for = min(2**20, 2**23 // max(self.targets.classes, 1)) // bagging.rows
        batch = min(room_for, math.ceil(count / THREADS.get()))
        return join(spread(on_shared_ranks, chunks(count, batch)))

    def grow_tree(self, growth: Growth) -> tuple[Trees, Floats]:
        """One tree on every row, and each inner node's gain in purity."""
        ranks = self._ranks()
        return self._grow(ranks, self.targets, growth, np.ones((1, len(self.train)), np.int32), 0)

    def _ranks(self) -> Ranks:
        return self.order.memo(self.train).get(partial(self._ranks_of, slice(None)), "ranks")

    def _ranks_of(self, rows: slice | Ints) -> Ranks:
        train = self.train
        read = partial(self.order.training_columns, train, rows)
        return rank_columns(read, train.in_bytes & train.columns.numeric, len(train.rows[rows]))

    def _grow(
        self, ranks: Ranks, targets: Targets, growth: Growth, draws: Array, first_tree: int
    ) -> tuple[Trees, Floats]:
        most_nodes = 2 * int(np.count_nonzero(draws))
        outputs = max(targets.classes, 1)
        most_votes = most_nodes * outputs if growth.inner_votes else most_nodes + outputs
        starts = np.zeros((2, len(draws) + 1), np.int64)
        trees = Trees(np.empty(most_nodes, NODE), np.empty(most_votes, VOTE), *starts)
        workspace = make_workspace(ranks, outputs, growth.mtry, growth.exact)
        grow_trees(targets, growth, draws, first_tree, workspace, trees)
        trees.nodes.resize(starts[0, -1], refcheck=False)
        trees.votes.resize(starts[1, -1], refcheck=False)
        if self.unit != 1:
            trees.votes["value"] *= self.unit
        return trees, workspace.gains


def has_small_bags(rows: int, draws: int) -> bool:
    """Whether ranking each tree's own rows beats ranking the whole training set once."""
    return rows >= 200_000 and draws <= rows // 20
