"""Runs in other processes: on local workers and on a real Dask cluster, through crashes and Ctrl-C."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import gymnasium as gym
import numpy as np
import pytest
from distributed import LocalCluster

import ozgym
from agents.sb3.training import make_model, train
from ozgym.comparison import cluster as cluster_module

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")

GRID = "ozgym/GridWorld4x3-v0"
SMALL = {"steps": 600, "points": 3}
# Its labels are of a class that no worker can import.
PROBLEM = """
import enum, ozgym
Room = enum.Enum("Room", "HALL STUDY")
def moves(room, action):
    return [(room, 0.5), (room if action == "stay" else Room(3 - room.value), 0.5)]
model = ozgym.MDP.from_functions(list(Room), ["stay", "go"], lambda room: room.value, moves, discount=0.9)
"""
# Q-learning, but for what befalls some seeds.
AGENTS = """
import os, pathlib, signal, time, ozgym

class Fragile(ozgym.QLearning):
    def __init__(self, env, seed, folder=".", killed_once=-1, always_killed=-1, failing=-1, endless=-1):
        mark = pathlib.Path(folder, f"started-{seed}")
        is_first = not mark.exists()
        with mark.open("a") as file:
            print(os.getpid(), file=file)
        if seed == always_killed or (seed == killed_once and is_first):
            os.kill(os.getpid(), signal.SIGKILL)
        if seed == failing:
            raise RuntimeError("a slip")
        if seed == endless:
            time.sleep(600)
        super().__init__(env, seed=seed)
"""


@pytest.fixture(autouse=True)
def users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "problem.py").write_text(PROBLEM)
    (tmp_path / "mine.py").write_text(AGENTS)


def regrets_of(comparison):
    return [entry.regrets.tolist() for entry in comparison.entries]


def in_threads(problems, seeds):
    return regrets_of(ozgym.compare(problems, "q-learning", seeds=seeds, keep=None, **SMALL))


def test_a_crash_or_an_error_in_a_users_agent_costs_no_other_run(tmp_path):
    agent = "mine.py:Fragile", {"folder": str(tmp_path), "always_killed": 1, "failing": 0}
    with pytest.warns(RuntimeWarning, match="failed with seed"):
        found = ozgym.compare(GRID, agent, seeds=3, workers=1, **SMALL)
    assert [failure.error[:20] for failure in found.failures] == [
        "RuntimeError: a slip",
        "its process crashed ",
    ]
    assert regrets_of(found) == in_threads(GRID, [2])
    assert ozgym.compare(GRID, agent, seeds=[2], **SMALL).n_reused == 1


def test_a_users_problem_reaches_the_workers_whatever_its_labels(tmp_path):
    found = ozgym.compare("problem.py:model", "mine.py:Fragile", {"folder": str(tmp_path)}, seeds=4, **SMALL)
    assert regrets_of(found) == in_threads("problem.py:model", 4)


STUBBORN = """
import numpy as np, ozgym, preferences

class Stubborn(ozgym.QLearning):
    def predict(self, states, **_):
        from late import SHIFT
        return np.full(len(states), self.env.unwrapped.mdp.actions.index(preferences.ACTION) + SHIFT), None
