"""What the linear models share: holding a fitted plane, and predicting from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight

from core_ml.fitting import warn
from core_ml.linear.centred import Centred
from core_ml.linear.products import affine
from core_ml.validation import Floats, Indices, class_labels, predict_features, sample_weights

# When the terms of ``x·w`` are this many times larger than their variation, they cancel to few digits.
FAR = 1e5
POSITIVE, FINITE = 1e-300, 1e300
# Wild values may make a column's spread this many times its usual size before a solver runs out of digits.
WILDEST = 1e11


@dataclass(frozen=True)
class Plane:
    """Scores ``(x - centre) @ weights + level``, with a column of weights and a level per output."""

    weights: Floats
    level: Floats
    centre: Floats
    far_from_origin: bool

    @classmethod
    def over(cls, table: Centred, weights: Floats, level: Floats) -> "Plane":
        """The plane whose scores at the mean of ``table`` are ``level``."""
        sizes = np.abs(weights)
        far = bool((np.abs(table.centre) @ sizes > FAR * (table.spread @ sizes)).any())
        return cls(weights, level - table.remainder @ weights, table.centre, far)

    @classmethod
    def side_by_side(cls, planes: Sequence["Plane"]) -> "Plane":
        """One plane with all the outputs of ``planes``, written about the centre of the first."""
        centre = planes[0].centre
        return cls(
            np.hstack([plane.weights for plane in planes]),
            np.hstack([plane.level + (centre - plane.centre) @ plane.weights for plane in planes]),
            centre,
            any(plane.far_from_origin for plane in planes),
        )

    @property
    def intercept(self) -> Floats:
        return self.level - self.centre @ self.weights

    def __call__(self, X: Floats) -> Floats:
        if self.far_from_origin:
            return (X - self.centre) @ self.weights + self.level
        return affine(X, self.weights, self.intercept)


class LinearModel(BaseEstimator):
    """Scores ``X @ coef_.T + intercept_``."""

    coef_: Floats
    intercept_: Any

    def _keep(self, plane: Plane, flat: bool = False) -> None:
        self.coef_ = plane.weights[:, 0] if flat else plane.weights.T
        self.intercept_ = plane.intercept[0] if flat else plane.intercept
        self._far_plane = plane if plane.far_from_origin else None

    def _scores(self, X: ArrayLike) -> Floats:
        def score(table: Floats) -> Floats:
            if self._far_plane is None:
                return affine(table, self.coef_.T, self.intercept_)
            return self._far_plane(table).reshape(len(table), *self.coef_.shape[:-1])

        return checked_scores(self, X, score)


class PlaneRegressor(RegressorMixin, LinearModel):
    def predict(self, X: ArrayLike) -> Floats:
        """The fitted value for each row."""
        return self._scores(X)


class PlaneClassifier(ClassifierMixin, LinearModel):
    classes_: np.ndarray

    def decision_function(self, X: ArrayLike) -> Floats:
        """A score per class; with two classes, one score that is positive for ``classes_[1]``."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the highest score."""
        return winners(self.decision_function(X), self.classes_)


def checked_scores(model: BaseEstimator, X: ArrayLike, score: Callable[[Floats], Floats]) -> Floats:
    """A missing value spoils its row's linear scores, and there are fewer of those to look through."""
    table = predict_features(model, X, check_finite=False, as_is=True)
    with np.errstate(invalid="ignore"):
        scores = score(table)
    if not np.isfinite(scores).all():
        predict_features(model, X)
    return scores


def winners(scores: Floats, classes: np.ndarray) -> np.ndarray:
    """The class that each row of a decision function picks."""
    return classes.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))


def weighted_classes(
    y: ArrayLike, n_rows: int, sample_weight: ArrayLike | None, class_weight: dict | str | None = None
) -> tuple[np.ndarray, Indices, Floats]:
    """The classes that have any weight, each row's index into them, and each row's weight."""
    classes, codes = class_labels(y, n_rows)
    weights = sample_weights(sample_weight, n_rows)
    if class_weight is not None:
        with np.errstate(divide="ignore"):  # a class may have no weight to balance
            factors = compute_class_weight(
                class_weight, classes=classes, y=classes[codes], sample_weight=weights
            )
        weights = sample_weights(weights * np.where(weights > 0, factors[codes], 0.0), n_rows)
    if not weights.all():
        present = np.bincount(codes, weights) > 0
        classes, codes = classes[present], np.maximum(present.cumsum() - 1, 0)[codes]
    if len(classes) < 2:
        raise ValueError(f"a classifier needs at least two classes, but y has one class: {classes[0]}")
    return classes, codes, weights


def signs(codes: Indices, n_classes: int) -> Floats:
    """Targets of -1 and +1: a column per class against the rest, or one column for two classes."""
    positives = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return 2.0 * (codes[:, None] == positives) - 1.0


def warn_not_unique(reason: str) -> None:
    warn(f"the best coefficients are not unique: {reason}")


def warn_collinear(rank: int, n_columns: int) -> None:
    """Warn if an unpenalised fit had fewer independent columns than columns."""
    if rank < n_columns:
        warn_not_unique(
            f"only {rank} of the {n_columns} columns are independent (the rest are constant, collinear, or "
            "more than the rows can tell apart); these are the smallest coefficients that fit best"
        )


def warn_if_too_wild(table: Centred) -> None:
    """Beside a value that is wild enough, what the other rows say is lost in rounding."""
    wildness = table.spread / table.about_the_bulk()[1]
    if (wildness > WILDEST).any():
        warn(
            f"column {wildness.argmax()} holds values over {wildness.max():.0e} times its usual size, which "
            "leave too few digits to be sure of the optimum; drop or impute any that mean 'missing'",
            ConvergenceWarning,
        )


def warn_unfinished(iterations: int, advice: str = "raise max_iter or tol") -> None:
    warn(f"the fit stopped short of its optimum after {iterations} iterations: {advice}", ConvergenceWarning)
