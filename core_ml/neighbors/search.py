"""Find the k nearest points exactly, by whichever search suits the data."""

import numpy as np

from core_ml.neighbors.kd_tree import build_tree, search_tree, tree_pays
from core_ml.neighbors.scan import scan_euclidean, scan_manhattan
from core_ml.neighbors.shortlist import Ballots, Shortlist, sort_nearest_first
from core_ml.validation import Floats, Indices

MANY_COPIES = 300


class NeighborSearch:
    """Points to search among. Of equally near points, the one with the lower index is listed first."""

    def __init__(self, points: Floats, manhattan: bool = False, ballots: Ballots | None = None) -> None:
        n_points = len(points)
        self.points, self.manhattan = points, manhattan
        self.ballots = ballots or Ballots(np.zeros(n_points, np.intp), np.zeros(n_points), 1)
        self.tree = build_tree(points) if tree_pays(points, self.ballots, manhattan) else None

    def nearest(self, queries: Floats, k: int) -> Shortlist:
        if k > len(self.points):
            raise ValueError(f"n_neighbors = {k} is more than the n_samples = {len(self.points)} fitted")
        if self.tree is None or self.tree.largest_leaf < MANY_COPIES:
            return self._search(queries, k)
        # Every copy of a neighbour must be counted; but where points repeat so often, queries do too.
        distinct, copies = np.unique(queries, axis=0, return_inverse=True)
        return Shortlist._make(column[copies.ravel()] for column in self._search(distinct, k))

    def nearest_others(self, k: int) -> tuple[Floats, Indices]:
        """The distances and indices of each point's own k neighbours, itself left out."""
        n_points = len(self.points)
        if k >= n_points:
            raise ValueError(f"n_neighbors = {k} must be less than the n_samples = {n_points} fitted")
        distances, points, _, _ = self.nearest(self.points, k + 1)
        is_other = points != np.arange(n_points)[:, None]
        is_other[is_other.all(axis=1), -1] = False  # its copies crowded the point out of its own list
        return distances[is_other].reshape(n_points, k), points[is_other].reshape(n_points, k)

    def _search(self, queries: Floats, k: int) -> Shortlist:
        shortlist = Shortlist.empty(len(queries), k, self.ballots.n_options)
        if self.tree is not None:
            search_tree(self.tree, queries, shortlist, self.ballots, self.manhattan)
        elif self.manhattan:
            scan_manhattan(self.points, queries, shortlist, self.ballots)
        else:
            scan_euclidean(self.points, queries, shortlist, self.ballots)
        sort_nearest_first(shortlist.distances, shortlist.points)
        if not self.manhattan:
            np.sqrt(shortlist.distances, out=shortlist.distances)
        return shortlist
