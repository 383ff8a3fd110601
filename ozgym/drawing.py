"""`draw`: a picture of a problem's optimum, of any policy on it, or of a chain."""

from functools import partial
from typing import Any

import numpy as np

from agents.planning.average import AverageSolution
from agents.planning.solution import Solution
from agents.planning.solve import solve
from agents.scoring.evaluate import evaluate
from agents.scoring.score import Score
from envs.inspection import model_of
from envs.markov.chain import MarkovChain
from envs.markov.layout import CLIFF, GOAL, GridLayout
from envs.markov.storage import fingerprint
from envs.render.painter import RARELY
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
    """Draw a policy with its exact values, and mark the states where its action is not optimal.

    Args:
        problem: an environment or a model; or, alone, a `Solution`, a `Score` or a `MarkovChain`.
        policy: a `Score`, or anything that `evaluate` takes. Default: the optimum, with every tied action.
        discount: the model's, unless given.
        q_values: show the value of each action; on a grid, as wedges.
        title: in place of the environment's name.
        size: width and height in pixels. Default: what the problem needs.
    """
    title = name_of(problem) if title is None else title
    if isinstance(problem, MarkovChain | Solution | AverageSolution | Score):
        if policy is not None or discount is not None:
            raise ValueError(f"a {type(problem).__name__} is drawn alone, without a policy or a discount")
        result = problem
    elif policy is None:
        result = solve(problem, discount=discount)
    elif isinstance(policy, Score) or _solves(policy, problem, discount):
        result = policy
    else:
        result = evaluate(problem, policy, discount=discount)

    if isinstance(result, MarkovChain):
        return draw_chain(result, title, size)
    if isinstance(result, AverageSolution):
        result = evaluate(result.mdp, result.policy, average=True)
    paint = partial(
        draw_policy, result.mdp, result.values, size=size, q_values=result.q_values, wedges=q_values
    )
    worth = number(result.expected_return)
    if isinstance(result, Score) and result.average:
        return paint(result.probabilities, f"{title}\nlong-run reward per step {worth}")

    terms = f"discount {result.discount:g}" + (f" · horizon {result.horizon:,}" if result.horizon else "")
    heading = f"{title}\n{terms} · expected return {worth}"
    if isinstance(result, Solution):
        return paint(result.optimal_actions if result.converged else result.greedy_actions, heading)
    mistakes = mistakes_of(result, solve(result.mdp, horizon=result.horizon))
    return paint(
        result.probabilities, f"{heading} · regret {number(result.regret, '.3g')}", mistakes=mistakes
    )


def mistakes_of(score: Score, optimum: Solution) -> np.ndarray:
    """bool (S,): the states where the scored policy takes an action that is not optimal, more than rarely.

    At discount 1 a policy can lose by going round a free loop for ever, though no one step of it loses.
    Where nothing else explains the regret, the states that suffer it are marked.
    """
    deciding, layout = ~score.mdp.terminal, score.mdp.layout
    if isinstance(layout, GridLayout):  # Gymnasium's tables have rows for cells that no agent acts from
        deciding &= ~np.isin(layout.tiles, [CLIFF, GOAL])[tuple(layout.cells.T)]
    wrong = np.where(optimum.optimal_actions, 0, score.probabilities).sum(axis=1) * deciding
    return wrong > RARELY if wrong.any() or score.discount < 1 else deciding & (score.state_regret > 0)


def name_of(problem: Any) -> str:
    """An environment's registered name, or nothing."""
    spec = getattr(problem, "spec", None)
    return spec.name if spec else ""


def _solves(policy: Any, problem: Any, discount: float | None) -> bool:
    """Whether ``policy`` is a solution of this very model, so that its ties can be shown."""
    if not isinstance(policy, Solution):
        return False
    mdp = model_of(problem, policy.discount if discount is None else discount)
    return mdp.discount == policy.discount and fingerprint(mdp) == fingerprint(policy.mdp)
