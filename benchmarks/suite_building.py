"""Each constructor, and saving and loading, on one random model: 4 actions with 3 outcomes each.

Constructors that call Python code stand beside the bare loop that makes the same calls and keeps nothing.
Files stand beside NumPy's own write (flushed to disk, as ours is) and read of the model's arrays.
"""

import os
import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np
from scipy import sparse

import ozgym
from benchmarks.harness import Row, best_time
from ozgym import MDP

ACTIONS = range(4)
DISCOUNT = 0.95


def random_model(n_states: int) -> MDP:
    return ozgym.problems.garnet(n_states, len(ACTIONS), branching=3)


def from_arrays(n_states: int) -> Iterator[Row]:
    from quantecon.markov import DiscreteDP

    model = random_model(n_states)
    matrix, rewards = sparse.csr_matrix(model.transitions, copy=True), model.expected_rewards
    pairs = np.divmod(np.arange(matrix.shape[0]), len(ACTIONS))
    yield Row(
        f"`from_arrays`, sparse, {n_states:,} states",
        best_time(lambda: MDP.from_arrays(matrix, rewards, discount=DISCOUNT)),
        "QuantEcon",
        best_time(lambda: DiscreteDP(rewards.ravel(), matrix, DISCOUNT, *pairs)),
        note="the peer checks no probability and copies nothing",
    )
    matrices = [matrix[action :: len(ACTIONS)] for action in ACTIONS]
    ours = best_time(lambda: MDP.from_matrices(matrices, rewards, discount=DISCOUNT))
    yield Row(f"`from_matrices`, sparse, {n_states:,} states", ours)
    if n_states <= 2000:
        dense = matrix.toarray().reshape(n_states, len(ACTIONS), n_states)
        ours = best_time(lambda: MDP.from_arrays(dense, rewards, discount=DISCOUNT))
        theirs = best_time(lambda: sparse.csr_array(dense.reshape(-1, n_states)))
        yield Row(f"`from_arrays`, dense, {n_states:,} states", ours, "scipy's `csr_array`", theirs)


def from_code(n_states: int) -> Iterator[Row]:
    model, states = random_model(n_states), range(n_states)
    table = [[model.outcomes(state, action) for action in model.actions] for state in model.states]

    def transition(state: int, action: int) -> list[tuple[int, float]]:
        return [(outcome.state, outcome.probability) for outcome in table[state][action]]

    def outcomes(state: int, action: int) -> list[ozgym.Outcome]:
        return [ozgym.Outcome(*outcome) for outcome in table[state][action]]

    for name, function, build in (
        (
            "from_functions",
            transition,
            lambda: MDP.from_functions(states, ACTIONS, float, transition, discount=DISCOUNT),
        ),
        ("explore", outcomes, lambda: MDP.explore(0, ACTIONS, outcomes, discount=DISCOUNT)),
    ):
        calls = best_time(lambda call=function: deque((call(s, a) for s in states for a in ACTIONS), 0))  # type: ignore[misc]
        yield Row(f"`{name}`, {n_states:,} states", best_time(build), "the calls alone", calls)
    yield Row(
        f"`from_table`, {n_states:,} states", best_time(lambda: MDP.from_table(table, discount=DISCOUNT))
    )


def files(n_states: int, path: Path) -> Iterator[Row]:
    model = random_model(n_states)

    def bare_write() -> None:
        with path.open("wb") as file:
            np.savez(file, *model.dynamics)
            os.fsync(file.fileno())

    writing, reading = best_time(bare_write), best_time(lambda: dict(np.load(path)))
    size = f"{n_states:,} states"
    yield Row(f"save a model, {size}", best_time(lambda: model.save(path)), "`np.savez`", writing)
    yield Row(
        f"load a model, {size}", best_time(lambda: MDP.load(path)), "`np.load`", reading, note="checked again"
    )
    agent = ozgym.QLearning(model, seed=0).learn(1000)
    yield Row(f"save an agent, {size}", best_time(lambda: agent.save(path)))
    yield Row(f"load an agent to go on, {size}", best_time(lambda: ozgym.QLearning.load(path, model)))


def run() -> Iterator[Row]:
    for n_states in 1000, 1_000_000:
        yield from from_arrays(n_states)
    yield from from_code(100_000)
    taxi = gym.make("Taxi-v4")
    ours = best_time(lambda: MDP.from_env(taxi, discount=DISCOUNT))
    yield Row("`from_env`, Taxi", ours, "`gym.make` of Taxi", best_time(lambda: gym.make("Taxi-v4")))
    with tempfile.TemporaryDirectory() as folder:
        for n_states in 1000, 1_000_000:
            yield from files(n_states, Path(folder) / "saved")
