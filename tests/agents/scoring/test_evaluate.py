import pickle
import random
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ozgym
from ozgym import MDP, evaluate, problems
from tests.agents import oracle

SEEDS = st.integers(0, 10**6)


def floats(exact):
    return np.array(exact, dtype=float)


def mixed_policy(model, seed):
    """Random chances for each legal action, and the one-action model that they make."""
    rng, chances, table = random.Random(seed), np.zeros(model.mdp().legal.shape), []
    for state, actions in enumerate(model.table):
        picks = rng.choices(list(actions), k=rng.choice([1, 1, 4]))
        np.add.at(chances[state], picks, 1 / len(picks))
        table.append({0: [(p / len(picks), *rest) for action in picks for p, *rest in actions[action]]})
    return chances, oracle.Model(table, model.discount)


def paying(model, reward):
    """The same one-action model at discount 1, where an outcome pays ``reward(terminated)``."""
    table = [{0: [(p, to, reward(end), end) for p, to, _, end in row[0]]} for row in model.table]
    return oracle.Model(table, Fraction(1))


@given(SEEDS, st.sampled_from([0, 0.9, 0.999999, 1, 1]))
@settings(max_examples=300)
def test_a_stochastic_policy_without_a_horizon(seed, discount):
    model = oracle.random_model(seed, discount)
    chances, mixed = mixed_policy(model, seed)
    only = [0] * len(chances)
    exact = oracle.policy_values(mixed, only)
    if oracle.UNDEFINED in exact:
        with pytest.raises(ValueError, match="no meaning"):
            evaluate(model.mdp(), chances)
        return
    score = evaluate(model.mdp(), chances)
    assert_allclose(score.values, floats(exact), rtol=1e-9, atol=1e-8)
    assert_allclose(score.termination_probabilities, floats(oracle.policy_values(paying(mixed, int), only)))
    assert_allclose(score.episode_lengths, floats(oracle.policy_values(paying(mixed, lambda _: 1), only)))
    if discount < 1:
        matrix = oracle.identity_minus(mixed.chain(only)[0], model.discount)
        visits = oracle.solved(np.transpose(matrix).tolist(), list(map(Fraction, score.mdp.start)))
        assert_allclose(score.occupancy, floats(visits), rtol=1e-9)
        for state, actions in enumerate(model.table):
            q_values = [
                model.q_value(state, a, exact) if a in actions else -np.inf for a in range(len(chances.T))
            ]
            assert_allclose(score.q_values[state], floats(q_values), rtol=1e-9, atol=1e-8)


@given(SEEDS, st.sampled_from([0.5, 1]), st.integers(1, 6))
def test_a_stochastic_policy_within_a_horizon(seed, discount, horizon):
    model = oracle.random_model(seed, discount)
    chances, mixed = mixed_policy(model, seed)
    score = evaluate(model.mdp(), chances, horizon=horizon)
    assert_allclose(score.values, floats(oracle.horizon_values(mixed, horizon)), atol=1e-8)
    assert_allclose(score.optimal_values, floats(oracle.horizon_values(model, horizon)), atol=1e-8)
    for found, reward in (score.termination_probabilities, int), (score.episode_lengths, lambda _: 1):
        assert_allclose(found, floats(oracle.horizon_values(paying(mixed, reward), horizon)))
    rewards = floats(mixed.chain([0] * len(chances))[1])
    assert score.occupancy @ rewards == pytest.approx(score.expected_return, abs=1e-8)
    assert_allclose((chances * score.q_values.clip(-1e30)).sum(axis=1), score.values, atol=1e-8)


@given(SEEDS)
def test_a_stochastic_policy_in_the_long_run(seed):
    model = oracle.random_model(seed, 1)
    chances, mixed = mixed_policy(model, seed)
    matrix, rewards = mixed.chain([0] * len(chances))
    score = evaluate(model.mdp(), chances, average=True)
    assert_allclose([score.gain, score.bias], floats(oracle.gain_and_bias(matrix, rewards)), 1e-9, 1e-7)
    assert score.occupancy @ floats(rewards) == pytest.approx(score.expected_return, abs=1e-8)


