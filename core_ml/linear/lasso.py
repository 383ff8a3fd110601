"""The lasso: least squares with an L1 penalty, by coordinate descent."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular
from sklearn.base import MultiOutputMixin

from core_ml.compiled import WORK_PER_SLICE, one_blas_thread, simd_kernel
from core_ml.fitting import all_or_nothing
from core_ml.linear.base import (
    FINITE,
    Plane,
    PlaneRegressor,
    warn_if_too_wild,
    warn_not_unique,
    warn_unfinished,
)
from core_ml.linear.centred import Centred
from core_ml.linear.factor import EPSILON, accurate_cholesky, factorise, forward_solve
from core_ml.linear.least_squares import centred_targets, fit_ridge
from core_ml.linear.products import qr_triangle
from core_ml.validation import (
    Floats,
    Indices,
    check_count,
    check_number,
    fit_features,
    real_targets,
    sample_weights,
)

FEWEST_SWEEPS = 8
COST_OF_A_CALL = 100_000  # what even the smallest direct solve costs, in multiplications
# With this many rows per column, it pays to compress the table before sweeping over it.
TALL = 4
# A column whose pull is this share of the penalty could take on weight for free.
TIED = 1 - 1e-7
# Pulls that exceed the penalty by this share leave the objective within that share of its minimum.
SLIGHT = 1e-5


class Lasso(MultiOutputMixin, PlaneRegressor):
    """Minimises ``mean (y - x·w - b)² / 2 + alpha · Σ |w|``, which sets some weights to exactly 0.

    Args:
        max_iter: the cap on rounds, each a sweep over all weights and then a solve for the non-zero ones.
        tol: stop once no weight can move the fitted values by more than this share of the size of ``y``.
    """

    def __init__(
        self, alpha: float = 1.0, *, fit_intercept: bool = True, max_iter: int = 1000, tol: float = 1e-10
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        alpha = check_number("alpha", self.alpha, most=FINITE)
        max_iter, tol = check_count("max_iter", self.max_iter), check_number("tol", self.tol)
        X = fit_features(self, X, check_finite=False, as_is=True)
        y = real_targets(y, len(X), multi_output=True)
        table = Centred(X, sample_weights(sample_weight, len(X)), self.fit_intercept)
        plane, self.n_iter_ = fit_lasso(table, centred_targets(table, y), alpha, max_iter, tol)
        self._keep(plane, flat=y.ndim == 1)
        return self


def fit_lasso(table: Centred, targets: Centred, alpha: float, max_iter: int, tol: float) -> tuple[Plane, int]:
    """The lasso's plane, and the most rounds that any target took."""
    if alpha == 0:
        return fit_ridge(table, targets, 0.0), 1
    columns, goals, independent = _shortened(table, targets.rows())
    penalties = np.full(table.n_columns, alpha * table.total_weight)
    weights = np.zeros((len(goals), table.n_columns))
    most_rounds, norms = 0, table.spread * np.sqrt(table.total_weight)
    for goal, row in zip(goals, weights, strict=True):
        rounds, converged = descend(columns, goal, penalties, row, max_iter, tol)
        # Small moves prove a minimum only if the pulls behind them are slight beside the penalty. Otherwise
        # the columns may be so alike that no weight can move alone, though several can together.
        unseen_pulls = norms * (tol * np.linalg.norm(goal) + EPSILON * (norms @ np.abs(row)))
        if converged and (unseen_pulls > SLIGHT * penalties).any():
            warn_if_too_wild(table)
            converged = _finish(columns, norms, goal, penalties, row, max_iter)
        most_rounds = max(most_rounds, rounds)
        if not converged:
            warn_unfinished(rounds)
        elif not independent:
            tied = np.abs(columns @ (goal - row @ columns)) >= penalties * TIED
            warn_if_interchangeable(table.part(slice(None), tied | (row != 0)))
    return Plane.over(table, weights.T, targets.centre), most_rounds


def warn_if_interchangeable(in_use: Centred) -> None:
    """An L1 penalty has one minimum if the columns that pull as hard as the penalty are independent."""
    if in_use.n_columns > 1 and factorise(in_use, 0.0).rank < in_use.n_columns:
        warn_not_unique("some of the columns in use are collinear, so weight can move among them at no cost")


def _shortened(table: Centred, targets: Floats) -> tuple[Floats, Floats, bool]:
    """The columns and the targets, each as a row, of a short table with the same best weights.

    Also says whether the columns that vary are known to be independent.
    """
    if table.n_rows < TALL * table.n_columns:
        whole = np.ascontiguousarray(table.written(targets, table.row_weights).T)
        return whole[: table.n_columns], whole[table.n_columns :], False
    factor = factorise(table, 0.0, targets)
    columns = factor.triangle.T if factor.basis is None else factor.basis @ factor.triangle.T
    independent = factor.rank == np.count_nonzero(table.spread)
    return np.ascontiguousarray(columns), np.ascontiguousarray(factor.projected.T), independent


