"""The numpy functions that take tensors, so that ``np.sum(np.exp(x))`` can be differentiated as written."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .autodiff import Axis, Operand, Tensor, as_tensor, operation


def where(condition: ArrayLike, if_true: Operand, if_false: Operand) -> Tensor:
    like = if_true if isinstance(if_true, Tensor) else as_tensor(if_false)
    a, b, condition = as_tensor(if_true, like), as_tensor(if_false, like), np.array(condition)
    return operation(
        "where",
        np.where(condition, a.value, b.value),
        (a, lambda g: np.where(condition, g, 0)),
        (b, lambda g: np.where(condition, 0, g)),
    )


def maximum(a: Tensor, b: Tensor) -> Tensor:
    share = (a > b) + 0.5 * (a == b)  # a tie splits the gradient
    return operation(
        "max", np.maximum(a.value, b.value), (a, lambda g: g * share), (b, lambda g: g * (1 - share))
    )


def clip(x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    raised: Any = x if low is None else np.maximum(x, low)  # type: ignore[arg-type]
    return raised if high is None else np.minimum(raised, high)  # type: ignore[arg-type]


def logaddexp(a: Tensor, b: Tensor) -> Tensor:
    y = np.logaddexp(a.value, b.value)
    return operation(
        "logaddexp", y, (a, lambda g: g * np.exp(a.value - y)), (b, lambda g: g * np.exp(b.value - y))
    )


def log1p(x: Tensor) -> Tensor:
    return operation("log1p", np.log1p(x.value), (x, lambda g: g / (1 + x.value)))


def norm(x: Tensor, ord: Any = None, axis: Axis = None) -> Tensor:
    """The Euclidean length. At the origin its slope is taken to be 0, as that of ``abs`` is."""
    if ord is not None and (ord != 2 or (x.ndim if axis is None else np.size(axis)) != 1):
        raise TypeError(f"only the Euclidean length can be differentiated, not the norm of order {ord}")
    y = np.sqrt(np.square(x.value).sum(axis, keepdims=True))
    return operation("norm", y.squeeze(axis), (x, lambda g: g.reshape(y.shape) * x.value / (y + (y == 0))))


def dot(left: Operand, right: Operand) -> Tensor:
    a, b = as_tensor(left), as_tensor(right)
    if b.ndim > 2:
        raise TypeError("np.dot of tensors takes numbers, vectors and matrices: use @ for stacks of matrices")
    return a @ b if a.ndim and b.ndim else a * b


def concatenate(operands: Iterable[Operand], axis: int = 0) -> Tensor:
    parts = [as_tensor(operand) for operand in operands]
    y = np.concatenate([part.value for part in parts], axis)
    ends = np.cumsum([part.shape[axis] for part in parts])

    def piece(part: Tensor, end: int) -> Callable[[np.ndarray], np.ndarray]:
        return lambda g: g.take(np.arange(end - part.shape[axis], end), axis)

    return operation("join", y, *((part, piece(part, end)) for part, end in zip(parts, ends, strict=True)))


def stack(operands: Iterable[Operand], axis: int = 0) -> Tensor:
    parts = [as_tensor(operand) for operand in operands]
    return concatenate([part.reshape(np.expand_dims(part.value, axis).shape) for part in parts], axis)


DIFFERENTIABLE: dict[Any, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.matmul: operator.matmul,
    np.negative: operator.neg,
    np.absolute: operator.abs,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.square: lambda x: x**2,
    np.sqrt: lambda x: x**0.5,
    np.exp: Tensor.exp,
    np.log: Tensor.log,
    np.log1p: log1p,
    np.logaddexp: logaddexp,
    np.sin: Tensor.sin,
    np.cos: Tensor.cos,
    np.tanh: Tensor.tanh,
    np.maximum: maximum,
    np.minimum: lambda a, b: -maximum(-a, -b),
    np.clip: clip,
    np.where: where,
    np.sum: Tensor.sum,
    np.mean: Tensor.mean,
    np.max: Tensor.max,
    np.min: Tensor.min,
    np.linalg.norm: norm,
    np.dot: dot,
    np.reshape: Tensor.reshape,
    np.transpose: Tensor.transpose,
    np.concatenate: concatenate,
    np.stack: stack,
}


def differentiable(function: Any) -> Callable[..., Any]:
    """What stands in for a numpy function when it is called on tensors."""
    if function not in DIFFERENTIABLE:
        known = ", ".join(sorted(each.__name__ for each in DIFFERENTIABLE))
        raise TypeError(f"{function.__name__} cannot be differentiated. These numpy functions can: {known}")
    return DIFFERENTIABLE[function]
