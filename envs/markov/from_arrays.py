"""Turn a problem given as dense or sparse arrays into a model's arrays."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from envs.markov.frames import aligned, is_frame, square_table
from envs.markov.from_code import Parts
from envs.markov.labels import Labels
from envs.markov.limits import check_size
from envs.markov.outcomes import Dynamics

if TYPE_CHECKING:
    from scipy import sparse


def read(
    transitions: Any,
    rewards: Any,
    legal: Any,
    states: Iterable[Hashable] | None,
    actions: Iterable[Hashable] | None,
) -> Parts:
    """The arguments of `MDP`, sharing no memory with the caller's arrays."""
    from scipy import sparse

    matrix = _pair_matrix(transitions)
    n_states = matrix.shape[1]
    shape = n_states, matrix.shape[0] // n_states
    axes = Labels.of(states, n_states), Labels.of(actions, shape[1], "action")
    rewards, legal = aligned(rewards, *axes), aligned(legal, *axes)
    legal = np.ones(shape, dtype=bool) if legal is None else np.array(legal, dtype=bool, order="C")
    if legal.shape != shape:
        raise ValueError(f"legal must have shape (S, A) = {shape}, not {legal.shape}")

    lengths = np.diff(matrix.indptr)
    if not sparse.issparse(rewards):
        rewards = _numbers(rewards, "rewards")
    pair_rewards: np.ndarray | float = 0.0
    if rewards.shape in ((n_states,), shape):
        per_pair = rewards.toarray() if sparse.issparse(rewards) else rewards
        pair_rewards = np.broadcast_to(per_pair.reshape(n_states, -1), shape)
        outcome_rewards = pair_rewards.repeat(lengths)
    elif rewards.shape in (matrix.shape, (*shape, n_states)):
        table = sparse.csr_array(rewards.reshape(matrix.shape)) if sparse.issparse(rewards) else rewards
        outcome_rewards = table.reshape(matrix.shape)[np.arange(legal.size).repeat(lengths), matrix.indices]
    else:
        raise ValueError(
            f"rewards must have shape (S,) = {(n_states,)} or (S, A) = {shape}, "
            f"or give one for each transition, not shape {rewards.shape}"
        )
    never = np.zeros(matrix.nnz, dtype=bool)
    dynamics = Dynamics(
        matrix.indptr, matrix.data, matrix.indices, outcome_rewards.astype(float, copy=False), never
    )
    return *axes, dynamics, legal, pair_rewards


def interleave(matrices: Any, rewards: Any, states: Any) -> tuple[sparse.csr_array, Any, Any]:
    """Rearrange one matrix per action into the (S*A, S) form; the rewards too, if they are given so.

    Also returns the states, which a data frame may name.
    """
    from scipy import sparse

    def block_of(matrix: Any, what: str) -> Any:
        nonlocal states
        if is_frame(matrix):
            matrix, states = square_table(matrix, states)
        return matrix if sparse.issparse(matrix) else _numbers(matrix, what)

    def stacked(per_action: Any, what: str) -> sparse.csr_array:
        blocks = [block_of(matrix, what) for matrix in per_action]
        shapes = [block.shape for block in blocks]
        if len(set(shapes)) != 1 or len(shapes[0]) != 2 or shapes[0][0] != shapes[0][1]:
            raise ValueError(f"{what} must be one S x S matrix per action, but the shapes are {shapes[:8]}")
        by_action = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
        return by_action[np.arange(by_action.shape[0]).reshape(len(blocks), -1).T.ravel()]

    per_transition = isinstance(rewards, list | tuple | np.ndarray) and np.ndim(next(iter(rewards), 0)) == 2
    transitions = stacked(matrices, "matrices")
    return transitions, stacked(rewards, "rewards") if per_transition else rewards, states


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be a rectangular array of numbers: {error}") from None


def _pair_matrix(transitions: Any) -> sparse.csr_array:
    """A private (S*A, S) copy."""
    from scipy import sparse

    if not sparse.issparse(transitions):
        transitions = _numbers(transitions, "transitions")
    match transitions.shape:
        case (n_states, n_actions, n_targets) if n_states == n_targets and n_states * n_actions > 0:
            transitions = transitions.reshape(n_states * n_actions, n_states)
        case (n_pairs, n_states) if n_states > 0 and n_pairs > 0 and n_pairs % n_states == 0:
            pass
        case shape:
            raise ValueError(
                f"transitions must have shape (S, A, S) or (S*A, S), not {shape}; "
                "for one matrix per action, use MDP.from_matrices"
            )
    check_size(transitions.shape[0], "pairs of a state and an action")
    n_outcomes = transitions.nnz if sparse.issparse(transitions) else int(np.count_nonzero(transitions))
    check_size(n_outcomes, "outcomes")
    return sparse.csr_array(transitions, dtype=float, copy=True)
