"""What `evaluate` returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from agents.scoring.criteria import Limited, LongRun, Unlimited
from envs.markov.mdp import MDP
from envs.markov.policy import as_chances
from envs.markov.rows import frozen
from envs.markov.valuation import UndefinedTotalError

# Two values this close, relative to their size, may differ by rounding alone.
ROUNDING = 1e-13


class Optimum(NamedTuple):
    values: np.ndarray
    error_bound: float


class Score:
    """A policy's exact results. All but ``values`` are computed when first asked for.

    Attributes:
        values: (S,), the expected return from each state; the gain if ``average``.
        mdp, discount, horizon, average: the model, and the criterion that it was scored by.
    """

    def __init__(
        self, criterion: Unlimited | Limited, horizon: int | None, find_optimum: Callable[[], Optimum]
    ) -> None:
        self._criterion, self._find_optimum = criterion, find_optimum
        self.mdp: MDP = criterion.mdp
        self.discount, self.horizon = self.mdp.discount, horizon
        self.average = isinstance(criterion, LongRun)
        self.values = frozen(criterion.values())

    def value_of(self, state: Any) -> float:
        return float(self.values[self.mdp.state_index(state)])

    @property
    def expected_return(self) -> float:
        """The value of the start distribution."""
        return self._from_start(self.values)

    @property
    def optimal_values(self) -> np.ndarray:
        return self._optimum.values

    @property
    def optimal_return(self) -> float:
        """The best value of the start distribution that any policy has."""
        return self._from_start(self.optimal_values)

    @cached_property
    def state_regret(self) -> np.ndarray:
        """(S,): the optimal value less the policy's; 0 where the optimum's error bound covers the gap."""
        best, bound = self._optimum
        gaps = np.subtract(best, self.values, out=np.zeros(best.size), where=best > self.values)
        gaps[(gaps <= bound + ROUNDING * np.abs(best)) & (gaps < np.inf)] = 0
        return frozen(gaps)

    @property
    def regret(self) -> float:
        """What the policy loses from the start distribution: never negative, and inf at worst."""
        return self._from_start(self.state_regret)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(S, A): the chance that each action is really taken, on the first step if that matters."""
        return frozen(as_chances(self.mdp, self._criterion.first_policy))

    @cached_property
    def q_values(self) -> np.ndarray:
        """(S, A): the worth of taking an action once and following the policy after; -inf if illegal.

        Under ``average`` this is on the scale of the bias. It is NaN where an action risks both infinities.
        """
        return frozen(self._criterion.q_values(self.values))

    @property
    def gain(self) -> np.ndarray:
        """(S,): the long-run reward per step."""
        self._long_run()
        return self.values

    @property
    def bias(self) -> np.ndarray:
        """(S,): how much more than the gain is earned in all, on the way to the long run."""
        return frozen(self._long_run().bias)

    @cached_property
    def termination_probabilities(self) -> np.ndarray:
        """(S,): the chance that an episode terminates, within the horizon if there is one."""
        return frozen(self._criterion.termination_chances())

    @property
    def termination_probability(self) -> float:
        chances = self.termination_probabilities
        return 1.0 if chances.min() == 1 else min(self._from_start(chances), 1.0)

    @cached_property
    def episode_lengths(self) -> np.ndarray:
        """(S,): the expected number of steps, up to the horizon; inf if an episode may go on for ever."""
        return frozen(self._criterion.lengths())

    @property
    def episode_length(self) -> float:
        return self._from_start(self.episode_lengths)

    @cached_property
    def occupancy(self) -> np.ndarray:
        """(S,): the expected number of steps taken from each state, discounted as rewards are.

        Under ``average`` it is the long-run share of steps. Either way, weighting each state's mean reward by
        it gives `expected_return`.
        """
        return frozen(self._criterion.occupancy())

    @cached_property
    def _optimum(self) -> Optimum:
        return self._find_optimum()

    def _long_run(self) -> LongRun:
        if not isinstance(self._criterion, LongRun):
            raise AttributeError("only a score from evaluate(..., average=True) has a gain and a bias")
        return self._criterion

    def _from_start(self, by_state: np.ndarray) -> float:
        starts = self.mdp.start_table[0]
        chosen = by_state[starts]
        if chosen.max() == np.inf and chosen.min() == -np.inf:
            raise UndefinedTotalError(starts[np.isinf(chosen)], self.mdp.states)
        return float(self.mdp.start[starts] @ chosen)

    def __repr__(self) -> str:
        try:
            worth = f"{self.expected_return:.6g}"
        except UndefinedTotalError:
            worth = "undefined"
        if self.average:
            return f"Score(reward per step {worth}, long-run average)"
        regret = f", regret {self.regret:.6g}" if "_optimum" in vars(self) else ""
        horizon = "no horizon" if self.horizon is None else f"horizon {self.horizon:,}"
        return f"Score(expected return {worth}{regret}, discount {self.discount:g}, {horizon})"
