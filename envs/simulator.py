"""Sampling a model inside kernels. The vector environment and the learners' compiled loop share it."""

from typing import NamedTuple

import numpy as np

from envs.compiled import inlined
from envs.markov.mdp import MDP
from envs.markov.rows import frozen
from envs.markov.sampling import pick


class Simulator(NamedTuple):
    """``firsts`` and ``stops`` (S, A) bound the outcomes of the action really taken, so any is safe."""

    firsts: np.ndarray
    stops: np.ndarray
    cumulative: np.ndarray
    next_states: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    start_states: np.ndarray
    start_cumulative: np.ndarray


def simulator_of(mdp: MDP) -> Simulator:
    offsets, _, next_states, rewards, terminated = mdp.dynamics
    pairs = np.arange(mdp.n_states)[:, None] * mdp.n_actions + mdp.taken_actions
    spans = frozen(offsets[pairs]), frozen(offsets[pairs + 1])
    return Simulator(*spans, mdp.cumulative, next_states, rewards, terminated, *mdp.start_table)


@inlined
def sample_start(model: Simulator, draw: float) -> int:
    return model.start_states[pick(model.start_cumulative, 0, model.start_states.size, draw)]


@inlined
def sample_step(model: Simulator, state: int, action: int, draw: float) -> tuple[int, float, bool]:
    """The next state, the reward, and whether the episode terminated."""
    # Unsigned indices spare numba its test for negative ones.
    pair = np.uint64(state), np.uint64(action)
    outcome = np.uint64(pick(model.cumulative, model.firsts[pair], model.stops[pair], draw))
    return np.int64(model.next_states[outcome]), model.rewards[outcome], model.terminated[outcome]  # type: ignore[return-value]
