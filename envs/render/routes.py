"""The geometry of a state graph: which arrows there are and where they run. Neighbours are 1 apart."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from envs.markov.mdp import MDP

RADIUS = 0.235
ALONG = np.linspace(0, 1, 49)
COMPASS = np.exp(2j * np.pi * (np.arange(24) / 24 - 0.25))  # from straight up; points are complex numbers


class Edge(NamedTuple):
    """One arrow. Actions that move alike share theirs; ``reward`` is None unless they all pay one amount."""

    source: int
    target: int
    actions: tuple[int, ...]
    probability: float
    reward: float | None


def edges_of(mdp: MDP) -> list[Edge]:
    offsets, probabilities, next_states, rewards, _ = (column.tolist() for column in mdp.dynamics)
    edges = []
    for state in np.flatnonzero(~mdp.terminal).tolist():
        alike: defaultdict[tuple[tuple[int, float], ...], list[int]] = defaultdict(list)
        paid = defaultdict(set)
        for action in np.flatnonzero(mdp.legal[state]).tolist():
            pair = state * mdp.n_actions + action
            chances: defaultdict[int, float] = defaultdict(float)
            for outcome in range(offsets[pair], offsets[pair + 1]):
                chances[next_states[outcome]] += probabilities[outcome]
                paid[action, next_states[outcome]].add(rewards[outcome])
            alike[tuple(sorted(chances.items()))].append(action)
        for moves, actions in alike.items():
            for target, probability in moves:
                amounts = set().union(*(paid[action, target] for action in actions))
                reward = amounts.pop() if len(amounts) == 1 else None
                edges.append(Edge(state, target, tuple(actions), probability, reward))
    return edges


def default_positions(n_states: int, edges: list[Edge]) -> np.ndarray:
    """A row if states only lead to their neighbours and are few, else a ring."""
    if n_states <= 8 and all(abs(edge.source - edge.target) <= 1 for edge in edges):
        return np.column_stack([np.arange(n_states), np.zeros(n_states)])
    angles = 2 * np.pi * np.arange(n_states) / n_states
    return np.column_stack([1.35 * np.sin(angles), -np.cos(angles)])


def spread(positions: np.ndarray) -> np.ndarray:
    """``positions`` as complex numbers, scaled so that the nearest two distinct ones are 1 apart."""
    nodes = np.asarray(positions, dtype=float) @ [1, 1j]
    gaps = np.abs(nodes[:, None] - nodes)
    return nodes / max(gaps[gaps > 0].min(), gaps.max() / 60) if gaps.any() else nodes


def route(nodes: np.ndarray, edges: list[Edge]) -> list[np.ndarray]:
    """A curve for each edge, from rim to rim. Each bends to its left, further for each one before it."""
    pairs = Counter((edge.source, edge.target) for edge in edges)
    drawn: Counter[tuple[int, int]] = Counter()
    curves: dict[int, np.ndarray] = {}
    taken: defaultdict[int, list[complex]] = defaultdict(list)
    for index, (source, target, *_) in sorted(
        enumerate(edges), key=lambda item: item[1].source == item[1].target
    ):
        if source == target:
            curve = _loop(nodes[source], _freest(nodes, source, taken[source]))
        else:
            rank = drawn[source, target]
            drawn[source, target] += 1
            if pairs[target, source]:
                bend = 0.15 + 0.27 * rank
            else:
                bend = 0.3 * (rank - (pairs[source, target] - 1) / 2)
            curve = _arc(nodes, source, target, bend)
        curves[index] = curve
        taken[source].append(curve[0] - nodes[source])
        taken[target].append(curve[-1] - nodes[target])
    return [curves[index] for index in range(len(edges))]


def _arc(nodes: np.ndarray, source: int, target: int, bend: float) -> np.ndarray:
    """A parabola, bent further if it would run through a third state."""
    start, end = nodes[source], nodes[target]
    others = np.delete(nodes, [source, target])
    left = -1j * (end - start) / (abs(end - start) or 1.0)

    def curve(along: np.ndarray, bend: float) -> np.ndarray:
        return start + (end - start) * along + left * bend * 2 * along * (1 - along)

    def clear(bend: float) -> bool:
        return np.abs(curve(ALONG, bend)[:, None] - others).min(initial=1.0) > 1.35 * RADIUS

    bend = next(filter(clear, (bend + extra for extra in (0, 0.4, -0.4, 0.8, -0.8, 1.2, 1.8))), bend)
    fine = np.linspace(0, 1, 1001)
    points = curve(fine, bend)
    outside = fine[(np.abs(points - start) > RADIUS) & (np.abs(points - end) > RADIUS * 1.04)]
    return curve(outside[0] + (outside[-1] - outside[0]) * ALONG if outside.size else ALONG, bend)


def _freest(nodes: np.ndarray, state: int, taken: list[complex]) -> complex:
    """The direction furthest from the arrows at a state; outwards, then upwards, given a choice."""
    room = np.abs(np.angle(COMPASS[:, None] / np.array(taken, dtype=complex))).min(axis=1, initial=1.1)
    outwards = nodes[state] - nodes.mean()
    leaning = (COMPASS * np.conj(outwards / (abs(outwards) or 1.0))).real * bool(np.ptp(nodes.imag))
    return complex(
        COMPASS[np.argmax(room + 0.02 * leaning + 0.002 * np.abs(COMPASS.imag) - 0.001 * COMPASS.imag)]
    )


def _loop(node: complex, direction: complex) -> np.ndarray:
    """Most of a small circle that stands on the rim."""
    return node + direction * RADIUS * (1.32 + 0.56 * np.exp(1j * (ALONG * 2 - 1) * 2.36))
