import csv

import gymnasium as gym
import numpy as np
import pytest

import ozgym
from ozgym.files.export import write_csv


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "@x", "+a", "-1+1", "\t=1", "-3", -2.5, np.float32(-1), (0, -1), 'a,\n"é"', None]
    write_csv(tmp_path / "out.csv", ["=name"], [[cell] for cell in cells])
    expected = [
        "'=name",
        "'=1+1",
        "'@x",
        "'+a",
        "'-1+1",
        "'\t=1",
        "-3",
        "-2.5",
        "-1.0",
        "(0, -1)",
        'a,\n"é"',
        "",
    ]
    assert rows_of(tmp_path / "out.csv") == [[cell] for cell in expected]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_csv(path := tmp_path / "out.csv", ["x"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_csv(path, ["x"], ([1 / x] for x in (1, 0)))
    assert (rows_of(path), list(tmp_path.iterdir())) == ([["x"], ["1"]], [path])


def test_a_solution_goes_by_label(tmp_path):
    ozgym.export_csv(ozgym.solve(ozgym.problems.safe_risky_dead()), tmp_path / "best.csv")
    header, *rows = rows_of(tmp_path / "best.csv")
    assert header == ["state", "action", "value"]
    assert [row[:2] for row in rows] == [["safe", "blue"], ["risky", "blue"], ["dead", ""]]
    assert [float(row[2]) for row in rows] == pytest.approx([120, 110, 0])


def test_a_score_adds_the_regret_and_the_chance_of_a_random_action(tmp_path):
    mdp, path = ozgym.problems.safe_risky_dead(), tmp_path / "score.csv"
    ozgym.export_csv(ozgym.evaluate(mdp, np.ones(3, dtype=int)), path)
    header, safe, *_ = rows_of(path)
    assert (header, safe[:2]) == (["state", "action", "value", "regret"], ["safe", "red"])
    assert list(map(float, safe[2:])) == pytest.approx([21, 99])
    ozgym.export_csv(ozgym.evaluate(mdp, np.tile([0.25, 0.75], (3, 1))), path)
    assert [row[:3] for row in rows_of(path)[:2]] == [
        ["state", "action", "probability"],
        ["safe", "red", "0.75"],
    ]


def test_the_long_run_average_gives_gain_and_bias(tmp_path):
    table = {
        "a": {"stay": [(1, "a", 1, False)], "go": [(1, "b", 0, False)]},
        "b": {"go": [(1, "a", 3, False)]},
    }
    mdp, path = ozgym.MDP.from_table(table, discount=1), tmp_path / "average.csv"
    ozgym.export_csv(ozgym.solve_average(mdp), path)
    header, first, _ = rows_of(path)
    assert (header, first[:2]) == (["state", "action", "gain", "bias"], ["a", "go"])
    assert list(map(float, first[2:])) == pytest.approx([1.5, -0.75])
    ozgym.export_csv(ozgym.evaluate(mdp, {"a": "stay", "b": "go"}, average=True), path)
    header, _, second = rows_of(path)
    assert header == ["state", "action", "gain", "bias", "regret"]
    assert list(map(float, second[2:])) == pytest.approx([1, 2, 0.5])


@pytest.mark.parametrize(
    ("name", "state", "action"), [("ozgym/Maze-v0", "(0, 0)", "right"), ("FrozenLake-v1", "0", "1")]
)
def test_a_learner_gives_what_it_believes(tmp_path, name, state, action):
    agent = ozgym.QLearning(gym.make(name))
    agent.q_values[0, 1] = 0.5
    ozgym.export_csv(agent, tmp_path / "agent.csv")
    assert rows_of(tmp_path / "agent.csv")[1] == [state, action, "0.5"]


def test_a_learner_loaded_without_its_problem_goes_by_index(tmp_path):
    agent = ozgym.QLearning(gym.make("ozgym/Maze-v0"))
    agent.q_values[0, 1] = 0.5
    agent.save(tmp_path / "agent")
    ozgym.export_csv(ozgym.QLearning.load(tmp_path / "agent"), tmp_path / "agent.csv")
    assert rows_of(tmp_path / "agent.csv")[1] == ["0", "1", "0.5"]


def test_anything_else_is_refused(tmp_path):
    with pytest.raises(TypeError, match="not MDP"):
        ozgym.export_csv(ozgym.problems.maze(), tmp_path / "out.csv")
