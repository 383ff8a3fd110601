"""Check what a chain is made from. Kernels trust whatever passes this door."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from envs.markov.frames import aligned, is_frame, square_table
from envs.markov.labels import Labels
from envs.markov.limits import check_size
from envs.markov.rows import frozen, normalised, offsets_of


def read_matrix(matrix: Any, states: Iterable[Hashable] | None) -> tuple[sparse.csr_array, Labels]:
    """A private, read-only matrix whose entries are positive and distinct, and whose rows sum to 1."""
    if isinstance(matrix, Mapping):
        states = Labels(matrix if states is None else states)
        matrix = _from_mapping(matrix, states)
    elif is_frame(matrix):
        matrix, states = square_table(matrix, states)
    matrix = square_matrix(matrix, "a transition matrix")
    labels = Labels.of(states, matrix.shape[0])
    try:
        matrix.data = normalised(matrix.data, matrix.indptr, lambda row: f"the row of state {labels[row]!r}")
    except ValueError as error:
        if (matrix.data >= 0).all() and np.allclose(matrix.sum(axis=0), 1):
            raise ValueError(f"{error}; the columns do sum to 1, so transpose the matrix") from None
        raise
    matrix.sum_duplicates()
    if not matrix.data.all():
        matrix.eliminate_zeros()
    for array in matrix.data, matrix.indices, matrix.indptr:
        frozen(array)
    return matrix, labels


def square_matrix(matrix: Any, what: str, copy: bool = True) -> sparse.csr_array:
    """Dense or sparse input as floats in CSR form, with every index in range."""
    if not sparse.issparse(matrix):
        try:
            matrix = np.asarray(matrix, dtype=float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{what} must be a square array of numbers: {error}") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
        raise ValueError(f"{what} must be square and not empty, but its shape is {matrix.shape}")
    check_size(matrix.shape[0], "states")
    if not sparse.issparse(matrix):
        return _compressed(matrix)
    check_size(matrix.nnz, "moves")
    matrix = sparse.csr_array(matrix, dtype=float, copy=copy)
    matrix.check_format()
    return matrix


def read_rewards(rewards: Any, states: Labels) -> np.ndarray:
    """From an array, a series, or ``{state: reward}`` where a missing state pays 0."""
    rewards = aligned(rewards, states)
    if isinstance(rewards, Mapping):
        by_index = {states.index(label): reward for label, reward in rewards.items()}
        rewards = [by_index.get(index, 0.0) for index in range(len(states))]
    try:
        rewards = np.array(rewards, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"rewards must be numbers: {error}") from None
    if rewards.shape != (len(states),):
        raise ValueError(f"rewards must have shape (S,) = {(len(states),)}, not {rewards.shape}")
    if (bad := np.flatnonzero(~np.isfinite(rewards))).size:
        raise ValueError(f"the reward of state {states[bad[0]]!r} is {rewards[bad[0]]}, not a finite number")
    return frozen(rewards)


def _compressed(dense: np.ndarray) -> sparse.csr_array:
    """Several times quicker than scipy's conversion, which sorts its way through coordinates."""
    filled = dense != 0
    offsets = offsets_of(np.count_nonzero(filled, axis=1))
    check_size(offsets[-1], "moves")
    columns = np.broadcast_to(np.arange(len(dense), dtype=np.int32), dense.shape)[filled]
    offsets = offsets.astype(sparse.get_index_dtype(maxval=offsets[-1]))
    return sparse.csr_array((dense[filled], columns, offsets), shape=dense.shape)


def _from_mapping(table: Mapping[Any, Any], states: Labels) -> sparse.csr_array:
    for state, row in table.items():
        states.index(state)
        if not isinstance(row, Mapping):
            raise ValueError(f"the row of state {state!r} must be {{next state: chance}}, not {row!r}")
        for target in row:
            if target not in table:
                raise ValueError(f"state {state!r} leads to {target!r}, which has no row of its own")
    rows = [table.get(state, {}) for state in states]
    try:
        chances = np.array([float(chance) for row in rows for chance in row.values()])
    except (TypeError, ValueError) as error:
        raise ValueError(f"chances must be numbers: {error}") from None
    targets = np.array([states.index(target) for row in rows for target in row], dtype=np.int32)
    offsets = offsets_of(np.array([len(row) for row in rows]))
    return sparse.csr_array((chances, targets, offsets), shape=(len(states),) * 2)
