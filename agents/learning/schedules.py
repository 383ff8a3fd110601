"""Step sizes and exploration rates that depend on a count of visits, and on nothing else."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import numpy as np

from envs.compiled import inlined
from envs.markov.rows import frozen

# A power would cost more than the rest of a step, so kernels look a schedule up by the count's exponent and
# leading bits as a float. That is exact up to a count of 512; later counts are rounded down by under 0.4%.
DROPPED_BITS = 52 - 8
FIRST_SLOT = int(np.float64(1).view(np.int64)) >> DROPPED_BITS
LAST_SLOT = int(np.float64(2**63).view(np.int64)) >> DROPPED_BITS


@dataclass(frozen=True)
class Decay:
    """``start * (1 + (n - 1) / scale) ** -power`` on the n-th visit, but never below ``floor``.

    ``Decay(1)`` is 1/n, a running mean. A larger ``scale`` holds the value up for longer.
    """

    power: float
    start: float = 1.0
    scale: float = 1.0
    floor: float = 0.0

    def __post_init__(self) -> None:
        if not (self.power >= 0 and self.scale > 0 and 0 <= self.floor <= self.start <= 1):
            raise ValueError(f"{self} needs power >= 0, scale > 0 and 0 <= floor <= start <= 1")

    def __call__(self, visits: np.ndarray) -> np.ndarray:
        return np.maximum(self.start * (1 + (visits - 1) / self.scale) ** -self.power, self.floor)


Schedule = float | Decay


def checked_schedule(schedule: Schedule, name: str) -> Schedule:
    if isinstance(schedule, Decay):
        return schedule
    if not (isinstance(schedule, Real) and 0 <= float(schedule) <= 1):
        raise ValueError(f"{name} must be a number from 0 to 1 or a Decay, not {schedule!r}")
    return float(schedule)


@lru_cache(maxsize=64)
def tabulated(schedule: Schedule) -> np.ndarray:
    """The table that `look_up` reads. A constant needs one entry."""
    if not isinstance(schedule, Decay):
        return frozen(np.full(1, schedule))
    counts = (np.arange(FIRST_SLOT, LAST_SLOT + 1, dtype=np.int64) << DROPPED_BITS).view(np.float64)
    return frozen(schedule(counts))


@inlined
def look_up(table: np.ndarray, count: int) -> float:
    if table.size == 1:
        return table[0]
    return table[np.uint64((np.float64(max(count, 1)).view(np.int64) >> DROPPED_BITS) - FIRST_SLOT)]
