"""The model that sampling, planning, scoring and drawing all share."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Required, TypedDict, Unpack

import numpy as np

from envs.markov import from_arrays, from_code
from envs.markov.labels import Labels
from envs.markov.layout import GraphLayout, GridLayout, Layout, TableLayout
from envs.markov.limits import check_size
from envs.markov.outcomes import Dynamics, Outcome, checked, entered_only_by_ending, idle_states, with_exits
from envs.markov.rows import cumulated, frozen

if TYPE_CHECKING:
    import gymnasium as gym
    from scipy import sparse

    from envs.markov.chain import MarkovChain


class Options(TypedDict, total=False):
    """The keywords of every constructor.

    Attributes:
        discount: from 0 to 1.
        terminal: states that need no transitions: a step from one pays its reward once and ends.
            One label or several, a function of a state, or a bool mask.
        start: a state, ``{state: chance}`` or an array of chances. Default: uniform where not terminal.
        layout: how to draw the model.
    """

    discount: Required[float]
    terminal: Any
    start: Any
    layout: Layout | None


def checked_discount(discount: Any) -> float:
    if not (isinstance(discount, Real) and 0 <= float(discount) <= 1):
        raise ValueError(f"the discount must be a number from 0 to 1, not {discount!r}")
    return float(discount)


class MDP:
    """An immutable finite Markov decision process. Build one with `explore` or a ``from_`` method.

    Arrays use zero-based indices; any other argument that names a state or an action takes its label.

    Attributes:
        states, actions: the labels.
        dynamics: every outcome, in flat arrays.
        legal: bool (S, A).
        expected_rewards: (S, A), zero where illegal.
        reward_spreads: (S, A), the highest reward of a pair's outcomes less the lowest.
        terminal: bool (S,), the states where any step stays put and ends the episode.
        start: (S,), the chance of starting in each state.
    """

    def __init__(
        self,
        states: Labels,
        actions: Labels,
        dynamics: Dynamics,
        legal: np.ndarray | None = None,
        exit_rewards: np.ndarray | float = 0.0,
        *,
        discount: float,
        terminal: Any = None,
        start: Any = None,
        layout: Layout | None = None,
    ) -> None:
        """Check a model and take over its arrays. Kernels trust whatever passes this door."""
        n_states, n_actions = len(states), len(actions)
        check_size(n_states * n_actions, "pairs of a state and an action")
        self.states, self.actions = states, actions
        self.n_states, self.n_actions = n_states, n_actions
        self.discount = checked_discount(discount)
        self.layout = _checked_layout(layout, n_states)

        legal = np.ones((n_states, n_actions), dtype=bool) if legal is None else legal
        ends = np.zeros(n_states, dtype=bool) if terminal is None else states.mask(terminal)
        bare = (np.diff(dynamics.offsets) == 0).reshape(legal.shape)
        dynamics = checked(dynamics, legal & ~(ends[:, None] & bare), self.name_pair)
        if (stuck := ~legal.any(axis=1)).any():
            ends |= stuck & entered_only_by_ending(dynamics, n_states)
            if (unexplained := stuck & ~ends).any():
                raise ValueError(
                    f"state {states[unexplained.argmax()]!r} has no legal action; "
                    "give it one, or list it in terminal="
                )
            legal = legal | np.reshape(stuck, (-1, 1))
        self.dynamics = with_exits(dynamics, legal & ends[:, None], exit_rewards).frozen()
        self.legal = frozen(legal)
        means, spreads = self.dynamics.reward_summary()
        self.expected_rewards = frozen(means.reshape(legal.shape))
        self.reward_spreads = frozen(spreads.reshape(legal.shape))
        if (bad := np.flatnonzero(~np.isfinite(self.expected_rewards))).size:
            raise ValueError(f"{self.name_pair(bad[0])}: the reward is not a finite number")
        self.terminal = frozen(ends | idle_states(self.dynamics, n_actions))

        if start is None:
            open_states = ~self.terminal | self.terminal.all()
            start = open_states / open_states.sum()
        self.start = frozen(states.distribution(start))

    @classmethod
    def from_functions(
        cls,
        states: Iterable[Hashable],
        actions: from_code.Actions,
        reward: Callable[[Any], float],
        transition: Callable[[Any, Any], Any],
        **options: Unpack[Options],
    ) -> MDP:
        """``transition(state, action)`` gives ``[(next state, probability), ...]``.

        The step that leaves a state pays ``reward(state)``. ``actions`` may be a function of the state.
        """
        parts, options["terminal"] = from_code.tabulate(
            states, actions, reward, transition, options.get("terminal")
        )
        return cls(*parts, **options)

    @classmethod
    def explore(
        cls,
        start: Any,
        actions: from_code.Actions,
        outcomes: Callable[[Any, Any], Iterable[Outcome]],
        *,
        discount: float,
        terminal: Any = None,
        layout: Layout | Callable[[Labels], Layout] | None = None,
        max_states: int = 2_000_000,
    ) -> MDP:
        """Find the states by search from ``start``, where ``outcomes(state, action)`` yields `Outcome`s.

        The search goes no further from a state that is in ``terminal``, or is only reached as an episode
        ends. ``layout`` may be a function of the states that were found.
        """
        parts, ends = from_code.search(start, actions, outcomes, terminal, max_states)
        layout = layout(parts[0]) if callable(layout) else layout
        return cls(*parts, discount=discount, terminal=ends, start=start, layout=layout)

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any,
        *,
        legal: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        **options: Unpack[Options],
    ) -> MDP:
        """``transitions`` is dense (S, A, S), or sparse (S*A, S) with row ``s*A + a``.

        ``rewards`` is (S,), (S, A) or shaped like ``transitions``. ``legal`` is bool (S, A).
        """
        return cls(*from_arrays.read(transitions, rewards, legal, states, actions), **options)

    @classmethod
    def from_matrices(cls, matrices: Any, rewards: Any, **options: Any) -> MDP:
        """``matrices`` holds one S x S matrix per action, dense or sparse.

        ``rewards`` is (S,), (S, A) or one matrix per action too. The keywords are those of `from_arrays`.
        """
        *arrays, options["states"] = from_arrays.interleave(matrices, rewards, options.get("states"))
        return cls.from_arrays(*arrays, **options)

    @classmethod
    def from_table(cls, table: Any, **options: Unpack[Options]) -> MDP:
        """Gymnasium's form: ``table[s][a]`` lists ``(probability, next state, reward, terminated)``."""
        return cls(*from_code.read_table(table), **options)

    @classmethod
    def from_env(cls, env: gym.Env, **options: Unpack[Options]) -> MDP:
        """The model of an environment that has a table ``P``, such as FrozenLake, Taxi or CliffWalking."""
        from envs.inspection import imported_model

        return imported_model(env, **options)

    @classmethod
    def load(cls, path: str | Path) -> MDP:
        """Read a model that `save` wrote."""
        from envs.markov.storage import load_model

        return load_model(path)

    def save(self, path: str | Path) -> None:
        """Write the model to one file. A failed write leaves an older file whole."""
        from envs.markov.storage import save_model

        save_model(self, path)

    def with_discount(self, discount: float) -> MDP:
        """The same model at another discount. The arrays are shared, so this costs nothing."""
        other = copy.copy(self)
        vars(other)["discount"] = checked_discount(discount)
        return other

    def state_index(self, label: Any) -> int:
        return self.states.index(label)

    def action_index(self, label: Any) -> int:
        return self.actions.index(label)

    def name_pair(self, pair: int) -> str:
        state, action = divmod(int(pair), self.n_actions)
        return f"state {self.states[state]!r}, action {self.actions[action]!r}"

    def outcomes(self, state: Any, action: Any) -> list[Outcome]:
        """What can follow ``action`` in ``state``, by label, with like outcomes added up."""
        pair = self.state_index(state) * self.n_actions + self.action_index(action)
        row = slice(*self.dynamics.offsets[pair : pair + 2])
        chances: defaultdict[tuple[Any, ...], float] = defaultdict(float)
        for chance, *outcome in zip(*(column[row].tolist() for column in self.dynamics[1:]), strict=True):
            chances[tuple(outcome)] += chance
        return [Outcome(chance, self.states[target], *rest) for (target, *rest), chance in chances.items()]

    def chain(self, policy: Any) -> MarkovChain:
        """The chain with rewards that ``policy`` induces: an action array, (S, A) chances or a dict."""
        from envs.markov.induced import induced_chain

        return induced_chain(self, policy)

    @cached_property
    def taken_actions(self) -> np.ndarray:
        """int32 (S, A): the action itself where it is legal, else the state's lowest legal action."""
        lowest = self.legal.argmax(axis=1).astype(np.int32)
        return frozen(np.where(self.legal, np.arange(self.n_actions, dtype=np.int32), lowest[:, None]))

    @cached_property
    def transitions(self) -> sparse.csr_array:
        """(S*A, S): the chances of going on to each state. What a legal row lacks of 1 terminates."""
        from scipy import sparse

        going_on = self.dynamics.select(~self.dynamics.terminated)
        offsets = going_on.offsets.astype(sparse.get_index_dtype(maxval=going_on.offsets[-1]))
        matrix = sparse.csr_array(
            (going_on.probabilities, going_on.next_states, offsets), shape=(self.legal.size, self.n_states)
        )
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        for array in matrix.data, matrix.indices, matrix.indptr:
            frozen(array)
        return matrix

    @cached_property
    def cumulative(self) -> np.ndarray:
        """Running sums of each pair's probabilities, to sample an outcome by."""
        return cumulated(self.dynamics.probabilities, self.dynamics.offsets)

    @cached_property
    def start_table(self) -> tuple[np.ndarray, np.ndarray]:
        """The states where an episode can start, and the running sums of their chances."""
        states = np.flatnonzero(self.start)
        return frozen(states), cumulated(self.start[states], np.array([0, states.size]))

    def __setattr__(self, name: str, value: Any) -> None:
        if "start" in vars(self):  # the last attribute that the constructor sets
            raise AttributeError("an MDP is immutable; build another, or use with_discount")
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> MDP:
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickled arrays come back writable."""
        vars(self).update(state)
        for value in state.values():
            for array in value if isinstance(value, tuple) else [value]:
                if isinstance(array, np.ndarray):
                    frozen(array)

    def __repr__(self) -> str:
        return (
            f"MDP({self.n_states:,} states, {self.n_actions:,} actions, "
            f"{self.dynamics.probabilities.size:,} outcomes, discount {self.discount:g})"
        )


def _checked_layout(layout: Layout | None, n_states: int) -> Layout | None:
    match layout:
        case GridLayout(cells=places) | TableLayout(cells=places) | GraphLayout(positions=places):
            if len(places) != n_states:
                raise ValueError(f"the layout places {len(places)} states, but the model has {n_states}")
    return layout
