"""An agent as the contents of an archive, with all that it needs to go on as if it had never stopped."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np

from agents.learning.curve import Curve
from agents.learning.learner import Learner
from agents.learning.loop import EPISODE, NOT_STARTED
from agents.learning.rules import LEARNERS
from agents.learning.schedules import Decay, Schedule
from agents.learning.spaces import Numbering
from envs.archive import checked_array, read_archive, write_archive
from envs.inspection import imported_model
from envs.markov.mdp import MDP
from envs.markov.storage import fingerprint

Agent = TypeVar("Agent", bound=Learner)


def save_agent(agent: Learner, path: str | Path) -> None:
    contents = {
        "rule": type(agent).__name__,
        "problem": agent._saved_problem if agent.env is None else _identity(agent.env),
        "observations": agent._observations,
        "actions": agent._actions,
        "discount": agent.discount,
        "step_size": _pack_schedule(agent.step_size),
        "exploration": _pack_schedule(agent.exploration),
        "episode_limit": agent.episode_limit,
        "q": agent.q_values,
        "visits": agent.visits,
        "memory": agent._packed_memory(),
        "streams": agent._streams,
        "episode": agent._episode,
        "curve": {name: np.array(column) for name, column in vars(agent.curve).items()},
    }
    write_archive(path, "agent", contents)


def load_agent(kind: type[Agent], path: str | Path, env: gym.Env | MDP | None) -> Agent:
    with read_archive(path, "agent") as saved:
        agent = object.__new__(_rule(kind, saved["rule"]))
        agent._observations, agent._actions = Numbering(*saved["observations"]), Numbering(*saved["actions"])
        agent._saved_problem = saved["problem"]
        agent.discount, agent.episode_limit = saved["discount"], saved["episode_limit"]
        agent.step_size = _unpack_schedule(saved["step_size"])
        agent.exploration = _unpack_schedule(saved["exploration"])
        agent.curve = Curve(**{name: column.tolist() for name, column in saved["curve"].items()})

        # Kernels will index by all of these, so none is taken on trust.
        shape = n_states, n_actions = agent._observations.size, agent._actions.size
        agent._q = checked_array(saved["q"], np.float64, shape)
        agent._visits = checked_array(saved["visits"], np.int64, shape)
        agent._state_visits = agent._visits.sum(axis=1)
        agent._streams = checked_array(saved["streams"], np.uint64, (2,))
        agent._episode = checked_array(saved["episode"], EPISODE, (1,))
        state, action, *_ = agent._episode.item()
        if not (NOT_STARTED <= state < n_states and 0 <= action < n_actions):
            raise ValueError("its episode stands outside its own table")
        agent._unpack_memory(saved["memory"])
        agent._tables()
    if env is not None:
        env = agent._as_env(env)
        _check_problem(agent, env, path)
        agent._attach(env)
    return agent


def _rule(asked: type[Agent], saved: str) -> Any:
    """The class to load: the one that was asked for, or any built-in rule if that was `Learner` itself."""
    built_in = {rule.__name__: rule for rule in LEARNERS.values()}
    if asked is Learner and saved in built_in:
        return built_in[saved]
    if asked.__name__ != saved:
        raise ValueError(f"it holds a {saved} agent; load it with {saved}.load")
    return asked


def _identity(env: gym.Env) -> dict[str, str | None]:
    inner = env.unwrapped
    model = getattr(inner, "mdp", None)
    if not isinstance(model, MDP):
        model = None
        with suppress(ValueError):  # not every environment has a table
            model = imported_model(inner, discount=1)
    return {"name": inner.spec.id if inner.spec else None, "model": fingerprint(model) if model else None}


def _check_problem(agent: Learner, env: gym.Env, path: str | Path) -> None:
    saved, given = agent._saved_problem, _identity(env)
    spaces = Numbering.of(env.observation_space, "observation"), Numbering.of(env.action_space, "action")
    key = "model" if saved["model"] and given["model"] else "name"
    if spaces != (agent._observations, agent._actions):
        difference = f"this one has {spaces[0].size:,} states and {spaces[1].size:,} actions"
    elif saved[key] and given[key] and saved[key] != given[key]:
        difference = (
            "this one's transitions or rewards differ" if key == "model" else f"this is {given['name']}"
        )
    else:
        return
    n_states, n_actions = agent.q_values.shape
    raise ValueError(
        f"{path} holds an agent for another problem: it learned {saved['name'] or 'a model'} "
        f"({n_states:,} states, {n_actions:,} actions), and {difference}"
    )


def _pack_schedule(schedule: Schedule) -> Any:
    return asdict(schedule) if isinstance(schedule, Decay) else schedule


def _unpack_schedule(saved: Any) -> Schedule:
    return Decay(**saved) if isinstance(saved, dict) else saved
