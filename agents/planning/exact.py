"""Evaluate a policy exactly, by the quickest route that its chain allows."""

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from agents.planning.links import Links
from agents.planning.moves import Moves
from envs.compiled import kernel
from envs.markov.factors import flushed
from envs.markov.linear import LONGEST, LinearSystem
from envs.markov.rows import frozen

# Renumbering the states repays its cost only with this many of them, and rows this long.
MANY_STATES, LONG_ROW = 300, 6
# A chain is thin if eliminating its states takes no more than this work for each, and this much besides.
THIN_WORK, SPARE_WORK = 24, 5_000


class Evaluator:
    """Evaluates one policy after another. What it learns of the first one's shape serves for the rest."""

    def __init__(self) -> None:
        self.thin = True
        self._order: np.ndarray | None = None

    def values(self, chain: Moves, guess: np.ndarray) -> np.ndarray:
        """The values of a ``chain`` that ends, or is discounted."""
        if self.thin and (values := thin_values(chain)) is not None:
            return values
        self.thin = False
        if self._order is None and _scattered(chain):
            self._order = reverse_cuthill_mckee(chain.matrix).astype(np.int64)
        if self._order is None:
            return _solved(chain, guess)
        places = np.empty(guess.size, np.int32)
        places[self._order] = np.arange(guess.size)
        chain = chain.following(self._order)
        return _solved(chain._replace(targets=frozen(places.take(chain.targets))), guess[self._order])[places]


def _solved(chain: Moves, guess: np.ndarray) -> np.ndarray:
    return LinearSystem(chain.process().matrix, chain.ends, chain.discount).solve(chain.rewards, guess)


def _scattered(chain: Moves) -> bool:
    """Whether a sample of the moves jump so far that another order of the states may show a band."""
    if chain.n_states < MANY_STATES or chain.targets.size < LONG_ROW * chain.n_states:
        return False
    entries = np.arange(0, chain.targets.size, chain.targets.size // 100)
    return np.abs(chain.targets[entries] - chain.offsets.searchsorted(entries)).mean() > chain.n_states / 8


def thin_values(chain: Moves) -> np.ndarray | None:
    """The values of a ``chain`` whose loops hardly cross, or None if they do.

    Paths, trees, queues and chains that fall back to a start are all thin, however their states are numbered.
    """
    size, room = chain.n_states, THIN_WORK * chain.n_states + SPARE_WORK + chain.size + chain.n_states
    order, places = Links(chain.offsets, chain.targets).postorder(), np.empty(size, np.int64)
    places[order] = np.arange(size)
    rows = np.zeros(size + 1, np.int64), np.empty(room, np.uint32), np.empty(room)
    values, leaks, rates = np.zeros((3, size))
    return values[places] if _eliminate(chain, order, places, *rows, values, leaks, rates) else None


@kernel
def _eliminate(
    chain: Moves,
    order: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    chances: np.ndarray,
    values: np.ndarray,
    leaks: np.ndarray,
    rates: np.ndarray,
) -> bool:
    """Write each state's value in terms of those later in ``order``, then substitute back. False if too dear.

    As in `envs.markov.elimination`, nothing is subtracted. The row at hand lists its ``columns``, and keeps
    their ``rates`` by column.
    """
    allowance = SPARE_WORK
    for row in range(order.size):
        state, begin, end = order[row], starts[row], starts[row]
        value, leak = chain.rewards[state], (1 - chain.discount) + chain.discount * chain.ends[state]
        for entry in range(np.uint64(chain.offsets[state]), np.uint64(chain.offsets[state + 1])):
            column = np.uint32(places[np.uint32(chain.targets[entry])])
            rate = chain.discount * chain.chances[entry]
            columns[end] = column
            end += (rates[column] == 0) & (rate > 0)
            rates[column] += rate
        allowance += THIN_WORK
        while end > begin:
            lowest = begin
            for entry in range(begin + 1, end):
                lowest = entry if columns[entry] < columns[lowest] else lowest
            earlier = np.int64(columns[lowest])
            if earlier > row:
                break
            allowance -= end - begin + max(starts[earlier + 1] - starts[earlier], 0)
            if allowance < 0:
                return False
            end -= 1
            weight, rates[earlier], columns[lowest] = rates[earlier], 0.0, columns[end]
            if earlier < row:  # staying put only delays what follows
                value, leak = value + weight * values[earlier], leak + weight * leaks[earlier]
                for entry in range(starts[earlier], starts[earlier + 1]):
                    column, rate = columns[entry], flushed(weight * chances[entry])
                    columns[end] = column
                    end += (rates[column] == 0) & (rate > 0)
                    rates[column] += rate
        leaving = leak
        for entry in range(begin, end):
            leaving += rates[columns[entry]]
        if leaving < 1 / LONGEST:
            return False
        for entry in range(begin, end):
            chances[entry], rates[columns[entry]] = rates[columns[entry]] / leaving, 0.0
        starts[row + 1], values[row], leaks[row] = end, flushed(value / leaving), flushed(leak / leaving)
    for row in range(order.size - 1, -1, -1):
        for entry in range(starts[row], starts[row + 1]):
            values[row] = flushed(values[row] + chances[entry] * values[columns[entry]])
    return True
