"""The learners reach the optimum, honour the environment, and reduce to one another."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import ozgym
from ozgym import MDP, Decay, DoubleQLearning, DynaQ, ExpectedSarsa, MDPEnv, QLearning, Sarsa, grid_world

RULES = [QLearning, Sarsa, ExpectedSarsa, DoubleQLearning, DynaQ]
FOUR_BY_THREE = "ozgym/GridWorld4x3-v0"
LOOP = MDP.from_table([[[(1, 0, 1, False)]]], discount=0.9)
# State 1 has only action 0.
MASKED = MDP.from_table(
    {0: {0: [(1, 1, -1, False)], 1: [(1, 0, -3, False)]}, 1: {0: [(1, 0, -2, False)]}}, discount=0.5
)


def with_table(env_id):
    """Gymnasium's problem on our environment class, so that the loop is compiled."""
    env = gym.make(env_id)
    return gym.wrappers.TimeLimit(MDPEnv(MDP.from_env(env, discount=0.99)), env.spec.max_episode_steps)


def through_step(problem):
    return gym.Wrapper(MDPEnv(problem) if isinstance(problem, MDP) else problem)


BOTH_PATHS = pytest.mark.parametrize(
    "path", [lambda problem: problem, through_step], ids=["compiled", "step"]
)


@pytest.mark.parametrize(
    ("make", "env_id", "steps"),
    [
        (gym.make, "ozgym/SafeRiskyDead-v0", 1_000_000),
        (gym.make, FOUR_BY_THREE, 1_000_000),
        (gym.make, "ozgym/LandOfOz-v0", 1_000_000),
        (with_table, "FrozenLake8x8-v1", 10_000_000),
        (with_table, "Taxi-v4", 10_000_000),
    ],
)
def test_default_q_learning_ends_within_one_percent_on_19_of_20_seeds(make, env_id, steps):
    env = make(env_id)
    scores = [ozgym.evaluate(env, QLearning(env, seed=seed).learn(steps)) for seed in range(20)]
    assert sum(score.regret <= 0.01 * abs(score.optimal_return) for score in scores) >= 19


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_learns_the_four_by_three_world(rule):
    env = gym.make(FOUR_BY_THREE)
    agent = rule(env, seed=0).learn(1_000_000)
    assert ozgym.evaluate(env, agent).regret < 0.005
    assert agent.values[7] == pytest.approx(0.490684, abs=0.04)


@pytest.mark.parametrize("rule", [Sarsa, ExpectedSarsa])
def test_sarsa_values_the_exploring_policy(rule):
    env = gym.make(FOUR_BY_THREE)
    agent = rule(env, seed=0, exploration=0.5, step_size=Decay(0.7)).learn(3_000_000)
    exact = ozgym.evaluate(env, agent, deterministic=False).values
    assert (agent.action_probabilities() * agent.q_values).sum(axis=1) == pytest.approx(exact, abs=0.03)
    assert exact[7] < 0.35


@pytest.mark.parametrize(("rule", "settings"), [(ExpectedSarsa, {}), (DynaQ, {"planning_steps": 0})])
def test_rules_reduce_to_q_learning(rule, settings):
    shared = {
        "env": gym.make(FOUR_BY_THREE),
        "seed": 0,
        "exploration": 0,
        "step_size": 0.2,
        "initial_value": 1,
    }
    expected = QLearning(**shared).learn(5000).q_values
    assert np.array_equal(rule(**shared, **settings).learn(5000).q_values, expected)


def test_double_q_learning_does_not_take_noise_for_promise():
    noisy = [(0.5, 1, 0.9, True), (0.5, 1, -1.1, True)]
    table = {0: {0: [(1, 1, 0, False)]}, 1: dict.fromkeys(range(10), noisy)}
    mdp = MDP.from_table(table, discount=1, start=0)

    def mean_estimate(rule):
        return np.mean(
            [rule(mdp, seed=s, step_size=0.1, exploration=1).learn(2000).values[0] for s in range(50)]
        )

    assert mean_estimate(QLearning) > 0.15
    assert mean_estimate(DoubleQLearning) == pytest.approx(-0.1, abs=0.06)


def test_on_the_cliff_q_learning_finds_the_best_path_and_sarsa_earns_more():
    cliff = MDP.from_env(gym.make("CliffWalking-v1"), discount=1)

    def trained(rule):
        agents = [rule(cliff, seed=seed, step_size=0.5, exploration=0.1) for seed in range(20)]
        returns = [
            agent.learn(30_000, record_every=30_000).curve.episode_returns[100:500] for agent in agents
        ]
        return agents, np.mean(returns)

    (bold, bold_earnings), (_, careful_earnings) = trained(QLearning), trained(Sarsa)
    assert [ozgym.evaluate(cliff, agent).expected_return for agent in bold] == pytest.approx([-13] * 20)
    assert careful_earnings > bold_earnings + 15


