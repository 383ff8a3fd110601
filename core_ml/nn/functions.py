"""The dense layer's map, the softmax and its loss: each one node of the graph."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .autodiff import Operand, Tensor, as_tensor, operation


def affine(inputs: Operand, weights: Operand, bias: Operand) -> Tensor:
    """``inputs @ weights + bias``, for a batch of rows."""
    x, w, b = as_tensor(inputs), as_tensor(weights), as_tensor(bias)
    if x.ndim != 2 or w.shape != (x.shape[1], *b.shape):
        raise ValueError(
            f"weights of shape {w.shape} take a batch of shape (rows, {len(w)}) and a bias of shape "
            f"{w.shape[1:]}, but the batch has shape {x.shape} and the bias {b.shape}"
        )
    y = x.value @ w.value
    _add_to_rows(y, b.value)
    return operation(
        "affine",
        y,
        (x, lambda g: g @ w.value.T),
        (w, lambda g: x.value.T @ g),
        (b, lambda g: np.ones(len(g), g.dtype) @ g),  # the column sums, which BLAS does faster than sum
    )


def softmax(logits: Operand) -> Tensor:
    """Probabilities in proportion to ``exp(logits)``, along the last axis."""
    z = as_tensor(logits)
    p = np.exp(_log_softmax(z.value))
    return operation("softmax", p, (z, lambda g: p * (g - (g * p).sum(-1, keepdims=True))))


def cross_entropy(logits: Operand, labels: ArrayLike) -> Tensor:
    """The mean of ``-log softmax(logits)[label]``, for rows of logits and their class indices.

    Taken together, the two steps have the gradient ``softmax - one_hot``, and need no clipping.
    """
    z, classes = as_tensor(logits), np.asarray(labels)
    if z.ndim == 0 or classes.shape != z.shape[:-1] or classes.dtype.kind not in "iu":
        raise ValueError(
            f"logits of shape {z.shape} need one whole-number label per row, "
            f"but the labels are {classes.dtype} of shape {classes.shape}"
        )
    one_hot = classes[..., None] == np.arange(z.shape[-1])
    log_p = _log_softmax(z.value)
    log_likelihoods = log_p[one_hot]
    if log_likelihoods.size != classes.size:
        stray = classes[~one_hot.any(-1)][0]
        raise ValueError(f"label {stray} is no class index: the logits allow 0 to {z.shape[-1] - 1}")
    return operation(
        "cross-entropy",
        -log_likelihoods.sum() / classes.size,
        (z, lambda g: (np.exp(log_p) - one_hot) * (g / classes.size)),
    )


def _add_to_rows(table: np.ndarray, row: np.ndarray) -> None:
    """``table += row``. numpy pays for each row, so a convolution's many short ones are first joined."""
    if len(table) > 1000:
        n_joined = math.gcd(len(table), 64)
        table, row = table.reshape(-1, n_joined * len(row)), np.tile(row, n_joined)
    table += row


def _log_softmax(z: np.ndarray) -> np.ndarray:
    shifted = z - z.max(-1, keepdims=True)  # changes no probability, and keeps exp from overflowing
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
