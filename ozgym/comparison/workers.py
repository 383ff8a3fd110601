"""Spread runs over threads, processes or a cluster, so that whatever befalls one run spares the others."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing
from functools import cache, lru_cache
from typing import Any, NamedTuple

import cloudpickle
from joblib import Parallel, delayed

from agents.learning.rules import LEARNERS
from ozgym.comparison.runs import Check, Contender, Run


class Result(NamedTuple):
    """``key`` is worked out where the run was done: a worker with other code cannot pass for this one."""

    key: str = ""
    regrets: list[float] | None = None
    error: str = ""


Results = Generator[tuple[Run, Result], None, None]


def run_locally(runs: list[Run], workers: int) -> Results:
    """Each run with its result, as they finish.

    Our own learners release the GIL, so threads serve, and start at once. Other code holds it, or may crash.
    """
    ours = LEARNERS.values()
    yield from _in_threads([run for run in runs if run.contender.agent in ours], workers)
    # For n_jobs=1 joblib would stay in this process; two that are fed one run at a time keep it safe.
    options = {
        "backend": "loky",
        "n_jobs": max(workers, 2),
        "pre_dispatch": 1 if workers == 1 else "2*n_jobs",
    }
    yield from in_processes([run for run in runs if run.contender.agent not in ours], options, BrokenExecutor)


def _in_threads(runs: list[Run], workers: int) -> Results:
    abandoned = threading.Event()

    def check(*_: Any) -> None:
        if abandoned.is_set():  # nothing can stop a thread from outside
            raise CancelledError

    parallel = Parallel(workers, backend="threading", return_as="generator_unordered")
    try:
        yield from parallel(delayed(lambda run: (run, _attempt(run, check)))(run) for run in runs)
    finally:
        abandoned.set()


def in_processes(runs: list[Run], options: dict[str, Any], death: type[Exception]) -> Results:
    """A worker's ``death`` does not say which run caused it, so the unfinished go again, half at a time."""
    pack: Callable[[Any], bytes] = cache(cloudpickle.dumps)

    def job(number: int) -> Any:
        run = runs[number]
        parts = pack(run.task), pack(run.contender.agent), run.contender.settings
        return delayed(_attempt_packed)(number, *parts, run.seed, run.checkpoints)

    groups = [list(range(len(runs)))] if runs else []
    while groups:
        group, finished = groups.pop(), set()
        parallel = Parallel(**options, batch_size=1, return_as="generator_unordered")
        try:
            with closing(parallel(map(job, group))) as results:
                for number, result in results:
                    finished.add(number)
                    yield runs[number], result
        except death:
            if len(group) == 1:
                yield (
                    runs[group[0]],
                    Result(error="its process crashed or was killed, perhaps for want of memory"),
                )
            else:
                left = [number for number in group if number not in finished]
                groups += filter(None, [left[len(left) // 2 :], left[: len(left) // 2]])


def _attempt(run: Run, check: Check = lambda *_: None) -> Result:
    try:
        return Result(run.key, run.regrets(check))
    except (Exception, SystemExit) as error:
        return _failure(error)


def _attempt_packed(
    number: int, task: bytes, agent: bytes, settings: dict[str, Any], seed: int, checkpoints: tuple[int, ...]
) -> tuple[int, Result]:
    try:
        contender = Contender("", _unpacked_agent(agent), settings)
        return number, _attempt(Run(_unpacked_task(task), contender, seed, checkpoints))
    except Exception as error:
        return number, _failure(error)


# A worker keeps these between runs: a class that was unpacked afresh would be compiled afresh.
_unpacked_agent = lru_cache(maxsize=64)(cloudpickle.loads)
_unpacked_task = lru_cache(maxsize=2)(cloudpickle.loads)


def _failure(error: BaseException) -> Result:
    return Result(error=f"{type(error).__name__}: {error}")