def test_dyna_needs_fewer_real_steps():
    env = gym.make("ozgym/Maze-v0")
    assert ozgym.evaluate(env, DynaQ(env, seed=0, planning_steps=200, step_size=1).learn(400)).regret == 0
    assert ozgym.evaluate(env, QLearning(env, seed=0).learn(400)).regret > 0


@BOTH_PATHS
@pytest.mark.parametrize("rule", RULES)
def test_illegal_actions_are_neither_tried_nor_used_in_targets(rule, path):
    exploration = Decay(0.5) if rule in (Sarsa, ExpectedSarsa) else 0.3
    agent = rule(path(MASKED), seed=0, exploration=exploration).learn(5000)
    assert agent.values == pytest.approx([-8 / 3, -10 / 3], abs=0.05)
    assert (agent.visits[1, 1], agent.q_values[1, 1], agent.policy.tolist()) == (0, -np.inf, [0, 0])


def test_exploration_is_epsilon_greedy_with_ties_shared():
    bandit = MDP.from_arrays(np.ones((1, 4, 1)), [0], legal=[[1, 1, 1, 0]], discount=0.9)
    agent = QLearning(bandit, seed=0, exploration=0.3, step_size=0)
    agent.q_values[0, :3] = 2, 2, 1
    expected = [0.45, 0.45, 0.1, 0]
    assert agent.action_probabilities()[0] == pytest.approx(expected)
    assert agent.learn(200_000).visits[0] / 200_000 == pytest.approx(expected, abs=0.005)
    actions, _ = agent.predict(np.zeros(50_000, int), deterministic=False)
    assert np.bincount(actions, minlength=4) / 50_000 == pytest.approx(expected, abs=0.01)


@BOTH_PATHS
def test_truncation_bootstraps_and_termination_does_not(path):
    def after_one_update(mdp):
        env = path(gym.wrappers.TimeLimit(MDPEnv(mdp), 1))
        return QLearning(env, step_size=0.5, initial_value=4).learn(1).q_values.item()

    assert after_one_update(LOOP) == pytest.approx(43 / 10)
    assert after_one_update(MDP.from_table([[[(1, 0, 1, True)]]], discount=0.9)) == 5 / 2
    agent = QLearning(path(gym.wrappers.TimeLimit(MDPEnv(LOOP), 5)), step_size=0.5).learn(
        1000, record_every=500
    )
    assert agent.q_values.item() == pytest.approx(10)
    assert agent.curve.episode_returns == [5] * 200


@BOTH_PATHS
def test_no_transition_is_learned_across_a_reset(path):
    table = [[[(1, 1, 0, False)]], [[(1, 2, 1, True)]], [[(1, 2, 0, True)]]]
    agent = QLearning(path(MDP.from_table(table, discount=0.9, start=0)), step_size=1).learn(10)
    assert agent.values.tolist() == [0.9, 1, 0]


@BOTH_PATHS
def test_an_absorbing_state_cannot_trap_a_learner_without_a_time_limit(path):
    mdp = grid_world("-1 S . +1", absorbing="forever")
    assert ozgym.evaluate(mdp, QLearning(path(mdp), seed=0).learn(10_000)).regret == 0


@BOTH_PATHS
def test_one_seed_fixes_a_run_however_it_is_split(path):
    def learned(seed, *parts):
        agent = QLearning(path(grid_world(["S.#", "..G"], slip=(0.2, 0.1), living_reward=-1)), seed=seed)
        for steps in parts:
            np.random.seed(steps)  # noqa: NPY002
            agent.learn(steps).predict(0, deterministic=False)
        return agent.q_values

    assert np.array_equal(learned(3, 1000), learned(3, 1, 299, 700))
    assert not np.array_equal(learned(3, 1000), learned(4, 1000))


