"""A stand-in for the Hessian that is only as exact, and as costly, as the problem turns out to need.

It starts as a guess at the diagonal. Once the steps taken have cost about as much as something better, it
becomes one score's Hessian, and then the whole; both from a sample of the rows that grows while progress is
slow. In between, the latest changes of the gradient correct it (L-BFGS).
"""

import numpy as np

from core_ml.compiled import simd_kernel
from core_ml.linear.factor import cholesky_solve, damped_cholesky
from core_ml.linear.objective import Objective
from core_ml.linear.products import dot
from core_ml.validation import Floats

# Past this many rows a Hessian is too large to form.
LARGEST_HESSIAN = 4000
SAMPLED_ROWS_PER_PARAMETER, FEWEST_SAMPLED_ROWS = 40, 3000
REMEMBERED_STEPS = 20
# Steps that it takes to make good use of a Hessian.
STEPS_PER_HESSIAN = 10


class Curvature:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.free = objective, objective.movable
        self.n_scores, self.width = len(self.free), int(self.free[0].sum())
        self.size = self.n_scores * self.width
        self.diagonal = (objective.variances / 4 + objective.ridge)[self.free[0]]
        self.triangle: Floats | None = None
        self.growth, self.age = 1, 0
        # Each remembered step is a move, and the turn of the gradient that came with it.
        self.moves, self.turns = np.empty((2, REMEMBERED_STEPS, self.size))
        self.n_remembered = 0

    @property
    def can_be_whole(self) -> bool:
        return self.size <= LARGEST_HESSIAN

    def renew(self, far: bool, close: bool) -> int | None:
        """Form a new Hessian if that is due. If it is a whole one, returns the stride of the rows it used.

        While ``far`` from the minimum a Hessian soon goes stale. When ``close``, a whole one confirms it.
        """
        whole, one_score = self._cost(self.size), self._cost(self.width)
        slow = self.age >= STEPS_PER_HESSIAN + 2 * whole
        if self.can_be_whole and (close or slow or whole < 1 or (far and self.age >= 2 * whole)):
            self.growth *= 4 if slow or (close and self.age == 1) else 1
            stride = self._stride(self.size)
            self._start_afresh(self.objective.hessian_triangle(self.free, stride))
            return stride
        if self.triangle is None:
            due = self.age >= one_score / 2
        else:
            due = far and self.size > len(self.triangle) and self.age >= STEPS_PER_HESSIAN + 2 * one_score
        if due and self.width <= LARGEST_HESSIAN:
            hessian = self.objective.loss.hessian_of_one_score(self.free[0], self._stride(self.width))
            self._start_afresh(damped_cholesky(hessian, self.objective.ridge[self.free[0]]))
        self.age += 1
        return None

    def remember(self, move: Floats, turn: Floats) -> None:
        if move @ turn > 0:
            slot = self.n_remembered % REMEMBERED_STEPS
            self.moves[slot], self.turns[slot] = move, turn
            self.n_remembered += 1

    def divide(self, gradient: Floats) -> Floats:
        """``H⁻¹ gradient``, by the two loops of L-BFGS."""
        if not self.n_remembered:
            return self._divide_uncorrected(gradient)
        rest = gradient.copy()
        shares = _take_out(self.moves, self.turns, self.n_remembered, rest)
        slot = (self.n_remembered - 1) % REMEMBERED_STEPS
        move, turn = self.moves[slot], self.turns[slot]
        result = self._divide_uncorrected(rest) * (move @ turn / (turn @ self._divide_uncorrected(turn)))
        _put_back(self.moves, self.turns, self.n_remembered, shares, result)
        return result

    def _divide_uncorrected(self, vector: Floats) -> Floats:
        if self.triangle is None:
            return (vector.reshape(-1, self.width) / self.diagonal).ravel()
        return cholesky_solve(self.triangle, vector.reshape(-1, len(self.triangle)).T).T.ravel()

    def _start_afresh(self, triangle: Floats) -> None:
        self.triangle, self.age, self.n_remembered = triangle, 1, 0

    def _stride(self, size: int) -> int:
        wanted = self.growth * max(SAMPLED_ROWS_PER_PARAMETER * size, FEWEST_SAMPLED_ROWS)
        return max(1, self.objective.loss.table.n_rows // wanted)

    def _cost(self, size: int) -> float:
        """Roughly what a Hessian of this size costs, in steps."""
        n_rows = self.objective.loss.table.n_rows
        hessian = (n_rows / self._stride(size) + size) * size * (1 + size / 25)
        return hessian / (100_000 + n_rows * self.n_scores * (10 + self.width / 2))


@simd_kernel
def _take_out(moves: Floats, turns: Floats, count: int, rest: Floats) -> Floats:
    """Take shares of the remembered turns out of a gradient, newest first, leaving the ``rest``."""
    shares = np.empty(len(moves))
    for step in range(count - 1, max(count - len(moves), 0) - 1, -1):
        slot = step % len(moves)
        shares[slot] = dot(moves[slot], rest) / dot(moves[slot], turns[slot])
        for j in range(len(rest)):
            rest[j] -= shares[slot] * turns[slot, j]
    return shares


@simd_kernel
def _put_back(moves: Floats, turns: Floats, count: int, shares: Floats, result: Floats) -> None:
    """Add to ``result`` the moves that answer those shares, oldest first."""
    for step in range(max(count - len(moves), 0), count):
        slot = step % len(moves)
        share = shares[slot] - dot(turns[slot], result) / dot(moves[slot], turns[slot])
        for j in range(len(result)):
            result[j] += share * moves[slot, j]