def descend(
    columns: Floats, goal: Floats, penalties: Floats, weights: Floats, max_rounds: int, tol: float
) -> tuple[int, bool]:
    """Minimise ``|goal - weights @ columns|² / 2 + penalties · |weights|``, changing ``weights`` in place.

    Returns the number of rounds, and whether they reached the minimum.
    """
    norms = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    everything = np.flatnonzero(norms)
    for rounds in range(1, max_rounds + 1):
        residual = goal - weights @ columns
        small = tol * np.linalg.norm(goal) + 8 * EPSILON * (norms @ np.abs(weights))
        if _sweep(columns, norms, penalties, weights, residual, everything, 1, small):
            return rounds, True
        support = np.flatnonzero(weights)
        # Sweep for about as long as a direct solve would take, since that is often enough.
        cost = 1 + len(support) * (len(goal) + 50)
        sweeps = FEWEST_SWEEPS + len(support) // 12 + COST_OF_A_CALL // cost
        at_once = min(sweeps, 1 + WORK_PER_SLICE // cost)  # Ctrl-C is heard between calls
        settled = any(
            _sweep(columns, norms, penalties, weights, residual, support, at_once, small)
            for _ in range(sweeps // at_once)
        )
        if not settled and len(used := np.flatnonzero(weights)):
            weights[used] = _solve_support(columns[used], residual, penalties[used], weights[used])
    return max_rounds, False


@simd_kernel
def _sweep(
    columns: Floats,
    norms: Floats,
    penalties: Floats,
    weights: Floats,
    residual: Floats,
    chosen: Indices,
    max_sweeps: int,
    small: float,
) -> bool:
    """Give each chosen weight in turn its best value. Returns whether their moves became ``small``."""
    for _ in range(max_sweeps):
        furthest = 0.0
        for j in chosen:
            pull = weights[j] * norms[j] ** 2
            for i in range(len(residual)):
                pull += columns[j, i] * residual[i]
            # Soft thresholding: the penalty cancels the pull, up to its own size.
            best = np.sign(pull) * max(abs(pull) - penalties[j], 0.0) / norms[j] ** 2
            change = best - weights[j]
            if change != 0:
                for i in range(len(residual)):
                    residual[i] -= change * columns[j, i]
                weights[j] = best
                furthest = max(furthest, abs(change) * norms[j])
        if furthest <= small:
            return True
    return False


def _solve_support(columns: Floats, residual: Floats, penalties: Floats, start: Floats) -> Floats:
    """Jump to where sweeps over correlated columns only crawl.

    While no weight changes sign the objective is a quadratic, so head straight for its minimum. A weight that
    reaches 0 on the way stays there, and the others go on.
    """
    gram = columns @ columns.T
    triangle = accurate_cholesky(gram)
    if triangle is None:
        triangle = qr_triangle(np.vstack([np.diag(1e-10 * np.sqrt(gram.diagonal())), columns.T]))
    root = lapack.dtrtri(triangle)[0]
    way = (columns @ residual - penalties * np.sign(start)) @ root
    weights = start.copy()
    for _ in range(len(weights)):
        step = root @ way
        crossing = np.flatnonzero((weights * (weights + step) < 0) & (penalties > 0))
        if not len(crossing):
            weights += step
            break
        first = crossing[np.argmax(weights[crossing] / step[crossing])]
        share = -weights[first] / step[first]
        weights += share * step
        # Take the stopped weight's direction out of the inverse Hessian, root @ root.T.
        stopped = root[first] / np.linalg.norm(root[first])
        way = (1 - share) * (way - stopped * (stopped @ way))
        root -= np.outer(root @ stopped, stopped)
        weights[first] = root[first] = 0

    moved = (weights - start) @ columns
    gain = moved @ (residual - moved / 2) - penalties @ (np.abs(weights) - np.abs(start))
    return weights if gain > 0 else start


def _finish(
    columns: Floats, norms: Floats, goal: Floats, penalties: Floats, weights: Floats, max_steps: int
) -> bool:
    """Solve for the weights in use by QR, letting one leave or join at a time. Returns whether none wants to.

    This is slower than sweeping, but keeps its digits however alike the columns are.
    """
    signs = np.sign(weights)
    for _ in range(max_steps):
        residual = goal - weights @ columns
        if len(used := np.flatnonzero(signs)):
            Q, R = np.linalg.qr(np.vstack([columns[used].T, np.diag(1e-14 * norms[used])]))
            way = residual @ Q[: len(goal)] - forward_solve(R, penalties[used] * signs[used])
            step = solve_triangular(R, way, check_finite=False)
            if len(crossing := np.flatnonzero(signs[used] * (weights[used] + step) < 0)):
                shares = -weights[used][crossing] / step[crossing]
                if shares.min() == 0:  # the newcomer's pull was only rounding
                    return True
                first = used[crossing[shares.argmin()]]
                weights[used] += shares.min() * step
                weights[first] = 0
                signs = np.sign(weights)
                continue
            weights[used] += step
            residual -= Q[: len(goal)] @ way
        pulls = columns @ residual
        excess = np.abs(pulls) - penalties / TIED - 8 * EPSILON * norms * np.linalg.norm(goal)
        newcomer = np.where(signs == 0, excess, 0.0).argmax()
        if signs[newcomer] or excess[newcomer] <= 0:
            return True
        signs[newcomer] = np.sign(pulls[newcomer])
    return False
