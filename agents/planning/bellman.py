"""The Bellman backup, compiled. Unsigned indices spare numba its test for negative ones."""

import numpy as np

from agents.planning.moves import Moves
from envs.compiled import inlined, kernel
from envs.markov.rows import EPSILON, frozen

# How many entries a kernel may visit before it returns, so that Ctrl-C is answered.
CHUNK = 30_000_000


@inlined
def q_value(moves: Moves, choice: int | np.uint64, values: np.ndarray) -> float:
    """Q = r + discount * sum of P(s') v(s')."""
    ahead = 0.0
    row = np.uint64(choice)
    for entry in range(np.uint64(moves.offsets[row]), np.uint64(moves.offsets[row + np.uint64(1)])):
        ahead += moves.chances[entry] * values[np.uint32(moves.targets[entry])]
    return moves.rewards[row] + moves.discount * ahead


@kernel
def make_greedy(moves: Moves, values: np.ndarray, policy: np.ndarray, best: np.ndarray) -> float:
    """Make ``policy`` greedy for ``values``, put its Q-values in ``best`` and return the largest change.

    A choice that ties for the best is kept.
    """
    change = 0.0
    for state in range(values.size):
        held = chosen = np.uint64(policy[state])
        top = -np.inf
        for choice in range(np.uint64(moves.first[state]), np.uint64(moves.first[state + 1])):
            q = q_value(moves, choice, values)
            chosen = np.uint64(choice) if (q > top) | ((q == top) & (choice == held)) else chosen
            top = q if q > top else top
        policy[state], best[state] = chosen, top
        change = max(change, abs(top - values[state]))
    return change


def backup_rounding(moves: Moves) -> float:
    """A bound on the error of one backup, as a share of the largest value or spread of rewards in it."""
    return 2 * (moves.width + 8) * EPSILON


def best_choices(moves: Moves, scores: np.ndarray) -> np.ndarray:
    """Each state's first choice with the highest score."""
    policy = np.empty(moves.n_states, np.int64)
    _find_best(moves.first, frozen(scores.view()), policy)
    return policy


@kernel
def _find_best(first: np.ndarray, scores: np.ndarray, policy: np.ndarray) -> None:
    for state in range(policy.size):
        best = np.uint64(first[state])
        top = scores[best]
        for choice in range(best, np.uint64(first[state + 1])):
            best = np.uint64(choice) if scores[choice] > top else best
            top = scores[choice] if scores[choice] > top else top
        policy[state] = best
