"""Modified policy iteration, for models that mix fast or have many choices per state."""

from collections.abc import Callable

import numpy as np

from agents.planning.bellman import backup_rounding, best_choices, drifted, improve, q_value
from agents.planning.graph import made_to_end
from agents.planning.moves import Moves
from envs.compiled import kernel
from envs.markov.rows import EPSILON

MAX_ROUNDS = 25
# A policy that is about to change is only evaluated to this share of the last Bellman residual.
ROUGHNESS = 0.01
# Relaxing is given up unless this many sweeps halve its residual.
PATIENCE = 16


def iterate_modified(
    moves: Moves, residual: float, may_solve: bool, report: Callable[[float], None]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Values whose Bellman residual is ``residual``, and a ceiling on each Q-value; None if too slow to come.

    Where relaxing evaluates policies slowly, they are evaluated exactly if it ``may_solve``.
    """
    values, best = np.zeros(moves.n_states), np.empty(moves.n_states)
    ceilings, drift = moves.rewards.copy(), 0.0
    policy = best_choices(moves, ceilings)
    can_end, relaxing, exact, changes = bool(moves.ends.any()), True, False, [np.inf] * 2
    for _ in range(MAX_ROUNDS):
        worth = _relaxed(moves.following(policy), values, residual / 2, changes[-1]) if relaxing else None
        if worth is None:
            if not may_solve:
                return None
            policy = made_to_end(moves, policy)
            worth = moves.process(policy).values(moves.discount, values)
            if exact and not (worth - values).sum() > 0:
                return values, ceilings + drift  # only rounding is left
            relaxing, exact = False, True
        drift, scale = drifted(drift, values, worth, moves.discount, can_end, backup_rounding(moves))
        values = worth
        change = improve(moves, values, drift, ceilings, policy, best)
        report(change)
        if change <= max(residual, 4 * EPSILON * scale):
            return values, ceilings + drift
        if not (may_solve or change < changes[-2] / 2):
            break  # news is crossing the model a step a round
        changes.append(change)
    return None


def _relaxed(chain: Moves, values: np.ndarray, residual: float, last_change: float) -> np.ndarray | None:
    """The chain's values by repeated backups from ``values``, or None if they come slowly."""
    leaks = chain.leaks
    if not leaks.any():
        return None
    values, spare = values.copy(), np.empty_like(values)
    misses = [_relax(chain, leaks, values, spare)]
    goal = max(residual, ROUGHNESS * min(last_change, misses[0]))
    while misses[-1] > goal:  # ends, since the misses keep halving
        misses.append(_relax(chain, leaks, values, spare))
        if len(misses) > PATIENCE and not misses[-1] < misses[-1 - PATIENCE] / 2:
            return values if misses[-1] <= 16 * EPSILON * np.abs(values).max() else None
    return values


@kernel
def _relax(chain: Moves, leaks: np.ndarray, values: np.ndarray, spare: np.ndarray) -> float:
    """One backup, after the shift of all values that makes the residuals sum to 0. Returns the largest.

    Where a chain mixes fast, that common shift is the only slow part of the error.
    """
    total = total_leak = 0.0
    for state in range(values.size):
        spare[state] = q_value(chain, state, values)
        total += spare[state] - values[state]
        total_leak += leaks[state]
    shift, miss = total / total_leak, 0.0
    for state in range(values.size):
        miss = max(miss, abs(spare[state] - values[state] - shift * leaks[state]))
        values[state] = spare[state] + shift * (1 - leaks[state])
    return miss
