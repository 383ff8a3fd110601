"""Read-only installs, races, threads, workers, Ctrl-C and large sizes."""

import importlib
import json
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numba.extending import is_jitted
from scipy import sparse

import ozgym
from ozgym import MDP, MDPVectorEnv, QLearning, problems
from ozgym.cli.guards import repeat_lost_interrupt

ROOT = Path(__file__).parents[1]
FOUR_BY_THREE = "ozgym/GridWorld4x3-v0"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

LEARN = """
import ozgym, core_ml
agent = ozgym.QLearning(ozgym.problems.safe_risky_dead(), seed=0).learn(100_000)
nearest = core_ml.KNeighborsClassifier(1).fit([[0], [1]], [0, 1]).predict([[0.9]])
print(agent.policy[:2], nearest, ozgym.__file__)
"""


def test_an_install_where_no_cache_can_be_written(tmp_path):
    # Permissions do not stop root, so a file stands wherever a cache's folder would be made.
    for package in "ozgym", "agents", "envs", "core_ml":
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(tmp_path.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home" / "cache"))
    printed = subprocess.check_output(
        [sys.executable, "-c", LEARN], cwd=tmp_path, env=os.environ | nowhere, text=True
    )
    assert printed.startswith(f"[0 0] [1] {tmp_path}")
    assert not list(tmp_path.rglob("*.nbi"))


def test_two_first_runs_at_once_leave_a_cache_that_a_third_uses(tmp_path):
    def start():
        command = [sys.executable, "-m", "ozgym", "solve", "GridWorld4x3", "--json"]
        cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.Popen(command, env=cache, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    *first_runs, third = *(run.communicate() for run in [start(), start()]), start().communicate()
    for printed, _ in *first_runs, third:
        assert json.loads(printed)["expected_return"] == pytest.approx(0.490684, abs=1e-6)
    assert any("Compiling" in remarks for _, remarks in first_runs)
    assert third[1] == ""


def test_threads_that_share_a_model_get_what_one_thread_gets():
    def work(mdp, seed):
        agent = QLearning(mdp, seed=seed).learn(200_000)
        envs = MDPVectorEnv(mdp, 64)
        envs.reset(seed=seed)
        states = [envs.step(np.ones(64, int))[0] for _ in range(50)]
        return agent.q_values, ozgym.solve(mdp).values, ozgym.evaluate(mdp, agent).state_regret, states

    shared, own = (problems.any_grid(size=30) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, [shared] * 8, range(8)))
    np.testing.assert_equal(together, [work(own, seed) for seed in range(8)])


@pytest.mark.parametrize("context", [pytest.param("fork", marks=posix_only), "spawn"])
def test_worker_processes_sample_as_this_one_does(context):
    ozgym.solve(problems.any_grid(size=200))  # whatever this starts must survive a fork
    runs = []
    for mode, options in ("async", {"context": context}), ("sync", {}):
        envs = gym.make_vec(FOUR_BY_THREE, 2, vectorization_mode=mode, vector_kwargs=options)
        envs.reset(seed=0)
        runs.append([envs.step([0, 1])[:4] for _ in range(50)])
        envs.close()
    np.testing.assert_equal(*runs)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_kernels_run_in_a_forked_worker_after_they_ran_here():
    def work():
        mdp = problems.garnet(n_states=20_000)
        return ozgym.evaluate(mdp, QLearning(mdp, seed=0).learn(10_000)).regret

    expected = work()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(int(work() != expected))
    assert os.waitpid(child, 0)[1] == 0


@posix_only
@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["compiled", "step"])
def test_ctrl_c_stops_learning_and_keeps_what_was_learned(wrap):
    agent = QLearning(wrap(gym.make(FOUR_BY_THREE)), seed=0).learn(1)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        agent.learn(10**15)
    assert 1 < (steps := agent.steps) < agent.learn(10).steps == steps + 10
    assert agent.values[3] > 0


def test_no_kernel_returns_what_ctrl_c_would_crash_while_it_is_boxed():
    def is_fragile(kind):
        named = isinstance(kind, type) and issubclass(kind, tuple)
        return named or (typing.get_origin(kind) is tuple and "ndarray" in str(kind))

    packages = map(importlib.import_module, ["envs", "agents", "core_ml"])
    modules = [m.name for p in packages for m in pkgutil.walk_packages(p.__path__, f"{p.__name__}.")]
    found = {
        value
        for module in modules
        for value in vars(importlib.import_module(module)).values()
        if is_jitted(value)
    }
    kernels = [kernel.py_func for kernel in found if not kernel.targetoptions.get("forceinline")]
    assert len(kernels) > 30
    assert [k.__name__ for k in kernels if is_fragile(typing.get_type_hints(k)["return"])] == []


