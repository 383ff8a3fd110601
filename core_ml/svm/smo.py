"""Sequential minimal optimisation: the dual problem of the support vector machine, two rows at a time.

Each row has a signed dual weight ``u = y · alpha``, and the score of ``x`` is ``Σ u · kernel(row, x) + b``.
The dual maximises ``y·u - uᵀKu / 2`` with ``Σ u = 0`` and each ``u`` between ``low`` and ``high``. Its
gradient is the residual ``y - Ku``. So moving weight from a row with a low residual to a row with a high one
gains, and the optimum is reached when the bounds allow no such move.

Pairs are chosen as in Fan, Chen and Lin, "Working set selection using second order information" (2005).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core_ml.compiled import kernel
from core_ml.linear.factor import EPSILON
from core_ml.svm.kernels import Kernel
from core_ml.validation import Floats, Indices

FEWEST_NEWCOMERS, MOST_NEWCOMERS = 128, 512
MOST_KEPT = 2500
POSITION_BITS = 0xFFF  # enough for the largest working set
STEPS_PER_CALL = 50_000


@dataclass(frozen=True)
class Dual:
    """``rounding`` estimates the error that floating point leaves in a score."""

    weights: Floats
    intercept: float
    steps: int
    converged: bool
    rounding: float


def solve_dual(
    X: Floats,
    y: Floats,
    costs: Floats,
    similarity: Kernel,
    whole_matrix: Callable[[], Floats],
    max_steps: int,
    tol: float,
) -> Dual:
    """Solve for a few hundred rows at a time, so that the ``whole_matrix`` is needed only if small."""
    low, high = np.minimum(y * costs, 0.0), np.maximum(y * costs, 0.0)
    weights, residuals = np.zeros(len(y)), y.copy()
    steps, rounding, whole = 0, 0.0, None
    while True:
        rising = np.where(weights < high, residuals, -np.inf)
        falling = np.where(weights > low, residuals, np.inf)
        violation = rising.max() - falling.min()
        if not violation > tol or steps >= max_steps:
            break
        allowed = min(STEPS_PER_CALL, max_steps - steps)

        # With few rows, or many that matter, the whole matrix is cheaper than its parts over and over.
        n_support = int(np.count_nonzero(weights))
        if whole is None and len(y) <= min(max(MOST_NEWCOMERS, 16 * n_support), MOST_KEPT):
            whole = whole_matrix()
        if whole is not None:
            K, moved = whole, weights
            taken = _move_pairs(K, weights, residuals, low, high, tol, allowed)
        else:
            rows = _working_set(rising, falling, n_support)
            chosen, moved = X[rows], weights[rows]
            K = similarity.matrix(chosen, chosen)
            # There is no use in polishing these rows while the others are far from settled.
            aim = max(tol / 2, violation / 20)
            taken = _move_pairs(K, moved, residuals[rows], low[rows], high[rows], aim, allowed)
            change = moved - weights[rows]
            weights[rows] = moved
            residuals -= similarity.sums(X, chosen[change != 0], change[change != 0])
        steps += max(taken, 1)
        rounding = EPSILON * float(np.abs(moved) @ np.abs(K.diagonal()))
        if not np.isfinite(rounding):
            raise ValueError("the kernel overflows on these features: lower gamma or degree, or scale them")

    # A row strictly between its bounds lies on the margin, so its residual is the intercept.
    on_margin = rising == falling
    intercept = residuals[on_margin].mean() if on_margin.any() else (rising.max() + falling.min()) / 2
    return Dual(weights, float(intercept), steps, bool(violation <= tol), rounding)


def _working_set(rising: Floats, falling: Floats, n_support: int) -> Indices:
    """The rows on the margin, and those that most want their weight raised or lowered."""
    half = min(max(FEWEST_NEWCOMERS, n_support), MOST_NEWCOMERS) // 2
    chosen = rising == falling
    if len(kept := np.flatnonzero(chosen)) > MOST_KEPT:
        calm = np.abs(rising[kept] - np.median(rising[kept]))
        chosen[kept[np.argpartition(-calm, MOST_KEPT)[MOST_KEPT:]]] = False
    for wish, limit in ((-rising, -falling.min()), (falling, rising.max())):
        keen = np.flatnonzero((wish < limit) & ~chosen)
        chosen[keen if len(keen) <= half else keen[np.argpartition(wish[keen], half)[:half]]] = True
    return np.flatnonzero(chosen)


@kernel
def _move_pairs(
    K: Floats, weights: Floats, residuals: Floats, low: Floats, high: Floats, tol: float, max_steps: int
) -> int:
    """Move weight between the best pair of rows, again and again. Returns the number of steps."""
    n = len(weights)
    diagonal, gains = np.empty(n), np.empty(n)
    for k in range(n):
        diagonal[k] = K[k, k]
    for step in range(max_steps):
        # Row i has the highest residual of those that can rise.
        for k in range(n):
            gains[k] = residuals[k] if weights[k] < high[k] else -np.inf
        i = _position_of_largest(gains)
        top = gains[i]

        # Row j is the one that can fall and gains most with i: slope² / curvature.
        unsettled = 0
        for k in range(n):
            slope = top - residuals[k] if weights[k] > low[k] else 0.0
            curvature = max(diagonal[i] + diagonal[k] - 2 * K[i, k], 1e-200)
            gains[k] = slope * abs(slope) / curvature
            unsettled += slope > tol
        if not unsettled:
            return step
        j = _position_of_largest(gains)

        curvature = max(diagonal[i] + diagonal[j] - 2 * K[i, j], 1e-200)
        room_i, room_j = high[i] - weights[i], weights[j] - low[j]
        amount = min((top - residuals[j]) / curvature, room_i, room_j)
        weights[i] = high[i] if amount == room_i else weights[i] + amount
        weights[j] = low[j] if amount == room_j else weights[j] - amount
        for k in range(n):
            residuals[k] -= amount * (K[i, k] - K[j, k])
    return max_steps


@kernel
def _position_of_largest(values: Floats) -> int:
    """``argmax``, but for differences in the last four digits. Whole numbers let the search vectorise.

    The bits of a float, flipped if it is negative, sort as it does. The lowest make way for its position.
    """
    bits = values.view(np.int64)
    best = np.iinfo(np.int64).min
    for k in range(len(bits)):
        key = bits[k] ^ 0x7FFF_FFFF_FFFF_FFFF if bits[k] < 0 else bits[k]
        best = max(best, (key & ~POSITION_BITS) | k)
    return best & POSITION_BITS
