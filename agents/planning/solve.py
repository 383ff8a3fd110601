"""The planner to use when only the answer matters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from agents.planning.solution import Solution
from agents.planning.textbook import policy_iteration, q_values
from envs.inspection import model_of, time_limit_of


def solve(
    problem: Any,
    discount: float | None = None,
    tol: float | None = None,
    horizon: Any = None,
    progress: Callable[[float], object] | None = None,
) -> Solution:
    mdp = model_of(problem, discount)
    if horizon is None:
        return policy_iteration(mdp, tol=tol)
    horizon = time_limit_of(problem) if horizon == "env" else horizon
    values, policies = np.zeros(mdp.n_states), np.zeros((horizon, mdp.n_states), dtype=int)
    for step in reversed(range(horizon)):
        q = q_values(mdp, next_values := values)
        values, policies[step] = q.max(axis=1), q.argmax(axis=1)
    return Solution(mdp, values, policies[0], 1e-12, True, horizon, policies, next_values)
