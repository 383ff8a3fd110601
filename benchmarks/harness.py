"""What every suite shares: the stopwatch and a row of the table."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Our time and a peer's for the same work, in seconds. ``target`` is the least ratio we aim for."""

    what: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    target: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours


def best_time(work: Callable[[], object], repeats: int = 5, budget: float = 2.0) -> float:
    """The least of up to ``repeats`` timings, after one call that warms caches and compiles.

    Repeating stops once ``budget`` seconds are spent.
    """
    work()
    timings: list[float] = []
    while len(timings) < repeats and sum(timings) < budget:
        started = time.perf_counter()
        work()
        timings.append(time.perf_counter() - started)
    return min(timings)
