"""``exp`` and ``log1p`` as plain arithmetic, good to about 15 digits.

A loop that calls the C library's versions takes one number at a time. A loop that calls these vectorises.
"""

import math

import numpy as np

from core_ml.compiled import kernel

LOG_2 = math.log(2)
SMALLEST_EXPONENT = -700.0
EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
ATANH_SERIES = tuple(1 / power for power in range(31, 0, -2))


def _exp_negative(x: float) -> float:
    """``exp(x)`` for ``x <= 0``, as ``2ᵏ · exp(rest)`` with a rest small enough for a short Taylor series."""
    k = np.int32(max(x, SMALLEST_EXPONENT) * (1 / LOG_2) - 0.5)
    rest = x - k * LOG_2
    series = 0.0
    for coefficient in EXP_SERIES:
        series = series * rest + coefficient
    power_of_two = np.int64((k + 1023) << 52).view(np.float64)
    return 0.0 if x < SMALLEST_EXPONENT else float(series * power_of_two)


def _log_one_plus(x: float) -> float:
    """``log(1 + x)`` for ``0 <= x <= 1``, as the series of ``2 · atanh(x / (2 + x))``."""
    ratio = x / (2 + x)
    series = 0.0
    for coefficient in ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return 2 * ratio * series


exp_negative = kernel(_exp_negative, fastmath={"contract"}, forceinline=True)
log_one_plus = kernel(_log_one_plus, fastmath={"contract"}, forceinline=True)
