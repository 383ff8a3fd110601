import io
from pathlib import Path

import gymnasium as gym
import numpy as np
import pygame
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import ozgym
from envs.registry import PROBLEMS
from envs.render.canvas import Canvas
from envs.render.graph import GraphPainter
from envs.render.names import ShortNames
from envs.render.painter import Camera, Scene
from envs.render.painters import painter_for
from envs.render.palette import INK, MISTAKE, SHADES, Heat, count, number
from envs.render.routes import edges_of
from envs.render.table import CardPainter
from ozgym.drawing import mistakes_of
from ozgym.sources import open_problem

AREA = pygame.Rect(10, 10, 900, 700)


def model(name, **settings):
    return gym.make(f"ozgym/{name}-v0", **settings).unwrapped.mdp


def painted(mdp, camera=None, area=AREA, **changes):
    best, painter, canvas = ozgym.solve(mdp), painter_for(mdp), Canvas.blank((920, 720))
    heat = Heat.of(best.values, mdp.terminal)
    scene = Scene(best.values, best.optimal_actions, heat, best.q_values, **changes)
    painter.paint(canvas, area, scene, camera)
    return painter, canvas


def texts_in(canvas, box):
    return {text for text, place in canvas.written if box.contains(place)}


def has_colour(pixels, colour):
    return (pixels == colour).all(axis=-1).any()


def ring(n_states, **labels):
    step = np.roll(np.eye(n_states), 1, axis=1)
    return ozgym.MDP.from_matrices([step, step.T], np.arange(n_states) % 3, discount=0.9, **labels)


def test_each_cell_shows_its_own_value():
    painter, canvas = painted(model("GridWorld4x3"))
    textbook = [
        ["0.64", "0.74", "0.85", "1.00"],
        ["0.57", None, "0.57", "−1.00"],
        ["0.49", "0.43", "0.48", "0.28"],
    ]
    for (row, column), value in np.ndenumerate(np.array(textbook)):
        found = texts_in(canvas, painter.cell(row, column))
        assert value in found if value else not found


def test_every_tied_action_gets_an_arrow_and_no_other():
    painter, canvas = painted(model("GridWorld", map=["S.", ".G"]))
    box = painter.cell(0, 0)
    reach = 0.37 * box.width
    moves = {"up": (0, -reach), "right": (reach, 0), "down": (0, reach), "left": (-reach, 0)}
    inked = {name for name, move in moves.items() if canvas.surface.get_at(box.move(move).center)[:3] == INK}
    assert inked == {"right", "down"}


def test_wedges_put_each_q_value_on_its_side():
    mdp = model("GridWorld4x3")
    painter, canvas = painted(mdp, wedges=True)
    box, q_values = painter.cell(1, 2), ozgym.solve(mdp).q_values[mdp.state_index((1, 2))]
    places = {text: place for text, place in canvas.written if box.contains(place)}
    for q_value, move in zip(q_values, [(0, -1), (1, 0), (0, 1), (-1, 0)], strict=True):
        offset = np.subtract(places[number(q_value, ".2f")].center, box.center)
        assert offset @ move > box.width / 5


def test_a_graph_has_the_models_arrows_with_their_chances():
    mdp = model("SafeRiskyDead")
    drawn = {(e.source, action, e.target): e.probability for e in edges_of(mdp) for action in e.actions}
    expected = {
        (state, action, mdp.state_index(outcome.state)): outcome.probability
        for state, action in np.ndindex(2, 2)
        for outcome in mdp.outcomes(mdp.states[state], mdp.actions[action])
    }
    assert drawn == pytest.approx(expected)
    texts = [text for text, _ in painted(mdp)[1].written]
    assert sorted(text for text in texts if text in ("0.1", "0.9", "1")) == ["0.1"] * 3 + ["0.9"] * 3 + ["1"]
    assert {"safe", "risky", "dead", "120", "110", "blue"} <= set(texts)


