"""A Gaussian mixture, p(x) = Σ weight_c N(x; mean_c, covariance_c), fitted by expectation-maximisation."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from core_ml.cluster.gaussians import Gaussians, expectation, log_joint, maximisation
from core_ml.cluster.lloyd import lloyd
from core_ml.cluster.seeding import spread_centres
from core_ml.compiled import one_blas_thread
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
)

VARIANCE_FLOOR = 1e-6
# Beyond this ratio between the columns' variances, k-means on raw data hardly sees the narrow ones.
UNEVEN_VARIANCES = 1e3
KMEANS_STEPS, KMEANS_TOL = 300, 1e-3


class _Run(NamedTuple):
    gaussians: Gaussians
    log_likelihoods: list[float]
    converged: bool


class GaussianMixture(DensityMixin, BaseEstimator):
    """Model the rows as drawn from ``n_components`` Gaussians, with ``"full"`` or ``"diag"`` covariances.

    EM starts from k-means, and stops when the mean log-likelihood changes by less than ``tol``, or with a
    warning after ``max_iter`` steps. The best of ``n_init`` starts is kept; where the columns' scales differ
    widely, each start is tried from both raw and standardised k-means.

    ``reg_covar`` is added to every variance. ``"auto"`` is 1e-6, or 1e-6 of the column's variance if that is
    less, so that a column in small units is not drowned.

    Fitting sets ``weights_``, ``means_``, ``covariances_``, ``precisions_cholesky_``, ``converged_``,
    ``n_iter_``, and ``lower_bounds_``: the mean log-likelihood before each step, ending in ``lower_bound_``.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        k = check_count("n_components", self.n_components)
        X = fit_features(self, X, min_rows=2, check_finite=False)
        check_squarable("X", X)
        if len(X) < k:
            raise ValueError(f"n_components = {k} is more than the n_samples = {len(X)}")
        shifted = X - X[0]
        variances = (
            np.einsum("ij,ij->j", shifted, shifted) / len(X) - (np.einsum("ij->j", shifted) / len(X)) ** 2
        )
        if self.reg_covar == "auto":
            floor = VARIANCE_FLOOR * np.where(variances > 0, np.minimum(variances, 1), 1)
        else:
            floor = np.full(X.shape[1], check_number("reg_covar", self.reg_covar, most=1e200))

        with one_blas_thread():
            starts = (np.eye(k).take(labels, axis=1) for labels in self._starts(X, variances, k))
            runs = (self._climb(X, responsibilities, floor) for responsibilities in starts)
            best = max(runs, key=lambda run: run.log_likelihoods[-1])
        self.weights_, self.means_, self.covariances_, self.precisions_cholesky_ = best.gaussians
        self.lower_bounds_, self.lower_bound_ = best.log_likelihoods, best.log_likelihoods[-1]
        self.converged_, self.n_iter_ = best.converged, len(best.log_likelihoods)

        if not best.converged:
            message = f"EM was still climbing after max_iter = {self.max_iter} steps; raise max_iter or tol"
            warn(message, ConvergenceWarning)
        if n_unused := np.count_nonzero(self.weights_ < 1e-15):
            message = f"{n_unused} of the {k} components have no rows; X may have too few distinct ones"
            warn(message, ConvergenceWarning)
        return self

    def fit_predict(self, X: ArrayLike, y: None = None) -> Indices:
        return self.fit(X).predict(X)

    def predict(self, X: ArrayLike) -> Indices:
        """Each row's most probable component."""
        return log_joint(*self._with_gaussians(X)).argmax(axis=0)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability that each row came from each component."""
        return expectation(*self._with_gaussians(X))[0].T

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density at each row."""
        return expectation(*self._with_gaussians(X))[1]

    def anomaly_score(self, X: ArrayLike) -> Floats:
        """Minus the log density: the higher, the more surprising the row."""
        return -self.score_samples(X)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def aic(self, X: ArrayLike) -> float:
        """Akaike's information criterion; lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self._n_parameters())

    def bic(self, X: ArrayLike) -> float:
        """The Bayesian information criterion; lower is better."""
        log_densities = self.score_samples(X)
        return float(-2 * log_densities.sum() + math.log(len(log_densities)) * self._n_parameters())

    def sample(self, n_samples: int = 1) -> tuple[Floats, Indices]:
        """New rows drawn from the mixture, and the component that each came from."""
        check_is_fitted(self)
        random = check_random_state(self.random_state)
        labels = random.choice(len(self.weights_), check_count("n_samples", n_samples), p=self.weights_)
        rows = random.standard_normal((n_samples, self.n_features_in_))
        for component, whitener in enumerate(self.precisions_cholesky_):
            white = rows[labels == component]
            spread = white / whitener if whitener.ndim == 1 else solve_triangular(whitener, white.T, "T").T
            rows[labels == component] = self.means_[component] + spread
        return rows, labels

    def _climb(self, X: Floats, responsibilities: Floats, floor: Floats) -> _Run:
        is_diagonal = check_choice("covariance_type", self.covariance_type, ("full", "diag")) == "diag"
        tol = check_number("tol", self.tol)
        gaussians = maximisation(X, responsibilities, floor, is_diagonal)
        history: list[float] = []
        for _ in range(check_count("max_iter", self.max_iter)):
            responsibilities, log_densities = expectation(X, gaussians)
            gaussians = maximisation(X, responsibilities, floor, is_diagonal)
            history.append(float(log_densities.mean()))
            if len(history) > 1 and abs(history[-1] - history[-2]) < tol:
                return _Run(gaussians, history, True)
        return _Run(gaussians, history, False)

    def _starts(self, X: Floats, variances: Floats, k: int) -> Iterator[Indices]:
        random, weights, views = check_random_state(self.random_state), np.ones(len(X)), [X]
        varying = variances > 0
        if k > 1 and (variances[varying] * UNEVEN_VARIANCES < variances.max()).any():
            views.append((X - X[0]) / np.sqrt(np.where(varying, variances, 1)))
        for _ in range(check_count("n_init", self.n_init)):
            for view in views:
                centres = spread_centres(view, weights, k, random)
                yield lloyd(view, weights, centres, KMEANS_STEPS, KMEANS_TOL).labels

    def _with_gaussians(self, X: ArrayLike) -> tuple[Floats, Gaussians]:
        X = predict_features(self, X, check_finite=False)
        check_squarable("X", X, allow_tiny=True)
        return X, Gaussians(self.weights_, self.means_, self.covariances_, self.precisions_cholesky_)

    def _n_parameters(self) -> int:
        k, n_columns = self.means_.shape
        per_covariance = n_columns if self.covariances_.ndim == 2 else n_columns * (n_columns + 1) // 2
        return k * (1 + n_columns + per_covariance) - 1
