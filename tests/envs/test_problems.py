"""Each problem against a figure or a method that owes nothing to its code."""

import math
import re
import tracemalloc
from collections import Counter
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import csgraph

import ozgym
from envs.registry import PROBLEMS
from ozgym import problems


def make(name, **settings):
    return gym.make(f"ozgym/{name}-v0", **settings)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_threshold_is_the_optimal_policys_return_less_five_percent(name):
    env = make(name)
    earned = ozgym.evaluate(env, ozgym.solve(env).policy, discount=1, horizon="env").expected_return
    assert env.spec.reward_threshold == pytest.approx(earned - 0.05 * abs(earned), rel=1e-4)


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_problem_has_a_layout_a_manual_and_a_discount_to_set(name):
    mdp = make(name, discount=0.5).unwrapped.mdp
    assert mdp.layout is not None
    assert mdp.discount == 0.5
    assert "\n\n" in getattr(problems, PROBLEMS[name].function).__doc__


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_manual_gives_todays_figures(name):
    manual = (Path(__file__).parents[2] / "docs" / "problems.md").read_text("utf-8")
    cells = re.search(rf"^\| \[`{name}`\][^|]*\|(.*)\|$", manual, re.MULTILINE)[1].split("|")
    best, (_, limit, threshold) = ozgym.solve(make(name)), PROBLEMS[name]
    figures = [best.mdp.n_states, best.mdp.n_actions, best.discount, best.expected_return, limit, threshold]
    assert [float(cell.replace(",", "")) for cell in cells] == pytest.approx(figures, abs=2e-6)


def test_maze_values_are_the_distances_to_the_finish():
    expected = [[-11, -6, -5, 0], [-10, -7, -4, -1], [-9, -8, -3, -2], [-10, -5, -4, -5]]
    assert ozgym.solve(make("Maze")).values.reshape(4, 4) == pytest.approx(np.array(expected))


def test_dice_cashes_in_from_twenty_with_a_tie_there():
    best = ozgym.solve(make("Dice"))
    assert best.expected_return == pytest.approx(8.141795, abs=1e-6)
    assert best.optimal_actions.tolist() == [[total <= 20, total >= 20] for total in range(101)]


def test_dice_totals_stop_at_the_cap():
    assert problems.dice(cap=10).outcomes(8, "roll") == [
        (pytest.approx(1 / 6), 0, 0, True),
        (pytest.approx(5 / 6), 10, 0, False),
    ]


@pytest.mark.parametrize(("absorbing", "value"), [("once", 2.928910), ("forever", 29.289102)])
def test_the_way_from_the_cliff_is_up(absorbing, value):
    best = ozgym.solve(make("Cliff5x5", absorbing=absorbing))
    assert best.expected_return == pytest.approx(value, abs=2e-6)
    assert best.action_at((3, 0)) == "up"


def test_tic_tac_toe_against_random_play():
    best = ozgym.solve(make("TicTacToe"))
    assert best.expected_return == pytest.approx(191 / 192)
    assert (~best.mdp.terminal).sum() == 2423


def test_a_perfect_opponent_draws_at_best_and_never_loses():
    mdp = problems.tic_tac_toe("perfect")
    assert ozgym.solve(mdp).q_values[0] == pytest.approx(np.zeros(9), abs=1e-6)
    assert mdp.dynamics.rewards.max() == 0
    assert mdp.outcomes("." * 9, 0) == [(1, "X...O....", 0, False)]  # only the centre holds a corner


@pytest.mark.parametrize("min_stake", [0, 1])
def test_the_gambler_with_a_target_of_eight(min_stake):
    mdp = problems.gambler(target=8, min_stake=min_stake)
    best = ozgym.solve(mdp)
    expected = np.array([0, 8, 20, 32, 50, 62, 80, 98, 0]) / 125
    assert best.values == pytest.approx(expected, abs=1e-6)
    assert ozgym.evaluate(mdp, best.policy).values == pytest.approx(expected)
    positive = [(np.flatnonzero(row[1:]) + 1).tolist() for row in best.optimal_actions[1:8]]
    assert positive == [[1], [2], [1, 3], [4], [1, 3], [2], [1]]
    assert mdp.legal[1:8, 0].tolist() == [min_stake == 0] * 7


