"""Isomap (Tenenbaum, de Silva and Langford, 2000): flat coordinates that keep distances along a manifold."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import eigsh
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from core_ml.fitting import all_or_nothing
from core_ml.neighbors.search import NeighborSearch
from core_ml.reduction.axes import top_eigenpairs, with_fixed_signs
from core_ml.reduction.geodesics import neighbor_graph, paths_from_outside, shortest_paths
from core_ml.validation import Floats, check_count, check_squarable, fit_features, predict_features

MOST_DISTANCES = 400_000_000  # 3.2 GB, and as much again while fitting
DISTANCES_AT_ONCE = 2**20
NO_EXTENT = 1e-12  # an eigenvalue below this share of the largest is rounding


class Isomap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Join each row to its ``n_neighbors`` nearest, measure the shortest paths, and lay them out flat.

    Every pair of rows is measured, which limits a fit to 20,000 of them. With ``n_landmarks``, only paths to
    that many rows (a fixed random choice) are measured, and the other rows are placed by those.

    Fitting sets ``embedding_`` (rows, ``n_components``), ``eigenvalues_``, ``landmarks_`` and
    ``dist_matrix_`` (rows, landmarks). A dimension for which the distances leave no room is all zeros.
    """

    def __init__(
        self, *, n_neighbors: int = 5, n_components: int = 2, n_landmarks: int | None = None
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.n_landmarks = n_landmarks

    @all_or_nothing
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        k = check_count("n_neighbors", self.n_neighbors)
        n_components = check_count("n_components", self.n_components)
        X = fit_features(self, X, min_rows=2, check_finite=False)
        check_squarable("X", X)
        n_rows = len(X)
        n_landmarks = self._count_landmarks(n_rows, n_components)
        self.landmarks_ = np.sort(np.random.default_rng(0).permutation(n_rows)[:n_landmarks])

        self._search, self._k = NeighborSearch(X), k
        paths = shortest_paths(neighbor_graph(self._search, k), self.landmarks_)
        self.dist_matrix_ = paths if n_landmarks == n_rows else np.ascontiguousarray(paths.T)

        # Classical scaling: centring -d²/2 by rows and by columns turns distances into dot products.
        products = np.square(paths if n_landmarks == n_rows else self.dist_matrix_[self.landmarks_])
        self._mean_squares = products.mean(axis=0)
        products -= self._mean_squares
        products -= (self._mean_squares - self._mean_squares.mean())[:, None]
        products *= -0.5
        values, vectors = _leading_eigenpairs(products, n_components)
        has_extent = values > NO_EXTENT * abs(values[0])
        self.eigenvalues_ = np.where(has_extent, values, 0.0)
        self._placement = with_fixed_signs(vectors.T).T / np.sqrt(np.where(has_extent, values, np.inf))
        self.embedding_ = np.vstack([self._place(self.dist_matrix_[rows]) for rows in self._batches(n_rows)])
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> Floats:
        return self.fit(X).embedding_

    def transform(self, X: ArrayLike) -> Floats:
        """Place new rows, which reach the manifold through their nearest training rows."""
        X = predict_features(self, X, check_finite=False)
        check_squarable("X", X, allow_tiny=True)
        distances, neighbors, _, _ = self._search.nearest(X, self._k)
        return np.vstack(
            [
                self._place(paths_from_outside(self.dist_matrix_, neighbors[rows], distances[rows]))
                for rows in self._batches(len(X))
            ]
        )

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def _place(self, paths: Floats) -> Floats:
        """The coordinates of points, from their distances to the landmarks."""
        excess = np.square(paths)
        excess -= self._mean_squares
        excess -= excess.mean(axis=1, keepdims=True)
        return -0.5 * (excess @ self._placement)

    def _batches(self, n_rows: int) -> list[slice]:
        size = DISTANCES_AT_ONCE // len(self.landmarks_) + 1
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def _count_landmarks(self, n_rows: int, n_components: int) -> int:
        count = (
            n_rows if self.n_landmarks is None else min(check_count("n_landmarks", self.n_landmarks), n_rows)
        )
        if count < n_components:
            raise ValueError(f"n_components = {n_components} needs as many rows and landmarks, not {count}")
        if n_rows * count > MOST_DISTANCES:
            raise ValueError(
                f"Isomap would keep {n_rows:,} x {count:,} distances ({8e-9 * n_rows * count:.1f} GB); "
                f"its limit is {MOST_DISTANCES:,}. Set n_landmarks to at most {MOST_DISTANCES // n_rows:,}."
            )
        return count


def _leading_eigenpairs(products: Floats, count: int) -> tuple[Floats, Floats]:
    """Lanczos iteration finds a few of many much sooner than a full decomposition does."""
    if len(products) < max(200, 20 * count) or not products.diagonal().any():
        return top_eigenpairs(products, count)
    start = np.random.default_rng(0).uniform(-1, 1, len(products))
    scale = products.diagonal().max()  # the iteration's test of convergence assumes sizes near 1
    products /= scale
    values, vectors = eigsh(products, count, which="LA", v0=start)
    return scale * values[::-1], vectors[:, ::-1]
