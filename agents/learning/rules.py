"""The learning rules. Each moves Q(s, a) towards r + γ · future, and has its own idea of the future.

Section numbers are those of Sutton and Barto, Reinforcement Learning: An Introduction, second edition.
"""

from typing import Any

import numpy as np

from agents.learning import dyna
from agents.learning.learner import Learner
from agents.learning.schedules import Decay
from agents.learning.tables import CHOICES, Step, Tables, best, legal_mean, nudge
from envs.archive import checked_array
from envs.markov.limits import check_count
from envs.markov.sampling import uniform


class QLearning(Learner):
    """The future is the best next action's value, whatever the agent goes on to do (6.5)."""

    @staticmethod
    def update(agent: Tables, step: Step) -> None:
        nudge(agent.q, step, best(agent.q[step.next_state]))


class Sarsa(Learner):
    """The future is the value of the action that the agent really takes next (6.4).

    It values its own exploring, so by default the exploration fades.
    """

    default_step_size = Decay(0.55)
    default_exploration = Decay(0.35, scale=10)

    @staticmethod
    def update(agent: Tables, step: Step) -> None:
        nudge(agent.q, step, agent.q[step.next_state, step.next_action])


class ExpectedSarsa(Learner):
    """The future is SARSA's, averaged over the actions that the agent might take next (6.6)."""

    default_step_size = Sarsa.default_step_size
    default_exploration = Sarsa.default_exploration

    @staticmethod
    def update(agent: Tables, step: Step) -> None:
        values = agent.q[step.next_state]
        nudge(agent.q, step, (1 - step.exploration) * best(values) + step.exploration * legal_mean(values))


class DoubleQLearning(Learner):
    """Of two tables, one picks the next action and the other values it (6.7).

    So noise is not taken for promise. ``q_values`` is their mean.
    """

    def new_memory(self) -> np.ndarray:
        return np.stack([self.q_values, self.q_values])

    def _unpack_memory(self, saved: Any) -> None:
        self._memory = checked_array(saved, np.float64, (2, *self.q_values.shape))

    @staticmethod
    def update(agent: Tables, step: Step) -> None:
        heads = int(uniform(agent.streams, CHOICES) < 0.5)
        chooser, judge = agent.memory[heads], agent.memory[1 - heads]
        choice, highest = 0, -np.inf
        for action in range(agent.q.shape[1]):
            legal = agent.q[step.next_state, action] > -np.inf
            value = chooser[step.next_state, action] if legal else -np.inf
            choice, highest = action if value > highest else choice, max(value, highest)
        nudge(chooser, step, judge[step.next_state, choice])
        pair = step.state, step.action
        agent.q[pair] = (chooser[pair] + judge[pair]) / 2


class DynaQ(Learner):
    """Q-learning that also learns from ``planning_steps`` imagined steps after each real one (8.2).

    It imagines an outcome as often as it has seen it, so chance does not mislead it.
    """

    def __init__(self, *args: Any, planning_steps: int = 5, **settings: Any) -> None:
        self._planning_steps = check_count(planning_steps, "planning_steps", least=0)
        super().__init__(*args, **settings)

    def new_memory(self) -> dyna.Model:
        return dyna.empty_model(self.q_values.shape, self._planning_steps)

    @property
    def updates_per_step(self) -> int:  # type: ignore[override]
        return 1 + self._memory.planning_steps

    def _make_room(self, n_steps: int) -> None:
        self._memory = dyna.with_room(self._memory, n_steps)

    def _packed_memory(self) -> Any:
        return dyna.packed(self._memory)

    def _unpack_memory(self, saved: Any) -> None:
        self._memory = dyna.unpacked(saved, self.q_values.shape)

    @staticmethod
    def update(agent: Tables, step: Step) -> None:
        nudge(agent.q, step, best(agent.q[step.next_state]))
        dyna.remember(agent.memory, step)
        for _ in range(agent.memory.planning_steps):
            imagined = dyna.imagine(agent)
            nudge(agent.q, imagined, best(agent.q[imagined.next_state]))


LEARNERS: dict[str, type[Learner]] = {
    "q-learning": QLearning,
    "sarsa": Sarsa,
    "expected-sarsa": ExpectedSarsa,
    "double-q": DoubleQLearning,
    "dyna-q": DynaQ,
}
