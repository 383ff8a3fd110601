"""Optimisers: after ``loss.backward()``, ``step()`` moves each parameter against its gradient."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from ..compiled import kernel, simd_kernel
from .autodiff import Tensor

Update = tuple[Callable[..., None], tuple[float, ...]]


class Optimizer:
    """What the optimisers share. ``weight_decay`` λ adds λ/2 ‖w‖² to the loss for each matrix or kernel.

    Vectors and single numbers count as biases, and are not penalised.
    """

    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float, n_averages: int
    ) -> None:
        if not (0 < learning_rate < math.inf and 0 <= weight_decay < math.inf):
            raise ValueError(
                "learning_rate must be above 0 and weight_decay at least 0, "
                f"not {learning_rate} and {weight_decay}"
            )
        self.learning_rate, self.weight_decay = float(learning_rate), float(weight_decay)
        parameters = [parameters] if isinstance(parameters, Tensor) else parameters  # not its elements
        self.averages = {each: np.zeros((n_averages, each.size), each.value.dtype) for each in parameters}
        self.n_steps = 0

    def step(self) -> None:
        """Update the parameters that have a gradient, and use that gradient up."""
        ready = [parameter for parameter in self.averages if parameter.grad is not None]
        if not ready:
            raise RuntimeError("no parameter has a gradient: call loss.backward() before each step()")
        self.n_steps += 1
        update, settings = self._update()
        for parameter in ready:
            averages = self.averages[parameter]
            value = parameter.value = np.asarray(parameter.value, averages.dtype, order="C")
            gradient = np.asarray(parameter.grad, averages.dtype)
            if gradient.shape != value.shape or value.size != averages.shape[1]:
                raise ValueError(
                    f"a parameter of {averages.shape[1]} numbers now has shape {value.shape} "
                    f"and a gradient of shape {gradient.shape}"
                )
            update(value.ravel(), gradient.ravel(), averages, self.weight_decay * (value.ndim > 1), *settings)
            parameter.grad = None

    def penalty(self) -> float:
        """What weight decay adds to the loss."""
        squares = (np.vdot(each.value, each.value) for each in self.averages if each.ndim > 1)
        return self.weight_decay / 2 * float(sum(squares))

    def _update(self) -> Update:
        """The kernel that updates one parameter, and its settings for this step."""
        raise NotImplementedError


class SGD(Optimizer):
    """``velocity = momentum · velocity + gradient``, then ``value -= learning_rate · velocity``."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float = 0.01,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, learning_rate, weight_decay, n_averages=1)
        self.momentum = _fraction("momentum", momentum)

    def _update(self) -> Update:
        return _sgd_step, (self.learning_rate, self.momentum)


class Adam(Optimizer):
    """Steps by the running mean of the gradient over the root of its running mean square (Kingma and Ba)."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, learning_rate, weight_decay, n_averages=2)
        self.beta_1, self.beta_2 = _fraction("beta_1", beta_1), _fraction("beta_2", beta_2)
        if not epsilon > 0:
            raise ValueError(f"epsilon must be above 0, not {epsilon}")
        self.epsilon = epsilon

    def _update(self) -> Update:
        # Both averages start at zero; dividing each by 1 - βᵗ removes that bias.
        correction = math.sqrt(1 - self.beta_2**self.n_steps)
        rate = self.learning_rate * correction / (1 - self.beta_1**self.n_steps)
        return _adam_step, (rate, self.beta_1, self.beta_2, self.epsilon * correction)


def _fraction(name: str, value: float) -> float:
    if not 0 <= value < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, not {value}")
    return float(value)


@kernel
def _flushed(number: float, negligible: float) -> float:
    """An idle unit's averages decay for ever, and arithmetic that underflows is many times slower."""
    return number - number if abs(number) < negligible else number


@simd_kernel
def _sgd_step(
    value: np.ndarray, gradient: np.ndarray, averages: np.ndarray, decay: float, rate: float, momentum: float
) -> None:
    real = value.dtype.type  # float32 weights get float32 arithmetic
    velocity, small = averages[0], np.sqrt(np.finfo(value.dtype).tiny)
    for i in range(len(value)):
        velocity[i] = _flushed(real(momentum) * velocity[i] + gradient[i] + real(decay) * value[i], small)
        value[i] -= real(rate) * velocity[i]


@simd_kernel
def _adam_step(
    value: np.ndarray,
    gradient: np.ndarray,
    averages: np.ndarray,
    decay: float,
    rate: float,
    beta_1: float,
    beta_2: float,
    epsilon: float,
) -> None:
    real = value.dtype.type
    mean, square = averages[0], averages[1]
    small = real(1000) * np.sqrt(np.finfo(value.dtype).tiny)  # still safe to square
    for i in range(len(value)):
        g = _flushed(gradient[i] + real(decay) * value[i], small)
        m = _flushed(real(beta_1) * mean[i] + real(1 - beta_1) * g, small)
        v = _flushed(real(beta_2) * square[i] + real(1 - beta_2) * g * g, real(1e-5) * small * small)
        mean[i], square[i] = m, v
        value[i] -= real(rate) * m / (np.sqrt(v) + real(epsilon))
