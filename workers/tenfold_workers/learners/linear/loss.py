"""Squared, logistic and multinomial loss, with their derivatives in some of the coefficients."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.jit.decorators import summing_kernel, summing_step
from tenfold_workers.jit.exponential import exp_nonpositive
from tenfold_workers.jit.threads import chunks
from tenfold_workers.learners.linear.columns import StandardColumns, add_column, dot_column

BLOCK_ROWS = 512
GRAM_ROWS = 2048
LEAST_VARIANCE = 1e-13
"""Keeps the Hessian positive where probabilities round to 0 or 1."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """Some of the coefficients, ordered by output."""

    outputs: Ints
    columns: Ints


class Restricted(NamedTuple):
    """For kernels: a `Loss`, and the `Pairs` that it is a function of."""

    x: StandardColumns
    targets: Floats
    weights: Floats
    squared: bool
    outputs: Ints
    columns: Ints


@dataclass(frozen=True, eq=False)
class Loss:
    x: StandardColumns
    """The first is all 1."""
    targets: Floats
    """(outputs, rows): a number, or indicators of classes. One indicator means logistic loss."""
    weights: Floats
    """They sum to 1."""
    squared: bool

    def on(self, columns: Ints) -> Loss:
        return self if len(columns) == self.x.width else replace(self, x=self.x.take(columns))

    def restricted(self, pairs: Pairs) -> Restricted:
        return Restricted(
            self.x, self.targets, self.weights, self.squared, pairs.outputs, pairs.columns
        )

    def gradient(self, fitted: Floats) -> Floats:
        """(..., outputs, rows) -> (..., outputs, columns)"""
        residuals = fitted - self.targets
        residuals *= self.weights
        gradient = self.x.products(residuals.reshape(-1, len(self.weights)))
        return gradient.reshape(*fitted.shape[:-1], -1)

    def variances(self, fitted: Floats) -> Floats:
        """The diagonal of each row's Hessian. Off it is minus the product of two probabilities."""
        return np.ones_like(fitted) if self.squared else fitted * (1 - fitted) + LEAST_VARIANCE

    def hessian(self, pairs: Pairs, fitted: Floats) -> Floats:
        hessian = np.zeros((len(pairs.columns),) * 2)
        bounds = np.searchsorted(pairs.outputs, np.arange(len(fitted) + 1)).tolist()
        blocks = [slice(*ends) for ends in pairwise(bounds)]
        for rows in chunks(len(self.weights), GRAM_ROWS):
            x = self.x.read(pairs.columns, rows)
            weights = self.weights[rows]
            probabilities = fitted[:, rows]
            roots = np.sqrt(weights * self.variances(probabilities))
            if len(blocks) == 1:
                x *= roots
                hessian += x @ x.T
                continue
            within = []
            for block, root, probability in zip(
                blocks, roots, probabilities * np.sqrt(weights), strict=True
            ):
                scaled = x[block] * root
                within.append(hessian[block, block] + scaled @ scaled.T)
                x[block] *= probability
            hessian -= x @ x.T
            for block, products in zip(blocks, within, strict=True):
                hessian[block, block] = products
        return hessian

    def gram_rows(self, some: Ints, columns: Ints) -> Floats:
        """(some, columns): a part of squared loss's Hessian."""
        products = np.zeros((len(some), len(columns)))
        for rows in chunks(len(self.weights), GRAM_ROWS):
            weighted = self.x.read(some, rows) * self.weights[rows]
            products += weighted @ self.x.read(columns, rows).T
        return products


@summing_kernel
def evaluate(restricted: Restricted, point: Floats, fitted: Floats, slope: Floats) -> float:
    """Gives the loss. Fills `fitted`, (outputs, rows), and the gradient `slope`. It takes a block
    of rows at a time, so that `x` is read from memory once.
    """
    x, targets, weights, squared, outputs, columns = restricted
    slope[:] = 0.0
    count = len(targets)
    loss = 0.0
    work = np.empty((count + 2, BLOCK_ROWS))
    for start in range(0, len(weights), BLOCK_ROWS):
        weight = weights[start : start + BLOCK_ROWS]
        size = len(weight)
        stop = start + size
        for k in range(count):
            for i in range(size):
                work[k, i] = 0.0
        for a in range(len(point)):
            if point[a] != 0:
                add_column(work[outputs[a], :size], point[a], x, columns[a], start)
        if not squared:
            loss += _softmax(work, targets, weight, start)
        for k in range(count):
            row = work[k]
            fit = fitted[k, start:stop]
            target = targets[k, start:stop]
            for i in range(size):
                fit[i] = row[i]
                row[i] = weight[i] * (row[i] - target[i])
            if squared:
                for i in range(size):
                    loss += 0.5 * row[i] * (fit[i] - target[i])
        for a in range(len(point)):
            slope[a] += dot_column(work[outputs[a], :size], x, columns[a], start)
    return loss


@summing_step
def _softmax(work: Floats, targets: Floats, weight: Floats, start: int) -> float:
    """Turns a block's log-odds into probabilities and gives its loss. A single output stands
    against a class whose log-odds are 0. The last two rows of `work` are spare.
    """
    count = len(targets)
    size = len(weight)
    loss = 0.0
    top, total = work[count], work[count + 1]
    for i in range(size):
        top[i] = 0.0 if count == 1 else -np.inf
    for k in range(count):
        row = work[k]
        for i in range(size):
            top[i] = np.maximum(row[i], top[i])  # `max` would give a slow masked store
    for i in range(size):
        total[i] = exp_nonpositive(-top[i]) if count == 1 else 0.0
    for k in range(count):
        row = work[k]
        target = targets[k, start : start + size]
        for i in range(size):
            loss -= weight[i] * target[i] * row[i]
            row[i] = exp_nonpositive(row[i] - top[i])
            total[i] += row[i]
    for i in range(size):
        loss += weight[i] * (top[i] + np.log(total[i]))
        total[i] = 1 / total[i]
    for k in range(count):
        row = work[k]
        for i in range(size):
            row[i] *= total[i]
    return loss
