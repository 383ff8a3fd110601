"""demo, list, solve, train and evaluate, as typed."""

import json
import subprocess
import sys

import pytest
from PIL import Image

import ozgym
from agents.learning.rules import LEARNERS
from ozgym.cli import COMMANDS, main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives what it printed, or its error."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr().out
        return stop.value.code or (json.loads(printed) if "--json" in line else printed)

    return run


def test_the_demo_solves_learns_scores_and_draws(run, tmp_path):
    rows = run("demo --json")
    assert [row["optimum"] for row in rows] == pytest.approx([120, 0.490684, 5], abs=1e-6)
    assert all(0 <= row["regret"] <= 0.01 * row["optimum"] for row in rows)
    assert all(Image.open(picture).width > 400 for row in rows for picture in row["pictures"])
    assert f"The pictures are in {tmp_path / 'ozgym-output'}" in run("demo")


def test_whatever_is_listed_can_be_solved(run):
    names = [problem["name"] for problem in run("list --json")["problems"]]
    assert {"GridWorld4x3", "Taxi"} < set(names)
    assert all(name in run("list") for name in names[:2])
    assert all(run(f"solve {name} --json")["converged"] for name in names)


@pytest.mark.parametrize("name", ["GridWorld4x3", "gridworld4x3", "GridWorld4x3-v0", "ozgym/GridWorld4x3-v0"])
def test_an_id_may_be_short(run, name):
    assert "(2, 0) 0.490684 up up" in " ".join(run(f"solve {name}").split())


@pytest.mark.parametrize(
    ("options", "key", "expected"),
    [
        ("SafeRiskyDead", "values", [120, 110, 0]),
        ("SafeRiskyDead --discount 0.9", "policy", ["red", "red", None]),
        ("SafeRiskyDead --method value-iteration", "values", [120, 110, 0]),
        ("SafeRiskyDead --method policy-iteration", "values", [120, 110, 0]),
        ("GridWorld4x3 --set absorbing=forever", "expected_return", 4.90684),
        ("GridWorld4x3 --discount 1 --set living-reward=-0.04", "expected_return", 0.705308),
        ("LandOfOz --average", "gain", 0.5),
        ("LandOfOz --discount 1", "values", ["inf"] * 3),
        ("FrozenLake --set is_slippery=no", "expected_return", 0.99**5),
        ("FrozenLake", "expected_return", 0.542025932),
        ("FrozenLake-v1 --discount 1 --horizon env", "expected_return", 0.744190288),
    ],
)
def test_solve_gives_the_known_answers(run, options, key, expected):
    assert run(f"solve {options} --json")[key] == pytest.approx(expected, abs=1e-5)


def test_a_saved_solution_scores_no_regret(run):
    run("solve Maze --save best.ozgym --image best.png --csv best.csv")
    assert Image.open("best.png").format == "PNG"
    assert run("evaluate Maze best.ozgym --json")["regret"] == 0
    assert "solution of another problem" in run("evaluate Dice best.ozgym")


@pytest.mark.parametrize("agent", LEARNERS)
def test_train_then_evaluate(run, agent):
    trained = run(f"train GridWorld4x3 --agent {agent} --steps 300 --save agent.ozgym --json")
    assert trained["agent"] == LEARNERS[agent].__name__
    assert run("evaluate GridWorld4x3 agent.ozgym --json")["values"] == trained["values"]
    resumed = run("train GridWorld4x3 --resume agent.ozgym --steps 700 --json")
    assert resumed == run(f"train GridWorld4x3 --agent {agent} --steps 1000 --json")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("solve GridWrld4x3", "did you mean GridWorld4x3?"),
        ("solve Maze --discount 2", "from 0 to 1"),
        ("solve Maze --horizon -3", "horizon"),
        ("solve Maze --tol -1", "tol"),
        ("solve GridWorld4x3 --set slop=1", "no setting 'slop'"),
        ("solve Dice --set slip=1", "slip"),
        ("solve Dice --set slip", "NAME=VALUE"),
        ("solve GridWorld --set size=100000", "OZGYM_MAX_ENTRIES"),
        ("solve CartPole-v1", "no transition table"),
        ("solve TardyProfessor", "ozgym chain"),
        ("chain Maze", "ozgym solve"),
        ("train Maze --resume agent.ozgym --agent sarsa", "leave out --agent"),
        ("solve Maze --csv out --save ./out", "would overwrite the output of --csv"),
        ("solve missing.csv", "missing.csv"),
        ("train Maze --agent qlearning", "did you mean 'q-learning'?"),
        ("train Maze --exploration 3", "exploration"),
        ("evaluate Maze missing.ozgym", "missing.ozgym"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(run, line, cause):
    error = run(line)
    assert error.startswith("error: ")
    assert cause in error
    assert "\n" not in error


@pytest.mark.parametrize(
    "line",
    ["solve mine.txt --csv", "train mine.txt --save", "view mine.txt --export", "chain mine.txt --image"],
)
def test_no_command_writes_over_its_input(run, line, tmp_path):
    (tmp_path / "mine.txt").write_text("S.G")
    assert "would overwrite the input" in run(f"{line} {tmp_path / 'mine.txt'}")
    assert (tmp_path / "mine.txt").read_text() == "S.G"


def test_only_save_may_replace_the_agent_that_is_resumed(run):
    run("train Maze --steps 10 --save agent.ozgym")
    assert "would overwrite the input" in run("train Maze --resume agent.ozgym --csv agent.ozgym")
    assert run("train Maze --resume agent.ozgym --steps 5 --save agent.ozgym --json")["steps"] == 15


def test_a_label_is_printed_as_text(run):
    labels = {"states": ["[bold]a\x1b[2J"], "actions": ["[/x]"]}
    ozgym.MDP.from_matrices([[[1]]], [1], discount=0.5, **labels).save("model.ozgym")
    assert [r"[bold]a\x1b[2J", "2", "[/x]", "[/x]"] in map(str.split, run("solve model.ozgym").splitlines())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(run, command):
    assert run(f"{command} --help").startswith(f"Usage: ozgym {command}")


def loaded_by(program):
    program += "; import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_importing_registers_the_ids_and_loads_nothing_heavy():
    heavy = {"numba", "scipy", "pygame", "torch", "matplotlib", "pandas", "sklearn"}
    for first, second in ("ozgym", "gymnasium"), ("gymnasium", "ozgym"):
        program = (
            f"import {first}, {second}; gymnasium.make('ozgym/GridWorld4x3-v0', render_mode='rgb_array')"
        )
        assert not loaded_by(program) & heavy
    assert not loaded_by("import ozgym.cli") & {*heavy, "numpy", "gymnasium"}


def test_every_public_name_resolves():
    assert all(getattr(ozgym, name) is not None for name in ozgym.__all__)
    assert not hasattr(ozgym, "slove")
