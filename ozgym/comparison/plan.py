"""From what a user asks to compare, to checked lists of tasks and contenders."""

import inspect
import itertools
import os
import runpy
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Number
from pathlib import Path
from typing import Any, Literal

import numpy as np

from agents.learning.learner import Learner
from agents.learning.rules import LEARNERS
from agents.planning.solve import solve
from agents.sb3.training import ALGORITHMS, setting_names
from envs.inspection import encoding_of, model_of, time_limit_of
from envs.markov.limits import check_count
from ozgym.comparison.runs import Contender, Task
from ozgym.sources import open_env, title_of


def tasks_of(problems: Any, discount: float | None, horizon: int | Literal["env"] | None) -> list[Task]:
    """Open and solve each problem, once for all its runs."""
    tasks = []
    for name, problem in _named(problems, _problem_name, "problem").items():
        if isinstance(problem, str | os.PathLike):
            problem = open_env(os.fspath(problem), discount=discount)
        mdp, limit = model_of(problem, discount), time_limit_of(problem)
        if horizon == "env" and limit is None:
            raise ValueError(f'horizon="env" needs a time limit, and {name} has none')
        optimum = solve(mdp, horizon=limit if horizon == "env" else horizon)
        tasks.append(Task(name, optimum, limit, encoding_of(problem, mdp).kind))
    return tasks


def contenders_of(agents: Any, settings: Mapping[str, Any]) -> list[Contender]:
    """Each agent with each combination of the settings that it takes. A list stands for alternatives."""
    contenders, unused = [], set(settings)
    for name, entry in _named(agents, _agent_name, "agent").items():
        given, own = entry if _has_settings(entry) else (entry, {})
        agent = _agent(given)
        takes = setting_names(agent) if isinstance(agent, str) else _learner_settings(agent)
        if unknown := set[str](own) - takes:
            raise ValueError(f"{name} has no setting {min(unknown)!r}; it has {', '.join(sorted(takes))}")
        unused -= takes
        grid = {key: value for key, value in settings.items() if key in takes} | dict(own)
        choices = [_alternatives(values) for values in grid.values()]
        if not all(choices):
            raise ValueError(f"a list of values for a setting of {name} is empty")
        contenders += [
            Contender(name, agent, dict(zip(grid, c, strict=True))) for c in itertools.product(*choices)
        ]
    if unused:
        raise ValueError(f"none of the agents has a setting {min(unused)!r}")
    return contenders


def _alternatives(values: Any) -> list[Any]:
    values = values.tolist() if isinstance(values, np.ndarray) else values
    return list(values) if type(values) in (list, tuple, range) else [values]


def seeds_of(seeds: int | Iterable[int]) -> range | list[int]:
    if isinstance(seeds, Number) or not isinstance(seeds, Iterable):
        return range(check_count(seeds, "seeds"))
    listed = [check_count(seed, "a seed", least=0) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be a count, or a list of different seeds, not {listed}")
    return listed


def _named(things: Any, name_of: Any, kind: str) -> dict[str, Any]:
    """One thing, several, or ``{name: thing}``, as the last. Namesakes are numbered."""
    if isinstance(things, Mapping):
        named = {str(name): thing for name, thing in things.items()}
    else:
        several = isinstance(things, Iterable) and not isinstance(things, str) and not _has_settings(things)
        named, seen = {}, Counter[str]()
        for thing in things if several else [things]:
            seen[name := name_of(thing)] += 1
            named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = thing
    if not named:
        raise ValueError(f"a comparison needs at least one {kind}")
    return named


def _has_settings(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], Mapping)


def _problem_name(problem: Any) -> str:
    if isinstance(problem, str | os.PathLike):
        return title_of(os.fspath(problem))
    spec = getattr(getattr(problem, "unwrapped", None), "spec", None)
    return spec.id if spec else "model"


def _agent_name(entry: Any) -> str:
    agent = entry[0] if _has_settings(entry) else entry
    return agent.__name__ if isinstance(agent, type) else str(agent).rpartition(":")[2]


def _agent(given: Any) -> type[Learner] | str:
    agent = given
    if isinstance(given, str):
        if given.lower() in ALGORITHMS:
            return given.lower()
        file, _, name = given.rpartition(":")
        agent = _defined_in(file).get(name) if file.endswith(".py") else LEARNERS.get(given.lower())
    if not (isinstance(agent, type) and issubclass(agent, Learner)):
        raise ValueError(
            f"{given!r} is not an agent; give one of {', '.join([*LEARNERS, *ALGORITHMS])}, "
            "or a subclass of Learner, which may be named as file.py:Class"
        )
    return agent


def _defined_in(file: str) -> dict[str, Any]:
    if (folder := str(Path(file).resolve().parent)) not in sys.path:
        sys.path.append(folder)  # it may import its neighbours
    try:
        return runpy.run_path(file)
    except Exception as error:
        raise ValueError(f"cannot run {file}: {type(error).__name__}: {error}") from error


def _learner_settings(rule: type[Learner]) -> set[str]:
    """The keywords of its constructor, and of each parent's for as long as ``**settings`` are handed up."""
    names = set()
    for constructor in (vars(kind)["__init__"] for kind in rule.__mro__ if "__init__" in vars(kind)):
        signature = inspect.getfullargspec(constructor)
        names |= {*signature.args, *signature.kwonlyargs}
        if signature.varkw is None:
            break
    return names - {"self", "env", "seed"}
