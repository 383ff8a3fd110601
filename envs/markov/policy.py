"""Check a policy that is given as a table, and apply the rule for illegal actions to it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from envs.markov.frames import aligned, is_pandas
from envs.markov.mdp import MDP
from envs.markov.rows import normalised


def checked_policy(mdp: MDP, policy: Any) -> np.ndarray:
    """A new array of the actions really taken, (S,), or of their chances, (S, A).

    ``policy`` is action indices, chances, a bool (S, A) array of actions to choose among evenly, or a mapping
    from each state to an action or to ``{action: chance}``. A series or a data frame is read by its labels.
    """
    if isinstance(policy, Mapping):
        policy = _from_mapping(mdp, policy)
    elif is_pandas(policy):
        policy = _from_pandas(mdp, policy)
    table = as_table(policy)
    if table.shape == (mdp.n_states,):
        return taken_actions(mdp, table)
    if table.shape == mdp.legal.shape:
        return _taken_chances(mdp, table)
    per_step = "; actions for each of H steps are whole numbers (H, S), and need horizon=H"
    raise ValueError(
        f"a policy needs shape (S,) = {(mdp.n_states,)} or (S, A) = {mdp.legal.shape}, not {table.shape}"
        + (per_step if table.shape[1:] == (mdp.n_states,) else "")
    )


def as_table(policy: Any) -> np.ndarray:
    """An array of numbers, of any shape. It may come as a PyTorch tensor."""
    try:
        table = np.asarray(policy.detach().cpu() if hasattr(policy, "detach") else policy)
    except ValueError:
        raise ValueError("a policy's rows of chances must all have one entry for each action") from None
    if table.dtype.kind not in "iufb":
        raise ValueError(
            f"a policy array holds action indices or chances, not {table.dtype.name} values; "
            "to go by labels, pass {state: action}"
        )
    return table


def taken_actions(mdp: MDP, actions: np.ndarray) -> np.ndarray:
    """Check indices whose last axis runs over the states, and replace the illegal ones."""
    known = (actions >= 0) & (actions < mdp.n_actions)
    if actions.dtype.kind == "f":
        known &= actions == np.floor(actions)
    if not known.all():
        place = int(known.argmin())
        raise ValueError(
            f"the policy's action in state {mdp.states[place % mdp.n_states]!r} is {actions.flat[place]}, "
            f"not a whole number from 0 to {mdp.n_actions - 1}"
        )
    return mdp.taken_actions[np.arange(mdp.n_states), actions.astype(np.intp, copy=False)]


def as_chances(mdp: MDP, policy: np.ndarray) -> np.ndarray:
    """A checked policy as (S, A)."""
    return policy if policy.ndim == 2 else (policy[:, None] == np.arange(mdp.n_actions)).astype(float)


def _taken_chances(mdp: MDP, table: np.ndarray) -> np.ndarray:
    chances = np.array(table, dtype=float, order="C")
    if table.dtype == bool:
        chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1)
    offsets = np.arange(0, chances.size + 1, mdp.n_actions)
    try:
        chances = normalised(chances.ravel(), offsets, lambda row: f"the policy in state {mdp.states[row]!r}")
    except ValueError as error:
        raise ValueError(f"{error}; if these are logits or Q-values, take their softmax or argmax") from None
    chances = chances.reshape(table.shape)
    if not mdp.legal.all():
        misplaced = chances.sum(axis=1, where=~mdp.legal)
        chances[~mdp.legal] = 0
        chances[np.arange(mdp.n_states), mdp.legal.argmax(axis=1)] += misplaced
    return chances


def _from_pandas(mdp: MDP, policy: Any) -> np.ndarray:
    table = aligned(policy, mdp.states, mdp.actions)
    if table.ndim == 1:
        by_label = [mdp.actions.find(action) for action in table.tolist()]
        if None not in by_label and by_label != table.tolist():
            if table.dtype.kind in "iufb":
                raise ValueError("these actions could be labels or indices; pass .to_dict() or .to_numpy()")
            return np.array(by_label)
    return table


def _from_mapping(mdp: MDP, policy: Mapping[Any, Any]) -> np.ndarray:
    """States that offer no real choice may be left out."""
    states = [mdp.state_index(state) for state in policy]
    missing = ~mdp.terminal & (mdp.legal.sum(axis=1) > 1)
    missing[states] = False
    if missing.any():
        raise ValueError(f"the policy gives no action for state {mdp.states[int(missing.argmax())]!r}")
    chances = np.zeros(mdp.legal.shape)
    chances[:, 0] = 1
    chances[states] = 0
    for state, choice in zip(states, policy.values(), strict=True):
        for action, chance in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
            chances[state, mdp.action_index(action)] = chance
    return chances
