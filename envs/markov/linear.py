"""The one linear solver, behind hitting times, stationary distributions and the value of a policy."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from envs.markov.elimination import band_of, eliminate_band, eliminate_dense
from envs.markov.factors import Factors
from envs.markov.graph import spreads_fast
from envs.markov.rates import Rates, StalledError

# Costs are counted in multiplications of the banded loop. Iterating takes about this many for each rate.
ITERATION_COST = 600
# What a method may spend in any case: less than it costs to set up a cleverer one.
SMALL_COST = 3e6
DENSE_SPEEDUP = 8
# Nested dissection does about this many times the work of its separators alone.
DISSECTION_OVERHEAD = 10
MAX_SPARSE_WORK = 1e11
SHORT_PATIENCE, LONG_PATIENCE = 100, 3_000
# Where every state leaks this much, iteration is quick however slowly the chain mixes.
QUICK_LEAK = 0.05
# Underflow drops chances below 1e-305 from each step, which cannot matter within this many steps.
LONGEST = 1e270


class Method(Protocol):
    def solve(self, b: np.ndarray, transposed: bool, guess: np.ndarray | None, tol: float) -> np.ndarray: ...

    def balance(self, classes: np.ndarray) -> np.ndarray: ...


class LinearSystem:
    """The equations ``x = b + discount * P x``, for any number of right-hand sides ``b``.

    ``matrix`` holds the chances ``P`` of going on, as CSR without repeated entries, and ``exits`` the chance
    of terminating from each state. The diagonal is taken to be whatever makes a row and its exit sum to 1.
    At discount 1, every state must be able to reach an exit.

    Elimination gets each entry right to nearly every digit if ``b`` has one sign. Iteration, used where
    elimination would fill in, gets within 1e-13 of the largest entry, or within ``tol``.
    """

    def __init__(self, matrix: Any, exits: np.ndarray, discount: float = 1.0) -> None:
        self._size = len(exits)
        self._rates, self._discount = Rates.of(matrix, exits, discount), discount
        self._plans = _plans(self._rates)
        self._reached: tuple[int, Method | None] = 0, None

    def solve(self, b: np.ndarray, guess: np.ndarray | None = None, tol: float = 0.0) -> np.ndarray:
        """``x = b + discount * P x``: what each start is worth, if a visit to a state pays ``b``."""
        b, guess = self._checked(b), None if guess is None else self._checked(guess)
        return self._attempt(lambda method: method.solve(b, False, guess, tol))

    def solve_transposed(self, b: np.ndarray) -> np.ndarray:
        """``y = b + discount * y P``: the visits to each state, if ``b`` is the start distribution."""
        b = self._checked(b)
        return self._attempt(lambda method: method.solve(b, True, None, 0.0))

    def balance(self, classes: np.ndarray) -> np.ndarray:
        """``y = y P``, summing to 1 in each class. ``classes`` numbers each state's; all are final."""
        weights = self._attempt(lambda method: method.balance(classes))
        if isinstance(factors := self._reached[1], Factors) and factors.may_have_underflowed():
            stopped = self._rates.stopped_at(heaviest(weights, classes))
            if not LinearSystem(stopped, stopped.leaks).solve(np.ones(self._size)).max() < LONGEST:
                weights = _wide_factors(self._rates).balance(classes)
        return weights / np.bincount(classes, weights)[classes]

    def _checked(self, vector: np.ndarray) -> np.ndarray:
        vector = np.ascontiguousarray(vector, dtype=float)
        if vector.shape != (self._size,):
            raise ValueError(f"expected one number for each of {self._size} states, not shape {vector.shape}")
        return vector

    def _attempt(self, job: Callable[[Method], np.ndarray]) -> np.ndarray:
        """Go down the plans, from the one that last worked."""
        first, method = self._reached
        for place in range(first, len(self._plans)):
            try:
                method = method or self._in_range(self._plans[place]())
                self._reached = place, method
                return job(method)
            except StalledError:
                method = None
        raise AssertionError("the last plan never stalls")

    def _in_range(self, method: Method) -> Method:
        """``method``, unless it shows that a leak can take so long that floats will not do."""
        if self._discount == 1 and isinstance(method, Factors) and self._rates.leaks.any():
            times = method.solve(np.ones(self._size), False, None, 0.0)
            return method if times.max() < LONGEST else _wide_factors(self._rates)
        return method


def heaviest(weights: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Marks one state of the greatest weight in each class."""
    greatest, chosen = np.zeros(classes.max() + 1), np.full(classes.max() + 1, -1)
    np.fmax.at(greatest, classes, weights)
    tied = np.flatnonzero(~(weights < greatest[classes]))
    chosen[classes[tied]] = tied
    return chosen[classes] == np.arange(classes.size)


def _wide_factors(rates: Rates) -> Method:
    from envs.markov.wide_range import WideFactors

    return WideFactors(rates)


def _plans(rates: Rates) -> list[Callable[[], Method]]:
    """The ways to solve, from the cheapest that the matrix allows to the last resort."""
    size = rates.leaks.size
    fair_cost = SMALL_COST + ITERATION_COST * (rates.data.size + size)
    dense_cost = SMALL_COST + size**3 / 3 / DENSE_SPEEDUP
    starts, middles, band_cost = band_of(rates)
    if band_cost + 20 * starts[-1] <= min(fair_cost, dense_cost):
        return [partial(eliminate_band, rates, starts, middles)]
    if dense_cost <= fair_cost:
        return [partial(eliminate_dense, rates)]

    from envs.markov.iteration import Iteration
    from envs.markov.renewal import Renewal

    long_cost = LONG_PATIENCE / SHORT_PATIENCE * fair_cost
    least_leak, first_cost = rates.leaks.min(), 0.0
    if least_leak < QUICK_LEAK and not spreads_fast(rates):
        # On a map, the steps of iteration grow as the square root of the time before a leak.
        first_cost = min(fair_cost / (least_leak**0.5 + 1e-9), long_cost)
    elif least_leak == 0 and rates.leaks.any():
        # Chances of reaching an exit can be tiny, and only elimination gets all their digits.
        first_cost = 4 * fair_cost

    def eliminating(above: float, cost: float) -> list[Callable[[], Method]]:
        cost = min(cost, dense_cost)
        return [partial(_sparse_elimination, rates, cost)] if cost > above else []

    plans = eliminating(0, first_cost)
    plans.append(partial(Iteration, rates, SHORT_PATIENCE))
    plans += eliminating(first_cost, long_cost)
    if dense_cost > long_cost:
        plans.append(partial(Iteration, rates, LONG_PATIENCE))
        if rates.leaks.any():
            plans.append(partial(Renewal, rates, LONG_PATIENCE))
        plans += eliminating(long_cost, MAX_SPARSE_WORK)
    return [*plans, partial(eliminate_dense, rates)]


def _sparse_elimination(rates: Rates, max_work: float) -> Method:
    from envs.markov.ordering import elimination_order
    from envs.markov.sparse_elimination import eliminate_sparse

    return eliminate_sparse(rates, *elimination_order(rates, max_work / DISSECTION_OVERHEAD), max_work)
