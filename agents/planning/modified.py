"""Modified policy iteration, for models that mix fast or have many choices per state."""

from collections.abc import Callable

import numpy as np

from agents.planning.bellman import best_choices
from agents.planning.ceilings import Ceilings, improve, lift
from agents.planning.exact import Evaluator
from agents.planning.graph import made_to_end
from agents.planning.moves import Moves
from agents.planning.relaxing import SLOW, Chain
from envs.markov.rows import EPSILON

MAX_ROUNDS = 60
# A policy that is about to change is only evaluated to this share of the last Bellman residual.
ROUGHNESS = 0.03
# Relaxing is given up if a few sweeps leave this share of the residual, or so many rounds do not halve it.
HOPELESS, ROUNDS_TO_HALVE = 0.85, 8


def iterate_modified(
    moves: Moves, residual: float, chain: Chain | None, may_solve: bool, report: Callable[[float], None]
) -> tuple[np.ndarray, np.ndarray | None] | None:
    """Values whose Bellman residual is ``residual``, and a ceiling on each Q-value; None if too slow to come.

    Policies are evaluated by relaxing a ``chain``. With none, or if slow and it ``may_solve``, exactly.
    """
    values, best = np.zeros(moves.n_states), np.zeros(moves.n_states)
    ceilings, policy = Ceilings.of(moves), best_choices(moves, moves.rewards)
    evaluator = Evaluator()
    exact, change, changes = False, float(np.ptp(moves.rewards[policy])), [np.inf] * ROUNDS_TO_HALVE
    for _ in range(MAX_ROUNDS):
        if chain:
            chain.follow(policy)
            worth, goal = best.copy(), ROUGHNESS * change
            # Near the end, a few more sweeps save a round.
            left = chain.relax(worth, goal if ROUGHNESS * goal > residual else residual)
            if left >= SLOW and may_solve:
                chain = None
            elif left >= HOPELESS:
                return None
        if not chain:
            policy = made_to_end(moves, policy)
            worth = evaluator.values(moves.following(policy), values)
            if exact and not (worth - values).sum() > 0:
                return values, ceilings.heights(moves)  # only rounding is left
            exact = True
        scale, values = lift(ceilings, values, worth, moves.discount), worth
        known = chain is not None and not chain.folded
        if chain and known:
            chain.back_up(values, best)
        change = improve(moves, values, ceilings, policy, best, known)
        report(change)
        if change <= max(residual, 4 * EPSILON * scale):
            return values, ceilings.heights(moves)
        if chain and not change < changes[-ROUNDS_TO_HALVE] / 2:
            break  # news is crossing the model a step a round
        changes.append(change)
    return None
