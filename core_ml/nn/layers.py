"""Layers: operations of the engine together with the weights they learn."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from .autodiff import Operand, Tensor, as_tensor
from .convolution import conv2d, max_pool
from .functions import affine, softmax
from .storage import read_arrays, write_arrays

Seed = int | np.random.Generator | None

# Training keeps four numbers for each weight, so a layer this large needs 4 GB.
MAX_WEIGHTS = 250_000_000


class Layer:
    """Called on a batch. A layer of your own defines ``forward`` and keeps its weights as attributes."""

    def __call__(self, x: Operand, training: bool = False) -> Tensor:
        return self.forward(as_tensor(x), training)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        raise NotImplementedError

    def parameters(self) -> list[Tensor]:
        """The tensors to learn: this layer's, and those of the layers it holds, each once."""
        return list(dict.fromkeys(_tensors_in(vars(self))))

    @property
    def n_parameters(self) -> int:
        return sum(parameter.size for parameter in self.parameters())

    def get_weights(self) -> list[np.ndarray]:
        """A copy of each parameter's value."""
        return [parameter.value.copy() for parameter in self.parameters()]

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        needed, given = [each.shape for each in self.parameters()], [np.shape(each) for each in weights]
        if given != needed:
            raise ValueError(f"this network's weights have shapes {needed}, not {given}")
        for parameter, value in zip(self.parameters(), weights, strict=True):
            parameter.value[...] = value
            parameter.n_edits += 1

    def save_weights(self, path: str | Path) -> None:
        write_arrays(path, {f"weights{i}": value for i, value in enumerate(self.get_weights())})

    def load_weights(self, path: str | Path) -> None:
        """Take the weights that a network of the same shape saved."""
        self.set_weights(list(read_arrays(path).values()))


class Dense(Layer):
    """Every output is a weighted sum of all the inputs, plus a bias."""

    def __init__(
        self, n_inputs: int, n_outputs: int, seed: Seed = None, dtype: DTypeLike = np.float32
    ) -> None:
        self.weights, self.bias = _initial_parameters((n_inputs, n_outputs), seed, dtype)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        return affine(x, self.weights, self.bias)


class Conv2D(Layer):
    """``n_outputs`` kernels of ``size`` x ``size`` pixels slide over images with ``n_inputs`` channels."""

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        size: int = 3,
        stride: int = 1,
        padding: int | str = 0,
        seed: Seed = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.weights, self.bias = _initial_parameters((size, size, n_inputs, n_outputs), seed, dtype)
        self.stride, self.padding = stride, padding

    def forward(self, x: Tensor, training: bool) -> Tensor:
        return conv2d(x, self.weights, self.bias, self.stride, self.padding)


class MaxPool2D(Layer):
    def __init__(self, size: int | tuple[int, int] = 2, stride: int | None = None) -> None:
        self.size, self.stride = size, stride

    def forward(self, x: Tensor, training: bool) -> Tensor:
        return max_pool(x, self.size, self.stride)


class Dropout(Layer):
    """In training, silences each unit with probability ``rate`` and scales up the rest to keep the mean."""

    def __init__(self, rate: float, seed: Seed = None) -> None:
        if not 0 <= rate < 1:
            raise ValueError(f"the dropout rate must be at least 0 and below 1, not {rate}")
        self.rate, self.rng = float(rate), np.random.default_rng(seed)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        if not training:
            return x
        kept = self.rng.random(x.shape, np.float32) >= self.rate
        return x * (kept.astype(x.value.dtype) / (1 - self.rate))


class Flatten(Layer):
    def forward(self, x: Tensor, training: bool) -> Tensor:
        return x.reshape(len(x), -1)


class ReLU(Layer):
    def forward(self, x: Tensor, training: bool) -> Tensor:
        return x.relu()


class Tanh(Layer):
    def forward(self, x: Tensor, training: bool) -> Tensor:
        return x.tanh()


class Sigmoid(Layer):
    def forward(self, x: Tensor, training: bool) -> Tensor:
        return x.sigmoid()


class Softmax(Layer):
    """Turns logits into probabilities. Leave it out in training: ``cross_entropy`` takes the logits."""

    def forward(self, x: Tensor, training: bool) -> Tensor:
        return softmax(x)


class Sequential(Layer):
    """Layers applied one after another."""

    def __init__(self, *layers: Layer) -> None:
        for position, layer in enumerate(layers):
            if not isinstance(layer, Layer):
                raise TypeError(f"argument {position} must be a layer, such as ReLU(), not {layer!r}")
        self.layers = layers

    def forward(self, x: Tensor, training: bool) -> Tensor:
        for layer in self.layers:
            x = layer.forward(x, training)
        return x

    def summary(self, *input_shape: int) -> str:
        """A table of each layer's parameter count, and of its output's shape if one input's is given."""
        x = as_tensor(np.zeros((1, *input_shape), np.float32))
        rows = [("Layer", "Output" if input_shape else "", "Parameters")]
        for layer in self.layers:
            x = layer(x) if input_shape else x
            rows.append((type(layer).__name__, " x ".join(map(str, x.shape[1:])), f"{layer.n_parameters:,}"))
        rows.append(("Total", "", f"{self.n_parameters:,}"))
        return "\n".join(f"{name:<12}{shape:<16}{count:>12}" for name, shape, count in rows)


def _tensors_in(holder: object) -> Iterator[Tensor]:
    if isinstance(holder, Tensor):
        yield holder
    elif isinstance(holder, Layer):
        yield from holder.parameters()
    elif isinstance(holder, list | tuple | dict):
        for part in holder.values() if isinstance(holder, dict) else holder:
            yield from _tensors_in(part)


def _initial_parameters(shape: tuple[int, ...], seed: Seed, dtype: DTypeLike) -> tuple[Tensor, Tensor]:
    """Weights on the scale that keeps signals and gradients steady across layers (Glorot and Bengio)."""
    if min(shape) < 1 or math.prod(shape) > MAX_WEIGHTS:
        raise ValueError(
            f"cannot make weights of shape {shape}: each size must be 1 or more, and their product "
            f"at most core_ml.nn.layers.MAX_WEIGHTS = {MAX_WEIGHTS:,}"
        )
    rng = np.random.default_rng(seed)
    *window, n_inputs, n_outputs = shape
    limit = math.sqrt(6 / (math.prod(window) * (n_inputs + n_outputs)))
    weights, bias = rng.uniform(-limit, limit, shape), rng.uniform(-limit, limit, n_outputs)
    return Tensor(weights.astype(dtype), "weights"), Tensor(bias.astype(dtype), "bias")
