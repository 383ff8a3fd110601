"""The one learning loop. It runs compiled on a plain model, and as Python on any other environment."""

import inspect
import pickle
from collections.abc import Callable
from functools import cache
from numbers import Number
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable

from agents.learning.schedules import look_up
from agents.learning.tables import NO_SIGN, WORLD, Step, Tables, choose, exploration_in
from envs.compiled import INLINED, inlined, kernel
from envs.markov.sampling import uniform
from envs.simulator import Simulator, sample_start, sample_step

Update = Callable[[Tables, Step], None]
Loop = Callable[[Any, Tables, np.ndarray, int, int, np.ndarray], int]

# Where the loop stands between calls.
EPISODE = np.dtype([("state", "i8"), ("action", "i8"), ("elapsed", "i8"), ("earned", "f8")])
NOT_STARTED = -1


def make_loop(reset: Callable, act: Callable, update: Update) -> Loop:
    def loop(
        world: Any, agent: Tables, episode: np.ndarray, n_steps: int, limit: int, returns: np.ndarray
    ) -> int:
        """Act and learn for ``n_steps``. Counts the episodes that end, and writes down their ``returns``."""
        now = episode[0]
        state, action, elapsed, earned = now["state"], now["action"], now["elapsed"], now["earned"]
        n_episodes = 0
        for _ in range(n_steps):
            if state == NOT_STARTED:
                state, elapsed, earned = reset(world, agent), 0, 0.0
                action = choose(agent, state)

            next_state, reward, terminated, truncated = act(world, agent, state, action)
            step = Step(*experience(agent, state, action, reward, next_state, terminated))
            update(agent, step)
            state, action, elapsed, earned = next_state, step.next_action, elapsed + 1, earned + reward

            if terminated or truncated or elapsed >= limit:
                returns[n_episodes] = earned
                n_episodes += 1
                state = NOT_STARTED
        now["state"], now["action"], now["elapsed"], now["earned"] = state, action, elapsed, earned
        return n_episodes

    return loop


@inlined
def experience(
    agent: Tables, state: int, action: int, reward: float, next_state: int, terminated: bool
) -> tuple[int, int, float, int, int, float, float, float]:
    """The fields of a `Step`. Counts the visit, and chooses the next action, which SARSA must know first."""
    state, action, next_state = state & NO_SIGN, action & NO_SIGN, next_state & NO_SIGN
    agent.visits[state, action] += 1
    agent.state_visits[state] += 1
    next_action = 0 if terminated else choose(agent, next_state)
    discount = 0.0 if terminated else agent.discount
    size = look_up(agent.step_sizes, agent.visits[state, action])
    return state, action, reward, next_state, next_action, discount, size, exploration_in(agent, next_state)


@register_jitable(**INLINED)
def reset_model(model: Simulator, agent: Tables) -> int:
    return sample_start(model, uniform(agent.streams, WORLD))


@register_jitable(**INLINED)
def act_in_model(model: Simulator, agent: Tables, state: int, action: int) -> tuple[int, float, bool, bool]:
    next_state, reward, terminated = sample_step(model, state, action, uniform(agent.streams, WORLD))
    return next_state, reward, terminated, False


class Compiled(NamedTuple):
    """A rule on its own, and the loop on a model with that rule pasted in."""

    update: Update
    loop: Loop


def compiled(update: Update) -> Compiled:
    return _built_in(update) if _is_built_in(update) else _users_own(update, _outside_values(update))


@cache
def _built_in(update: Update) -> Compiled:
    # numba can cache a closure over plain functions, though not over compiled ones. It files it by name.
    loop = make_loop(reset_model, act_in_model, register_jitable(**INLINED)(update))
    loop.__qualname__ = f"{update.__qualname__}.loop"
    return Compiled(inlined(update), kernel(loop, _nrt=False))


@cache
def _users_own(update: Update, outside_values: bytes) -> Compiled:
    """It changes too often to cache on disk, and a slip in it should raise rather than corrupt memory."""
    rule = numba.njit(update, boundscheck=True)
    return Compiled(rule, numba.njit(make_loop(reset_model, act_in_model, rule), nogil=True))


def _outside_values(update: Update) -> bytes:
    """numba freezes the variables that a rule reads from around it, so new values need new code."""
    outside = inspect.getclosurevars(update)
    values = {**outside.globals, **outside.nonlocals}.values()
    return pickle.dumps([v if isinstance(v, Number | tuple | np.ndarray) else id(v) for v in values])


def _is_built_in(update: Update) -> bool:
    return update.__module__.startswith(f"{__package__}.")
