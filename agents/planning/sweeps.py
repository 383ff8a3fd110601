"""Gauss-Seidel sweeps in the order in which value flows, for models that mix slowly.

Strongly connected components are settled one by one, those downstream first. Inside one, sweeps run outwards
from the best states and visit only those whose successors have moved. Their front advances about one step a
sweep: the states beyond would only hear rough news, and have to be visited again. What sweeps are slow to
settle, a round of policy iteration does.
"""

from collections.abc import Callable

import numpy as np

from agents.planning.bellman import CHUNK, best_choices, make_greedy, q_value
from agents.planning.exact import Evaluator
from agents.planning.graph import made_to_end
from agents.planning.links import Links
from agents.planning.moves import Moves
from agents.planning.prefetch import LEAD, prefetch_row
from envs.compiled import inlined, kernel
from envs.markov.rows import EPSILON, frozen, offsets_of

MAX_ROUNDS = 10_000
# Some sweeps run backwards, for the value that flows against the order.
BACKWARDS_EVERY = 4
# A graph no broader than this is left to exact evaluation too soon for a front to cross it.
NARROW = 10
# Sweeps between two evaluations of a thin chain, which cost about as much.
THIN_PATIENCE = 1.5


class OrderedSweeps:
    """A model rearranged for sweeping. It can be solved again for other rewards."""

    def __init__(self, moves: Moves) -> None:
        links = Links.of(moves)
        back = links.reversed()
        self.order, self.bounds, depth = _flow_order(moves, links.components(back), back)
        self.places = np.empty(moves.n_states, np.int32)
        self.places[self.order] = np.arange(moves.n_states, dtype=np.int32)
        self.back = np.zeros_like(back.starts), np.empty_like(back.neighbours)
        _renumber(*back, self.order, self.places, *self.back)

        first, n_choices = offsets_of(np.diff(moves.first)[self.order]), moves.rewards.size
        self.origins, self.scales, ends = np.empty(n_choices, int), np.empty(n_choices), np.empty(n_choices)
        offsets, chances, targets = map(np.empty_like, (moves.offsets, moves.chances, moves.targets))
        size = _rearrange(
            moves, self.order, self.places, self.origins, self.scales, offsets, chances, targets, ends
        )
        arrays = first, offsets, chances[:size], targets[:size], ends, *np.zeros((2, n_choices))
        self.moves, self.evaluator = Moves.build(arrays, moves.width, 1.0), Evaluator()

        # Sweep for about as long as an exact evaluation takes, which grows with the square of the graph's
        # breadth; but sweeps that have crossed its depth many times over are stuck on something else.
        # A deterministic policy is a forest of paths, as quick to evaluate as a chain.
        breadth = moves.n_states / (depth + 1) if size > ends.size else 0.0
        evaluation = 50_000 + (40 + 15 * breadth + breadth**2 / 4) * moves.n_states
        self.patience = max(2.0, min(evaluation / moves.size, 20.0 + depth))
        self.pace = int(breadth) if breadth > NARROW else moves.n_states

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
            report(make_greedy(moves, values, policy, best), 1)
            policy = made_to_end(moves, policy)
            values = self.evaluator.values(moves.following(policy), values)
            if self.evaluator.thin:
                self.patience = THIN_PATIENCE
            if evaluated is not None and not (values - evaluated).sum() > 0:
                break  # only rounding is left
            evaluated = values.copy()
        return values[self.places]

    def _settle(
        self, moves: Moves, values: np.ndarray, residual: float, report: Callable[[float, int], None]
    ) -> bool:
        """Sweep until every value has settled, and say so, or until patience runs out."""
        active = np.ones(values.size, dtype=bool)
        # The component at hand, its sweeps and work so far, its first state that may be active, and spare
        # work for slow little components.
        position = np.array([0, 0, 0, 0, int(self.patience * moves.size / 4)])
        while position[0] < self.bounds.size - 1:
            graph = *self.back, self.bounds
            change, work = _sweep_components(
                moves, *graph, values, active, residual, self.patience, self.pace, position, CHUNK
            )
            report(change, -(-work // moves.size))
        return not active.any()


def _pessimistic_value(moves: Moves) -> float:
    """A value below every state's. Sweeps from below carry good news across a model in one pass."""
    lowest = _least_for_ever(moves)
    if np.isfinite(lowest):
        return float(lowest)
    # Undiscounted costs give no such bound. Any start converges, and one this low is nearly always below.
    return float(-10 * moves.n_states * np.abs(moves.rewards[best_choices(moves, moves.rewards)]).max())


def _flow_order(moves: Moves, turns: np.ndarray, back: Links) -> tuple[np.ndarray, np.ndarray, int]:
    """The states in order, where each component begins in it, and the depth of the search."""
    n_components = int(turns.max()) + 1
    if n_components == moves.n_states:
        order = np.empty(n_components, np.int64)
        order[turns] = np.arange(n_components)
        return order, np.arange(n_components + 1), n_components
    promise = moves.rewards - _pessimistic_value(moves) * moves.leaks if moves.ends.any() else moves.rewards
    promise = promise[best_choices(moves, promise)]
    seeds = np.argsort(-promise, kind="stable")
    order, levels = back.search(seeds, promise[seeds])
    return order[turns[order].argsort(kind="stable")], offsets_of(np.bincount(turns)), int(levels.max())


@kernel
def _least_for_ever(moves: Moves) -> float:
    """The least, over states, of the most that one choice would earn if it could be repeated for ever."""
    least = np.inf
    for state in range(moves.first.size - 1):
        most = -np.inf
        for choice in range(np.uint64(moves.first[state]), np.uint64(moves.first[state + 1])):
            reward, leak = moves.rewards[choice], (1 - moves.discount) + moves.discount * moves.ends[choice]
            most = max(most, reward / leak if reward != 0 else 0.0)
        least = min(least, most)
    return least


@kernel
def _renumber(
    starts: np.ndarray,
    sources: np.ndarray,
    order: np.ndarray,
    places: np.ndarray,
    new_starts: np.ndarray,
    new_sources: np.ndarray,
) -> None:
    """Copy the links in ``order``, without those from a state to itself."""
    size = 0
    for place in range(order.size):
        for link in range(np.uint64(starts[order[place]]), np.uint64(starts[order[place] + 1])):
            new_sources[size] = source = places[np.uint32(sources[link])]
            size += source != place
        new_starts[place + 1] = size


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
    row, size, one = np.uint64(0), np.uint64(0), np.uint64(1)
    offsets[0] = 0
    for place in range(order.size):
        state = order[place]
        prefetch_row(moves, moves.first[order[min(place + LEAD, order.size - 1)]])
        for choice in range(np.uint64(moves.first[state]), np.uint64(moves.first[state + 1])):
            leak = leaving = (1 - moves.discount) + moves.discount * moves.ends[choice]
            for entry in range(np.uint64(moves.offsets[choice]), np.uint64(moves.offsets[choice + one])):
                target, chance = moves.targets[entry], moves.discount * moves.chances[entry]
                if target != state:
                    chances[size], targets[size] = chance, places[np.uint32(target)]
                    leaving += chance
                    size += one
            scale = 1 / leaving if leaving > 0 else 0.0
            for entry in range(np.uint64(offsets[row]), size):
                chances[entry] *= scale
            origins[row], scales[row], ends[row], offsets[row + one] = choice, scale, leak * scale, size
            row += one
    return offsets[-1]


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
    pace: int,
    position: np.ndarray,
    chunk: int,
) -> tuple[float, int]:
    """Go on from ``position`` for one ``chunk`` of work. Returns the last change and the work done."""
    component, sweep, spent, rear, spare = position[0], position[1], position[2], position[3], position[4]
    work, change = 0, 0.0
    while component < bounds.size - 1 and work < chunk:
        begin, end = bounds[component], bounds[component + 1]
        allowed = int(patience * _work(moves, moves.first[begin], moves.first[end]))
        sweep += 1
        front = min(begin + sweep * pace, end) if 2 * spent < allowed else end
        backwards = front == end and sweep % BACKWARDS_EVERY == 2
        change, visited, lowest = 0.0, 1 + (front - rear) // 4, front
        for place in range(rear, front):
            state = np.uint64(rear + front - 1 - place if backwards else place)
            if not active[state]:
                continue
            active[state] = False
            low, high = moves.first[state], moves.first[state + np.uint64(1)]
            top = -np.inf
            for choice in range(low, high):
                q = q_value(moves, choice, values)
                top = q if q > top else top
            visited += _work(moves, low, high)
            if abs(top - values[state]) > max(residual, 2 * EPSILON * abs(top)):
                change = max(change, abs(top - values[state]))
                values[state] = top
                for link in range(np.uint64(starts[state]), np.uint64(starts[state + np.uint64(1)])):
                    active[np.uint32(sources[link])] = True
                    lowest = min(lowest, sources[link])
        work, spent, rear = work + visited, spent + visited, lowest
        small = 64 * (end - begin) < values.size
        if (change == 0 and front == end) or spent - allowed > (spare // 2 if small else 0):
            spare = max(spare - max(spent - allowed, 0), 0) if small else spare
            component, sweep, spent, rear = component + 1, 0, 0, end
    position[0], position[1], position[2], position[3], position[4] = component, sweep, spent, rear, spare
    return change, work


@inlined
def _work(moves: Moves, low: int, high: int) -> int:
    """The work of backing up the choices from ``low`` to ``high``."""
    return high - low + moves.offsets[np.uint64(high)] - moves.offsets[np.uint64(low)]
