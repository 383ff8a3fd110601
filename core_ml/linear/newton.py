"""Newton's method for a penalised log loss: step to the minimum of the quadratic that fits where you stand.

No step depends on the units of the columns, so raw data needs no rescaling.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from core_ml.linear.factor import cholesky_solve, damped_cholesky
from core_ml.linear.lasso import descend
from core_ml.linear.likelihood import SigmoidLoss, SoftmaxLoss
from core_ml.validation import Floats

# Past this many parameters a Hessian is too large to form, and remembered steps stand in for it.
LARGEST_HESSIAN = 4000
REMEMBERED_STEPS = 10
MAX_HALVINGS = 60
# A promised fall is only an estimate of the distance to the minimum, so it must beat the tolerance by this.
CAUTION = 1e-3


class Objective:
    """``loss + Σ ridge · w² / 2 + Σ lasso · |w|``, with a ridge for each column and none on the intercept."""

    def __init__(self, loss: SigmoidLoss | SoftmaxLoss, ridge: Floats, lasso: float) -> None:
        self.loss = loss
        self.ridge = np.append(ridge, 0.0)
        self.lasso = np.append(np.full(len(ridge), lasso), 0.0)
        self.variances = np.append(loss.table.spread**2, 1.0)
        self.movable = np.append(loss.table.spread > 0, loss.table.fit_intercept) & np.ones(
            (loss.n_scores, 1), bool
        )
        # Without a penalty the loss may sink towards 0, where a relative tolerance would never be met.
        self.least_scale = 1e-9 if lasso or ridge.any() else 0.1

    def evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        """The whole value, and the gradient of all but the L1 term."""
        loss, gradient = self.loss.evaluate(parameters)
        decay = self.ridge * parameters
        penalty = np.vdot(decay, parameters) / 2 + (np.abs(parameters) @ self.lasso).sum()
        return loss + penalty, (gradient + decay) * self.movable

    def hessian_triangle(self, free: np.ndarray) -> Floats:
        """The Cholesky triangle of the Hessian at the last point evaluated, for the ``free`` parameters."""
        hessian = self.loss.hessian(free)
        columns = np.nonzero(free)[1]
        if self.loss.n_scores > 1:
            # Adding the same to every class's score changes nothing. Curvature that way keeps steps out of it.
            shared = (np.bincount(columns, hessian.diagonal(), len(self.ridge)) * (self.lasso == 0))[columns]
            hessian += (columns[:, None] == columns) * shared / self.loss.n_scores**2
        hessian.flat[:: len(hessian) + 1] += self.ridge[columns]
        return damped_cholesky(hessian)


@dataclass(frozen=True)
class Minimum:
    parameters: Floats
    gradient: Floats
    last_step: Floats
    iterations: int
    converged: bool


def minimise_smooth(objective: Objective, x: Floats, max_iter: int, tol: float) -> Minimum:
    """Newton's method, which reuses each Hessian until the steps since have cost as much as a new one.

    In between, the last few changes of the gradient correct it (L-BFGS). An easy problem needs none at all.
    """
    free = objective.movable
    if not free.any():
        return Minimum(x, np.zeros_like(x), np.zeros_like(x), 0, True)
    affordable = free.sum() <= LARGEST_HESSIAN
    patience = 0 if x.size * objective.loss.table.n_rows < 20_000 else 4 + x.size // 2
    curvature = np.broadcast_to(objective.variances / 4 + objective.ridge, x.shape)[free]
    # The penalty alone curves the objective this much, which bounds how far it can still fall.
    least_curvature = objective.ridge.copy()
    least_curvature[-1] = np.min(objective.ridge[:-1] / objective.variances.max(), initial=1e-3)
    bounded = least_curvature.all()

    value, gradient = objective.evaluate(x)
    memory: deque[tuple[Floats, Floats, float]] = deque(maxlen=REMEMBERED_STEPS)
    triangle, age, close = None, 0, False
    for iteration in range(1, max_iter + 1):
        exact = affordable and (close or age >= patience)
        if exact:
            triangle, age = objective.hessian_triangle(free), 0
            memory.clear()
        age += 1
        step = np.zeros_like(x)
        step[free] = -_divide_by_hessian(gradient[free], memory, triangle, curvature)
        promise = -float(np.vdot(gradient, step))
        allowed = tol * max(value, objective.least_scale)
        close = promise <= CAUTION * allowed

        new_x, value, new_gradient = _line_search(objective, x, value, step, promise)
        moved, turned = (new_x - x)[free], (new_gradient - gradient)[free]
        if (bend := moved @ turned) > 0:
            memory.append((moved, turned, bend))
        x, gradient = new_x, new_gradient
        proved = bounded and not exact and (gradient**2 / least_curvature).sum() / 2 <= allowed
        if proved or (close and (exact or not affordable)):
            return Minimum(x, gradient, step, iteration, True)
    return Minimum(x, gradient, step, max_iter, False)


def _divide_by_hessian(
    gradient: Floats, memory: deque[tuple[Floats, Floats, float]], triangle: Floats | None, diagonal: Floats
) -> Floats:
    """L-BFGS's two loops, around the last Hessian or, before there is one, a guess at its diagonal."""
    shares = []
    for moved, turned, bend in reversed(memory):
        shares.append(moved @ gradient / bend)
        gradient = gradient - shares[-1] * turned
    if triangle is not None:
        result = cholesky_solve(triangle, gradient)
    else:
        result = gradient / diagonal
        if memory:
            _, turned, bend = memory[-1]
            result *= bend / (turned @ (turned / diagonal))
    for (moved, turned, bend), share in zip(memory, reversed(shares), strict=True):
        result += (share - turned @ result / bend) * moved
    return result