@pytest.mark.parametrize("name", ["GridWorld4x3", "Blackjack", "FourRooms", "RiverSwim"])
@pytest.mark.parametrize("camera", [Camera(), Camera(2.5, (0.3, 0.6))])
def test_a_pixel_leads_back_to_the_state_drawn_there(name, camera):
    mdp = model(name)
    painter, before = painted(mdp, camera)
    state = next(s for x in range(300, 900, 7) if (s := painter.state_at(point := (x, 360))) is not None)
    pixels = before.array()
    painter.outline(before, state, MISTAKE)
    rows, columns = np.nonzero((before.array() != pixels).any(axis=-1))
    assert columns.min() <= point[0] <= columns.max() and rows.min() <= point[1] <= rows.max()


def test_zooming_keeps_the_state_under_the_pointer():
    mdp, point, camera = model("GridWorld", size=60, walls=0), (400, 300), Camera()
    painter, _ = painted(mdp)
    cell = painter.cell_at(point)
    for _ in range(8):
        camera = painter.zoomed(camera, 1.4, point)
        painter.paint(Canvas.blank((920, 720)), AREA, Scene(), camera)
    assert painter.width > 100
    assert np.abs(np.subtract(painter.cell_at(point), cell)).max() <= 1


@pytest.mark.parametrize(("n_states", "kind"), [(1, GraphPainter), (5, GraphPainter), (200, CardPainter)])
def test_a_model_without_a_layout_names_every_state(n_states, kind):
    names = [f"s{i}" for i in range(n_states)]
    painter, canvas = painted(ring(n_states, states=names))
    assert isinstance(painter, kind)
    assert set(names) <= {text for text, _ in canvas.written}


def test_a_huge_model_without_a_layout_is_legible_once_zoomed():
    mdp = model("Garnet", n_states=100_000)
    painter, canvas = painter_for(mdp), Canvas.blank((920, 720))
    values = np.arange(100_000) + 0.0
    painter.paint(canvas, AREA, Scene(values, heat=Heat(0, 1e5, ",.0f")), Camera(1e9))
    state = painter.state_at(AREA.center)
    assert texts_in(canvas, painter.cell(*painter.cells[state])) == {str(state), f"{state:,}"}


def test_long_labels_keep_what_tells_them_apart():
    names = ShortNames([f"the machine in bay {i} is waiting for a part" for i in range(3)])
    assert names[2] == "…bay 2…"
    assert ShortNames(["bay 1", "bay 2"])[0] == "bay 1"


@settings(max_examples=25)
@given(st.lists(st.text(max_size=60), min_size=2, max_size=30, unique=True), st.integers(120, 900))
def test_any_labels_at_any_size_stay_apart_and_inside(labels, side):
    area = pygame.Rect(10, 10, side, min(side, 700))
    _, canvas = painted(ring(len(labels), states=labels, actions=labels[:2]), area=area)
    places = [place for _, place in canvas.written]
    assert all(area.contains(place) for place in places)
    assert all(place.inflate(0, -4).collidelistall(places) == [i] for i, place in enumerate(places))


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=20))
def test_a_higher_value_never_gets_a_lower_shade(values):
    values = np.sort([*values, np.inf, -np.inf])
    shades = Heat.of(values, np.zeros(values.size, bool)).shades(values).astype(int)
    assert (np.diff(shades) >= 0).all() and shades.max() < len(SHADES)


