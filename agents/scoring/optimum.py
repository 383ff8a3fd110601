"""The optimum that regret is measured from."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

import agents
from agents.scoring.score import Optimum
from envs.markov.mdp import MDP

# Rewards smaller than this would drown in the planner's default tolerance, which is absolute.
SMALL_REWARDS = 1e-2

# Each model's latest criterion and optimum, so that scoring many policies solves the problem once.
_latest: WeakKeyDictionary[MDP, tuple[tuple[float, int | None, bool], Optimum]] = WeakKeyDictionary()


def solved_optimum(model: MDP, discount: float, horizon: int | None, average: bool) -> Optimum:
    criterion, known = (discount, horizon, average), _latest.get(model)
    if known is None or known[0] != criterion:
        scale = np.abs(model.expected_rewards).max()
        tol = 1e-6 * scale if 0 < scale < SMALL_REWARDS else None
        solution = agents.solve_average(model) if average else agents.solve(model, discount, tol, horizon)
        known = _latest[model] = criterion, optimum_of(solution)
    return known[1]


def optimum_of(solution: Any) -> Optimum:
    """A bound that did not converge is too loose to excuse any regret."""
    values = solution.gain if hasattr(solution, "gain") else solution.values
    return Optimum(values, solution.error_bound if getattr(solution, "converged", True) else 0.0)


def check_fits(solution: Any, mdp: MDP, horizon: int | None, average: bool) -> None:
    """Refuse a solution of another problem, or under another criterion."""
    if not (isinstance(getattr(solution, "mdp", None), MDP) and hasattr(solution, "error_bound")):
        raise TypeError(f"optimum= takes what solve or solve_average returned, not {type(solution).__name__}")
    ours, theirs = mdp.dynamics, solution.mdp.dynamics
    if ours is not theirs and not all(map(np.array_equal, ours, theirs)):
        raise ValueError("optimum= is the solution of another problem")
    solved = None if hasattr(solution, "gain") else (solution.discount, solution.horizon)
    scored = None if average else (mdp.discount, horizon)
    if solved != scored:
        raise ValueError(f"optimum= is for {_describe(solved)}, but the score is for {_describe(scored)}")


def _describe(criterion: tuple[float, int | None] | None) -> str:
    return "the long-run average" if criterion is None else "discount {} and horizon {}".format(*criterion)
