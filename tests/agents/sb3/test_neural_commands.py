"""The commands with a neural agent, and everything without the optional libraries."""

import json
import subprocess
import sys

import gymnasium as gym
import pytest

import ozgym
from agents.sb3.loading import load_model
from agents.sb3.training import ALGORITHMS
from ozgym.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), "--json"])
        return stop.value.code or json.loads(capsys.readouterr().out)

    return run


def test_ppo_reaches_the_optimal_return_of_the_4x3_world(run):
    trained = run("train GridWorld4x3 --agent ppo --steps 20000")
    assert trained["regret"] == 0 and trained["expected_return"] == pytest.approx(0.490684, abs=1e-6)


@pytest.mark.parametrize("agent", ALGORITHMS)
def test_a_saved_model_scores_what_it_scored_in_training(run, agent):
    trained = run(f"train FrozenLake --discount 0.95 --agent {agent} --steps 500 --save model.zip")
    assert load_model("model.zip").gamma == 0.95
    scored = run("evaluate FrozenLake model.zip --discount 0.95")
    assert (scored["agent"], scored["regret"]) == (trained["agent"], trained["regret"])
    assert run("evaluate FrozenLake model.zip --discount 0.95 --stochastic")["regret"] != scored["regret"]
    assert "another problem" in run("evaluate Taxi model.zip --discount 0.95")


# The command interrupts itself in the middle of its third update.
INTERRUPTED = """
import signal, torch
from ozgym.cli import main

def step(*args, real=torch.optim.Adam.step, calls=[]):
    calls.append(real(*args))
    if len(calls) == 20:
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
torch.optim.Adam.step = step
main("train GridWorld4x3 --agent ppo --steps 1000000000 --save model.zip --json".split())
"""


def python(program, folder):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)


def test_ctrl_c_keeps_a_whole_model_of_what_was_learned(tmp_path):
    ended = python(INTERRUPTED, tmp_path)
    assert ended.returncode == 130 and "Traceback" not in ended.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["model.zip"]
    model = load_model(tmp_path / "model.zip")
    assert model.num_timesteps == 3 * 512
    assert (
        ozgym.evaluate(gym.make("ozgym/GridWorld4x3-v0"), model).regret == json.loads(ended.stdout)["regret"]
    )


WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["stable_baselines3", "sb3_contrib", "torch", "distributed", "dask"]))
from ozgym import RegretCallback, SB3VecEnv
from ozgym.cli import main

for make in SB3VecEnv, RegretCallback:
    try:
        make("ozgym/Dice-v0")
    except ImportError as error:
        print(error)
for line in "train Dice --agent ppo", "evaluate Dice model.zip", "compare Dice --agent dqn", \\
        "compare Dice --scheduler unused", "compare Dice --steps 10 --seeds 1 --json":
    try:
        main(line.split())
    except SystemExit as stop:
        print(stop.code)
"""


def test_without_the_extras_an_error_gives_the_install_line(run, tmp_path):
    run("train Dice --agent a2c --steps 1 --save model.zip")
    *need_sb3, needs_dask, compared, code = python(WITHOUT_EXTRAS, tmp_path).stdout.splitlines()
    assert [line.endswith('pip install ".[sb3]"') for line in need_sb3] == [True] * 5
    assert needs_dask.endswith('pip install ".[cluster]"')
    assert len(json.loads(compared)["entries"]) == 5 and code == "0"