@given(SEEDS)
@settings(max_examples=50)
def test_a_policy_for_each_step_and_its_regret(seed):
    model = oracle.random_model(seed, 0.9)
    rng = random.Random(seed)
    plan = [[rng.choice(list(actions)) for actions in model.table] for _ in range(5)]
    score = evaluate(model.mdp(), plan, horizon=5)
    exact = floats(oracle.horizon_values(model, 5, plan))
    assert_allclose(score.values, exact, atol=1e-8)
    assert_allclose(score.state_regret, floats(oracle.horizon_values(model, 5)) - exact, atol=1e-6)


def test_safe_risky_dead():
    env = gym.make("ozgym/SafeRiskyDead-v0")
    blue, red = evaluate(env, [0, 0, 0]), evaluate(env, [1, 1, 1])
    assert_allclose([blue.values, red.values], [[120, 110, 0], [21, 20, 0]])
    assert (blue.regret, red.regret) == (0, pytest.approx(99))
    assert (red.termination_probability, red.episode_length) == (1, pytest.approx(11))
    assert_allclose(red.occupancy, [1, 10, 0])
    assert evaluate(env, [1, 1, 1], discount=0.9).regret == 0
    assert evaluate(env, [0, 0, 0], discount=0.9).regret > 0
    assert repr(red) == "Score(expected return 21, regret 99, discount 1, no horizon)"


def test_a_policy_that_never_ends_is_worth_minus_infinity():
    table = {
        cell: {
            0: [(1, max(cell - 1, 0), -1, False)],
            1: [(0.75, (cell + 1) % 3, -1, cell == 2), (0.25, cell, -1, False)],
        }
        for cell in range(3)
    }
    mdp = MDP.from_table(table, discount=1)
    assert_allclose(evaluate(mdp, [1, 1, 1]).values, [-4, -8 / 3, -4 / 3])
    left = evaluate(mdp, [0, 0, 0])
    assert_array_equal(left.values, [-np.inf] * 3)
    assert (left.regret, left.termination_probability, left.episode_length) == (np.inf, 0, np.inf)


def test_a_free_loop_ties_at_every_step_and_still_loses_everything():
    def bets(capital, stake):
        for chance, after in (0.4, capital + stake), (0.6, capital - stake):
            yield ozgym.Outcome(chance, after, float(after == 8), after in (0, 8))

    mdp = MDP.explore(3, lambda capital: range(min(capital, 8 - capital) + 1), bets, discount=1)
    assert evaluate(mdp, ozgym.solve(mdp)).expected_return == pytest.approx(32 / 125)
    idle = evaluate(mdp, dict.fromkeys(mdp.states, 0))
    assert (idle.expected_return, idle.regret) == (0, pytest.approx(32 / 125))


@pytest.mark.parametrize("policy", [[0, 0], [0, 1], [[1, 0], [0.3, 0.7]], {0: 0}])
def test_an_illegal_action_acts_as_the_lowest_legal_one(policy):
    table = {0: {0: [(1, 1, -1, False)], 1: [(1, 0, -3, False)]}, 1: {0: [(1, 0, -2, False)]}}
    score = evaluate(MDP.from_table(table, discount=0.5), policy)
    assert_allclose(score.values, [-8 / 3, -10 / 3])
    assert_array_equal(score.probabilities, [[1, 0], [1, 0]])
    assert score.q_values[1, 1] == -np.inf and score.regret == 0


def test_the_time_limit_changes_the_optimum():
    safe, dash = [(0.25, 0, 1, True), (0.75, 0, 0, False)], [(0.6, 0, 1, True), (0.4, 0, 0, True)]
    env = gym.wrappers.TimeLimit(ozgym.MDPEnv(MDP.from_table({0: {0: safe, 1: dash}}, discount=1)), 3)
    assert evaluate(env, [0]).expected_return == pytest.approx(1)
    limited = evaluate(env, [0], horizon="env")
    assert (limited.expected_return, limited.regret) == pytest.approx((37 / 64, 31 / 40 - 37 / 64))
    planned = evaluate(env, ozgym.solve(env, horizon=3))
    assert (planned.horizon, planned.expected_return, planned.regret) == (3, pytest.approx(31 / 40), 0)


