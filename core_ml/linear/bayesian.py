"""Bayesian linear regression: a distribution over planes, and so over predictions."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from core_ml.compiled import one_blas_thread
from core_ml.fitting import all_or_nothing
from core_ml.linear.base import FINITE, POSITIVE, Plane, PlaneRegressor
from core_ml.linear.centred import Centred
from core_ml.linear.least_squares import centred_targets, normal_equations
from core_ml.validation import Floats, check_number, fit_features, predict_features, real_targets


class BayesianLinearRegression(PlaneRegressor):
    """``y = x·w + b + N(0, σ²)``, with a prior ``w ~ N(0, σ²/alpha)`` and a flat one on ``b``.

    The posterior of ``w`` is ``N((XᵀX + αI)⁻¹ Xᵀy, σ² (XᵀX + αI)⁻¹)``. Its peak, the MAP estimate, is
    ``Ridge(alpha)``: weight decay is a prior whose variance is proportional to ``1 / alpha``.

    Args:
        noise_variance: ``σ²``, if known. By default it is learned too, from the prior ``1/σ²``, and
            predictions follow Student's t.

    Attributes:
        coef_, intercept_: the posterior mean.
        noise_variance_: ``σ²``, given or estimated.
        degrees_of_freedom_: of the predictive t distribution; infinite if ``σ²`` was given.
    """

    def __init__(
        self, alpha: float = 1.0, *, noise_variance: float | None = None, fit_intercept: bool = True
    ) -> None:
        self.alpha = alpha
        self.noise_variance = noise_variance
        self.fit_intercept = fit_intercept

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._alpha = check_number("alpha", self.alpha, POSITIVE, FINITE)
        X = fit_features(self, X, min_rows=2 if self.noise_variance is None else 1)
        y = real_targets(y, len(X))
        table = Centred(X, np.ones(len(X)), self.fit_intercept)
        targets = centred_targets(table, y)

        factor = normal_equations(table, targets, self._alpha)
        plane = Plane.over(table, factor.weights(), targets.centre)
        self._keep(plane, flat=True)
        self._root, self._basis = factor.inverse_root(), factor.basis
        self._centre, self._remainder = table.centre, table.remainder
        self._mean_variance = bool(self.fit_intercept) / len(X)

        if self.noise_variance is None:
            self.degrees_of_freedom_ = float(len(X) - bool(self.fit_intercept))
            misfit = np.square(targets.X - plane(X)).sum() + self._alpha * self.coef_ @ self.coef_
            self.noise_variance_ = float(misfit / self.degrees_of_freedom_)
        else:
            self.degrees_of_freedom_ = np.inf
            self.noise_variance_ = check_number("noise_variance", self.noise_variance, POSITIVE, FINITE)
        return self

    @property
    def sigma_(self) -> Floats:
        """The posterior covariance of ``coef_``, given ``noise_variance_``."""
        root = self._spread_along(np.eye(len(self.coef_)))
        return self.noise_variance_ * root @ root.T

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The predictive mean; with ``return_std``, also the standard deviation of a new observation."""
        mean = self._scores(X)
        if not return_std:
            return mean
        heavy_tails = (
            1 / np.sqrt(1 - 2 / self.degrees_of_freedom_) if self.degrees_of_freedom_ > 2 else np.inf
        )
        return mean, heavy_tails * self._predictive_scale(X)

    def predict_interval(self, X: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
        """The two ends of the interval that holds a new observation with probability ``level``."""
        mean = self._scores(X)
        quantile = stdtrit(self.degrees_of_freedom_, (1 + check_number("level", level, most=1)) / 2)
        reach = quantile * self._predictive_scale(X)
        return mean - reach, mean + reach

    def _predictive_scale(self, X: ArrayLike) -> Floats:
        """Three independent doubts add up: the noise, the height of the plane, and its tilt."""
        centred = predict_features(self, X) - self._centre - self._remainder
        tilt = np.square(self._spread_along(centred)).sum(axis=1)
        return np.sqrt(self.noise_variance_ * (1 + self._mean_variance + tilt))

    def _spread_along(self, rows: Floats) -> Floats:
        """``S`` with ``SSᵀ = rows (XᵀX + αI)⁻¹ rowsᵀ``. Where the data never varied, the prior remains."""
        if self._basis is None:
            return rows @ self._root
        unseen = rows - rows @ self._basis @ self._basis.T
        return np.hstack([rows @ self._root, unseen / np.sqrt(self._alpha)])
