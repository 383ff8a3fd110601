"""Prove how far some values are from the optimum, rounding included.

The advantage of a choice is ``A = r + discount * P v - v``. Suppose that a margin ``w`` has

    w >  A + discount * P w    for every choice, and
    w > |A| + discount * P w    for the choices of a policy.

Then a backup lowers ``v + w`` and the policy's backup raises ``v - w``, so both the optimum and the policy's
own value lie between them. With discounting, the constant ``max |A| / (1 - discount)`` is such a margin.
Without, a margin is itself the optimal value of the same moves, paying their advantages.
"""

from typing import NamedTuple

import numpy as np

from agents.planning.bellman import backup_rounding, best_choices
from agents.planning.graph import made_to_end
from agents.planning.moves import Moves
from agents.planning.optimiser import Optimiser
from agents.planning.prefetch import LEAD, prefetch_row
from envs.compiled import kernel
from envs.markov.rows import EPSILON

# More than any product can lose by underflow.
UNDERFLOW = 1e-300
# Covers the few roundings in the arithmetic on a bound itself.
ROUNDED_UP = 1 + 16 * EPSILON
# A residual within this factor of its own rounding error cannot be expected to shrink.
FLOOR_FACTOR = 4
# A floor above this share of the values is no answer.
LOOSEST_FLOOR = 1e-4


class Advantages(NamedTuple):
    """Each choice's advantage is within ``errors`` of ``estimates``, or else below them and not the best.

    Attributes:
        policy: the greedy choices.
        residual: above every advantage, and above the size of each greedy one.
        noise: the part of that which rounding accounts for.
        excess: the most by which a row of chances misses a sum of 1.
    """

    estimates: np.ndarray
    errors: np.ndarray
    policy: np.ndarray
    residual: float
    noise: float
    excess: float


class Certificate(NamedTuple):
    """The optimum and the value of ``policy`` are both within ``bound`` of ``values``."""

    values: np.ndarray
    policy: np.ndarray
    bound: float
    advantages: Advantages

    @property
    def telling(self) -> bool:
        """Whether the bound leaves a few digits of the values and rewards standing."""
        return self.bound <= LOOSEST_FLOOR * self.advantages.noise / EPSILON

    @property
    def at_floor(self) -> bool:
        """Whether rounding, not a lack of iterations, is what keeps the bound from being lower."""
        return self.telling and self.advantages.residual <= FLOOR_FACTOR * self.advantages.noise


def advantages_of(moves: Moves, values: np.ndarray, ceilings: np.ndarray | None = None) -> Advantages:
    """A choice whose ceiling (see `improve`) already shows it to be worse is not worked out."""
    estimates = np.full(moves.rewards.size, np.inf) if ceilings is None else ceilings
    errors = np.empty(estimates.size)
    policy = moves.first[:-1].copy() if ceilings is None else best_choices(moves, ceilings)
    summary = _measure(moves, values, backup_rounding(moves), estimates, errors, policy)
    return Advantages(estimates, errors, policy, *summary)


def certify(
    optimiser: Optimiser,
    values: np.ndarray,
    tol: float | None,
    ceilings: np.ndarray | None = None,
    policy: np.ndarray | None = None,
) -> Certificate:
    """Bound the error of any ``values``, with ``policy`` or else the greedy one.

    A margin is only searched for where the constant one is none, or misses a ``tol`` that a better might
    meet. Without ``tol`` it never is.
    """
    moves = optimiser.moves
    advantages = advantages_of(moves, values, ceilings)
    residual, bound = advantages.residual, np.inf
    if policy is None:
        policy = advantages.policy
    else:
        residual = max(residual, (np.abs(advantages.estimates[policy]) + advantages.errors[policy]).max())
    if (leak := 1 - moves.discount - moves.discount * (advantages.excess + EPSILON)) > 0:
        bound = float(residual / leak * ROUNDED_UP)
    if tol is not None and (leak <= 0 or (residual <= tol < bound and moves.ends.any())):
        policy = made_to_end(moves, policy)
        bound = min(bound, _widest_margin(optimiser, values, advantages, policy, tol))
    return Certificate(values, policy, bound, advantages)


