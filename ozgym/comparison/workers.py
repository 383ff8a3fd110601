"""Spread runs over threads, processes or a cluster, so that whatever befalls one run spares the others."""

import secrets
import sys
import threading
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, closing, suppress
from functools import cache, lru_cache
from pickle import PicklingError
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle
from joblib import Parallel, delayed

from agents.learning.rules import LEARNERS
from ozgym.comparison.digests import digest, is_users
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
    others = [run for run in runs if run.contender.agent not in ours]
    # For n_jobs=1 joblib would stay in this process; two that are fed one run at a time keep it safe.
    options = {
        "backend": "loky",
        "n_jobs": max(workers, 2),
        "pre_dispatch": 1 if workers == 1 else "2*n_jobs",
        # joblib keeps its processes while this stays the same. Old ones may hold a module's old code.
        "initializer": len,
        "initargs": (digest({run.contender.agent for run in others if run.contender.is_users}),),
    }
    yield from in_processes(others, options, BrokenExecutor)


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
    pack: Callable[[Any], bytes] = cache(_packed)
    settings: Callable[[Contender], bytes] = cache(lambda contender: _packed(contender.settings))
    comparison = secrets.token_hex()

    def job(number: int) -> Any:
        run = runs[number]
        parts = pack(run.task), pack(run.contender.agent), settings(run.contender)
        return delayed(_attempt_packed)(number, comparison, *parts, run.seed, run.checkpoints)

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


def _packed(thing: Any) -> bytes:
    """With the user's own modules as they are here and now, and not as a worker would import them."""
    modules = [each for each in list(sys.modules.values()) if type(each) is ModuleType and is_users(each)]
    with suppress(TypeError, PicklingError), ExitStack() as undo:
        for name in {module.__name__ for module in modules} - cloudpickle.list_registry_pickle_by_value():
            if "__file__" in getattr(module := sys.modules.get(name), "__dict__", ()):
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(thing)
    return cloudpickle.dumps(thing)  # a module that holds an open file, say, can only be imported


def _attempt_packed(
    number: int,
    comparison: str,
    task: bytes,
    agent: bytes,
    settings: bytes,
    seed: int,
    checkpoints: tuple[int, ...],
) -> tuple[int, Result]:
    try:
        contender = Contender("", _unpacked_agent(agent, comparison), cloudpickle.loads(settings))
        return number, _attempt(Run(_unpacked_task(task), contender, seed, checkpoints))
    except Exception as error:
        return number, _failure(error)


@lru_cache(maxsize=64)
def _unpacked_agent(agent: bytes, comparison: str) -> Any:
    """Kept between runs, or it would be compiled afresh; but unpacking a later version overwrites a class."""
    return cloudpickle.loads(agent)


_unpacked_task = lru_cache(maxsize=2)(cloudpickle.loads)


def _failure(error: BaseException) -> Result:
    return Result(error=f"{type(error).__name__}: {error}")
