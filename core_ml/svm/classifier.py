"""The support vector classifier: the boundary with the widest margin."""

from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from core_ml.compiled import one_blas_thread
from core_ml.fitting import all_or_nothing
from core_ml.linear.base import FINITE, POSITIVE, Plane, checked_scores, weighted_classes, winners
from core_ml.linear.centred import Centred
from core_ml.svm.kernels import Kernel
from core_ml.svm.pairs import PairTrainer
from core_ml.validation import Floats, check_choice, check_count, check_number, fit_features, predict_features

DEFAULT_MAX_STEPS = 10_000_000


class SVC(ClassifierMixin, BaseEstimator):
    """Minimises ``|w|² / 2 + C · Σ max(0, 1 - y (w·φ(x) + b))``, where the kernel is ``φ(a)·φ(b)``.

    With more than two classes, each pair gets a machine and they vote. The summed scores break ties.

    Args:
        kernel: ``"linear"``, ``"poly"`` for ``(gamma a·b + coef0)^degree``, or ``"rbf"`` for
            ``exp(-gamma |a - b|²)``.
        gamma: a number, ``"scale"`` for ``1 / (n_features · X.var())``, or ``"auto"`` for ``1 / n_features``.
        class_weight: ``{class: factor on C}``, or ``"balanced"``.
        tol: how far a row's margin may be from what the optimum requires.
        max_iter: the cap on steps for each pair of classes; -1 for ten million.

    Attributes:
        support_, support_vectors_, n_support_: the rows that hold the boundary up, class by class.
        dual_coef_, intercept_: their signed dual weights, and ``b``, laid out as in scikit-learn.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        class_weight: dict | str | None = None,
        tol: float = 1e-3,
        max_iter: int = -1,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        C = check_number("C", self.C, POSITIVE, FINITE)
        tol = check_number("tol", self.tol, POSITIVE)
        max_steps = DEFAULT_MAX_STEPS if self.max_iter == -1 else check_count("max_iter", self.max_iter)
        X = fit_features(self, X, check_finite=False)
        self.classes_, codes, row_weights = weighted_classes(y, len(X), sample_weight, self.class_weight)
        table = Centred(X, row_weights)
        self._kernel = self._chosen_kernel(table)
        members = [np.flatnonzero((codes == k) & (row_weights > 0)) for k in range(len(self.classes_))]
        trainer = PairTrainer(self._kernel, table, C, members, max_steps, tol)

        pairs = list(combinations(range(len(members)), 2))
        # As in scikit-learn, a positive score means the second of two classes, but the first of a pair.
        machines = [trainer.fit(first, second, side=-1 if len(pairs) == 1 else 1) for first, second in pairs]
        dual = np.zeros((len(members) - 1, len(X)))
        for (first, second), machine in zip(pairs, machines, strict=True):
            dual[second - 1, members[first]] = machine.weights[: len(members[first])]
            dual[first, members[second]] = machine.weights[len(members[first]) :]

        planes = [machine.plane for machine in machines if machine.plane is not None]
        self._plane = Plane.side_by_side(planes) if planes else None
        self.intercept_ = np.array([machine.intercept for machine in machines])
        self.n_iter_ = np.array([machine.steps for machine in machines])
        in_use = np.count_nonzero(dual, axis=0) > 0
        support = [rows[in_use[rows]] for rows in members]
        self.n_support_ = np.array([len(rows) for rows in support])
        self.support_ = np.concatenate(support)
        self.support_vectors_, self.dual_coef_ = X[self.support_], dual[:, self.support_]
        return self

    def _chosen_kernel(self, table: Centred) -> Kernel:
        if not isinstance(self.gamma, str):
            gamma = check_number("gamma", self.gamma, most=FINITE)
        elif check_choice("gamma", self.gamma, ("scale", "auto")) == "auto":
            gamma = 1 / table.n_columns
        else:
            variance = np.mean(table.spread**2) + table.centre.var()
            gamma = 1 / (table.n_columns * variance) if variance else 1.0
        name = check_choice("kernel", self.kernel, ("linear", "poly", "rbf"))
        coef0 = check_number("coef0", self.coef0, -FINITE, FINITE)
        # Only the polynomial kernel cares where the origin is. The others are more accurate when centred.
        origin = table.centre * (name != "poly")
        return Kernel(name, float(gamma), check_count("degree", self.degree), coef0, origin)

    @property
    def coef_(self) -> Floats:
        """``w`` for each pair of classes, with the linear kernel."""
        if self._plane is None or self._kernel.name != "linear":
            raise AttributeError("coef_ exists only for the linear kernel")
        return self._plane.weights.T

    def decision_function(self, X: ArrayLike) -> Floats:
        """With two classes, the score, positive for ``classes_[1]``. With more, each class's votes."""
        scores = self._pair_scores(X)
        if len(self.classes_) == 2:
            return scores[0]
        votes, confidence = np.zeros((2, len(self.classes_), scores.shape[1]))
        for score, (first, second) in zip(scores, combinations(range(len(self.classes_)), 2), strict=True):
            votes[first] += score >= 0
            votes[second] += score < 0
            confidence[first] += score
            confidence[second] -= score
        # Squeezed into (-1/3, 1/3), confidence can break a tie but never outweigh a vote.
        return (votes + confidence / (3 * (np.abs(confidence) + 1))).T

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class that ``decision_function`` favours."""
        return winners(self.decision_function(X), self.classes_)

    def _pair_scores(self, table: ArrayLike) -> Floats:
        """A row of scores for each pair of classes."""
        if hasattr(self, "coef_") and self._plane is not None:
            return np.ascontiguousarray(checked_scores(self, table, self._plane).T)
        X = predict_features(self, table)
        if self._plane is not None:
            return np.ascontiguousarray(self._plane(self._kernel.features(X)).T)
        X, ends = X - self._kernel.origin, self.n_support_.cumsum()[:-1]
        vectors, weights = (
            np.split(self.support_vectors_ - self._kernel.origin, ends),
            np.split(self.dual_coef_.T, ends),
        )
        with one_blas_thread():
            pulls = [self._kernel.sums(X, *of_class).T for of_class in zip(vectors, weights, strict=True)]
        pairs = combinations(range(len(self.classes_)), 2)
        return np.array([pulls[i][j - 1] + pulls[j][i] for i, j in pairs]) + self.intercept_[:, None]
