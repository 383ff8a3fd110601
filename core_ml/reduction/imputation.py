"""Fill the gaps in a table from a low-rank model of it: probabilistic PCA (Tipping and Bishop, 1999).

    row = offset + loadings z + noise,    z ~ N(0, I),    noise ~ N(0, σ² I)

EM alternates between inferring each row's z from the entries that it has, and regressing each column on z.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from core_ml.fitting import all_or_nothing, warn
from core_ml.reduction.axes import principal_axes
from core_ml.validation import (
    Floats,
    check_count,
    check_number,
    check_squarable,
    fit_features,
    predict_features,
)

LEAST_NOISE = 1e-11  # of a column's variance; keeps exactly low-rank data solvable
NUMBERS_AT_ONCE = 2**20


class _Model(NamedTuple):
    offset: Floats
    loadings: Floats
    noise: float


class _Posterior(NamedTuple):
    """What some rows say about their z. ``seen`` is 1 at their entries and 0 at their gaps."""

    seen: Floats
    values: Floats
    means: Floats
    covariances: Floats


class LowRankImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replace each NaN by its expected value given the rest of its row, at rank ``n_components``.

    The model is of the standardised columns, so units do not matter. Its rank is kept below the number of
    columns, since otherwise it could not tell signal from noise. EM stops when the log-likelihood per entry
    gains less than ``tol``, or with a warning after ``max_iter`` steps. Entries that are there never change.

    Fitting sets ``components_`` (rank, columns) and ``mean_`` in the data's units, ``noise_variance_`` as a
    share of a column's variance, and ``n_iter_``.
    """

    def __init__(self, n_components: int = 2, *, max_iter: int = 500, tol: float = 1e-5) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol

    @all_or_nothing
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rank = check_count("n_components", self.n_components)
        max_iter, tol = check_count("max_iter", self.max_iter), check_number("tol", self.tol)
        X = fit_features(self, X, allow_nan=True)
        if len(empty := np.flatnonzero(np.isnan(X).all(axis=0))):
            name = getattr(self, "feature_names_in_", range(X.shape[1]))[empty[0]]
            raise ValueError(f"Column {name!r} has no values, so there is nothing to fill it from")
        check_squarable("X", np.nan_to_num(X))
        least = np.nanmin(X, axis=0)
        self._centre, self._scale = least + np.nanmean(X - least, axis=0), np.nanstd(X - least, axis=0)
        table = self._standardised(X)

        model, previous = _first_guess(table, min(rank, min(table.shape) - 1)), -np.inf
        for self.n_iter_ in range(1, max_iter + 1):
            model, log_likelihood = _em_step(table, model)
            if log_likelihood - previous < tol:
                break
            previous = log_likelihood
        else:
            message = f"EM was still climbing after max_iter = {max_iter} steps; raise max_iter or tol"
            warn(message, ConvergenceWarning)

        varying = self._scale > 0
        self._model, self.noise_variance_ = model, model.noise
        self.mean_, self.components_ = self._centre.copy(), np.zeros((model.loadings.shape[1], X.shape[1]))
        self.mean_[varying] += model.offset * self._scale[varying]
        self.components_[:, varying] = model.loadings.T * self._scale[varying]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """A copy of ``X`` with its gaps filled."""
        filled = predict_features(self, X, allow_nan=True).copy()
        has_gaps = np.isnan(filled).any(axis=1)
        if has_gaps.any():
            rows = filled[has_gaps]
            z = np.vstack([batch.means for batch in _posteriors(self._standardised(rows), self._model)])
            filled[has_gaps] = np.where(np.isnan(rows), self.mean_ + z @ self.components_, rows)
        return filled

    def _standardised(self, X: Floats) -> Floats:
        """Constant columns are left out: they say nothing about the others."""
        varying = self._scale > 0
        return (X[:, varying] - self._centre[varying]) / self._scale[varying]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _first_guess(table: Floats, rank: int) -> _Model:
    """PCA, with each gap at its column's mean."""
    n_rows, n_columns = table.shape
    if rank < 1:
        return _Model(np.zeros(n_columns), np.zeros((n_columns, 0)), 1.0)
    axes = principal_axes(np.ascontiguousarray(np.nan_to_num(table)), rank, n_needed=1)
    loadings = axes.directions.T * np.sqrt(np.maximum(axes.squares, 0) / n_rows)
    return _Model(axes.mean, loadings, max((axes.total - axes.squares.sum()) / table.size, LEAST_NOISE))


def _posteriors(table: Floats, model: _Model) -> Iterator[_Posterior]:
    """The E step, a batch of rows at a time: a ridge regression of each row's entries on their loadings."""
    offset, loadings, noise = model
    n_columns, rank = loadings.shape
    outer_products = (loadings[:, :, None] * loadings[:, None, :]).reshape(n_columns, rank * rank)
    size = NUMBERS_AT_ONCE // (n_columns + rank * rank + 1) + 1
    for start in range(0, len(table), size):
        rows = table[start : start + size]
        seen, values = 1.0 - np.isnan(rows), np.nan_to_num(rows)
        grams = (seen @ outer_products).reshape(len(rows), rank, rank) + noise * np.eye(rank)
        means: Any = np.linalg.solve(grams, ((values - seen * offset) @ loadings)[:, :, None])[:, :, 0]
        yield _Posterior(seen, values, means, noise * np.linalg.inv(grams))


def _em_step(table: Floats, model: _Model) -> tuple[_Model, float]:
    """A better model, and the log-likelihood per entry of the one given, less a constant."""
    n_columns, rank = model.loadings.shape
    if n_columns == 0:
        return model, 0.0
    # With a 1 put before z, a column's offset and loadings are the coefficients of one regression.
    grams, moments = np.zeros((n_columns, rank + 1, rank + 1)), np.zeros((n_columns, rank + 1))
    z_moments, squares, n_seen, deviance = np.zeros((rank + 1, rank + 1)), 0.0, 0.0, 0.0
    for seen, values, means, covariances in _posteriors(table, model):
        z = np.column_stack([np.ones(len(means)), means])
        z_products = z[:, :, None] * z[:, None, :]
        z_products[:, 1:, 1:] += covariances
        grams += np.tensordot(seen, z_products, axes=(0, 0))
        moments += values.T @ z
        z_moments += z_products.sum(axis=0) / len(table)
        squares, n_seen = squares + np.square(values).sum(), n_seen + seen.sum()
        residuals = seen * (values - model.offset - means @ model.loadings.T)
        deviance += np.square(residuals).sum() / model.noise + np.square(means).sum()
        deviance += seen.sum() * np.log(model.noise) - np.linalg.slogdet(covariances).logabsdet.sum()

    coefficients = np.linalg.solve(grams, moments[:, :, None])[:, :, 0]
    noise = max((squares - (coefficients * moments).sum()) / n_seen, LEAST_NOISE)
    # Make z standard again and move the difference into the model. Without this, EM crawls when noise is low.
    coefficients = coefficients @ np.linalg.cholesky(z_moments)
    return _Model(coefficients[:, 0], coefficients[:, 1:], noise), -deviance / n_seen / 2
