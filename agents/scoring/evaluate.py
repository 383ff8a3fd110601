"""Score a policy exactly, from the model."""

import math
import warnings
from functools import partial
from typing import Any, Literal

import numpy as np

from agents.scoring.criteria import Limited, LongRun, Unlimited, stages_of
from agents.scoring.optimum import check_fits, optimum_of, solved_optimum
from agents.scoring.policies import is_sb3_model, policy_table
from agents.scoring.score import Score
from envs.inspection import model_of, time_limit_of
from envs.markov.limits import check_count
from envs.markov.mdp import MDP
from envs.markov.policy import as_table, taken_actions


def evaluate(
    problem: Any,
    policy: Any,
    discount: float | None = None,
    horizon: int | Literal["env"] | None = None,
    deterministic: bool = True,
    *,
    average: bool = False,
    optimum: Any = None,
) -> Score:
    """Solve ``v = r + discount * P v`` for the chain that ``policy`` makes of ``problem``.

    Args:
        problem: an `MDP` or an environment.
        policy: actions (S,), chances (S, A), ``{state: action}``, a `Solution`, anything with ``predict``, or
            a function or PyTorch module from a batch of observations to actions or chances. Under a horizon,
            also actions (H, S). An illegal action acts as the state's lowest legal one, as in `step`.
        discount: the model's, unless given.
        horizon: how many steps count; ``"env"`` is the time limit. Default: all, or a solution's own horizon.
        deterministic: whether an agent takes its best action, or explores as it does in training. Chances
            that an array or a function gives are used as they are.
        average: score the long-run reward per step instead.
        optimum: the solution to measure regret from, if it is already at hand.
    """
    if average and (discount not in (None, 1) or horizon is not None):
        raise ValueError("the long-run average has no discount and no horizon; leave them out")
    mdp = model_of(problem, 1.0 if average else discount)
    plan = getattr(policy, "policies", None)
    horizon = _checked_horizon(problem, len(plan) if horizon is None and plan is not None else horizon)
    if average and plan is not None:
        raise ValueError("a solution with a horizon has no long run; pass its first step's .policy")
    if optimum is not None:
        check_fits(optimum, mdp, horizon, average)
    if not average and is_sb3_model(policy):
        _warn_of_other_discount(policy, mdp.discount)

    criterion: Unlimited | Limited
    if horizon is None:
        criterion = (LongRun if average else Unlimited)(
            mdp, policy_table(problem, mdp, policy, deterministic)
        )
    elif plan is not None or _is_plan(mdp, policy, horizon):
        criterion = Limited(mdp, stages_of(_checked_plan(mdp, policy if plan is None else plan, horizon)))
    else:
        criterion = Limited(mdp, [(policy_table(problem, mdp, policy, deterministic), horizon)])

    if optimum is not None:
        return Score(criterion, horizon, partial(optimum_of, optimum))
    # The optimum is remembered with the caller's own model, which outlives a copy at another discount.
    model = problem if isinstance(problem, MDP) else getattr(problem.unwrapped, "mdp", None)
    model = model if isinstance(model, MDP) else mdp
    return Score(criterion, horizon, partial(solved_optimum, model, mdp.discount, horizon, average))


def _checked_horizon(problem: Any, horizon: Any) -> int | None:
    if isinstance(horizon, str) and horizon == "env" and (horizon := time_limit_of(problem)) is None:
        raise ValueError('horizon="env" needs an environment with a time limit')
    return None if horizon is None else check_count(horizon, "the horizon")


def _is_plan(mdp: MDP, policy: Any, horizon: int) -> bool:
    """Whether ``policy`` is actions (H, S), and not chances (S, A)."""
    if not isinstance(policy, np.ndarray | list | tuple):
        return False
    table = as_table(policy)
    if table.dtype.kind not in "iu" or table.shape != (horizon, mdp.n_states):
        return False
    if table.shape == mdp.legal.shape and (table.sum(axis=1) == 1).all():
        raise ValueError(
            "this array could be an action for each step and state, or chances; "
            "pass chances as floats, and actions per step as a Solution"
        )
    return True


def _checked_plan(mdp: MDP, plan: Any, horizon: int) -> np.ndarray:
    plan = np.asarray(plan)
    if plan.shape[1:] != (mdp.n_states,) or len(plan) < horizon:
        raise ValueError(
            f"the solution plans {len(plan):,} steps for {plan.shape[-1]:,} states, "
            f"but {horizon:,} steps for {mdp.n_states:,} states are being scored"
        )
    return taken_actions(mdp, plan[:horizon])


def _warn_of_other_discount(model: Any, discount: float) -> None:
    gamma = getattr(model, "gamma", discount)
    if not math.isclose(gamma, discount):
        warnings.warn(
            f"the agent was trained with gamma={gamma:g} but is scored at discount {discount:g}, where "
            f"another policy may be best; pass discount={gamma:g} to score it on its own terms",
            stacklevel=3,
        )
