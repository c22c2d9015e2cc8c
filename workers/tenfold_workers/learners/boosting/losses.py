"""The losses that are boosted: where each starts, its derivatives, and its link function."""

from dataclasses import dataclass

import numpy as np

from tenfold_workers.arrays import Array, Floats
from tenfold_workers.data.views import DataView
from tenfold_workers.jit.decorators import step
from tenfold_workers.jit.exponential import exp_nonpositive
from tenfold_workers.preprocessing.scaling import medians, moments

SQUARED, ABSOLUTE, POISSON, LOGISTIC, SOFTMAX = LOSSES = range(5)
"""Saved models hold these numbers."""
_RAREST = 1e-12
"""The probability at which a class starts if no training row has it."""
_POISSON_DAMPING = 2.0
"""Newton's step overshoots where the mean is far too low."""


@dataclass(frozen=True)
class Objective:
    """Trees are fitted to a target in standard units, which float32 can hold."""

    loss: int
    y: Floats
    intercepts: Floats
    """One for each tree of a round."""
    unit: float = 1.0
    """What a tree's value is worth, on the scale of the link."""

    @classmethod
    def of(cls, train: DataView, weights: Floats, name: str | None) -> Objective:
        y = train.y
        if train.n_classes:
            priors = train.target.baseline(y, weights).clip(_RAREST)
            if train.n_classes > 2:
                return cls(SOFTMAX, y, np.log(priors))
            return cls(LOGISTIC, y, np.diff(np.log(priors)))
        mean, deviation = moments(y[None].copy(), weights / len(y))[:, 0].tolist()
        if name == "poisson":
            mean = max(mean, 1e-300)
            return cls(POISSON, y / mean, np.log([mean]))
        absolute = name == "absolute_error"
        centre = medians(y[None], weights) if absolute else np.array([mean])
        unit = deviation or 1.0
        return cls(ABSOLUTE if absolute else SQUARED, (y - centre) / unit, centre, unit)

    @property
    def starts(self) -> Floats:
        """The training rows' first scores. For numbers, `y` has the intercept taken out."""
        return self.intercepts if self.loss >= LOGISTIC else np.zeros(1)


def inverse_link(loss: int, raw: Floats) -> Floats:
    """(..., trees of a round) -> (..., outputs)"""
    if loss == POISSON:
        return np.asarray(np.exp(raw.clip(max=700)))
    if loss == LOGISTIC:
        positive = 1 / (1 + np.exp(-raw.clip(-700, 700)))
        return np.concatenate([1 - positive, positive], axis=-1)
    if loss == SOFTMAX:
        odds = np.exp(raw - raw.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
    return raw


@step
def derivatives(
    loss: int, y: Floats, weights: Floats, scores: Floats, work: Floats, out: Array
) -> None:
    """Fills `out`, (trees of a round, 2 x rows), with each row's negative gradient and Hessian."""
    if loss == SOFTMAX:
        _softmax_derivatives(y, weights, scores, work[0], work[1], out)
        return
    score, pairs = scores[0], out[0]
    if loss == SQUARED:
        for i in range(len(y)):
            pairs[2 * i] = weights[i] * (y[i] - score[i])
            pairs[2 * i + 1] = weights[i]
    elif loss == ABSOLUTE:
        for i in range(len(y)):
            pairs[2 * i] = weights[i] * ((y[i] > score[i]) * 1.0 - (y[i] < score[i]))
            pairs[2 * i + 1] = weights[i]
    elif loss == POISSON:
        for i in range(len(y)):
            mean = np.exp(min(score[i], 30.0))
            pairs[2 * i] = weights[i] * (y[i] - mean)
            pairs[2 * i + 1] = weights[i] * mean * _POISSON_DAMPING
    else:
        for i in range(len(y)):
            odds = exp_nonpositive(-abs(score[i]))
            likelier = 1 / (1 + odds)
            other = odds * likelier
            pairs[2 * i] = weights[i] * (y[i] - (likelier if score[i] > 0 else other))
            pairs[2 * i + 1] = weights[i] * likelier * other


@step
def _softmax_derivatives(
    y: Floats, weights: Floats, scores: Floats, top: Floats, total: Floats, out: Array
) -> None:
    """With Friedman's (2001) factor of K / (K - 1) on the Hessian's diagonal."""
    classes = len(scores)
    for i in range(len(y)):
        top[i] = scores[0, i]
        total[i] = 0
    for k in range(1, classes):
        score = scores[k]
        for i in range(len(y)):
            top[i] = np.maximum(score[i], top[i])  # `max` would give a slow masked store
    for k in range(classes):
        score, pairs = scores[k], out[k]
        for i in range(len(y)):
            odds = exp_nonpositive(score[i] - top[i])
            pairs[2 * i] = pairs[2 * i + 1] = odds
            total[i] += odds
    factor = classes / (classes - 1)
    for k in range(classes):
        pairs = out[k]
        for i in range(len(y)):
            probability = pairs[2 * i] / total[i]
            pairs[2 * i] = weights[i] * ((y[i] == k) - probability)
            pairs[2 * i + 1] = weights[i] * factor * max(probability * (1 - probability), 0.0)
