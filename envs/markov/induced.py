"""The chain with rewards that a policy makes of a decision process."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from envs.compiled import kernel
from envs.markov.labels import Labels
from envs.markov.layout import GraphLayout, GridLayout
from envs.markov.mdp import MDP
from envs.markov.policy import as_chances, checked_policy
from envs.markov.rates import Rows, as_csr
from envs.markov.rows import frozen
from envs.markov.valuation import RewardProcess

if TYPE_CHECKING:
    from envs.markov.chain import MarkovChain


def induced_chain(mdp: MDP, policy: Any) -> MarkovChain:
    """See `MDP.chain`. Its values are the policy's, at the model's discount.

    A chain cannot terminate, so a terminal state that pays nothing absorbs instead. If an episode can end in
    any other way, one more state, "end", comes last and stands for that.
    """
    from scipy import sparse

    from envs.markov.chain import MarkovChain

    if getattr(policy, "policies", None) is not None:
        raise ValueError("a solution with a horizon makes another chain at each step; pass one of .policies")
    if not np.iterable(table := getattr(policy, "policy", policy)) or callable(table):
        raise TypeError(
            f"a chain is made from a policy's table, not from {type(policy).__name__}; "
            "for a function or an agent, pass evaluate(problem, policy).probabilities"
        )
    table = checked_policy(mdp, table)
    resting = mdp.terminal & ((as_chances(mdp, table) * mdp.expected_rewards).sum(axis=1) == 0)
    process = _process(mdp, table, frozen(mdp.dynamics.terminated & ~resting[mdp.dynamics.next_states]))
    matrix, states, rewards, start = as_csr(process.matrix), mdp.states, process.rewards, mdp.start
    positions = _positions(mdp)
    if process.exits.any():
        end = "end"
        while end in states:
            end += "'"
        blocks = [[matrix, sparse.csr_array(process.exits[:, None])], [None, sparse.eye_array(1)]]
        matrix, states = sparse.block_array(blocks), Labels([*states, end])
        rewards, start = np.append(rewards, 0.0), np.append(start, 0.0)
        if positions is not None:
            step = np.ptp(positions[:, 0]) / max(np.unique(positions[:, 0]).size - 1, 1) or 1.0
            positions = np.vstack([positions, [positions[:, 0].max() + step, positions[:, 1].mean()]])
    layout = None if positions is None else GraphLayout(positions)
    return MarkovChain(matrix, states, rewards, start=start, discount=mdp.discount, layout=layout)


def _positions(mdp: MDP) -> np.ndarray | None:
    if isinstance(mdp.layout, GridLayout):
        return mdp.layout.cells[:, ::-1].astype(float)
    return mdp.layout.positions if isinstance(mdp.layout, GraphLayout) else None


def policy_process(mdp: MDP, policy: np.ndarray) -> RewardProcess:
    """``policy`` is legal actions (S,) or their chances (S, A), and has been checked."""
    return _process(mdp, policy, mdp.dynamics.terminated)


def _process(mdp: MDP, policy: np.ndarray, terminated: np.ndarray) -> RewardProcess:
    if policy.ndim == 1:
        pairs = np.arange(0, mdp.legal.size, mdp.n_actions) + policy.astype(np.int64, copy=False)
        weights = np.ones(mdp.n_states)
    else:
        pairs = np.flatnonzero(policy)
        weights = policy.ravel()[pairs]
    offsets, chances, next_states, _, _ = mdp.dynamics
    # Room for every outcome costs nothing: memory is only claimed where it is written.
    indptr, indices, data = np.zeros(mdp.n_states + 1, np.int64), *map(np.empty_like, (next_states, chances))
    exits, rewards = np.zeros(mdp.n_states), np.zeros(mdp.n_states)
    model = offsets, chances, next_states, terminated, mdp.expected_rewards
    count = _mix(*model, pairs, weights, indptr, indices, data, exits, rewards)
    return RewardProcess(Rows(indptr, indices[:count], data[:count]), exits, rewards, mdp.states)


@kernel
def _mix(
    offsets: np.ndarray,
    probabilities: np.ndarray,
    next_states: np.ndarray,
    terminated: np.ndarray,
    expected_rewards: np.ndarray,
    pairs: np.ndarray,
    weights: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    exits: np.ndarray,
    rewards: np.ndarray,
) -> int:
    """Add up the outcomes of the ascending ``pairs`` into the last five arrays; return the moves stored."""
    n_states, n_actions = expected_rewards.shape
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
    return count
