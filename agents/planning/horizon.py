"""A finite horizon, by backward induction: v(t) = max over actions of r + discount * P v(t + 1)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from agents.planning.bellman import CHUNK, backup_rounding, best_choices, induct
from agents.planning.certificate import ROUNDED_UP, UNDERFLOW
from agents.planning.moves import Moves
from agents.planning.tolerance import within_range
from envs.inspection import time_limit_of
from envs.markov.limits import check_count, check_size


class Induction(NamedTuple):
    """The values with all steps left and with one fewer, and the actions (steps, states)."""

    values: np.ndarray
    next_values: np.ndarray
    policies: np.ndarray
    bound: float


def horizon_of(problem: Any, horizon: Any) -> int:
    """The number of steps that a ``horizon=`` argument stands for."""
    if not (isinstance(horizon, str) and horizon == "env"):
        return check_count(horizon, "horizon")
    if (limit := time_limit_of(problem)) is None:
        raise ValueError('horizon="env" needs an environment with a time limit; give a number of steps')
    return limit


def induct_backwards(moves: Moves, horizon: int, progress: Callable[[float], Any] | None) -> Induction:
    check_size(horizon * moves.n_states, "actions in a policy for every step")
    policies = np.empty((horizon, moves.n_states), np.int32)
    values, next_values = np.zeros(moves.n_states), np.zeros(moves.n_states)
    ceilings, drift = moves.rewards.copy(), 0.0
    policy = best_choices(moves, ceilings)
    can_end, rounding, spread = bool(moves.ends.any()), backup_rounding(moves), moves.spreads.max()
    stride, largest, bound = 1 + CHUNK // moves.size, 0.0, 0.0
    for stop in range(horizon, 0, -stride):
        steps = policies[max(stop - stride, 0) : stop]
        drift, scale = induct(moves, values, next_values, ceilings, steps, policy, drift, can_end, rounding)
        largest = max(largest, within_range(scale))
        bound = _accumulated(
            rounding * (largest + spread) + UNDERFLOW, moves.discount * (1 + rounding), horizon
        )
        if progress:
            progress(bound)
    return Induction(values, next_values, policies, bound)


def _accumulated(error: float, growth: float, steps: int) -> float:
    """A bound on ``error * (1 + growth + growth**2 + ...)``, to ``steps`` terms."""
    terms = min(steps, 1 / (1 - growth)) if growth < 1 else steps * growth**steps
    return float(error * terms * ROUNDED_UP)
