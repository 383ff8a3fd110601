"""A model as the planners see it: each state has a run of choices, and each choice a sparse row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from agents.planning.prefetch import LEAD, prefetch_row
from envs.compiled import kernel
from envs.markov.mdp import MDP
from envs.markov.rates import Rows
from envs.markov.rows import frozen, offsets_of, reduce_rows
from envs.markov.valuation import RewardProcess

# Stands for a choice that no state of the model has: end the episode at once.
STOP = -1
NO_STATES = frozen(np.empty(0, dtype=int))


class Moves(NamedTuple):
    """What a Bellman backup needs. Unlike in an `MDP`, states may have different numbers of choices.

    Attributes:
        first: state ``s`` has the choices ``first[s]:first[s + 1]``. A policy holds one of them per state.
        offsets: choice ``c`` goes on to ``targets[k]`` with ``chances[k]``, for ``offsets[c] <= k <
            offsets[c + 1]``.
        ends: each choice's chance of ending the episode.
        rewards: each choice's mean reward, -inf if it is illegal.
        spreads: how far apart the rewards behind that mean lie, which decides its rounding error.
        width: the most outcomes that any choice has.
    """

    first: np.ndarray
    offsets: np.ndarray
    chances: np.ndarray
    targets: np.ndarray
    ends: np.ndarray
    rewards: np.ndarray
    spreads: np.ndarray
    width: int
    discount: float

    @staticmethod
    def build(arrays: tuple[np.ndarray, ...], width: int, discount: float) -> Moves:
        """Read-only arrays throughout, so that every kernel is compiled once."""
        return Moves._make((*map(frozen, arrays), width, discount))

    @staticmethod
    def of(mdp: MDP) -> Moves:
        """Choice ``s * n_actions + a`` is action ``a`` in state ``s``."""
        offsets, chances, targets, _, terminated = mdp.dynamics
        n_choices = mdp.legal.size
        ends, spreads, width = (
            np.zeros(n_choices),
            mdp.reward_spreads.ravel(),
            int((offsets[1:] - offsets[:-1]).max()),
        )
        if n_ending := np.count_nonzero(terminated):
            n_left = chances.size - n_ending
            left = np.zeros_like(offsets), np.empty(n_left), np.empty(n_left, np.int32)
            _split_off_endings(offsets, chances, targets, terminated, *left, ends)
            offsets, chances, targets = left
        rewards = (
            mdp.expected_rewards if mdp.legal.all() else np.where(mdp.legal, mdp.expected_rewards, -np.inf)
        )
        first = np.arange(0, n_choices + 1, mdp.n_actions)
        return Moves.build(
            (first, offsets, chances, targets, ends, rewards.ravel(), spreads), width, mdp.discount
        )

    @property
    def n_states(self) -> int:
        return self.first.size - 1

    @property
    def size(self) -> int:
        """The work of one full sweep."""
        return self.chances.size + self.rewards.size

    @property
    def legal(self) -> np.ndarray:
        return self.rewards > -np.inf

    @property
    def leaks(self) -> np.ndarray:
        """How much of the future each choice loses, to discounting or to the end of the episode."""
        return (1 - self.discount) + self.discount * self.ends

    @property
    def owners(self) -> np.ndarray:
        """The state that each choice belongs to."""
        return np.arange(self.n_states, dtype=np.int32).repeat(np.diff(self.first))

    @property
    def matrix(self) -> sparse.csr_array:
        """(choices, states), on the same arrays."""
        offsets = self.offsets.astype(sparse.get_index_dtype(maxval=self.chances.size))
        return sparse.csr_array(
            (self.chances, self.targets, offsets), shape=(self.rewards.size, self.n_states)
        )

    def paying(self, rewards: np.ndarray) -> Moves:
        """The same moves with other rewards, which are taken as exact."""
        return self._replace(rewards=frozen(rewards), spreads=frozen(np.zeros(rewards.size)))

    def per_entry(self, per_choice: np.ndarray) -> np.ndarray:
        return per_choice.repeat(np.diff(self.offsets))

    def any_entry(self, marked: np.ndarray) -> np.ndarray:
        """The choices that have a marked entry in their row."""
        return reduce_rows(marked, self.offsets, np.logical_or)

    def any_choice(self, marked: np.ndarray) -> np.ndarray:
        """The states that have a marked choice."""
        return reduce_rows(marked, self.first, np.logical_or)

    def take(self, choices: np.ndarray, first: np.ndarray) -> Moves:
        """Only ``choices``, each once, shared out among the states by ``first``. A `STOP` pays nothing."""
        room = min(self.chances.size, choices.size * self.width)  # what is never written costs nothing
        rows = np.empty(choices.size + 1, np.int64), np.empty(room), np.empty(room, np.int32)
        numbers = np.empty(choices.size), np.empty(choices.size), np.empty(choices.size)
        size = _copy_rows(self, choices, *rows, *numbers)
        return Moves.build(
            (first, rows[0], rows[1][:size], rows[2][:size], *numbers), self.width, self.discount
        )

    def only(self, kept: np.ndarray) -> Moves:
        """Only the choices that ``kept`` marks. A state may be left with none."""
        return self if kept.all() else self.take(np.flatnonzero(kept), offsets_of(kept)[self.first])

    def following(self, policy: np.ndarray) -> Moves:
        """The chain that ``policy`` induces: one choice per state."""
        return self.take(policy, np.arange(policy.size + 1))

    def process(self) -> RewardProcess:
        """Such a chain, in the form that is valued exactly."""
        rows = Rows(np.zeros_like(self.offsets), np.empty_like(self.targets), np.empty_like(self.chances))
        size = _add_up_repeats(self, *rows, np.full(self.n_states, -1))
        return RewardProcess(
            Rows(rows.indptr, rows.indices[:size], rows.data[:size]), self.ends, self.rewards
        )

    def merged(
        self, kept: np.ndarray, groups: np.ndarray, stopping: np.ndarray = NO_STATES
    ) -> tuple[Moves, np.ndarray]:
        """Make one state of each group, with its members' ``kept`` choices.

        The ``stopping`` groups gain a `STOP`. Also returns where each new choice came from.
        """
        owners = np.concatenate([groups[self.owners[kept]], stopping])
        origins = np.concatenate([np.flatnonzero(kept), np.full(stopping.size, STOP)])
        origins = origins[owners.argsort(kind="stable")]
        taken = self.take(origins, offsets_of(np.bincount(owners, minlength=groups.max() + 1)))
        return taken._replace(targets=frozen(groups.astype(np.int32)[taken.targets])), origins


@kernel
def _split_off_endings(
    offsets: np.ndarray,
    chances: np.ndarray,
    targets: np.ndarray,
    terminated: np.ndarray,
    left_offsets: np.ndarray,
    left_chances: np.ndarray,
    left_targets: np.ndarray,
    ends: np.ndarray,
) -> None:
    n_left = 0
    for choice in range(ends.size):
        for entry in range(offsets[choice], offsets[choice + 1]):
            if terminated[entry]:
                ends[choice] += chances[entry]
            else:
                left_chances[n_left], left_targets[n_left] = chances[entry], targets[entry]
                n_left += 1
        left_offsets[choice + 1] = n_left


@kernel
def _copy_rows(
    moves: Moves,
    choices: np.ndarray,
    offsets: np.ndarray,
    chances: np.ndarray,
    targets: np.ndarray,
    ends: np.ndarray,
    rewards: np.ndarray,
    spreads: np.ndarray,
) -> int:
    offsets[0] = size = np.uint64(0)
    for row in range(choices.size):
        prefetch_row(moves, max(choices[min(row + LEAD, choices.size - 1)], 0))
        choice = choices[row]
        if choice == STOP:
            ends[row], rewards[row], spreads[row] = 1.0, 0.0, 0.0
        else:
            ends[row], rewards[row], spreads[row] = (
                moves.ends[choice],
                moves.rewards[choice],
                moves.spreads[choice],
            )
            for entry in range(np.uint64(moves.offsets[choice]), np.uint64(moves.offsets[choice + 1])):
                chances[size], targets[size] = moves.chances[entry], moves.targets[entry]
                size += np.uint64(1)
        offsets[row + 1] = size
    return offsets[-1]


@kernel
def _add_up_repeats(
    chain: Moves, offsets: np.ndarray, targets: np.ndarray, chances: np.ndarray, places: np.ndarray
) -> int:
    size = 0
    for state in range(places.size):
        for entry in range(np.uint64(chain.offsets[state]), np.uint64(chain.offsets[state + 1])):
            target = np.uint32(chain.targets[entry])
            if places[target] < offsets[state]:
                places[target], targets[size], chances[size] = size, target, chain.chances[entry]
                size += 1
            else:
                chances[places[target]] += chain.chances[entry]
        offsets[state + 1] = size
    return size
