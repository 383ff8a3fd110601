"""Directed graphs and their searches. scipy's take longer to set up than a small model takes to solve."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from agents.planning.moves import Moves
from envs.compiled import kernel
from envs.markov.rows import frozen

UNREACHED = -1


class Links(NamedTuple):
    """Node ``n`` has links to ``neighbours[starts[n]:starts[n + 1]]``. The arrays are read-only."""

    starts: np.ndarray
    neighbours: np.ndarray

    @staticmethod
    def of(moves: Moves) -> Links:
        """From each state to those that it can step to."""
        return Links(frozen(moves.offsets[moves.first]), moves.targets)

    def reversed(self, n_nodes: int | None = None) -> Links:
        """The links back, each once. ``n_nodes`` counts the neighbours, if they are another kind of node."""
        n_nodes = n_nodes or self.starts.size - 1
        starts, neighbours = np.zeros(n_nodes + 2, np.int64), np.empty(self.neighbours.size + 1, np.int32)
        _reverse(*self, starts, neighbours, np.empty(n_nodes, np.int32))
        return Links(frozen(starts[:-1]), frozen(neighbours[: starts[-1]]))

    def search(self, seeds: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Breadth-first search from the ``seeds`` in turn; those of equal rank set out together.

        Returns the nodes in the order found, and every node's distance from its seed or `UNREACHED`.
        """
        order, levels = np.empty(self.starts.size - 1, np.int64), np.full(self.starts.size - 1, UNREACHED)
        return order[: _search(*self, seeds, ranks, order, levels)], levels

    def postorder(self) -> np.ndarray:
        """The nodes as a depth-first search leaves them: each after its neighbours, unless they lead back."""
        order, path, cursors = np.zeros((3, self.starts.size - 1), np.int64)
        _leave_in_order(*self, order, path, cursors, np.zeros(order.size, bool))
        return order

    def components(self, back: Links) -> np.ndarray:
        """Number the strongly connected components so that no link leads to a higher one (Kosaraju)."""
        seeds = self.postorder()[::-1].copy()
        order, levels = back.search(seeds, seeds.astype(float))
        counts, labels = (levels[order] == 0).cumsum(), np.empty_like(order)
        labels[order] = counts[-1] - counts
        return labels


@kernel
def _reverse(
    starts: np.ndarray, neighbours: np.ndarray, cursors: np.ndarray, sources: np.ndarray, latest: np.ndarray
) -> None:
    """Count the links into each node, then place them. ``cursors`` ends up as their starts."""
    for placing in range(2):
        for node in range(latest.size):
            latest[node] = -1
            cursors[node + 2] += cursors[node + 1]
        for node in range(starts.size - 1):
            for link in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                target = np.uint32(neighbours[link])
                slot, new = np.uint64(target + 2 - placing), latest[target] != node
                if placing:  # a repeat goes to a spare place, since a branch on it would be mispredicted
                    sources[np.uint64(cursors[slot] if new else neighbours.size)] = node
                cursors[slot] += new
                latest[target] = node


@kernel
def _search(
    starts: np.ndarray,
    neighbours: np.ndarray,
    seeds: np.ndarray,
    ranks: np.ndarray,
    order: np.ndarray,
    levels: np.ndarray,
) -> int:
    n_done = n_found = 0
    for turn in range(seeds.size):
        if levels[seeds[turn]] == UNREACHED:
            levels[seeds[turn]], order[n_found] = 0, seeds[turn]
            n_found += 1
        if turn + 1 < seeds.size and ranks[turn + 1] == ranks[turn]:
            continue
        while n_done < n_found:
            node = order[n_done]
            n_done += 1
            for link in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                neighbour = np.uint32(neighbours[link])
                if levels[neighbour] == UNREACHED:
                    levels[neighbour], order[n_found] = levels[node] + 1, neighbour
                    n_found += 1
    return n_found


@kernel
def _leave_in_order(
    starts: np.ndarray,
    neighbours: np.ndarray,
    order: np.ndarray,
    path: np.ndarray,
    cursors: np.ndarray,
    seen: np.ndarray,
) -> None:
    n_left = 0
    for root in range(order.size):
        depth = -1 if seen[root] else 0
        path[0], cursors[0], seen[root] = root, starts[root], True
        while depth >= 0:
            link, stop = np.uint64(cursors[depth]), np.uint64(starts[path[depth] + 1])
            while link < stop and seen[np.uint32(neighbours[link])]:
                link += np.uint64(1)
            if link < stop:
                node, cursors[depth] = np.uint32(neighbours[link]), link
                depth += 1
                path[depth], cursors[depth], seen[node] = node, starts[node], True
            else:
                order[n_left] = path[depth]
                n_left += 1
                depth -= 1
