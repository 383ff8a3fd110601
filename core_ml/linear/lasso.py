"""The lasso: least squares with an L1 penalty, by coordinate descent."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from sklearn.base import MultiOutputMixin

from core_ml.compiled import WORK_PER_SLICE, one_blas_thread, simd_kernel
from core_ml.fitting import all_or_nothing
from core_ml.linear.base import (
    FINITE,
    WILDEST_UNDER_L1,
    Plane,
    PlaneRegressor,
    warn_if_too_wild,
    warn_not_unique,
    warn_unfinished,
)
from core_ml.linear.centred import Centred
from core_ml.linear.factor import EPSILON, accurate_cholesky, factorise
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
    most_rounds = 0
    for goal, row in zip(goals, weights, strict=True):
        rounds, converged = descend(columns, goal, penalties, row, max_iter, tol)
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
        warn_if_too_wild(table, WILDEST_UNDER_L1)
        whole = np.ascontiguousarray(table.written(targets, table.row_weights).T)
        return whole[: table.n_columns], whole[table.n_columns :], False
    factor = factorise(table, 0.0, targets)
    if not factor.well_conditioned:
        warn_if_too_wild(table, WILDEST_UNDER_L1)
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
            # Small moves prove a minimum only if the pulls behind them are slight beside the penalties.
            # Otherwise the columns may be so alike that no weight can move alone, but several together can.
            if ((small * norms <= np.sqrt(tol) * penalties) | (penalties == 0)).all():
                return rounds, True
            if _jump(columns, residual, penalties, weights) <= small:
                return rounds, True
            continue
        support = np.flatnonzero(weights)
        # Sweep for about as long as a direct solve would take, since that is often enough.
        cost = 1 + len(support) * (len(goal) + 50)
        sweeps = FEWEST_SWEEPS + len(support) // 12 + COST_OF_A_CALL // cost
        at_once = min(sweeps, 1 + WORK_PER_SLICE // cost)  # Ctrl-C is heard between calls
        settled = any(
            _sweep(columns, norms, penalties, weights, residual, support, at_once, small)
            for _ in range(sweeps // at_once)
        )
        if not settled:
            _jump(columns, residual, penalties, weights)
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


def _jump(columns: Floats, residual: Floats, penalties: Floats, weights: Floats) -> float:
    """Move the weights in use to where sweeps over correlated columns only crawl.

    Returns how far that moves the fitted values.
    """
    if not len(used := np.flatnonzero(weights)):
        return 0.0
    columns, penalties, start = columns[used], penalties[used], weights[used]
    end = _solve_support(columns, residual, penalties, start)
    moved = (end - start) @ columns
    gain = moved @ (residual - moved / 2) - penalties @ (np.abs(end) - np.abs(start))
    if not gain > 0:
        return 0.0
    weights[used] = end
    return float(np.linalg.norm(moved))


def _solve_support(columns: Floats, residual: Floats, penalties: Floats, start: Floats) -> Floats:
    """While no weight changes sign the objective is a quadratic, so head straight for its minimum.

    A weight that reaches 0 on the way stays there, and the others go on.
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
    return weights
