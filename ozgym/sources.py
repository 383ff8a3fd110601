"""From what a user types, an id or the name of a file, to the thing that it names."""

from __future__ import annotations

import difflib
import inspect
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from envs.env import MDPEnv
from envs.inspection import DISCOUNT_WITHOUT_MODEL, model_of, time_limit_of
from envs.markov.limits import check_count
from envs.markov.mdp import MDP
from envs.registry import NAMESPACE

if TYPE_CHECKING:
    from envs.markov.chain import MarkovChain

GYMNASIUM_NAMES = "FrozenLake", "FrozenLake8x8", "Taxi", "CliffWalking", "CliffWalkingSlippery"


def known_ids() -> dict[str, str]:
    """The full id for each short one: ours, then those of Gymnasium's that have a table."""
    specs = list(gym.registry.values())
    ours = {spec.name: spec.id for spec in specs if spec.namespace == NAMESPACE}
    return ours | {
        spec.name: spec.id for spec in specs if not spec.namespace and spec.name in GYMNASIUM_NAMES
    }


def find_id(source: str) -> str | None:
    """The registered id for ``source``: in any letter case, with or without namespace and version."""
    if source in gym.registry:
        return source
    for name, full in known_ids().items():
        spellings = name, full, full.rpartition("/")[2], full.rpartition("-")[0]
        if source.lower().replace("_", "") in map(str.lower, spellings):
            return full
    return None


def title_of(source: str) -> str:
    return find_id(source) or source


def open_env(source: str, **settings: Any) -> gym.Env:
    """`open_problem`, for a source that must have actions."""
    problem = open_problem(source, **settings)
    if not isinstance(problem, gym.Env):
        raise ValueError(f"{source} is a chain, which has no actions; try `ozgym chain {source}`")
    return problem


def open_problem(source: str, **settings: Any) -> gym.Env | MarkovChain:
    """A plain `MDPEnv` with its time limit, or a chain, for a name or a file. ``settings`` go to the problem.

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
        model, limit = MDP.from_env(original, discount=discount), time_limit_of(original)
    elif _is_file(source):
        from ozgym.files.problems import read_problem

        limit = settings.pop("max_episode_steps", None)
        if not isinstance(found := read_problem(source, **settings), MDP):
            return found
        model = found
    else:
        return _named_chain(source, settings, also=known_ids())
    env = MDPEnv(model, **presentation)
    return env if limit is None else gym.wrappers.TimeLimit(env, check_count(limit, "max_episode_steps"))


def open_chain(source: str, **settings: Any) -> MarkovChain:
    """A ready-made chain by name, or the chain in a file."""
    if not _is_file(source):
        return _named_chain(source, settings)
    if settings:
        raise ValueError("--set is for the ready-made chains, not for a file")
    from ozgym.files.problems import read_chain

    return read_chain(source)


def open_agent(path: str | Path, env: gym.Env) -> Any:
    """A saved learner, solution or stable-baselines3 model, which must belong to the problem of ``env``."""
    from agents import AverageSolution, Learner, Solution
    from agents.sb3.loading import is_model_file, load_model
    from envs.archive import kind_of
    from envs.markov.storage import fingerprint

    if is_model_file(path):
        return load_model(path)
    for kind in Solution, AverageSolution:
        if kind_of(path) == kind.kind:
            plan = kind.load(path)
            if fingerprint(plan.mdp) != fingerprint(model_of(env)):
                raise ValueError(f"{path} holds the solution of another problem, {plan.mdp}")
            return plan
    return Learner.load(path, env)


def _is_file(source: str) -> bool:
    return bool(Path(source).suffix) or Path(source).is_file()


def _make(full_id: str, settings: dict[str, Any]) -> gym.Env:
    try:
        return gym.make(full_id, **settings)
    except (TypeError, KeyError, gym.error.Error) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise ValueError(f"cannot make {full_id} with {settings}: {cause}") from None


def _named_chain(source: str, settings: dict[str, Any], also: Iterable[str] = ()) -> MarkovChain:
    """``also`` are the other names that a mistyped one might have meant."""
    from envs.problems.chains import CHAINS

    names = {name.lower(): name for name in (*also, *CHAINS)}
    typed = re.sub(r"^ozgym/|-v\d+$|[-_]", "", source.lower())
    if names.get(typed) not in CHAINS or re.search(r"-v\d+$", source):
        if find_id(source):
            raise ValueError(f"{source} has actions, so it is not a chain; try `ozgym solve {source}`")
        nearest = difflib.get_close_matches(typed, names, n=1, cutoff=0.4)
        hint = f"did you mean {names[nearest[0]]}? " if nearest else ""
        raise ValueError(f"there is no problem or file named {source!r}; {hint}`ozgym list` shows them all")
    build = CHAINS[names[typed]]
    known = list(inspect.signature(build).parameters)
    if unknown := settings.keys() - known:
        raise ValueError(
            f"{names[typed]} has no setting {min(unknown)!r}; it takes {', '.join(known) or 'none'}"
        )
    return build(**settings)
