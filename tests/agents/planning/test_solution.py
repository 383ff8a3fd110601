"""What a planner's result does: act, print, draw, and come back from a file."""

import io
import pickle

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import ozgym
from envs.archive import read_archive, write_archive
from ozgym import problems

GRID = "ozgym/GridWorld4x3-v0"
PLANNERS = {
    "discounted": ozgym.solve,
    "horizon": lambda problem: ozgym.solve(problem, horizon=7),
    "average": ozgym.solve_average,
    "unfinished": lambda problem: next(ozgym.iterate_values(problem)),
}
any_planner = pytest.mark.parametrize("planner", PLANNERS.values(), ids=PLANNERS)


@pytest.mark.parametrize("observation", ["index", "one_hot", "coordinates"])
@any_planner
def test_predict_reads_what_the_environment_shows(planner, observation):
    env = gym.make(GRID, observation=observation)
    solution = planner(env)
    seen = [env.reset(options={"state": state})[0] for state in solution.mdp.states]
    assert [solution.predict(one)[0] for one in seen] == solution.policy.tolist()
    assert solution.predict(np.array(seen))[0].tolist() == solution.policy.tolist()


@pytest.mark.parametrize("observation", [-1, 11, 1.5, "up"])
def test_predict_refuses_what_is_no_state(observation):
    with pytest.raises(ValueError, match="not the observation of a state"):
        ozgym.solve(gym.make(GRID)).predict(observation)


def test_a_plan_for_a_horizon_counts_its_own_steps():
    solution = ozgym.solve(problems.safe_risky_dead(), horizon=30)
    assert (solution.action_at("safe"), solution.action_at("safe", step=28)) == ("blue", "red")
    counter, states = None, np.array([0, 1])
    for step in range(30):
        actions, counter = solution.predict(states, counter)
        assert actions.tolist() == solution.policies[step, states].tolist()
    with pytest.raises(ValueError, match="no step 30 in a plan for steps 0 to 29"):
        solution.predict(states, counter)
    assert solution.predict(states, counter - 1, episode_start=[True, False])[1].tolist() == [1, 30]


def test_the_q_values_of_a_horizon_are_the_first_step_s():
    solution = ozgym.solve(problems.safe_risky_dead(), horizon=2)
    np.testing.assert_allclose(solution.q_values[:2], [[2.1, 3], [2.9, 3.8]])


@any_planner
def test_a_saved_result_comes_back_whole(planner, tmp_path):
    env = gym.make(GRID, observation="one_hot")
    solution = planner(env)
    solution.save(tmp_path / "best.ozgym")
    for other in type(solution).load(tmp_path / "best.ozgym"), pickle.loads(pickle.dumps(solution)):
        assert repr(other) == repr(solution)
        for name in vars(solution).keys() - {"mdp", "encoding"}:
            np.testing.assert_array_equal(getattr(other, name), getattr(solution, name))
        assert other.predict(env.reset()[0])[0] == solution.policy[7]
        assert other.mdp.layout.tiles.shape == (3, 4)


def test_infinite_values_survive_saving(tmp_path):
    ozgym.solve(problems.land_of_oz(), discount=1).save(tmp_path / "best.ozgym")
    assert ozgym.Solution.load(tmp_path / "best.ozgym").values.tolist() == [np.inf] * 3


@pytest.mark.parametrize(
    "damage",
    [
        {"policy": np.full(11, 4)},
        {"policy": np.full(11, -1)},
        {"policy": np.zeros(10, int)},
        {"policy": None},
        {"policies": np.zeros((3, 11))},
        {"values": np.zeros(12)},
        {"values": "high"},
        {"error_bound": "small"},
        {"surprise": 1},
    ],
    ids=str,
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    path = tmp_path / "best.ozgym"
    ozgym.solve(gym.make(GRID)).save(path)
    with read_archive(path, "solution") as contents:
        pass
    write_archive(path, "solution", contents | damage)
    with pytest.raises(ValueError, match=r"cannot load .*best\.ozgym: its contents are damaged"):
        ozgym.Solution.load(path)


def test_another_kind_of_file_is_refused(tmp_path):
    problems.land_of_oz().save(tmp_path / "oz.ozgym")
    with pytest.raises(ValueError, match="a saved model, not a saved solution"):
        ozgym.Solution.load(tmp_path / "oz.ozgym")


def test_a_solution_prints_its_terms_and_labels():
    lines = repr(ozgym.solve(problems.safe_risky_dead())).splitlines()
    assert lines[0].startswith("Solution at discount 1, no horizon, error bound")
    assert [line.split() for line in lines[2:5]] == [
        ["safe", "120", "blue"],
        ["risky", "110", "blue"],
        ["dead", "0", "-"],
    ]
    assert "not converged" in repr(PLANNERS["unfinished"](problems.safe_risky_dead()))


def test_a_long_table_is_cut_short():
    text = repr(ozgym.solve(ozgym.grid_world(["." * 99 + "G"]), horizon=5))
    assert "horizon 5" in text
    assert "... 76 more states" in text


@any_planner
def test_a_notebook_shows_the_picture(planner):
    image = Image.open(io.BytesIO(planner(problems.grid_world_4x3(absorbing="forever"))._repr_png_()))
    assert np.asarray(image.convert("L")).std() > 10


def test_the_arrays_are_read_only():
    solution = ozgym.solve(problems.land_of_oz())
    for array in solution.values, solution.policy, solution.q_values, solution.optimal_actions:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
