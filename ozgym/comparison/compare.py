"""Run every agent on every problem with every seed, and keep each result as it comes."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import joblib
import numpy as np

from agents.learning.rules import LEARNERS
from envs.archive import read_archive, write_archive
from envs.markov.limits import check_count, check_size
from ozgym.comparison.plan import contenders_of, seeds_of, tasks_of
from ozgym.comparison.results import Comparison, Entry, Failure
from ozgym.comparison.runs import Run
from ozgym.comparison.workers import Result, Results, run_locally

# What a run costs in memory besides its scores, counted in scores.
RUN_OVERHEAD = 100


def compare(
    problems: Any,
    agents: Any = tuple(LEARNERS),
    settings: Mapping[str, Any] | None = None,
    *,
    seeds: int | Iterable[int] = 10,
    steps: int = 100_000,
    points: int = 20,
    discount: float | None = None,
    horizon: int | Literal["env"] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    keep: str | Path | None = "ozgym-output/runs",
    progress: Callable[[int, int], object] | None = None,
) -> Comparison:
    """The exact regret of each agent as it learns each problem. The result does not depend on the workers.

    A run that fails or is killed is listed in the result's ``failures``, with a warning; the others go on.

    Args:
        problems: an id, a file, an environment or an `MDP`; a list of them; or ``{name: problem}``.
        agents: a name such as "sarsa" or "ppo", a subclass of `Learner`, "file.py:Class", or a pair
            ``(agent, its own settings)``; a list of them; or ``{name: agent}``.
        settings: ``{name: value or list of values}``. An agent runs with each combination of those it takes.
        seeds: how many, from 0 up; or the seeds themselves.
        steps: the length of each run.
        points: how many times a run is scored, at even intervals.
        discount, horizon: as for `evaluate`. Agents learn at this discount too.
        workers: how many runs go at once on this machine. By default, one for each core.
        scheduler: the address of a Dask scheduler, to use its cluster instead.
        keep: the folder of finished runs, which are not done again. None reads and writes nothing.
        progress: called with the number of runs that are done and the number in all.
    """
    steps = check_count(steps, "steps")
    points = min(check_count(points, "points"), steps)
    if workers is not None and scheduler is not None:
        raise ValueError("give workers or a scheduler, not both: a cluster has workers of its own")
    workers = joblib.cpu_count() if workers is None else check_count(workers, "workers")
    contenders, seeds = contenders_of(agents, settings or {}), seeds_of(seeds)
    tasks = tasks_of(problems, discount, horizon)
    check_size(len(tasks) * len(contenders) * len(seeds) * (points + RUN_OVERHEAD), "entries of results")
    checkpoints = tuple(steps * point // points for point in range(1, points + 1))
    runs = [Run(*choice, checkpoints) for choice in itertools.product(tasks, contenders, seeds)]

    keys = {run: run.key for run in runs}  # before any run, which could change what they are made from
    results = {} if keep is None else {run: kept for run in runs if (kept := _kept(keep, keys[run]))}
    n_reused = len(results)
    with closing(_perform([run for run in runs if run not in results], workers, scheduler)) as finished:
        for run, result in finished:
            results[run] = result
            if keep is not None and not result.error:
                write_archive(_file(keep, result.key), "run", {"regrets": result.regrets})
            if progress is not None:
                progress(len(results), len(runs))

    if n_foreign := sum(not result.error and result.key != keys[run] for run, result in results.items()):
        warnings.warn(
            f"{n_foreign:,} runs were done by workers whose ozgym, Python, libraries or copy of your "
            "code is not as it is here; their results may differ too, and will not be reused",
            RuntimeWarning,
            stacklevel=2,
        )
    comparison = Comparison(np.array(checkpoints), horizon, *_gathered(runs, results), n_reused)
    for line in comparison.failure_report():
        warnings.warn(line, RuntimeWarning, stacklevel=2)
    return comparison


def _perform(runs: list[Run], workers: int, scheduler: str | None) -> Results:
    if scheduler is None or not runs:
        return run_locally(runs, workers)
    from ozgym.comparison.cluster import run_on_cluster

    return run_on_cluster(runs, scheduler)


def _file(folder: str | Path, key: str) -> Path:
    return Path(folder, f"{key[:32]}.npz")


def _kept(folder: str | Path, key: str) -> Result | None:
    """A finished run, unless its file is missing or damaged: then it is simply done again."""
    try:
        with read_archive(_file(folder, key), "run") as contents:
            return Result(key, contents["regrets"])
    except (FileNotFoundError, ValueError):
        return None


def _gathered(runs: list[Run], results: dict[Run, Result]) -> tuple[list[Entry], list[Failure]]:
    """In the order of ``runs``, whatever order they finished in."""
    entries, failures = [], []
    for (task, contender), group in itertools.groupby(runs, lambda run: (run.task, run.contender)):
        names = task.name, contender.name, contender.settings
        by_seed = {run.seed: results[run] for run in group}
        failures += [Failure(*names, seed, result.error) for seed, result in by_seed.items() if result.error]
        if curves := {seed: result.regrets for seed, result in by_seed.items() if not result.error}:
            regrets, best = np.array(list(curves.values())), task.optimum
            entries.append(Entry(*names, list(curves), regrets, best.expected_return, best.discount))
    return entries, failures
