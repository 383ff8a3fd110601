"""Tell the loops that gain for ever from those that lose, and from those whose gains and losses cancel."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from agents.planning.bellman import best_choices
from agents.planning.certificate import advantages_of
from agents.planning.gain import NEAR_ONE, TIE, discounted_guess, gain_iterates
from agents.planning.graph import end_components, heading_for
from agents.planning.moves import Moves


class Loops(NamedTuple):
    """Any way of going on for ever that uses neither of these kinds of loop is worth -inf.

    Attributes:
        winning: marks states from which ``policy`` surely gains for ever.
        cancelling: marks the choices of loops with no gain. Each pays the fall in ``bias`` that it brings,
            give or take the state's ``doubts``.
    """

    winning: np.ndarray
    policy: np.ndarray
    cancelling: np.ndarray
    bias: np.ndarray
    doubts: np.ndarray


def judge_loops(moves: Moves) -> Loops:
    """``moves`` has discount 1 and no free loop."""
    zeros = np.zeros(moves.n_states)
    loops = Loops(zeros > 0, moves.first[:-1], np.zeros(moves.rewards.size, dtype=bool), zeros, zeros)
    paying = (moves.rewards > 0) & (moves.ends == 0)
    if not paying.any():
        return loops

    # A loop that never costs must win, since it is not free. That takes no arithmetic to see.
    costless, _ = end_components(moves, moves.rewards >= 0)
    if costless.any():
        collecting = best_choices(moves, np.where(costless, moves.rewards, -np.inf))
        policy = heading_for(moves, costless, moves.any_choice(costless & paying), collecting)
        loops = loops._replace(winning=moves.any_choice(costless), policy=policy)

    inside, groups = end_components(moves, moves.legal)
    mixed = np.isin(groups, groups[moves.any_choice(inside & paying)]) & ~np.isin(
        groups, groups[loops.winning]
    )
    return _judge_by_gain(moves, inside & mixed[moves.owners], groups, loops) if mixed.any() else loops


def _judge_by_gain(moves: Moves, inside: np.ndarray, groups: np.ndarray, loops: Loops) -> Loops:
    """For any ``h``, a loop's best gain lies between the least and the greatest of ``max (r + P h - h)``."""
    members = moves.any_choice(inside)
    within, origins = moves.merged(inside, np.arange(members.size), np.flatnonzero(~members))

    def greatest(numbers: np.ndarray) -> np.ndarray:
        """In each state's loop."""
        found = np.full(members.size, -np.inf)
        np.maximum.at(found, groups, numbers)
        return found[groups]

    for bias in _biases(within):
        estimates, errors, policy, *_ = advantages_of(within, bias)
        lowest = -greatest((errors - estimates)[policy])
        highest = greatest(np.maximum.reduceat(estimates + errors, within.first[:-1]))
        level = members & (lowest <= 0) & (highest >= 0)
        if (highest - lowest <= 4 * TIE * greatest(np.abs(bias)))[level].all():
            break

    winning = members & (lowest > 0)
    doubts = highest - lowest + TIE * greatest(np.abs(bias))
    candidates = np.zeros_like(inside)
    candidates[origins[level[within.owners] & (estimates + errors >= -doubts[within.owners])]] = True
    cancelling, _ = end_components(moves, candidates)
    return Loops(
        loops.winning | winning, np.where(winning, origins[policy], loops.policy), cancelling, bias, doubts
    )


def _biases(moves: Moves) -> Iterator[np.ndarray]:
    """Ever better and dearer estimates of the optimal bias."""
    for discount in NEAR_ONE:
        values, policy = discounted_guess(moves, discount)
        yield values
        yield deque(gain_iterates(moves, policy), maxlen=1)[0].bias
