"""The nearest points that each query has met so far, which every search keeps in the same way.

Euclidean distances stay squared until the search ends.
"""

from typing import NamedTuple

import numpy as np

from core_ml.compiled import inner_kernel
from core_ml.validation import Floats, Indices


class Ballots(NamedTuple):
    """What each training point casts in a vote: ``amount`` for ``option``.

    A classifier's points cast 1 for their class; a regressor's cast their target for the only option.
    """

    option: Indices
    amount: Floats
    n_options: int


class Shortlist(NamedTuple):
    """A row per query. During a search, its k places are a heap with the farthest point first.

    Any number of points can be left out although they are exactly as far as the last place. They are not
    listed, but counted in ``n_tied``, and their ballots are added up in ``tied_votes``.
    """

    distances: Floats
    points: Indices
    n_tied: Indices
    tied_votes: Floats

    @classmethod
    def empty(cls, n_queries: int, k: int, n_options: int) -> "Shortlist":
        return cls(
            np.full((n_queries, k), np.inf),
            np.zeros((n_queries, k), np.intp),
            np.zeros(n_queries, np.intp),
            np.zeros((n_queries, n_options)),
        )

    def rows(self, start: int, stop: int) -> "Shortlist":
        return Shortlist._make(column[start:stop] for column in self)


@inner_kernel
def squared_distance(queries: Floats, query: int, points: Floats, point: int) -> float:
    """Taken from the differences, so that a large offset costs no digits."""
    total = 0.0
    for column in range(points.shape[1]):
        total += (queries[query, column] - points[point, column]) ** 2
    return total


@inner_kernel
def manhattan_distance(queries: Floats, query: int, points: Floats, point: int) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        total += abs(queries[query, column] - points[point, column])
    return total


@inner_kernel
def offer(shortlist: Shortlist, query: int, point: int, length: float, ballots: Ballots) -> float:
    """Consider a point that is no farther than the last place. Returns the last place's new distance."""
    distances, points, n_tied, tied_votes = shortlist
    last_length, left_out = distances[query, 0], point
    if _farther(last_length, points[query, 0], length, point):
        left_out = points[query, 0]
        _replace_farthest(distances, points, query, distances.shape[1], length, point)

    if distances[query, 0] == last_length:
        n_tied[query] += 1
        tied_votes[query, ballots.option[left_out]] += ballots.amount[left_out]
    elif n_tied[query] > 0:
        n_tied[query] = 0
        for option in range(ballots.n_options):
            tied_votes[query, option] = 0.0
    return distances[query, 0]


@inner_kernel
def sort_nearest_first(distances: Floats, points: Indices) -> None:
    """Heapsort each row."""
    for query in range(len(distances)):
        for last in range(distances.shape[1] - 1, 0, -1):
            length, point = distances[query, last], points[query, last]
            distances[query, last], points[query, last] = distances[query, 0], points[query, 0]
            _replace_farthest(distances, points, query, last, length, point)


@inner_kernel
def _farther(length: float, point: int, other_length: float, other_point: int) -> bool:
    return (length > other_length) | ((length == other_length) & (point > other_point))


@inner_kernel
def _replace_farthest(
    distances: Floats, points: Indices, query: int, size: int, length: float, point: int
) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        sibling = min(child + 1, size - 1)
        child += _farther(
            distances[query, sibling], points[query, sibling], distances[query, child], points[query, child]
        )
        if not _farther(distances[query, child], points[query, child], length, point):
            break
        distances[query, place], points[query, place] = distances[query, child], points[query, child]
        place = child
    distances[query, place], points[query, place] = length, point
