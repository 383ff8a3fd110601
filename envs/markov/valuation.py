"""What a chain with rewards and termination is worth, under each criterion."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import Any

import numpy as np

from envs.compiled import kernel
from envs.markov import graph
from envs.markov.labels import Labels
from envs.markov.linear import LinearSystem, heaviest
from envs.markov.propagation import chunks
from envs.markov.rates import as_csr, rows_of, without_rows

# A gain this small beside the rewards that it averages is rounding error.
GAIN_NOISE = 1e-13


class UndefinedTotalError(ValueError):
    """At discount 1, the total reward from ``states`` (indices) is neither a number nor an infinity."""

    def __init__(self, states: np.ndarray, labels: Labels | None = None) -> None:
        self.states, self.labels = states, labels
        names = Labels(int(state) if labels is None else labels[state] for state in states)
        super().__init__(
            f"the total reward has no meaning from states {names!r}: gains and losses both go on for ever; "
            "use a discount below 1, a horizon or the long-run average"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.states, self.labels)


class RewardProcess:
    """A chain that pays ``rewards[s]`` on leaving ``s``, and then terminates with chance ``exits[s]``.

    ``matrix`` holds the positive chances of going on instead, as CSR or `Rows` without repeated entries.
    ``labels`` name the states in errors.
    """

    def __init__(
        self, matrix: Any, exits: np.ndarray, rewards: np.ndarray, labels: Labels | None = None
    ) -> None:
        self.matrix, self.exits, self.rewards, self.labels = matrix, exits, rewards, labels

    def paying(self, rewards: np.ndarray) -> RewardProcess:
        """The same chain with other rewards. What is known of its structure carries over."""
        other = copy.copy(self)
        other.rewards = rewards
        return other

    def stopped_at(self, targets: np.ndarray) -> RewardProcess:
        """The same chain, but terminating on the step that leaves any state that ``targets`` marks."""
        rows = without_rows(self.matrix, targets)
        return RewardProcess(as_csr(rows), np.maximum(self.exits, targets), self.rewards, self.labels)

    def values(self, discount: float, guess: np.ndarray | None = None, tol: float = 0.0) -> np.ndarray:
        """``v = rewards + discount * P v``. At discount 1 a value may be infinite, or undefined."""
        if discount < 1:
            return LinearSystem(self.matrix, self.exits, discount).solve(self.rewards, guess, tol)
        totals = self.totals()
        if np.isnan(totals).any():
            raise UndefinedTotalError(np.flatnonzero(np.isnan(totals)), self.labels)
        return totals

    def totals(self) -> np.ndarray:
        """The expected sum of all rewards, or NaN where that has no meaning.

        A final class that pays anything is worth +inf or -inf, by the sign of its gain; with no gain its sum
        swings for ever. Every state that can lead to it inherits that.
        """
        totals = self.until_final(self.rewards)
        if not self.rewards[self.final].any():
            return totals
        rising = self._class_sums(self.rewards > 0) > 0
        falling = self._class_sums(self.rewards < 0) > 0
        if (mixed := rising & falling).any():
            gains = self._class_means(self.rewards)
            noise = GAIN_NOISE * self._class_means(np.abs(self.rewards))
            rising &= ~mixed | (gains >= -noise)
            falling &= ~mixed | (gains <= noise)
        rising, falling = graph.leading_to(self.matrix, rising), graph.leading_to(self.matrix, falling)
        return np.select([rising & falling, rising, falling], [np.nan, np.inf, -np.inf], totals)

    def horizon_values(self, discount: float, horizon: int, last: np.ndarray | None = None) -> np.ndarray:
        """The expected discounted sum of ``horizon`` rewards, and then of the values ``last``."""
        values = np.zeros(len(self.exits)) if last is None else np.array(last, dtype=float)
        rows, rewards = rows_of(self.matrix), np.array(self.rewards, dtype=float)
        for steps in chunks(horizon, rows.data.size + values.size):
            if _look_back(*rows, rewards, float(discount), values, steps):
                break
        return values

    def gains(self) -> np.ndarray:
        """The long-run reward per step from each state. After termination every step pays 0."""
        return self.on_settling(self._class_means(self.rewards))

    def gain_and_bias(self) -> tuple[np.ndarray, np.ndarray]:
        """``g = P g`` and ``g + h = rewards + P h``, where the bias ``h`` averages 0 in each final class."""
        gains = self.gains()
        # The excess over the gain until the class's commonest state comes up, which it soon does.
        others = ~(heaviest(self.stationary, self.classes) & self.final)
        excess = np.zeros(gains.size)
        if others.any():
            excess[others] = self.within(others).solve((self.rewards - gains)[others])
        return gains, excess - self.on_settling(self._class_means(excess))

    def visits(self, start: np.ndarray, discount: float = 1.0) -> np.ndarray:
        """The expected discounted steps taken from each state; inf in a final class within reach."""
        if discount < 1:
            return LinearSystem(self.matrix, self.exits, discount).solve_transposed(start)
        visits = self._passing_visits(start)
        if self.final.any():
            visits[self.final & graph.reached_from(self.matrix, start > 0)] = np.inf
        return visits

    def shares(self, start: np.ndarray) -> np.ndarray:
        """The long-run share of steps taken from each state."""
        arrivals = start + self._passing_visits(start) @ as_csr(self.matrix)
        return self._class_sums(arrivals) * self.stationary

    def termination_chances(self) -> np.ndarray:
        """The chance of ever terminating: exactly 0 or 1 wherever the graph settles it."""
        at_risk = graph.leading_to(self.matrix, self.final)
        chances = (~at_risk).astype(float)
        if (unsure := at_risk & graph.leading_to(self.matrix, self.exits > 0)).any():
            at_once = self.exits + as_csr(self.matrix) @ chances
            chances[unsure] = np.minimum(self.within(unsure).solve(at_once[unsure]), 1.0)
        return chances

    def lengths(self, uncounted: np.ndarray | bool = False) -> np.ndarray:
        """The expected steps to termination, less those from ``uncounted``; inf if it may never come."""
        lengths = np.full(len(self.exits), np.inf)
        if (ending := ~graph.leading_to(self.matrix, self.final)).any():
            lengths[ending] = self.within(ending).solve((ending & np.logical_not(uncounted))[ending])
        return lengths

    @cached_property
    def classes(self) -> np.ndarray:
        """The number of each state's communicating class."""
        return graph.communicating_classes(self.matrix)

    @cached_property
    def final(self) -> np.ndarray:
        """Marks the states of the classes that are never left."""
        return graph.final_states(self.matrix, self.classes, self.exits)

    @cached_property
    def stationary(self) -> np.ndarray:
        """Every final class's stationary distribution, side by side in one array; 0 elsewhere."""
        weights = np.zeros(len(self.exits))
        if self.final.any():
            weights[self.final] = self.within(self.final).balance(self.classes[self.final])
        return weights

    def within(self, kept: np.ndarray) -> LinearSystem:
        """The equations of the ``kept`` states alone, where moving to any other counts as an exit."""
        if kept.all():
            return LinearSystem(self.matrix, self.exits)
        rows = as_csr(self.matrix)[kept]
        return LinearSystem(rows[:, kept], self.exits[kept] + rows @ (~kept).astype(float))

    def until_final(self, payments: np.ndarray) -> np.ndarray:
        """The expected sum of ``payments`` before terminating or entering a final class."""
        sums = np.zeros(len(self.exits))
        if payments[~self.final].any():
            sums[~self.final] = self._passing.solve(payments[~self.final])
        return sums

    def on_settling(self, prizes: np.ndarray) -> np.ndarray:
        """The expected prize of the first final state entered. ``prizes`` is 0 at all other states."""
        return prizes + self.until_final(as_csr(self.matrix) @ prizes)

    @cached_property
    def _passing(self) -> LinearSystem:
        return self.within(~self.final)

    def _passing_visits(self, start: np.ndarray) -> np.ndarray:
        visits = np.zeros(len(self.exits))
        if start[~self.final].any():
            visits[~self.final] = np.maximum(self._passing.solve_transposed(start[~self.final]), 0.0)
        return visits

    def _class_sums(self, amounts: np.ndarray) -> np.ndarray:
        """At each final state, the sum over its class; 0 elsewhere."""
        return np.bincount(self.classes, np.where(self.final, amounts, 0.0))[self.classes]

    def _class_means(self, amounts: np.ndarray) -> np.ndarray:
        return self._class_sums(self.stationary * amounts)


@kernel
def _look_back(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    rewards: np.ndarray,
    discount: float,
    values: np.ndarray,
    steps: int,
) -> bool:
    """Repeat ``values = rewards + discount * P values``, and say whether more steps would change nothing."""
    later, earlier, settled = values, np.empty(values.size), False
    for _ in range(steps):
        settled, entry = True, np.uint64(0)
        for state in range(values.size):
            ahead, stop = 0.0, np.uint64(indptr[state + 1])
            while entry < stop:
                ahead += data[entry] * later[np.uint64(indices[entry])]
                entry += np.uint64(1)
            earlier[state] = rewards[state] + discount * ahead
            settled &= earlier[state] == later[state]
        later, earlier = earlier, later
        if settled:
            break
    for state in range(values.size):
        values[state] = later[state]
    return settled
