"""The chance that a stable-baselines3 model takes each action: what its ``predict`` would sample from."""

import inspect
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from envs.encoding import Encoding
from envs.markov.mdp import MDP

# A network turns a state's index into one number per state, so all states at once would cost their square.
INPUTS_PER_BATCH = 1 << 22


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
    takes_masks = "action_masks" in inspect.signature(policy.predict).parameters

    masks = np.array(masks, dtype=bool)
    chances = np.empty(masks.shape)
    batch = math.ceil(INPUTS_PER_BATCH / spaces.flatdim(model.observation_space))
    for first in range(0, len(masks), batch):
        rows = slice(first, first + batch)
        masking = {"action_masks": masks[rows]} if takes_masks else {}
        if not deterministic and hasattr(policy, "get_distribution"):
            chances[rows] = _softmax(policy, observations[rows], masking)
        else:
            actions, _ = policy.predict(observations[rows], deterministic=True, **masking)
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
    return shown if shown is not None and shown.space == space else Encoding(mdp, kind)
