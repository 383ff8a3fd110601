"""Every form that a policy can take."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ozgym
from agents.scoring import policies
from ozgym import evaluate, problems

ACTIONS = np.array([1, 0, 0])


class Predictor:
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert deterministic
        return ACTIONS[observation], None


class Classifier:
    def predict(self, observations):
        return ACTIONS[observations]


@pytest.mark.parametrize(
    "policy",
    [
        ACTIONS,
        (1.0, 0.0, 0.0),
        np.eye(2)[ACTIONS],
        np.eye(2, dtype=bool)[ACTIONS],
        {"safe": "red", "risky": "blue"},
        {"safe": {"red": 1}, "risky": {"blue": 1, "red": 0}},
        Predictor(),
        Classifier(),
        lambda states: (ACTIONS[states], None),
        pd.Series(ACTIONS),
        pd.Series({"dead": 0, "safe": 1, "risky": 0}),
        pd.Series({"dead": "blue", "safe": "red", "risky": "blue"}),
        pd.DataFrame([[0, 1], [1, 0], [0, 1]], ["dead", "safe", "risky"], ["red", "blue"]),
        lambda states: ACTIONS[states],
        lambda states: np.eye(2, dtype=np.float32)[ACTIONS[states]],
    ],
)
def test_each_form_of_one_policy_scores_the_same(policy):
    # safe = 1 + risky, and risky = 2 + 0.9 safe.
    assert_allclose(evaluate(gym.make("ozgym/SafeRiskyDead-v0"), policy).values, [30, 29, 0])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0, 2, 0], "state 'risky' is 2"),
        ([0, -1, 0], "state 'risky' is -1"),
        ([0, 0.5, 0], "state 'risky' is 0.5"),
        ([0, np.nan, 0], "state 'risky' is nan"),
        ([0, 0], r"shape \(S,\)"),
        (["red"] * 3, "pass {state: action}"),
        ([[1, 0], [0.5, 0.4], [1, 0]], "state 'risky'.*sum to 0.9"),
        ([[1, 0], [2, -1], [1, 0]], "state 'risky'.*negative"),
        ([[1, 0], [1], [1, 0]], "one entry for each action"),
        ({"safe": "red"}, "no action for state 'risky'"),
        ({"safe": "red", "risky": "green"}, "no action 'green'"),
        (pd.Series({"safe": 0, "dead": 0}), "no entry for state 'risky'"),
        (pd.DataFrame(np.eye(2)[ACTIONS], columns=["red", "green"]), "no action 'green'"),
        (np.zeros((5, 3), int), "horizon=H"),
        (lambda states: np.ones((3, 2)), "softmax"),
        (lambda states: np.random.default_rng().dirichlet([1, 1], 3), "two ways"),
        (lambda states: 0, "batch of 3 observations"),
        (lambda states: states + 1, "state 'risky' is 2"),
    ],
)
@pytest.mark.parametrize("horizon", [None, 4])
def test_a_bad_policy_is_refused_by_name(policy, message, horizon):
    with pytest.raises(ValueError, match=message):
        evaluate(problems.safe_risky_dead(), policy, horizon=horizon)


def test_a_function_is_shown_the_environments_encoding_in_batches(monkeypatch):
    monkeypatch.setattr(policies, "MAX_BATCH", 4)
    env, shapes = gym.make("ozgym/GridWorld4x3-v0", observation="one_hot"), []
    weights = np.eye(4)[ozgym.solve(env).policy]

    def network(observations):
        shapes.append(observations.shape)
        return observations @ weights

    assert evaluate(env, network).regret == 0
    assert shapes == [(4, 11), (4, 11), (4, 11), (3, 11)]


def test_a_function_of_one_observation_learns_that_it_was_shown_many():
    with pytest.raises(ValueError, match="ambiguous") as caught:
        evaluate(problems.safe_risky_dead(), lambda state: 1 if state == 0 else 0)
    assert "batch of observations" in caught.value.__notes__[0]


def test_a_series_of_numbers_that_could_be_labels_or_indices_is_refused():
    mdp = ozgym.MDP.from_matrices([np.eye(2)] * 3, [0, 1], discount=0.9, actions=[1, 2, 3])
    with pytest.raises(ValueError, match="labels or indices"):
        evaluate(mdp, pd.Series([1, 2]))


@pytest.mark.parametrize("observation", ["index", "one_hot"])
def test_a_torch_module_is_a_policy(observation):
    torch = pytest.importorskip("torch")
    env = gym.make("ozgym/SafeRiskyDead-v0", observation=observation)
    layer = torch.nn.Embedding(3, 2) if observation == "index" else torch.nn.Linear(3, 2, bias=False)
    network = torch.nn.Sequential(layer.double(), torch.nn.Softmax(-1))
    chances = (layer.weight if observation == "index" else layer.weight.T).softmax(-1)
    assert_allclose(evaluate(env, network).probabilities, chances.detach())
    assert_allclose(evaluate(env, chances).probabilities, chances.detach())


def test_a_chain_is_made_only_from_one_table():
    mdp = problems.safe_risky_dead()
    with pytest.raises(ValueError, match="another chain at each step"):
        mdp.chain(ozgym.solve(mdp, horizon=3))
    with pytest.raises(TypeError, match="probabilities"):
        mdp.chain(Predictor())
    assert_allclose(mdp.chain(evaluate(mdp, Predictor()).probabilities).values()[:3], [30, 29, 0])


def test_a_learner_is_scored_greedy_or_as_it_explores():
    env = gym.make("ozgym/GridWorld4x3-v0")
    agent = ozgym.QLearning(env, seed=0).learn(100_000)
    greedy, exploring = evaluate(env, agent), evaluate(env, agent, deterministic=False)
    assert_array_equal(greedy.probabilities.argmax(axis=1), agent.policy)
    assert_allclose(exploring.probabilities, agent.action_probabilities())
    assert exploring.regret > greedy.regret


def test_an_agent_that_only_samples_has_no_exact_stochastic_score():
    with pytest.raises(ValueError, match="only samples"):
        evaluate(problems.safe_risky_dead(), Predictor(), deterministic=False)


def test_a_wrapper_that_changes_rewards_is_refused():
    env = gym.wrappers.TransformReward(gym.make("ozgym/SafeRiskyDead-v0"), abs)
    with pytest.raises(ValueError, match="TransformReward"):
        evaluate(env, ACTIONS)
