"""Principal component analysis: the flat subspace through the mean that keeps the most variance."""

from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from core_ml.fitting import all_or_nothing, warn
from core_ml.reduction.axes import Axes, is_trusted, principal_axes, project
from core_ml.validation import Floats, check_squarable, fit_features, predict_features

EQUAL_VARIANCES = 1e-12
# A spread below this share of that of the columns it is made from is their rounding error.
NO_SPREAD = 1e-13


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Describe each row by its coordinates along the directions in which the data vary most.

    ``n_components`` is how many to keep, a share of the variance to exceed (between 0 and 1), or ``None`` for
    all. ``whiten`` scales each coordinate to variance 1.

    Fitting sets ``mean_``, ``components_`` (an axis in each row, its largest entry positive),
    ``explained_variance_`` (divisor n - 1), ``explained_variance_ratio_``, ``singular_values_`` and
    ``n_components_``. It warns if two axes have the same variance, since any rotation of them does as well.
    """

    def __init__(self, n_components: int | float | None = None, *, whiten: bool = False) -> None:
        self.n_components = n_components
        self.whiten = whiten

    @all_or_nothing
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        X = fit_features(self, X, min_rows=2, check_finite=False, as_is=True)
        axes, k = self._axes(X)
        self.mean_, self.components_, self.n_components_ = axes.mean, axes.directions[:k].copy(), k
        self.singular_values_ = np.sqrt(axes.squares[:k])
        self.explained_variance_ = axes.squares[:k] / (len(X) - 1)
        self.explained_variance_ratio_ = axes.squares[:k] / (axes.total or 1.0)

        column_spreads = np.sqrt(axes.squares[:k] @ self.components_**2)
        self._has_spread = self.singular_values_ > NO_SPREAD * (np.abs(self.components_) @ column_spreads)
        squares = axes.squares[: k + 1]
        is_tied = (squares[1:] > (1 - EQUAL_VARIANCES) * squares[:-1]) & self._has_spread[: len(squares) - 1]
        if is_tied.any():
            first = is_tied.argmax()
            message = f"Components {first} and {first + 1} have the same variance, so they are not unique"
            warn(message)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Each row's coordinates along the components."""
        X = predict_features(self, X, check_finite=False, as_is=True)
        spreads = np.sqrt(self.explained_variance_)
        scores = project(X, self.mean_, self.components_, spreads)
        if not np.isfinite(scores).all():
            check_squarable("X", X)
        if self.whiten:
            scores /= np.where(self._has_spread, spreads, np.inf)
        return scores

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The points of the subspace that have the coordinates ``X``."""
        check_is_fitted(self)
        scores = check_array(X, dtype=np.float64)
        if scores.shape[1] != self.n_components_:
            raise ValueError(f"X has {scores.shape[1]} coordinates, but PCA kept {self.n_components_}")
        if self.whiten:
            scores = scores * np.sqrt(self.explained_variance_)
        rows = scores @ self.components_
        rows += self.mean_
        return rows

    def reconstruct(self, X: ArrayLike) -> Floats:
        """The nearest point of the subspace to each row: what is left of it after compression."""
        return self.inverse_transform(self.transform(X))

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _axes(self, X: Floats) -> tuple[Axes, int]:
        """The axes, with one to spare if there is one, and how many to keep."""
        most = min(X.shape)
        wanted = most if self.n_components is None else self.n_components
        if isinstance(wanted, Integral) and 1 <= (k := int(wanted)) <= most:
            return principal_axes(X, min(k + 1, most), n_needed=k), k
        if isinstance(wanted, Real) and 0 < float(wanted) < 1:
            axes = principal_axes(X, most, n_needed=1)
            k = min(int(np.sum(axes.squares.cumsum() <= float(wanted) * axes.total)) + 1, most)
            return (axes if is_trusted(axes.squares, k) else principal_axes(X, most, n_needed=k)), k
        raise ValueError(
            f"n_components must be None, a share between 0 and 1, or a whole number from 1 to {most} "
            f"(n_samples = {len(X)}, n_features = {X.shape[1]}), not {wanted!r}"
        )
