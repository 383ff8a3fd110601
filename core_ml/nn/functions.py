"""The dense layer's map, the softmax and its loss: each one node of the graph."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..compiled import kernel
from .autodiff import Operand, Tensor, as_tensor, operation
from .products import column_sums, product


def affine(inputs: Operand, weights: Operand, bias: Operand) -> Tensor:
    """``inputs @ weights + bias``, for a batch of rows."""
    x, w, b = as_tensor(inputs), as_tensor(weights), as_tensor(bias)
    if (x.ndim, b.ndim) != (2, 1) or w.shape != (x.shape[1], len(b)):
        raise ValueError(
            f"weights of shape {w.shape} take a batch of shape (rows, {len(w)}) and a bias of shape "
            f"{w.shape[1:]}, but the batch has shape {x.shape} and the bias {b.shape}"
        )
    y = product(x.value, w.value)
    y += b.value
    return operation(
        "affine",
        y,
        (x, lambda g: product(g, w.value.T)),
        (w, lambda g: product(x.value.T, g)),
        (b, column_sums),
    )


def softmax(logits: Operand) -> Tensor:
    """Probabilities in proportion to ``exp(logits)``, along the last axis."""
    z = as_tensor(logits)
    p = np.exp(z.value - z.value.max(-1, keepdims=True))  # the shift cancels, and exp cannot overflow
    p /= p.sum(-1, keepdims=True)
    return operation("softmax", p, (z, lambda g: p * (g - (g * p).sum(-1, keepdims=True))))


def cross_entropy(logits: Operand, labels: ArrayLike) -> Tensor:
    """The mean of ``-log softmax(logits)[label]``, for rows of logits and their class indices.

    Taken together, the two steps have the gradient ``softmax - one_hot``, and need no clipping.
    """
    z, classes = as_tensor(logits), np.asarray(labels)
    if z.ndim == 0 or z.size == 0 or classes.shape != z.shape[:-1] or classes.dtype.kind not in "iu":
        raise ValueError(
            f"logits of shape {z.shape} need one whole-number label per row, "
            f"but the labels are {classes.dtype} of shape {classes.shape}"
        )
    rows = np.ascontiguousarray(z.value).reshape(classes.size, -1)
    slopes = np.empty_like(rows)
    loss = _cross_entropy(rows, classes.astype(np.intp).ravel(), slopes)
    return operation("cross-entropy", rows.dtype.type(loss), (z, lambda g: g * slopes.reshape(z.shape)))


@kernel
def _cross_entropy(logits: np.ndarray, labels: np.ndarray, slopes: np.ndarray) -> float:
    """Return the mean loss, and fill ``slopes`` with its gradient."""
    n_rows, n_classes = logits.shape
    loss = 0.0
    for i in range(n_rows):
        if not 0 <= labels[i] < n_classes:
            raise ValueError("each label must be a class index, from 0 to one less than the number of logits")
        largest, total = logits[i, 0], 0.0
        for k in range(n_classes):
            largest = max(largest, logits[i, k])
        for k in range(n_classes):
            slopes[i, k] = math.exp(logits[i, k] - largest)
            total += slopes[i, k]
        loss += math.log(total) + (largest - logits[i, labels[i]])
        for k in range(n_classes):
            slopes[i, k] = (slopes[i, k] / total - (k == labels[i])) / n_rows
    return loss / n_rows
