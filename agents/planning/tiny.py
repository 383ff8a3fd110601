"""Value iteration in one compiled call, for models so small that any set-up would take longer.

Both kernels go on until only rounding is left, and return the sweeps made, or 0 if they need more.
"""

import numpy as np

from agents.planning.bellman import q_value
from agents.planning.moves import Moves
from envs.compiled import kernel
from envs.markov.rows import EPSILON


@kernel
def iterate_in_place(moves: Moves, values: np.ndarray, residual: float, max_sweeps: int) -> int:
    """Sweep to and fro, repeating each choice until it moves. At the cap, ``residual`` is good enough."""
    discount, change = moves.discount, np.inf
    for sweep in range(max_sweeps):
        change = scale = 0.0
        for place in range(values.size):
            state, top = np.uint32(values.size - 1 - place if sweep % 2 else place), -np.inf
            for choice in range(np.uint64(moves.first[state]), np.uint64(moves.first[state + 1])):
                ahead, leaving = 0.0, moves.ends[choice]
                stop = moves.offsets[choice + np.uint64(1)]
                for entry in range(np.uint64(moves.offsets[choice]), np.uint64(stop)):
                    target = np.uint32(moves.targets[entry])
                    chance = moves.chances[entry] * (target != state)
                    ahead, leaving = ahead + chance * values[target], leaving + chance
                share = (1 - discount) + discount * leaving
                top = max(top, (moves.rewards[choice] + discount * ahead) / share if share > 0 else -np.inf)
            change, scale, values[state] = max(change, abs(top - values[state])), max(scale, abs(top)), top
        if change <= EPSILON * scale:
            return sweep + 1
    return max_sweeps if change <= residual else 0


@kernel
def iterate_together(moves: Moves, values: np.ndarray, spare: np.ndarray, max_sweeps: int) -> int:
    """Back up all states at once. Where they mix, they soon all move alike."""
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
