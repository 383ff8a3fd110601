"""``exp`` and ``log1p`` as plain arithmetic, good to about 14 digits.

A loop that calls the C library's versions takes one number at a time. A loop that calls these vectorises.
"""

import math

import numpy as np

from core_ml.compiled import inner_kernel

LOG_2 = math.log(2)
SMALLEST_EXPONENT = -700.0
EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12))
ATANH_SERIES = tuple(1 / power for power in range(1, 32, 2))


@inner_kernel
def _cubic(c: tuple[float, ...], x: float) -> float:
    """Four terms of a series. Summed in fours, the terms need not wait for each other."""
    return c[0] + x * c[1] + x * x * (c[2] + x * c[3])


@inner_kernel
def exp_negative(x: float) -> float:
    """``exp(x)`` for ``x <= 0``, as ``2ᵏ · exp(r)`` with ``r`` small enough for a short Taylor series."""
    k = np.int32(max(x, SMALLEST_EXPONENT) * (1 / LOG_2) - 0.5)
    r, c = x - k * LOG_2, EXP_SERIES
    series = _cubic(c[:4], r) + r**4 * (_cubic(c[4:8], r) + r**4 * _cubic(c[8:], r))
    power_of_two = np.int64((k + 1023) << 52).view(np.float64)
    return 0.0 if x < SMALLEST_EXPONENT else series * power_of_two


@inner_kernel
def log_one_plus(x: float) -> float:
    """``log(1 + x)`` for ``0 <= x <= 1``, as the series of ``2 · atanh(x / (2 + x))``."""
    ratio = x / (2 + x)
    r, c = ratio * ratio, ATANH_SERIES
    early = _cubic(c[:4], r) + r**4 * _cubic(c[4:8], r)
    late = _cubic(c[8:12], r) + r**4 * _cubic(c[12:], r)
    return 2 * ratio * (early + r**8 * late)
