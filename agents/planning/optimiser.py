"""Choose a method by what the model shows. Nothing here is trusted: the certificate checks the result."""

from collections.abc import Callable

import numpy as np

from agents.planning.bellman import iterate_to_rounding
from agents.planning.graph import spreads_fast
from agents.planning.modified import iterate_modified
from agents.planning.moves import Moves
from agents.planning.sweeps import OrderedSweeps

# The work that plain value iteration gets on a tiny model: about what setting up anything else costs.
TINY_WORK = 100_000
# Exact evaluation is cheap beside rearranging the model if states are few, or each has many outcomes.
FEW_STATES, MANY_OUTCOMES = 300, 64
# Up to this discount, relaxing is quick whatever the graph.
SHORT_SIGHTED = 0.6


class Optimiser:
    """Finds the optimal values of ``moves``, for its own rewards or others.

    At discount 1, every state must be able to end the episode, and going on for ever must cost for ever.
    ``watch`` is told now and then how far off the values may be; at discount 1, only how far they move.
    """

    def __init__(self, moves: Moves, watch: Callable[[float], object] | None = None) -> None:
        self.moves, self.watch = moves, watch
        self.iterations = 0
        self._sweeps: OrderedSweeps | None = None

    def optimise(
        self, residual: float, rewards: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Values with about this Bellman residual, and a ceiling on each Q-value if the method found one."""
        moves = self.moves if rewards is None else self.moves.paying(rewards)
        if self._sweeps is None:
            if (max_sweeps := TINY_WORK // moves.size) > 30:
                values = np.zeros(moves.n_states)
                if sweeps := iterate_to_rounding(moves, values, np.empty(moves.n_states), max_sweeps):
                    self.iterations += sweeps
                    return values, None
            may_solve = moves.n_states <= FEW_STATES or moves.size >= MANY_OUTCOMES * moves.n_states
            may_relax = moves.discount <= SHORT_SIGHTED or spreads_fast(moves)
            may_solve |= may_relax and moves.width == 1  # paths are quick to add up
            if found := iterate_modified(moves, residual, may_solve, may_relax, self._report):
                return found
            self._sweeps = OrderedSweeps(moves)
        return self._sweeps.optimise(moves.rewards, residual, self._report), None

    def _report(self, change: float, iterations: int = 1) -> None:
        self.iterations += iterations
        if self.watch:
            self.watch(change / (1 - self.moves.discount or 1))
