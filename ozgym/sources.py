"""From what a user types, an id or the name of a file, to an environment."""

import difflib
from pathlib import Path
from typing import Any

import gymnasium as gym

from agents.learning.learner import DISCOUNT_WITHOUT_MODEL
from envs.env import MDPEnv
from envs.inspection import time_limit_of
from envs.markov.mdp import MDP
from envs.registry import NAMESPACE

GYMNASIUM_NAMES = "FrozenLake", "FrozenLake8x8", "Taxi", "CliffWalking", "CliffWalkingSlippery"


def known_ids() -> dict[str, str]:
    """The full id for each short one: ours, then those of Gymnasium's that have a table."""
    specs = list(gym.registry.values())
    ours = {spec.name: spec.id for spec in specs if spec.namespace == NAMESPACE}
    return ours | {
        spec.name: spec.id for spec in specs if not spec.namespace and spec.name in GYMNASIUM_NAMES
    }


def find_id(source: str) -> str | None:
    """The registered id that ``source`` stands for, in any letter case, with or without namespace and version."""
    if source in gym.registry:
        return source
    for name, full in known_ids().items():
        if source.lower() in map(str.lower, (name, full, full.rpartition("/")[2], full.rpartition("-")[0])):
            return full
    return None


def title_of(source: str) -> str:
    return find_id(source) or source


def open_env(source: str, **settings: Any) -> gym.Env:
    """A plain `MDPEnv`, with its time limit, for an id or a file. ``settings`` go to the problem.

    Gymnasium's own ids come through `MDP.from_env`, at discount 0.99 unless one is given.
    """
    settings = {name: value for name, value in settings.items() if value is not None}
    full_id = find_id(source)
    if full_id is not None and gym.spec(full_id).namespace == NAMESPACE:
        return _make(full_id, settings)

    presentation = {name: settings.pop(name) for name in ("render_mode", "observation") if name in settings}
    if full_id is not None:
        discount = settings.pop("discount", DISCOUNT_WITHOUT_MODEL)
        original = _make(full_id, settings)
        mdp, limit = MDP.from_env(original, discount=discount), time_limit_of(original)
    else:
        limit = settings.pop("max_episode_steps", None)
        mdp = _read(source, settings)
    env = MDPEnv(mdp, **presentation)
    return env if limit is None else gym.wrappers.TimeLimit(env, limit)


def _make(full_id: str, settings: dict[str, Any]) -> gym.Env:
    try:
        return gym.make(full_id, **settings)
    except (TypeError, KeyError, gym.error.Error) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise ValueError(f"cannot make {full_id} with {settings}: {cause}") from None


def _read(source: str, settings: dict[str, Any]) -> MDP:
    if not (Path(source).suffix or Path(source).exists()):
        names = {name.lower(): name for name in known_ids()}
        typed = source.rpartition("/")[2].partition("-v")[0].lower()
        nearest = difflib.get_close_matches(typed, names, n=1, cutoff=0.4)
        hint = f"did you mean {names[nearest[0]]}? " if nearest else ""
        raise ValueError(
            f"there is no problem or file named {source!r}; {hint}`ozgym list` shows the problems"
        )
    from ozgym.files.problems import read_problem

    try:
        problem = read_problem(source, **settings)
    except TypeError as error:
        raise ValueError(f"cannot read {source} with {settings}: {error}") from None
    if not isinstance(problem, MDP):
        raise ValueError(f"{source} holds a chain, which has no actions; try `ozgym chain {source}`")
    return problem
