"""k-nearest neighbours: the k training points nearest to a query vote on its class or its value."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from core_ml.compiled import kernel
from core_ml.fitting import all_or_nothing
from core_ml.neighbors.search import NeighborSearch
from core_ml.neighbors.shortlist import Ballots, Shortlist
from core_ml.validation import (
    Floats,
    Indices,
    check_choice,
    check_count,
    check_squarable,
    class_labels,
    fit_features,
    predict_features,
    real_targets,
)


class _KNeighbors(BaseEstimator):
    def __init__(
        self, n_neighbors: int = 5, *, weights: str = "uniform", metric: str = "minkowski", p: int = 2
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p

    def kneighbors(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Indices] | Indices:
        """The distances and row numbers of each query's neighbours: nearest first, then lowest row first.

        Without ``X``, the queries are the training points, and none is its own neighbour.
        """
        k = check_count("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        if X is None:
            check_is_fitted(self)
            distances, rows = self._search.nearest_others(k)
        else:
            distances, rows, _, _ = self._nearest(X, k)
        return (distances, rows) if return_distance else rows

    def _remember(self, X: Floats, ballots: Ballots) -> Self:
        check_count("n_neighbors", self.n_neighbors)
        self._by_distance()
        check_choice("metric", self.metric, ("minkowski", "euclidean", "manhattan"))
        if self.p not in (1, 2):
            raise ValueError(f"p must be 1 (Manhattan) or 2 (Euclidean), not {self.p!r}")
        check_squarable("X", X)
        manhattan = self.metric == "manhattan" or (self.metric == "minkowski" and self.p == 1)
        self._search = NeighborSearch(X, manhattan, ballots)
        self.n_samples_fit_ = len(X)
        return self

    def _by_distance(self) -> bool:
        return check_choice("weights", self.weights, ("uniform", "distance")) == "distance"

    def _nearest(self, X: ArrayLike, k: int) -> Shortlist:
        queries = predict_features(self, X, check_finite=False)
        check_squarable("X", queries, allow_tiny=True)
        return self._search.nearest(queries, k)

    def _vote(self, X: ArrayLike) -> Floats:
        shortlist = self._nearest(X, check_count("n_neighbors", self.n_neighbors))
        return _average_ballots(shortlist, self._search.ballots, self._by_distance())


class KNeighborsClassifier(ClassifierMixin, _KNeighbors):
    """Predict the commonest class among the ``n_neighbors`` nearest training points.

    ``weights`` is ``"uniform"``, or ``"distance"`` to weigh each vote by 1 / distance. ``metric`` is
    ``"euclidean"``, ``"manhattan"``, or ``"minkowski"`` with ``p`` 2 or 1, which means the same.

    The order of the training rows never matters: points that tie for the last places share them equally, and
    a tied vote goes to the class that sorts first.
    """

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X = fit_features(self, X, check_finite=False)
        self.classes_, codes = class_labels(y, len(X))
        return self._remember(X, Ballots(codes, np.ones(len(X)), len(self.classes_)))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the vote."""
        return self._vote(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        winners = self._vote(X).argmax(axis=1)
        return self.classes_[winners]


class KNeighborsRegressor(RegressorMixin, _KNeighbors):
    """Predict the mean target of the ``n_neighbors`` nearest training points.

    The parameters and the rule for ties are those of ``KNeighborsClassifier``.
    """

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X = fit_features(self, X, check_finite=False)
        return self._remember(X, Ballots(np.zeros(len(X), np.intp), real_targets(y, len(X)).copy(), 1))

    def predict(self, X: ArrayLike) -> Floats:
        return self._vote(X)[:, 0]


@kernel
def _average_ballots(shortlist: Shortlist, ballots: Ballots, by_distance: bool) -> Floats:
    """The weighted mean of each query's neighbours' ballots, written over ``tied_votes``."""
    distances, points, n_tied, votes = shortlist
    k = distances.shape[1]
    for query in range(len(distances)):
        nearest, last = distances[query, 0], distances[query, k - 1]

        # All who are as far as the last place, listed or not, share the places that the nearer ones leave.
        n_nearer = 0
        for place in range(k):
            point = points[query, place]
            if distances[query, place] < last:
                n_nearer += 1
            else:
                votes[query, ballots.option[point]] += ballots.amount[point]
        n_left = k - n_nearer
        # Whole votes for those who share, and so many more for the others, keep a plain count exact.
        n_sharing = n_left + n_tied[query]
        weight = n_left * _weight(last, nearest, by_distance)
        total = weight * n_sharing
        for option in range(ballots.n_options):
            votes[query, option] *= weight

        for place in range(n_nearer):
            point = points[query, place]
            weight = n_sharing * _weight(distances[query, place], nearest, by_distance)
            votes[query, ballots.option[point]] += weight * ballots.amount[point]
            total += weight
        for option in range(ballots.n_options):
            votes[query, option] /= total
    return votes


@kernel
def _weight(length: float, nearest: float, by_distance: bool) -> float:
    """1 / distance, relative to the nearest point's: an exact match takes the whole vote."""
    return nearest / length if by_distance and length > nearest else 1.0
