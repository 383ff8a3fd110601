"""Models large enough for each of `solve`'s methods, against linear programming and plain backups."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy import sparse
from scipy.optimize import linprog

import ozgym
from agents.planning import horizon, sweeps
from agents.planning.ceilings import Ceilings, improve, lift
from agents.planning.moves import Moves
from benchmarks import models

pytestmark = pytest.mark.filterwarnings("error")

FAMILIES = {
    "grid": lambda: models.grid(25),
    "icy grid": lambda: models.grid(25, slip=1 / 3),
    "short-sighted grid": lambda: models.grid(25, 0.8),
    "orchard": lambda: models.orchard(20),
    "far-sighted orchard": lambda: models.orchard(20, 0.99),
    "garnet": lambda: models.garnet(320, n_actions=3, width=4),
    "deterministic garnet": lambda: models.garnet(800, n_actions=3, width=1),
    "queue": lambda: models.queue(800),
    "inventory": lambda: models.inventory(60),
    "dense": lambda: models.dense(50),
    "acyclic": lambda: models.acyclic(800),
    "corridor": lambda: models.corridor(900, 0.999),
    "forest": lambda: models.forest(1_500, 0.99),
    "shortest path": lambda: models.shortest_path(20),
}
any_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)


def own_states(mdp):
    """(S*A, S): marks the state that each pair belongs to."""
    return sparse.kron(sparse.eye_array(mdp.n_states), np.ones((mdp.n_actions, 1)), format="csr")


def least_values(mdp, lowest=None):
    """The optimum is the least ``v`` with ``v >= r + discount * P v`` for every action."""
    gaps = mdp.discount * mdp.transitions - own_states(mdp)
    precise = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    rewards = mdp.expected_rewards.ravel()
    return linprog(np.ones(mdp.n_states), gaps, -rewards, bounds=(lowest, None), options=precise).x


@any_family
def test_solve_agrees_with_linear_programming_in_any_order_of_states(family):
    arrays = family()
    optimum = least_values(arrays.mdp())
    for mdp, values in (
        (arrays.mdp(), optimum),
        (arrays.shuffled().mdp(), optimum[np.random.default_rng(0).permutation(optimum.size)]),
    ):
        solution = ozgym.solve(mdp, tol=1e-6)
        np.testing.assert_allclose(solution.values, values, rtol=1e-9, atol=1e-6)
        own = ozgym.evaluate(mdp, solution.policy).values
        np.testing.assert_allclose(own, solution.values, rtol=1e-13, atol=solution.error_bound)


@any_family
def test_the_bound_of_a_rough_answer_covers_its_error(family):
    mdp = family().mdp()
    rough, fine = ozgym.solve(mdp, tol=1.0), ozgym.solve(mdp)
    assert np.abs(rough.values - fine.values).max() <= rough.error_bound + fine.error_bound


@any_family
def test_a_horizon_agrees_with_plain_backups(family, monkeypatch):
    monkeypatch.setattr(horizon, "CHUNK", 50_000)
    mdp = family().mdp()
    solution, values = ozgym.solve(mdp, horizon=60), np.zeros(mdp.n_states)
    for policy in solution.policies[::-1]:
        q_values = mdp.expected_rewards + mdp.discount * (mdp.transitions @ values).reshape(mdp.legal.shape)
        values = q_values.max(axis=1)
        np.testing.assert_allclose(q_values[np.arange(policy.size), policy], values, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(solution.values, values, rtol=0, atol=2 * solution.error_bound)


# The linear program drops chances below 1e-9, and the inventory has some.
@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "inventory"])
def test_the_average_agrees_with_linear_programming(name):
    """The gain is the least ``g`` with ``g >= P g`` and ``g + h >= r + P h`` for some ``h``."""
    mdp = FAMILIES[name]().mdp()
    size, steps = mdp.n_states, mdp.transitions - own_states(mdp)
    gaps = sparse.block_array([[steps, None], [-own_states(mdp), steps]])
    limits = np.concatenate([np.zeros(mdp.legal.size), -mdp.expected_rewards.ravel()])
    gain = linprog(np.repeat([1, 0], size), gaps, limits, bounds=(None, None)).x[:size]
    solution = ozgym.solve_average(mdp)
    assert solution.error_bound <= 1e-6
    np.testing.assert_allclose(solution.gain, gain, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize(("side", "frozen"), [(12, 0.8), (20, 0.9), (30, 0.97), (40, 0.99)])
def test_a_lake_where_a_policy_can_dawdle_for_almost_ever(side, frozen):
    lake = gym.make("FrozenLake-v1", desc=generate_random_map(side, frozen, seed=0))
    mdp = ozgym.MDP.from_env(lake, discount=1)
    solution = ozgym.solve(mdp, tol=1e-6)
    np.testing.assert_allclose(solution.values, least_values(mdp, 0), rtol=0, atol=2e-6)
    own = ozgym.evaluate(mdp, solution.policy).values
    np.testing.assert_allclose(own, solution.values, rtol=0, atol=solution.error_bound + 1e-12)


def test_no_reward_is_worth_exactly_0_even_if_the_end_is_all_but_out_of_reach():
    arrays = models.queue(200, discount=1)
    slowest = arrays.transitions[::5]  # arrivals outrun service, and only an empty queue ends
    solution = ozgym.solve(ozgym.MDP.from_arrays(slowest, np.zeros(200), discount=1, terminal=[0]))
    assert solution.error_bound <= 1e-6
    assert not solution.values.any()


def test_a_wide_band_is_found_again_after_shuffling():
    arrays = models.inventory(400)
    plain, shuffled = ozgym.solve(arrays.mdp()), ozgym.solve(arrays.shuffled().mdp())
    expected = plain.values[np.random.default_rng(0).permutation(400)]
    assert np.abs(shuffled.values - expected).max() <= plain.error_bound + shuffled.error_bound <= 2e-6


@pytest.mark.parametrize("ending", [False, True])
@pytest.mark.parametrize("arrays", [models.inventory(150), models.garnet(200)], ids=["local", "scattered"])
def test_ceilings_stay_above_the_q_values_however_the_values_move(arrays, ending):
    size, rng = len(arrays.rewards), np.random.default_rng(0)
    moves = Moves.of(arrays._replace(terminal=np.arange(size) % 7 == 0 if ending else None).mdp())
    ceilings, policy, values, best = Ceilings.of(moves), moves.first[:-1].copy(), *np.zeros((2, size))
    for step in 10.0 ** rng.uniform(-4, 2, 60):
        moved = values + step * (rng.normal() + rng.normal(size=size).cumsum() / 10)
        lift(ceilings, values, moved, moves.discount)
        improve(moves, values := moved, ceilings, policy, best, False)
        q_values = moves.rewards + moves.discount * (moves.matrix @ values)
        assert (q_values <= ceilings.heights(moves) + 1e-10).all()
        np.testing.assert_allclose(
            q_values[policy], q_values.reshape(size, -1).max(axis=1), rtol=0, atol=1e-10
        )


def test_sweeps_cut_into_short_chunks_give_the_same_answer(monkeypatch):
    mdp, whole, cut = models.grid(60).mdp(), [], []
    expected = ozgym.solve(mdp, progress=whole.append).values
    monkeypatch.setattr(sweeps, "CHUNK", 1_000)
    np.testing.assert_array_equal(ozgym.solve(mdp, progress=cut.append).values, expected)
    assert len(cut) > 5 * len(whole)


def test_the_gain_is_surely_0_if_every_episode_ends_however_late():
    slowest = models.queue(200, discount=1).transitions[::5]
    solution = ozgym.solve_average(ozgym.MDP.from_arrays(slowest, np.ones(200), discount=1, terminal=[0]))
    assert solution.error_bound <= 1e-6
    assert not solution.gain.any()
