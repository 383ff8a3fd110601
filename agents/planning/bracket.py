"""A bound at discount 1 for models where a policy can dawdle for almost ever at no cost.

A large frozen lake is one: far from the holes, values agree to sixteen digits, and a policy that ties with
the best may take 1e25 steps. Rounding errors added up over so many steps prove nothing. Instead the optimum
is caught between two nearby problems in which nobody can dawdle.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from agents.planning.bellman import best_choices
from agents.planning.certificate import ROUNDED_UP, Certificate, advantages_of
from agents.planning.graph import end_components, made_to_end
from agents.planning.moves import Moves
from agents.planning.optimiser import Optimiser
from agents.planning.refinement import certified_optimum
from envs.markov.rows import EPSILON, frozen

# How near the two problems are, as shares of the largest value. Nearer is tighter, but may not be enough.
NEARNESS = 1e-13, 1e-11, 1e-9


def tightened(optimiser: Optimiser, certificate: Certificate, tol: float) -> Certificate:
    """``certificate`` with a better bound and policy, if dawdling is why it misses ``tol``."""
    values = certificate.values
    if certificate.bound <= tol or optimiser.moves.discount < 1 or not np.isfinite(values).all():
        return certificate
    moves = optimiser.moves
    richest = best_choices(moves, moves.rewards)
    if not (moves.rewards[richest].any() or moves.spreads.any()):
        # Nothing can be won and nothing need be lost, however long it takes.
        return certificate._replace(values=np.zeros_like(values), policy=richest, bound=0.0)
    scale, policy = np.abs(values).max(), certificate.policy
    below = above = certificate.bound
    for nearness in NEARNESS:
        hurried = _in_a_hurry(optimiser, nearness * scale) if below > tol / 2 else None
        if hurried and (gap := (values - hurried[0]).max()) < below:
            below, policy = gap, hurried[1]
        if above > tol / 2:
            ceilings = _with_free_passage(moves, values, 10 * nearness * scale, tol)
            above = min(above, (ceilings - values).max())
    bound = float(max(below, above, 0) * ROUNDED_UP + 2 * EPSILON * scale)
    return certificate._replace(policy=policy, bound=bound) if bound < certificate.bound else certificate


def _in_a_hurry(optimiser: Optimiser, cost: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The best policy if each step had a small ``cost``, and values that it surely exceeds without one."""
    moves = optimiser.moves
    values, _ = optimiser.optimise(cost / 4, moves.rewards - cost)
    estimates, errors, policy, *_ = advantages_of(moves, values)
    policy = made_to_end(moves, policy)
    return (values, policy) if (estimates[policy] > errors[policy]).all() else None


def _with_free_passage(moves: Moves, values: np.ndarray, gap: float, tol: float) -> np.ndarray:
    """Values above the optimum: those of moving for nothing between neighbours within ``gap`` in value."""
    nearly_free = (-gap <= moves.rewards) & (moves.rewards <= 0) & (moves.spreads == 0)
    moves = moves._replace(rewards=frozen(np.where(nearly_free, 0.0, moves.rewards)))
    sources = moves.per_entry(moves.owners)
    level = moves.per_entry(nearly_free) & (np.abs(values[moves.targets] - values[sources]) <= gap)
    links = sparse.coo_array((level[level], (sources[level], moves.targets[level])), shape=(values.size,) * 2)

    def merged(groups: np.ndarray) -> Moves:
        inside = nearly_free & (moves.ends == 0) & ~moves.any_entry(groups[moves.targets] != groups[sources])
        return moves.merged(moves.legal & ~inside, groups)[0]

    _, groups = connected_components(links, directed=False)
    easier = merged(groups)
    groups = end_components(easier, easier.rewards == 0)[1][groups]  # merging may have closed free loops
    best = certified_optimum(Optimiser(merged(groups)), tol / 4)
    return best.values[groups] + best.bound
