"""The Bellman backup, compiled. Unsigned indices spare numba its test for negative ones."""

import numpy as np

from agents.planning.moves import Moves
from envs.compiled import inlined, kernel
from envs.markov.rows import EPSILON

# How many entries a kernel may visit before it returns, so that Ctrl-C is answered.
CHUNK = 30_000_000


@inlined
def q_value(moves: Moves, choice: int, values: np.ndarray) -> float:
    """Q = r + discount * sum of P(s') v(s')."""
    ahead = 0.0
    row = np.uint64(choice)
    for entry in range(np.uint64(moves.offsets[row]), np.uint64(moves.offsets[row + np.uint64(1)])):
        ahead += moves.chances[entry] * values[np.uint32(moves.targets[entry])]
    return moves.rewards[row] + moves.discount * ahead


@kernel
def improve(
    moves: Moves, values: np.ndarray, drift: float, ceilings: np.ndarray, policy: np.ndarray, best: np.ndarray
) -> float:
    """Make ``policy`` greedy for ``values``, put its Q-values in ``best`` and return the largest change.

    Most choices need no second look (Hastings' temporary action elimination). ``drift`` adds up how far any
    Q-value can have risen since the first call, so ``ceilings + drift`` is above every Q-value, and a choice
    whose ceiling is below the state's best is passed over.
    """
    change = 0.0
    for state in range(values.size):
        held = policy[state]
        top = q_value(moves, held, values)
        ceilings[held] = top - drift
        for choice in range(moves.first[state], moves.first[state + 1]):
            if ceilings[np.uint64(choice)] + drift > top and choice != held:
                q = q_value(moves, choice, values)
                ceilings[choice] = q - drift
                if q > top:
                    top, policy[state] = q, choice
        best[state] = top
        change = max(change, abs(top - values[state]))
    return change


@kernel
def drifted(
    drift: float, old: np.ndarray, new: np.ndarray, discount: float, can_end: bool, rounding: float
) -> tuple[float, float]:
    """The drift of `improve` once the values go from ``old`` to ``new``, and the largest value's size."""
    rise, scale = 0.0 if can_end else -np.inf, 0.0
    for state in range(new.size):
        rise = max(rise, new[state] - old[state])
        scale = max(scale, max(abs(new[state]), abs(old[state])))
    return drift + discount * rise + 2 * rounding * scale + 2 * EPSILON * abs(drift), scale


@kernel
def induct(
    moves: Moves,
    values: np.ndarray,
    next_values: np.ndarray,
    ceilings: np.ndarray,
    policies: np.ndarray,
    policy: np.ndarray,
    drift: float,
    can_end: bool,
    rounding: float,
) -> tuple[float, float]:
    """Backward induction: fill ``policies`` from its last row up, and leave the first row's ``values``.

    Returns the drift and the size of the largest value. Once the values stop changing, so do the rows.
    """
    largest, change = 0.0, np.inf
    for step in range(len(policies) - 1, -1, -1):
        if change > 0:
            for state in range(values.size):
                next_values[state] = values[state]
            change = improve(moves, next_values, drift, ceilings, policy, values)
            drift, scale = drifted(drift, next_values, values, moves.discount, can_end, rounding)
            largest = max(largest, scale)
        for state in range(values.size):
            policies[step, state] = policy[state] - moves.first[state]
    return drift, largest


@kernel
def iterate_to_rounding(moves: Moves, values: np.ndarray, spare: np.ndarray, max_sweeps: int) -> int:
    """Value iteration until only rounding is left. Returns the sweeps made, or 0 if it needs more."""
    can_end = False
    for end in moves.ends:
        can_end |= end > 0
    for sweep in range(max_sweeps):
        for state in range(values.size):
            top = -np.inf
            for choice in range(moves.first[state], moves.first[state + 1]):
                top = max(top, q_value(moves, choice, values))
            spare[state] = top
        low, high, scale = (0.0, 0.0, 0.0) if can_end else (np.inf, -np.inf, 0.0)
        for state in range(values.size):
            change = spare[state] - values[state]
            low, high, scale = min(low, change), max(high, change), max(scale, abs(spare[state]))
            values[state] = spare[state]
        if high - low <= (0 if can_end else 2 * EPSILON * scale):
            # All values move alike from here on, by a geometric series.
            for state in range(0 if can_end else values.size):
                values[state] += (low + high) / 2 * moves.discount / (1 - moves.discount)
            return sweep + 1
    return 0


def backup_rounding(moves: Moves) -> float:
    """A bound on the error of one backup, as a share of the largest value or spread of rewards in it."""
    return 2 * (moves.width + 8) * EPSILON


def best_choices(moves: Moves, scores: np.ndarray) -> np.ndarray:
    """Each state's first choice with the highest score."""
    policy = moves.first[:-1].copy()
    _raise_to_best(moves.first, np.require(scores, requirements="W"), policy)
    return policy


@kernel
def _raise_to_best(first: np.ndarray, scores: np.ndarray, policy: np.ndarray) -> None:
    for state in range(policy.size):
        best = first[state]
        for choice in range(best + 1, first[state + 1]):
            best = choice if scores[choice] > scores[best] else best
        policy[state] = best