"""


@pytest.mark.filterwarnings("error")
def test_workers_run_a_users_agent_as_it_is_here_and_now(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "stubborn.py").write_text(STUBBORN)
    (tmp_path / "preferences.py").write_text("ACTION = 'a'")
    (tmp_path / "late.py").write_text("SHIFT = 0")

    def regret(actions):
        table = {0: {action: [(1, 0, pay, False)] for pay, action in enumerate(actions)}}
        model = ozgym.MDP.from_table(table, discount=0.5, start=0)
        found = ozgym.compare(model, "stubborn.py:Stubborn", seeds=1, steps=1, workers=1)
        return round(found.entries[0].regrets.item(), 6)

    assert regret(["a", "b", "c"]) == 4
    assert regret(["c", "b", "a"]) == 0
    sys.modules["preferences"].ACTION = "b"
    (tmp_path / "late.py").write_text("SHIFT = +1")
    del sys.modules["late"]
    assert regret(["a", "b", "c"]) == 0  # with only one of the two changes, it would be 2


def test_a_worker_with_other_code_does_not_pass_for_this_one(monkeypatch, tmp_path):
    monkeypatch.setattr("ozgym.comparison.runs.source_digest", lambda: "another version")
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="1 runs were done by workers whose ozgym"):
            assert (
                ozgym.compare(GRID, "mine.py:Fragile", {"folder": str(tmp_path)}, seeds=1, **SMALL).n_reused
                == 0
            )


def test_a_network_in_a_worker_learns_as_it_does_here():
    env = gym.make(GRID, observation="one_hot")
    (entry,) = ozgym.compare(env, "ppo", seeds=[3], steps=2048, points=4).entries
    model, regrets = make_model("ppo", env, seed=3), []

    def score(_):
        if model.num_timesteps in (512 + 16, 1024 + 16, 1536 + 16):  # the first step after each update
            regrets.append(ozgym.evaluate(env, model).regret)

    regrets.append(ozgym.evaluate(env, train(model, 2048, score)).regret)
    assert entry.regrets[0] == pytest.approx(regrets) and np.ptp(regrets) > 0


@pytest.fixture
def cluster(tmp_path):
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 1}
    options = {"n_workers": 2, "threads_per_worker": 1, "local_directory": str(tmp_path / "dask")}
    with LocalCluster(
        host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler, **options
    ) as cluster:
        yield cluster


def test_a_cluster_outlives_a_killed_worker_and_a_run_that_kills_each_one(cluster, tmp_path):
    call = {"scheduler": cluster.scheduler_address, **SMALL}
    agent = "mine.py:Fragile", {"folder": str(tmp_path), "killed_once": 4, "always_killed": 9}
    found = ozgym.compare(GRID, agent, seeds=8, **call)
    assert regrets_of(found) == in_threads(GRID, 8) and not found.failures
    killed, successor, *_ = map(int, (tmp_path / "started-4").read_text().split())
    assert len({killed, successor, os.getpid()}) == 3

    with pytest.warns(RuntimeWarning, match="seed 9: its process crashed"):
        found = ozgym.compare(GRID, agent, seeds=[0, 8, 9], **call)
    assert found.n_reused == 1 and regrets_of(found) == in_threads(GRID, [0, 8])


def test_a_cluster_that_shuts_down_midway_ends_the_comparison(cluster):
    def shut_down(done, _):
        if done == 1:
            cluster.close()

    with pytest.raises(ConnectionError, match="lost the Dask scheduler"):
        ozgym.compare(
            GRID, "sarsa", seeds=200, scheduler=cluster.scheduler_address, progress=shut_down, **SMALL
        )
    assert ozgym.compare(GRID, "sarsa", seeds=200, **SMALL).n_reused > 0


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(cluster_module, "SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*deaf.getsockname())
        with pytest.raises(OSError, match=address):
            ozgym.compare(GRID, scheduler=address)


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    "options",
    [
        # One run is over at once and the other never; in threads, and in processes.
        f"--agent dyna-q --vary planning_steps=0,{10**6} --steps {10**6} --seeds 1",
        "--agent mine.py:Fragile --vary endless=1 --steps 600 --seeds 2",
    ],
)
def test_ctrl_c_ends_the_command_and_keeps_just_the_finished_runs(options, tmp_path):
    program = "import signal, ozgym.cli; signal.signal(2, signal.default_int_handler); ozgym.cli.main()"
    command = [sys.executable, "-c", program, "compare", "GridWorld4x3", "--workers", "2", *options.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            wait_for(lambda: any(tmp_path.glob("ozgym-output/runs/*.npz")))
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does: to the workers too
            _, printed = process.communicate(timeout=20)  # a worker that lived on would hold the pipe open
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 130
    assert printed.splitlines() == [
        "Stopped. Finished runs are kept in ozgym-output/runs; the same command goes on from there."
    ]
    assert [file.suffix for file in (tmp_path / "ozgym-output").rglob("*.*")] == [".npz"]
