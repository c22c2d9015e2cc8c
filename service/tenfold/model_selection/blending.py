"""Greedy ensemble selection (Caruana et al., 2004), on out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tenfold.model_selection.out_of_fold import PARTS, parts_of
from tenfold.model_selection.sweep import Sweep
from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.data.views import DataView
from tenfold_workers.postprocessing.spec import OutOfFold

_STEPS = 25
_NEAR_ENOUGH = 1.001
"""A shorter selection within this factor of the best loss is kept, as it has fewer members."""


@dataclass(frozen=True, eq=False)
class Blend:
    weights: Floats
    """For each of the predictions offered. Most are 0."""
    out_of_fold: OutOfFold
    """Cross-fitted: each row is blended with weights that were chosen on other rows."""


def blend(sweep: Sweep, offered: Sequence[OutOfFold]) -> Blend:
    """The predictions are all for the same rows."""
    view = offered[0].view(sweep.data.dataset)
    outputs = np.array([each.outputs for each in offered])
    parts = parts_of(sweep, view.rows)
    products = _residual_products(outputs, view, parts)
    cross_fitted = np.empty(outputs.shape[1:])
    for part in range(PARTS):
        weights = greedy_weights(np.delete(products, part, axis=0).sum(axis=0))
        cross_fitted[parts == part] = np.tensordot(weights, outputs[:, parts == part], 1)
    return Blend(greedy_weights(products.sum(axis=0)), OutOfFold(offered[0].tests, cross_fitted))


def greedy_weights(products: Floats) -> Floats:
    """Adds, again and again, the member that most lowers the average's squared error.

    That error needs only the cross-products of the members' residuals.
    """
    counts, steps = np.zeros(len(products)), []
    for size in range(1, _STEPS + 1):
        losses = counts @ products @ counts + 2 * products @ counts + products.diagonal()
        counts[losses.argmin()] += 1
        steps.append((max(losses.min(), 0) / size**2, counts / size))
    best = min(loss for loss, _ in steps)
    return next(weights for loss, weights in steps if loss <= _NEAR_ENOUGH * best)


def _residual_products(outputs: Floats, view: DataView, parts: Ints) -> Floats:
    """(parts, members, members)"""
    residuals = outputs - view.target.ideal(view.y)
    residuals /= np.abs(residuals).max() or 1  # so that their squares stay in range
    if view.weights is not None:
        residuals *= np.sqrt(view.weights)[:, None]
    by_part = (residuals[:, parts == part].reshape(len(outputs), -1) for part in range(PARTS))
    return np.array([flat @ flat.T for flat in by_part])
