"""Solving by iteration, for chains that mix fast: just those that elimination would fill in."""

from functools import cached_property

import numpy as np
from scipy.sparse import linalg

from envs.compiled import inlined, kernel
from envs.markov.balancing import balance
from envs.markov.blas import one_thread
from envs.markov.rates import Rates, StalledError, as_csr

ACCURACY = 1e-13
MAX_REFINEMENTS = 8
# With more moves than this before a leak, rounding hides the slowest part of the answer.
MAX_MOVES = 1e13


class Iteration:
    """Stalls unless it can show within ``patience`` steps a time that its answer is accurate."""

    def __init__(self, rates: Rates, patience: int) -> None:
        self.rates, self.patience = rates, patience
        self.outflows = rates.outflows()

    def solve(self, b: np.ndarray, transposed: bool, guess: np.ndarray | None, tol: float) -> np.ndarray:
        """Krylov's method, refined with residuals that are free of cancellation."""
        x = np.zeros_like(b) if guess is None else np.array(guess, dtype=float)
        remainder = _net_inflows if transposed else _residuals
        for _ in range(MAX_REFINEMENTS):
            residuals = remainder(*self.rates, b, x)
            error = self._error_bound(residuals, transposed)
            wanted = max(tol, ACCURACY * np.linalg.norm(x, 1 if transposed else np.inf))
            if error <= wanted:
                return x
            correction = self._krylov(residuals, transposed, max(1e-9, 0.1 * wanted / error))
            x += correction
            # The residual of the sum before it is rounded: rounding x moves it by no more than an ulp.
            if self._error_bound(remainder(*self.rates, residuals, correction), transposed) <= wanted:
                return x
        raise StalledError

    def _error_bound(self, residuals: np.ndarray, transposed: bool) -> float:
        """In the sum of sizes if ``transposed``, else in the largest."""
        if transposed:
            return self._most_moves * np.abs(residuals).sum() / self.outflows.min()
        return self._most_moves * np.abs(residuals / self.outflows).max()

    @cached_property
    def _most_moves(self) -> float:
        """A bound on the expected number of moves before a leak, which is how much a residual can grow."""
        least_leak = (self.rates.leaks / self.outflows).min()
        if least_leak * MAX_MOVES > 1:
            return 1 / least_leak
        moves = self._krylov(self.outflows, False, 0.1 / np.sqrt(self.outflows.size))
        missed = np.abs(_residuals(*self.rates, self.outflows, moves) / self.outflows).max()
        if not (missed < 0.9 and moves.max() < MAX_MOVES):
            raise StalledError
        return moves.max() / (1 - missed)

    def _krylov(self, b: np.ndarray, transposed: bool, reduction: float) -> np.ndarray:
        """A rough solution by BiCGSTAB, on equations scaled to a unit diagonal."""
        matrix = as_csr(self.rates).T if transposed else as_csr(self.rates)
        outflows = self.outflows

        def apply(x: np.ndarray) -> np.ndarray:
            return x - (matrix @ (x / outflows) if transposed else (matrix @ x) / outflows)

        b = b if transposed else b / outflows
        scale = np.abs(b).max()
        operator = linalg.LinearOperator(matrix.shape, apply, dtype=float)
        # A start of noise keeps a sparse or constant right-hand side from breaking the recurrence down.
        noise = np.random.default_rng(0).random(b.size) * np.sqrt(np.mean(np.square(b / scale)))
        with np.errstate(all="ignore"), one_thread():
            x, _ = linalg.bicgstab(operator, b / scale, noise, rtol=reduction, maxiter=self.patience)
            left = np.linalg.norm(b / scale - apply(x)) / np.linalg.norm(b / scale)
        if not left <= max(1e-3, 2 * reduction):
            raise StalledError
        return scale * (x / outflows if transposed else x)

    def balance(self, classes: np.ndarray) -> np.ndarray:
        return balance(self.rates, classes, self.patience)


@kernel
def _residuals(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, leaks: np.ndarray, b: np.ndarray, x: np.ndarray
) -> np.ndarray:
    residuals = np.empty(b.size)
    for state in range(b.size):
        total = b[state] - leaks[state] * x[state]
        for entry in range(np.uint64(indptr[state]), np.uint64(indptr[state + 1])):
            total += data[entry] * (x[np.uint64(indices[entry])] - x[state])
        residuals[state] = total
    return residuals


@kernel
def _net_inflows(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, leaks: np.ndarray, b: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """The residuals of the transposed equations. What leaves one state enters another to the last bit."""
    sums = np.zeros((b.size, 2))
    for state in range(b.size):
        _add_exactly(sums, state, b[state])
        _add_exactly(sums, state, -leaks[state] * x[state])
        for entry in range(indptr[state], indptr[state + 1]):
            _add_exactly(sums, state, -data[entry] * x[state])
            _add_exactly(sums, indices[entry], data[entry] * x[state])
    residuals = np.empty(b.size)
    for state in range(b.size):
        residuals[state] = sums[state, 0] + sums[state, 1]
    return residuals


@inlined
def _add_exactly(sums: np.ndarray, row: int, term: float) -> None:
    """Knuth's two-sum: column 1 collects what rounding takes from column 0."""
    total = sums[row, 0] + term
    taken = total - sums[row, 0]
    sums[row, 1] += (sums[row, 0] - (total - taken)) + (term - taken)
    sums[row, 0] = total
