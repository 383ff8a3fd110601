"""Newton's method for a penalised log loss: step to the minimum of the quadratic that fits where you stand.

No step depends on the units of the columns, so raw data needs no rescaling.
"""

from dataclasses import dataclass

import numpy as np

from core_ml.linear.curvature import Curvature
from core_ml.linear.factor import forward_solve
from core_ml.linear.lasso import descend
from core_ml.linear.objective import Objective
from core_ml.validation import Floats

MAX_BACKTRACKS = 40
# Without a whole Hessian, the promised fall is a rough estimate, and must beat the tolerance by this factor.
CAUTION = 1e-5
# Weights at 0 that may join one step, at least.
NEWCOMERS = 100
# How well a step's lasso is solved: far from the minimum, its quadratic is only a rough guide anyway.
ROUGH, EXACT = 1e-3, 1e-11


@dataclass(frozen=True)
class Minimum:
    parameters: Floats
    gradient: Floats
    last_step: Floats
    iterations: int
    converged: bool


def minimise_smooth(objective: Objective, x: Floats, max_iter: int) -> Minimum:
    """Step by ``-H⁻¹ gradient`` until the fall that is left is provably, or by Newton's estimate, small."""
    free = objective.movable
    value, gradient = objective.evaluate(x)
    if not free.any():
        return Minimum(x, gradient, np.zeros_like(x), 0, True)
    # The ridge alone curves the objective this much, which bounds how far it can still fall.
    least_curvature = objective.ridge.copy()
    least_curvature[-1] = np.min(objective.ridge[:-1] / objective.variances.max(), initial=1e-3)
    bounded = least_curvature.all()

    curvature, far, close = Curvature(objective), True, False
    for iteration in range(1, max_iter + 1):
        stride = curvature.renew(far, close)
        step = np.zeros_like(x)
        step[free] = -curvature.divide(gradient[free])
        promise, allowed = -float(np.vdot(gradient, step)), objective.allowed(value)
        far, close = promise > 0.01 * value, promise <= CAUTION * allowed
        if stride is not None:
            # The Hessian of all the rows is at least 1 / stride of the one estimated from a sample.
            converged = stride * promise <= allowed and objective.can_end_with(step, promise)
        else:
            converged = close and not curvature.can_be_whole and objective.can_end_with(step, promise)

        new_x, value, new_gradient = _line_search(objective, x, value, step, promise)
        curvature.remember((new_x - x)[free], (new_gradient - gradient)[free])
        x, gradient = new_x, new_gradient
        if stride is None and bounded and not converged:
            converged = bool(np.vdot(gradient, gradient / least_curvature) / 2 <= allowed)
        if converged:
            return Minimum(x, gradient, step, iteration, True)
    return Minimum(x, gradient, step, max_iter, False)


def minimise_sparse(objective: Objective, x: Floats, max_iter: int) -> Minimum:
    """Newton's method under an L1 penalty: each step solves a lasso, so that weights reach exactly 0."""
    penalties = np.broadcast_to(objective.lasso, x.shape)
    value, gradient = objective.evaluate(x)
    far = True
    for iteration in range(1, max_iter + 1):
        # Only the weights in use take part, and those that pull hardest against the penalty.
        free = objective.movable & ((x != 0) | (penalties == 0))
        excess = np.where(free, 0.0, np.abs(gradient) - penalties)
        waiting = np.flatnonzero(excess > 0)
        urgency = excess.flat[waiting] / np.sqrt(objective.variances[waiting % x.shape[1]])
        room = max(int(free.sum()), NEWCOMERS)
        free.flat[waiting[np.argsort(-urgency)[:room]]] = True
        step = np.zeros_like(x)
        if not free.any():
            return Minimum(x, gradient, step, iteration, True)

        # With RᵀR the Hessian, the quadratic is |goal - Rw|² / 2 plus a constant.
        triangle, weights = objective.hessian_triangle(free), x[free]
        goal = triangle @ weights - forward_solve(triangle, gradient[free])
        tol = ROUGH if far else EXACT
        _, solved = descend(np.ascontiguousarray(triangle.T), goal, penalties[free], weights, 100, tol)
        step[free] = weights - x[free]
        promise = float(np.vdot(penalties, np.abs(x) - np.abs(x + step)) - np.vdot(gradient, step))
        close = not far and promise <= objective.allowed(value) and objective.can_end_with(step, promise)
        far = promise > 0.01 * value

        x, value, gradient = _line_search(objective, x, value, step, promise)
        if close and solved and len(waiting) <= room:
            return Minimum(x, gradient, step, iteration, True)
    return Minimum(x, gradient, step, max_iter, False)


def _line_search(
    objective: Objective, x: Floats, value: float, step: Floats, promise: float
) -> tuple[Floats, float, Floats]:
    """Shorten the step, ever faster, until the value falls, or changes by no more than rounding."""
    for backtracks in range(MAX_BACKTRACKS):
        share = 0.5 ** (backtracks**1.5)
        new_x = x + share * step
        new_value, gradient = objective.evaluate(new_x)
        if new_value <= value - 1e-4 * share * promise + 1e-13 * value + 1e-16:
            return new_x, new_value, gradient
    return x, *objective.evaluate(x)
