"""The gradient of one mini-batch, on as many cores as it pays to use."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from .autodiff import Tensor, operation
from .layers import Layer

# Under this many multiplications a pass, BLAS's threads spend longer handing data over than working.
SMALL_WORK = 20_000_000

Backpropagate = Callable[[np.ndarray, np.ndarray], float]


@contextmanager
def backpropagation(
    network: Layer, twins: list[Layer], loss: Callable[[Tensor, np.ndarray], Tensor], batch_size: int
) -> Iterator[Backpropagate]:
    """Give a function of a batch that returns its mean loss and leaves the gradient on ``network``.

    ``twins`` are networks of the same shape. They are made to share its weights, and each takes a part
    of every batch on a thread of its own.
    """
    groups = list(zip(*(each.parameters() for each in (network, *twins)), strict=True))
    for parameter, *copies in groups:
        for copy in copies:
            copy.value = parameter.value

    def whole(X: np.ndarray, y: np.ndarray, layers: Layer = network, share: float = 1.0) -> float:
        mean_loss = loss(layers(operation("", X), training=True), y)  # a constant that needs no copy
        mean_loss.backward(share)
        return share * mean_loss.item()

    def in_parts(X: np.ndarray, y: np.ndarray) -> float:
        n_parts = 1 + len(twins)
        if len(X) < n_parts:
            return whole(X, y)
        first, *rest = (
            partial(whole, X[k::n_parts], y[k::n_parts], layers, len(y[k::n_parts]) / len(y))
            for k, layers in enumerate([network, *twins])
        )
        others = [pool.submit(copy_context().run, part) for part in rest]  # with numpy's error state
        total = first() + sum(other.result() for other in others)
        for parameter, *copies in groups:
            parameter.grad = sum((copy.grad for copy in copies), parameter.grad)
        return total

    blas_threads = 1 if twins or batch_size * network.n_parameters < SMALL_WORK else None
    with threadpool_limits(blas_threads, "blas"), ThreadPoolExecutor(max(len(twins), 1)) as pool:
        yield in_parts if twins else whole
