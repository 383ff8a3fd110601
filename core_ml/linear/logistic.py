"""Logistic regression: the log-odds of a class are linear in the features."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax
from sklearn.exceptions import ConvergenceWarning

from core_ml.compiled import one_blas_thread
from core_ml.fitting import all_or_nothing, warn
from core_ml.linear.base import (
    POSITIVE,
    Plane,
    PlaneClassifier,
    warn_collinear,
    warn_if_too_wild,
    warn_not_unique,
    warn_unfinished,
    weighted_classes,
)
from core_ml.linear.centred import Centred
from core_ml.linear.factor import Coordinates, untangle
from core_ml.linear.lasso import TIED, warn_if_interchangeable
from core_ml.linear.likelihood import SigmoidLoss, SoftmaxLoss, probabilities
from core_ml.linear.newton import minimise_smooth, minimise_sparse
from core_ml.linear.objective import Objective
from core_ml.validation import Floats, Indices, check_count, check_number, fit_features

SEPARABLE = (
    "the classes are separable, wholly or in part, so without a penalty the logistic loss has no "
    "minimum: some coefficients could grow for ever, and their size means nothing; add a penalty"
)


class LogisticRegression(PlaneClassifier):
    """Minimises ``C · Σ -log p(true class) + l1_ratio · Σ |w| + (1 - l1_ratio) · Σ w² / 2``.

    With two classes ``p`` is the sigmoid of one score; with more, the softmax of a score per class.

    Args:
        C: the weight of the data against the penalty. ``np.inf`` gives plain maximum likelihood, which has
            no minimum if a plane separates the classes: the fit then warns.
        l1_ratio: 0 for an L2 penalty, 1 for L1, or a mix.
        class_weight: ``{class: weight}``, or ``"balanced"`` to give each class the same total weight.
        tol: how far above its minimum the objective may stop, as a share of it.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        class_weight: dict | str | None = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        C, l1_ratio = check_number("C", self.C, POSITIVE), check_number("l1_ratio", self.l1_ratio, most=1)
        max_iter, tol = check_count("max_iter", self.max_iter), check_number("tol", self.tol)
        X = fit_features(self, X, check_finite=False)
        self.classes_, codes, row_weights = weighted_classes(y, len(X), sample_weight, self.class_weight)
        table = Centred(X, row_weights, self.fit_intercept)
        strength = 1 / (C * table.total_weight)
        plane, iterations = fit_logistic(
            table, codes, strength * (1 - l1_ratio), strength * l1_ratio, max_iter, tol
        )
        self._keep(plane)
        self.n_iter_ = np.array([iterations])
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class, in the order of ``classes_``."""
        return probabilities(self._scores(X))

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The logarithms of ``predict_proba``, exact even where a probability rounds to 0."""
        scores = self._scores(X)
        return log_expit(scores * [-1, 1]) if scores.shape[1] == 1 else log_softmax(scores, axis=1)


def fit_logistic(
    table: Centred, codes: Indices, ridge: float, lasso: float, max_iter: int, tol: float
) -> tuple[Plane, int]:
    """Minimise ``mean log loss + ridge · Σ w² / 2 + lasso · Σ |w|``. Returns the plane and the iterations."""
    warn_if_too_wild(table)
    # Mixing the columns would change an L1 penalty.
    coordinates = Coordinates(table, np.full(table.n_columns, ridge)) if lasso else untangle(table, ridge)
    columns, usual_sizes = coordinates.table.about_the_bulk()
    counts = np.bincount(codes, table.row_weights)
    loss = SigmoidLoss(columns, codes, 1) if len(counts) == 2 else SoftmaxLoss(columns, codes, len(counts))

    start = np.zeros((loss.n_scores, columns.n_columns + 1))
    if table.fit_intercept:
        logs = np.log(counts)
        start[:, -1] = logs[1] - logs[0] if len(counts) == 2 else logs - logs.mean()
    minimise = minimise_sparse if lasso else minimise_smooth
    wildness = np.max(columns.spread / usual_sizes, initial=1.0)
    minimum = minimise(Objective(loss, coordinates.ridge, lasso, tol, wildness), start, max_iter)
    weights, levels = minimum.parameters[:, :-1], minimum.parameters[:, -1]

    if not minimum.converged:
        warn_unfinished(minimum.iterations)
    elif not (ridge or lasso):
        warn_collinear(columns.n_columns, table.n_columns)
        # Near a minimum Newton's steps vanish. With none, each goes on adding 1 or more to some log-odds.
        if not loss.is_short(minimum.last_step):
            warn(SEPARABLE, ConvergenceWarning)
    elif not ridge:
        in_use = (weights != 0) | (np.abs(minimum.gradient[:, :-1]) >= lasso * TIED)
        for mask in in_use:
            warn_if_interchangeable(table.part(slice(None), mask))
        # Σ |w| over the classes is least about a median, and an even number of them can have many.
        ranked, middle = np.sort(weights, axis=0), len(weights) // 2
        if len(weights) % 2 == 0 and (ranked[middle - 1] != ranked[middle]).any():
            warn_not_unique("a column's weights can shift together for all classes, to the same predictions")
    return coordinates.plane(table, columns, weights.T, levels), minimum.iterations
