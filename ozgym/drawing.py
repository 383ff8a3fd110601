"""`draw`: a picture of a problem's optimum, of any policy on it, or of a chain."""

from typing import Any

import numpy as np

import agents
import envs
from envs.inspection import model_of
from envs.render.palette import number
from envs.render.picture import Picture, draw_chain, draw_policy


def draw(
    problem: Any,
    policy: Any = None,
    *,
    discount: float | None = None,
    q_values: bool = False,
    title: str | None = None,
    size: tuple[int, int] | None = None,
) -> Picture:
    """Draw a policy with its exact values, and mark the states where it is not optimal.

    Args:
        problem: an environment or a model; or, alone, a `Solution`, a `Score` or a `MarkovChain`.
        policy: a `Solution`, a `Score` or anything that `evaluate` takes. Default: the optimum.
        discount: the model's, unless given.
        q_values: show a value for each action, on a grid as wedges.
        title: in place of the problem's name.
        size: width and height in pixels. Default: what the problem needs.
    """
    if title is None:
        spec = getattr(problem, "spec", None)
        title = spec.name if spec else ""
    if isinstance(problem, agents.Solution) and policy is None:
        policy = problem
    if policy is None and hasattr(problem, "stationary_distribution"):
        return draw_chain(problem, title, size)
    if policy is None:
        policy = agents.solve(problem, discount=discount)
    solution = policy
    terms = f"discount {solution.discount:g}"
    summary = f"{terms} · expected return {number(solution.expected_return)}"
    return draw_policy(solution.mdp, solution.values, solution.optimal_actions, f"{title}\n{summary}", size, q_values=solution.q_values, wedges=q_values)
