"""k-means: the k centres that minimise the inertia, Σ w |x - nearest centre|²."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state

from core_ml.cluster.assignment import UNASSIGNED, distances_to_centres, nearest_centres
from core_ml.cluster.lloyd import lloyd
from core_ml.cluster.seeding import sampled_centres, spread_centres
from core_ml.fitting import all_or_nothing, warn
from core_ml.validation import (
    Floats,
    Indices,
    check_choice,
    check_count,
    check_number,
    check_squarable,
    fit_features,
    predict_features,
    sample_weights,
)

SEEDINGS = {"k-means++": spread_centres, "random": sampled_centres}


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Group the rows around ``n_clusters`` centres by Lloyd's algorithm, which finds a local minimum.

    ``init`` is ``"k-means++"``, ``"random"`` (rows sampled from the data) or an array of centres. The best of
    ``n_init`` runs is kept; ``"auto"`` is 10 for random starts and otherwise 1. A run stops when its
    assignments repeat, when the centres' squared moves sum to less than ``tol`` of the variance within
    clusters, or with a warning after ``max_iter`` steps. A row between two centres goes to the lower index.

    Fitting sets ``cluster_centers_``, ``labels_``, ``inertia_`` and ``n_iter_``.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        k = check_count("n_clusters", self.n_clusters)
        max_iter, tol = check_count("max_iter", self.max_iter), check_number("tol", self.tol)
        X = fit_features(self, X, check_finite=False)
        weights = sample_weights(sample_weight, len(X))
        check_squarable("X", X)
        check_squarable("sample_weight", weights)
        rows, weights = (X, weights) if weights.all() else (X[weights > 0], weights[weights > 0])
        if len(rows) < k:
            raise ValueError(f"n_clusters = {k} is more than the n_samples = {len(rows)} that have weight")

        runs = (lloyd(rows, weights, start, max_iter, tol) for start in self._starts(rows, weights, k))
        best = min(runs, key=lambda run: run.inertia)
        self.cluster_centers_, self.inertia_, self.n_iter_ = best.centres, best.inertia, best.n_iterations
        self.labels_ = best.labels if rows is X else nearest_centres(X, best.centres)

        if not best.converged:
            message = f"k-means was still moving after max_iter = {max_iter} steps; raise max_iter or tol"
            warn(message, ConvergenceWarning)
        elif (n_used := np.count_nonzero(np.bincount(best.labels))) < k:
            message = f"X has only {n_used} distinct rows, so {k - n_used} of the {k} clusters are empty"
            warn(message, ConvergenceWarning)
        return self

    def predict(self, X: ArrayLike) -> Indices:
        """The index of each row's nearest centre."""
        X = predict_features(self, X, check_finite=False)
        labels = nearest_centres(X, self.cluster_centers_)
        if labels.min() == UNASSIGNED:
            check_squarable("X", X)
        return labels

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the inertia of ``X``, so that more is better."""
        labels = self.predict(X)
        squares = np.square(predict_features(self, X) - self.cluster_centers_[labels]).sum(axis=1)
        return -float(squares @ sample_weights(sample_weight, len(squares)))

    def transform(self, X: ArrayLike) -> Floats:
        """The distance from each row to each centre."""
        X = predict_features(self, X, check_finite=False)
        check_squarable("X", X, allow_tiny=True)
        return distances_to_centres(X, self.cluster_centers_)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _starts(self, X: Floats, weights: Floats, k: int) -> Iterator[Floats]:
        n_runs = None if self.n_init == "auto" else check_count("n_init", self.n_init)
        if isinstance(self.init, str):
            seeding = SEEDINGS[check_choice("init", self.init, tuple(SEEDINGS))]
            random = check_random_state(self.random_state)
            for _ in range(n_runs or (10 if self.init == "random" else 1)):
                yield seeding(X, weights, k, random)
            return
        centres = check_array(self.init, dtype=np.float64, order="C", copy=True, input_name="init")
        if centres.shape != (k, X.shape[1]):
            raise ValueError(f"init has shape {centres.shape}, not (n_clusters, columns) = {(k, X.shape[1])}")
        check_squarable("init", centres, allow_tiny=True)
        yield centres
