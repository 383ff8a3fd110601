"""The stable-baselines3 adapter and `compare`.

The adapter steps Gymnasium's FrozenLake table beside ``DummyVecEnv`` over Gymnasium's FrozenLake, with the
same random actions. `compare` runs on two workers and keeps every run on disk, in an empty folder each time.
Its peer is the plain loop that a user would write for the same runs and scores, solving each problem once.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

import ozgym
from benchmarks.harness import Row, best_time, race

LAKE, DISCOUNT, POINTS = "FrozenLake-v1", 0.99, 20
RULES = ozgym.QLearning, ozgym.Sarsa, ozgym.ExpectedSarsa


def per_step(copies: Any) -> float:
    actions = np.random.default_rng(0).integers(4, size=(200, copies.num_envs))

    def play() -> None:
        for batch in actions:
            copies.step(batch)

    copies.seed(0)
    copies.reset()
    return best_time(play) / len(actions)


def adapter_row(n_copies: int, target: float | None = None) -> Row:
    ours = per_step(ozgym.SB3VecEnv(LAKE, n_copies))
    theirs = per_step(DummyVecEnv([partial(gym.make, LAKE)] * n_copies))
    return Row(f"SB3VecEnv, a step of {n_copies:,} copies of FrozenLake", ours, "DummyVecEnv", theirs, target)


def plain_loop(names: list[str], seeds: int, steps: int) -> list[float]:
    regrets = []
    for name in names:
        mdp = ozgym.MDP.from_env(gym.make(name), discount=DISCOUNT)
        best, limit = ozgym.solve(mdp), gym.spec(name).max_episode_steps
        for rule, seed in product(RULES, range(seeds)):
            agent = rule(mdp, seed=seed, episode_limit=limit)
            regrets += [
                ozgym.evaluate(mdp, agent.learn(steps // POINTS), optimum=best).regret for _ in range(POINTS)
            ]
    return regrets


def compared(names: list[str], seeds: int, steps: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        found = ozgym.compare(
            names, RULES, seeds=seeds, steps=steps, points=POINTS, discount=DISCOUNT, workers=2, keep=folder
        )
    return np.ravel([entry.regrets for entry in found.entries]).tolist()


def compare_row(names: list[str], seeds: int, steps: int, target: float | None = None) -> Row:
    np.testing.assert_allclose(compared(names, 1, steps), plain_loop(names, 1, steps), atol=1e-9)
    ours, theirs = race(*(partial(way, names, seeds, steps) for way in (compared, plain_loop)), rounds=3)
    what = f"compare, {len(names) * len(RULES) * seeds} runs of {steps:,} steps on {len(names)} problems"
    return Row(what, ours, "a plain loop", theirs, target)


def run() -> Iterator[Row]:
    yield adapter_row(16)
    yield adapter_row(256, target=10)
    yield compare_row(["FrozenLake8x8-v1", "Taxi-v4"], 50, 1_000_000, target=1.5)
    yield compare_row(["ozgym/GridWorld4x3-v0", "ozgym/FourRooms-v0"], 10, 100_000)
