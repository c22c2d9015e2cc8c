"""How predictions move with a feature: partial dependence, ICE curves and ALE."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.records import Record
from tenfold_workers.data.views import Columns, DataView
from tenfold_workers.hashing import pick_rows
from tenfold_workers.inspection.swaps import Probe
from tenfold_workers.pipeline import Pipeline

_TAIL = 0.025
"""The share of rows left off each end of a grid, where there are too few to say much."""
_ALE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class DependenceGrid:
    features: tuple[int, ...]
    """One feature, or a pair."""
    points: Floats
    """(points, features)"""


@dataclass(frozen=True, eq=False)
class DependenceRequest:
    grids: tuple[DependenceGrid, ...]
    max_rows: int
    ice_rows: int


@dataclass(frozen=True, eq=False)
class Curves(Record):
    """For one grid. A pair of features has only its partial dependence."""

    weight: float
    """Of the rows behind them, for averaging over folds."""
    partial_dependence: Floats
    """(points, outputs)"""
    ale: Floats | None = None
    """(points, outputs)"""
    ice: Floats | None = None
    """(rows, points, outputs)"""
    ice_rows: Ints | None = None
    """Positions in the dataset."""


def grid_for(dataset: Dataset, features: tuple[int, ...], points: int) -> DependenceGrid:
    """Observed values: the commonest categories, or quantiles. A pair gives every combination."""
    axes = []
    for feature in features:
        column = dataset.x[:, feature]
        column = column[~np.isnan(column)]
        values, counts = np.unique(column, return_counts=True)
        if len(values) > points and dataset.levels[feature]:
            values = np.sort(values[np.argsort(-counts, kind="stable")[:points]])
        elif len(values) > points:
            shares = np.linspace(_TAIL, 1 - _TAIL, points)
            chosen = np.unique(np.searchsorted(np.cumsum(counts), shares * len(column)))
            if len(chosen) < points / 2:  # one value fills most rows, so spread over the others
                chosen = np.union1d(chosen, (shares[::2] * len(values)).astype(np.int64))
            values = values[chosen]
        axes.append(values)
    return DependenceGrid(
        features, np.stack([a.ravel() for a in np.meshgrid(*axes, indexing="ij")], axis=1)
    )


def dependence(
    pipeline: Pipeline, test: DataView, request: DependenceRequest, seed: int
) -> tuple[Curves, ...]:
    test = test.take(pick_rows(len(test), request.max_rows, seed, "dependence rows"))
    probe = Probe(pipeline, test.by_row(), test.target.outputs)
    weights = np.ones(len(test)) if test.weights is None else test.weights
    shown = pick_rows(len(test), request.ice_rows, seed, "curves")

    def curves_of(grid: DependenceGrid) -> Curves:
        picks = np.repeat(np.arange(len(grid.points))[:, None], len(test), axis=1)
        by_row = _at_points(probe, test.dataset, grid, picks)
        curves = Curves(float(weights.sum()), np.average(by_row, axis=1, weights=weights))
        if len(grid.features) > 1:
            return curves
        ale = _accumulated_effects(
            pipeline, test.dataset, grid, max(len(test), 2 * len(grid.points)), seed
        )
        ice = by_row[:, shown].swapaxes(0, 1)
        return replace(curves, ale=ale, ice=ice, ice_rows=test.rows[shown])

    return tuple(map(curves_of, request.grids))


def _at_points(probe: Probe, dataset: Dataset, grid: DependenceGrid, picks: Ints) -> Floats:
    """(variants, rows, outputs), with the grid's features set to the picked points."""
    donors = np.tile(dataset.x[0], (len(grid.points), 1))
    donors[:, grid.features] = grid.points
    for _, predicted in probe.swapped(donors, picks, [grid.features]):
        return np.asarray(predicted[0])
    return np.tile(probe.prediction, (len(picks), 1, 1))


def _accumulated_effects(
    pipeline: Pipeline, dataset: Dataset, grid: DependenceGrid, most_rows: int, seed: int
) -> Floats:
    """(points, outputs), after Apley and Zhu (2020). Each step between two points is measured on
    rows that lie there. They come from the whole table, so that a small fold leaves no step empty.
    """
    points = grid.points[:, 0]
    [feature] = grid.features
    drawn = pick_rows(dataset.n_rows, _ALE_ROWS, seed, "effects")
    values = dataset.x[drawn, feature]
    inside = (
        np.isin(values, points)
        if dataset.levels[feature]
        else ((values >= points[0]) & (values <= points[-1]))
    )
    drawn, values = drawn[inside], values[inside]
    members = [drawn[(values >= a) & (values <= b)] for a, b in pairwise(points)]
    each = max(1, most_rows // len(points))
    members = [rows[pick_rows(len(rows), each, seed, k)] for k, rows in enumerate(members)]
    steps = np.repeat(np.arange(len(members)), [len(rows) for rows in members])
    effects = np.zeros((len(points), dataset.target.outputs))
    if not len(steps):
        return effects
    view = DataView(dataset, np.concatenate(members), Columns.of(dataset.levels))
    weights = np.ones(len(view)) if view.weights is None else view.weights
    # With only two variants of each row, predicting both is quicker than any shortcut.
    x = np.tile(view.by_row(), (2, 1))
    x[:, feature] = points[np.concatenate([steps, steps + 1])]
    low, high = np.split(pipeline.predict(x)[0], 2)
    shares = weights / np.bincount(steps, weights)[steps]
    np.add.at(effects, steps + 1, (high - low) * shares[:, None])
    effects = effects.cumsum(axis=0)
    at_rows = np.array([np.interp(values, points, effect) for effect in effects.T])
    row_weights = None if dataset.weights is None else dataset.weights[drawn]
    return np.asarray(effects - np.average(at_rows, axis=1, weights=row_weights))
