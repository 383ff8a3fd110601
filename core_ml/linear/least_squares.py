"""Least squares, with and without a ridge penalty: ``w = (XᵀX + αI)⁻¹ Xᵀy``."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from core_ml.compiled import one_blas_thread
from core_ml.fitting import all_or_nothing
from core_ml.linear.base import (
    FINITE,
    Plane,
    PlaneClassifier,
    PlaneRegressor,
    signs,
    warn_collinear,
    warn_if_too_wild,
    weighted_classes,
)
from core_ml.linear.centred import Centred
from core_ml.linear.factor import Factor, accurate_cholesky, cholesky_solve, factorise
from core_ml.validation import Floats, check_number, fit_features, real_targets, sample_weights


def centred_targets(table: Centred, y: Floats) -> Centred:
    """The targets as a table of their own, weighted and centred as ``table`` is."""
    return Centred(y.reshape(len(y), -1), table.row_weights, table.fit_intercept, name="y")


def normal_equations(table: Centred, targets: Centred, alpha: float) -> Factor:
    """The factored equations, with a warning if wild values have cost them their digits."""
    factor = factorise(table, alpha, targets.rows())
    if not factor.well_conditioned:
        warn_if_too_wild(table)
    return factor


def fit_ridge(table: Centred, targets: Centred, alpha: float) -> Plane:
    """The plane that minimises ``Σ weight · (y - score)² + alpha · |w|²``."""
    if alpha > 0 and table.n_rows < table.n_columns:
        # With fewer rows than columns, w = Xᵀ (XXᵀ + αI)⁻¹ y is the same and needs a smaller matrix.
        X, y = np.hsplit(table.written(targets.rows(), table.row_weights), [table.n_columns])
        if (triangle := accurate_cholesky(X @ X.T, alpha)) is not None:
            return Plane.over(table, X.T @ cholesky_solve(triangle, y), targets.centre)
    factor = normal_equations(table, targets, alpha)
    if alpha == 0:
        warn_collinear(factor.rank, table.n_columns)
    return Plane.over(table, factor.weights(), targets.centre)


class LinearRegression(MultiOutputMixin, PlaneRegressor):
    """Ordinary least squares: minimises ``Σ (y - x·w - b)²``.

    Attributes:
        coef_, intercept_: ``w`` and ``b``. If several fit equally well, the shortest ``w``, with a warning.
        standard_errors_, intercept_standard_error_: their standard errors; infinite for one that the data
            do not determine. A sample weight counts as the inverse of its row's noise variance.
        r_squared_: the share of the variance of ``y`` that the fit explains. Without an intercept, the
            share of its sum of squares.
        r_: the square root of that, the correlation between ``y`` and the fitted values.
        residual_std_: the estimated standard deviation of the noise, on ``degrees_of_freedom_``.
        rank_: the number of independent columns.
    """

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X = fit_features(self, X, check_finite=False, as_is=True)
        y = real_targets(y, len(X), multi_output=True)
        table = Centred(X, sample_weights(sample_weight, len(X)), self.fit_intercept)
        targets = centred_targets(table, y)

        factor = normal_equations(table, targets, 0.0)
        warn_collinear(factor.rank, table.n_columns)
        plane = Plane.over(table, factor.weights(), targets.centre)
        self._keep(plane, flat=y.ndim == 1)
        self.rank_ = factor.rank

        squared_error = table.row_weights @ np.square(targets.X - plane(X))
        total = targets.total_weight * targets.spread**2
        self.degrees_of_freedom_ = np.count_nonzero(table.row_weights) - self.rank_ - bool(self.fit_intercept)
        unexplained = np.divide(squared_error, total, out=np.zeros_like(total), where=total > 0)
        variance = (
            squared_error / self.degrees_of_freedom_ if self.degrees_of_freedom_ > 0 else total * np.nan
        )

        # The covariance of w is variance · (XᵀX)⁻¹, and b is the mean of y less centre·w.
        root = factor.inverse_root()
        of_weights = np.sqrt(np.outer(variance, np.einsum("ij,ij->i", root, root)))
        of_mean = bool(self.fit_intercept) / table.total_weight
        of_intercept = np.sqrt(variance * (of_mean + np.square(table.centre @ root).sum()))
        if factor.basis is not None:
            loose = np.square(factor.basis).sum(axis=1) < 1 - 1e-13
            of_weights[:, loose] = np.inf
            unseen = table.centre - factor.basis @ (table.centre @ factor.basis)
            if (np.abs(unseen) > 1e-9 * (np.abs(table.centre) + table.spread))[loose].any():
                of_intercept[:] = np.inf

        each = 0 if y.ndim == 1 else slice(None)
        self.r_squared_ = np.maximum(1 - unexplained, 0.0)[each]
        self.r_ = np.sqrt(self.r_squared_)
        self.residual_std_ = np.sqrt(variance)[each]
        self.standard_errors_, self.intercept_standard_error_ = of_weights[each], of_intercept[each]
        return self


class Ridge(MultiOutputMixin, PlaneRegressor):
    """Least squares with weight decay: minimises ``Σ (y - x·w - b)² + alpha · |w|²``."""

    def __init__(self, alpha: float = 1.0, *, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        alpha = check_number("alpha", self.alpha, most=FINITE)
        X = fit_features(self, X, check_finite=False, as_is=True)
        y = real_targets(y, len(X), multi_output=True)
        table = Centred(X, sample_weights(sample_weight, len(X)), self.fit_intercept)
        self._keep(fit_ridge(table, centred_targets(table, y), alpha), flat=y.ndim == 1)
        return self


class LeastSquaresClassifier(PlaneClassifier):
    """Least squares on labels of -1 and +1, each class against the rest; ``alpha`` adds a ridge penalty.

    It decides as a regression on labels of 0 and 1 with a threshold of 1/2 would.
    """

    def __init__(self, alpha: float = 0.0, *, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        alpha = check_number("alpha", self.alpha, most=FINITE)
        X = fit_features(self, X, check_finite=False, as_is=True)
        self.classes_, codes, row_weights = weighted_classes(y, len(X), sample_weight)
        table = Centred(X, row_weights, self.fit_intercept)
        self._keep(fit_ridge(table, centred_targets(table, signs(codes, len(self.classes_))), alpha))
        return self
