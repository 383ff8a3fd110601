"""What a wrong prediction costs, and what large weights cost.

A loss is called as ``loss(y, prediction)`` and gives one value per example. For the classification losses
``y`` is -1 or +1, the prediction is a score, and ``y * score`` is the margin.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit

__all__ = ["Loss", "Penalty", "absolute", "hinge", "l1", "l2", "logistic", "squared", "zero_one"]


class Loss(ABC):
    """Subclass this to train a ``LinearRegressor`` or ``LinearClassifier`` on a loss of your own."""

    @abstractmethod
    def __call__(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        """The loss of each example."""

    @abstractmethod
    def gradient(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        """The derivative of each example's loss in its prediction; at a kink, 0."""


class Squared(Loss):
    """``(prediction - y)² / 2``. The best constant is the mean."""

    def __call__(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        return np.subtract(prediction, y, dtype=float) ** 2 / 2

    def gradient(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        return np.subtract(prediction, y, dtype=float)


class Absolute(Loss):
    """``|prediction - y|``. The best constant is the median."""

    def __call__(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        return np.abs(np.subtract(prediction, y, dtype=float))

    def gradient(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        return np.sign(np.subtract(prediction, y, dtype=float))


class Hinge(Loss):
    """``max(0, 1 - margin)``: the loss of the support vector machine."""

    def __call__(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        return np.maximum(0.0, 1 - _margin(y, prediction))

    def gradient(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        return np.where(_margin(y, prediction) < 1, -np.asarray(y, dtype=float), 0.0)


class Logistic(Loss):
    """``log(1 + exp(-margin))``: minus the log-likelihood, when the score is the log-odds."""

    def __call__(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        return -log_expit(_margin(y, prediction))

    def gradient(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        return -np.asarray(y, dtype=float) * expit(-_margin(y, prediction))


class ZeroOne(Loss):
    """1 for a mistake and 0 otherwise. A score of 0 takes no side, and counts as a mistake."""

    def __call__(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        return np.heaviside(-_margin(y, prediction), 1.0)

    def gradient(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        raise ValueError(
            "the zero-one loss is flat wherever it does not jump, so it has no gradient to follow; "
            "train on the hinge or logistic loss, which stand in for it"
        )


def _margin(y: ArrayLike, score: ArrayLike) -> np.ndarray:
    labels = np.asarray(y, dtype=float)
    if (wrong := np.abs(labels) != 1).any():
        raise ValueError(f"this loss takes labels -1 and +1, not {labels[wrong][0]:g}")
    return labels * np.asarray(score)


class Penalty(ABC):
    """A cost on the weights, called as ``penalty(weights)``."""

    @abstractmethod
    def __call__(self, weights: ArrayLike) -> float:
        """The cost of all the weights together."""

    @abstractmethod
    def gradient(self, weights: ArrayLike) -> np.ndarray:
        """The derivative in each weight; at a kink, 0."""

    @abstractmethod
    def proximal(self, weights: ArrayLike, step: float) -> np.ndarray:
        """The ``v`` that minimises ``step * penalty(v) + |v - weights|² / 2``."""


class L1(Penalty):
    """``Σ |w|``. Its proximal step sets weights to exactly 0, which steps along its gradient never do."""

    def __call__(self, weights: ArrayLike) -> float:
        return float(np.abs(weights).sum())

    def gradient(self, weights: ArrayLike) -> np.ndarray:
        return np.sign(np.asarray(weights, dtype=float))

    def proximal(self, weights: ArrayLike, step: float) -> np.ndarray:
        return np.subtract(weights, np.clip(weights, -step, step), dtype=float)


class L2(Penalty):
    """``Σ w² / 2``, also called weight decay."""

    def __call__(self, weights: ArrayLike) -> float:
        return float(np.square(weights, dtype=float).sum() / 2)

    def gradient(self, weights: ArrayLike) -> np.ndarray:
        return np.array(weights, dtype=float)

    def proximal(self, weights: ArrayLike, step: float) -> np.ndarray:
        return np.divide(weights, 1 + step)


squared = Squared()
absolute = Absolute()
hinge = Hinge()
logistic = Logistic()
zero_one = ZeroOne()
l1 = L1()
l2 = L2()
