"""Policy iteration for the long-run average, on any model: periodic, multichain or terminating."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from agents.planning.bellman import best_choices
from agents.planning.certificate import advantages_of
from agents.planning.moves import Moves
from agents.planning.optimiser import Optimiser
from envs.markov.rows import EPSILON, reduce_rows
from envs.markov.valuation import RewardProcess

MAX_ROUNDS = 1_000
# The optimal policy at a discount near 1 is nearly always optimal on average, and far safer to find: on the
# way from a worse policy, the bias can overflow. How near is enough depends on the model.
NEAR_ONE = 1 - 1e-4, 1 - 1e-7, 1 - 1e-10
# Differences below this share of the numbers compared are ties.
TIE = 64 * EPSILON


class GainAndBias(NamedTuple):
    gain: np.ndarray
    bias: np.ndarray
    policy: np.ndarray


def discounted_guess(moves: Moves, discount: float) -> tuple[np.ndarray, np.ndarray]:
    """The optimal values and policy at a discount near 1."""
    discounted = moves._replace(discount=discount)
    typical_reward = np.abs(moves.rewards[best_choices(moves, moves.rewards)]).max()
    values, ceilings = Optimiser(discounted).optimise(1e-7 * typical_reward)
    return values, advantages_of(discounted, values, ceilings).policy


def gain_iterates(moves: Moves, policy: np.ndarray) -> Iterator[GainAndBias]:
    """Raise the gain, and then the bias among choices that tie on it (Howard, 1960; Veinott, 1966)."""
    tried: set[int] = set()
    while len(tried) < MAX_ROUNDS and (key := hash(policy.tobytes())) not in tried:
        tried.add(key)
        process = moves.following(policy).process()
        gain, bias = process.gain_and_bias()
        yield GainAndBias(gain, bias, policy)
        tied = _best_of(moves, moves.legal, 0.0, gain)
        if tied[policy].all():
            tied = _best_of(moves, tied, moves.rewards, bias)
        if tied[policy].all() and tied.sum() > moves.n_states:
            # Of the policies that tie on both, the one that collects its bias soonest has the greatest.
            _, delay = RewardProcess(process.matrix, process.exits, -bias).gain_and_bias()
            tied = _best_of(moves, tied, 0.0, delay)
        policy = np.where(tied[policy], policy, best_choices(moves, tied.astype(float)))


def _best_of(moves: Moves, rivals: np.ndarray, rewards: np.ndarray | float, values: np.ndarray) -> np.ndarray:
    """Marks the ``rivals`` that tie, up to rounding, for their state's greatest ``rewards + P values``."""
    owners, rewards = moves.owners, np.where(rivals, rewards, 0.0)
    steps = moves.chances * (values[moves.targets] - moves.per_entry(values[owners]))
    scores = rewards + reduce_rows(steps, moves.offsets) - moves.ends * values[owners]
    sizes = moves.chances * np.abs(values[moves.targets]) * (steps != 0)
    noise = TIE * (
        np.abs(rewards)
        + reduce_rows(sizes + np.abs(steps), moves.offsets)
        + moves.ends * np.abs(values[owners])
    )
    surely = np.where(rivals, scores - noise, -np.inf)
    return rivals & (scores + noise >= surely[best_choices(moves, surely)][owners])
