"""What eliminating the states leaves behind, and how it solves equations."""

import math
from typing import NamedTuple

import numpy as np

from envs.compiled import inlined, kernel

# Below this, floats lose digits and processors slow down a hundredfold, so it counts as zero.
TINY = 1e-305


class Factors(NamedTuple):
    """Row ``i`` is entries ``starts[i]:starts[i + 1]``, and describes the chain watched only from ``i`` on.

    Entry ``middles[i]`` is the pivot: the total rate at which ``i`` leaks or moves to a later state. The
    entries after it are the chances of those moves, and the entries before it are the rates into each earlier
    state at the time that it was eliminated. ``order`` lists the states by row, unless that is ``0, 1, ...``.

    Rows ``blocks[k]:blocks[k + 1]`` were eliminated alone: a move to an earlier block counts as a leak.
    """

    starts: np.ndarray
    middles: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    blocks: np.ndarray
    order: np.ndarray | None = None

    def solve(self, b: np.ndarray, transposed: bool, guess: np.ndarray | None, tol: float) -> np.ndarray:
        """Elimination needs no ``guess``, and is as accurate as it can be whatever ``tol``."""
        x = b.copy() if self.order is None else b[self.order]
        (_substitute_transposed if transposed else _substitute)(*self[:5], x)
        return self._by_state(x)

    def balance(self, classes: np.ndarray) -> np.ndarray:
        """Stationary weights for a chain without leaks, each class on a scale of its own."""
        classes = classes if self.order is None else classes[self.order]
        fractions, exponents = np.zeros(classes.size), np.full(classes.size, -(1 << 60))
        _balance(*self[:4], fractions, exponents)
        return self._by_state(unscaled(fractions, exponents, classes))

    def may_have_underflowed(self) -> bool:
        """Elimination multiplies these values two at a time."""
        return bool(((self.values > 0) & (self.values < TINY**0.5)).any())

    def _by_state(self, by_row: np.ndarray) -> np.ndarray:
        if self.order is None:
            return by_row
        by_state = np.empty_like(by_row)
        by_state[self.order] = by_row
        return by_state


def unscaled(fractions: np.ndarray, exponents: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """``fractions * 2**exponents``, on a scale where the largest of each class is near 1."""
    highest = np.full(classes.max() + 1, exponents.min())
    np.maximum.at(highest, classes, exponents)
    return np.ldexp(fractions, np.maximum(exponents - highest[classes], -2000).astype(np.int32))


@inlined
def flushed(value: float) -> float:
    return 0.0 if abs(value) < TINY else value


@kernel
def _substitute(
    starts: np.ndarray,
    middles: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    blocks: np.ndarray,
    x: np.ndarray,
) -> None:
    """Turn the right-hand side ``x`` into the solution."""
    for block in range(blocks.size - 1):
        for row in range(blocks[block], blocks[block + 1]):
            total = x[row]
            for entry in range(np.uint64(starts[row]), np.uint64(middles[row])):
                if values[entry] != 0:  # a zero inside the band must not meet an overflow
                    total += values[entry] * x[np.uint64(columns[entry])]
            x[row] = flushed(total / values[np.uint64(middles[row])])
        for row in range(blocks[block + 1] - 1, blocks[block] - 1, -1):
            total = x[row]
            for entry in range(np.uint64(middles[row] + 1), np.uint64(starts[row + 1])):
                if values[entry] != 0:
                    total += values[entry] * x[np.uint64(columns[entry])]
            x[row] = flushed(total)


@kernel
def _substitute_transposed(
    starts: np.ndarray,
    middles: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    blocks: np.ndarray,
    x: np.ndarray,
) -> None:
    for block in range(blocks.size - 2, -1, -1):
        for row in range(blocks[block], blocks[block + 1]):
            mass = x[row] = flushed(x[row])
            for entry in range(np.uint64(middles[row] + 1), np.uint64(starts[row + 1])):
                if values[entry] != 0:
                    x[np.uint64(columns[entry])] += mass * values[entry]
        for row in range(blocks[block + 1] - 1, blocks[block] - 1, -1):
            mass = x[row] = flushed(x[row] / values[np.uint64(middles[row])])
            for entry in range(np.uint64(starts[row]), np.uint64(middles[row])):
                if values[entry] != 0:
                    x[np.uint64(columns[entry])] += mass * values[entry]


@kernel
def _balance(
    starts: np.ndarray,
    middles: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    fractions: np.ndarray,
    exponents: np.ndarray,
) -> None:
    """From the last state back: weight = inflow from later states / pivot.

    Weights are ``fraction * 2**exponent``, since along a long queue they span far more than a float can.
    """
    for row in range(middles.size - 1, -1, -1):
        pivot = values[middles[row]]
        if pivot == 0 and fractions[row] == 0:
            fractions[row], exponents[row] = 1.0, 0
        else:
            inflow, raised = math.frexp(fractions[row])
            outflow, lowered = math.frexp(max(pivot, TINY))
            fractions[row] = inflow / outflow
            exponents[row] += raised - lowered
        for entry in range(starts[row], middles[row]):
            flow, earlier = fractions[row] * values[entry], columns[entry]
            gap = exponents[row] - exponents[earlier]
            if flow != 0 and gap > 0:
                fractions[earlier] = math.ldexp(fractions[earlier], max(-gap, -2000)) + flow
                exponents[earlier] = exponents[row]
            elif flow != 0:
                fractions[earlier] += math.ldexp(flow, max(gap, -2000))