def test_with_a_good_coin_the_gambler_does_as_well_as_timid_play():
    best = ozgym.solve(problems.gambler(target=10, win_chance=0.6, capital=5))
    assert best.expected_return == pytest.approx((1 - (2 / 3) ** 5) / (1 - (2 / 3) ** 10), abs=1e-6)


def test_blackjack_follows_gymnasiums_simulator():
    """Every deal and step of random play, against the model's chances, by chi-squared tests."""
    mdp, table, rng = (
        problems.blackjack(),
        gym.make("Blackjack-v1", sab=True).unwrapped,
        np.random.default_rng(0),
    )
    table.reset(seed=0)
    deals, steps = Counter(), Counter()
    for _ in range(12_000):
        (total, showing, soft), _ = table.reset()
        state, ended = ("natural" if total == 21 else total, showing, bool(soft)), False
        deals[state] += 1
        while not ended:
            action = int(state[0] != "natural" and rng.random() < 0.5)
            (total, _, soft), reward, ended, _, _ = table.step(action)
            after = "bust" if total > 21 else (total, showing, bool(soft)) if action else state
            steps[state, mdp.actions[action], after, reward, ended] += 1
            state = after

    dealt = np.flatnonzero(mdp.start)
    assert stats.chisquare([deals[mdp.states[at]] for at in dealt], mdp.start[dealt] * 12_000).pvalue > 0.01
    tries = Counter(step[:2] for step in steps.elements())
    expected = {(*pair, *rest): n * p for pair, n in tries.items() for p, *rest in mdp.outcomes(*pair)}
    assert steps.keys() <= expected.keys()
    misfit = sum((steps[step] - mean) ** 2 / mean for step, mean in expected.items())
    assert stats.chi2.sf(misfit, len(expected) - len(tries)) > 0.01


def test_blackjacks_best_play_is_sutton_and_bartos():
    best = ozgym.solve(make("Blackjack"))

    def sticks_from(soft):
        return [
            next(total for total in range(12, 22) if best.action_at((total, showing, soft)) == "stick")
            for showing in range(1, 11)
        ]

    assert sticks_from(soft=False) == [17, 13, 13, 12, 12, 12, 17, 17, 17, 17]
    assert sticks_from(soft=True) == [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]
    assert [best.value_of(("natural", showing, True)) for showing in (1, 5, 10)] == pytest.approx(
        [9 / 13, 1, 12 / 13]
    )


def test_the_windy_grid_takes_fifteen_steps():
    assert ozgym.solve(make("WindyGrid")).expected_return == pytest.approx(-15)


def test_four_rooms_has_104_cells_and_a_route_through_two_doorways():
    best = ozgym.solve(make("FourRooms", slip=0, discount=0.9))
    assert best.mdp.n_states == 104
    assert best.expected_return == pytest.approx(0.9**15)  # the goal is 8 down and 8 across


@given(rows=st.integers(1, 12), columns=st.integers(2, 12), seed=st.integers(0, 99), walls=st.floats(0, 1))
def test_every_cell_of_a_random_grid_reaches_the_goal(rows, columns, seed, walls):
    mdp = problems.random_grid((rows, columns), seed, walls, slip=0)
    moves = np.zeros((mdp.n_states, mdp.n_states))
    moves[np.arange(mdp.n_states).repeat(4), mdp.dynamics.next_states] = 1
    assert mdp.layout.tiles.shape == (rows, columns)
    assert np.isfinite(csgraph.shortest_path(moves)[:, mdp.state_index((rows - 1, columns - 1))]).all()


def test_grid_world_takes_a_seed_or_a_map():
    one, again, other = (
        make("GridWorld", size=20, seed=seed).unwrapped.mdp.layout.tiles for seed in (1, 1, 2)
    )
    assert (one == again).all()
    assert (one != other).any()
    own = make("GridWorld", map=["S#G", "..."], living_reward=-1, discount=1)
    assert ozgym.solve(own).expected_return == pytest.approx(-4)


