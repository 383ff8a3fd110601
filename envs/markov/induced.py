"""The chain with rewards that a policy makes of a decision process."""

from __future__ import annotations

import numpy as np

from envs.compiled import kernel
from envs.markov.mdp import MDP
from envs.markov.rates import Rows
from envs.markov.valuation import RewardProcess


def policy_process(mdp: MDP, policy: np.ndarray) -> RewardProcess:
    """``policy`` is legal actions (S,) or their chances (S, A), and has been checked."""
    if policy.ndim == 1:
        pairs = np.arange(0, mdp.legal.size, mdp.n_actions) + policy.astype(np.int64, copy=False)
        weights = np.ones(mdp.n_states)
    else:
        pairs = np.flatnonzero(policy)
        weights = policy.ravel()[pairs]
    offsets, probabilities, next_states, _, terminated = mdp.dynamics
    *rows, exits, rewards = _mix(
        offsets, probabilities, next_states, terminated, mdp.expected_rewards, pairs, weights
    )
    return RewardProcess(Rows(*rows), exits, rewards, mdp.states)


@kernel
def _mix(
    offsets: np.ndarray,
    probabilities: np.ndarray,
    next_states: np.ndarray,
    terminated: np.ndarray,
    expected_rewards: np.ndarray,
    pairs: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Add up the outcomes of the ascending ``pairs``, by state and next state."""
    n_states, n_actions = expected_rewards.shape
    room = 0
    for pair in pairs:
        room += offsets[pair + 1] - offsets[pair]
    indptr, indices, data = np.zeros(n_states + 1, np.int64), np.empty(room, np.int32), np.empty(room)
    exits, rewards = np.zeros(n_states), np.zeros(n_states)
    places = np.full(n_states, -1)  # where each next state was last stored
    count = chosen = 0
    for state in range(n_states):
        first = count
        while chosen < pairs.size and pairs[chosen] < (state + 1) * n_actions:
            pair, weight = pairs[chosen], weights[chosen]
            rewards[state] += weight * expected_rewards[state, pair - state * n_actions]
            for outcome in range(np.uint64(offsets[pair]), np.uint64(offsets[pair + 1])):
                target, chance = np.uint64(next_states[outcome]), weight * probabilities[outcome]
                if terminated[outcome]:
                    exits[state] += chance
                elif places[target] >= first:
                    data[np.uint64(places[target])] += chance
                elif chance > 0:
                    indices[np.uint64(count)], data[np.uint64(count)], places[target] = target, chance, count
                    count += 1
            chosen += 1
        indptr[state + 1] = count
    return indptr, indices[:count], data[:count], exits, rewards