def _widest_margin(
    optimiser: Optimiser, values: np.ndarray, advantages: Advantages, policy: np.ndarray, tol: float
) -> float:
    """Find a margin that grows with the expected length of an episode, and check it. Infinite if it fails."""
    needs = advantages.estimates + advantages.errors
    needs[policy] = np.abs(advantages.estimates[policy]) + advantages.errors[policy]
    spare = needs.max() / 2 + 4 * UNDERFLOW
    if not spare < np.inf:
        return np.inf
    moves = optimiser.moves

    def checked(margin: np.ndarray) -> float:
        check = advantages_of(moves.paying(needs), margin)
        return float(margin.max()) * ROUNDED_UP if (check.estimates + check.errors < 0).all() else np.inf

    # Where every step costs something, how far a value is below the top measures the steps to come.
    top = 2 * np.abs(values).max()
    cheapest = (top * moves.leaks - moves.rewards).min()
    if cheapest > 0 and 6 * spare / cheapest * top <= tol:
        bound = checked(4 * spare / cheapest * (top - values))
        if bound < np.inf:
            return bound
    return checked(optimiser.optimise(spare / 2, needs + spare)[0])


@kernel
def _measure(
    moves: Moves,
    values: np.ndarray,
    ceiling_rounding: float,
    estimates: np.ndarray,
    errors: np.ndarray,
    policy: np.ndarray,
) -> tuple[float, float, float]:
    """Turn the ceilings in ``estimates`` into advantages, as ``r + discount * sum of p (v' - v) - leak * v``.

    In this form the rounding error follows the differences between values, not their size. What does follow
    their size is the effect of a row that misses a sum of 1, and of the last digit of the discount.
    ``policy`` goes in as the choices with the highest ceilings, and comes out greedy.
    """
    discount = moves.discount
    residual = noise = excess = scale = 0.0
    for value in values:
        scale = max(scale, abs(value))
    for state in range(values.size):
        prefetch_row(moves, policy[min(state + LEAD, values.size - 1)])
        value, best, highest = values[state], -1, estimates[policy[state]]
        for choice in range(moves.first[state], moves.first[state + 1]):
            reward, end = moves.rewards[choice], moves.ends[choice]
            if reward == -np.inf:
                estimates[choice], errors[choice] = -np.inf, 0.0
                continue
            paid = abs(reward) + moves.spreads[choice]
            errors[choice] = ceiling_rounding * (scale + paid)
            if estimates[choice] + errors[choice] < min(value, highest):
                estimates[choice] -= value
                continue
            begin, stop = np.uint64(moves.offsets[choice]), np.uint64(moves.offsets[choice + 1])
            ahead = swing = coarse = fine = 0.0
            for entry in range(begin, stop):
                chance = moves.chances[entry]
                step = chance * (values[np.uint32(moves.targets[entry])] - value)
                ahead += step
                swing += abs(step)
                rounded = (chance + 1) - 1  # a multiple of EPSILON, so these add up exactly
                coarse += rounded
                fine += chance - rounded
            miss = abs((coarse - 1) + end + fine)
            leak = (1 - discount) + discount * end
            rounding = ((moves.width if end > 0 else stop - begin) + 12.0) * EPSILON
            estimates[choice] = reward + discount * ahead - leak * value
            errors[choice] = rounding * (paid + swing + leak * abs(value)) + UNDERFLOW
            errors[choice] += (miss + rounding**2 + (EPSILON / 2 if discount < 1 else 0)) * abs(value)
            residual, excess = max(residual, estimates[choice] + errors[choice]), max(excess, miss)
            if best < 0 or estimates[choice] - errors[choice] > estimates[best] + errors[best]:
                best = choice
        policy[state] = best
        own = abs(estimates[best]) + errors[best]
        residual = max(residual, own if own >= 0 else np.inf)  # NaN proves nothing
        noise = max(noise, errors[best] + EPSILON * abs(value))
    return residual, noise, excess