def test_a_ctrl_c_that_python_would_ignore_is_repeated(monkeypatch):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    monkeypatch.setattr(sys, "unraisablehook", repeat_lost_interrupt)
    with pytest.raises(KeyboardInterrupt):
        Interrupted()
        for _ in range(1000):
            time.sleep(0.01)


# The command interrupts itself once it is inside the named function, however slow the machine is.
INTERRUPT = """
import os, signal, sys, threading, time, traceback
from ozgym.cli import main

def interrupt(place):
    def is_there():
        frame = sys._current_frames()[threading.main_thread().ident]
        names = [(f.f_globals.get("__name__", ""), f.f_code.co_name) for f, _ in traceback.walk_stack(frame)]
        return place in names and not any(module.startswith(("numba", "importlib")) for module, _ in names)

    seen = 0
    while seen < 5:
        time.sleep(0.05)
        seen += is_there()
    print("interrupting", file=sys.stderr, flush=True)
    os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(100)
threading.Thread(target=interrupt, args=[tuple(sys.argv[1].split(":"))], daemon=True).start()
main(sys.argv[2:])
"""


@posix_only
@pytest.mark.parametrize(
    ("place", "line", "files"),
    [
        ("agents.learning.learner:learn", f"train GridWorld4x3 --steps {10**15}", ["out"]),
        ("ozgym.cli.planning:_solved", "solve GridWorld --set size=1000 --discount 0.99999", []),
        ("ozgym.cli.planning:_solved", "solve GridWorld --set size=700 --method value-iteration", []),
        (
            "ozgym.cli.planning:_solved",
            "solve Garnet --set n_states=20000 --set n_actions=50 --horizon 9000",
            [],
        ),
    ],
)
def test_ctrl_c_ends_a_command_with_no_half_written_file(place, line, files, tmp_path):
    command = [sys.executable, "-c", INTERRUPT, place, *line.split(), "--save", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "interrupting\n" in process.stderr
            assert process.wait(timeout=10) == 130  # a second or two, and room for a busy machine
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
    assert [file.name for file in tmp_path.iterdir()] == files
    assert all(QLearning.load(tmp_path / file).steps > 0 for file in files)


@pytest.mark.parametrize(
    "call",
    [
        lambda: problems.any_grid(size=10**6),
        lambda: problems.garnet(n_states=10**11),
        lambda: MDP.from_functions(range(10**11), ["go"], float, lambda s, _: [(s, 1)], discount=0.9),
        lambda: MDP.from_arrays(sparse.coo_array((10**11, 10**11)), 0, discount=0.9),
        lambda: gym.make_vec(FOUR_BY_THREE, 10**11),
        lambda: ozgym.solve(problems.maze(), horizon=10**11),
        lambda: QLearning(
            gym.wrappers.TransformObservation(gym.make(FOUR_BY_THREE), int, gym.spaces.Discrete(10**11))
        ),
    ],
)
def test_what_cannot_fit_is_refused_with_its_size_and_the_limit(call):
    with pytest.raises(ValueError, match=r"too large: [\d,]{12,} .*limit is 200,000,000.*OZGYM_MAX_ENTRIES"):
        call()


def test_the_limit_can_be_changed(monkeypatch):
    monkeypatch.setenv("OZGYM_MAX_ENTRIES", "100")
    with pytest.raises(ValueError, match="the limit is 100;"):
        problems.four_rooms()


@pytest.mark.parametrize(
    "build",
    [
        lambda n: problems.any_grid(size=round(n**0.5)),
        lambda n: problems.garnet(n_states=n),
        lambda n: MDP.explore(
            0, "ab", lambda s, _: [(0.5, (s + 1) % n, s, False), (0.5, 0, 0, False)], discount=0.9
        ),
    ],
    ids=["grid", "garnet", "explore"],
)
def test_ten_times_the_size_takes_about_ten_times_the_memory(build, tmp_path):
    def peak(n_states):
        tracemalloc.start()
        mdp = build(n_states)
        assert ozgym.evaluate(mdp, QLearning(mdp, seed=0).learn(1000)).regret >= 0
        ozgym.solve(mdp).save(tmp_path / "best")
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    for n_states in 3000, 30_000:  # compiles and imports
        ozgym.evaluate(mdp := build(n_states), QLearning(mdp).learn(1)).regret  # noqa: B018
    assert peak(30_000) < 14 * peak(3000)
