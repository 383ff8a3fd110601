"""The two environment classes: Gymnasium's contract, and that they sample what the model says."""

import copy
import pickle
import warnings
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from scipy import stats

import ozgym
from envs.markov.rows import cumulated
from envs.markov.sampling import pick
from envs.registry import PROBLEMS
from ozgym import MDP, MDPEnv, MDPVectorEnv, grid_world

IDS = [f"ozgym/{name}-v0" for name in PROBLEMS]
CLIFF = grid_world(["....", "SCCG"], living_reward=-1, discount=1)
# 0 -> 1 pays 0; 1 -> 2 pays 1 and terminates.
CORRIDOR = MDP.from_table(
    [[[(1, 1, 0, False)]], [[(1, 2, 1, True)]], [[(1, 2, 0, True)]]], discount=0.9, start=0
)
# State 0 has both actions; state 1 has only the second.
MASKED = MDP.from_table(
    {0: {0: [(1, 1, -1, False)], 1: [(1, 0, -3, False)]}, 1: {1: [(1, 0, -2, False)]}}, discount=0.5, start=1
)


@pytest.mark.parametrize("env_id", IDS)
def test_gymnasiums_checker_has_nothing_to_say(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(env_id).unwrapped)


@pytest.mark.parametrize("observation", ["one_hot", "coordinates"])
def test_encoded_observations_lie_in_their_space_and_tell_the_state(observation):
    env = gym.make("ozgym/GridWorld4x3-v0", observation=observation).unwrapped
    check_env(env, skip_render_check=True)
    seen, _ = env.reset(options={"state": (2, 3)})
    assert seen.tolist() == ([1, 1] if observation == "coordinates" else [0] * 10 + [1])
    assert env.encoding.states_of(env.encoding(np.arange(11))).tolist() == list(range(11))
    envs = gym.make_vec("ozgym/GridWorld4x3-v0", 3, observation=observation)
    envs.reset(seed=0)
    assert envs.step([0, 1, 2])[0] in envs.observation_space


def uneven_model():
    """Rows of 1 to 20 outcomes, so that both ways of picking one are used."""
    rng = np.random.default_rng(0)

    def row(length):
        chances = rng.dirichlet(np.full(length, 4.0))
        return [(p, int(rng.integers(3)), float(k), k % 3 == 0) for k, p in enumerate(chances)]

    table = [[row(1), row(8)], [row(2), row(9)], [row(3), row(20)]]
    return MDP.from_table(table, discount=0.9, start=[0.2, 0.5, 0.3])


def single_samples(mdp, count):
    env = MDPEnv(mdp)
    env.reset(seed=0)
    for action in np.arange(count) % 2:
        yield env.reset()[0], action, *env.step(action)[:3]


