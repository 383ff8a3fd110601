"""What logistic regression minimises: a log loss plus its penalties."""

import numpy as np

from core_ml.compiled import kernel
from core_ml.linear.factor import damped_cholesky
from core_ml.linear.likelihood import LogLoss
from core_ml.validation import Floats


class Objective:
    """``loss + Σ ridge · w² / 2 + Σ lasso · |w|``, with a ridge for each column and none on the intercept.

    ``wildness`` is 1, or how many times its usual size a column's wild values make its spread.
    """

    def __init__(self, loss: LogLoss, ridge: Floats, lasso: float, tol: float, wildness: float) -> None:
        self.wildness = wildness
        self.loss, self.tol, self.penalised = loss, tol, bool(lasso or ridge.any())
        self.ridge, self.lasso = np.zeros((2, len(ridge) + 1))
        self.ridge[:-1], self.lasso[:-1] = ridge, lasso
        self.variances = np.append(loss.table.spread**2, float(loss.table.fit_intercept))
        self.movable = np.repeat([self.variances > 0], loss.n_scores, axis=0)

    def evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        """The whole value, and the gradient of all but the L1 term."""
        loss, gradient = self.loss.evaluate(parameters)
        return loss + _add_penalties(parameters, self.ridge, self.lasso, self.movable, gradient), gradient

    def allowed(self, value: float) -> float:
        """How far above the minimum a fit of this value may stop.

        With no penalty the loss may sink for ever, and it must sink far enough to show that it does.
        """
        return self.tol * max(value, 1e-9) if self.penalised else max(self.tol * 1e-6, 1e-14)

    def can_end_with(self, step: Floats, promise: float) -> bool:
        """Whether to believe that a Newton step from the last point evaluated leaves little to gain.

        With no penalty the steps may never shorten, so they are followed only as far as a wild row could
        account for them.
        """
        endless = not self.penalised and promise * self.wildness <= self.allowed(0.0)
        return endless or self.loss.is_short(step)

    def hessian_triangle(self, free: np.ndarray, stride: int = 1) -> Floats:
        """The Cholesky triangle of the Hessian at the last point evaluated, for the ``free`` parameters."""
        hessian = self.loss.hessian(free, stride)
        columns = np.nonzero(free)[1]
        if self.loss.n_scores > 1:
            # Adding the same to every class's score changes nothing; curvature keeps steps from going there.
            shared = (np.bincount(columns, hessian.diagonal(), len(self.ridge)) * (self.lasso == 0))[columns]
            hessian += (columns[:, None] == columns) * shared / self.loss.n_scores**2
        return damped_cholesky(hessian, self.ridge[columns])


@kernel
def _add_penalties(
    parameters: Floats, ridge: Floats, lasso: Floats, movable: np.ndarray, gradient: Floats
) -> float:
    """Add the ridge's slope to ``gradient``, and return the value of both penalties."""
    value = 0.0
    for k in range(len(parameters)):
        for j in range(len(ridge)):
            weight = parameters[k, j]
            value += ridge[j] * weight**2 / 2 + lasso[j] * abs(weight)
            gradient[k, j] = gradient[k, j] + ridge[j] * weight if movable[k, j] else 0.0
    return value
