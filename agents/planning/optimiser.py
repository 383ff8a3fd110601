"""Choose a method by what the model shows. Nothing here is trusted: the certificate checks the result."""

from collections.abc import Callable

import numpy as np

from agents.planning.bellman import best_choices, make_greedy
from agents.planning.exact import thin_values
from agents.planning.graph import spreads_fast
from agents.planning.modified import iterate_modified
from agents.planning.moves import Moves
from agents.planning.relaxing import Chain, SlowChain
from agents.planning.sweeps import OrderedSweeps
from agents.planning.tiny import iterate_in_place, iterate_together

# The work that plain value iteration gets on a tiny model: about what setting up anything else costs.
TINY_WORK = 100_000
# Exact evaluation is cheap beside rearranging the model if states are few, or each has many outcomes.
FEW_STATES, MANY_OUTCOMES = 300, 64
# Up to the first discount, relaxing is quick whatever the graph; up to the second, if rewards are everywhere.
SHORT_SIGHTED, NEAR_SIGHTED = 0.6, 0.975
SAMPLED_REWARDS = 100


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
            if found := self._by_values(moves, residual) or self._by_policies(moves, residual):
                return found
            self._sweeps = OrderedSweeps(moves)
        return self._sweeps.optimise(moves.rewards, residual, self._report), None

    def _by_values(self, moves: Moves, residual: float) -> tuple[np.ndarray, None] | None:
        """Value iteration, if the model is tiny."""
        max_sweeps, values = TINY_WORK // moves.size, np.zeros(moves.n_states)
        if max_sweeps > 20 and not _pays_everywhere(self.moves):
            sweeps = iterate_in_place(moves, values, residual, 3 * max_sweeps)
        else:
            sweeps = max_sweeps > 100 and iterate_together(moves, values, values.copy(), max_sweeps)
        self.iterations += sweeps
        return (values, None) if sweeps else None

    def _by_policies(self, moves: Moves, residual: float) -> tuple[np.ndarray, np.ndarray | None] | None:
        """Policy iteration, unless news of a few rewards would have to cross the model a step a round."""
        wide = moves.size >= MANY_OUTCOMES * moves.n_states
        if moves.discount <= SHORT_SIGHTED or spreads_fast(moves):
            may_solve = wide or moves.n_states <= FEW_STATES or moves.width == 1
            return iterate_modified(moves, residual, Chain(moves), may_solve, self._report)
        if wide:
            return iterate_modified(moves, residual, None, True, self._report)
        if moves.discount <= NEAR_SIGHTED and _pays_everywhere(moves) and not _is_thin(moves):
            return iterate_modified(moves, residual, SlowChain(moves), False, self._report)
        return None

    def _report(self, change: float, iterations: int = 1) -> None:
        self.iterations += iterations
        if self.watch:
            self.watch(change / (1 - self.moves.discount or 1))


def _is_thin(moves: Moves) -> bool:
    """Whether the best policy for two steps is quick to evaluate exactly."""
    policy = best_choices(moves, moves.rewards)
    make_greedy(moves, moves.rewards[policy], policy, np.empty(policy.size))
    return thin_values(moves.following(policy)) is not None


def _pays_everywhere(moves: Moves) -> bool:
    """Whether rewards vary all over the model, rather than at a few goals and traps."""
    sample = moves.rewards[:: 1 + moves.rewards.size // SAMPLED_REWARDS]
    sample = sample[sample > -np.inf]
    return 2 * int(np.count_nonzero(sample[1:] != sample[:-1])) > sample.size
