"""Coordinate descent on the rows, for more coefficients than a Gram matrix can hold."""

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.jit.decorators import summing_kernel
from tenfold_workers.learners.linear.columns import StandardColumns, read_column
from tenfold_workers.learners.linear.loss import Loss, Pairs

MOST_SWEEPS = 200
SETTLED = 1e-4
"""Stop once a sweep adds under this fraction of the decrease so far. The next Newton step makes up
the rest.
"""


def descend(
    loss: Loss, pairs: Pairs, fitted: Floats, start: Floats, slope: Floats, penalties: Floats
) -> Floats:
    """Nearly minimises the loss's quadratic model at `start`. `penalties` is (2, pairs)."""
    point = start.copy()
    probabilities = np.zeros_like(fitted) if loss.squared else fitted
    # Each row's Hessian is diag(diagonal) - p p', for its probabilities p.
    diagonal = loss.variances(fitted) + probabilities * probabilities
    changes = np.zeros((len(fitted) + 1, len(loss.weights)))
    model = loss.x, loss.weights * diagonal, probabilities * np.sqrt(loss.weights), slope, penalties
    curvature = np.zeros(len(point))
    order = np.arange(len(point))
    # In a fixed order, correlated columns undo each other's work.
    shuffler = np.random.default_rng(0)
    total = 0.0
    for _ in range(MOST_SWEEPS):
        shuffler.shuffle(order)
        gain = _sweep(*model, pairs.outputs, pairs.columns, order, curvature, changes, point)
        total += gain
        if gain <= SETTLED * total:
            break
    return point


@summing_kernel
def _sweep(
    x: StandardColumns,
    diagonal: Floats,
    probabilities: Floats,
    slope: Floats,
    penalties: Floats,
    outputs: Ints,
    columns: Ints,
    order: Ints,
    curvature: Floats,
    changes: Floats,
    point: Floats,
) -> float:
    """`changes` has each output's change so far and, last, their sum weighted by probability."""
    gain = 0.0
    mixed = changes[len(probabilities)]
    column = np.empty(len(mixed))
    for a in order:
        read_column(column, x, columns[a], 0)
        k = outputs[a]
        own, probability, change = diagonal[k], probabilities[k], changes[k]
        if curvature[a] == 0:
            total = 0.0
            for i in range(len(column)):
                total += column[i] * column[i] * (own[i] - probability[i] * probability[i])
            curvature[a] = total
        gradient = slope[a]
        for i in range(len(column)):
            gradient += column[i] * (own[i] * change[i] - probability[i] * mixed[i])
        unpenalized = curvature[a] * point[a] - gradient
        stiffness = curvature[a] + penalties[1, a]
        excess = abs(unpenalized) - penalties[0, a]
        value = (excess if unpenalized > 0 else -excess) / stiffness if excess > 0 else 0.0
        move = value - point[a]
        if move != 0:
            point[a] = value
            gain += stiffness * move * move
            for i in range(len(column)):
                change[i] += move * column[i]
                mixed[i] += move * column[i] * probability[i]
    return gain
