"""What an activity is given, and what it reports."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from agents.planning.solution import Solution
from envs.env import MDPEnv
from envs.markov.chain import MarkovChain
from envs.markov.labels import Labels
from envs.markov.mdp import MDP
from envs.render.painter import Scene
from envs.render.palette import Heat, number

TITLES = {
    "value-iteration": "Value iteration",
    "policy-iteration": "Policy iteration",
    "q-learning": "Q-learning",
    "sarsa": "SARSA",
    "expected-sarsa": "Expected SARSA",
    "double-q": "Double Q-learning",
    "dyna-q": "Dyna-Q",
    "teach-q-learning": "Teach Q-learning",
    "against-the-optimum": "Against the optimum",
}


class Subject(NamedTuple):
    """What stays the same while the model is edited.

    ``states`` are the ones that ``policy`` knows. ``chain`` is set if the model stands for one.
    """

    time_limit: int | None = None
    observation: str = "index"
    seed: int = 0
    policy: Any = None
    states: Labels | None = None
    chain: MarkovChain | None = None


class Tuning(NamedTuple):
    """A learner's settings; None leaves it its own."""

    exploration: float | None = None
    step_size: float | None = None


@dataclass(frozen=True, eq=False)
class Sheet:
    """One panel of the screen. Its arrays are its own, as the activity moves on while it is drawn."""

    title: str
    facts: str = ""
    scene: Scene = field(default_factory=Scene)
    quantity: str = "value"
    q_heat: Heat = field(default_factory=Heat)
    visits: np.ndarray | None = None

    def seen_as(self, view: str) -> Sheet:
        """The sheet with its "values", "q", "policy" or "visits" to the fore, if it has them."""
        scene = self.scene
        if view == "q" and scene.q_values is not None:
            return replace(self, scene=replace(scene, wedges=True, heat=self.q_heat), quantity="Q-value")
        if view == "policy" and scene.chosen is not None:
            return replace(self, scene=replace(scene, values=None, q_values=None))
        if view == "visits" and self.visits is not None:
            heat = Heat(0, max(1, int(self.visits.max())), logarithmic=True)
            scene = replace(scene, values=self.visits, q_values=None, heat=heat, mistakes=None)
            return replace(self, scene=scene, quantity="visits")
        return self


@dataclass(frozen=True, eq=False)
class World:
    """A model as it stands, and its optimum if it has one."""

    subject: Subject
    mdp: MDP
    optimum: Solution | None = None

    def env(self, observation: str = "index") -> gym.Env:
        env, limit = MDPEnv(self.mdp, observation=observation), self.subject.time_limit
        return env if limit is None else gym.wrappers.TimeLimit(env, limit)

    def state_like(self, state: int | None, earlier: MDP) -> int | None:
        """The number here of a state of an ``earlier`` model, unless an edit has removed it."""
        return None if state is None else self.mdp.states.find(earlier.states[state])

    @cached_property
    def optimum_sheet(self) -> Sheet | None:
        best, terminal = self.optimum, self.mdp.terminal
        if best is None:
            return None
        heat, q_heat = (Heat.of(values, terminal, final=False) for values in (best.values, best.q_values))
        scene = Scene(best.values, best.optimal_actions, heat, best.q_values)
        facts = f"expected return {number(best.expected_return)} at discount {self.mdp.discount:g}"
        return Sheet("Exact optimum", facts, scene, q_heat=q_heat)

    def sheets(
        self, title: str, facts: str, scene: Scene, visits: np.ndarray | None = None
    ) -> tuple[Sheet, Sheet | None]:
        """A sheet and the optimum's, on one colour scale, so that equal values look equal in the two."""
        assert scene.values is not None
        best = self.optimum_sheet
        heat = q_heat = Heat.of(scene.values, self.mdp.terminal, final=False)
        if scene.q_values is not None:
            q_heat = Heat.of(scene.q_values, self.mdp.terminal, final=False)
        if best is not None:
            heat, q_heat = best.scene.heat.widened(heat), best.q_heat.widened(q_heat)
            best = replace(best, scene=replace(best.scene, heat=heat), q_heat=q_heat)
        return Sheet(title, facts, replace(scene, heat=heat), q_heat=q_heat, visits=visits), best


@dataclass
class Chart:
    """Named curves over a count of steps. Either the counts or the heights are on a logarithmic axis."""

    counted: str
    log_counts: bool = False
    curves: dict[str, tuple[tuple[int, float], ...]] = field(default_factory=dict)

    def add(self, name: str, count: int, height: float) -> None:
        """Points under 1% apart replace each other, which keeps a curve short however long the run."""
        points = self.curves.get(name, ())
        if len(points) > 1 and points[-1][0] < 1.01 * points[-2][0]:
            points = points[:-1]
        self.curves = self.curves | {name: (*points, (count, height))}


class Report(NamedTuple):
    """``chain`` is set if the sheets show probability that flows through one."""

    sheet: Sheet
    reference: Sheet | None = None
    chart: Chart | None = None
    note: str = ""
    chain: MarkovChain | None = None


class Activity(ABC):
    """Something that goes on step by step. Only the engine's thread touches one.

    Attributes:
        count: the steps since it began.
        owed: the steps that were asked for and are still to do.
        finished: whether there can be no more.
    """

    def __init__(self, world: World, method: str) -> None:
        self.world, self.method = world, method
        self.tuning = Tuning()
        self.restart()

    def restart(self) -> None:
        self.count, self.owed, self.finished = 0, 0, False

    def move_to(self, world: World) -> None:
        """Follow a change of the model."""
        self.world = world
        self.restart()

    def choose(self, choice: int) -> None:  # noqa: B027
        """Take the user's pick: an action when playing, a state to start from when flowing."""

    def advance(self, most: int) -> int:
        """Take up to ``most`` steps, but come back soon; return how many."""
        return 0

    @abstractmethod
    def report(self, at_rest: bool) -> Report:
        """How things stand. ``at_rest`` means that no more is coming, so it is worth any time to be exact."""
