"""Exact neighbour search: a quick pass in float32 shortlists rows, and float64 measures those."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.jit.decorators import kernel, summing_kernel, unsigned
from tenfold_workers.jit.threads import chunks
from tenfold_workers.learners.neighbours.products import MOST_COLUMNS, as_panels, shortlist_products
from tenfold_workers.nearest import TIE, Neighbours, in_order, nearest, shortlist

Distance = Literal["euclidean", "manhattan", "cosine"]

_PANEL_QUERIES = 240
_FAR = 1e100
"""Queries are clipped to this many times the training rows' size, so that squares stay finite."""


def suits_tree(rows: int, columns: int) -> bool:
    """Whether a k-d tree beats comparing every pair."""
    return rows >= 8_000 * 2 ** max(0, columns - 3) and columns <= 10


class NeighbourSearch:
    """Distances come in a unit of the search's own, which no vote depends on."""

    def __init__(self, train: Floats, distance: Distance) -> None:
        self.distance = distance
        self.squared = distance != "manhattan"
        largest = 1.0 if distance == "cosine" else max(train.max(initial=0), -train.min(initial=0))
        # A power of two rescales without rounding.
        self.factor = 2.0 ** -max(int(np.frexp(largest)[1]), -1000)
        self.train = self.place(train, spare_axis=-1)

    def place(self, x: Floats, spare_axis: int = -2) -> Floats:
        """Rows as points of the space that is searched."""
        if self.distance != "cosine":
            with np.errstate(over="ignore"):
                points = x * self.factor
            return points if spare_axis == -1 else points.clip(-_FAR, _FAR, out=points)
        # On the unit sphere, cosine distance is half the squared distance. Rows of zeros go on
        # spare axes, at right angles to all else.
        x = np.nan_to_num(x)  # scaling can make a far query infinite
        largest = np.abs(x).max(axis=1, initial=0, keepdims=True)
        points = np.pad(x / np.where(largest > 0, largest, 1), ((0, 0), (0, 2)))
        points[largest[:, 0] == 0, spare_axis] = 1
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))

    def find(self, x: Floats, k: int) -> Iterator[tuple[slice, Neighbours]]:
        """The neighbours of a few queries at a time. Euclidean and cosine distances are squared."""
        n, columns = self.train.shape
        use_tree = suits_tree(n, columns) and columns > 0
        for part in chunks(len(x), 1024 if use_tree else len(x)):
            points = self.place(x[part])
            if use_tree and (listed := self._list_by_tree(points, k)):
                yield part, self._measure(points, *listed)
                continue
            # BLAS repacks the training rows for each product, which many columns make costly.
            fewest = _PANEL_QUERIES if self._in_panels else max(64, 2 * columns)
            for few in chunks(len(points), min(max(fewest, 2**19 // n), 2**24 // n)):
                where = slice(part.start + few.start, part.start + few.stop)
                if len(x) <= 2:  # too few to repay the float32 copy
                    yield where, nearest(self.distances(points[few]), k)
                else:
                    yield where, self._measure(points[few], *self._list_roughly(points[few], k))

    def distances(self, points: Floats) -> Floats:
        """(points, training rows), exactly."""
        n = len(self.train)
        starts = np.arange(len(points) + 1) * n
        rows = np.tile(np.arange(n), len(points))
        return _distances(points, self.train, starts, rows, self.squared).reshape(-1, n)

    def _measure(self, points: Floats, starts: Ints, rows: Ints) -> Neighbours:
        return in_order(starts, rows, _distances(points, self.train, starts, rows, self.squared))

    def _list_roughly(self, points: Floats, k: int) -> tuple[Ints, Ints]:
        centre, train = self._rough_train
        queries = np.ones((len(points), len(centre) + 1), np.float32)
        queries[:, :-1] = (points - centre).clip(-1e15, 1e15)
        # A true neighbour is little further from the centre than its query is, so the query's own
        # size bounds the rounding error of every distance that matters.
        rounding = 2.4e-7 * np.sqrt(len(centre) + 2)
        if self.squared:
            slack = 20 * np.square(queries[:, :-1], dtype=np.float64).sum(axis=1)
        else:
            slack = 4 * np.abs(queries[:, :-1], dtype=np.float64).sum(axis=1)
        limits = k, slack * rounding + 1e-30, 4 * rounding
        if self._in_panels:
            return shortlist_products(queries, train, len(self.train), *limits)
        return shortlist(queries @ train if self.squared else _manhattan(queries, train), *limits)

    @property
    def _in_panels(self) -> bool:
        return self.squared and self.train.shape[1] <= MOST_COLUMNS

    @cached_property
    def _rough_train(self) -> tuple[Floats, Array]:
        """Centred columns. For squares, the product with [q, 1] is |t - q|² - |q|²."""
        centre = self.train.mean(axis=0)
        rough = _centred(self.train, centre, self.squared)
        if self._in_panels:
            return centre, as_panels(rough)
        return centre, rough.T if self.squared else np.ascontiguousarray(rough.T)

    def _list_by_tree(self, points: Floats, k: int) -> tuple[Ints, Ints] | None:
        """None if so many rows tie that comparing every pair is the better way."""
        for count in (k + 2, 2 * k + 32, 4 * k + 512):
            if count > len(self.train):
                break
            found, rows = self._tree.query(points, count, p=2 if self.squared else 1)
            if (found[:, -1] > found[:, k - 1] * (1 + 4 * TIE)).all():
                return np.arange(len(points) + 1) * count, rows.astype(np.int64).ravel()
        return None

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.train, leafsize=32, balanced_tree=False)


@summing_kernel
def _distances(points: Floats, train: Floats, starts: Ints, rows: Ints, squared: bool) -> Floats:
    out = np.empty(len(rows))
    for query in range(len(points)):
        for entry in range(starts[query], starts[query + 1]):
            row = unsigned(rows[entry])
            total = 0.0
            for j in range(train.shape[1]):
                difference = points[query, j] - train[row, j]
                total += difference * difference if squared else abs(difference)
            out[entry] = total
    return out


@summing_kernel
def _centred(train: Floats, centre: Floats, squared: bool) -> Array:
    out = np.empty((len(train), len(centre) + 1), np.float32)
    for i in range(len(train)):
        size = 0.0
        for j in range(len(centre)):
            difference = train[i, j] - centre[j]
            out[i, j] = -2 * difference if squared else difference
            size += difference * difference
        out[i, len(centre)] = size if squared else 1
    return out


@kernel
def _manhattan(queries: Array, by_column: Array) -> Array:
    columns, n = by_column.shape
    out = np.zeros((len(queries), n), np.float32)
    for first in range(0, n, 1024):  # a tile of training rows stays in cache for every query
        for query in range(len(queries)):
            totals = out[query, first : first + 1024]
            for j in range(0, columns - 1, 2):
                a, b = by_column[j, first : first + 1024], by_column[j + 1, first : first + 1024]
                at_a, at_b = queries[query, j], queries[query, j + 1]
                for i in range(len(totals)):
                    totals[i] += abs(a[i] - at_a) + abs(b[i] - at_b)
    return out
