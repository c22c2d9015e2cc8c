"""A training set that is ready to be searched, for any number of candidates."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.base import Count, Model, Params, Paths, Swap
from tenfold_workers.data.memo import NO_MEMO, Memo
from tenfold_workers.data.validation import require
from tenfold_workers.data.views import Columns
from tenfold_workers.jit.decorators import kernel
from tenfold_workers.jit.threads import chunks, spread
from tenfold_workers.learners.neighbours.onnx import vote_for_row
from tenfold_workers.learners.neighbours.search import Distance, NeighbourSearch, suits_tree
from tenfold_workers.learners.neighbours.vote import KnnCandidates, Voters, vote
from tenfold_workers.nearest import Neighbours, nearest
from tenfold_workers.onnx_graph import Tensor

_MOSTLY_ROUNDING = 1e-4
"""A distance that falls to this share of itself is measured again."""


class KnnParams(Params):
    k: Count = 5
    weights: Literal["uniform", "distance"] = "uniform"
    distance: Distance = "euclidean"


class KnnModel(Model):
    breaks_ties = True

    def __init__(
        self, x: Floats, voters: Voters, candidates: Sequence[KnnParams], memo: Memo = NO_MEMO
    ) -> None:
        self.x = x
        self.voters = voters
        self.candidates = candidates
        self._memo = memo
        k = np.array([c.k for c in candidates])
        by_distance = np.array([c.weights == "distance" for c in candidates])
        order = np.lexsort((k, by_distance))
        self.ordered = KnnCandidates(k[order], by_distance[order], order)
        self.k = int(k.max())

    @property
    def stores_training_rows(self) -> bool:
        return True

    @cached_property
    def search(self) -> NeighbourSearch:
        return NeighbourSearch(self.x, self.candidates[0].distance)

    def predict(self, x: Floats) -> Floats:
        out = np.empty((len(self.candidates), len(x), self.voters.outputs))

        def fill(part: slice) -> None:
            what = "neighbours", self.candidates[0].distance, self.k, x[part]
            for where, found in self._memo.each(lambda: self.search.find(x[part], self.k), *what):
                out[:, part][:, where] = self._vote(found)

        spread(fill, chunks(len(x), 2048))
        return out

    def with_other_targets(self, x: Floats) -> Callable[[Floats], Floats]:
        found = [neighbours for _, neighbours in self.search.find(x, self.k)]

        def predict(y: Floats) -> Floats:
            voters = Voters.of(y, self.voters.weight, self.voters.outputs, self.voters.seed)
            return np.concatenate([self._vote(own, voters) for own in found], axis=1)

        return predict

    def predict_swapped(self, x: Floats, swap: Swap) -> Floats:
        """Corrects each row's distances for the swapped columns, instead of searching again."""
        if self.search.distance == "cosine" or suits_tree(*self.x.shape):
            return super().predict_swapped(x, swap)
        points, donors = self.search.place(x), self.search.place(swap.donors)
        by_column = np.ascontiguousarray(self.search.train.T)
        columns = np.concatenate(swap.groups)
        starts = np.cumsum([0, *map(len, swap.groups)])
        out = np.empty((len(swap.groups), len(swap.picks), len(x), self.voters.outputs))
        out[:] = self.predict(x)

        def fill(row: int) -> None:
            point = points[row]
            swapped = donors[swap.picks[:, row]]
            distances = self.search.distances(points[row : row + 1])[0]
            differs = np.logical_or.reduceat((swapped != point)[:, columns], starts[:-1], axis=1)
            changes = np.array(np.nonzero(differs.T))
            for part in chunks(changes.shape[1], 2**17 // len(self.x)):
                group, variant = changes[:, part]
                work = _Changes(columns, starts, group, variant)
                moved = _move(distances, point, swapped, by_column, work, self.search.squared)
                out[group, variant, row] = self._vote(nearest(moved, self.k))[0]

        spread(fill, range(len(x)))
        return out

    def predict_paths(self, x: Floats, paths: Paths) -> Floats:
        """Corrects the distances at each step."""
        if self.search.distance == "cosine" or suits_tree(*self.x.shape):
            return super().predict_paths(x, paths)
        points, starts = self.search.place(x), self.search.place(paths.starts)
        by_column = np.ascontiguousarray(self.search.train.T)
        out = np.empty((len(x), len(starts), paths.steps + 1, self.voters.outputs))
        for path, (start, switches) in enumerate(zip(starts, paths.switches, strict=True)):
            first = self.search.distances(start[None])[0]
            for rows in chunks(len(x), 2**17 // ((paths.steps + 1) * len(self.x))):
                walk = start, switches, paths.steps
                distances = _walk(first, points[rows], walk, by_column, self.search.squared)
                votes = self._vote(nearest(distances, self.k))
                out[rows, path] = votes.reshape(-1, *out.shape[2:])
        out[:, :, -1] = self.predict(x)[0, :, None]  # free of the corrections' rounding
        return out

    def to_onnx(self, x: Tensor) -> Tensor:
        return x.map_rows(
            partial(vote_for_row, self.search, self.voters, self.k, self.ordered.by_distance[0])
        )

    def validate(self, columns: Columns) -> int:
        require(self.x.shape[1] == len(columns), "the neighbours have other columns")
        return self.voters.outputs

    def _vote(self, found: Neighbours, voters: Voters | None = None) -> Floats:
        take_root = self.candidates[0].distance == "euclidean"
        return vote(found, voters or self.voters, self.ordered, take_root)

    def export(self) -> NamedArrays:
        voters = {name: np.asarray(value) for name, value in self.voters._asdict().items()}
        return voters | {"x": self.x, "params": np.array(self.candidates[0].model_dump_json())}


class _Changes(NamedTuple):
    columns: Ints
    starts: Ints
    """Of each group's among those columns."""
    group: Ints
    variant: Ints
    """These two for each swap that changes the point."""


@kernel
def _move(
    distances: Floats,
    point: Floats,
    swapped: Floats,
    by_column: Floats,
    changes: _Changes,
    squared: bool,
) -> Floats:
    """(changes, training rows): distances from the point with one group swapped."""
    out = np.empty((len(changes.group), len(distances)))
    for change in range(len(out)):
        group, donor = changes.group[change], swapped[changes.variant[change]]
        members = changes.columns[changes.starts[group] : changes.starts[group + 1]]
        moved = out[change]
        for i in range(len(moved)):
            moved[i] = distances[i]
        lost = 0
        for j in members:
            old, new, values = point[j], donor[j], by_column[j]
            if old == new:
                continue
            for i in range(len(moved)):
                before, after = abs(values[i] - old), abs(values[i] - new)
                rest = moved[i] - (before * before if squared else before)
                moved[i] = rest + (after * after if squared else after)
                lost += moved[i] < _MOSTLY_ROUNDING * distances[i]
        for i in range(len(moved) if lost else 0):
            if moved[i] < _MOSTLY_ROUNDING * distances[i]:
                moved[i] = _measure(point, donor, members, by_column[:, i], squared)
    return out


@kernel
def _walk(
    first: Floats, points: Floats, path: tuple[Floats, Ints, int], by_column: Floats, squared: bool
) -> Floats:
    """(points x (steps + 1), training rows): distances at each step from the start to a point."""
    start, switches, steps = path
    out = np.zeros((len(points) * (steps + 1), len(first)))
    for row in range(len(points)):
        own = out[row * (steps + 1) : (row + 1) * (steps + 1)]
        for j in range(len(start)):
            old, new, values, change = start[j], points[row, j], by_column[j], own[switches[j]]
            for i in range(len(first) if old != new else 0):
                before, after = abs(values[i] - old), abs(values[i] - new)
                change[i] += after * after - before * before if squared else after - before
        for taken in range(steps + 1):
            so_far, now = own[taken - 1] if taken else first, own[taken]
            for i in range(len(first)):
                total = so_far[i] + now[i]
                now[i] = total if total > 1e-12 * so_far[i] else 0.0
    return out


@kernel
def _measure(point: Floats, donor: Floats, swapped: Ints, row: Floats, squared: bool) -> float:
    moved = point.copy()
    for j in swapped:
        moved[j] = donor[j]
    total = 0.0
    for j in range(len(moved)):
        difference = abs(moved[j] - row[j])
        total += difference * difference if squared else difference
    return total
