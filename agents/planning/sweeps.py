"""Gauss-Seidel sweeps in the order in which value flows, for models that mix slowly.

Strongly connected components are settled one by one, those downstream first. Inside one, sweeps run outwards
from the best states and visit only those whose successors have moved. What sweeps are slow to settle, a
round of policy iteration does.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from agents.planning.bellman import CHUNK, best_choices, improve, q_value
from agents.planning.graph import made_to_end, predecessors, search
from agents.planning.moves import Moves
from envs.compiled import inlined, kernel
from envs.markov.rows import EPSILON, frozen, offsets_of

MAX_ROUNDS = 10_000
# Some sweeps run backwards, for the value that flows against the order.
BACKWARDS_EVERY = 4


class OrderedSweeps:
    """A model rearranged for sweeping. It can be solved again for other rewards."""

    def __init__(self, moves: Moves) -> None:
        graph = predecessors(moves)
        self.order, self.bounds, depth = _flow_order(moves, graph)
        places = np.empty(moves.n_states, np.int32)
        places[self.order] = np.arange(moves.n_states, dtype=np.int32)
        graph = graph[self.order]
        self.starts, self.sources = graph.indptr, places[graph.indices]

        first = offsets_of(np.diff(moves.first)[self.order])
        self.origins, self.scales = np.empty(first[-1], np.int64), np.empty(first[-1])
        rows = np.zeros_like(moves.offsets), np.empty_like(moves.chances), np.empty_like(moves.targets)
        ends = np.empty(first[-1])
        size = _rearrange(moves, self.order, places, self.origins, self.scales, *rows, ends)
        arrays = (
            first,
            rows[0],
            rows[1][:size],
            rows[2][:size],
            ends,
            np.zeros(ends.size),
            np.zeros(ends.size),
        )
        self.moves = Moves.build(arrays, moves.width, 1.0)

        # Sweep for about as long as an exact evaluation takes, which grows with the square of the graph's
        # breadth; but sweeps that have crossed its depth many times over are stuck on something else.
        # A deterministic policy is a forest of paths, as quick to evaluate as a chain.
        breadth = moves.n_states / (depth + 1) if size > ends.size else 0.0
        self.patience = max(2.0, min((50 + breadth**2 / 4) * moves.n_states / moves.size, 20.0 + depth))

    def optimise(
        self, rewards: np.ndarray, residual: float, report: Callable[[float, int], None]
    ) -> np.ndarray:
        """Values whose Bellman residual is ``residual``, or as low as rounding lets it be."""
        with np.errstate(invalid="ignore"):
            rewards = np.where(self.scales > 0, rewards[self.origins] * self.scales, -np.inf)
        moves = self.moves._replace(rewards=frozen(rewards))
        values, evaluated = np.full(moves.n_states, _pessimistic_value(moves)), None
        policy, best = moves.first[:-1].copy(), np.empty(moves.n_states)
        for _ in range(MAX_ROUNDS):
            if self._settle(moves, values, residual, report):
                break
            report(improve(moves, values, 0.0, np.full(rewards.size, np.inf), policy, best), 1)
            policy = made_to_end(moves, policy)
            values = moves.process(policy).within(np.ones(values.size, bool)).solve(rewards[policy], values)
            if evaluated is not None and not (values - evaluated).sum() > 0:
                break  # only rounding is left
            evaluated = values.copy()
        result = np.empty_like(values)
        result[self.order] = values
        return result

    def _settle(
        self, moves: Moves, values: np.ndarray, residual: float, report: Callable[[float, int], None]
    ) -> bool:
        """Sweep until every value has settled, and say so, or until patience runs out."""
        active = np.ones(values.size, dtype=bool)
        # The component at hand, its sweeps and work so far, and spare work for slow little components.
        position = np.array([0, 0, 0, int(self.patience * moves.size / 4)])
        while position[0] < self.bounds.size - 1:
            graph = self.starts, self.sources, self.bounds
            report(
                *_sweep_components(moves, *graph, values, active, residual, self.patience, position, CHUNK)
            )
        return not active.any()


def _pessimistic_value(moves: Moves) -> float:
    """A value below every state's. Sweeps from below carry good news across a model in one pass."""
    with np.errstate(divide="ignore", invalid="ignore"):
        for_ever = np.where(moves.rewards == 0, 0.0, moves.rewards / moves.leaks)
    lowest = for_ever[best_choices(moves, for_ever)].min()
    if np.isfinite(lowest):
        return float(lowest)
    # Undiscounted costs give no such bound. Any start converges, and one this low is nearly always below.
    return float(-10 * moves.n_states * np.abs(moves.rewards[best_choices(moves, moves.rewards)]).max())


