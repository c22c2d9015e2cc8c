"""Proximal Newton steps with a line search, for as long as one Hessian serves."""

import numpy as np

from tenfold_workers.arrays import Floats
from tenfold_workers.jit.decorators import summing_kernel, summing_step
from tenfold_workers.learners.linear.active_set import Quadratic, minimize
from tenfold_workers.learners.linear.loss import Restricted, evaluate

TOLERANCE = 1e-14
"""Converged once a step's predicted decrease is under this fraction of the loss."""
SEPARATED = 1e-10
"""A log loss so small that the coefficients are on their way to infinity."""
MOST_HALVINGS = 40
UNFINISHED, CONVERGED, STUCK = 0, 1, 2


@summing_kernel
def take_steps(
    loss: Restricted,
    quadratic: Quadratic,
    penalty: Floats,
    vectors: Floats,
    fitted: Floats,
    value: float,
    most_steps: int,
) -> tuple[int, int, float]:
    """Gives how it ended, the number of steps, and the loss.

    `vectors` has the point, the gradient there, and the goal of a step. All three are updated, as
    `fitted` is. Where the quadratic has no Gram matrix, the caller gives the goal of one step.
    """
    point, slope, goal = vectors[0], vectors[1], vectors[2]
    squared, move = loss.squared, np.empty(len(point))
    goal_is_given = len(quadratic.gram) == 0
    promised_before = np.inf
    for steps in range(1, most_steps + 1):
        if not goal_is_given:
            _copy(minimize(quadratic, point, slope, penalty.reshape(1, 2))[0][0], goal)
        rise = promised = 0.0
        for j in range(len(point)):
            move[j] = goal[j] - point[j]
            rise += penalty[0] * quadratic.factors[0, j] * (abs(goal[j]) - abs(point[j]))
            rise += penalty[1] * quadratic.factors[1, j] * move[j] * (goal[j] + point[j]) / 2
            promised -= slope[j] * move[j]
        promised -= rise
        enough = TOLERANCE * (1.0 if squared else value)
        if promised <= enough:
            _copy(goal, point)
            return CONVERGED, steps, value

        length, before = 1.0, value
        for _ in range(MOST_HALVINGS):
            value = evaluate(loss, goal, fitted, slope)
            # By convexity, part of a step changes the penalty by at most that part of the whole
            # change.
            if value + length * (rise + 0.1 * promised) <= before + 1e-13:
                break
            length /= 2
            for j in range(len(point)):
                goal[j] = point[j] + length * move[j]
        else:
            return STUCK, steps, evaluate(loss, point, fitted, slope)
        _copy(goal, point)

        is_slow = length < 1 or _repays_new_hessian(promised_before, promised, enough, len(point))
        if goal_is_given or (not squared and (is_slow or value < SEPARATED)):
            return UNFINISHED, steps, value
        promised_before = promised
    return UNFINISHED, most_steps, value


@summing_step
def _repays_new_hessian(before: float, now: float, enough: float, coefficients: int) -> bool:
    """Whether the steps still to go, at this rate, cost more than a new Hessian would."""
    affordable = 3 + coefficients / 50
    return bool(now * min(now / before, 1.0) ** affordable > enough)


@summing_step
def _copy(source: Floats, target: Floats) -> None:
    for j in range(len(target)):
        target[j] = source[j]
