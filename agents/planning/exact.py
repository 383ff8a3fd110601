"""Evaluate a policy exactly, by the quickest route that its chain allows."""

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from agents.planning.moves import Moves
from envs.markov.linear import LinearSystem
from envs.markov.rates import Rows, as_csr

# Enough for the smallest leak that a float can hold.
MAX_DOUBLINGS = 1_100
# Renumbering the states repays its cost only with this many of them, and rows this long.
MANY_STATES, LONG_ROW = 300, 6


def exact_values(chain: Moves, guess: np.ndarray) -> np.ndarray:
    """The values of a ``chain`` that ends, or is discounted."""
    if np.diff(chain.offsets).max() <= 1:
        return _along_paths(chain)
    rows = chain.process().matrix
    if not _scattered(rows):
        return LinearSystem(rows, chain.ends, chain.discount).solve(chain.rewards, guess)
    matrix, values = as_csr(rows), np.empty(chain.n_states)
    order = reverse_cuthill_mckee(matrix)
    system = LinearSystem(matrix[order][:, order], chain.ends[order], chain.discount)
    values[order] = system.solve(chain.rewards[order], guess[order])
    return values


def _scattered(rows: Rows) -> bool:
    """Whether a sample of the moves jump so far that another order of the states may show a band."""
    size = rows.indptr.size - 1
    if size < MANY_STATES or rows.data.size < LONG_ROW * size:
        return False
    entries = np.arange(0, rows.data.size, rows.data.size // 100)
    return np.abs(rows.indices[entries] - rows.indptr.searchsorted(entries)).mean() > size / 8


def _along_paths(chain: Moves) -> np.ndarray:
    """The values of a chain whose states have one successor at most, summed over 1, 2, 4, ... steps."""
    going_on, leaks, values = np.diff(chain.offsets) > 0, chain.leaks, chain.rewards.copy()
    ahead = np.arange(chain.n_states)
    ahead[going_on] = chain.targets
    for _ in range(MAX_DOUBLINGS):
        if leaks.min() >= 1:
            break
        # The leaks are carried, not their complements, which would lose the digits of a small one.
        kept = 1 - leaks
        values += kept * values[ahead]
        leaks += kept * leaks[ahead]
        ahead = ahead[ahead]
    return values
