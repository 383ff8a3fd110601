"""The chance that a stable-baselines3 model takes each action: what its ``predict`` would sample from."""

import inspect
import math
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from envs.encoding import Encoding
from envs.inspection import WATCHERS, wrappers_of
from envs.markov.mdp import MDP

# A network turns a state's index into one number per state, so all states at once would cost their square.
INPUTS_PER_BATCH = 1 << 22
LIBRARIES = "stable_baselines3.", "sb3_contrib."
# Wrappers that leave what a model sees and does as it is, or whose effect we allow for.
HARMLESS = set[str]().union(
    *WATCHERS.values(),
    ["FlattenObservation", "VecMonitor", "VecNormalize", "VecCheckNan", "VecVideoRecorder"],
)
AS_FUNCTION = "pass a function that takes this problem's observations and gives the agent's actions"


def model_probabilities(
    model: Any, observations: np.ndarray, masks: np.ndarray, deterministic: bool = True
) -> np.ndarray:
    """(n, A) for n ``observations``, whose legal actions are ``masks`` (n, A).

    Only a model that takes masks, such as MaskablePPO, is told of them. No random generator is touched.
    """
    policy = getattr(model, "policy", model)
    if hasattr(policy, "lstm_actor"):
        raise ValueError("a recurrent model acts on its history, not on the state, so it has no exact score")
    if normaliser := getattr(model, "_vec_normalize_env", None):
        observations = normaliser.normalize_obs(observations)
    predicts_its_own_way = not getattr(model.predict, "__module__", "").startswith(LIBRARIES)
    if predicts_its_own_way and not deterministic:
        raise ValueError(f"{type(model).__name__} has its own predict, so only its greedy policy is known")
    predict = model.predict if predicts_its_own_way else policy.predict
    takes_masks = "action_masks" in inspect.signature(predict).parameters

    masks = np.array(masks, dtype=bool)
    chances = np.empty(masks.shape)
    batch = math.ceil(INPUTS_PER_BATCH / spaces.flatdim(model.observation_space))
    for first in range(0, len(masks), batch):
        rows = slice(first, first + batch)
        masking = {"action_masks": masks[rows]} if takes_masks else {}
        if not deterministic and hasattr(policy, "get_distribution"):
            chances[rows] = _softmax(policy, observations[rows], masking)
        else:
            actions, _ = predict(observations[rows], deterministic=True, **masking)
            chances[rows] = actions[:, None] == np.arange(masks.shape[1])

    # DQN explores with any action at all, legal or not.
    epsilon = 0.0 if deterministic else getattr(model, "exploration_rate", 0.0)
    return (1 - epsilon) * chances + epsilon / masks.shape[1]


def _softmax(policy: Any, observations: np.ndarray, masking: dict[str, np.ndarray]) -> np.ndarray:
    import torch

    policy.set_training_mode(False)
    with torch.no_grad():
        inputs, _ = policy.obs_to_tensor(observations)
        logits = policy.get_distribution(inputs, **masking).distribution.logits
    return logits.cpu().double().softmax(dim=1).numpy()


def encoding_for(model: Any, mdp: MDP, shown: Encoding | None = None) -> Encoding:
    """The encoding of ``mdp`` that ``model`` observes: ``shown``, if that fits. If none does, an error."""
    space = model.observation_space
    if isinstance(space, spaces.Discrete):
        kind, fits = "index", space == spaces.Discrete(mdp.n_states)
    elif space.shape == (mdp.n_states,):
        kind, fits = "one_hot", True
    else:
        kind, fits = "coordinates", space.shape == (2,)
    if not fits or model.action_space != spaces.Discrete(mdp.n_actions):
        raise ValueError(
            f"the model is for another problem: it observes {space} and acts in {model.action_space}, "
            f"and this problem has {mdp.n_states:,} states and {mdp.n_actions:,} actions"
        )
    encoding = shown if shown is not None and shown.space == space else Encoding(mdp, kind)
    if isinstance(space, spaces.Box):
        _check_vectors(model, encoding)
    if names := _wrappers_in_the_way(model):
        warnings.warn(
            f"the model learned behind {', '.join(names)}, and is scored without it; if that changes "
            f"observations, actions or masks, {AS_FUNCTION}",
            stacklevel=4,
        )
    return encoding


def _check_vectors(model: Any, encoding: Encoding) -> None:
    """A model's space, and the last thing that it saw, tell whether it learned on other numbers."""
    space, last = model.observation_space, getattr(model, "_last_obs", None)
    if (space.low != 0).any() or (space.high != 1).any():
        raise ValueError(f"the model observes {space}, and this problem gives 0 to 1; {AS_FUNCTION}")
    if last is None or getattr(model, "_vec_normalize_env", None):
        return
    try:
        encoding.states_of(last)
    except ValueError:
        # An on-policy model notes the original of an observation only behind VecNormalize.
        noted = model._last_original_obs is not None and not hasattr(model, "buffer_size")
        if noted or last.min() < 0 or last.max() > 1:
            raise ValueError(
                "the model learned on rescaled observations, as behind VecNormalize, whose statistics it "
                "does not keep; load it with load(path, normalised_env), and pass that to ozgym.evaluate"
            ) from None
        warnings.warn("the model learned on observations that this problem does not give", stacklevel=5)


def _wrappers_in_the_way(model: Any) -> list[str]:
    """Those of the model's own environment that may stand between it and the problem."""
    layers, copies = [], getattr(model, "env", None)
    while "venv" in getattr(copies, "__dict__", ()):
        layers.append(copies)
        copies = copies.venv  # type: ignore[union-attr]
    for env in getattr(copies, "envs", ())[:1]:
        layers += [layer for layer in wrappers_of(env) if not isinstance(layer, gym.RewardWrapper)]
    return sorted({type(layer).__name__ for layer in layers} - HARMLESS)
