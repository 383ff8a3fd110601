"""Find out what any kind of policy does in every state."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from envs.encoding import Encoding
from envs.inspection import encoding_of, model_of
from envs.markov.mdp import MDP
from envs.markov.policy import as_chances, as_table, checked_policy

# The most observations, and the most numbers in all, that a policy is shown at once.
MAX_BATCH, MAX_BATCH_ENTRIES = 16_384, 4_000_000


def action_probabilities(problem: Any, policy: Any, deterministic: bool = True) -> np.ndarray:
    """(S, A): the chance that each action is really taken. The arguments are those of `evaluate`."""
    mdp = problem if isinstance(problem, MDP) else model_of(problem, discount=1.0)
    return as_chances(mdp, policy_table(problem, mdp, policy, deterministic))


def policy_table(problem: Any, mdp: MDP, policy: Any, deterministic: bool) -> np.ndarray:
    """Legal actions (S,) or their chances (S, A). ``mdp`` is the model of ``problem``."""
    if is_sb3_model(policy):
        from agents.sb3.scoring import encoding_for, model_probabilities

        def ask(observations: np.ndarray, states: np.ndarray) -> Any:
            return model_probabilities(policy, observations, mdp.legal[states], deterministic)

        policy = _ask_everywhere(mdp, encoding_for(policy, mdp, encoding_of(problem, mdp)), ask)
    elif _is_ours(policy):
        explores = not deterministic and hasattr(policy, "action_probabilities")
        policy = policy.action_probabilities() if explores else policy.policy
    elif hasattr(policy, "predict") or callable(policy):
        decide = _predictor(policy, deterministic) if hasattr(policy, "predict") else policy
        if _descends_from(decide, "torch"):
            decide = partial(_forward, decide)
        policy = _ask_everywhere(mdp, encoding_of(problem, mdp), partial(_ask_function, decide))
    elif not np.iterable(policy):
        raise TypeError(
            f"a policy is an array, a dict, a function or an agent with predict, not {type(policy).__name__}"
        )
    return checked_policy(mdp, policy)


def is_sb3_model(policy: Any) -> bool:
    return _descends_from(policy, "stable_baselines3")


def _descends_from(policy: Any, package: str) -> bool:
    """Told by name, since importing the package takes seconds."""
    return any(kind.__module__.startswith(f"{package}.") for kind in type(policy).__mro__)


def _is_ours(policy: Any) -> bool:
    """A solution or a tabular learner, unless a subclass predicts in its own way."""
    author = getattr(type(policy), "predict", type(policy))
    return getattr(author, "__module__", "").startswith("agents.") and hasattr(policy, "policy")


def _predictor(agent: Any, deterministic: bool) -> Callable[[np.ndarray], Any]:
    if not deterministic:
        if not hasattr(agent, "action_probabilities"):
            raise ValueError(
                f"{type(agent).__name__}.predict only samples, so its chances are unknown; pass them as a "
                "function or an array, or give it a method action_probabilities(observations)"
            )
        return agent.action_probabilities
    parameters = inspect.signature(agent.predict).parameters.values()
    settable = any(each.name == "deterministic" or each.kind is each.VAR_KEYWORD for each in parameters)

    def predict(observations: np.ndarray) -> Any:
        answer = agent.predict(observations, **({"deterministic": True} if settable else {}))
        return answer[0] if isinstance(answer, tuple) else answer

    return predict


def _forward(network: Any, observations: np.ndarray) -> Any:
    """Call a PyTorch module with tensors of the kind that its weights are."""
    import torch

    weights, inputs = next(network.parameters(), torch.empty(0)), torch.tensor(observations)
    with torch.no_grad():
        return network(inputs.to(weights if inputs.is_floating_point() else weights.device))


def _ask_function(decide: Callable[[np.ndarray], Any], observations: np.ndarray, states: np.ndarray) -> Any:
    """The first batch is shown twice, since the score of one random draw would pass for exact."""

    def answer() -> np.ndarray:
        try:
            given = decide(observations.copy())
        except Exception as error:
            error.add_note(f"The policy was shown a batch of observations, of shape {observations.shape}.")
            raise
        # A `predict` method in the style of stable-baselines3 gives (actions, None).
        return as_table(given[0] if isinstance(given, tuple) and given[-1] is None else given).copy()

    first = answer()
    if states[0] == 0 and not np.allclose(first, answer(), rtol=0, atol=1e-5, equal_nan=True):
        raise ValueError(
            "the policy answered the same observations in two ways, so it has no exact score; "
            "give its chances rather than a draw from them, and put a network in eval() mode"
        )
    return first


def _ask_everywhere(mdp: MDP, encode: Encoding, ask: Callable[[np.ndarray, np.ndarray], Any]) -> np.ndarray:
    """``ask(observations, states)`` for all states, in batches, since one-hot observations are S wide."""
    batch = np.clip(MAX_BATCH_ENTRIES // int(np.prod(encode.space.shape or ())), 1, MAX_BATCH)
    answers = []
    for first in range(0, mdp.n_states, batch):
        states = np.arange(first, min(first + batch, mdp.n_states))
        answer = as_table(ask(encode(states), states))
        if answer.shape not in (states.shape, (states.size, mdp.n_actions)):
            raise ValueError(
                f"shown a batch of {states.size} observations, a policy must give actions of shape "
                f"{states.shape} or chances of shape {(states.size, mdp.n_actions)}, not {answer.shape}"
            )
        answers.append(answer)
    return np.concatenate(answers)
