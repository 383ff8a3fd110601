"""The grid builder, against values worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ozgym
from envs.problems.grid_text import format_map
from ozgym import Outcome, grid_world, problems

SLIPPERY = {"slip": (0.2, 0.1), "living_reward": -1, "discount": 1}


def chances(mdp, state, action):
    return {outcome.state: outcome.probability for outcome in mdp.outcomes(state, action)}


def test_each_slip_beside_a_wall_is_resolved_alone():
    mdp = grid_world(["S.#", "..G"], **SLIPPERY)
    assert chances(mdp, (0, 1), "right") == pytest.approx({(0, 1): 0.9, (1, 1): 0.1})
    assert chances(mdp, (0, 1), "up") == pytest.approx({(0, 1): 0.8, (0, 0): 0.2})
    best, cells = ozgym.solve(mdp), [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert [best.value_of(cell) for cell in cells] == pytest.approx(
        -np.array([8530, 6325, 6570, 3420]) / 1813
    )
    assert [best.action_at(cell) for cell in cells] == ["down", "down", "right", "right"]


@st.composite
def maps(draw):
    rows, columns = draw(st.integers(1, 4)), draw(st.integers(2, 4))
    words = st.sampled_from([".", ".", ".", "#", "G", "C", "H", "+1", "-0.5", ".:-2", "G:10"])
    cells = ["S", *draw(st.lists(words, min_size=rows * columns - 1, max_size=rows * columns - 1))]
    return np.reshape(draw(st.permutations(cells)), (rows, columns))


def values_on_map(cells):
    mdp = grid_world([" ".join(row) + " " for row in cells], slip=(0.2, 0.1), living_reward=-0.1)
    values = np.zeros(cells.shape)
    values[tuple(np.transpose(list(mdp.states)))] = ozgym.solve(mdp).values
    return values


@given(maps().filter(lambda cells: min(cells.shape) > 1))
def test_rotating_the_map_rotates_the_answer(cells):
    assert values_on_map(np.rot90(cells)) == pytest.approx(np.rot90(values_on_map(cells)), abs=1e-5)


@given(
    maps(), st.sampled_from([0, -0.04]), st.sampled_from([0, 1, 2.5]), st.sampled_from(["once", "forever"])
)
def test_a_written_map_reads_back_as_the_same_model(cells, living_reward, goal_reward, absorbing):
    settings = {"living_reward": living_reward, "goal_reward": goal_reward, "absorbing": absorbing}
    mdp = grid_world([" ".join(row) for row in cells], slip=0.1, discount=0.8, **settings)
    again = grid_world(format_map(mdp.layout, mdp.discount))
    assert again.discount == 0.8
    for ours, theirs in zip(mdp.dynamics, again.dynamics, strict=True):
        assert np.array_equal(ours, theirs)


def test_a_map_may_be_an_array_and_its_fences_an_iterator():
    mdp = grid_world(np.array([[b"S", b"G"]]), fences=zip([(0, 0)], [(0, 1)], strict=True))
    assert chances(mdp, (0, 0), "right") == {(0, 0): 1}


def test_a_cliff_returns_to_the_start_without_ending():
    mdp = grid_world(["....", "SCCG"], living_reward=-1, discount=1)
    best = ozgym.solve(mdp)
    assert mdp.outcomes((1, 0), "right") == [Outcome(1, (1, 0), -100, False)]
    assert [best.value_of((0, column)) for column in range(4)] == pytest.approx([-4, -3, -2, -1])
    assert best.q_values[mdp.state_index((1, 0))] == pytest.approx([-5, -105, -6, -6])
    assert (~mdp.terminal).sum() == 5


def test_an_exit_pays_on_leaving_and_a_goal_on_entry():
    assert grid_world("S +5").outcomes((0, 0), "right") == [Outcome(1, (0, 1), 0, False)]
    assert grid_world("S +5").outcomes((0, 1), "left") == [Outcome(1, (0, 1), 5, True)]
    assert grid_world("S G:5").outcomes((0, 0), "right") == [Outcome(1, (0, 1), 5, True)]


FOUR_BY_THREE = np.array(
    [0.644969, 0.744380, 0.847766, 1, 0.566314, 0.571859, -1, 0.490684, 0.430844, 0.475471, 0.277296]
)
RUSSELL_AND_NORVIG = np.array(
    [0.811558, 0.867808, 0.917808, 1, 0.761558, 0.660274, -1, 0.705308, 0.655308, 0.611416, 0.387925]
)


@pytest.mark.parametrize(
    ("settings", "values"),
    [
        ({}, FOUR_BY_THREE),
        ({"absorbing": "forever"}, 10 * FOUR_BY_THREE),
        ({"living_reward": -0.04, "discount": 1}, RUSSELL_AND_NORVIG),
    ],
)
def test_the_four_by_three_world(settings, values):
    assert ozgym.solve(problems.grid_world_4x3(**settings)).values == pytest.approx(values, abs=1e-5)


@pytest.mark.parametrize(
    ("discount", "arrows"), [(0.5, ">>>.^^.^>^v"), (0.9, ">>>.^^.^<^<"), (0.99, ">>>.^<.^<<v")]
)
def test_the_four_by_three_policy_follows_the_discount(discount, arrows):
    best = ozgym.solve(problems.grid_world_4x3(discount))
    assert "".join(np.where(best.mdp.terminal, ".", np.array(list("^>v<"))[best.policy])) == arrows


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("S..\n.G", {}, "line 2 has 2 cells"),
        ("S.\n.x", {}, "line 2, cell 2: 'x'"),
        ("", {}, "empty"),
        ("0001\n0100", {}, "every cell of the map is a number"),
        ("##", {}, "no cell to stand on"),
        (".CG", {}, "needs one S"),
        ("slip = much\nSG", {}, "line 1"),
        ("SG", {"slip": 0.6}, "slip"),
        ("SG", {"slippery": True}, "no setting 'slippery'"),
        ("SG", {"living_reward": np.nan}, "living_reward"),
        ("SG", {"wind": [1]}, "each of the 2 columns"),
        ("S.G", {"fences": [((0, 0), (0, 2))]}, "neighbouring"),
    ],
)
def test_a_wrong_map_is_refused_with_its_place(text, settings, message):
    with pytest.raises(ValueError, match=message):
        grid_world(text, **settings)
