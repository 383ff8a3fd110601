"""Small problems that trip naive planners, and the published optima of Gymnasium's tables."""

import gymnasium as gym
import numpy as np
import pytest

import ozgym
from ozgym import MDP, Outcome, problems

pytestmark = pytest.mark.filterwarnings("error")

UP, RIGHT, DOWN, LEFT = range(4)


@pytest.fixture(params=["solve", "value_iteration", "policy_iteration"])
def planner(request):
    return getattr(ozgym, request.param)


def assert_solves(solution, values):
    """The bound is met, covers the true values, and holds for the policy too."""
    assert solution.converged
    assert solution.error_bound <= 1e-6
    within = {"rtol": 1e-15, "atol": solution.error_bound}
    np.testing.assert_allclose(solution.values, values, **within)
    np.testing.assert_allclose(ozgym.evaluate(solution.mdp, solution.policy).values, values, rtol=1e-12)


@pytest.mark.parametrize(
    ("rewards", "discount", "values"),
    [((1, 3), 0.99, (199, 201)), ((5, 5), 0.99, (500, 500)), ((0, 0), 0.99, (0, 0)), ((1, 3), 0, (1, 3))],
)
def test_the_values_are_right_even_when_all_of_them_change_alike(planner, rewards, discount, values):
    assert_solves(planner(MDP.from_matrices([np.full((2, 2), 0.5)], rewards, discount=discount)), values)


def corridor(*isolated):
    """Left goes back, or stays. Right advances three times in four. The ``isolated`` states pay for ever."""
    table = {
        cell: {
            0: [(1, max(cell - 1, 0), -1, False)],
            1: [(0.75, min(cell + 1, 2), -1, cell == 2), (0.25, cell, -1, False)],
        }
        for cell in range(3)
    }
    table |= {state: {0: [(1, state, reward, False)]} for state, reward in enumerate(isolated, 3)}
    return MDP.from_table(table, discount=1)


@pytest.mark.parametrize("isolated", [(), (-1,), (1,), (-1, 1)])
def test_a_first_policy_that_never_ends_does_no_harm(planner, isolated):
    solution = planner(corridor(*isolated))
    assert_solves(solution, [-4, -8 / 3, -4 / 3, *(reward * np.inf for reward in isolated)])
    assert solution.policy[:3].tolist() == [1, 1, 1]


def test_staking_nothing_ties_with_the_best_but_is_never_chosen(planner):
    def outcomes(capital, stake):
        for chance, left in (0.4, capital + stake), (0.6, capital - stake):
            yield Outcome(chance, left, float(left == 8), left in (0, 8))

    mdp = MDP.explore(
        dict.fromkeys(range(1, 8), 1 / 7), lambda s: range(min(s, 8 - s) + 1), outcomes, discount=1
    )
    worth = dict(enumerate(np.array([8, 20, 32, 50, 62, 80, 98]) / 125, 1))
    solution = planner(mdp)
    assert_solves(solution, [worth.get(capital, 0) for capital in mdp.states])
    for capital, stakes in enumerate([{1}, {2}, {1, 3}, {4}, {1, 3}, {2}, {1}], 1):
        tied = np.flatnonzero(solution.optimal_actions[mdp.state_index(capital)])
        assert {mdp.actions[action] for action in tied} == {0, *stakes}
        assert solution.action_at(capital) in stakes


def test_an_illegal_action_is_no_free_loop(planner):
    table = {0: {0: [(1, 1, -1, False)], 1: [(1, 0, -3, False)]}, 1: {0: [(1, 0, -2, False)]}}
    solution = planner(MDP.from_table(table, discount=0.5))
    assert_solves(solution, [-8 / 3, -10 / 3])
    assert solution.policy.tolist() == [0, 0]
    np.testing.assert_allclose(solution.q_values, [[-8 / 3, -13 / 3], [-10 / 3, -np.inf]], atol=1e-6)


def test_termination_belongs_to_the_outcome(planner):
    first = [(1 / 3, 0, 0, False), (1 / 3, 0, -3, False), (1 / 3, 1, 12, True)]
    assert_solves(planner(MDP.from_table([[first], [[(1, 0, 5, False)]]], discount=0.9)), [15 / 2, 47 / 4])


def stay_or_go(discount):
    table = {0: {0: [(1, 0, 1, False)], 1: [(1, 1, 0, False)]}, 1: {0: [(1, 0, 3, False)]}}
    return MDP.from_table(table, discount=discount)


def test_the_average_on_a_periodic_chain():
    solution = ozgym.solve_average(stay_or_go(0.1))
    np.testing.assert_allclose(solution.gain, 1.5)
    np.testing.assert_allclose(solution.bias, [-0.75, 0.75])
    assert (solution.action_at(0), solution.converged) == (1, True)


@pytest.mark.parametrize(("discount", "best"), [(0.49, [1, 0]), (0.5, [1, 1]), (0.51, [0, 1])])
def test_the_discount_decides_between_staying_and_going(planner, discount, best):
    assert planner(stay_or_go(discount)).optimal_actions[0].tolist() == best


def test_a_loop_that_gains_is_worth_infinity(planner):
    assert_solves(planner(stay_or_go(1)), [np.inf, np.inf])


