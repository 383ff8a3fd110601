"""The best long-run average reward."""

from collections import deque
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from agents.planning.bracket import tightened
from agents.planning.certificate import LOOSEST_FLOOR, ROUNDED_UP, advantages_of
from agents.planning.gain import MAX_ROUNDS, NEAR_ONE, GainAndBias, discounted_guess, gain_iterates
from agents.planning.graph import end_components
from agents.planning.moves import STOP, Moves
from agents.planning.optimiser import Optimiser
from agents.planning.plan import Plan
from agents.planning.refinement import certified_optimum
from agents.planning.tolerance import Tolerance
from envs.inspection import encoding_of, model_of
from envs.markov.rows import EPSILON, frozen

TITLE = "Solution for the long-run average"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AverageSolution(Plan):
    """The best reward per step in the long run, and a policy that attains it.

    Attributes:
        gain: (S,), that reward from each state. After an episode ends, every step counts as 0.
        bias: (S,), the total by which the policy's rewards exceed the gain.
        error_bound: in no state is the best gain, or the policy's own, further than this from ``gain``.
    """

    kind = "average solution"

    gain: np.ndarray
    bias: np.ndarray

    def _repr_png_(self) -> bytes:
        from envs.render.picture import draw_policy

        chosen = self.policy[:, None] == np.arange(self.mdp.n_actions)
        return draw_policy(self.mdp, self.gain, chosen, TITLE)._repr_png_()

    def __repr__(self) -> str:
        return self._table(TITLE, {"gain": self.gain, "bias": self.bias})


def solve_average(problem: Any, tol: float | None = None) -> AverageSolution:
    """The policy with the greatest gain from every state, and among those the greatest bias.

    The model may be periodic or fall into several classes. Its discount plays no part.
    """
    mdp, tolerance = model_of(problem, 1.0), Tolerance(tol)
    moves, attempts = Moves.of(mdp), []
    for discount in NEAR_ONE:
        rounds, found = deque(
            enumerate(gain_iterates(moves, discounted_guess(moves, discount)[1]), 1), maxlen=1
        )[0]
        attempts.append((_gain_bound(moves, found, tolerance.tol), rounds, found))
        if attempts[-1][0] <= tolerance.tol:
            break
    bound, rounds, found = min(attempts, key=itemgetter(0))
    at_floor = (
        rounds < MAX_ROUNDS
        and bound <= LOOSEST_FLOOR * (np.abs(moves.rewards) + moves.spreads)[found.policy].max()
    )
    return AverageSolution(
        mdp=mdp,
        encoding=encoding_of(problem, mdp),
        gain=found.gain,
        bias=found.bias,
        policy=found.policy % mdp.n_actions,
        error_bound=bound,
        converged=tolerance.judge(bound, at_floor, f"{MAX_ROUNDS:,} rounds" if rounds == MAX_ROUNDS else ""),
        iterations=rounds,
    )


def _gain_bound(moves: Moves, found: GainAndBias, tol: float) -> float:
    """The optimal gain is not far above ``found.gain``, and the policy's is not far below."""
    if not np.isfinite(found.bias).all():
        return np.inf
    chain = moves.following(found.policy)
    losing = chain._replace(rewards=frozen(-chain.rewards))
    excess = max(_excess(moves, found.gain, found.bias, tol), _excess(losing, -found.gain, -found.bias, tol))
    return float(excess * ROUNDED_UP + EPSILON * np.abs(found.gain).max())


def _excess(moves: Moves, gain: np.ndarray, bias: np.ndarray, tol: float) -> float:
    """A bound on how far any policy's gain is above ``gain``, in any state.

    For any ``bias``, no policy averages more than the greatest ``r + P bias - bias`` among the choices that
    it takes for ever.
    """
    advantages = advantages_of(moves, bias)
    ceilings = advantages.estimates + advantages.errors
    endless = moves.ends == 0
    highest = ceilings.max(where=endless, initial=-np.inf if endless.all() else 0.0)
    if (excess := max(highest - gain.min(), 0.0)) <= tol / 2:
        return excess

    # The gain differs from state to state. Every episode ends or settles in an end component, so the most
    # that it can average is the best total reward where stopping in one pays its ceiling.
    inside, groups = end_components(moves, moves.legal)
    prizes = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(prizes, groups[moves.owners[inside]], ceilings[inside])
    stopping = np.flatnonzero(prizes > -np.inf)
    merged, origins = moves.merged(moves.legal & ~inside, groups, stopping)
    settling = merged.paying(np.where(origins == STOP, prizes[merged.owners], 0.0))
    optimiser = Optimiser(settling)
    best = tightened(optimiser, certified_optimum(optimiser, tol / 4), tol / 4)
    return min(excess, max((best.values[groups] - gain).max(), 0.0) + best.bound)
