"""Modified policy iteration, for models that mix fast or have many choices per state."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from agents.planning.bellman import best_choices
from agents.planning.ceilings import Ceilings, improve, lift
from agents.planning.graph import made_to_end
from agents.planning.moves import Moves
from agents.planning.prefetch import LEAD, prefetch_row
from envs.compiled import kernel
from envs.markov.rows import EPSILON, offsets_of

MAX_ROUNDS = 40
# A policy that is about to change is only evaluated to this share of the last Bellman residual.
ROUGHNESS = 0.03
# Relaxing is slow, or hopeless, if this many sweeps leave these shares of its residual.
PATIENCE, SLOW, HOPELESS = 8, 0.5, 0.85
# It is also given up if this many rounds do not halve the Bellman residual.
ROUNDS_TO_HALVE = 8


def iterate_modified(
    moves: Moves, residual: float, may_solve: bool, may_relax: bool, report: Callable[[float], None]
) -> tuple[np.ndarray, np.ndarray | None] | None:
    """Values whose Bellman residual is ``residual``, and a ceiling on each Q-value; None if too slow to come.

    Policies are evaluated by relaxing if it ``may_relax``; where that is slow, exactly if it ``may_solve``.
    """
    values, best = np.zeros(moves.n_states), np.zeros(moves.n_states)
    ceilings, policy = Ceilings.of(moves), best_choices(moves, moves.rewards)
    chain = Chain.of(moves) if may_relax else None
    exact, changes = False, [np.inf] * ROUNDS_TO_HALVE
    for _ in range(MAX_ROUNDS):
        if chain:
            _follow(moves, policy, chain)
            worth = best.copy()
            left = _relax(chain, worth, residual, changes[-1])
            if left >= SLOW and may_solve:
                chain = None
            elif left >= HOPELESS:
                return None
        if not chain:
            policy = made_to_end(moves, policy)
            worth = moves.values_of(policy, values)
            if exact and not (worth - values).sum() > 0:
                return values, ceilings.spent(moves)  # only rounding is left
            exact = True
        scale, values = lift(ceilings, values, worth, moves.discount), worth
        change = improve(moves, values, ceilings, policy, best)
        report(change)
        if change <= max(residual, 4 * EPSILON * scale):
            return values, ceilings.spent(moves)
        if chain and not change < changes[-ROUNDS_TO_HALVE] / 2:
            break  # news is crossing the model a step a round
        changes.append(change)
    return None


class Chain(NamedTuple):
    """A policy's rows side by side, with the discount folded in.

    Each state has room for its longest choice, so a new policy is copied only where it differs.
    """

    policy: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    chances: np.ndarray
    targets: np.ndarray
    rewards: np.ndarray
    leaks: np.ndarray

    @staticmethod
    def of(moves: Moves) -> "Chain":
        size = moves.n_states
        starts = offsets_of(np.minimum(np.diff(moves.offsets[moves.first]), moves.width))
        rows = starts[:-1], np.empty(size, np.int64), np.empty(starts[-1]), np.empty(starts[-1], np.int32)
        return Chain(np.full(size, -1), *rows, np.empty(size), np.empty(size))


def _relax(chain: Chain, values: np.ndarray, residual: float, last_change: float) -> float:
    """Bring ``values`` nearer to the chain's by repeated backups.

    Returns 0 if they came quickly, or else the share of the residual that the last few sweeps left.
    """
    if not chain.leaks.any():
        return 1.0
    spare = np.empty_like(values)
    misses = [_back_up(chain, values, spare)]
    goal = ROUGHNESS * min(last_change, misses[0])
    if ROUGHNESS * goal < residual:  # near enough to the end to save a round
        goal = residual
    while misses[-1] > goal:  # ends, since the misses keep halving
        misses.append(_back_up(chain, values, spare))
        if len(misses) > PATIENCE and not misses[-1] < SLOW * misses[-1 - PATIENCE]:
            at_floor = misses[-1] <= 16 * EPSILON * np.abs(values).max()
            return 0.0 if at_floor else misses[-1] / misses[-1 - PATIENCE]
    return 0.0


@kernel
def _follow(moves: Moves, policy: np.ndarray, chain: Chain) -> None:
    for state in range(policy.size):
        choice = policy[state]
        if choice != chain.policy[state]:
            prefetch_row(moves, policy[min(state + LEAD, policy.size - 1)])
            place = np.uint64(chain.starts[state])
            for entry in range(np.uint64(moves.offsets[choice]), np.uint64(moves.offsets[choice + 1])):
                chain.chances[place] = moves.discount * moves.chances[entry]
                chain.targets[place] = moves.targets[entry]
                place += np.uint64(1)
            chain.policy[state], chain.stops[state], chain.rewards[state] = (
                choice,
                place,
                moves.rewards[choice],
            )
            chain.leaks[state] = (1 - moves.discount) + moves.discount * moves.ends[choice]


@kernel
def _back_up(chain: Chain, values: np.ndarray, spare: np.ndarray) -> float:
    """One backup, after the shift of all values that makes the residuals sum to 0. Returns the largest.

    Where a chain mixes fast, that common shift is the only slow part of the error.
    """
    total = total_leak = 0.0
    for state in range(values.size):
        worth = chain.rewards[state]
        for entry in range(np.uint64(chain.starts[state]), np.uint64(chain.stops[state])):
            worth += chain.chances[entry] * values[np.uint32(chain.targets[entry])]
        spare[state] = worth
        total += worth - values[state]
        total_leak += chain.leaks[state]
    shift, miss = total / total_leak, 0.0
    for state in range(values.size):
        miss = max(miss, abs(spare[state] - values[state] - shift * chain.leaks[state]))
        values[state] = spare[state] + shift * (1 - chain.leaks[state])
    return miss
