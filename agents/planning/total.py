"""Total reward at discount 1: what the graph decides, before any value is computed.

Three things defeat the Bellman equation there, and all are about policies that never end.

- A *free loop* pays nothing. It ties with real progress, so a greedy policy may circle in it for ever.
  Its states share one value, and become one state that may also stop.
- A loop with a positive gain is worth +inf; a state that cannot surely avoid every losing loop, -inf.
- A loop whose gains and losses cancel has no total. It does no harm if leaving it is always as good.

What remains has one solution, and any policy that is greedy for it ends.
"""

from typing import NamedTuple

import numpy as np

from agents.planning.bellman import best_choices
from agents.planning.certificate import Certificate, advantages_of
from agents.planning.graph import distances, end_components, heading_for, sure_to_finish
from agents.planning.links import UNREACHED
from agents.planning.loops import Loops, judge_loops
from agents.planning.moves import Moves
from agents.planning.tolerance import within_range
from envs.markov.mdp import MDP
from envs.markov.rows import EPSILON, frozen
from envs.markov.valuation import UndefinedTotalError


class Merge(NamedTuple):
    """A step that made one state of each loop of ``inside`` choices, after taking ``base`` off the values."""

    outer: Moves
    inside: np.ndarray
    groups: np.ndarray
    origins: np.ndarray
    base: np.ndarray | float = 0.0

    def undo(self, values: np.ndarray, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A loop's states walk to the one whose choice was taken. To stop is to stay inside."""
        outer, chosen = self.outer, self.origins[policy][self.groups]
        leaves = (outer.first[:-1] <= chosen) & (chosen < outer.first[1:])
        policy = np.where(leaves, chosen, best_choices(outer, self.inside.astype(float)))
        return values[self.groups] + self.base, heading_for(outer, self.inside, leaves, policy)


class Infinities(NamedTuple):
    """A step that set aside the states whose ``values`` are not 0 but infinite, with a policy to match."""

    values: np.ndarray
    policy: np.ndarray
    origins: np.ndarray

    def undo(self, values: np.ndarray, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values + self.values, np.where(self.values == 0, self.origins[policy], self.policy)


class FinitePart:
    """``moves`` is a problem that any method can solve, and `lifted` leads from there back to the model."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.moves = mdp, Moves.of(mdp)
        self._steps: list[Merge | Infinities] = []
        self._cancelling: np.ndarray | None = None
        if mdp.discount == 1:
            groups = self._merge_free_loops()
            loops = judge_loops(self.moves)
            self._set_infinities_aside(loops, groups)
            if loops.cancelling.any():
                self._cancelling = self._merge_cancelling_loops(loops)[groups]

    def lifted(self, certificate: Certificate) -> tuple[np.ndarray, np.ndarray]:
        """The values and actions of the model's own states."""
        values, policy = within_range(certificate.values), certificate.policy
        for step in reversed(self._steps):
            values, policy = step.undo(values, policy)
        # Going round a cancelling loop until it reaches a state worth less than 0 beats leaving it.
        if self._cancelling is not None and (self._cancelling & (values < -certificate.bound)).any():
            self._refuse(self._cancelling & (values < -certificate.bound))
        return values, policy % self.mdp.n_actions

    def _merge_free_loops(self) -> np.ndarray:
        """Returns what each state has become."""
        moves = self.moves
        free = np.abs(moves.rewards) <= moves.width * EPSILON * moves.spreads
        inside, groups = end_components(moves, free)
        if not inside.any():
            return np.arange(moves.n_states)
        stopping = np.unique(groups[moves.any_choice(inside)])
        self.moves, origins = moves.merged(moves.legal & ~inside, groups, stopping)
        self._steps.append(Merge(moves, inside, groups, origins))
        return groups

    def _set_infinities_aside(self, loops: Loops, groups: np.ndarray) -> None:
        moves = self.moves
        safe, safe_choices = sure_to_finish(moves, loops.winning)
        if safe.all() and not loops.winning.any():
            return
        rich = distances(moves.only(safe_choices), loops.winning) != UNREACHED
        gambling = ~rich & (distances(moves.only(moves.legal), loops.winning) != UNREACHED)
        if (undefined := gambling | (moves.any_choice(loops.cancelling) & ~safe)).any():
            self._refuse(undefined[groups])
        finite = safe & ~rich
        policy = np.where(loops.winning, loops.policy, best_choices(moves, moves.rewards))
        policy = heading_for(moves, safe_choices, loops.winning, policy)
        kept = safe_choices & finite[moves.owners]
        self.moves, origins = moves.merged(kept, np.arange(finite.size), np.flatnonzero(~finite))
        self._steps.append(Infinities(np.select([rich, ~safe], [np.inf, -np.inf]), policy, origins))

    def _merge_cancelling_loops(self, loops: Loops) -> np.ndarray:
        """Measured from the bias, their steps pay nothing. Returns the states in them."""
        moves, last = self.moves, self._steps[-1] if self._steps else None
        cancelling = loops.cancelling[last.origins] if isinstance(last, Infinities) else loops.cancelling
        inside, groups = end_components(moves, cancelling)
        members = moves.any_choice(inside)
        base = np.where(members, loops.bias, 0.0)
        shaped = advantages_of(moves, base)
        # The certificate allows each reward a few roundings of its spread, so that is where doubt goes.
        doubts = shaped.errors + np.where(members, loops.doubts, 0.0)[moves.owners]
        moves = moves._replace(rewards=frozen(shaped.estimates), spreads=frozen(doubts / EPSILON))
        self.moves, origins = moves.merged(moves.legal & ~inside, groups)
        self._steps.append(Merge(moves, inside, groups, origins, base))
        return members

    def _refuse(self, undefined: np.ndarray) -> None:
        raise UndefinedTotalError(np.flatnonzero(undefined), self.mdp.states)
