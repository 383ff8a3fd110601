"""The textbook iterates, and how every planner stops: at its tolerance, at a cap, or on bad input."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

import ozgym
from ozgym import MDP, problems

pytestmark = pytest.mark.filterwarnings("error")

any_planner = pytest.mark.parametrize("planner", [ozgym.solve, ozgym.value_iteration, ozgym.policy_iteration])


def dense(mdp):
    return mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, -1), mdp.expected_rewards


def test_the_iterates_of_value_iteration_are_the_textbook_s():
    mdp = problems.grid_world_4x3()
    (transitions, rewards), values, optimum = dense(mdp), np.zeros(11), ozgym.solve(mdp, tol=1e-13).values
    iterates = list(ozgym.iterate_values(mdp))
    for count, iterate in enumerate(iterates, 1):
        values = (rewards + 0.9 * transitions @ values).max(axis=1)
        np.testing.assert_allclose(iterate.values, values, atol=1e-15)
        assert np.abs(values - optimum).max() <= iterate.error_bound
        assert (iterate.iterations, iterate.converged) == (count, count == len(iterates))
    np.testing.assert_array_equal(ozgym.value_iteration(mdp).values, iterates[-1].values)


def test_the_iterates_of_policy_iteration_are_the_textbook_s():
    mdp = problems.garnet(30)
    (transitions, rewards), states, policy = dense(mdp), np.arange(30), np.zeros(30, int)
    for iterate in ozgym.iterate_policies(mdp):
        assert iterate.policy.tolist() == policy.tolist()
        matrix = np.eye(30) - mdp.discount * transitions[states, policy]
        np.testing.assert_allclose(iterate.values, np.linalg.solve(matrix, rewards[states, policy]))
        policy = (rewards + mdp.discount * transitions @ iterate.values).argmax(axis=1)
    assert iterate.iterations > 1
    assert iterate.policy.tolist() == policy.tolist()


def test_iterates_at_discount_1_come_one_by_one():
    iterates = itertools.islice(ozgym.iterate_values(problems.safe_risky_dead()), 2)
    np.testing.assert_allclose([iterate.values for iterate in iterates], [[1, 2, 0], [3, 3.8, 0]])


@pytest.mark.parametrize("planner", [ozgym.value_iteration, ozgym.policy_iteration])
def test_a_cap_is_reported_and_the_bound_still_holds(planner):
    mdp = problems.grid_world_4x3()
    with pytest.warns(RuntimeWarning, match="not converged.*max_iterations=1$") as caught:
        solution = planner(mdp, max_iterations=1)
    assert caught[0].filename == __file__
    assert (solution.converged, solution.iterations) == (False, 1)
    assert 0.1 < np.abs(solution.values - ozgym.solve(mdp).values).max() <= solution.error_bound


@pytest.mark.parametrize(
    "planner", [ozgym.solve, ozgym.value_iteration, ozgym.policy_iteration, ozgym.solve_average]
)
@pytest.mark.parametrize("tol", [0, 1e-30])
def test_a_tolerance_out_of_reach_is_reported(planner, tol):
    with pytest.warns(RuntimeWarning, match="not converged.*rounding") as caught:
        solution = planner(problems.land_of_oz(), tol=tol)
    assert caught[0].filename == __file__
    assert not solution.converged
    assert solution.error_bound < 1e-12


@any_planner
def test_the_default_tolerance_gives_way_to_rounding(planner):
    solution = planner(MDP.from_matrices([np.full((2, 2), 0.5)], [1e12, 3e12], discount=0.9))
    assert solution.converged
    assert np.abs(solution.values - [19e12, 21e12]).max() <= solution.error_bound
    assert 1e-6 < solution.error_bound < 10


@any_planner
@pytest.mark.parametrize("discount", [0.99, 1])
def test_values_past_floating_point_are_refused(planner, discount):
    mdp = MDP.from_table([[[(0.99, 0, 1e308, False), (0.01, 0, 1e308, True)]]], discount=discount)
    with pytest.raises(ValueError, match="too large for floating point"):
        planner(mdp)


def test_a_horizon_past_floating_point_is_refused():
    with pytest.raises(ValueError, match="too large for floating point"):
        ozgym.solve(MDP.from_table([[[(1, 0, 1e308, False)]]], discount=1), horizon=5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tol": -1}, "tol must be"),
        ({"tol": np.nan}, "tol must be"),
        ({"tol": "tight"}, "tol must be"),
        ({"discount": 1.01}, "discount must be"),
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": 2.5}, "horizon must be"),
        ({"horizon": "env"}, "needs an environment with a time limit"),
        ({"horizon": 10**12}, "too large"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ozgym.solve(problems.land_of_oz(), **arguments)


def test_iterating_checks_its_arguments_before_the_first_iterate():
    with pytest.raises(ValueError, match="max_iterations must be"):
        ozgym.iterate_values(problems.land_of_oz(), max_iterations=0)


def test_once_an_iterate_has_a_bound_at_discount_1_so_do_those_after_it():
    iterates = ozgym.iterate_values(gym.make("ozgym/GamblersRuin-v0"), discount=1)
    bounded = [iterate.error_bound < np.inf for iterate in iterates]
    assert bounded == sorted(bounded)
    assert sum(bounded) > 1
