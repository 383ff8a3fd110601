"""Reverse-mode automatic differentiation over numpy arrays.

Every operation returns a ``Tensor`` that remembers its inputs and, for each, a rule that turns the
gradient ``g`` of the result into that input's share. ``backward`` applies the rules from the output
down: that is the chain rule, and all there is to backpropagation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Rule = Callable[[np.ndarray], np.ndarray]
Axis = int | tuple[int, ...] | None


class Tensor:
    """An array to differentiate by, or one computed from such arrays.

    Plain numbers and arrays in an expression are constants. float32 stays float32; all else is float64.

    >>> x, y = Tensor(2, "x"), Tensor(-2, "y")
    >>> ((3 * x + x * y) ** 3).backward()
    >>> print(x.grad, y.grad)
    12.0 24.0
    """

    grad: Any = None  # an array shaped like ``value``, once ``backward`` has run
    name = ""
    symbol = ""  # of the operation that gave this value
    inputs: tuple[tuple[Tensor, Rule], ...] = ()
    depth = 0  # the longest chain of operations below
    is_constant = False
    n_edits = 0  # how often ``value`` has been set anew
    edits_seen = 0  # the same, over the inputs, when this tensor was computed

    def __init__(self, value: ArrayLike, name: str = "") -> None:
        self._value = _floats(value).copy()
        self.name = name

    @property
    def value(self) -> np.ndarray:
        return self._value

    @value.setter
    def value(self, value: ArrayLike) -> None:
        self._value = _floats(value)
        self.n_edits += 1

    def graph(self) -> list[Tensor]:
        """This tensor and all it was computed from, each before its inputs."""
        nodes, seen = [self], {self}
        for node in nodes:  # the list grows as it is read: recursion would overflow on a deep graph
            for source, _ in node.inputs:
                if source not in seen:
                    seen.add(source)
                    nodes.append(source)
        return sorted(nodes, key=attrgetter("depth"), reverse=True)

    def backward(self, upstream: ArrayLike | None = None) -> None:
        """Set ``grad``, on every tensor this one came from, to the derivative of this one by it.

        Earlier gradients are replaced. An output of several numbers needs ``upstream``, its own gradient.
        """
        if upstream is None and self.value.size != 1:
            raise ValueError(f"backward() needs one number, not shape {self.shape}: sum it, or pass upstream")
        seed = np.ones_like(self.value) if upstream is None else np.array(upstream, self.value.dtype)
        if seed.size != self.value.size or (seed.ndim == self.ndim and seed.shape != self.shape):
            raise ValueError(f"upstream has shape {seed.shape}, but the output has shape {self.shape}")
        nodes = self.graph()
        for node in nodes:
            node.grad = None
        self.grad = seed.reshape(self.shape)
        for node in nodes:
            n_edits = 0
            for source, rule in node.inputs:
                n_edits += source.n_edits
                if not source.is_constant:
                    share = _undo_broadcast(rule(node.grad), source.value)
                    if not source.inputs and np.may_share_memory(share, node.grad):
                        share = share.copy()  # scaling one variable's gradient must not scale another's
                    source.grad = share if source.grad is None else source.grad + share
            if n_edits != node.edits_seen:
                raise RuntimeError("a tensor has changed since this output was computed: compute it again")

    # Arithmetic

    def __add__(self, other: Operand) -> Tensor:
        a, b = self, as_tensor(other, like=self)
        return operation("+", a.value + b.value, (a, lambda g: g), (b, lambda g: g))

    def __sub__(self, other: Operand) -> Tensor:
        a, b = self, as_tensor(other, like=self)
        return operation("−", a.value - b.value, (a, lambda g: g), (b, lambda g: -g))

    def __mul__(self, other: Operand) -> Tensor:
        a, b = self, as_tensor(other, like=self)
        return operation("×", a.value * b.value, (a, lambda g: g * b.value), (b, lambda g: g * a.value))

    def __truediv__(self, other: Operand) -> Tensor:
        a, b = self, as_tensor(other, like=self)
        y = a.value / b.value
        return operation("÷", y, (a, lambda g: g / b.value), (b, lambda g: -g * y / b.value))

    def __pow__(self, other: Operand) -> Tensor:
        exponent = as_tensor(other, like=self)
        x, p = self.value, exponent.value
        y = x**p
        # The comparisons keep 0 × ∞ out of the slopes of x⁰ and 0ᵖ, which are flat.
        return operation(
            "^",
            y,
            (self, lambda g: g * p * x ** (p - (p != 0))),
            (exponent, lambda g: g * y * np.log(x + (x == 0))),
        )

    def __matmul__(self, other: Operand) -> Tensor:
        a, b = self, as_tensor(other, like=self)
        y = a.value @ b.value
        # A vector acts as a row on the left and as a column on the right.
        left = a.value[None] if a.ndim == 1 else a.value
        right = b.value[:, None] if b.ndim == 1 else b.value
        shape = (*y.shape[: y.ndim - (a.ndim > 1) - (b.ndim > 1)], left.shape[-2], right.shape[-1])
        return operation(
            "@",
            y,
            (a, lambda g: _undo_broadcast(g.reshape(shape) @ right.mT, left).reshape(a.shape)),
            (b, lambda g: _undo_broadcast(left.mT @ g.reshape(shape), right).reshape(b.shape)),
        )

    def __neg__(self) -> Tensor:
        return operation("−", -self.value, (self, lambda g: -g))

    def __abs__(self) -> Tensor:
        return operation("abs", np.abs(self.value), (self, lambda g: g * np.sign(self.value)))

    def __radd__(self, other: ArrayLike) -> Tensor:
        return as_tensor(other, like=self) + self

    def __rsub__(self, other: ArrayLike) -> Tensor:
        return as_tensor(other, like=self) - self

    def __rmul__(self, other: ArrayLike) -> Tensor:
        return as_tensor(other, like=self) * self

    def __rtruediv__(self, other: ArrayLike) -> Tensor:
        return as_tensor(other, like=self) / self

    def __rpow__(self, other: ArrayLike) -> Tensor:
        return as_tensor(other, like=self) ** self

    def __rmatmul__(self, other: ArrayLike) -> Tensor:
        return as_tensor(other, like=self) @ self

    # ``total += term`` makes a new tensor, as it does for Python's numbers.

    def __iadd__(self, other: Operand) -> Tensor:
        return self._unless_a_step(other) + other

    def __isub__(self, other: Operand) -> Tensor:
        return self._unless_a_step(other) - other

    def _unless_a_step(self, other: Operand) -> Tensor:
        if self.grad is not None and not self.inputs and not isinstance(other, Tensor):
            raise TypeError("w -= step would make a new tensor and leave w as it is: write w.value -= step")
        return self

    # Functions of each element

    def exp(self) -> Tensor:
        y = np.exp(self.value)
        return operation("exp", y, (self, lambda g: g * y))

    def log(self) -> Tensor:
        return operation("log", np.log(self.value), (self, lambda g: g / self.value))

    def sin(self) -> Tensor:
        return operation("sin", np.sin(self.value), (self, lambda g: g * np.cos(self.value)))

    def cos(self) -> Tensor:
        return operation("cos", np.cos(self.value), (self, lambda g: -g * np.sin(self.value)))

    def tanh(self) -> Tensor:
        y = np.tanh(self.value)
        return operation("tanh", y, (self, lambda g: g * (1 - y * y)))

    def sigmoid(self) -> Tensor:
        small = np.exp(-np.abs(self.value))  # e⁻ˣ itself overflows far below zero
        y = np.where(self.value >= 0, 1, small) / (1 + small)
        return operation("σ", y, (self, lambda g: g * small / (1 + small) ** 2))

    def relu(self) -> Tensor:
        return operation("relu", np.maximum(self.value, 0), (self, lambda g: g * (self.value > 0)))

    # Reductions

    def sum(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        y = self.value.sum(axis, keepdims=True)
        return operation(
            "sum",
            y if keepdims else y.squeeze(axis),
            (self, lambda g: np.broadcast_to(g.reshape(y.shape), self.shape).copy()),
        )

    def mean(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        total = self.sum(axis, keepdims)
        return total / (self.value.size // total.value.size)

    def max(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        """The largest element. Elements that tie for it share its gradient equally."""
        y = self.value.max(axis, keepdims=True)
        wins = self.value == y
        return operation(
            "max",
            y if keepdims else y.squeeze(axis),
            (self, lambda g: g.reshape(y.shape) * wins / wins.sum(axis, keepdims=True)),
        )

    def min(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return -(-self).max(axis, keepdims)

    # Rearranging

    def reshape(self, *shape: Any) -> Tensor:
        return operation("reshape", self.value.reshape(*shape), (self, lambda g: g.reshape(self.shape)))

    def transpose(self, axes: tuple[int, ...] | None = None) -> Tensor:
        back = None if axes is None else np.argsort(np.mod(axes, self.ndim))
        return operation("T", self.value.transpose(axes), (self, lambda g: g.transpose(back)))

    def __getitem__(self, index: Any) -> Tensor:
        index = deepcopy(index)  # the caller may reuse an array of indices

        def scatter(g: np.ndarray) -> np.ndarray:
            gradient = np.zeros_like(self.value)
            np.add.at(gradient, index, g)  # an element picked twice gets both shares
            return gradient

        return operation(
            f"[{index}]" if isinstance(index, int) else "[ ]", self.value[index], (self, scatter)
        )

    # Passing for an array

    T = property(transpose)
    shape = property(attrgetter("value.shape"))
    ndim = property(attrgetter("value.ndim"))
    size = property(attrgetter("value.size"))

    def item(self) -> float:
        return self.value.item()

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __lt__(self, other: Operand) -> np.ndarray:
        return self.value < as_tensor(other, like=self).value

    def __le__(self, other: Operand) -> np.ndarray:
        return self.value <= as_tensor(other, like=self).value

    def __gt__(self, other: Operand) -> np.ndarray:
        return self.value > as_tensor(other, like=self).value

    def __ge__(self, other: Operand) -> np.ndarray:
        return self.value >= as_tensor(other, like=self).value

    def __eq__(self, other: object) -> Any:
        return self.value == (other.value if isinstance(other, Tensor) else other)

    def __ne__(self, other: object) -> Any:
        return np.logical_not(self == other)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"Tensor({self.value}" + (f", {self.name!r})" if self.name else ")")

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else repr(self)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError(
            "turning a Tensor into a plain number or array would lose its gradient: use numpy's functions "
            "rather than math's or scipy's, np.stack to join tensors, or .value for the numbers alone"
        )

    __float__ = __array__

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        from .numpy_calls import differentiable  # which is built on this module

        return differentiable(function)(*args, **kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if "out" in kwargs:
            raise TypeError("a plain array cannot hold a gradient: write a = a + tensor, not a += tensor")
        if method != "__call__" or kwargs:
            return NotImplemented
        return self.__array_function__(ufunc, (), [as_tensor(arg, like=self) for arg in args], {})


Operand = Tensor | ArrayLike


def operation(symbol: str, value: ArrayLike, *inputs: tuple[Tensor, Rule]) -> Tensor:
    """A node of the graph: its ``value``, and each input with the rule for its share of the gradient."""
    node = Tensor.__new__(Tensor)
    depth, is_constant, n_edits = 0, True, 0
    for source, _ in inputs:
        depth = depth if depth > source.depth else source.depth + 1
        is_constant &= source.is_constant
        n_edits += source.n_edits
    node._value, node.symbol, node.inputs = np.asarray(value), symbol, inputs
    node.depth, node.is_constant, node.edits_seen = depth, is_constant, n_edits
    return node


def as_tensor(operand: Operand, like: Tensor | None = None) -> Tensor:
    """A tensor as it is, and anything else as a constant.

    Python's numbers, whole numbers and masks take the precision of ``like``.
    """
    if isinstance(operand, Tensor):
        return operand
    array = np.asarray(operand)
    if like is not None and (type(operand) in (int, float) or array.dtype.kind in "biu"):
        return operation("", array.astype(like.value.dtype))
    # A copy, since the caller may refill the array before ``backward`` reads it.
    return operation("", _floats(array.copy("K") if array.flags.writeable else array))


def value_and_gradient(function: Callable[..., Any]) -> Callable[..., tuple[float, np.ndarray]]:
    """Turn ``function(x, *args)``, which gives one number, into one that gives its gradient by ``x`` too."""

    def both(x: ArrayLike, *args: Any) -> tuple[float, np.ndarray]:
        variable = Tensor(x)
        output = as_tensor(function(variable, *args))
        if output.size != 1:
            raise ValueError(f"the function must return one number, not an array of shape {output.shape}")
        output.backward()
        gradient = np.zeros_like(variable.value) if variable.grad is None else np.asarray(variable.grad)
        return output.item(), gradient

    return both


def _floats(value: ArrayLike) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a Tensor holds real numbers, not {array.dtype} values")
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def _undo_broadcast(gradient: np.ndarray, value: np.ndarray) -> np.ndarray:
    """A value that broadcasting used many times gets the sum of the gradients of its copies."""
    if gradient.shape != value.shape:
        added = gradient.ndim - value.ndim
        stretched = (added + axis for axis, length in enumerate(value.shape) if length == 1)
        gradient = gradient.sum((*range(added), *stretched)).reshape(value.shape)
    return np.asarray(gradient, value.dtype)
