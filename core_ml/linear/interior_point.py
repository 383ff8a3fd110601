"""The exact minimum of a loss with a kink, such as the hinge or the absolute error.

Such a loss of the residual ``r = y - score`` is ``max(low · r, high · r)``. At the minimum each row pulls on
the plane with a force: ``high`` if its residual is positive, ``low`` if negative, anything between if it is
0; and the forces balance the penalty. An interior-point method rounds off the kinks, takes a Newton step,
and sharpens them. It needs a few dozen steps, whatever the scale of the data.
"""

from dataclasses import dataclass

import numpy as np

from core_ml.linear.base import Plane, warn_not_unique, warn_unfinished
from core_ml.linear.centred import Centred
from core_ml.linear.factor import Coordinates, cholesky_solve, damped_cholesky, factorise, untangle
from core_ml.validation import Floats

# How much of the way to the boundary a step may go.
BOLDNESS = 0.995


@dataclass(frozen=True)
class Balance:
    """The minimum: the weights, each row's force, and which rows sit on their kink."""

    weights: Floats
    forces: Floats
    on_kink: np.ndarray
    iterations: int
    converged: bool


def fit_kinked(
    table: Centred,
    y: Floats,
    low: Floats,
    high: Floats,
    ridge: float,
    lasso: float,
    max_iter: int,
    tol: float,
) -> tuple[Plane, Floats, int]:
    """Minimise ``mean max(low · r, high · r) + ridge · Σ w² / 2 + lasso · Σ |w|``; every row must have weight.

    Returns the plane, the forces (between ``low`` and ``high``) and the iterations.
    """
    coordinates = Coordinates(table, np.full(table.n_columns, ridge)) if lasso else untangle(table, ridge)
    columns, n_rows = coordinates.table, table.n_rows
    units = np.where(columns.spread > 0, columns.spread, 1.0)
    A = np.ones((n_rows, columns.n_columns + table.fit_intercept))
    np.divide(columns.rows(), units, out=A[:, : len(units)])
    ridges = np.zeros(A.shape[1])
    ridges[: len(units)] = coordinates.ridge / units**2
    shares = table.row_weights / table.total_weight
    lows, highs = low * shares, high * shares
    if lasso:
        # |w| is one more kinked loss, on a made-up row. No weight is worth a price above 1, so cap it there.
        prices = np.minimum(lasso / units, 2.0)
        A, y = np.vstack([A, np.eye(len(units), A.shape[1])]), np.append(y, np.zeros(len(units)))
        lows, highs = np.append(lows, -prices), np.append(highs, prices)

    balance = _balance(A, y, lows, highs, ridges, max_iter, tol)
    if not balance.converged:
        warn_unfinished(balance.iterations)
    elif not ridge:
        kinks = np.vstack([A[balance.on_kink], np.zeros(A.shape[1])])
        pinned = factorise(Centred(kinks, np.ones(len(kinks)), fit_intercept=False), 0.0).rank
        if pinned < table.n_columns + table.fit_intercept:
            warn_not_unique("the loss is flat around this minimum, or some columns are collinear")

    weights = balance.weights[: len(units)] / units
    if lasso:
        weights[balance.on_kink[n_rows:]] = 0
    level = balance.weights[len(units) :] if table.fit_intercept else np.zeros(1)
    plane = Plane.over(table, coordinates.original(weights[:, None]), level)
    return plane, balance.forces[:n_rows] / shares, balance.iterations


def _balance(
    A: Floats, y: Floats, low: Floats, high: Floats, ridge: Floats, max_iter: int, tol: float
) -> Balance:
    """Mehrotra's predictor-corrector method for ``Σ max(low · r, high · r) + Σ ridge · w² / 2``, ``r = y - Aw``.

    ``parts`` splits each residual into a positive and a negative part, and ``room`` is each force's distance
    from ``high`` and from ``low``. All stay positive, while their products, which sum to the gap between the
    objective and a lower bound on it, are driven to 0.
    """
    table, nothing = Centred(A, np.ones(len(A)), fit_intercept=False), np.empty((len(A), 0))
    sides, slopes = np.array([[1.0], [-1.0]]), np.array([high, -low])
    weights = np.zeros(A.shape[1])
    parts = np.maximum(sides * y, 0) + 1
    room = np.array([high - low, high - low]) / 2
    # Below this the objective is rounding error: the fit is perfect.
    negligible = 1e-14 * (np.minimum(high, -low) if ridge.any() or (low * high).any() else high - low).sum()
    imbalance, converged = 1.0, False

    for iteration in range(max_iter + 1):
        forces = np.where(room[0] < room[1], high - room[0], low + room[1])
        gap = np.vdot(parts, room)
        # Outliers must not loosen the tolerance for everything else.
        objective = np.vdot(np.minimum(parts, 1.0), slopes) + ridge @ weights**2 / 2
        converged = gap <= tol * objective + negligible and imbalance <= tol
        if converged or iteration == max_iter:
            break

        stiffness = parts / room
        compliance = 1 / (stiffness[0] + stiffness[1])
        triangle = damped_cholesky(table.gram(nothing, compliance) + np.diag(ridge))
        residual, unbalanced = y - A @ weights, forces @ A - ridge * weights
        # First aim all the products at 0. How far that gets sets the aim of the step that is taken.
        aim = np.zeros_like(parts)
        for predicting in (True, False):
            misfit = (residual - aim[0] + aim[1]) * compliance
            d_weights = cholesky_solve(triangle, unbalanced + misfit @ A)
            d_room = sides * (A @ d_weights * compliance - misfit)
            d_parts = aim - parts - stiffness * d_room
            share = BOLDNESS / max(-(d_parts / parts).min(), -(d_room / room).min(), BOLDNESS)
            if predicting:
                progress = np.vdot(parts + share * d_parts, room + share * d_room) / gap
                aim = (progress**3 * gap / parts.size - share * d_parts * d_room) / room
        weights += share * d_weights
        parts += share * d_parts
        room += share * d_room
        imbalance *= 1 - share

    # Of each part and its room, one has all but vanished.
    off_kink = parts * np.minimum(high - low, np.abs(forces).max() + negligible) > room
    forces = np.where(off_kink[0], high, np.where(off_kink[1], low, forces))
    return Balance(weights, forces, ~off_kink.any(axis=0), iteration, converged)