def test_truncation_counts_only_under_a_horizon():
    mdp = MDP.from_table({0: {0: [(1, 0, 1, False)]}}, discount=0.9)
    assert evaluate(mdp, [0]).expected_return == pytest.approx(10)
    assert evaluate(mdp, [0], horizon=5).expected_return == pytest.approx(4.0951)


def test_the_long_run_of_a_periodic_policy():
    table = {0: {0: [(1, 0, 1, False)], 1: [(1, 1, 0, False)]}, 1: {0: [(1, 0, 3, False)]}}
    mdp = MDP.from_table(table, discount=1)
    go = evaluate(mdp, [1, 0], average=True)
    assert_allclose([go.gain, go.bias, go.occupancy], [[1.5, 1.5], [-0.75, 0.75], [0.5, 0.5]])
    assert (go.regret, evaluate(mdp, [0, 0], average=True).regret) == (0, pytest.approx(0.5))
    assert evaluate(mdp, [1, 0]).expected_return == np.inf


def test_state_regret_shows_a_mistake_that_the_start_never_meets():
    mdp = problems.maze()
    policy = ozgym.solve(mdp).policy.copy()
    policy[mdp.state_index((3, 3))] = mdp.action_index("right")
    score = evaluate(mdp, policy)
    assert score.regret == 0
    assert [mdp.states[index] for index in np.flatnonzero(score.state_regret)] == [(3, 3)]


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_regret_does_not_depend_on_the_unit_of_reward(scale):
    mdp = MDP.from_table({0: {0: [(1, 0, scale, False)], 1: [(1, 0, 1.01 * scale, False)]}}, discount=0.9)
    assert evaluate(mdp, [0]).regret == pytest.approx(0.1 * scale, rel=1e-4, abs=0)
    assert evaluate(mdp, [1]).regret == 0


def test_a_score_agrees_with_rollouts_of_gymnasiums_own_lake():
    env, rng = gym.make("FrozenLake-v1"), np.random.default_rng(0)
    policy = ozgym.solve(env, discount=0.99).policy
    score = evaluate(env, policy, discount=1, horizon="env")
    results = []
    for seed in rng.integers(10**6, size=500).tolist():
        (state, _), steps, over = env.reset(seed=seed), 0, [False]
        while not any(over):
            state, reward, *over, _ = env.step(int(policy[state]))
            steps += 1
        results.append((reward, over[0], steps))
    exact = score.expected_return, score.termination_probability, score.episode_length
    assert (np.abs(np.mean(results, axis=0) - exact) < 4 * np.std(results, axis=0) / 500**0.5).all()


def test_scoring_many_policies_solves_once(monkeypatch):
    env, solves, solve = gym.make("ozgym/GridWorld4x3-v0"), [], ozgym.solve
    monkeypatch.setattr("agents.solve", lambda *arguments: solves.append(1) or solve(*arguments))
    assert all(evaluate(env, [action] * 11, discount=0.7).regret > 0 for action in range(4))
    assert len(solves) == 1


def test_a_used_score_can_be_pickled():
    score = evaluate(problems.safe_risky_dead(), [1, 1, 1])
    assert pickle.loads(pickle.dumps(score)).regret == score.regret > 0


def test_criteria_that_do_not_fit_are_refused():
    mdp, policy = problems.grid_world_4x3(), [0] * 11
    for options, message in [
        ({"horizon": "env"}, "needs an environment with a time limit"),
        ({"horizon": 0}, "horizon must be"),
        ({"average": True, "discount": 0.9}, "no discount and no horizon"),
        ({"optimum": ozgym.solve(mdp, discount=0.5)}, "optimum= is for discount 0.5"),
        ({"optimum": ozgym.solve(problems.land_of_oz())}, "another problem"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(mdp, policy, **options)
    with pytest.raises(ValueError, match="plans 3 steps"):
        evaluate(mdp, ozgym.solve(mdp, horizon=3), horizon=4)
    assert evaluate(mdp, policy, optimum=ozgym.solve(mdp)).regret == evaluate(mdp, policy).regret