class Doubling(MDPEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 2 * reward, *rest


def patched():
    env = MDPEnv(LOOP)
    env.step = lambda action: (0, 2.0, False, False, {})
    return env


@pytest.mark.parametrize(
    "make",
    [lambda: gym.wrappers.TransformReward(MDPEnv(LOOP), lambda r: 2 * r), lambda: Doubling(LOOP), patched],
)
def test_nothing_of_the_users_is_bypassed(make):
    assert QLearning(make(), step_size=1).learn(300).q_values.item() == pytest.approx(20)


def test_a_tuple_space_is_learned_and_predicted():
    agent = QLearning(gym.make("Blackjack-v1"), discount=1, seed=0).learn(15_000)
    assert agent.predict((20, 10, 0))[0] == 0
    assert agent.predict(np.array([[20, 10, 0], [11, 10, 0]]))[0].tolist() == [0, 1]


def test_a_space_that_does_not_start_at_zero():
    env = gym.wrappers.TransformAction(MDPEnv(MASKED), lambda a: a + 1, gym.spaces.Discrete(2, start=-1))
    env = gym.wrappers.TransformObservation(env, lambda s: s + 10, gym.spaces.Discrete(2, start=10))
    assert QLearning(env, seed=0).learn(500).predict([10, 11])[0].tolist() == [-1, -1]


def test_the_curve_holds_exact_regret_at_each_record():
    env = gym.make(FOUR_BY_THREE)
    curve = QLearning(env, seed=0).learn(150, record_every=100).learn(150, record_every=100).curve
    assert curve.steps == [100, 200, 300]
    regrets = [ozgym.evaluate(env, QLearning(env, seed=0).learn(steps)).regret for steps in curve.steps]
    assert curve.regrets == pytest.approx(regrets)
    assert max(regrets) > 0


class Averaging(ozgym.Learner):
    @staticmethod
    def update(agent, step):
        target = step.reward + step.discount * agent.q[step.next_state].mean()
        agent.q[step.state, step.action] += step.size * (target - agent.q[step.state, step.action])


def test_a_users_rule_runs_on_the_same_loop():
    env = gym.make(FOUR_BY_THREE)
    agent = Averaging(env, seed=0, exploration=1, step_size=Decay(0.8)).learn(2_000_000)
    uniform = ozgym.evaluate(env, np.full((11, 4), 0.25))
    assert agent.q_values.mean(axis=1) == pytest.approx(uniform.values, abs=0.02)


def test_a_users_rule_sees_a_variable_change():
    class Constant(ozgym.Learner):
        @staticmethod
        def update(agent, step):
            agent.q[step.state, step.action] = level

    for level in 1.0, 2.0:
        assert Constant(LOOP).learn(1).q_values.item() == level


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_of_an_agent_goes_on_alike(duplicate):
    agent = QLearning(gym.make(FOUR_BY_THREE), seed=0).learn(101)
    twin = duplicate(agent)
    assert np.array_equal(agent.learn(500).q_values, twin.learn(500).q_values)
    assert twin.steps == 601


def test_a_decay_of_one_keeps_a_running_mean():
    agent = QLearning(LOOP, step_size=Decay(1))
    for reward in range(100):
        agent.observe(0, 0, reward, 0, terminated=True)
    assert agent.q_values.item() == pytest.approx(49.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: QLearning(gym.make("CartPole-v1")), "needs a Discrete observation space"),
        (lambda: QLearning(LOOP, discount=2), "discount"),
        (lambda: QLearning(LOOP, step_size=1.5), "step_size"),
        (lambda: QLearning(LOOP, exploration=np.nan), "exploration"),
        (lambda: QLearning(LOOP, initial_value=np.inf), "initial_value"),
        (lambda: QLearning(LOOP, seed=-1), "seed"),
        (lambda: Decay(-1), "power"),
        (lambda: QLearning(LOOP).learn(-1), "steps"),
        (lambda: QLearning(LOOP).learn(10, record_every=0), "record_every"),
        (lambda: QLearning(LOOP).predict(-1), "outside the space"),
        (lambda: QLearning(LOOP).predict([0, 1]), "outside the space"),
        (lambda: QLearning(LOOP).predict(0.5), "outside the space"),
        (lambda: QLearning(LOOP).observe(0, 1, 0, 0, False), "action 1 is outside"),
        (lambda: QLearning(LOOP).observe(0, 0, 0, -1, False), "observation -1 is outside"),
        (
            lambda: QLearning(gym.wrappers.TransformReward(MDPEnv(LOOP), lambda _: np.nan)).learn(1),
            "paid nan",
        ),
        (
            lambda: QLearning(gym.wrappers.TransformObservation(MDPEnv(LOOP), lambda _: 7, None)).learn(1),
            "observation 7 is outside",
        ),
    ],
)
def test_wrong_input_is_refused_before_any_kernel(call, message):
    with pytest.raises(ValueError, match=message):
        call()
