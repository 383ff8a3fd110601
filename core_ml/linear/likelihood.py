"""The mean log loss of logistic regression, with its first and second derivatives.

The parameters are a matrix with a row per score: a weight for each centred column, then the intercept.
Second derivatives are those at the last point evaluated, estimated from every ``stride``-th row.
"""

from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np

from core_ml.compiled import in_slices, inner_kernel, simd_kernel
from core_ml.linear.base import Plane
from core_ml.linear.centred import Centred
from core_ml.linear.exponential import exp_negative, log_one_plus
from core_ml.linear.products import CELLS_PER_BLOCK
from core_ml.validation import Floats, Indices

# What an exponential and a logarithm cost, in multiplications.
COST_OF_A_SCORE = 15
SHORT_STEP = 0.3  # in log-odds


class LogLoss(ABC):
    """What the two forms share. ``curvatures`` holds each row's share of ``p (1 - p)``."""

    def __init__(self, table: Centred, codes: Indices, n_scores: int) -> None:
        self.table, self.codes, self.n_scores = table, codes, n_scores
        self.shares = table.row_weights / table.total_weight
        self.curvatures = np.empty(table.n_rows)

    @abstractmethod
    def evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        """The loss and its gradient, ``(p - y)ᵀX``."""

    @abstractmethod
    def hessian(self, free: np.ndarray, stride: int) -> Floats:
        """The second derivatives in the parameters marked ``free``."""

    def is_short(self, step: Floats) -> bool:
        """Whether ``step`` hardly changes the odds of any row that is in doubt.

        Only then does the curvature hold along it. A wild row can curve the loss so much that Newton's method
        sees nothing left to gain, although that curvature is about to vanish.
        """
        table, weights, levels = self.table, step[:, :-1].T, step[:, -1]
        furthest = 3 * table.spread / np.sqrt(self.shares.min(where=self.shares > 0, initial=1.0))
        if (furthest @ np.abs(weights) + np.abs(levels)).max() <= SHORT_STEP:
            return True
        changes = Plane.over(table, weights, levels)(table.X)
        return bool(np.abs(changes).max(where=self.in_doubt(), initial=0.0) <= SHORT_STEP)

    @abstractmethod
    def in_doubt(self) -> np.ndarray:
        """For each row and score, whether its probability has yet to round to 0 or 1."""

    def hessian_of_one_score(self, free: np.ndarray, stride: int) -> Floats:
        """``Xᵀ diag(p (1 - p)) X`` for the ``free`` columns; with several scores, the average over them."""
        table = self.table.part(slice(None, None, stride), free[:-1])
        return table.gram(np.ones((table.n_rows, int(free[-1]))), stride * self.curvatures[::stride])


class SigmoidLoss(LogLoss):
    """Two classes: the one score is the log-odds of class 1, and a row costs ``log(1 + exp(-margin))``."""

    def evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        table = self.table

        def over_rows(first: int, last: int) -> Floats:
            per_row = self.codes[first:last], self.shares[first:last], self.curvatures[first:last]
            return _sigmoid_sums(table.X[first:last], table.centre, table.remainder, parameters[0], *per_row)

        first, *rest = in_slices(over_rows, table.n_rows, table.n_rows * (table.n_columns + COST_OF_A_SCORE))
        sums = sum(rest, first)
        return sums[-1], sums[None, :-1]

    def hessian(self, free: np.ndarray, stride: int) -> Floats:
        return self.hessian_of_one_score(free[0], stride)

    def in_doubt(self) -> np.ndarray:
        return self.curvatures[:, None] > 0


