"""What can follow an action: one outcome, all of a model's outcomes, and the checks that they pass."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from envs.markov.rows import frozen, normalised, offsets_of, reduce_rows, row_of


class Outcome(NamedTuple):
    """One thing that can follow an action. Nothing is earned after a ``terminated`` one."""

    probability: float
    state: Any
    reward: float = 0.0
    terminated: bool = False


class Dynamics(NamedTuple):
    """All outcomes in flat arrays. State ``s`` and action ``a`` make the pair ``s * n_actions + a``.

    A pair's outcomes are ``offsets[pair]:offsets[pair + 1]``. In a model, an illegal pair has none, every
    probability is positive, and a next state may come twice in one pair.
    """

    offsets: np.ndarray
    probabilities: np.ndarray
    next_states: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray

    def select(self, kept: np.ndarray) -> "Dynamics":
        """Only the outcomes that ``kept`` marks."""
        if kept.all():
            return self
        return Dynamics(offsets_of(kept)[self.offsets], *(column[kept] for column in self[1:]))

    def per_outcome(self, per_pair: np.ndarray) -> np.ndarray:
        """Each pair's entry, repeated for each of its outcomes."""
        return per_pair.ravel().repeat(np.diff(self.offsets))

    def reward_summary(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's mean reward, and its highest less its lowest. Where that is 0, the mean is exact."""
        changes = np.r_[False, self.rewards[1:] != self.rewards[:-1], False]
        changes[self.offsets] = False
        if not changes.any():  # the usual case: no reward changes but where a pair begins
            firsts = self.rewards.take(self.offsets[:-1], mode="clip")
            return np.where(np.diff(self.offsets) > 0, firsts, 0.0), np.zeros(firsts.size)
        lowest = reduce_rows(self.rewards, self.offsets, np.minimum)
        spreads = reduce_rows(self.rewards, self.offsets, np.maximum) - lowest
        means = reduce_rows(self.probabilities * self.rewards, self.offsets)
        return np.where(spreads == 0, lowest, means), spreads

    def frozen(self) -> "Dynamics":
        """Read-only, and of the types that the kernels are compiled for."""
        types = np.int64, np.float64, np.int32, np.float64, np.bool_
        return Dynamics(*map(frozen, map(np.ascontiguousarray, self, types)))


def checked(dynamics: Dynamics, legal: np.ndarray, name_pair: Callable[[int], str]) -> Dynamics:
    """The outcomes that can happen, once each has passed; errors call a pair by ``name_pair``."""
    offsets = dynamics.offsets
    if offsets.shape != (legal.size + 1,) or offsets[0] != 0 or (np.diff(offsets) < 0).any():
        raise ValueError("the outcomes do not divide into one row for each state and action")
    if any(column.shape != (offsets[-1],) for column in dynamics[1:]):
        raise ValueError("every outcome needs a probability, a next state, a reward and a termination flag")
    if not legal.all():
        dynamics = dynamics.select(dynamics.per_outcome(legal))

    def refuse(bad: np.ndarray, column: np.ndarray, message: str) -> None:
        if bad.any():
            first = bad.argmax()
            raise ValueError(f"{name_pair(row_of(dynamics.offsets, first))}: {message.format(column[first])}")

    targets = dynamics.next_states
    refuse((targets < 0) | (targets >= len(legal)), targets, "there is no next state {}")
    probabilities = normalised(dynamics.probabilities, dynamics.offsets, name_pair, legal.ravel())
    dynamics = dynamics._replace(probabilities=probabilities).select(probabilities > 0)
    refuse(~np.isfinite(dynamics.rewards), dynamics.rewards, "the reward is {}, not a finite number")
    return dynamics


def with_exits(dynamics: Dynamics, exits: np.ndarray, exit_rewards: np.ndarray | float) -> Dynamics:
    """Make the pairs marked in ``exits`` (S, A) stay put and terminate.

    Outcomes that they have keep their rewards; a pair with none gets one that pays ``exit_rewards``.
    """
    if not exits.any():
        return dynamics
    n_actions = exits.shape[1]
    lengths = np.diff(dynamics.offsets)
    bare = exits.ravel() & (lengths == 0)
    if bare.any():
        rewards = np.broadcast_to(exit_rewards, exits.shape)[bare.reshape(exits.shape)]
        at = dynamics.offsets[:-1][bare]
        columns = map(np.insert, dynamics[1:], [at] * 4, (1.0, 0, rewards, True))
        lengths = lengths + bare
        dynamics = Dynamics(offsets_of(lengths), *columns)
    leaving = dynamics.per_outcome(exits)
    pairs = np.flatnonzero(exits)
    next_states = dynamics.next_states.copy()
    next_states[leaving] = (pairs // n_actions).repeat(lengths[pairs])
    return dynamics._replace(next_states=next_states, terminated=dynamics.terminated | leaving)


def entered_only_by_ending(dynamics: Dynamics, n_states: int) -> np.ndarray:
    """The states that some outcome reaches, and only ever as an episode ends."""
    entered = np.zeros(n_states, dtype=bool)
    entered[dynamics.next_states[dynamics.terminated]] = True
    entered[dynamics.next_states[~dynamics.terminated]] = False
    return entered


def idle_states(dynamics: Dynamics, n_actions: int) -> np.ndarray:
    """The states where every step stays put, pays nothing and terminates."""
    state_offsets = dynamics.offsets[::n_actions]
    idle = reduce_rows(dynamics.terminated & (dynamics.rewards == 0), state_offsets, np.logical_and)
    if idle.any():
        for extreme in np.minimum, np.maximum:
            idle &= reduce_rows(dynamics.next_states, state_offsets, extreme) == np.arange(idle.size)
    return idle
