"""What the pattern of a chain's possible moves settles, whatever their chances."""

from typing import Any

import numpy as np

from envs.markov.rates import as_csr, sources_of


def communicating_classes(matrix: Any) -> np.ndarray:
    """Each state's class, numbered in order of their first states."""
    from scipy.sparse import csgraph

    count, classes = csgraph.connected_components(as_csr(matrix), connection="strong")
    if count == 1:
        return np.zeros(classes.size, np.int64)
    firsts = np.full(count, classes.size)
    np.minimum.at(firsts, classes, np.arange(classes.size))
    return firsts.argsort().argsort()[classes]


def final_states(matrix: Any, classes: np.ndarray, exits: np.ndarray | float = 0.0) -> np.ndarray:
    """Marks the states whose class is never left, by a move or by an exit."""
    if not classes.any():
        return np.full(classes.size, not np.any(exits))
    sources = classes[sources_of(matrix)]
    left = np.zeros(classes.size, dtype=bool)
    left[sources[sources != classes[matrix.indices]]] = True
    left[classes[np.flatnonzero(exits)]] = True
    return ~left[classes]


def distances_from(matrix: Any, origins: np.ndarray) -> np.ndarray:
    """The fewest steps to each state from any that ``origins`` marks; inf where there is no way."""
    from scipy.sparse import csgraph

    return csgraph.dijkstra(as_csr(matrix), indices=np.flatnonzero(origins), unweighted=True, min_only=True)


def reached_from(matrix: Any, origins: np.ndarray) -> np.ndarray:
    """Marks the ``origins`` and every state that they can lead to."""
    if origins.all() or not origins.any():
        return origins.copy()
    return np.isfinite(distances_from(matrix, origins))


def leading_to(matrix: Any, targets: np.ndarray) -> np.ndarray:
    """Marks the ``targets`` and every state that can lead to one."""
    return reached_from(as_csr(matrix).T.tocsr(), targets) if targets.any() else targets.copy()


def spreads_fast(matrix: Any) -> bool:
    """Whether twenty steps from a few sample states reach more states than they could on a flat map."""
    size = len(matrix.indptr) - 1
    frontier, seen = np.linspace(0, size - 1, 10)[1:-1].astype(int), np.zeros(size, dtype=bool)
    room = min(2_000 * frontier.size, 0.9 * size)
    for _ in range(20):
        seen[frontier] = True
        if (room := room - frontier.size) < 0:
            return True
        firsts = matrix.indptr[frontier]
        lengths = matrix.indptr[frontier + 1] - firsts
        targets = matrix.indices[
            (firsts + lengths - lengths.cumsum()).repeat(lengths) + np.arange(lengths.sum())
        ]
        frontier = np.unique(targets[~seen[targets]])
    return False


def periods(matrix: Any, classes: np.ndarray) -> np.ndarray:
    """Each class's period: the greatest common divisor of its cycles' lengths, or 0 if it has none."""
    from scipy import sparse

    sources = sources_of(matrix)
    inside = classes[sources] == classes[matrix.indices]
    sources, targets = sources[inside], matrix.indices[inside]
    roots = np.zeros(classes.size, dtype=bool)
    roots[np.unique(classes, return_index=True)[1]] = True
    within = sparse.csr_array((np.ones(sources.size), (sources, targets)), shape=(classes.size,) * 2)
    depths = distances_from(within, roots).astype(np.int64)
    # A move from depth d to depth e closes two walks from the root whose lengths differ by d + 1 - e.
    result = np.zeros(classes.max() + 1, dtype=np.int64)
    np.gcd.at(result, classes[sources], depths[sources] + 1 - depths[targets])
    return result
