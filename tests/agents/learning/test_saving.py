"""A saved agent goes on as if it had never stopped, and only on its own problem."""

import gymnasium as gym
import numpy as np
import pytest

import ozgym
from agents.learning.rules import LEARNERS
from envs.archive import read_archive, write_archive
from ozgym import MDP, Decay, DynaQ, Learner, QLearning, Sarsa

FOUR_BY_THREE = "ozgym/GridWorld4x3-v0"


@pytest.fixture
def saved(tmp_path):
    QLearning(gym.make(FOUR_BY_THREE), seed=0).learn(5000).save(tmp_path / "agent.ozgym")
    return tmp_path / "agent.ozgym"


@pytest.mark.parametrize("rule", LEARNERS.values())
@pytest.mark.parametrize("env_id", [FOUR_BY_THREE, "ozgym/GamblersRuin-v0"])
def test_save_load_and_go_on_equals_an_unbroken_run(rule, env_id, tmp_path):
    def new():
        return rule(gym.make(env_id, max_episode_steps=7), 0.8, seed=1, exploration=Decay(0.3, floor=0.1))

    unbroken = new().learn(3000, record_every=1000)
    new().learn(1234, record_every=1000).save(tmp_path / "agent.ozgym")
    resumed = Learner.load(tmp_path / "agent.ozgym", gym.make(env_id, max_episode_steps=7))
    resumed.learn(3000 - 1234, record_every=1000)
    assert type(resumed) is rule
    assert np.array_equal(resumed.q_values, unbroken.q_values)
    assert np.array_equal(resumed.visits, unbroken.visits)
    assert resumed.curve == unbroken.curve


def test_without_an_environment_an_agent_predicts_and_can_be_saved_again(saved):
    agent = QLearning.load(saved)
    assert agent.predict(2)[0] == 1
    with pytest.raises(ValueError, match=r"load\(path, env\)"):
        agent.learn(1)
    agent.save(saved)
    assert QLearning.load(saved, gym.make(FOUR_BY_THREE)).learn(1).steps == 5001


def test_gymnasiums_environment_and_its_imported_model_are_one_problem(tmp_path):
    lake = gym.make("FrozenLake-v1")
    QLearning(lake, seed=0).learn(100).save(tmp_path / "agent.ozgym")
    assert QLearning.load(tmp_path / "agent.ozgym", MDP.from_env(lake, discount=0.99)).steps == 100
    with pytest.raises(ValueError, match="another problem"):
        QLearning.load(tmp_path / "agent.ozgym", gym.make("FrozenLake-v1", is_slippery=False))


@pytest.mark.parametrize(
    ("env_id", "settings", "difference"),
    [("ozgym/Maze-v0", {}, "16 states"), (FOUR_BY_THREE, {"slip": 0.2}, "transitions or rewards differ")],
)
def test_an_agent_for_another_problem_is_refused(saved, env_id, settings, difference):
    with pytest.raises(ValueError, match=f"another problem.*GridWorld4x3.*{difference}"):
        QLearning.load(saved, gym.make(env_id, **settings))


def test_the_wrong_rule_or_kind_of_file_is_named(saved):
    with pytest.raises(ValueError, match="holds a QLearning agent"):
        Sarsa.load(saved)
    with pytest.raises(ValueError, match="holds a saved agent, not a saved model"):
        MDP.load(saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved["episode"]["state"].fill(11),
        lambda saved: saved["episode"]["action"].fill(-1),
        lambda saved: saved["memory"]["tallies"]["next_state"].fill(99),
        lambda saved: saved["memory"]["tallies"]["next"].fill(0),
        lambda saved: saved["memory"]["tried"].fill(50),
        lambda saved: saved.update(q=np.zeros((3, 4))),
        lambda saved: saved.pop("streams"),
    ],
)
def test_no_index_in_a_file_is_trusted(damage, tmp_path):
    path = tmp_path / "agent.ozgym"
    DynaQ(ozgym.problems.grid_world_4x3(), seed=0).learn(500).save(path)
    with read_archive(path, "agent") as contents:
        damage(contents)
    write_archive(path, "agent", contents)
    with pytest.raises(ValueError, match=r"cannot load .*agent.ozgym"):
        DynaQ.load(path)
