"""Stepping and learning, on FrozenLake8x8's table for both sides (gymnax has its own lake)."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import ozgym
from benchmarks.harness import Row, best_time, race

LAKE, TIME_LIMIT, DISCOUNT = "FrozenLake8x8-v1", 200, 0.99
MODEL = ozgym.MDP.from_env(gym.make(LAKE), discount=DISCOUNT)
gym.register(
    "OurLake-v0",
    entry_point=lambda **_: ozgym.MDPEnv(MODEL),
    vector_entry_point=partial(ozgym.MDPVectorEnv, MODEL),
    max_episode_steps=TIME_LIMIT,
)


def random_actions(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(4, size=shape)


def per_step(env_id: str) -> float:
    env, actions = gym.make(env_id), random_actions(30_000).tolist()

    def play() -> None:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return best_time(play) / len(actions)


def per_vector_step(envs: Any, actions: Any) -> float:
    def play() -> None:
        for batch in actions:
            envs.step(batch)

    envs.reset()
    return best_time(play) / len(actions)


def envpool_step(copies: int) -> float:
    import envpool

    actions = list(random_actions(300, copies).astype(np.int32))
    pools = (envpool.make_gymnasium(LAKE, num_envs=copies, num_threads=threads) for threads in (1, 2))
    return min(per_vector_step(pool, actions) for pool in pools)


def gymnax_step(copies: int) -> float:
    import gymnax
    import jax

    env, parameters = gymnax.make("FrozenLake-misc")
    actions = list(jax.numpy.asarray(random_actions(300, copies)))

    @jax.jit
    def step(key: Any, states: Any, batch: Any) -> Any:
        keys = jax.random.split(key, copies + 1)
        return keys[0], *jax.vmap(env.step, (0, 0, 0, None))(keys[1:], states, batch, parameters)

    _, start = jax.vmap(env.reset, (0, None))(jax.random.split(jax.random.key(0), copies), parameters)

    def play() -> None:
        key, states = jax.random.key(1), start
        for batch in actions:
            key, _, states, *_ = step(key, states, batch)
        jax.block_until_ready(states)

    return best_time(play) / len(actions)


class Training(NamedTuple):
    work: Callable[[], object]
    updates: int


def our_learning(rule: type[ozgym.Learner], env: gym.Env, steps: int = 5_000_000) -> Training:
    return Training(lambda: rule(env, DISCOUNT, seed=0).learn(steps), steps * rule(env).updates_per_step)


def mdplib_learning(steps: int = 5_000_000) -> Training:
    """mdplib knows no episodes, so holes and the goal lead back to the start; else it would sit in a hole."""
    import mdp

    def chance(state: int, action: int, target: int) -> float:
        if MODEL.terminal[state]:
            return float(target == 0)
        return sum(o.probability for o in MODEL.outcomes(state, MODEL.actions[action]) if o.state == target)

    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        states, actions = list(range(64)), list(range(4))
        lake = mdp.MDP(
            states, actions, chance, lambda s, a, t: float(t == 63), transition_file=f"{folder}/t.csv"
        )
    return Training(lambda: lake.QLearning(DISCOUNT, 0.3, 0.1, s0=0, max_iter=steps, verbose=False), steps)


def bettermdptools_learning() -> Training:
    from bettermdptools.algorithms.rl import RL

    def train(env: gym.Env) -> None:
        np.random.seed(0)  # noqa: NPY002  # it explores with the global generator
        with redirect_stderr(StringIO()):
            RL(env).q_learning(gamma=DISCOUNT, n_episodes=500, seed=0)

    # One run counts the steps, and the timed ones repeat it from the same seeds without the counter.
    counter = gym.wrappers.RecordEpisodeStatistics(gym.make(LAKE), buffer_length=500)
    train(counter)
    return Training(lambda: train(gym.make(LAKE)), sum(counter.length_queue))


def run() -> Iterator[Row]:
    yield Row("`step` through `gym.make`", per_step("OurLake-v0"), "Gymnasium", per_step(LAKE), 4)

    for copies, target in (16, 10), (1024, 15):
        ours = per_vector_step(gym.make_vec("OurLake-v0", copies), list(random_actions(2000, copies)))
        peers = {"EnvPool": envpool_step(copies)} | ({"gymnax": gymnax_step(copies)} if copies > 16 else {})
        fastest = min(peers, key=peers.__getitem__)
        rate = f"{copies / ours / 1e6:.3g}M steps/s"
        yield Row(f"vector `step`, {copies:,} copies", ours, fastest, peers[fastest], target, rate)

    env, others = (
        gym.make("OurLake-v0"),
        (ozgym.Sarsa, ozgym.ExpectedSarsa, ozgym.DoubleQLearning, ozgym.DynaQ),
    )
    trainings = [
        mdplib_learning(),
        bettermdptools_learning(),
        our_learning(ozgym.QLearning, gym.make(LAKE), 20_000),
    ]
    trainings += [our_learning(rule, env) for rule in (ozgym.QLearning, *others)]
    times = race(*(training.work for training in trainings), rounds=10)
    cpp, python, through_step, ours, *rest = np.divide(times, [training.updates for training in trainings])
    yield Row("`QLearning.learn`, a step", ours, "mdplib", cpp, 2, f"{1e-6 / ours:.3g}M steps/s")
    yield Row("`QLearning.learn`, a step", ours, "bettermdptools", python, 2000)
    yield Row("the same through Gymnasium's own `step`", through_step, "bettermdptools", python, 2)
    for rule, update in zip(others, rest, strict=True):
        yield Row(f"`{rule.__name__}`, an update", update, "our `QLearning`", ours, 0.5)
