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


def race(*rivals: Callable[[], object], rounds: int = 5) -> list[float]:
    """The least time of each, after a call that warms up. They take turns, so a slow spell hits them all."""
    for work in rivals:
        work()
    timings = [[_timed(work) for work in rivals] for _ in range(rounds)]
    return [min(column) for column in zip(*timings, strict=True)]


def best_time(work: Callable[[], object], repeats: int = 5, budget: float = 2.0) -> float:
    """The least of up to ``repeats`` timings, after one call that warms caches and compiles.

    Repeating stops once ``budget`` seconds are spent.
    """
    work()
    timings: list[float] = []
    while len(timings) < repeats and sum(timings) < budget:
        timings.append(_timed(work))
    return min(timings)


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
