"""What all tabular learners share. A subclass adds only its rule."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np

from agents.learning.curve import Curve
from agents.learning.loop import EPISODE, NOT_STARTED, compiled, experience
from agents.learning.schedules import Decay, Schedule, checked_schedule, tabulated
from agents.learning.spaces import Numbering
from agents.learning.tables import Step, Tables
from agents.learning.worlds import ModelWorld, StepWorld
from envs.env import MDPEnv
from envs.inspection import DISCOUNT_WITHOUT_MODEL, is_plain, model_of, time_limit_of
from envs.markov.limits import check_count, check_size
from envs.markov.mdp import MDP, checked_discount
from envs.markov.sampling import new_streams

if TYPE_CHECKING:
    from agents.planning.solution import Solution

# The loop comes back to Python, and so to Ctrl-C, after reading about this many Q-values.
WORK_PER_CALL = 1 << 21


class Learner:
    """Learns a table of Q-values from samples alone, acting ε-greedily. Subclasses define `update`.

    Args:
        env: a Gymnasium environment with Discrete spaces (or Tuples of them), or an `MDP`.
        discount: the model's unless given; 0.99 where the environment has no model.
        seed: fixes the whole run.
        step_size: a constant, or a `Decay` in the visits to the state and action.
        exploration: the chance of a random action: a constant, or a `Decay` in the visits to the state.
        initial_value: what every Q-value starts at. An optimistic one drives exploration.
        episode_limit: restart an episode after this many steps, or at the environment's time limit if
            that is sooner. With neither, after long enough to cross the problem and outlast the discount.

    Attributes:
        q_values: (S, A), -inf where illegal. ``visits`` counts the steps that each entry has learned from.
        curve: see `Curve`.
    """

    default_step_size: Schedule = Decay(0.6)
    default_exploration: Schedule = 0.3
    updates_per_step = 1
    # An agent that was loaded without an environment has neither, and can only predict.
    env: gym.Env | None = None
    _world: ModelWorld | StepWorld | None = None
    _saved_problem: dict[str, str | None]

    def __init__(
        self,
        env: gym.Env | MDP,
        discount: float | None = None,
        seed: int | None = None,
        *,
        step_size: Schedule | None = None,
        exploration: Schedule | None = None,
        initial_value: float = 0.0,
        episode_limit: int | None = None,
    ) -> None:
        env = self._as_env(env)
        self._observations = Numbering.of(env.observation_space, "observation")
        self._actions = Numbering.of(env.action_space, "action")
        shape = self._observations.size, self._actions.size
        check_size(math.prod(shape), "Q-values")
        if not math.isfinite(initial_value):
            raise ValueError(f"initial_value must be finite, not {initial_value}")

        own = getattr(env.unwrapped, "mdp", None)
        default_discount = own.discount if isinstance(own, MDP) else DISCOUNT_WITHOUT_MODEL
        self.discount = checked_discount(default_discount if discount is None else discount)
        self.step_size = self.default_step_size if step_size is None else step_size
        self.exploration = self.default_exploration if exploration is None else exploration
        self.episode_limit = None if episode_limit is None else check_count(episode_limit, "episode_limit")
        self.curve = Curve()

        self._q = np.full(shape, float(initial_value))
        self._attach(env)
        self._visits = np.zeros(shape, dtype=np.int64)
        self._state_visits = np.zeros(shape[0], dtype=np.int64)
        self._memory = self.new_memory()
        self._streams = new_streams(None if seed is None else check_count(seed, "seed", least=0), 2)
        self._episode = np.array([(NOT_STARTED, 0, 0, 0.0)], dtype=EPISODE)
        self._tables()  # checks the settings

    @staticmethod
    def _as_env(problem: gym.Env | MDP) -> gym.Env:
        if not isinstance(problem, gym.Env | MDP):
            raise TypeError(f"a learner takes one Gymnasium environment or an MDP, not {problem!r}")
        return MDPEnv(problem) if isinstance(problem, MDP) else problem

    def _attach(self, env: gym.Env) -> None:
        self.env = env
        if is_plain(env):
            self._world = ModelWorld(model_of(env))
            self._q[~self._world.mdp.legal] = -np.inf
        else:
            self._world = StepWorld(env)

    @staticmethod
    def update(agent: Tables, step: Step) -> None:
        """The rule: change ``agent.q`` in the light of ``step``. numba compiles it."""
        raise NotImplementedError("a subclass of Learner must define update(agent, step)")

    def new_memory(self) -> Any:
        """What else the rule keeps, as ``agent.memory``: an array, or a plain tuple of them."""
        return ()

    def _make_room(self, n_steps: int) -> None:
        """Grow ``_memory``, if the rule must, before it learns from ``n_steps`` more."""

    def _packed_memory(self) -> Any:
        return self._memory

    def _unpack_memory(self, saved: Any) -> None:
        self._memory = saved

    def learn(
        self, steps: int, record_every: int | None = None, progress: Callable[[int], object] | None = None
    ) -> Self:
        """Take ``steps`` more steps, from where the last call stopped. Ctrl-C keeps what was learned.

        With ``record_every``, `curve` gets a record whenever the total is a multiple of it. ``progress`` is
        called now and then with the number of steps that are newly done.
        """
        done = self.steps
        goal = done + check_count(steps, "steps", least=0)
        interval = goal if record_every is None else check_count(record_every, "record_every")
        if self._world is None:
            raise ValueError("this agent was loaded without an environment; use load(path, env) to go on")
        work_per_step = self._actions.size * self.updates_per_step * self._world.slowness
        per_call = max(1, WORK_PER_CALL // work_per_step)
        update, limit, returns = type(self).update, self._limit(), np.empty(min(per_call, goal - done))
        while done < goal:
            n_steps = min(per_call, goal - done, interval - done % interval)
            self._make_room(n_steps)
            n_episodes = self._world.run(update, self._tables(), self._episode, n_steps, limit, returns)
            done += n_steps
            if record_every is not None:
                self.curve.episode_returns += returns[:n_episodes].tolist()
                if done % interval == 0:
                    self.curve.record(done, self._regret())
            if progress is not None:
                progress(n_steps)
        return self

    def observe(self, state: Any, action: Any, reward: float, next_state: Any, terminated: bool) -> None:
        """Learn from one transition that happened elsewhere, given as the environment's ``step`` sees it."""
        state, next_state = self._observations.number(state), self._observations.number(next_state)
        action = self._actions.number(action)
        if not math.isfinite(reward):
            raise ValueError(f"the reward must be finite, not {reward}")
        if self._q[state, action] == -np.inf:
            action = int(np.isfinite(self._q[state]).argmax())  # what an illegal action acts as
        self._make_room(1)
        agent = self._tables()
        step = Step(*experience(agent, state, action, float(reward), next_state, bool(terminated)))
        compiled(type(self).update).update(agent, step)

    @property
    def q_values(self) -> np.ndarray:
        return self._q

    @property
    def visits(self) -> np.ndarray:
        return self._visits

    @property
    def values(self) -> np.ndarray:
        """(S,): what the agent believes each state is worth. `evaluate` tells what it is really worth."""
        return self._q.max(axis=1)

    @property
    def policy(self) -> np.ndarray:
        """(S,): the greedy action, the lowest one where several tie."""
        return self._q.argmax(axis=1)

    @property
    def steps(self) -> int:
        """How many steps the agent has learned from."""
        return int(self._state_visits.sum())

    @property
    def state(self) -> int | None:
        """Where the agent's episode stands; None between episodes."""
        state = int(self._episode["state"][0])
        return None if state == NOT_STARTED else state

    def action_probabilities(self, states: Any = slice(None)) -> np.ndarray:
        """(S, A): the ε-greedy chances that the agent acts by while it learns."""
        q, schedule = self._q[states], checked_schedule(self.exploration, "exploration")
        visits = np.asarray(self._state_visits[states])[..., None]
        epsilon = schedule(visits + 1) if isinstance(schedule, Decay) else schedule
        legal, best = q > -np.inf, q == q.max(axis=-1, keepdims=True)
        exploring, greedy = legal / legal.sum(-1, keepdims=True), best / best.sum(-1, keepdims=True)
        return epsilon * exploring + (1 - epsilon) * greedy

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Any, None]:
        """Act on one observation or a batch, as in stable-baselines3; ε-greedy unless deterministic."""
        states = self._observations.numbers(observation)
        if deterministic:
            return self._actions.element(self._q[states].argmax(axis=-1)), None
        cumulative = self.action_probabilities(states).cumsum(axis=-1)
        draws = self._prediction_rng.random((*states.shape, 1)) * cumulative[..., -1:]
        return self._actions.element((cumulative > draws).argmax(axis=-1)), None

    def save(self, path: str | Path) -> None:
        """Write everything that the agent needs to go on. A failed write leaves an older file whole."""
        from agents.learning.storage import save_agent

        save_agent(self, path)

    @classmethod
    def load(cls, path: str | Path, env: gym.Env | MDP | None = None) -> Self:
        """Read a saved agent. With ``env``, which must be the problem it learned, it can go on learning."""
        from agents.learning.storage import load_agent

        return load_agent(cls, path, env)

    def _tables(self) -> Tables:
        step_sizes = tabulated(checked_schedule(self.step_size, "step_size"))
        explorations = tabulated(checked_schedule(self.exploration, "exploration"))
        known = self._q, self._visits, self._state_visits, self._memory, self._streams
        return Tables(*known, step_sizes, explorations, checked_discount(self.discount))

    def _limit(self) -> int:
        if given := [limit for limit in (self.episode_limit, time_limit_of(self.env)) if limit]:
            return min(given)
        return max(100, 4 * len(self._q), round(5 / max(1 - self.discount, 0.005)))

    def _regret(self) -> float:
        from agents.scoring.evaluate import evaluate

        optimum = self._optimum
        return math.nan if optimum is None else evaluate(optimum.mdp, self.policy, optimum=optimum).regret

    @cached_property
    def _optimum(self) -> Solution | None:
        from agents.planning.solve import solve

        with suppress(ValueError):
            return solve(model_of(self.env, self.discount))
        return None

    @cached_property
    def _prediction_rng(self) -> np.random.Generator:
        """Apart from the learning streams, so that asking for actions never changes a run."""
        return np.random.default_rng(self._streams)

    def __repr__(self) -> str:
        n_states, n_actions = self._q.shape
        return (
            f"{type(self).__name__}({n_states:,} states, {n_actions:,} actions, "
            f"discount {self.discount:g}, {self.steps:,} steps learned)"
        )
