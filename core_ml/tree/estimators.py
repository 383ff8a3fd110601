"""Decision trees (CART): ask the question that most reduces impurity, then do the same on each side."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from core_ml.fitting import all_or_nothing
from core_ml.tree.growth import LEAF, Limits, find_leaves, grow_tree
from core_ml.tree.splits import ENTROPY, GINI, SQUARED_ERROR
from core_ml.validation import (
    Floats,
    Indices,
    check_choice,
    check_count,
    check_number,
    check_squarable,
    class_labels,
    fit_features,
    predict_features,
    real_targets,
    sample_weights,
)

CRITERIA = {"gini": GINI, "entropy": ENTROPY, "squared_error": SQUARED_ERROR}


class _DecisionTree(BaseEstimator):
    criterion: str
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    min_impurity_decrease: float
    random_state: Any
    _predictions: NDArray[Any]  # one for each node

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        leaves = self.apply(X)
        return self._predictions[leaves]

    def apply(self, X: ArrayLike) -> Indices:
        """The node of ``tree_`` at which each row ends."""
        X = predict_features(self, X, check_finite=False)
        return find_leaves(self.tree_, X)

    def get_depth(self) -> int:
        check_is_fitted(self)
        return int(self.tree_.depth.max())

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return (self.tree_.node_count + 1) // 2

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the impurity that the tree removes."""
        check_is_fitted(self)
        tree = self.tree_
        forks = np.flatnonzero(tree.feature != LEAF)
        cost = tree.impurity * tree.weighted_n_node_samples
        gains = cost[forks] - cost[tree.children_left[forks]] - cost[tree.children_right[forks]]
        totals = np.bincount(tree.feature[forks], np.maximum(gains, 0), self.n_features_in_)
        return totals / (totals.sum() or 1.0)

    def export_text(
        self,
        feature_names: Sequence[str] | None = None,
        max_depth: int = 10,
        class_names: Sequence[str] | None = None,
    ) -> str:
        """The tree as nested rules, down to ``max_depth`` questions. ``class_names`` follow ``classes_``."""
        check_is_fitted(self)
        tree, numbered = self.tree_, [f"x{column}" for column in range(self.n_features_in_)]
        names = getattr(self, "feature_names_in_", numbered) if feature_names is None else feature_names
        if len(names) != len(numbered):
            raise ValueError(f"feature_names has {len(names)} names for {len(numbered)} columns")
        answers = self._predictions
        if class_names is not None:
            if len(class_names) != (n_classes := len(getattr(self, "classes_", ()))):
                raise ValueError(f"class_names has {len(class_names)} names for {n_classes} classes")
            answers = np.array(class_names, dtype=str)[tree.value.argmax(axis=1)]
        lines, waiting = [], [(0, "all rows")]
        while waiting:
            node, rule = waiting.pop()
            is_leaf = tree.feature[node] == LEAF
            if is_leaf or tree.depth[node] >= max_depth:
                rule += f": {_rounded(answers[node])} (n = {tree.n_node_samples[node]})"
                rule += "" if is_leaf else " ..."
            else:
                name, threshold = (
                    names[tree.feature[node]],
                    _rounded(tree.threshold[node], tree.gap[node] / 4),
                )
                waiting.append((tree.children_right[node], f"{name} > {threshold}"))
                waiting.append((tree.children_left[node], f"{name} <= {threshold}"))
            lines.append("  " * tree.depth[node] + rule)
        return "\n".join(lines)

    def _grow(self, X: Floats, targets: Floats, sample_weight: ArrayLike | None, n_values: int) -> None:
        weights = sample_weights(sample_weight, len(X))
        check_squarable("sample_weight", weights)
        if not weights.all():
            X, targets, weights = X[weights > 0], targets[weights > 0], weights[weights > 0]
        most = len(X) + 1
        limits = Limits(
            most if self.max_depth is None else min(check_count("max_depth", self.max_depth), most),
            min(check_count("min_samples_split", self.min_samples_split, least=2), most),
            min(check_count("min_samples_leaf", self.min_samples_leaf), most),
            check_number("min_impurity_decrease", self.min_impurity_decrease) * weights.sum(),
        )
        columns = np.arange(X.shape[1])
        if self.random_state is not None:
            check_random_state(self.random_state).shuffle(columns)
        self.tree_ = grow_tree(X, columns, targets, weights, CRITERIA[self.criterion], n_values, limits)


class DecisionTreeClassifier(ClassifierMixin, _DecisionTree):
    """A tree whose leaves predict their commonest class. ``criterion`` is ``"gini"`` or ``"entropy"``.

    A node is split unless it is pure, is ``max_depth`` deep, has fewer than ``min_samples_split`` rows, would
    leave a side with fewer than ``min_samples_leaf``, or would lower the whole tree's impurity by less than
    ``min_impurity_decrease``. Of equally good splits, the earlier column wins; ``random_state`` shuffles that
    order. Thresholds are exact in double precision, so values one float apart can be told apart.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int = 2,
        min_samples_leaf: int = 1,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        check_choice("criterion", self.criterion, ("gini", "entropy"))
        X = fit_features(self, X)
        self.classes_, codes = class_labels(y, len(X))
        self._grow(X, codes.astype(np.float64), sample_weight, len(self.classes_))
        self._predictions = self.classes_[self.tree_.value.argmax(axis=1)]
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The class shares in each row's leaf."""
        leaves = self.apply(X)
        return self.tree_.value.take(leaves, axis=0)


class DecisionTreeRegressor(RegressorMixin, _DecisionTree):
    """A tree whose leaves predict their mean target, split to lower the squared error.

    The other parameters are those of ``DecisionTreeClassifier``.
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int = 2,
        min_samples_leaf: int = 1,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        check_choice("criterion", self.criterion, ("squared_error",))
        X = fit_features(self, X)
        targets = real_targets(y, len(X))
        check_squarable("y", targets)
        self._grow(X, targets, sample_weight, 1)
        self._predictions = self.tree_.value[:, 0]
        return self


def _rounded(value: Any, leeway: float = np.inf) -> str:
    """A float keeps its whole part and four digits more, or enough to stay within ``leeway``."""
    if not isinstance(value, float):
        return str(value)
    texts = (f"{value:.{digits}g}" for digits in range(4 + len(str(int(abs(value)))), 17))
    return next((text for text in texts if abs(float(text) - value) <= leeway), str(value))
