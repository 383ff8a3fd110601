"""A finite horizon, by backward induction: v(t) = max over actions of r + discount * P v(t + 1)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from agents.planning.bellman import CHUNK, best_choices
from agents.planning.ceilings import Ceilings, improve, lift
from agents.planning.certificate import ROUNDED_UP, UNDERFLOW
from agents.planning.moves import Moves
from agents.planning.tolerance import within_range
from envs.compiled import kernel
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
    ceilings, policy = Ceilings.of(moves), best_choices(moves, moves.rewards)
    rounding, spread = ceilings.rounding, moves.spreads.max()
    stride, largest, bound = 1 + CHUNK // moves.size, 0.0, 0.0
    for stop in range(horizon, 0, -stride):
        steps = policies[max(stop - stride, 0) : stop]
        largest = max(largest, within_range(_induct(moves, values, next_values, ceilings, steps, policy)))
        bound = _accumulated(
            rounding * (largest + spread) + UNDERFLOW, moves.discount * (1 + rounding), horizon
        )
        if progress:
            progress(bound)
    return Induction(values, next_values, policies, bound)


@kernel
def _induct(
    moves: Moves,
    values: np.ndarray,
    next_values: np.ndarray,
    ceilings: Ceilings,
    policies: np.ndarray,
    policy: np.ndarray,
) -> float:
    """Fill ``policies`` from its last row up, leave the first row's ``values``, and return the largest size.

    Once the values stop changing, so do the rows.
    """
    largest, change = 0.0, np.inf
    for step in range(len(policies) - 1, -1, -1):
        if change > 0:
            for state in range(values.size):
                next_values[state] = values[state]
            change = improve(moves, next_values, ceilings, policy, values, np.bool_(False))
            largest = max(largest, lift(ceilings, next_values, values, moves.discount))
        for state in range(values.size):
            policies[step, state] = policy[state] - moves.first[state]
    return largest


def _accumulated(error: float, growth: float, steps: int) -> float:
    """A bound on ``error * (1 + growth + growth**2 + ...)``, to ``steps`` terms."""
    terms = min(steps, 1 / (1 - growth)) if growth < 1 else steps * growth**steps
    return float(error * terms * ROUNDED_UP)