def minimise_sparse(objective: Objective, x: Floats, max_iter: int, tol: float) -> Minimum:
    """Newton's method under an L1 penalty: each step solves a lasso, so that weights reach exactly 0."""
    penalties = np.broadcast_to(objective.lasso, x.shape)
    value, gradient = objective.evaluate(x)
    for iteration in range(1, max_iter + 1):
        # Only the weights in use take part, and those that pull hardest against the penalty.
        free = objective.movable & ((x != 0) | (penalties == 0))
        excess = np.where(free, 0.0, np.abs(gradient) - penalties)
        waiting = np.flatnonzero(excess > 0)
        urgency = excess.flat[waiting] / np.sqrt(objective.variances[waiting % x.shape[1]])
        room = max(int(free.sum()), 100)
        free.flat[waiting[np.argsort(-urgency)[:room]]] = True
        step = np.zeros_like(x)
        if not free.any():
            return Minimum(x, gradient, step, iteration, True)

        # With RᵀR the Hessian, the quadratic is |goal - Rw|² / 2 plus a constant.
        triangle, weights = objective.hessian_triangle(free), x[free]
        goal = triangle @ weights - solve_triangular(triangle, gradient[free], trans="T", check_finite=False)
        _, solved = descend(np.ascontiguousarray(triangle.T), goal, penalties[free], weights, 100, 1e-11)
        step[free] = weights - x[free]
        promise = float(np.vdot(penalties, np.abs(x) - np.abs(x + step)) - np.vdot(gradient, step))
        close = promise <= CAUTION * tol * max(value, objective.least_scale)

        x, value, gradient = _line_search(objective, x, value, step, promise)
        if close and solved and len(waiting) <= room:
            return Minimum(x, gradient, step, iteration, True)
    return Minimum(x, gradient, step, max_iter, False)


def _line_search(
    objective: Objective, x: Floats, value: float, step: Floats, promise: float
) -> tuple[Floats, float, Floats]:
    """Halve the step until the value falls, or changes by no more than rounding."""
    for halvings in range(MAX_HALVINGS):
        share = 0.5**halvings
        new_x = x + share * step
        new_value, gradient = objective.evaluate(new_x)
        if new_value <= value - 1e-4 * share * promise + 1e-13 * value + 1e-16:
            return new_x, new_value, gradient
    return x, *objective.evaluate(x)
