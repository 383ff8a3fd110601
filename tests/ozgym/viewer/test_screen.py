import random

import pygame
import pytest

from envs.registry import PROBLEMS
from ozgym.viewer.screen import SIZE, SMALLEST_SIZE
from ozgym.viewer.sliders import SLIDERS

EVERY_PROBLEM = [*PROBLEMS, "FrozenLake", "CliffWalking", "Taxi", "TardyProfessor", "CouponCollector"]
EVENTS = 200


def assert_legible(user):
    """No text touches another or the edge, and no control's words were dropped for want of room."""
    page, widgets = pygame.Rect((0, 0), user.size), user.controls.screen.widgets
    places = [place.inflate(0, -4) for _, place in user.canvas.written]  # less the font's own leading
    for index, place in enumerate(places):
        assert page.contains(place)
        assert [user.texts[other] for other in place.collidelistall(places) if other != index] == [], (
            user.texts[index]
        )
    wanted = [button.label for _, button in widgets.buttons]
    wanted += [SLIDERS[name].label for name in widgets.tracks]
    wanted += [text for binding in user.controls.keys() for text in (binding.shown, binding.meaning)]  # noqa: SIM118
    assert {*wanted, user.report.sheet.title, user.report.sheet.facts} - {""} <= set(user.texts)
    if user.report.chart and user.report.chart.log_counts and user.report.chart.curves:
        assert {"0", "steps", "10"} <= set(user.texts)
    boxes = [box for box, _ in widgets.buttons] + list(widgets.tracks.values())
    assert all(page.contains(box) and len(box.collidelistall(boxes)) == 1 for box in boxes)


@pytest.mark.parametrize("name", EVERY_PROBLEM)
def test_every_mode_and_view_of_every_problem_is_legible(start, name):
    user = start(name)
    session = user.session
    for mode, offered in session.modes.items():
        session.set_mode(mode)
        session.step(500 if mode == "learn" else 2)
        session.brush = "exit" if session.draft.grid else None
        for index, view in enumerate(offered.views):
            session.set_view(view)
            session.pinned = 1 if index % 2 else None
            for user.size in SMALLEST_SIZE, SIZE:
                user.look()
                assert_legible(user)
                assert not session.answer.trouble


@pytest.mark.parametrize("size", [(3840, 2160), (2400, 520), (832, 1400)])
@pytest.mark.parametrize("name", ["GridWorld4x3", "SafeRiskyDead", "Blackjack"])
def test_any_shape_of_window_is_legible(start, name, size):
    user = start(name, window=size)
    user.press("n n")
    assert_legible(user)


def test_a_window_forced_below_the_least_size_is_shrunk_and_still_takes_clicks(start):
    user = start("GridWorld4x3")
    user.controls.paint_window(pygame.Surface((SMALLEST_SIZE[0] // 2, SMALLEST_SIZE[1] // 2), depth=32))
    x, y = next(box.center for box, button in user.controls.screen.widgets.buttons if button.label == "Step")
    user.drag((x // 2, y // 2))
    assert user.session.answer.steps == 1


def test_a_large_grid_zooms_and_pans(start):
    user = start("GridWorld", size=120, discount=0.8)
    painter = user.controls.screen.painters[0]
    middle = painter.area.center
    user.point(middle)
    user.send(pygame.MOUSEWHEEL, y=12)
    user.look()
    row, column = painter.cell_at(middle)
    assert painter.width > 40 and abs(row - 60) <= 1 and abs(column - 60) <= 1
    user.drag(middle, (middle[0] - 3 * painter.width, middle[1]))
    assert painter.cell_at(middle) == (row, column + 3)
    assert user.session.pinned is None
    user.press("f")
    assert painter.area.contains(painter.frame)


@pytest.mark.parametrize(
    "name", ["GridWorld4x3", "Maze", "SafeRiskyDead", "TicTacToe", "Dice", "TardyProfessor"]
)
def test_no_run_of_keys_and_clicks_breaks_it(start, name):
    """The engine is not waited for, so events also arrive in the middle of its work."""
    user, rng = start(name, window=SMALLEST_SIZE), random.Random(name)
    controls = user.controls
    for _ in range(EVENTS):
        point = rng.randrange(user.size[0]), rng.randrange(user.size[1] - 70)
        match rng.randrange(6):
            case 0 | 1:
                keys = [key for key in controls.keys() if key.meaning not in ("PNG", "GIF", "quit")]  # noqa: SIM118
                rng.choice(list(rng.choice(keys).commands.values()))()
            case 2:
                user.send(pygame.MOUSEBUTTONDOWN, pos=point, button=rng.choice([1, 1, 1, 3]))
                if rng.random() < 0.7:
                    user.send(pygame.MOUSEBUTTONUP, pos=point, button=1)
            case 3:
                user.send(pygame.MOUSEWHEEL, y=rng.randint(-3, 3))
            case _:
                user.send(pygame.MOUSEMOTION, pos=point)
        user.session.tick(0.05, rng.choice([0, 0.01]))
        if rng.random() < 0.7:
            controls.paint(user.canvas)
    user.session.running = False
    user.session.restart()
    user.look()
    assert_legible(user)


@pytest.mark.parametrize("change", ["flow", "question"])
def test_a_click_on_a_button_that_has_just_gone_does_nothing(start, change):
    user = start("GridWorld4x3")
    user.press(",")
    if change == "flow":
        user.session.set_mode("flow")
    else:
        user.session.quit()
    user.click("Q")
    assert user.session.view == "values"


def test_a_held_key_repeats_a_step_but_not_a_switch(start):
    user = start("GridWorld4x3")
    for letter in "nnnnoooo":
        user.send(pygame.KEYDOWN, key=ord(letter), unicode=letter)
    user.look()
    assert user.session.answer.steps == 4 and not user.session.compare
    user.send(pygame.KEYUP, key=ord("o"))
    user.press("o")
    assert user.session.compare
