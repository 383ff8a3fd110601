"""What a checked policy earns and where it goes: without a time limit, within one, or in the long run."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from envs.markov.induced import policy_process
from envs.markov.mdp import MDP
from envs.markov.propagation import advance
from envs.markov.valuation import RewardProcess


class Unlimited:
    """The sum of all rewards, discounted or not."""

    def __init__(self, mdp: MDP, policy: np.ndarray) -> None:
        self.mdp, self.first_policy = mdp, policy
        self.process = policy_process(mdp, policy)

    def values(self) -> np.ndarray:
        return self.process.values(self.mdp.discount)

    def q_values(self, values: np.ndarray) -> np.ndarray:
        return _look_ahead(self.mdp, self.mdp.discount * values)

    def termination_chances(self) -> np.ndarray:
        return self.process.termination_chances()

    def lengths(self) -> np.ndarray:
        return self.process.lengths()

    def occupancy(self) -> np.ndarray:
        return self.process.visits(self.mdp.start, self.mdp.discount)


class LongRun(Unlimited):
    """The reward per step. The values are the gains."""

    def values(self) -> np.ndarray:
        return self.process.gains()

    @cached_property
    def bias(self) -> np.ndarray:
        return self.process.gain_and_bias()[1]

    def q_values(self, values: np.ndarray) -> np.ndarray:
        return _look_ahead(self.mdp, self.bias) - values[:, None]

    def occupancy(self) -> np.ndarray:
        return self.process.shares(self.mdp.start)


class Limited:
    """The sum of a fixed number of rewards. Each stage is a policy and how many steps it is followed for."""

    def __init__(self, mdp: MDP, stages: list[tuple[np.ndarray, int]]) -> None:
        self.mdp, self.stages, self.first_policy = mdp, stages, stages[0][0]

    def values(self) -> np.ndarray:
        return self._values(self.stages)

    def q_values(self, values: np.ndarray) -> np.ndarray:
        (policy, steps), *later = self.stages
        return _look_ahead(self.mdp, self.mdp.discount * self._values([(policy, steps - 1), *later]))

    def termination_chances(self) -> np.ndarray:
        chances = None
        for process, steps in self._processes(self.stages[::-1]):
            chances = process.paying(process.exits).horizon_values(1.0, steps, chances)
        return np.minimum(np.asarray(chances), 1.0)

    def lengths(self) -> np.ndarray:
        lengths = np.zeros(self.mdp.n_states)
        for process, steps in self._processes(self.stages[::-1]):
            lengths = process.paying(np.ones_like(lengths)).horizon_values(1.0, steps, lengths)
        return lengths

    def occupancy(self) -> np.ndarray:
        mass, visits = self.mdp.start, np.zeros(self.mdp.n_states)
        for process, steps in self._processes(self.stages):
            mass, more = advance(process.matrix, mass, steps, self.mdp.discount)
            visits += more
        return visits

    def _values(self, stages: list[tuple[np.ndarray, int]]) -> np.ndarray:
        values = np.zeros(self.mdp.n_states)
        for process, steps in self._processes(stages[::-1]):
            values = process.horizon_values(self.mdp.discount, steps, values)
        return values

    def _processes(self, stages: list[tuple[np.ndarray, int]]) -> Iterator[tuple[RewardProcess, int]]:
        return ((policy_process(self.mdp, policy), steps) for policy, steps in stages)


def stages_of(policies: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Group actions (H, S) into runs of steps that act alike."""
    firsts = np.flatnonzero(np.r_[True, (policies[1:] != policies[:-1]).any(axis=1)])
    lengths = np.diff(firsts, append=len(policies))
    return [(policies[first], int(steps)) for first, steps in zip(firsts, lengths, strict=True)]


def _look_ahead(mdp: MDP, next_values: np.ndarray) -> np.ndarray:
    ahead = (mdp.transitions @ next_values).reshape(mdp.legal.shape)
    return np.where(mdp.legal, mdp.expected_rewards + ahead, -np.inf)