def test_a_trifling_loss_stays_pale():
    assert abs(int(Heat(-0.001, 1).shades(np.array([-0.001]))[0]) - len(SHADES) // 2) <= 1


def test_numbers_are_set_as_in_print():
    assert [number(-1e-9, ".2f"), number(-1.5), number(-np.inf)] == ["0.00", "−1.5", "−∞"]
    assert [count(n) for n in (0, 9_999, 12_345, 999_999, 12e6)] == ["0", "9,999", "12.3k", "1M", "12M"]


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_problem_draws_and_renders(name):
    env = gym.make(f"ozgym/{name}-v0", render_mode="rgb_array")
    assert (
        not np.array_equal(ozgym.draw(env).array, ozgym.draw(env, q_values=True).array) or name == "TicTacToe"
    )
    frames = {}
    for state in np.flatnonzero(~env.unwrapped.mdp.terminal)[:2]:
        env.reset(options={"state": env.unwrapped.mdp.states[state]})
        frames[state] = env.render()
    one, other = frames.values()
    assert one.dtype == np.uint8 and one.shape == other.shape and one.shape[2] == 3
    assert not np.array_equal(one, other)


def test_ansi_shows_the_agent_on_the_map():
    env = gym.make("ozgym/GridWorld4x3-v0", render_mode="ansi", slip=0)
    env.reset(seed=0)
    env.step(0)
    assert env.render() == ". . . E\n@ # . E\nS . . .\nstate (1, 0), after action up\n"


def test_human_mode_shows_a_window_and_survives_another_environment_quitting_pygame(monkeypatch):
    env = gym.make("ozgym/SafeRiskyDead-v0", render_mode="human")
    monkeypatch.setitem(env.unwrapped.metadata, "render_fps", 1000)
    env.reset(seed=0)
    pygame.quit()
    env.step(0)
    shown = pygame.surfarray.array3d(env.unwrapped._renderer._window.get_surface())
    assert shown.std() > 10
    env.close()
    env.close()


def test_only_wrong_actions_are_marked():
    mdp = model("GridWorld4x3")
    best = ozgym.solve(mdp)
    policy = best.policy.copy()
    assert not has_colour(ozgym.draw(mdp, policy).array, MISTAKE)
    policy[mdp.state_index((0, 2))] = 3
    assert has_colour(ozgym.draw(mdp, policy).array, MISTAKE)
    marked = mistakes_of(ozgym.evaluate(mdp, policy), best)
    assert [mdp.states[state] for state in np.flatnonzero(marked)] == [(0, 2)]


def test_cells_that_no_agent_acts_from_are_not_marked():
    mdp = ozgym.MDP.from_env(gym.make("CliffWalking-v1"), discount=0.9)
    marked = mistakes_of(ozgym.evaluate(mdp, np.full(48, 3)), ozgym.solve(mdp))
    assert np.flatnonzero(marked).tolist() == list(range(37))


def test_a_notebook_shows_solutions_chains_and_pictures():
    mdp = model("LandOfOz")
    best = ozgym.solve(mdp)
    for shown in best, mdp.chain(best.policy), ozgym.draw(mdp):
        assert np.asarray(Image.open(io.BytesIO(shown._repr_png_()))).std() > 10


def test_saving_keeps_the_pixels_and_refuses_bad_requests(tmp_path):
    mdp = model("Maze")
    picture = ozgym.draw(mdp, size=(321, 234))
    picture.save(tmp_path / "maze.png")
    assert picture.array.shape == (234, 321, 3)
    assert np.array_equal(Image.open(tmp_path / "maze.png"), picture.array)
    with pytest.raises(ValueError, match="must end in a format"):
        picture.save(tmp_path / "maze.txt")
    for size in (10, 10), (10**6, 500), (500.5, 500), 500:
        with pytest.raises(ValueError, match="a size is a width and a height"):
            ozgym.draw(mdp, size=size)
    assert [path.name for path in tmp_path.iterdir()] == ["maze.png"]


def test_probability_flows_only_along_the_chosen_actions():
    mdp = ozgym.MDP.from_matrices([np.eye(2), [[0, 1], [1, 0]]], [0, 0], discount=0.9)
    painter, pictures = painter_for(mdp), []
    for flow in 0.0, 0.5:
        canvas = Canvas.blank((920, 720))
        painter.paint(canvas, AREA, Scene(np.array([1.0, 0.0]), np.array([[True, False]] * 2), flow=flow))
        pictures.append(canvas.array())
    _, columns = np.nonzero((pictures[0] != pictures[1]).any(axis=2))
    assert columns.size and columns.max() < painter._box(0).right + 20


def test_an_arrow_at_the_edge_keeps_its_probability():
    mdp = open_problem(str(Path(__file__).parents[3] / "examples/machine.csv")).unwrapped.mdp
    painter, canvas = painter_for(mdp), Canvas.blank((920, 720))
    painter.paint(canvas, pygame.Rect(10, 10, 474, 400), Scene())
    assert sum(text[0].isdigit() for text, _ in canvas.written) == len(painter.edges)
