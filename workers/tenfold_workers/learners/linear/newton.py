"""Newton's method on a working set of coefficients, with a Hessian that is reused."""

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.learners.linear.active_set import Quadratic
from tenfold_workers.learners.linear.coordinate_descent import descend
from tenfold_workers.learners.linear.loss import Loss, Pairs, evaluate
from tenfold_workers.learners.linear.newton_steps import CONVERGED, SEPARATED, STUCK, take_steps

SLACK = 1e-10
"""The tolerance of the KKT conditions: how far a gradient may pass its threshold before its
coefficient joins the working set.
"""
MOST_STEPS = 100
MOST_WORKING_SETS = 30
LARGEST_GRAM = 2500
MOST_EXCESS = 1.5
"""A working set that only grows is chosen afresh once it is so many times as large as needed."""


def top_violators(scores: Floats, count: int) -> Ints:
    """The positions of the `count` highest positive scores, and of their ties, in order."""
    cutoff = np.partition(scores, -count)[-count] if count < len(scores) else 0.0
    # Copies of a column stay together, so that they share a coefficient evenly.
    return np.flatnonzero(scores > cutoff * (1 - 1e-9))


class Newton:
    """Solves one penalty after another. Coefficients are (outputs, columns)."""

    _quadratic: Quadratic | None
    """The working set's Hessian and its Cholesky factor, while they serve."""

    def __init__(self, loss: Loss, factors: Floats, fitted: Floats) -> None:
        """`fitted` is from near the first solution. `factors` is (2, columns)."""
        self.loss = loss
        self.fitted = fitted.copy()
        self._factors = np.tile(factors, len(fitted))
        self._largest_gram = min(LARGEST_GRAM, 500 + 2 * fitted.size)
        self._take(np.empty(0, np.int64))
        self._update_gradients()

    def solve(self, guess: Floats, penalty: Floats) -> tuple[Floats, bool]:
        """The solution for (lasso, ridge), and whether it converged."""
        coefficients = guess.flatten()
        thresholds = penalty[0] * self._factors[0]
        lacking = not self._set.size or self._violates_kkt(thresholds)
        for _ in range(MOST_WORKING_SETS):
            if lacking:
                self._choose(coefficients, thresholds)
            coefficients[self._set], converged = self._iterate(coefficients[self._set], penalty)
            self._update_gradients()
            lacking = self._violates_kkt(thresholds)
            if not lacking:
                break
        return coefficients.reshape(guess.shape), converged and not lacking

    def _update_gradients(self) -> None:
        """Computes every coefficient's gradient, unless the working set holds them all."""
        if len(self._set) < self._factors.shape[1]:
            self._gradient_size = np.abs(self.loss.gradient(self.fitted).ravel())

    def _violates_kkt(self, thresholds: Floats) -> bool:
        """Whether a coefficient outside the working set violates the KKT conditions."""
        wanted = self._gradient_size > thresholds + SLACK
        wanted[self._set] = False
        return bool(wanted.any())

    def _choose(self, coefficients: Floats, thresholds: Floats) -> None:
        needed = (coefficients != 0) | (thresholds == 0)
        scores = np.where(needed, np.inf, self._gradient_size / np.maximum(thresholds, 1e-200))
        support = int(np.count_nonzero(needed))
        count = support + 24 + support // 3
        takes_all = 1.3 * count >= len(scores)
        chosen = np.arange(len(scores)) if takes_all else top_violators(scores, count)
        if self.loss.squared and self._quadratic is not None:
            self._grow(chosen, self._quadratic)
        else:
            self._take(chosen)

    def _grow(self, chosen: Ints, known: Quadratic) -> None:
        """Squared loss's Hessian never changes, so only new coefficients need their rows."""
        new = np.setdiff1d(chosen, self._set, assume_unique=True)
        if len(self._set) + len(new) > min(self._largest_gram, MOST_EXCESS * len(chosen)):
            self._take(chosen)
            return
        self._take(np.concatenate([self._set, new]))
        self._quadratic = known.extended(self.loss.gram_rows(new, self._set), self._set_factors)

    def _take(self, chosen: Ints) -> None:
        self._set = chosen
        self._pairs = Pairs(*np.divmod(chosen, self.loss.x.width))
        self._set_factors = self._factors.take(chosen, axis=1)
        self._quadratic = None

    def _iterate(self, start: Floats, penalty: Floats) -> tuple[Floats, bool]:
        loss, fitted = self.loss, self.fitted
        restricted = loss.restricted(self._pairs)
        point, slope, goal = vectors = np.array([start, start, start])
        value, steps_left = evaluate(restricted, point, fitted, slope), MOST_STEPS
        while steps_left and (loss.squared or not value < SEPARATED):
            if len(point) > self._largest_gram:
                penalties = self._set_factors * penalty[:, None]
                goal[:] = descend(loss, self._pairs, fitted, point, slope, penalties)
                self._quadratic = Quadratic.of(np.empty((0, 0)), self._set_factors)
            elif self._quadratic is None:
                hessian = loss.hessian(self._pairs, fitted)
                self._quadratic = Quadratic.of(hessian, self._set_factors)
            ending, steps, value = take_steps(
                restricted, self._quadratic, penalty, vectors, fitted, value, steps_left
            )
            if ending == CONVERGED:
                return point, True
            self._quadratic = None
            if ending == STUCK:
                break
            steps_left -= steps
        return point, False
