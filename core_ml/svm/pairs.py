"""Training the machine for one pair of classes, on the dual or the primal problem, whichever suits."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from core_ml.fitting import warn
from core_ml.linear.base import Plane, warn_unfinished
from core_ml.linear.centred import Centred
from core_ml.linear.factor import EPSILON
from core_ml.linear.interior_point import fit_kinked
from core_ml.svm.kernels import Kernel
from core_ml.svm.smo import solve_dual
from core_ml.validation import Floats, Indices

# With this many rows per feature the primal problem is the quicker, unless the dual ends almost at once.
TALL, STEPS_OF_AN_EASY_DUAL = 15, 100
DUAL_STEPS_PER_ROW = 10
PRIMAL_MAX_ITER, PRIMAL_TOL = 500, 1e-9
MOST_CACHED_CELLS = 20_000_000


@dataclass(frozen=True)
class Machine:
    """Signed dual weights and an intercept; also the plane, if the kernel's features can be written out."""

    weights: Floats
    intercept: float
    steps: int
    plane: Plane | None = None


class PairTrainer:
    """Holds what the pairs share: each class's rows, and the kernel between the rows of one class."""

    def __init__(
        self, kernel: Kernel, table: Centred, C: float, members: list[Indices], max_steps: int, tol: float
    ) -> None:
        self.kernel, self.members, self.max_steps, self.tol = kernel, members, max_steps, tol
        self.costs = C * table.row_weights
        self.rows_of_class = [table.X.take(rows, axis=0) - kernel.origin for rows in members]
        self.features = table if kernel.name == "linear" else None
        if kernel.name == "poly" and kernel.has_few_terms(table.n_columns):
            self.features = Centred(kernel.features(table.X), table.row_weights)
        self.within: dict[int, Floats] = {}

    def fit(self, first: int, second: int, side: int) -> Machine:
        """The machine that gives class ``first`` the sign ``side``, and ``second`` the other."""
        rows = np.concatenate([self.members[first], self.members[second]])
        y = np.full(len(rows), -float(side))
        y[: len(self.members[first])] = side
        X, costs = np.vstack([self.rows_of_class[first], self.rows_of_class[second]]), self.costs[rows]
        dual_within = partial(
            solve_dual, X, y, costs, self.kernel, partial(self._whole_matrix, first, second), tol=self.tol
        )

        if self.features is None:
            dual = dual_within(self.max_steps)
            if not dual.converged:
                warn_unfinished(dual.steps, "scale the features, lower C, or raise max_iter or tol")
            else:
                self._warn_of(dual.rounding)
            return Machine(dual.weights, dual.intercept, dual.steps)

        # The dual crawls or loses its digits on columns of very different sizes. The primal does neither.
        table = self.features
        tall = len(rows) >= max(TALL * table.n_columns, 500)
        patience = STEPS_OF_AN_EASY_DUAL if tall else DUAL_STEPS_PER_ROW * len(rows) + table.n_columns**2 // 4
        dual = dual_within(min(patience, self.max_steps))
        if dual.converged and dual.rounding < 1e-3 * self.tol:
            support = np.flatnonzero(dual.weights)
            weights = (table.X[rows[support]] - table.centre).T @ dual.weights[support, None]
            origin = self.kernel.origin if self.kernel.name == "linear" else 0.0
            plane = Plane.over(
                table, weights, dual.intercept + (table.centre - origin + table.remainder) @ weights
            )
            return Machine(dual.weights, plane.intercept[0], dual.steps, plane)

        table = Centred(table.X.take(rows, axis=0), costs)
        low, high, ridge = np.minimum(y, 0), np.maximum(y, 0), 1 / table.total_weight
        max_iter = min(self.max_steps, PRIMAL_MAX_ITER)
        plane, forces, steps = fit_kinked(table, y, low, high, ridge, 0.0, max_iter, PRIMAL_TOL)
        if self.kernel.name == "poly":  # unlike the columns themselves, their products are rounded
            self._warn_of(EPSILON * float(np.abs(table.centre) @ np.abs(plane.weights[:, 0])))
        return Machine(forces * costs, plane.intercept[0], steps, plane)

    def _warn_of(self, rounding: float) -> None:
        if rounding > max(self.tol, 1e-6):
            message = f"the kernel's values are so large that scores are only good to {rounding:.0e}"
            warn(f"{message}; scale the features", ConvergenceWarning)

    def _whole_matrix(self, first: int, second: int) -> Floats:
        A, B = self.rows_of_class[first], self.rows_of_class[second]
        whole, split = np.empty((len(A) + len(B),) * 2), len(A)
        whole[:split, :split], whole[split:, split:] = self._within(first, A), self._within(second, B)
        whole[:split, split:] = between = self.kernel.matrix(A, B)
        whole[split:, :split] = between.T
        return whole

    def _within(self, k: int, rows: Floats) -> Floats:
        if k in self.within:
            return self.within[k]
        matrix = self.kernel.matrix(rows, rows)
        if len(self.members) > 2 and matrix.size * len(self.members) <= MOST_CACHED_CELLS:
            self.within[k] = matrix
        return matrix
