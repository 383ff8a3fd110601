"""What the problems share: checks on their settings, and a model from formulas over arrays."""

import math
from numbers import Real
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from envs.markov.labels import Labels
from envs.markov.layout import TableLayout
from envs.markov.mdp import MDP, Options
from envs.markov.outcomes import Dynamics
from envs.markov.rows import offsets_of


class Formulas(NamedTuple):
    """Every `Outcome` at once: arrays that broadcast to (states, actions, outcomes of each pair)."""

    probability: ArrayLike
    state: ArrayLike
    reward: ArrayLike = 0.0
    terminated: ArrayLike = False


def amount(name: str, value: Any, most: float = math.inf) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= most):
        bounds = "of at least 0" if most == math.inf else f"from 0 to {most}"
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}")
    return float(value)


def from_formulas(
    states: Labels, actions: Labels, outcome: Formulas, legal: Any = True, **options: Unpack[Options]
) -> MDP:
    """The model of ``outcome``, whose next states are indices. ``legal`` broadcasts to (S, A, 1)."""
    pairs = len(states), len(actions)
    shape = np.broadcast_shapes((*pairs, 1), *map(np.shape, outcome))
    legal = np.broadcast_to(legal, (*pairs, 1))
    possible = np.broadcast_to(legal & (np.asarray(outcome.probability) != 0), shape)
    columns = (np.broadcast_to(column, shape)[possible] for column in outcome)
    dynamics = Dynamics(offsets_of(possible.sum(axis=2).ravel()), *columns).frozen()
    return MDP(states, actions, dynamics, legal[..., 0].copy(), **options)


def number_chart(count: int, title: str) -> TableLayout:
    """The states 0, 1, 2, ... in rows of ten: a state is its row's heading plus its column's."""
    rows, columns = np.divmod(np.arange(count), 10)
    return TableLayout(
        np.column_stack([np.zeros(count, dtype=int), rows, columns]),
        rows=tuple(map(str, range(0, count, 10))),
        columns=tuple(f"+{column}" for column in range(min(count, 10))),
        row_title=title,
    )
