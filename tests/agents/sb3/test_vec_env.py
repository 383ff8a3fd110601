"""Our environments as stable-baselines3 meets them: its checker, its vector classes and our adapter."""

import multiprocessing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor, VecNormalize

import ozgym
from envs.registry import PROBLEMS
from ozgym import MDP, MDPEnv, SB3VecEnv

GRID = "ozgym/GridWorld4x3-v0"
CORRIDOR = MDP.from_table(
    {0: {0: [(1, 1, 0, False)]}, 1: {0: [(1, 2, 1, True)]}, 2: {0: [(1, 2, 0, True)]}}, discount=0.9, start=0
)


def ring():
    """Nothing is left to chance, so any two implementations must agree step for step."""

    def outcomes(state, action):
        yield ozgym.Outcome(1, (state + action) % 7, state - action, state + action == 6)

    return MDP.explore(0, lambda state: [1, 2] if state % 2 else [1, 2, 3], outcomes, discount=0.9)


def play(copies, actions):
    seen = [copies.reset(), copies.reset_infos[:]]
    for batch in actions:
        seen += [copies.step(batch), copies.reset_infos[:], get_action_masks(copies)]
    copies.close()
    return seen


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_checker_passes_on_every_id(name):
    check_env(gym.make(f"ozgym/{name}-v0"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation", ["one_hot", "coordinates"])
def test_the_checker_passes_on_each_encoding(observation):
    check_env(gym.make(GRID, observation=observation))


def test_a_copy_restarts_on_the_step_that_ends_it():
    copies = SB3VecEnv(CORRIDOR)
    assert copies.reset().tolist() == [0]
    observations, rewards, dones, infos = zip(*(copies.step(np.array([0])) for _ in range(4)), strict=True)
    assert np.ravel(observations).tolist() == [1, 0, 1, 0]
    assert np.ravel(rewards).tolist() == np.ravel(dones).tolist() == [0, 1, 0, 1]
    assert [info.get("terminal_observation") for (info,) in infos] == [None, 2, None, 2]


@pytest.mark.parametrize(("limit", "cut_short"), [(1, True), (2, False)])
def test_only_an_episode_that_did_not_terminate_counts_as_truncated(limit, cut_short):
    copies = SB3VecEnv(CORRIDOR, max_episode_steps=limit)
    copies.reset()
    *_, (_, _, dones, (info,)) = (copies.step(np.array([0])) for _ in range(limit))
    assert dones[0] and info["TimeLimit.truncated"] is cut_short


@pytest.mark.parametrize("observation", ["index", "one_hot"])
def test_the_adapter_gives_all_that_dummy_vec_env_gives(observation):
    def make():
        return gym.wrappers.TimeLimit(MDPEnv(ring(), observation=observation), 4)

    actions = np.random.default_rng(0).integers(3, size=(60, 5))
    ours, theirs = play(SB3VecEnv(make(), 5), actions), play(DummyVecEnv([make] * 5), actions)
    np.testing.assert_equal(ours, theirs)
    infos = [info for step in ours[2::3] for info in step[3]]
    endings = {info["TimeLimit.truncated"] for info in infos if "terminal_observation" in info}
    assert endings == {True, False} and any("illegal_action" in info for info in infos)


def test_a_seed_fixes_one_run_and_the_copies_differ():
    def walk(seed):
        copies = SB3VecEnv(GRID, 8)
        copies.seed(seed)
        copies.reset()
        return np.array([copies.step(np.zeros(8, int))[0] for _ in range(30)])

    assert np.array_equal(walk(1), walk(1)) and not np.array_equal(walk(1), walk(100))
    assert len(np.unique(walk(1), axis=1).T) > 4


def test_options_reach_their_own_copies_once():
    copies = SB3VecEnv(CORRIDOR, 3)
    copies.set_options([{}, {"state": 1}, {}])
    assert [copies.reset().tolist() for _ in range(2)] == [[0, 1, 0], [0, 0, 0]]


def test_the_caller_may_write_into_what_a_step_gives():
    copies = SB3VecEnv(CORRIDOR, 2)
    copies.reset()
    observations, rewards, _, infos = copies.step(np.zeros(2, int))
    observations[:], rewards[:], infos[0]["action_mask"][:] = 9, 9, 0
    observations, rewards, _, infos = copies.step(np.zeros(2, int))
    assert (observations.tolist(), rewards.tolist(), infos[0]["action_mask"].tolist()) == (
        [0, 0],
        [1, 1],
        [1],
    )


@pytest.mark.parametrize("actions", [[0, 4], [-1, 0], [0], [0.5, 1]])
def test_bad_actions_are_refused(actions):
    copies = SB3VecEnv(GRID, 2)
    copies.reset()
    with pytest.raises(ValueError, match="whole number"):
        copies.step(np.array(actions))


def test_attributes_and_methods_of_the_copies():
    copies = SB3VecEnv(GRID, 3, render_mode="rgb_array")
    copies.reset()
    copies.set_attr("note", "middle", indices=1)
    assert copies.get_attr("note", [1]) == ["middle"] and not copies.has_attr("note")
    assert is_masking_supported(VecMonitor(copies)) and copies.env_is_wrapped(gym.Wrapper) == [False] * 3
    assert len(copies.get_images()) == 3 and copies.render().ndim == 3
    with pytest.raises(AttributeError, match="is fixed"):
        copies.set_attr("max_episode_steps", 5)
    with pytest.raises(AttributeError, match="not 'fly'"):
        copies.env_method("fly")


def test_it_takes_over_the_settings_of_what_it_is_given():
    copies = SB3VecEnv(gym.make_vec(GRID, 6, observation="coordinates", max_episode_steps=7))
    assert (copies.num_envs, copies.native.max_episode_steps, copies.reset().shape) == (6, 7, (6, 2))
    assert SB3VecEnv("FrozenLake-v1").native.max_episode_steps == 100


def test_a_wrapper_that_it_would_skip_is_refused():
    with pytest.raises(ValueError, match="TransformReward"):
        SB3VecEnv(gym.wrappers.TransformReward(gym.make(GRID), abs))
    with pytest.raises(TypeError, match="VecNormalize"):
        ozgym.solve(VecNormalize(SB3VecEnv(GRID), norm_obs=False))


@pytest.mark.parametrize(
    ("make", "observation"),
    [
        (ozgym.solve, "index"),
        (ozgym.solve, "coordinates"),
        (lambda env: ozgym.Sarsa(env, seed=0).learn(500), "index"),
    ],
)
def test_evaluate_policy_earns_what_evaluate_computes(make, observation):
    env = gym.make(GRID, observation=observation)
    agent, copies = make(env), VecMonitor(SB3VecEnv(env, 50))
    copies.seed(0)
    mean, spread = evaluate_policy(agent, copies, n_eval_episodes=2000)
    exact = ozgym.evaluate(env, agent.policy, discount=1, horizon="env").expected_return
    assert mean == pytest.approx(exact, abs=4 * float(spread) / 2000**0.5)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_worker_processes_give_what_this_one_gives(method):
    by_id, built_here = partial(gym.make, "ozgym:ozgym/GamblersRuin-v0"), gym.make("ozgym/GamblersRuin-v0")
    makers = [by_id, lambda: built_here] if method == "fork" else [lambda: built_here]
    actions = np.random.default_rng(0).integers(20, size=(50, len(makers)))
    there, here = SubprocVecEnv(makers, method), DummyVecEnv(makers)
    there.seed(3), here.seed(3)
    steps = [play(copies, actions)[2::3] for copies in (there, here)]
    for (*theirs, their_infos), (*ours, our_infos) in zip(*steps, strict=True):
        np.testing.assert_equal([theirs, list(their_infos)], [ours, our_infos])
