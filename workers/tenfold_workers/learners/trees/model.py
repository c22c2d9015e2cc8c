"""Predicting with grown trees, each candidate using some of them, cut back to its own limit."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints, NamedArrays
from tenfold_workers.base import Model, Paths, Swap
from tenfold_workers.data.validation import integers, require, within
from tenfold_workers.data.views import Columns
from tenfold_workers.jit.threads import chunks, spread
from tenfold_workers.learners.trees import onnx
from tenfold_workers.learners.trees.nodes import NODE, VOTE, Limit, Trees, are_inner
from tenfold_workers.learners.trees.path_predict import add_path_votes
from tenfold_workers.learners.trees.permuted_predict import (
    MOST_VARIANTS,
    Variants,
    add_swapped_votes,
    padded_copy,
)
from tenfold_workers.learners.trees.persistence import read_category_order, read_trees
from tenfold_workers.learners.trees.predictor import add_votes, find_leaves
from tenfold_workers.learners.trees.target_encoding import CategoryOrder
from tenfold_workers.onnx_graph import Tensor

_FOREST_PATHS = 4000
"""Over all of its trees."""


class Choice(NamedTuple):
    trees: int
    limit: Limit

    def at_most(self, trees: int) -> Choice:
        return Choice(min(self.trees, trees), self.limit)


def largest_choice(choices: Sequence[Choice]) -> Choice:
    """The forest that every choice can be cut from."""
    reach = min(c.limit.reach for c in choices)
    depth = max(c.limit.depth for c in choices)
    return Choice(max(choice.trees for choice in choices), Limit(reach, depth))


@dataclass(frozen=True)
class TreeModel(Model):
    trees: Trees
    order: CategoryOrder
    outputs: int
    choices: Sequence[Choice]
    """One per candidate."""

    def predict(self, x: Floats) -> Floats:
        counts = np.array([choice.trees for choice in self.choices])
        votes = self.total_votes(self.order.apply(x), self.choices)
        return self.from_votes(votes, counts[:, None, None])

    def from_votes(self, totals: Floats, trees: Ints | int) -> Floats:
        """Outputs from the total votes of so many trees, which it may overwrite."""
        totals /= trees
        return totals if self.outputs == 1 else totals.clip(0, 1, out=totals)

    def total_votes(
        self, x: Floats, choices: Sequence[Choice], skip: Bools | None = None
    ) -> Floats:
        """(choices, rows, outputs), for ordered categories. `skip` is (trees, rows)."""
        limits = sorted({choice.limit for choice in choices}, key=lambda at: (at.depth, -at.reach))
        counts = sorted({choice.trees for choice in choices})
        places = {limit: place for place, limit in enumerate(limits)}
        out = np.empty((len(choices), len(x), self.outputs))

        def fill(part: slice) -> None:
            totals = np.zeros((len(limits), *out[0, part].shape))
            skipped = np.zeros((0, 0), bool) if skip is None else skip[:, part].copy()
            for trees in zip([0, *counts], counts, strict=False):
                add_votes(self.trees, trees, x[part], np.array(limits), skipped, totals)
                for position, choice in enumerate(choices):
                    if choice.trees == trees[1]:
                        out[position, part] = totals[places[choice.limit]]

        spread(fill, chunks(len(x), 8192))
        return out

    def predict_swapped(self, x: Floats, swap: Swap) -> Floats:
        x, donors = self.order.apply(x), self.order.apply(swap.donors)
        count, limit = self.choices[0]
        sizes = [len(group) for group in swap.groups]
        columns = np.concatenate(swap.groups)
        place, group = np.full((2, x.shape[1]), -1)
        place[columns] = np.arange(len(columns))
        group[columns] = np.repeat(np.arange(len(sizes)), sizes)
        donors = donors[:, columns]
        out = np.empty((len(sizes), len(swap.picks), len(x), self.outputs))

        def fill(part: slice) -> None:
            for some in chunks(len(swap.picks), MOST_VARIANTS):
                values = padded_copy(donors[swap.picks[some, part]].transpose(1, 2, 0))
                changes = np.zeros((len(values), len(sizes), values.shape[2], self.outputs))
                own = np.zeros((len(values), self.outputs))
                variants = Variants(values, place, group)
                add_swapped_votes(self.trees, count, x[part], limit, variants, own, changes)
                out[:, some, part] = changes.transpose(1, 2, 0, 3) + own

        spread(fill, chunks(len(x), max(256, 2**16 // out[:, :MOST_VARIANTS, 0].size)))
        return self.from_votes(out, count)

    def predict_paths(self, x: Floats, paths: Paths) -> Floats:
        """A forest is a mean of trees that are alike, so a few paths for each tree are enough."""
        count, total = self.choices[0].trees, len(paths.starts)
        each = min(total, 2 * math.ceil(_FOREST_PATHS / 2 / count)) if paths.only_mean else total
        totals = self._path_votes(x, paths, each)
        return totals * (total / each / count)

    def _path_votes(self, x: Floats, paths: Paths, each: int) -> Floats:
        out = np.zeros((len(x), len(paths.starts), paths.steps + 2, self.outputs))
        x, starts = self.order.apply(x), self.order.apply(paths.starts)
        count, limit = self.choices[0]
        add_path_votes(self.trees, (count, limit), x, starts, paths.switches, each, out)
        return np.asarray(out[:, :, :-1].cumsum(axis=2))

    def to_onnx(self, x: Tensor) -> Tensor:
        count = float(self.choices[0].trees)
        if self.outputs == 2:  # The first class's trees would only double the file.
            return (self._onnx_votes(x, [1]) / count).clip(0, 1).with_complement()
        return self._onnx_votes(x, range(self.outputs)) / count

    def _onnx_votes(self, x: Tensor, outputs: Iterable[int]) -> Tensor:
        x = onnx.ordered_categories(x, self.order, self.used_columns())
        return onnx.total_votes(x, self.trees, *self.choices[0], outputs)

    def of_candidate(self, position: int) -> Model:
        return replace(self, choices=[self.choices[position]])

    def without_training_rows(self) -> Model:
        return replace(self, order=CategoryOrder(self.order.places, {}))

    def tree(self, position: int) -> TreeModel:
        """One tree alone, for ordered categories."""
        nodes, votes = (first[position : position + 2] for first in self.trees[2:])
        own = self.trees.nodes[slice(*nodes)], self.trees.votes[slice(*votes)]
        trees = Trees(*own, nodes - nodes[0], votes - votes[0])
        return TreeModel(trees, CategoryOrder({}, {}), self.outputs, [self.choices[0].at_most(1)])

    def leaves(self, x: Floats, choice: Choice) -> Ints:
        """(trees, rows): positions in `trees.nodes`, for ordered categories."""
        within = find_leaves(self.trees, choice.trees, x, choice.limit)
        return np.asarray(within + self.trees.first_node[: choice.trees, None])

    def used_columns(self) -> Ints:
        count, limit = largest_choice(self.choices)
        nodes = self.trees.nodes[: self.trees.first_node[count]]
        return np.flatnonzero(np.bincount(nodes["column"], are_inner(nodes, limit)))

    def validate(self, columns: Columns) -> int:
        require(within(self.trees.nodes["column"], 0, len(columns)), "a tree splits no column")
        ordered = {column: len(places) - 1 for column, places in self.order.places.items()}
        categories = {column: count for column, count in enumerate(columns.levels) if count}
        require(ordered == categories, "the trees have other categories")
        return self.outputs

    def export(self) -> NamedArrays:
        trees = self.trees
        count, limit = self.choices[0]
        return {
            **{f"node_{name}": trees.nodes[name] for name in NODE.names or ()},
            **{f"vote_{name}": trees.votes[name] for name in VOTE.names or ()},
            **self.order.export(),
            "first_node": trees.first_node,
            "first_vote": trees.first_vote,
            "shape": np.array([self.outputs, count, *limit]),
        }


def restore_trees(arrays: NamedArrays) -> tuple[Trees, CategoryOrder, int, list[Choice]]:
    outputs, count, reach, depth = integers(arrays, "shape", 4).tolist()
    limit = Limit(reach, depth)
    trees = read_trees(arrays, limit, outputs)
    require(0 < count < len(trees.first_node), "trees are missing")
    return trees, read_category_order(arrays), outputs, [Choice(count, limit)]
