"""Keep numpy's dense products from waiting on a busy core, and from holding up Ctrl-C."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

# Multiplications in one call of BLAS.
CHUNK = 10_000_000_000

_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[Any]:
    """For many brief products: with another program on one core, threads make each ten times slower."""
    return _controller().limit(limits=1, user_api="blas")


def dense_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left @ right``, some rows at a time."""
    product, stride = np.empty((len(left), right.shape[1])), 1 + CHUNK // right.size
    for first in range(0, len(left), stride):
        np.matmul(left[first : first + stride], right, out=product[first : first + stride])
    return product
