"""Files that format version 1 wrote open, whole, for ever. The files in saved/ are never rewritten."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import core_ml
import ozgym
from agents.learning.rules import LEARNERS

V1 = Path(__file__).parent / "saved" / "v1"


@pytest.mark.parametrize(
    ("name", "state", "value", "layout"),
    [
        ("GridWorld4x3", (2, 0), 0.490684, ozgym.GridLayout),
        ("LandOfOz", "nice", 5, ozgym.GraphLayout),
        ("Dice", 0, 8.141795, ozgym.TableLayout),
    ],
)
def test_models(name, state, value, layout):
    mdp = ozgym.MDP.load(V1 / f"{name}.ozgym")
    assert ozgym.solve(mdp).value_of(state) == pytest.approx(value, abs=2e-6)
    assert type(mdp.layout) is layout


def test_solutions():
    best, limited = (ozgym.Solution.load(V1 / f"{name}.ozgym") for name in ("solution", "horizon"))
    assert (best.value_of((2, 0)), best.action_at((2, 0))) == (pytest.approx(0.490684, abs=2e-6), "up")
    assert (limited.horizon, limited.q_values.max(axis=1)) == (30, pytest.approx(limited.values))
    assert ozgym.AverageSolution.load(V1 / "average.ozgym").gain == pytest.approx([0.5] * 3)


@pytest.mark.parametrize("name", ["q-learning", "sarsa", "expected-sarsa", "double-q", "dyna-q"])
def test_agents(name):
    env = gym.make("ozgym/GridWorld4x3-v0")
    agent = ozgym.Learner.load(V1 / f"{name}.ozgym", env)
    assert (type(agent), agent.steps, agent.curve.steps) == (LEARNERS[name], 2000, [1000, 2000])
    assert ozgym.evaluate(env, agent).regret == pytest.approx(agent.curve.regrets[-1])
    assert agent.learn(10).steps == 2010


def test_networks():
    parity = core_ml.MLPClassifier.load(V1 / "mlp.npz")
    assert parity.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == ["same", "other", "other", "same"]
    lines = np.zeros((2, 8, 8))
    lines[0, 3, :] = lines[1, :, 3] = 1
    assert core_ml.ConvClassifier.load(V1 / "conv.npz").predict(lines).tolist() == ["row", "column"]
