"""Distances along a manifold: shortest paths through the graph that joins each point to its neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from core_ml.compiled import in_slices, kernel
from core_ml.fitting import warn
from core_ml.neighbors.search import NeighborSearch
from core_ml.validation import Floats, Indices

UNKNOWN = -1
# Each borrowed row costs a pass over all points; beyond this many, plain Dijkstra is the cheaper.
MOST_BORROWED = 48
PAIRS_PER_CALL = 1_000_000


class Graph(NamedTuple):
    """Point p has edges ``first_edge[p]`` up to ``first_edge[p + 1]``. Copies are joined at length 0."""

    first_edge: Indices
    ends: Indices
    lengths: Floats


def neighbor_graph(search: NeighborSearch, k: int) -> Graph:
    """Join each point to its k nearest, both ways. Separate pieces are bridged, with a warning."""
    n_points = len(search.points)
    distances, others = search.nearest_others(k)
    starts, ends, lengths = np.repeat(np.arange(n_points), k), others.ravel(), distances.ravel()
    links = csr_array((np.ones(len(ends)), ends, k * np.arange(n_points + 1)), shape=(n_points, n_points))
    n_pieces, pieces = connected_components(links, directed=False)
    if n_pieces > 1:
        warn(
            f"With n_neighbors = {k} the points fall into {n_pieces} separate pieces, which were joined "
            "where they come closest. Raise n_neighbors to connect them.",
        )
        near, far, spans = zip(*_bridges(search.points, pieces), strict=True)
        starts, ends, lengths = np.append(starts, near), np.append(ends, far), np.append(lengths, spans)

    edges, kept = np.unique(np.append(starts * n_points + ends, ends * n_points + starts), return_index=True)
    first_edge = np.searchsorted(edges, n_points * np.arange(n_points + 1))
    return Graph(first_edge, edges % n_points, np.tile(lengths, 2)[kept])


def shortest_paths(graph: Graph, sources: Indices) -> Floats:
    """The length of the shortest path from each source (a row) to every point (a column)."""
    n_points = len(graph.first_edge) - 1
    paths = np.empty((len(sources), n_points))
    row_of = np.full(n_points, UNKNOWN, np.intp)
    # Many paths run through well-connected points, so their rows are the most useful to have early.
    rows = np.argsort(-np.diff(graph.first_edge)[sources], kind="stable")
    step = PAIRS_PER_CALL // len(graph.ends) + 1
    for first in range(0, len(rows), step):
        _dijkstra(graph, sources, rows[first : first + step], paths, row_of)
    return paths


def paths_from_outside(paths: Floats, neighbors: Indices, distances: Floats) -> Floats:
    """Each new point's shortest way to each column of ``paths``, by way of one of its neighbours."""
    result = np.full((len(neighbors), paths.shape[1]), np.inf)
    in_slices(
        lambda start, stop: _step_in(paths, neighbors[start:stop], distances[start:stop], result[start:stop]),
        len(result),
        2 * result.size * neighbors.shape[1],
    )
    return result


def _bridges(points: Floats, pieces: Indices) -> list[tuple[int, int, float]]:
    """The shortest edges that connect all pieces, by Prim's algorithm."""
    gaps, anchors = np.full(len(points), np.inf), np.zeros(len(points), np.intp)
    outside, newest, bridges = np.arange(len(points)), pieces[0], []
    while len(outside := outside[pieces[outside] != newest]):
        joined = np.flatnonzero(pieces == newest)
        distances, nearest, _, _ = NeighborSearch(points[joined]).nearest(points[outside], 1)
        closer = distances[:, 0] < gaps[outside]
        gaps[outside[closer]], anchors[outside[closer]] = distances[closer, 0], joined[nearest[closer, 0]]
        point = outside[gaps[outside].argmin()]
        bridges.append((point, anchors[point], gaps[point]))
        newest = pieces[point]
    return bridges


@kernel
def _dijkstra(graph: Graph, sources: Indices, rows: Indices, paths: Floats, row_of: Indices) -> None:
    """Dijkstra's algorithm. On reaching a point whose own row is finished, it borrows that row instead."""
    first_edge, ends, lengths = graph
    keys, queue = np.empty(len(ends) + 2), np.empty(len(ends) + 2, np.intp)
    for row in rows:
        best = paths[row]
        for point in range(len(best)):
            best[point] = np.inf
        best[sources[row]] = 0.0
        keys[1], queue[1], size, n_borrowed = 0.0, sources[row], 1, 0
        while size > 0:
            so_far, point = keys[1], queue[1]
            size = _pop(keys, queue, size)
            if so_far > best[point]:
                continue
            if row_of[point] != UNKNOWN and n_borrowed < MOST_BORROWED:
                _improve(best, so_far, paths[row_of[point]])
                n_borrowed += 1
                continue
            for edge in range(first_edge[point], first_edge[point + 1]):
                end, length = ends[edge], so_far + lengths[edge]
                if length < best[end]:
                    best[end] = length
                    size = _push(keys, queue, size, length, end)
        row_of[sources[row]] = row


@kernel
def _step_in(paths: Floats, neighbors: Indices, distances: Floats, result: Floats) -> None:
    for row in range(len(result)):
        for place in range(neighbors.shape[1]):
            _improve(result[row], distances[row, place], paths[neighbors[row, place]])


@kernel
def _improve(best: Floats, so_far: float, onward: Floats) -> None:
    for point in range(len(best)):
        best[point] = min(best[point], so_far + onward[point])


@kernel
def _push(keys: Floats, queue: Indices, size: int, key: float, point: int) -> int:
    """Add to a binary heap whose least key is at index 1. Returns the new size."""
    place = size + 1
    while place > 1 and keys[place // 2] > key:
        keys[place], queue[place] = keys[place // 2], queue[place // 2]
        place //= 2
    keys[place], queue[place] = key, point
    return size + 1


@kernel
def _pop(keys: Floats, queue: Indices, size: int) -> int:
    """Drop the heap's first entry. Returns the new size."""
    key, point, place = keys[size], queue[size], 1
    while 2 * place < size:
        child = 2 * place
        child += keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[place], queue[place] = keys[child], queue[child]
        place = child
    keys[place], queue[place] = key, point
    return size - 1
