"""Dyna-Q's model: for each pair that was tried, a tally of where it led."""

from typing import Any, NamedTuple

import numpy as np

from agents.learning.schedules import look_up
from agents.learning.tables import CHOICES, NO_SIGN, Step, Tables
from envs.archive import checked_array
from envs.compiled import inlined
from envs.markov.limits import check_count
from envs.markov.sampling import uniform

# A pair's tallies are linked by "next". The reward is a mean, which is all that an update needs.
TALLY = np.dtype(
    [("next_state", "i8"), ("terminated", "i8"), ("count", "i8"), ("reward", "f8"), ("next", "i8")]
)
NONE = -1
N_TRIED, N_TALLIES = 0, 1


class Model(NamedTuple):
    """``tried`` lists pairs; ``first`` (S, A) points into ``tallies``; ``used`` says how full both are."""

    planning_steps: int
    tried: np.ndarray
    first: np.ndarray
    tallies: np.ndarray
    used: np.ndarray


def empty_model(shape: tuple[int, ...], planning_steps: int) -> Model:
    first = np.full(shape, NONE, dtype=np.int64)
    return Model(
        planning_steps, np.zeros((first.size, 2), np.int64), first, np.zeros(0, TALLY), np.zeros(2, np.int64)
    )


def with_room(model: Model, n_steps: int) -> Model:
    """A model that can take ``n_steps`` more, even if each shows something new."""
    used = model.used[N_TALLIES]
    if used + n_steps <= len(model.tallies):
        return model
    tallies = np.zeros(2 * used + n_steps + 1024, TALLY)
    tallies[:used] = model.tallies[:used]
    return model._replace(tallies=tallies)


def packed(model: Model) -> dict[str, Any]:
    """What is saved of a model."""
    n_tried, n_tallies = model.used
    parts = {"tried": model.tried[:n_tried], "first": model.first, "tallies": model.tallies[:n_tallies]}
    return {"planning_steps": model.planning_steps, **parts}


def unpacked(saved: dict[str, Any], shape: tuple[int, ...]) -> Model:
    model = empty_model(shape, check_count(saved["planning_steps"], "planning_steps", least=0))
    first = checked_array(saved["first"], np.int64, shape)
    tried = checked_array(saved["tried"], np.int64, (int((first != NONE).sum()), 2))
    tallies = checked_array(saved["tallies"], TALLY, (len(saved["tallies"]),))
    limits = (first + 1, len(tallies) + 1), (tried, shape), (tallies["next_state"], shape[0])
    links_run_back = (tallies["next"] + 1, np.arange(len(tallies)) + 1)
    in_range = all(((indices >= 0) & (indices < limit)).all() for indices, limit in (*limits, links_run_back))
    if not in_range or (first[tuple(tried.T)] == NONE).any():
        raise ValueError("its model of the problem is damaged")
    model.tried[: len(tried)], model.used[:] = tried, (len(tried), len(tallies))
    return model._replace(first=first, tallies=tallies)


@inlined
def remember(model: Model, step: Step) -> None:
    terminated = step.discount == 0
    at = first = model.first[step.state, step.action]
    while at != NONE:
        tally = model.tallies[at]
        if tally["next_state"] == step.next_state and tally["terminated"] == terminated:
            break
        at = tally["next"]
    if first == NONE:
        model.tried[model.used[N_TRIED], 0], model.tried[model.used[N_TRIED], 1] = step.state, step.action
        model.used[N_TRIED] += 1
    if at == NONE:
        at = model.first[step.state, step.action] = model.used[N_TALLIES]
        model.used[N_TALLIES] += 1
        new = model.tallies[at]
        new["next_state"], new["terminated"], new["next"] = step.next_state, terminated, first
    tally = model.tallies[at]
    tally["count"] += 1
    tally["reward"] += (step.reward - tally["reward"]) / tally["count"]


@inlined
def imagine(agent: Tables) -> Step:
    """A pair that was tried, at random, and one of its outcomes in proportion to its count."""
    model = agent.memory
    draw = uniform(agent.streams, CHOICES) * model.used[N_TRIED]
    pair = model.tried[int(draw) & NO_SIGN]
    state, action = pair[0] & NO_SIGN, pair[1] & NO_SIGN
    visits = agent.visits[state, action]
    tally = model.tallies[model.first[state, action] & NO_SIGN]
    to_skip = int((draw - int(draw)) * visits) - tally["count"]
    while to_skip >= 0 and tally["next"] != NONE:
        tally = model.tallies[tally["next"]]
        to_skip -= tally["count"]
    discount = 0.0 if tally["terminated"] else agent.discount
    size = look_up(agent.step_sizes, visits)
    return Step(state, action, tally["reward"], tally["next_state"] & NO_SIGN, NONE, discount, size, 0.0)
