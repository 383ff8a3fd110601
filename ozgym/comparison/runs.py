"""One run: an agent, with its settings and a seed, learns a problem, and is scored as it goes."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pickle import PicklingError
from typing import Any

import gymnasium as gym
import numpy as np

from agents.learning.learner import Learner
from agents.learning.rules import LEARNERS
from agents.planning.solution import Solution
from agents.sb3.scoring import model_probabilities
from agents.sb3.training import make_model, train
from agents.scoring.evaluate import evaluate
from agents.scoring.policies import policy_table
from envs.env import MDPEnv
from ozgym.comparison.digests import digest, source_digest

# stable-baselines3 draws from the global generators, so two of its runs must not share a process at once.
GLOBAL_GENERATORS = threading.Lock()
# Called between steps; it raises if the run is no longer wanted.
Check = Callable[..., None]


@dataclass(frozen=True, eq=False)
class Task:
    """A problem as agents meet it, and its solution."""

    name: str
    optimum: Solution
    time_limit: int | None
    observation: str

    def make_env(self, observation: str) -> gym.Env:
        env = MDPEnv(self.optimum.mdp, observation=observation)
        return env if self.time_limit is None else gym.wrappers.TimeLimit(env, self.time_limit)

    def regret(self, policy: np.ndarray) -> float:
        best = self.optimum
        return float(evaluate(best.mdp, policy, horizon=best.horizon, optimum=best).regret)

    @cached_property
    def digest(self) -> str:
        mdp = self.optimum.mdp
        model = mdp.dynamics, mdp.legal, mdp.start, mdp.discount
        places = vars(mdp.layout) if self.observation == "coordinates" else None
        return digest([model, self.optimum.horizon, self.time_limit, self.observation, places])

    @cached_property
    def looks(self) -> str:
        """A digest of the labels and the layout, which only a user's own agent could read."""
        mdp = self.optimum.mdp
        return digest([repr([list(mdp.states), list(mdp.actions)]), getattr(mdp.layout, "__dict__", None)])


@dataclass(frozen=True, eq=False)
class Contender:
    """A `Learner` class or the name of a stable-baselines3 algorithm, with one choice of settings."""

    name: str
    agent: type[Learner] | str
    settings: dict[str, Any]

    @property
    def is_users(self) -> bool:
        return not isinstance(self.agent, str) and self.agent not in LEARNERS.values()

    @cached_property
    def digest(self) -> str:
        libraries = ("stable-baselines3", "sb3-contrib", "torch") if isinstance(self.agent, str) else ()
        versions = [version(library) for library in libraries]
        try:
            return digest([self.agent, self.settings, versions])
        except (TypeError, PicklingError) as error:
            raise ValueError(
                f"{self.name} refers to something that cannot go to another process, such as an open file "
                f"or a lock; make that inside the agent ({error})"
            ) from error


@dataclass(frozen=True, eq=False)
class Run:
    task: Task
    contender: Contender
    seed: int
    checkpoints: tuple[int, ...]

    @cached_property
    def key(self) -> str:
        """Equal for two runs only if they must give the same result."""
        problem = self.task.digest, self.task.looks if self.contender.is_users else ""
        return digest([source_digest(), problem, self.contender.digest, self.seed, self.checkpoints])

    def regrets(self, check: Check) -> list[float]:
        """Do the run. Gives the greedy policy's exact regret at each checkpoint."""
        agent = self.contender.agent
        if isinstance(agent, str):
            with GLOBAL_GENERATORS:
                return self._network_regrets(agent, check)
        return list(self._table_regrets(agent, check))

    def _table_regrets(self, rule: type[Learner], check: Check) -> Iterator[float]:
        agent = rule(self.task.make_env("index"), seed=self.seed, **self.contender.settings)
        mdp, scored = self.task.optimum.mdp, None
        for done, checkpoint in zip((0, *self.checkpoints), self.checkpoints, strict=False):
            agent.learn(checkpoint - done, progress=check)
            policy = agent.policy if rule.predict is Learner.predict else policy_table(mdp, mdp, agent, True)
            if policy.tobytes() != scored:
                scored, regret = policy.tobytes(), self.task.regret(policy)
            yield regret

    def _network_regrets(self, algorithm: str, check: Check) -> list[float]:
        env, mdp = self.task.make_env(self.task.observation), self.task.optimum.mdp
        model = make_model(algorithm, env, self.seed, **self.contender.settings)
        observations = env.get_wrapper_attr("encoding")(np.arange(mdp.n_states))
        regrets: list[float] = []

        def score_up_to(steps: int) -> None:
            while len(regrets) < len(self.checkpoints) and self.checkpoints[len(regrets)] <= steps:
                regrets.append(self.task.regret(model_probabilities(model, observations, mdp.legal)))

        # One step past a checkpoint, the model has learned from just the rollouts that fit before it.
        def after_step(_: int) -> None:
            check()
            score_up_to(model.num_timesteps - 1)

        train(model, self.checkpoints[-1], after_step)
        score_up_to(self.checkpoints[-1])
        return regrets
