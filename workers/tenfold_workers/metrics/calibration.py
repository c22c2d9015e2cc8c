"""Logistic recalibration (Cox, 1958): the regression of the outcome on the predicted log odds."""

import math

import numpy as np

from tenfold_workers.arrays import Bools, Floats

_SUREST = 1e-6
"""A probability is taken to be at least this far from 0 and 1."""
_MOST_STEPS = 40


def log_odds(probabilities: Floats, surest: float = _SUREST) -> Floats:
    clipped = probabilities.clip(surest, 1 - surest)
    return np.asarray(np.log(clipped) - np.log1p(-clipped))


def sigmoid(values: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-values.clip(-700, 700))))


def logistic_fit(terms: Floats, outcome: Floats, weights: Floats, offset: Floats | float) -> Floats:
    """Coefficients for a few (terms, rows), by Newton's method. NaN if there is no optimum."""
    coefficients = np.zeros(len(terms))
    for _ in range(_MOST_STEPS):
        fitted = sigmoid(coefficients @ terms + offset)
        try:
            step = np.linalg.solve(
                _hessian(terms, fitted, weights), terms @ (weights * (outcome - fitted))
            )
        except np.linalg.LinAlgError:
            break
        size = math.sqrt(np.average((step @ terms) ** 2, weights=weights))
        coefficients += step / max(1, size / 2)  # A long step can overshoot.
        if size < 1e-7:
            return coefficients
    return np.full(len(terms), np.nan)


class Recalibration:
    """Of the slope, or of the intercept with the slope held at 1 (calibration in the large)."""

    def __init__(self, event: Bools, probability: Floats, weights: Floats, slope: bool) -> None:
        predicted = log_odds(probability)
        self._event, self._weights = event, weights
        self._terms = np.array([np.ones(len(event)), predicted][: 1 + slope])
        self._offset = 0.0 if slope else predicted
        self._coefficients = np.full(len(self._terms), np.nan)
        events, others = predicted[event & (weights > 0)], predicted[~event & (weights > 0)]
        if not (len(events) and len(others)) or np.isin(probability, (0, 1)).all():
            return
        overlap = events.min() < others.max() and others.min() < events.max()
        if overlap or not slope:
            self._coefficients = logistic_fit(
                self._terms, event.astype(float), weights, self._offset
            )

    @property
    def value(self) -> float:
        return float(self._coefficients[-1])

    def influence(self) -> Floats:
        """For weights that add up to 1."""
        if math.isnan(self.value):
            return np.full(len(self._event), np.nan)
        fitted = sigmoid(self._coefficients @ self._terms + self._offset)
        inverse = np.linalg.pinv(_hessian(self._terms, fitted, self._weights))
        return np.asarray(inverse[-1] @ self._terms * (self._event - fitted))


def _hessian(terms: Floats, fitted: Floats, weights: Floats) -> Floats:
    return np.asarray(terms * (weights * fitted * (1 - fitted)) @ terms.T)
