"""Value iteration and policy iteration."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from agents.planning.solution import Solution
from envs.inspection import model_of
from envs.markov.mdp import MDP


def q_values(mdp: MDP, values: np.ndarray) -> np.ndarray:
    ahead = (mdp.transitions @ values).reshape(mdp.legal.shape)
    return np.where(mdp.legal, mdp.expected_rewards + mdp.discount * ahead, -np.inf)


def iterate_values(
    problem: Any, discount: float | None = None, tol: float | None = None, max_iterations: int = 100_000
) -> Iterator[Solution]:
    mdp = model_of(problem, discount)
    values = np.zeros(mdp.n_states)
    for sweep in range(1, max_iterations + 1):
        q = q_values(mdp, values)
        bound = float(np.abs(q.max(axis=1) - values).max() / max(1 - mdp.discount, 1e-4))
        values = q.max(axis=1)
        yield Solution(mdp, values, q.argmax(axis=1), bound, bound <= (tol or 1e-6), sweep)
        if bound <= (tol or 1e-6):
            return


def iterate_policies(
    problem: Any, discount: float | None = None, tol: float | None = None, max_iterations: int = 1000
) -> Iterator[Solution]:
    mdp = model_of(problem, discount)
    states, policy = np.arange(mdp.n_states), mdp.legal.argmax(axis=1)
    for step in range(1, max_iterations + 1):
        moves = min(mdp.discount, 1 - 1e-12) * mdp.transitions[states * mdp.n_actions + policy]
        values = spsolve(sparse.eye_array(mdp.n_states).tocsr() - moves, mdp.expected_rewards[states, policy])
        q = q_values(mdp, values)
        gain = q.max(axis=1) - q[states, policy]
        stable = bool(gain.max() <= 1e-11)
        yield Solution(mdp, values, policy, float(gain.max() / max(1 - mdp.discount, 1e-4)), stable, step)
        if stable:
            return
        policy = np.where(gain > 1e-11, q.argmax(axis=1), policy)


def value_iteration(problem: Any, **options: Any) -> Solution:
    *_, last = iterate_values(problem, **options)
    return last


def policy_iteration(problem: Any, **options: Any) -> Solution:
    *_, last = iterate_policies(problem, **options)
    return last
