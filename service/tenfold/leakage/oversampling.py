"""Rows made by SMOTE (Chawla et al., 2002), each on the line between two rows of its class."""

import numpy as np

from tenfold.leakage.similarity import spread_out
from tenfold_workers.arrays import Bools, Floats
from tenfold_workers.data.dataset import Dataset

_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 12
"""In fewer columns, three rows line up by chance."""
_NEIGHBOURS = {3: 16, 4: 48}
_MOST_NEIGHBOURS = 100
"""By the number of columns: the rows among which its parents are sought."""
_STRAIGHT = -0.99999
"""The cosine of the angle that a row makes with its two parents, allowing for rounding."""
_DISTANCES = 10_000_000
_MOST_CLASSES = 30


def oversampling_doubts(dataset: Dataset) -> list[str]:
    if not (share := _share_between_rows(dataset)):
        return []
    return [
        f"About {share:.0%} of the rows lie on a line between two others of their class, as the"
        " synthetic rows of SMOTE do, so models are tested on blends of their training rows. Use"
        ' the table from before the oversampling, with class_weight = "balanced" if need be.'
    ]


def _share_between_rows(dataset: Dataset) -> float:
    """The estimated share of rows that lie between two others; 0 if it is no more than chance."""
    if not 0 < dataset.n_classes <= _MOST_CLASSES:
        return 0.0
    random = np.random.default_rng(0)
    some = random.permutation(dataset.n_rows)[:200]
    numbers = spread_out(np.flatnonzero((dataset.levels == 0) & ~dataset.has_missing), 100)
    continuous = [j for j in numbers if _is_continuous(dataset.x[some, j])][:_MOST_COLUMNS]
    if len(continuous) < _FEWEST_COLUMNS:
        return 0.0
    tested = some[: max(40, _DISTANCES // dataset.n_rows)]
    between = np.zeros(len(tested), bool)
    for label in np.unique(dataset.y[tested]):
        members = np.flatnonzero(dataset.y == label)
        own = dataset.y[tested] == label
        points = dataset.x[members, continuous]
        points /= np.abs(points).max(axis=0) + 1e-300
        points = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-12)
        between[own] = _lie_between(points[np.searchsorted(members, tested[own])], points)
    # SMOTE leaves the largest class alone, whereas rows that line up by nature do so in all.
    untouched = ~np.isin(dataset.y[tested], dataset.y[tested][between])
    if between.sum() < max(4, len(tested) / 25) or untouched.mean() < 0.5 / dataset.n_classes:
        return 0.0
    return float(between.mean())


def _is_continuous(values: Floats) -> bool:
    return bool((values % 1 > 0).any() and len(np.unique(values)) > len(values) / 3)


def _lie_between(rows: Floats, points: Floats) -> Bools:
    count = min(_NEIGHBOURS.get(points.shape[1], _MOST_NEIGHBOURS) + 1, len(points))
    lengths = (points**2).sum(axis=1)
    nearest = [np.argpartition(lengths - 2 * points @ row, count - 1)[:count] for row in rows]
    directions = points[np.array(nearest)] - rows[:, None]
    directions /= np.linalg.norm(directions, axis=2, keepdims=True) + 1e-300
    # Rows that are equal in most columns, as where many values are 0, line up along the others.
    directions[(directions != 0).sum(axis=2) < max(_FEWEST_COLUMNS, points.shape[1] / 2)] = 0
    between = (directions @ directions.transpose(0, 2, 1)).min(axis=(1, 2)) < _STRAIGHT
    # Where the columns follow one line, or a fine curve, all neighbours are in line.
    spans = np.linalg.svd(directions[between], compute_uv=False)[:, _FEWEST_COLUMNS - 1 :]
    between[between] = (spans > 0.2).any(axis=1)
    return np.asarray(between)
