"""The exact minimum of a loss with a kink, such as the hinge or the absolute error.

Such a loss of the residual ``r = y - score`` is ``max(low · r, high · r)``. At the minimum each row pulls on
the plane with a force: ``high`` if its residual is positive, ``low`` if negative, anything between if it is
0; and the forces balance the penalty. An interior-point method rounds off the kinks, takes a Newton step,
and sharpens them. It needs a few dozen steps, whatever the scale of the data.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from core_ml.compiled import simd_kernel
from core_ml.linear.base import (
    Plane,
    warn_if_too_wild,
    warn_not_unique,
    warn_unfinished,
)
from core_ml.linear.centred import Centred
from core_ml.linear.factor import (
    Coordinates,
    accurate_cholesky,
    cholesky_solve,
    damped_cholesky,
    factorise,
    untangle,
)
from core_ml.linear.products import qr_triangle, weighted_gram
from core_ml.validation import Floats

# How much of the way to the boundary a step may go.
BOLDNESS = 0.995
# The method nears a kink without landing on it. A standardised weight this small is set to exactly 0.
ALL_BUT_ZERO = 1e-7
# Below this price on a standardised weight, it would pay to fit the rounding errors of collinear columns.
LEAST_PRICE = 1e-15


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
    """Minimise ``mean max(low · r, high · r) + ridge · Σ w² / 2 + lasso · Σ |w|``.

    Every row must have weight. Returns the plane, the forces (from ``low`` to ``high``) and the iterations.
    """
    warn_if_too_wild(table)
    coordinates = Coordinates(table, np.full(table.n_columns, ridge)) if lasso else untangle(table, ridge)
    (columns, usual_sizes), n_rows = coordinates.table.about_the_bulk(), table.n_rows
    units = np.where(columns.spread > 0, columns.spread, 1.0)
    A = columns.design()[:, : len(units) + table.fit_intercept] / np.append(
        units, [1.0] * table.fit_intercept
    )
    ridges = np.zeros(A.shape[1])
    ridges[: len(units)] = coordinates.ridge / units**2
    shares = table.row_weights / table.total_weight
    lows, highs = low * shares, high * shares
    # A wild row has so much leverage that only a slight force on it can be balanced.
    wild = np.flatnonzero(usual_sizes < np.inf)
    leverage = np.max(np.abs(A[:, wild]) * (units / usual_sizes)[wild], axis=1, initial=1.0)
    if lasso:
        leverage = np.append(leverage, np.ones(len(units)))
        # |w| is one more kinked loss, on a made-up row. No weight is worth a price above 1, so cap it there.
        prices = np.clip(lasso / units, LEAST_PRICE, 2.0)
        A, y = np.vstack([A, np.eye(len(units), A.shape[1])]), np.append(y, np.zeros(len(units)))
        lows, highs = np.append(lows, -prices), np.append(highs, prices)

    basis, untangled = None, A
    if lasso and (basis := _untangling_basis(A[:n_rows], A[n_rows:] * prices[:, None])) is not None:
        lengths = np.append(np.ones(n_rows), np.linalg.norm(basis[: len(units)], axis=1))
        untangled, lows, highs = A @ basis / lengths[:, None], lows * lengths, highs * lengths
    balance = _balance(np.ascontiguousarray(untangled.T), y, lows, highs, leverage, ridges, max_iter, tol)
    if not balance.converged:
        warn_unfinished(balance.iterations)
    elif not ridge:
        kinks = np.vstack([A[balance.on_kink], np.zeros(A.shape[1])])
        pinned = factorise(Centred(kinks, np.ones(len(kinks)), fit_intercept=False), 0.0).rank
        if pinned < table.n_columns + table.fit_intercept:
            warn_not_unique("the loss is flat around this minimum, or some columns are collinear")
    elif table.fit_intercept and not balance.on_kink.any():
        warn_not_unique("no row sits on its kink, so the intercept can move a little at no cost")

    parameters = balance.weights if basis is None else basis @ balance.weights
    weights = parameters[: len(units)] / units
    if lasso:
        weights[balance.on_kink[n_rows:] & (np.abs(weights * units) < ALL_BUT_ZERO)] = 0
    level = parameters[len(units) :] if table.fit_intercept else np.zeros(1)
    plane = coordinates.plane(table, columns, weights[:, None], level)
    return plane, balance.forces[:n_rows] / shares, balance.iterations


def _untangling_basis(rows: Floats, priced_rows: Floats) -> Floats | None:
    """Mixes of the columns that are uncorrelated, or ``None`` if the columns will do as they are.

    The made-up rows are mixed with the others, so the L1 penalty is unchanged.
    """
    if accurate_cholesky(rows.T @ rows / len(rows) + priced_rows.T @ priced_rows) is not None:
        return None
    return lapack.dtrtri(qr_triangle(np.vstack([rows / np.sqrt(len(rows)), priced_rows])))[0]


def _balance(
    columns: Floats,
    y: Floats,
    low: Floats,
    high: Floats,
    leverage: Floats,
    ridge: Floats,
    max_iter: int,
    tol: float,
) -> Balance:
    """Mehrotra's method for ``Σ max(low · r, high · r) + Σ ridge · w² / 2``, with ``r = y - w @ columns``.

    ``parts`` splits each residual into a positive and a negative part, and ``room`` is each force's distance
    from ``high`` and from ``low``. All stay positive, while their products, which sum to the gap between the
    objective and a lower bound on it, are driven to 0.
    """
    weights = np.zeros(len(columns))
    start = (low + high) / 2 / leverage
    room = np.array([high - start, start - low])
    parts = (np.maximum([y, -y], 0) + 1) * ((high - low) / 2 / room)
    aim, inverse_room, d_parts = np.empty((3, *parts.shape))
    forces, compliance = np.empty((2, len(y)))
    # Below this the objective is rounding error: the fit is perfect.
    negligible = 1e-14 * (np.minimum(high, -low) if ridge.any() or (low * high).any() else high - low).sum()
    imbalance = float(leverage.max())  # what is left of the start's errors, which a wild row magnifies

    for iteration in range(max_iter + 1):
        gap, loss = _measure(parts, room, low, high, forces, inverse_room, compliance)
        converged = gap <= tol * (loss + ridge @ weights**2 / 2) + negligible and imbalance <= tol
        if converged or iteration == max_iter:
            break

        triangle = damped_cholesky(weighted_gram(columns, compliance), ridge)
        residual = y - weights @ columns
        # First aim all the products at 0. How far that gets sets the aim of the step that is taken.
        aim[:] = 0
        for predicting in (True, False):
            pull = compliance * (residual if predicting else residual - aim[0] + aim[1])
            d_weights = cholesky_solve(triangle, columns @ (forces + pull) - ridge * weights)
            d_forces = pull - compliance * (d_weights @ columns)
            share = _follow(parts, inverse_room, aim, d_forces, d_parts)
            if predicting:
                _correct_aim(parts, room, inverse_room, d_parts, d_forces, share, gap, aim)
        weights += share * d_weights
        _advance(parts, room, d_parts, d_forces, share)
        imbalance *= 1 - share

    # Of each part and its room, one has all but vanished.
    off_kink = parts * np.minimum(high - low, np.abs(forces).max() + negligible) > room
    forces = np.where(off_kink[0], high, np.where(off_kink[1], low, forces))
    return Balance(weights, forces, ~off_kink.any(axis=0), iteration, converged)


@simd_kernel
def _measure(
    parts: Floats,
    room: Floats,
    low: Floats,
    high: Floats,
    forces: Floats,
    inverse_room: Floats,
    compliance: Floats,
) -> tuple[float, float]:
    """The gap and the loss. Fills in the forces, and how readily each yields to a change of its residual."""
    gap = loss = 0.0
    for i in range(len(forces)):
        gap += parts[0, i] * room[0, i] + parts[1, i] * room[1, i]
        # Outliers must not loosen the tolerance for everything else, so the loss is capped.
        loss += high[i] * min(parts[0, i], 1.0) - low[i] * min(parts[1, i], 1.0)
        from_high, from_low = high[i] - room[0, i], low[i] + room[1, i]
        forces[i] = from_high if room[0, i] < room[1, i] else from_low
    for side in range(2):
        for i in range(len(forces)):
            inverse_room[side, i] = 1 / room[side, i]
    for i in range(len(forces)):
        compliance[i] = 1 / (parts[0, i] * inverse_room[0, i] + parts[1, i] * inverse_room[1, i])
    return gap, loss


@simd_kernel
def _follow(parts: Floats, inverse_room: Floats, aim: Floats, d_forces: Floats, d_parts: Floats) -> float:
    """Fill in how the parts change with the forces. Returns the share of the step that keeps all positive."""
    shrinkage = np.empty(len(d_forces))
    worst = np.float64(BOLDNESS).view(np.int64)
    for side in range(2):
        for i in range(len(d_forces)):
            room_lost = (1 - 2 * side) * d_forces[i] * inverse_room[side, i]
            change = aim[side, i] - parts[side, i] * (1 - room_lost)
            d_parts[side, i], shrinkage[i] = change, max(room_lost, -change / parts[side, i])
        # Positive floats sort as their bits do, and the largest of whole numbers is found much faster.
        bits = shrinkage.view(np.int64)
        for i in range(len(bits)):
            worst = max(worst, bits[i])
    return BOLDNESS / float(np.int64(worst).view(np.float64))


@simd_kernel
def _correct_aim(
    parts: Floats,
    room: Floats,
    inverse_room: Floats,
    d_parts: Floats,
    d_forces: Floats,
    share: float,
    gap: float,
    aim: Floats,
) -> None:
    """Aim the products lower the further the trial step got, and allow for its second-order error."""
    reached = 0.0
    for side in range(2):
        for i in range(len(d_forces)):
            d_room = (2 * side - 1) * d_forces[i]
            reached += (parts[side, i] + share * d_parts[side, i]) * (room[side, i] + share * d_room)
    product = (reached / gap) ** 3 * gap / parts.size
    for side in range(2):
        for i in range(len(d_forces)):
            d_room = (2 * side - 1) * d_forces[i]
            aim[side, i] = (product - share * d_parts[side, i] * d_room) * inverse_room[side, i]


@simd_kernel
def _advance(parts: Floats, room: Floats, d_parts: Floats, d_forces: Floats, share: float) -> None:
    for side in range(2):
        for i in range(len(d_forces)):
            parts[side, i] += share * d_parts[side, i]
            room[side, i] += share * (2 * side - 1) * d_forces[i]
