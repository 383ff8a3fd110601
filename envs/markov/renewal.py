"""Equations whose leaks are too rare for iteration: the time to a failure of chance 1e-20, say.

If whatever leaks is sent back to the start, the chain's stationary distribution is proportional to the visits
before a leak, and `balance` finds that however rare the leaks are. The visits from a state give its value.
Once the values of the commonest states are known, the rest are soon reached from them, and iteration can
finish.
"""

import numpy as np
from scipy import sparse

from envs.markov.balancing import LIGHTEST, balance
from envs.markov.graph import reached_from
from envs.markov.iteration import Iteration
from envs.markov.rates import Rates, StalledError, as_csr

# One state must be pinned in each part of the chain that is seldom left.
MAX_PINS = 12


class Renewal(Iteration):
    """Stalls where `balance` does, or where the chain has more than `MAX_PINS` such parts."""

    def solve(self, b: np.ndarray, transposed: bool, guess: np.ndarray | None, tol: float) -> np.ndarray:
        if transposed:
            return self._visits(self.rates, b)
        rates, b = self.rates, b.copy()
        for _ in range(MAX_PINS):
            pinned = np.zeros(b.size, dtype=bool)
            pinned[(self._visits(rates, np.ones(b.size)) * rates.outflows()).argmax()] = True
            b[pinned] = self._visits(rates, pinned.astype(float)) @ b
            # The pinned state now pays its whole value at once, and stops.
            rates = rates.stopped_at(pinned)
            try:
                return Iteration(rates, self.patience).solve(b, False, None, tol)
            except StalledError:
                continue
        raise StalledError

    def _visits(self, rates: Rates, start: np.ndarray) -> np.ndarray:
        """``start`` has no negative entry."""
        reached = reached_from(rates, start > 0)
        leaks, restarts = rates.leaks[reached, None], start[None, reached]
        blocks = [
            [as_csr(rates)[reached][:, reached], sparse.csr_array(leaks)],
            [sparse.csr_array(restarts), None],
        ]
        size = leaks.size + 1
        renewed = Rates.of(sparse.block_array(blocks, format="csr"), np.zeros(size))
        weights, visits = balance(renewed, np.zeros(size, np.int64), self.patience), np.zeros(start.size)
        if weights[-1] < LIGHTEST:
            raise StalledError
        visits[reached] = weights[:-1] / weights[-1]
        return visits