def test_a_total_that_swings_for_ever_is_refused_by_name(planner):
    mdp = MDP.from_matrices(
        [[[0, 1, 0], [1, 0, 0], [0, 0, 1]]], [1, -1, 0], discount=1, states=["tick", "tock", "still"]
    )
    with pytest.raises(ValueError, match=r"no meaning.*'tick', 'tock'") as refusal:
        planner(mdp)
    assert "still" not in str(refusal.value)


@pytest.mark.parametrize(("limit", "value"), [(1, 3 / 5), (2, 7 / 10), (3, 31 / 40), (4, 133 / 160)])
def test_a_time_limit_changes_the_optimum(limit, value):
    safe, dash = [(0.25, 0, 1, True), (0.75, 0, 0, False)], [(0.6, 0, 1, True), (0.4, 0, 0, True)]
    mdp = MDP.from_table([[safe, dash]], discount=1)
    env = gym.wrappers.TimeLimit(ozgym.MDPEnv(mdp), limit)
    for solution in ozgym.solve(mdp, horizon=limit), ozgym.solve(env, horizon="env"):
        assert solution.values[0] == pytest.approx(value, abs=1e-15)
        assert solution.policies[:, 0].tolist() == [0] * (limit - 1) + [1]
    assert_solves(ozgym.solve(env), [1])


@pytest.mark.parametrize("turns", range(4))
def test_slipping_beside_walls_however_the_map_is_turned(planner, turns):
    tiles, names = np.array([list("S.#"), list("..G")]), np.arange(6).reshape(2, 3)
    rows = ["".join(row) for row in np.rot90(tiles, -turns)]
    solution = planner(ozgym.grid_world(rows, slip=(0.2, 0.1), living_reward=-1, discount=1))
    for name, value, action in (0, 8530, DOWN), (1, 6325, DOWN), (3, 6570, RIGHT), (4, 3420, RIGHT):
        cell = tuple(np.argwhere(np.rot90(names, -turns) == name)[0].tolist())
        assert abs(solution.value_of(cell) + value / 1813) <= solution.error_bound <= 1e-6
        assert solution.action_at(cell) == solution.mdp.actions[(action + turns) % 4]


def test_the_cliff_does_not_end_the_episode(planner):
    solution = planner(ozgym.grid_world(["....", "SCCG"], living_reward=-1, discount=1))
    assert_solves(solution, [-4, -3, -2, -1, -5, 0])
    assert solution.q_values[solution.mdp.state_index((1, 0)), RIGHT] == pytest.approx(-105)


def test_safe_risky_dead(planner):
    mdp = problems.safe_risky_dead()
    assert_solves(planner(mdp), [120, 110, 0])
    assert_solves(planner(mdp, discount=0.9), [199 / 19, 200 / 19, 0])
    assert planner(mdp, discount=10 / 11).optimal_actions.all()


def test_the_4x3_world(planner):
    values = [0.644969, 0.744380, 0.847766, 1, 0.566314, 0.571859, -1, 0.490684, 0.430844, 0.475471, 0.277296]
    env = gym.make("ozgym/GridWorld4x3-v0")
    np.testing.assert_allclose(planner(env).values, values, rtol=0, atol=1.5e-6)
    for discount, arrows in (0.5, ">>>.^^.^>^v"), (0.9, ">>>.^^.^<^<"), (0.99, ">>>.^<.^<<v"):
        solution = planner(env, discount=discount)
        assert "".join(np.where(solution.mdp.terminal, ".", np.array([*"^>v<"])[solution.policy])) == arrows


def test_both_forecasts_tie_after_a_nice_day_in_oz(planner):
    solution = planner(gym.make("ozgym/LandOfOz-v0"))
    assert_solves(solution, [5, 5, 5])
    assert solution.optimal_actions.tolist() == [[0, 1, 1], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("name", "discount", "optimum"),
    [
        ("FrozenLake-v1", 0.99, 0.542025932),
        ("FrozenLake-v1", 1, 14 / 17),
        ("FrozenLake8x8-v1", 0.99, 0.414640362),
        ("Taxi-v4", 1, 7.93),
        ("CliffWalking-v1", 1, -13),
        ("CliffWalkingSlippery-v1", 1, -64.709175910),
    ],
)
def test_gymnasium_tables(planner, name, discount, optimum):
    mdp = MDP.from_env(gym.make(name), discount=discount)
    solution = planner(mdp, tol=1e-9)
    assert solution.converged
    assert solution.expected_return == pytest.approx(optimum, abs=2e-9)
    assert ozgym.evaluate(mdp, solution.policy).expected_return == pytest.approx(optimum, abs=3e-9)


@pytest.mark.parametrize(
    ("name", "limit", "optimum"),
    [("FrozenLake-v1", 100, 0.744190288), ("FrozenLake8x8-v1", 200, 0.913220150)],
)
def test_gymnasium_tables_under_their_time_limits(name, limit, optimum):
    solution = ozgym.solve(gym.make(name), discount=1, horizon="env")
    assert solution.horizon == limit
    assert solution.expected_return == pytest.approx(optimum, abs=1e-9)
