"""What a rule sees of an agent and of a step, and the small operations that rules are written with."""

from typing import Any, NamedTuple

import numpy as np

from agents.learning.schedules import look_up
from envs.compiled import inlined
from envs.markov.sampling import uniform

# The agent's two random streams.
CHOICES, WORLD = 0, 1
# `index & NO_SIGN` shows the compiler that it is not negative, so numba's test for that is dropped.
NO_SIGN = 2**63 - 1


class Tables(NamedTuple):
    """Everything that an agent knows. An illegal action's ``q`` is -inf; ``memory`` is the rule's own."""

    q: np.ndarray
    visits: np.ndarray
    state_visits: np.ndarray
    memory: Any
    streams: np.ndarray
    step_sizes: np.ndarray
    explorations: np.ndarray
    discount: float


class Step(NamedTuple):
    """One transition to learn from.

    Attributes:
        next_action: what the agent has chosen to do next.
        discount: 0 if the episode terminated. A time limit leaves it as it is, so truncation bootstraps.
        size: the step size for this visit to ``state`` and ``action``.
        exploration: the chance of a random action in ``next_state``.
    """

    state: int
    action: int
    reward: float
    next_state: int
    next_action: int
    discount: float
    size: float
    exploration: float


@inlined
def nudge(q: np.ndarray, step: Step, future: float) -> None:
    """Q(s, a) += α (r + γ future − Q(s, a))"""
    target = step.reward + step.discount * future
    q[step.state, step.action] += step.size * (target - q[step.state, step.action])


@inlined
def best(values: np.ndarray) -> float:
    highest = values[0]
    for action in range(1, values.size):
        highest = max(highest, values[action])
    return highest


@inlined
def legal_mean(values: np.ndarray) -> float:
    total, count = 0.0, 0
    for action in range(values.size):
        if values[action] > -np.inf:
            total, count = total + values[action], count + 1
    return total / count


@inlined
def any_at_least(values: np.ndarray, least: float, draw: float) -> int:
    """A uniformly random action among those whose value is ``least`` or more."""
    count = 0
    for action in range(values.size):
        count += values[action] >= least
    to_skip = int(draw * count)
    for action in range(values.size):
        to_skip -= values[action] >= least
        if to_skip < 0:
            return action
    return 0


@inlined
def exploration_in(agent: Tables, state: int) -> float:
    return look_up(agent.explorations, agent.state_visits[state] + 1)


@inlined
def choose(agent: Tables, state: int) -> int:
    """ε-greedy: with chance ε any legal action, otherwise any of the best.

    A coin toss would mispredict a branch, so both choices are worked out, and only the rare cases branch.
    """
    values = agent.q[np.uint64(state)]
    winner, highest, runner_up = 0, values[0], -np.inf
    for action in range(1, values.size):
        winner = action if values[action] > highest else winner
        highest, runner_up = max(highest, values[action]), max(runner_up, min(highest, values[action]))
    draw = uniform(agent.streams, CHOICES) * values.size  # its whole part and its fraction are independent
    guess = int(draw)
    explores = draw - guess < exploration_in(agent, state)
    if (explores & (values[np.uint64(guess)] > -np.inf)) | ((not explores) & (highest > runner_up)):
        return winner + explores * (guess - winner)
    least = np.finfo(np.float64).min if explores else highest
    return any_at_least(values, least, uniform(agent.streams, CHOICES))