def vector_samples(mdp, count):
    envs, actions = MDPVectorEnv(mdp, count // 10), np.arange(count // 10) % 2
    envs.reset(seed=0)
    for _ in range(10):
        yield from zip(envs.reset()[0], actions, *envs.step(actions)[:3], strict=True)


@pytest.mark.parametrize("samples", [single_samples, vector_samples])
def test_samples_follow_the_model(samples):
    mdp, count = uneven_model(), 60_000
    expected = {
        (state, action, *outcome[1:]): count * mdp.start[state] / 2 * outcome.probability
        for state in range(3)
        for action in range(2)
        for outcome in mdp.outcomes(state, action)
    }
    seen = Counter(samples(mdp, count))
    assert seen.keys() == expected.keys()
    assert stats.chisquare([seen[key] for key in expected], list(expected.values())).pvalue > 0.001


def test_copies_with_neighbouring_seeds_are_independent():
    coin = MDP.from_matrices([[[0.5, 0.5]] * 2], [0, 0], discount=0.9)
    envs = MDPVectorEnv(coin, 16)
    envs.reset(seed=0)
    tosses = np.array([envs.step(np.zeros(16, int))[0] for _ in range(4000)])
    lagged = np.c_[tosses[1:], tosses[:-1]]
    assert np.abs(np.corrcoef(lagged.T) - np.eye(32)).max() < 4.5 / np.sqrt(len(lagged))


@pytest.mark.parametrize(("row", "index"), [([0.1] * 10 + [0], 9), ([0] + [0.1] * 10, 10)])
def test_the_highest_draw_picks_the_last_possible_outcome(row, index):
    assert pick(cumulated(np.array(row), np.array([0, 11])), 0, 11, 1 - 2.0**-53) == index


@pytest.mark.parametrize("action", [0, np.int64(0), np.uint8(0), np.array(0)])
def test_any_kind_of_integer_is_an_action(action):
    env = MDPEnv(CLIFF)
    env.reset()
    *result, _ = env.step(action)
    assert result == [CLIFF.state_index((0, 0)), -1, False, False]
    assert list(map(type, result)) == [int, float, bool, bool]


@pytest.mark.parametrize("action", [-1, 4, 1.5, 2**70, "up", None])
def test_a_wrong_action_raises_and_changes_nothing(action):
    env, envs = MDPEnv(CLIFF), MDPVectorEnv(CLIFF, 2)
    env.reset()
    envs.reset()
    with pytest.raises(ValueError, match="whole number"):
        env.step(action)
    with pytest.raises(ValueError, match="whole number"):
        envs.step([0, action])
    assert env.step(0)[0] == 0
    assert envs.step([0, 0])[0].tolist() == [0, 0]


def test_a_step_before_the_first_reset_is_refused():
    for env, action in (MDPEnv(CLIFF), 0), (MDPVectorEnv(CLIFF, 1), [0]):
        with pytest.raises(gym.error.ResetNeeded):
            env.step(action)


def test_reset_starts_anywhere_that_can_be_occupied():
    for env, down in (MDPEnv(CLIFF), 2), (MDPVectorEnv(CLIFF, 1), [2]):
        env.reset(options={"state": (0, 3)})
        assert env.step(down)[1:3] == (-1, True)
        with pytest.warns(UserWarning, match="ignores the options .'start'."):
            env.reset(options={"start": (0, 3)})
        for state in (1, 1), (-1, 0), 3:
            with pytest.raises(ValueError, match="there is no state"):
                env.reset(options={"state": state})


def test_an_illegal_action_acts_as_the_lowest_legal_one():
    env = MDPEnv(MASKED)
    mask = env.reset()[1]["action_mask"]
    assert (mask.tolist(), mask.dtype, env.action_masks().tolist()) == ([0, 1], np.int8, [False, True])
    mask[:] = 1
    state, reward, *_, info = env.step(0)
    assert (state, reward, info["illegal_action"]) == (0, -2, True)
    assert "illegal_action" not in env.step(0)[4]

    envs = MDPVectorEnv(MASKED, 2)
    assert envs.reset()[1]["action_mask"].tolist() == [[0, 1]] * 2
    _, rewards, *_, info = envs.step([0, 1])
    assert (rewards.tolist(), info["illegal_action"].tolist()) == ([-2, -2], [True, False])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("copies", [None, 3])
def test_a_copy_made_mid_episode_repeats_the_original(duplicate, copies):
    settings = {"id": "ozgym/LandOfOz-v0", "max_episode_steps": 9, "render_mode": "rgb_array"}
    env = gym.make_vec(num_envs=copies, **settings) if copies else gym.make(**settings)
    action = [1] * copies if copies else 1
    env.reset(seed=0)
    env.step(action)
    env.render()
    twin = duplicate(env)
    ours, theirs = ([each.step(action)[:4] for _ in range(20)] for each in (env, twin))
    assert np.array_equal(ours, theirs)
    assert np.all(ours[7][3]) and not np.any(ours[6][3])


@pytest.mark.parametrize(
    ("mode", "observations", "rewards"),
    [
        (AutoresetMode.NEXT_STEP, [1, 2, 0, 1], [0, 1, 0, 0]),
        (AutoresetMode.SAME_STEP, [1, 0, 1, 0], [0, 1, 0, 1]),
    ],
)
def test_autoreset(mode, observations, rewards):
    envs = MDPVectorEnv(CORRIDOR, 1, autoreset_mode=mode)
    envs.reset()
    steps = [envs.step([0]) for _ in range(4)]
    assert [step[0][0] for step in steps] == observations
    assert [step[1][0] for step in steps] == rewards
    assert envs.metadata["autoreset_mode"] is mode
    assert MDPVectorEnv.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    if mode is AutoresetMode.SAME_STEP:
        assert steps[1][4]["final_obs"].tolist() == [2]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_class_agrees_with_gymnasiums_own(mode):
    mdp = grid_world(["S.G", ".CH"], living_reward=-1)
    ours = MDPVectorEnv(mdp, 5, max_episode_steps=4, autoreset_mode=mode)
    theirs = gym.vector.SyncVectorEnv(
        [lambda: gym.wrappers.TimeLimit(MDPEnv(mdp), 4)] * 5, autoreset_mode=mode
    )
    assert np.array_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    for actions in np.random.default_rng(0).integers(4, size=(200, 5)):
        (*got, info), (*expected, their_info) = ours.step(actions), theirs.step(actions)
        assert np.array_equal(got, expected)
        assert [array.dtype for array in got] == [array.dtype for array in expected]
        assert info.keys() == their_info.keys()
        ended = got[2] | got[3]
        if mode is AutoresetMode.SAME_STEP and ended.any():
            assert np.array_equal(info["_final_obs"], their_info["_final_obs"])
            assert np.array_equal(info["final_obs"][ended], their_info["final_obs"][ended])
        if mode is AutoresetMode.DISABLED and ended.any():
            with pytest.raises(gym.error.ResetNeeded, match="reset_mask"):
                ours.step(actions)
            assert np.array_equal(*(envs.reset(options={"reset_mask": ended})[0] for envs in (ours, theirs)))


def test_make_vec_gives_the_native_class_with_the_time_limit():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("ozgym/LandOfOz-v0", 4))
    assert type(envs.unwrapped) is MDPVectorEnv
    envs.reset(seed=0)
    *_, truncated, info = [envs.step([1] * 4) for _ in range(100)][-1]
    assert truncated.all()
    assert info["episode"]["l"].tolist() == [100] * 4


def test_a_seed_fixes_the_samples():
    def weather(seed):
        env, envs = gym.make("ozgym/LandOfOz-v0"), gym.make_vec("ozgym/LandOfOz-v0", 2)
        env.reset(seed=seed)
        envs.reset(seed=seed)
        return [env.step(0)[0] for _ in range(30)], [envs.step([0, 0])[0].tolist() for _ in range(30)]

    assert weather(1) == weather(1)
    assert all(one != other for one, other in zip(weather(1), weather(2), strict=True))


def test_every_state_of_oz_is_worth_five_and_two_forecasts_tie_after_a_nice_day():
    best = ozgym.solve(gym.make("ozgym/LandOfOz-v0"))
    assert best.values == pytest.approx([5, 5, 5], abs=1e-6)
    assert best.optimal_actions.tolist() == [[0, 1, 1], [0, 1, 0], [0, 0, 1]]
