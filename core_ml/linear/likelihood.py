"""The mean log loss of logistic regression, with its first and second derivatives.

The parameters are a matrix with a row per score: a weight for each centred column, then the intercept.
"""

import numpy as np

from core_ml.compiled import in_slices, simd_kernel
from core_ml.linear.centred import Centred
from core_ml.linear.exponential import exp_negative, log_one_plus
from core_ml.validation import Floats, Indices

ROWS_PER_BLOCK = 64


class SigmoidLoss:
    """Two classes: the one score is the log-odds of class 1, and a row costs ``log(1 + exp(-margin))``."""

    n_scores = 1

    def __init__(self, table: Centred, codes: Indices) -> None:
        self.table, self.codes = table, codes
        self.shares = table.row_weights / table.total_weight
        self.curvatures = np.empty(table.n_rows)

    def evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        """The loss and its gradient, ``Xᵀ(p - y)``."""
        table, weights = self.table, parameters[0, :-1]
        level = parameters[0, -1] - table.remainder @ weights

        def over_rows(first: int, last: int) -> Floats:
            rows = slice(first, last)
            return _sigmoid_sums(
                table.X[rows],
                table.centre,
                weights,
                level,
                self.codes[rows],
                self.shares[rows],
                self.curvatures[rows],
            )

        sums = np.add.reduce(in_slices(over_rows, table.n_rows, table.n_rows * (table.n_columns + 15)))
        sums[:-2] -= table.remainder * sums[-2]
        return sums[-1], sums[None, :-1]

    def hessian(self, free: np.ndarray) -> Floats:
        """``Xᵀ diag(p (1 - p)) X`` at the last point evaluated, for the parameters marked ``free``."""
        ones = np.ones((self.table.n_rows, int(free[0, -1])))
        return self.table.select(free[0, :-1]).gram(ones, self.curvatures)


class SoftmaxLoss:
    """More classes: each has a score, its probability is ``exp(score) / Σ exp(scores)``, and costs ``-log p``."""

    def __init__(self, table: Centred, codes: Indices, n_classes: int) -> None:
        self.table, self.codes, self.n_scores = table, codes, n_classes
        self.shares = table.row_weights / table.total_weight
        ones = np.ones(table.n_rows)
        self.blocks = [block.copy() for block in table.blocks(ones[:, None], ones)]
        self.probabilities: list[Floats] = []

    def evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        """The loss and its gradient, ``(p - y)ᵀX``."""
        loss, gradient, first = 0.0, np.zeros_like(parameters), 0
        self.probabilities = []
        for block in self.blocks:
            rows = slice(first, first := first + len(block))
            scores = parameters @ block.T
            errors = np.empty_like(scores)
            loss += _softmax_loss(scores, self.codes[rows], self.shares[rows], errors)
            gradient += errors @ block
            self.probabilities.append(scores)
        return loss, gradient

    def hessian(self, free: np.ndarray) -> Floats:
        """At the last point evaluated, for the ``free`` parameters: classes k and l meet in ``pₖ (δₖₗ - pₗ) xxᵀ``."""
        classes, columns = np.nonzero(free)
        hessian, first = np.zeros((len(classes), len(classes))), 0
        own = [np.zeros((count, count)) for count in free.sum(axis=1)]
        for block, p in zip(self.blocks, self.probabilities, strict=True):
            rows = np.ascontiguousarray(block.T) * np.sqrt(self.shares[first : (first := first + len(block))])
            scaled = rows[columns]
            scaled *= p[classes]
            hessian -= scaled @ scaled.T
            for k, total in enumerate(own):
                scaled = rows[free[k]] * np.sqrt(p[k] * (1 - p[k]))
                total += scaled @ scaled.T
        for k, total in enumerate(own):
            hessian[np.ix_(classes == k, classes == k)] = total
        return hessian


@simd_kernel
def _sigmoid_sums(
    X: Floats,
    centre: Floats,
    weights: Floats,
    level: float,
    codes: Indices,
    shares: Floats,
    curvatures: Floats,
) -> Floats:
    """The gradient in the weights, then in the intercept, then the loss; ``X`` is read from memory once."""
    n_rows, n_columns = X.shape
    sums = np.zeros(n_columns + 2)
    block, errors = np.empty((ROWS_PER_BLOCK, n_columns)), np.empty(ROWS_PER_BLOCK)
    loss = total_error = 0.0
    for first in range(0, n_rows, ROWS_PER_BLOCK):
        rows = slice(first, first + ROWS_PER_BLOCK)
        raw, code, share, curvature = X[rows], codes[rows], shares[rows], curvatures[rows]
        for i in range(len(raw)):
            score = level
            for j in range(n_columns):
                block[i, j] = raw[i, j] - centre[j]
                score += block[i, j] * weights[j]
            errors[i] = score
        for i in range(len(raw)):
            sign = 1.0 if code[i] else -1.0
            margin = sign * errors[i]
            odds = exp_negative(-abs(margin))
            likelier = 1 / (1 + odds)
            loss += share[i] * (log_one_plus(odds) + max(-margin, 0.0))
            errors[i] = -sign * share[i] * (likelier if margin < 0 else odds * likelier)
            curvature[i] = share[i] * odds * likelier * likelier
            total_error += errors[i]
        for i in range(len(raw)):
            error = errors[i]
            for j in range(n_columns):
                sums[j] += error * block[i, j]
    sums[n_columns], sums[n_columns + 1] = total_error, loss
    return sums


@simd_kernel
def _softmax_loss(scores: Floats, codes: Indices, shares: Floats, errors: Floats) -> float:
    """The loss of ``scores``, a row per class. Turns them into probabilities, and sets ``errors`` to ``p - y``."""
    n_classes, n_rows = scores.shape
    top, total = scores[0].copy(), np.zeros(n_rows)
    for k in range(1, n_classes):
        for i in range(n_rows):
            top[i] = max(top[i], scores[k, i])
    loss = 0.0
    for i in range(n_rows):
        loss += shares[i] * (top[i] - scores[codes[i], i])
    for k in range(n_classes):
        for i in range(n_rows):
            scores[k, i] = exp_negative(scores[k, i] - top[i])
            total[i] += scores[k, i]
    for i in range(n_rows):
        loss += shares[i] * np.log(total[i])
    for k in range(n_classes):
        for i in range(n_rows):
            scores[k, i] /= total[i]
            errors[k, i] = shares[i] * (scores[k, i] - (1.0 if codes[i] == k else 0.0))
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