def test_river_swims_gain_is_that_of_a_birth_and_death_chain():
    up, down = [0.6, 0.35, 0.35, 0.35, 0.35], [0.05, 0.05, 0.05, 0.05, 0.4]
    weights = np.cumprod([1, *np.divide(up, down)])
    best = ozgym.solve_average(make("RiverSwim"))
    assert best.gain == pytest.approx(0.6 * weights[-1] / weights.sum(), abs=1e-6)
    assert ozgym.evaluate(make("RiverSwim"), np.zeros(6, dtype=int)).expected_return == pytest.approx(0.1)


@pytest.mark.parametrize("size", [1, 2, 7])
def test_deep_sea_pays_one_of_its_paths(size):
    mdp = problems.deep_sea(size)
    assert ozgym.solve(mdp).expected_return == pytest.approx(0.99)
    at_random = ozgym.evaluate(mdp, np.full((mdp.n_states, 2), 0.5))
    assert at_random.expected_return == pytest.approx(0.5**size - 0.005)


def test_inventory_gives_putermans_values():
    mdp = problems.inventory(3, demand=[1 / 4, 1 / 2, 1 / 4], order_cost=4, holding_cost=1, discount=0.9)
    assert ozgym.solve(mdp, discount=1, horizon=3).values == pytest.approx(np.array([67, 129, 194, 227]) / 16)
    best = ozgym.solve(mdp)
    assert best.values == pytest.approx([17.5318, 21.7213, 25.4442, 27.5318], abs=1e-4)
    assert best.policy.tolist() == [3, 0, 0, 0]


def test_inventory_orders_up_to_one_level_when_stock_is_low():
    best = ozgym.solve(make("Inventory"))
    ordering = np.flatnonzero(best.policy)
    assert ordering.tolist() == list(range(ordering.size))
    assert len(set(ordering + best.policy[ordering])) == 1
    left = {outcome.state: outcome.probability for outcome in best.mdp.outcomes(2, 3)}
    assert left == pytest.approx(
        {5 - k: stats.poisson.pmf(k, 4) for k in range(5)} | {0: stats.poisson.sf(4, 4)}
    )


def test_garnet_picks_every_set_of_next_states_alike():
    mdp = problems.garnet(n_states=5, n_actions=1000, branching=3)
    picked = Counter(map(tuple, mdp.dynamics.next_states.reshape(-1, 3).tolist()))
    assert picked.keys() == set(combinations(range(5), 3))
    assert stats.chisquare(list(picked.values())).pvalue > 0.01


def test_garnet_is_fixed_by_its_seed():
    one, again, other = (problems.garnet(seed=seed).expected_rewards for seed in (1, 1, 2))
    assert (one == again).all()
    assert (one != other).all()


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("Dice", "cap"),
        ("GamblersRuin", "target"),
        ("GridWorld", "size"),
        ("RiverSwim", "length"),
        ("DeepSea", "size"),
        ("Inventory", "capacity"),
        ("Garnet", "n_states"),
    ],
)
def test_a_size_past_the_limit_is_refused_before_memory_is_taken(name, setting):
    make(name)
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"too large.*OZGYM_MAX_ENTRIES"):
        make(name, **{setting: 10**8})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1e6


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("Dice", "cap", 2.5),
        ("GamblersRuin", "win_chance", Fraction(3, 2)),
        ("GamblersRuin", "capital", 100),
        ("GamblersRuin", "min_stake", 2),
        ("TicTacToe", "opponent", "kind"),
        ("GridWorld", "size", 1),
        ("GridWorld", "size", (3, 0)),
        ("GridWorld", "walls", math.nan),
        ("GridWorld", "seed", -1),
        ("Inventory", "demand", [0.5, 0.4]),
        ("Inventory", "price", "high"),
        ("Garnet", "branching", 21),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, setting, value):
    with pytest.raises(ValueError, match=setting):
        make(name, **{setting: value})