def _flow_order(moves: Moves, graph: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, int]:
    """The states in order, where each component begins in it, and the depth of the search."""
    promise = moves.rewards - _pessimistic_value(moves) * moves.leaks
    promise = promise[best_choices(moves, promise)]
    seeds = np.argsort(-promise, kind="stable")
    order, levels = search(graph, seeds, promise[seeds])
    # scipy numbers the components against the direction of the links, and these links point backwards.
    n_components, labels = connected_components(graph, connection="strong")
    turns = n_components - 1 - labels
    return order[turns[order].argsort(kind="stable")], offsets_of(np.bincount(turns)), int(levels.max())


@kernel
def _rearrange(
    moves: Moves,
    order: np.ndarray,
    places: np.ndarray,
    origins: np.ndarray,
    scales: np.ndarray,
    offsets: np.ndarray,
    chances: np.ndarray,
    targets: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Copy the moves in ``order``, with the discount folded in and each choice repeated until it moves.

    Its reward is then multiplied by its entry in ``scales``, which is 0 if it never moves.
    """
    row = size = 0
    for state in order:
        for choice in range(moves.first[state], moves.first[state + 1]):
            leak = leaving = (1 - moves.discount) + moves.discount * moves.ends[choice]
            for entry in range(np.uint64(moves.offsets[choice]), np.uint64(moves.offsets[choice + 1])):
                if moves.targets[entry] != state:
                    chances[size] = moves.discount * moves.chances[entry]
                    targets[size] = places[moves.targets[entry]]
                    leaving += chances[size]
                    size += 1
            scale = 1 / leaving if leaving > 0 else 0.0
            for entry in range(np.uint64(offsets[row]), np.uint64(size)):
                chances[entry] *= scale
            origins[row], scales[row], ends[row], offsets[row + 1] = choice, scale, leak * scale, size
            row += 1
    return size


@kernel
def _sweep_components(
    moves: Moves,
    starts: np.ndarray,
    sources: np.ndarray,
    bounds: np.ndarray,
    values: np.ndarray,
    active: np.ndarray,
    residual: float,
    patience: float,
    position: np.ndarray,
    chunk: int,
) -> tuple[float, int]:
    """Go on from ``position`` for one ``chunk`` of work. Returns the last sweep's change and the sweeps made."""
    component, sweep, spent, spare = position[0], position[1], position[2], position[3]
    work, most_sweeps, first_sweep, change = 0, 0, sweep, 0.0
    while component < bounds.size - 1 and work < chunk:
        begin, end = bounds[component], bounds[component + 1]
        sweep += 1
        backwards = sweep % BACKWARDS_EVERY == 2
        change, visited = 0.0, 1 + (end - begin) // 4
        for place in range(begin, end):
            state = np.uint64(begin + end - 1 - place if backwards else place)
            if not active[state]:
                continue
            active[state] = False
            low, high = moves.first[state], moves.first[state + np.uint64(1)]
            top = -np.inf
            for choice in range(low, high):
                top = max(top, q_value(moves, choice, values))
            visited += _work(moves, low, high)
            if abs(top - values[state]) > max(residual, 2 * EPSILON * abs(top)):
                change = max(change, abs(top - values[state]))
                values[state] = top
                for link in range(np.uint64(starts[state]), np.uint64(starts[state + np.uint64(1)])):
                    active[np.uint32(sources[link])] = True
        work += visited
        spent += visited
        most_sweeps = max(most_sweeps, sweep - first_sweep)
        overrun = spent - int(patience * _work(moves, moves.first[begin], moves.first[end]))
        small = 64 * (end - begin) < values.size
        if change == 0 or overrun > (spare // 2 if small else 0):
            spare -= max(overrun, 0) if small else 0
            component, sweep, spent, first_sweep = component + 1, 0, 0, 0
    position[0], position[1], position[2], position[3] = component, sweep, spent, max(spare, 0)
    return change, most_sweeps


@inlined
def _work(moves: Moves, low: int, high: int) -> int:
    """The work of backing up the choices from ``low`` to ``high``."""
    return high - low + moves.offsets[np.uint64(high)] - moves.offsets[np.uint64(low)]
