"""A finite Markov chain, with labels and optional rewards."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from envs.markov import chain_input, fitting, graph, propagation
from envs.markov.layout import Layout
from envs.markov.limits import check_count, check_size
from envs.markov.mdp import _checked_layout, checked_discount
from envs.markov.rows import frozen
from envs.markov.simulation import Walker
from envs.markov.valuation import RewardProcess


class MarkovChain:
    """An immutable chain, where ``matrix[i, j]`` is the chance of going from state ``i`` to state ``j``.

    Arrays go by index, and any other argument names states by label. A ``start`` is a state,
    ``{state: chance}`` or an array of chances; where it is left out, the chain's own is used.

    Args:
        matrix: dense, sparse, or ``{state: {next state: chance}}``. It is kept as a sparse CSR array.
        states: the labels. Default: the keys, or the indices.
        rewards: what leaving each state pays, as an array or ``{state: reward}``.
        start: default: uniform.
        discount: the default for `values`.
        layout: where to draw the states.
    """

    def __init__(
        self,
        matrix: Any,
        states: Iterable[Hashable] | None = None,
        rewards: Any = None,
        *,
        start: Any = None,
        discount: float = 1.0,
        layout: Layout | None = None,
    ) -> None:
        self.matrix, self.states = chain_input.read_matrix(matrix, states)
        self.n_states = size = len(self.states)
        self.rewards = None if rewards is None else chain_input.read_rewards(rewards, self.states)
        self.discount = checked_discount(discount)
        self.layout = _checked_layout(layout, size)
        self._process = RewardProcess(self.matrix, np.zeros(size), np.zeros(size), self.states)
        self.start = frozen(np.full(size, 1 / size) if start is None else self.states.distribution(start))

    @classmethod
    def fit(
        cls,
        *sequences: Iterable[Hashable],
        order: int = 1,
        states: Iterable[Hashable] | None = None,
        smoothing: float = 0.0,
        dead_ends: fitting.DeadEnds = "absorb",
    ) -> MarkovChain:
        """The chain under which ``sequences`` are likeliest: each row is its counts over their sum.

        Above ``order`` 1, a state is a tuple of that many items in a row. ``smoothing`` is added to every
        count. A state that is never left stays put ("absorb"), starts afresh ("restart") or goes anywhere
        ("uniform"). The start distribution is that of the sequences' beginnings.
        """
        labels, counts, start = fitting.count_moves(sequences, order, states)
        return cls(fitting.chances_from(counts, start, smoothing, dead_ends), labels, start=start)

    def state_index(self, label: Any) -> int:
        return self.states.index(label)

    # After a number of steps

    def distribution(self, start: Any = None, steps: int = 1) -> np.ndarray:
        """(S,): the chance of being in each state after ``steps`` steps, ``start @ P^steps``."""
        return propagation.distribution_after(
            self.matrix, self._start(start), check_count(steps, "steps", least=0)
        )

    def power(self, steps: int) -> Any:
        """``P^steps``, sparse like ``matrix``; ``.toarray()`` makes it dense."""
        return propagation.power(self.matrix, check_count(steps, "steps", least=0))

    # Structure

    def classes(self) -> list[list[Any]]:
        """The communicating classes: states that can reach one another. In order of their first states."""
        return self._grouped(np.arange(self.n_states))

    def final_classes(self) -> list[list[Any]]:
        """The classes that are never left, also called closed or recurrent."""
        return self._grouped(np.flatnonzero(self._process.final))

    def transient_states(self) -> list[Any]:
        """The states outside the final classes, which the chain leaves for good in the end."""
        return self._labelled(np.flatnonzero(~self._process.final))

    def absorbing_states(self) -> list[Any]:
        classes = self._process.classes
        return self._labelled(np.flatnonzero(self._process.final & (np.bincount(classes)[classes] == 1)))

    def period_of(self, state: Any) -> int:
        """The greatest common divisor of the times at which ``state`` can recur; 0 if it never can."""
        return int(self._periods[self._process.classes[self.state_index(state)]])

    @property
    def period(self) -> int:
        """The period with which ``P^n`` comes to repeat: the least common multiple over the final classes."""
        return math.lcm(*np.unique(self._periods[self._final_numbers]).tolist())

    @property
    def is_irreducible(self) -> bool:
        return not self._process.classes.any()

    @property
    def is_regular(self) -> bool:
        """Whether some power of the matrix is all positive. Then every start has the same limit."""
        return self.is_irreducible and self.period == 1

    # The long run

    def stationary_distribution(self) -> np.ndarray:
        """(S,): the one distribution with ``π = π P``."""
        if (count := self._final_numbers.size) > 1:
            raise ValueError(
                f"the stationary distribution is not unique, since the chain has {count:,} final classes; "
                "use stationary_distributions(), or long_run_distribution(start)"
            )
        return self._process.stationary.copy()

    def stationary_distributions(self) -> np.ndarray:
        """One row for each of `final_classes`. Every stationary distribution is a mixture of these."""
        return self._final_members() * self._process.stationary

    def long_run_distribution(self, start: Any = None) -> np.ndarray:
        """(S,): the share of time spent in each state. It always exists, and is the `limit` if that does."""
        return self._process.shares(self._start(start))

    def limit(self, start: Any = None) -> np.ndarray:
        """(S,): what `distribution` tends to. Refused if ``start`` can lead to a periodic final class."""
        cycling = self._process.final & (self._periods[self._process.classes] > 1)
        if cycling.any() and (met := cycling & graph.reached_from(self.matrix, self._start(start) > 0)).any():
            state = self.states[int(met.argmax())]
            raise ValueError(
                f"the distribution need not settle: state {state!r} has period {self.period_of(state)}; "
                "long_run_distribution(start) gives its average over time"
            )
        return self.long_run_distribution(start)

    # Getting somewhere

    def hitting_probabilities(self, targets: Any) -> np.ndarray:
        """(S,): the chance of ever being in ``targets``, one state or several. It is 1 at a target."""
        marked = self.states.mask(targets)
        return self._process.stopped_at(marked).termination_chances()

    def hitting_times(self, targets: Any) -> np.ndarray:
        """(S,): the mean steps until ``targets``. It is 0 at a target, and inf if they may never come."""
        marked = self.states.mask(targets)
        return self._process.stopped_at(marked).lengths(uncounted=marked)

    def return_times(self) -> np.ndarray:
        """(S,): the mean steps from each state back to itself, ``1 / π``; inf for a transient state."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / self._process.stationary

    def absorption_probabilities(self) -> np.ndarray:
        """(S, final classes): from each state, the chance of ending in each of `final_classes`."""
        chances = [self._process.on_settling(members.astype(float)) for members in self._final_members()]
        return np.clip(np.transpose(chances), 0.0, 1.0)

    def absorption_times(self) -> np.ndarray:
        """(S,): the mean steps until a final class is entered."""
        return self._process.until_final(np.ones(self.n_states))

    def expected_visits(self, start: Any = None) -> np.ndarray:
        """(S,): the mean visits to each state, counting the start; inf in a final class within reach."""
        return self._process.visits(self._start(start))

    # Rewards

    def values(
        self, discount: float | None = None, horizon: int | None = None, rewards: Any = None
    ) -> np.ndarray:
        """(S,): ``v = rewards + discount * P v``, or the same sum over ``horizon`` steps only.

        At discount 1 a value is +inf or -inf if the chain can end in a class that keeps gaining or losing.
        """
        discount = self.discount if discount is None else checked_discount(discount)
        if horizon is None:
            return self._paying(rewards).values(discount)
        return self._paying(rewards).horizon_values(discount, check_count(horizon, "the horizon", least=0))

    def gain_and_bias(self, rewards: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The long-run reward per step from each state, and how much more than that is earned in all."""
        return self._paying(rewards).gain_and_bias()

    # Sampling

    def simulate(
        self, steps: int, start: Any = None, seed: int | None = None, runs: int | None = None
    ) -> np.ndarray:
        """The indices of the states along a random path: (steps + 1,), or (runs, steps + 1)."""
        count = 1 if runs is None else check_count(runs, "runs")
        seed = None if seed is None else check_count(seed, "the seed", least=0)
        paths = self._walker.paths(self._start(start), check_count(steps, "steps", least=0), count, seed)
        return paths[0] if runs is None else paths

    def walk(self, steps: int, start: Any = None, seed: int | None = None) -> list[Any]:
        """One path of `simulate`, by label."""
        return self._labelled(self.simulate(steps, start, seed))

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.matrix)

    @cached_property
    def _periods(self) -> np.ndarray:
        return graph.periods(self.matrix, self._process.classes)

    @cached_property
    def _final_numbers(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self._process.classes[self._process.final]))

    def _final_members(self) -> np.ndarray:
        check_size(self._final_numbers.size * self.n_states, "pairs of a final class and a state")
        return self._final_numbers[:, None] == self._process.classes

    def _start(self, start: Any) -> np.ndarray:
        return self.start if start is None else self.states.distribution(start)

    def _paying(self, rewards: Any) -> RewardProcess:
        rewards = self.rewards if rewards is None else chain_input.read_rewards(rewards, self.states)
        if rewards is None:
            raise ValueError("this chain has no rewards; pass rewards= here, or when making the chain")
        return self._process.paying(rewards)

    def _labelled(self, indices: np.ndarray) -> list[Any]:
        return [self.states[index] for index in indices.tolist()]

    def _grouped(self, indices: np.ndarray) -> list[list[Any]]:
        groups: dict[int, list[Any]] = {}
        for number, label in zip(
            self._process.classes[indices].tolist(), self._labelled(indices), strict=True
        ):
            groups.setdefault(number, []).append(label)
        return list(groups.values())

    def __setattr__(self, name: str, value: Any) -> None:
        if "start" in vars(self):  # the last attribute that the constructor sets
            raise AttributeError("a MarkovChain is immutable; build another")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes through the constructor, and leaves what was computed behind."""
        build = partial(type(self), start=self.start, discount=self.discount, layout=self.layout)
        return build, (self.matrix, self.states, self.rewards)

    def __repr__(self) -> str:
        rewards = "" if self.rewards is None else f", with rewards at discount {self.discount:g}"
        return f"MarkovChain({self.n_states:,} states {self.states!r}, {self.matrix.nnz:,} moves{rewards})"

    def _repr_png_(self) -> bytes:
        from envs.render.picture import draw_chain

        return draw_chain(self)._repr_png_()