class SoftmaxLoss(LogLoss):
    """More classes: each has a score, ``p = exp(score) / Σ exp(scores)``, and a row costs ``-log p``."""

    def __init__(self, table: Centred, codes: Indices, n_scores: int) -> None:
        super().__init__(table, codes, n_scores)
        self.design = table.design()
        self.probabilities = np.empty((n_scores, table.n_rows))

    def evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        height = max(64, CELLS_PER_BLOCK // max(parameters.shape))

        def over_rows(first: int, last: int) -> tuple[float, Floats]:
            loss, gradient = 0.0, np.zeros_like(parameters)
            for start in range(first, last, height):
                rows = slice(start, min(start + height, last))
                scores = parameters @ self.design[rows].T
                loss += _softmax_loss(
                    scores, start, self.codes, self.shares, self.probabilities, self.curvatures
                )
                gradient += scores @ self.design[rows]
            return loss, gradient

        work = len(self.design) * self.n_scores * (parameters.shape[1] / 2 + COST_OF_A_SCORE)
        losses, gradients = zip(*in_slices(over_rows, len(self.design), work), strict=True)
        return sum(losses), sum(gradients[1:], gradients[0])

    def hessian(self, free: np.ndarray, stride: int) -> Floats:
        """Classes ``k`` and ``l`` meet in the block ``Σ pₖ (δₖₗ - pₗ) xxᵀ``."""
        classes, columns = np.nonzero(free)
        of_class = [slice(*ends) for ends in pairwise(np.searchsorted(classes, np.arange(self.n_scores + 1)))]
        height = stride * max(2 * len(classes), CELLS_PER_BLOCK // len(classes))
        hessian = np.zeros((len(classes), len(classes)))
        for start in range(0, len(self.design), height):
            rows = slice(start, start + height, stride)
            X = np.multiply(self.design[rows].T, np.sqrt(stride * self.shares[rows]), order="C")
            p = self.probabilities[:, rows]
            p_others = (1 - np.eye(self.n_scores)) @ p  # 1 - p would round to 0 where p is nearly 1
            scaled = X.take(columns, axis=0)
            for k, own in enumerate(of_class):
                scaled[own] *= p[k]
            block = -(scaled @ scaled.T)
            for k, own in enumerate(of_class):
                block[own, own] = (scaled[own] * p_others[k]) @ X[free[k]].T
            hessian += block
        return hessian

    def in_doubt(self) -> np.ndarray:
        is_possible = self.probabilities > 0
        return (is_possible & (is_possible.sum(axis=0) > 1) & (self.shares > 0)).T


@simd_kernel
def _sigmoid_sums(
    X: Floats,
    centre: Floats,
    remainder: Floats,
    parameters: Floats,
    codes: Indices,
    shares: Floats,
    curvatures: Floats,
) -> Floats:
    """The gradient in the weights, then in the intercept, then the loss. ``X`` is read from memory once."""
    n_rows, n_columns = X.shape
    level = float(parameters[n_columns])
    for j in range(n_columns):
        level -= float(remainder[j] * parameters[j])
    height = min(max(CELLS_PER_BLOCK // 8 // max(n_columns, 1), 16), 256)
    sums, block, scores = np.zeros(n_columns + 2), np.empty((height, n_columns)), np.empty(height)
    for first in range(0, n_rows, height):
        rows = slice(first, min(first + height, n_rows))
        count = rows.stop - first
        _centre_and_score(X[rows], centre, parameters, level, block, scores)
        loss, total_error = _sigmoid_errors(scores[:count], codes[rows], shares[rows], curvatures[rows])
        _add_rows(block[:count], scores, sums)
        sums[n_columns] += total_error
        sums[n_columns + 1] += loss
    for j in range(n_columns):
        sums[j] -= remainder[j] * sums[n_columns]
    return sums


@inner_kernel
def _centre_and_score(
    X: Floats, centre: Floats, weights: Floats, level: float, block: Floats, scores: Floats
) -> None:
    for i in range(len(X)):
        score = level
        for j in range(X.shape[1]):
            value = X[i, j] - centre[j]
            block[i, j] = value
            score += value * weights[j]
        scores[i] = score


@inner_kernel
def _sigmoid_errors(
    scores: Floats, codes: Indices, shares: Floats, curvatures: Floats
) -> tuple[float, float]:
    """Replace each score by its row's share of ``p - y``. Returns the loss, and the sum of those."""
    for i in range(len(scores)):
        curvatures[i] = exp_negative(-abs(scores[i]))
    loss = total_error = 0.0
    for i in range(len(scores)):
        sign, odds = 2.0 * np.int32(codes[i]) - 1.0, curvatures[i]
        margin, likelier = sign * scores[i], 1 / (1 + odds)
        error = -sign * shares[i] * likelier * (1.0 if margin < 0 else odds)
        loss += shares[i] * (log_one_plus(odds) + max(-margin, 0.0))
        total_error += error
        scores[i], curvatures[i] = error, shares[i] * odds * likelier * likelier
    return loss, total_error


@inner_kernel
def _add_rows(rows: Floats, factors: Floats, total: Floats) -> None:
    """``total += factors @ rows``, four rows at a time."""
    whole = len(rows) - len(rows) % 4
    for i in range(0, whole, 4):
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(rows.shape[1]):
            total[j] += a * rows[i, j] + b * rows[i + 1, j] + c * rows[i + 2, j] + d * rows[i + 3, j]
    for i in range(whole, len(rows)):
        for j in range(rows.shape[1]):
            total[j] += factors[i] * rows[i, j]


@simd_kernel
def _softmax_loss(
    scores: Floats, first: int, codes: Indices, shares: Floats, probabilities: Floats, curvatures: Floats
) -> float:
    """The loss of the rows from ``first`` on. ``scores``, a row per class, become shares of ``p - y``."""
    n_classes, n_rows = scores.shape
    rows = slice(first, first + n_rows)
    code, share, curvature = codes[rows], shares[rows], curvatures[rows]
    top, total = scores[0].copy(), np.zeros(n_rows)
    for k in range(1, n_classes):
        for i in range(n_rows):
            top[i] = max(top[i], scores[k, i])
    loss = 0.0
    for i in range(n_rows):
        loss += share[i] * (top[i] - scores[code[i], i])
    for k in range(n_classes):
        for i in range(n_rows):
            scores[k, i] = exp_negative(scores[k, i] - top[i])
            total[i] += scores[k, i]
    for i in range(n_rows):
        loss += share[i] * np.log(total[i])
        total[i], curvature[i] = 1 / total[i], 0.0
    for k in range(n_classes):
        p = probabilities[k][rows]
        for i in range(n_rows):
            p[i] = scores[k, i] * total[i]
            curvature[i] += share[i] * p[i] * (1 - p[i]) * (1 / (n_classes - 1))
        for i in range(n_rows):
            scores[k, i] = share[i] * (p[i] - (1.0 if code[i] == k else 0.0))
    return loss


@simd_kernel
def probabilities(scores: Floats) -> Floats:
    """The sigmoid of one column of scores, as two probabilities; or the softmax of several."""
    n_rows, n_scores = scores.shape
    result = np.empty((n_rows, max(n_scores, 2)))
    flat, given = result.reshape(-1), scores.reshape(-1)
    if n_scores == 1:
        for i in range(n_rows):
            odds = exp_negative(-abs(given[i]))
            likelier = 1 / (1 + odds)
            flat[2 * i] = odds * likelier if given[i] > 0 else likelier
            flat[2 * i + 1] = likelier if given[i] > 0 else odds * likelier
        return result
    for i in range(n_rows):
        top = scores[i, 0]
        for k in range(1, n_scores):
            top = max(top, scores[i, k])
        for k in range(n_scores):
            result[i, k] = scores[i, k] - top
    for i in range(len(flat)):
        flat[i] = exp_negative(flat[i])
    for i in range(n_rows):
        total = 0.0
        for k in range(n_scores):
            total += result[i, k]
        for k in range(n_scores):
            result[i, k] /= total
    return result
