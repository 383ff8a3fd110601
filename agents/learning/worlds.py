"""Where a learner's experience comes from: straight from a model, or through an environment's ``step``."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from agents.learning.loop import NOT_STARTED, Update, compiled, make_loop
from agents.learning.spaces import Numbering
from agents.learning.tables import WORLD, Tables
from envs.inspection import wrappers_of
from envs.markov.mdp import MDP
from envs.markov.sampling import uniform
from envs.simulator import simulator_of


class ModelWorld:
    """Runs the compiled loop. The environment object is left alone; the episode is the agent's own."""

    slowness = 1

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.simulator = simulator_of(mdp)

    def run(self, update: Update, agent: Tables, episode: np.ndarray, *rest: Any) -> int:
        return compiled(update).loop(self.simulator, agent, episode, *rest)

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelWorld, (self.mdp,)


class StepWorld:
    """Runs the same loop in Python, through ``reset`` and ``step``, so that no wrapper is bypassed.

    A state's legal actions are those in the ``info["action_mask"]`` of its first sighting.
    """

    slowness = 200

    def __init__(self, env: gym.Env) -> None:
        self.env = env
        self.observations = Numbering.of(env.observation_space, "observation")
        self.actions = Numbering.of(env.action_space, "action")
        self.sighted: set[int] = set()
        self.left_as: tuple[Any, ...] | None = None
        self.seeded = False

    def run(self, update: Update, agent: Tables, episode: np.ndarray, *rest: Any) -> int:
        if self.left_as != self._condition():  # a first run, an interrupted one, or somebody else's steps
            episode["state"], self.seeded = NOT_STARTED, False
        self.left_as = None
        loop = make_loop(StepWorld.reset, StepWorld.act, compiled(update).update)
        n_episodes = loop(self, agent, episode, *rest)
        self.left_as = self._condition()
        return n_episodes

    def _condition(self) -> tuple[Any, ...]:
        """What another user of the environment would change: its generator, its counters, its position."""
        layers = *wrappers_of(self.env), self.env.unwrapped
        plain = int | str | tuple | np.integer
        values = [
            repr(value) for layer in layers for value in vars(layer).values() if isinstance(value, plain)
        ]
        return repr(self.env.np_random.bit_generator.state), values

    def reset(self, agent: Tables) -> int:
        seed = None if self.seeded else int(uniform(agent.streams, WORLD) * 2**31)
        observation, info = self.env.reset(seed=seed)
        self.seeded = True
        return self._sight(agent, observation, info)

    def act(self, agent: Tables, state: int, action: int) -> tuple[int, float, bool, bool]:
        observation, reward, terminated, truncated, info = self.env.step(self.actions.element(action))
        if not math.isfinite(reward):
            raise ValueError(f"action {action} in state {state} paid {reward}, which is not a finite number")
        return self._sight(agent, observation, info), float(reward), bool(terminated), bool(truncated)

    def _sight(self, agent: Tables, observation: Any, info: dict[str, Any]) -> int:
        state = self.observations.number(observation)
        if state not in self.sighted:
            self.sighted.add(state)
            legal = np.asarray(info.get("action_mask", ()), dtype=bool)
            if legal.shape == agent.q[state].shape and legal.any():
                agent.q[state, ~legal] = -np.inf
        return state
