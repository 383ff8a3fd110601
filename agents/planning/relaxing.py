"""Evaluate a policy roughly, by Gauss-Seidel sweeps over its own rows.

Where a chain mixes fast, the only slow part of the error is one that all states share. Each sweep takes that
out with a common shift, so the discount hardly matters.
"""

import numpy as np

from agents.planning.moves import Moves
from agents.planning.prefetch import LEAD, prefetch_row
from envs.compiled import kernel
from envs.markov.rows import EPSILON, offsets_of

# Relaxing is slow if this many sweeps leave this share of its residual.
PATIENCE, SLOW = 6, 0.5
# The losses only steer the shift, so they serve until this share of the policy has changed.
STALE = 0.25
# A row this long is summed in two halves, which the processor overlaps.
LONG_ROW = 16


class Chain:
    """A policy's rows side by side, with the discount folded in.

    Each state has room for its longest choice, so a new policy is copied only where it differs.
    """

    # Whether each choice is repeated until it moves. A backup then gives no Q-value.
    folded = False

    def __init__(self, moves: Moves) -> None:
        size = moves.n_states
        starts = offsets_of(np.minimum(np.diff(moves.offsets[moves.first]), moves.width))
        self._rows = starts, np.empty(size, np.int64), np.empty(starts[-1]), np.empty(starts[-1], np.int32)
        self._moves, self._policy, self._n_changed = moves, np.full(size, -1), 0
        self._rewards, self._leaks, self._losses, self._steps = np.empty((4, size))

    def follow(self, policy: np.ndarray) -> None:
        self._n_changed += _follow(
            self._moves, policy, self.folded, self._policy, *self._rows, self._rewards, self._leaks
        )

    def back_up(self, values: np.ndarray, backed_up: np.ndarray) -> None:
        _sweep(*self._rows, self._rewards, values, backed_up, self._steps)

    def relax(self, values: np.ndarray, goal: float) -> float:
        """Sweep until no value moves by more than ``goal``, and return 0.

        If that is slow to come, return the share of the residual that the last few sweeps left.
        """
        if self._n_changed > STALE * values.size:
            # How much of a shift each state loses in one sweep.
            self._losses[:] = self._n_changed = 0
            _sweep(*self._rows, self._leaks, self._losses, self._losses, self._steps)
        if not self._losses.any():
            return 1.0
        misses = [np.inf] * PATIENCE
        while misses[-1] > goal:  # ends, since the misses keep shrinking
            self.back_up(values, values)
            misses.append(_shift(self._losses, self._steps, values))
            if not (left := misses[-1] / misses[-1 - PATIENCE]) < SLOW:
                return 0.0 if misses[-1] <= 16 * EPSILON * np.abs(values).max() else left
        return 0.0


class SlowChain(Chain):
    """A chain that mixes too slowly for a common shift to help. Only its discount makes it settle."""

    folded = True

    def relax(self, values: np.ndarray, goal: float) -> float:
        """Sweep for about as long as the discount looks ahead, whatever the ``goal``."""
        for _ in range(1 + int(0.6 / (1 - self._moves.discount))):
            self.back_up(values, values)
        return 0.0


@kernel
def _follow(
    moves: Moves,
    policy: np.ndarray,
    folded: bool,
    held: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    chances: np.ndarray,
    targets: np.ndarray,
    rewards: np.ndarray,
    leaks: np.ndarray,
) -> int:
    """Copy the rows in which ``policy`` differs from the one ``held``, and count them."""
    n_changed = 0
    for state in range(policy.size):
        choice = policy[state]
        if choice != held[state]:
            prefetch_row(moves, policy[min(state + LEAD, policy.size - 1)])
            place, scale = np.uint64(starts[state]), 1.0
            leak = leaving = (1 - moves.discount) + moves.discount * moves.ends[choice]
            for entry in range(np.uint64(moves.offsets[choice]), np.uint64(moves.offsets[choice + 1])):
                if not folded or moves.targets[entry] != state:
                    chances[place] = moves.discount * moves.chances[entry]
                    targets[place], leaving = moves.targets[entry], leaving + chances[place]
                    place += np.uint64(1)
            if folded:
                scale = 1 / leaving
                for entry in range(np.uint64(starts[state]), place):
                    chances[entry] *= scale
            held[state], stops[state] = choice, place
            rewards[state], leaks[state] = moves.rewards[choice] * scale, leak * scale
            n_changed += 1
    return n_changed


@kernel
def _sweep(
    starts: np.ndarray,
    stops: np.ndarray,
    chances: np.ndarray,
    targets: np.ndarray,
    rewards: np.ndarray,
    values: np.ndarray,
    backed_up: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Back up each state, in place if ``backed_up`` is ``values``, and put how far it moved in ``steps``."""
    for state in range(values.size):
        first, stop, worth, other = np.uint64(starts[state]), np.uint64(stops[state]), rewards[state], 0.0
        if stop - first >= LONG_ROW:
            half = (stop - first) // np.uint64(2)
            for entry in range(first, first + half):
                worth += chances[entry] * values[np.uint32(targets[entry])]
                other += chances[entry + half] * values[np.uint32(targets[entry + half])]
            first += half + half
        for entry in range(first, stop):
            worth += chances[entry] * values[np.uint32(targets[entry])]
        worth += other
        steps[state], backed_up[state] = worth - values[state], worth


@kernel
def _shift(losses: np.ndarray, steps: np.ndarray, values: np.ndarray) -> float:
    """As if all values had been shifted before the sweep so that its steps sum to 0. Returns the largest."""
    total_step = total_loss = miss = 0.0
    for state in range(values.size):
        total_step += steps[state]
        total_loss += losses[state]
    shift = total_step / total_loss
    for state in range(values.size):
        miss = max(miss, abs(steps[state] - shift * losses[state]))
        values[state] += shift * (1 - losses[state])
    return miss
