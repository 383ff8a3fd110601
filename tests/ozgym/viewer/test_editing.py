import contextlib
import queue
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pygame
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ozgym
from envs.markov.storage import fingerprint
from envs.problems.grid import grid_world
from ozgym.sources import open_problem
from ozgym.viewer import app, engine
from ozgym.viewer.draft import BRUSHES, Draft


def test_dragging_the_discount_past_ten_elevenths_turns_red_to_blue(start):
    user, choices = start("SafeRiskyDead"), {}
    for share in np.linspace(0.85, 0.93, 12):
        user.slide("discount", share)
        best = user.session.answer.world.optimum
        choices[best.discount] = best.action_at("safe")
    assert {0.9, 0.91} <= choices.keys()
    assert all(action == ("blue" if discount > 10 / 11 else "red") for discount, action in choices.items())


def test_a_planner_catches_up_with_a_change(start):
    user = start("GridWorld4x3")
    user.press("n n")
    user.slide("slip", 0)
    assert user.session.answer.steps == 2
    assert user.scene.values[user.session.mdp.state_index((0, 2))] == pytest.approx(0.9)


def test_an_edited_map_is_solved_saved_and_loads_again(start):
    user = start("GridWorld4x3")
    user.click("wall")
    user.drag(user.cell(2, 1), user.cell(2, 2))
    for brush, cell in ("exit", (2, 3)), ("reward", (0, 1)), ("start", (0, 0)), ("goal", (1, 1)):
        user.click(brush)
        user.drag(user.cell(*cell, panel=1))
    user.slide("living_reward", 0)
    user.press(", s")
    rows = ["S .:1 . +1", ". G:1 . -1", ". # # +1"]
    expected = gym.make("ozgym/GridWorld-v0", map=rows, slip=0.1, living_reward=-3, discount=0.89)
    assert user.report.reference.scene.values == pytest.approx(ozgym.solve(expected).values, abs=1e-5)
    for loaded in (
        gym.make("ozgym/GridWorld-v0", map=Path("problem-1.txt").read_text()),
        open_problem("problem-1.txt"),
    ):
        assert fingerprint(loaded.unwrapped.mdp) == fingerprint(user.session.mdp)
        assert loaded.unwrapped.mdp.discount == 0.89


def test_a_drag_is_undone_at_once_and_a_second_click_clears(start):
    user = start("GridWorld4x3")
    user.click("wall")
    user.drag(user.cell(0, 0), user.cell(0, 1))
    assert user.session.mdp.n_states == 9
    user.press("z")
    assert user.session.mdp.n_states == 11 and not user.session.unsaved
    user.drag(user.cell(1, 1))
    assert user.session.mdp.n_states == 12


def test_an_edit_that_makes_no_model_is_refused_with_the_reason(start):
    user = start("GridWorld", map=["S.G", ".C."])
    user.click("wall")
    user.drag(user.cell(0, 0))
    assert "needs one S" in user.session.notice and not user.session.unsaved


def test_a_model_without_an_optimum_says_so_and_recovers(start):
    swings = ozgym.MDP.from_matrices([[[0, 1], [1, 0]]], [1, -1], discount=1.0)
    user = start(swings)
    assert user.report.reference is None and user.session.notice
    user.slide("discount", 0)
    assert user.report.reference.scene.values.tolist() == [1, -1]


def test_saving_never_overwrites_a_file_that_was_there(start):
    Path("problem-1.txt").write_text("mine")
    user = start("GridWorld4x3")
    user.press(", s , s")
    assert Path("problem-1.txt").read_text() == "mine"
    assert "discount = 0.88" in Path("problem-2.txt").read_text() and not Path("problem-3.txt").exists()


@pytest.mark.parametrize(
    ("answer", "closed", "saved"), [("s", True, True), ("d", True, False), ("Esc", False, False)]
)
def test_quitting_asks_about_edits(start, answer, closed, saved):
    user = start("GridWorld4x3")
    user.press(",")
    user.send(pygame.WINDOWCLOSE)
    user.send(pygame.QUIT)
    user.look()
    assert "The map has changes that are not saved." in user.texts and not user.session.closed
    user.press(answer)
    assert (user.session.closed, Path("problem-1.txt").exists()) == (closed, saved)


def test_a_failed_save_keeps_the_window_open(start):
    user = start("GridWorld4x3")
    Path("file").touch()
    user.session.map_path = Path("file/map.txt")
    user.press(", Esc s")
    assert not user.session.closed and user.session.notice.startswith("Not saved")


@pytest.mark.parametrize("ending", ["Ctrl-C", "the system"])
def test_edits_outlive_any_other_ending(start, monkeypatch, capsys, ending):
    batches = iter([[pygame.Event(pygame.KEYDOWN, key=pygame.K_COMMA, unicode=",")]])

    def events():
        if (batch := next(batches, None)) is None and ending == "Ctrl-C":
            raise KeyboardInterrupt
        return batch or [pygame.Event(pygame.QUIT)]

    monkeypatch.setattr(pygame.event, "get", events)
    with contextlib.suppress(KeyboardInterrupt):
        app.view(open_problem("GridWorld4x3"))
    assert "discount = 0.89" in Path("GridWorld4x3-1.txt").read_text()
    assert "saved GridWorld4x3-1.txt" in capsys.readouterr().out


def test_the_window_goes_on_during_a_solve_which_a_later_change_ends(start, monkeypatch):
    user, begun = start("GridWorld4x3"), threading.Event()

    def endless_at_one_half(mdp, progress):
        while mdp.discount == 0.5:
            begun.set()
            progress(1.0)
        return ozgym.solve(mdp)

    monkeypatch.setattr(engine, "solve", endless_at_one_half)
    user.session.set_value("discount", 0.5)
    user.session.tick(1.0)
    assert begun.wait(30)
    user.controls.paint(user.canvas)
    assert "working… 1 s" in user.texts
    assert [user.session.tick(0.2) for _ in range(4)] == [False, False, True, False]
    user.session.set_value("discount", 0.6)
    user.look()
    assert user.session.answer.world.optimum.discount == 0.6


def test_a_planner_keeps_its_sweep_through_a_model_that_converges_at_once(start):
    user = start("GridWorld4x3")
    user.press("n n n")
    user.slide("discount", 0)
    assert user.session.answer.finished
    user.slide("discount", 0.9)
    assert user.session.answer.steps == 3
    user.session.step(1000)
    user.look()
    user.slide("discount", 0.95)
    assert user.session.answer.finished


def test_a_quick_stroke_leaves_no_gaps(start):
    user = start("GridWorld", map=["S......", ".......", "......G"])
    user.click("wall")
    user.drag(user.cell(1, 0), user.cell(1, 6))
    assert "".join(user.session.mdp.layout.tiles[1]) == "#######"


def test_a_chosen_state_stays_chosen_while_it_exists(start):
    user = start("GridWorld4x3")
    user.drag(user.cell(1, 2))
    user.press("Tab Tab Tab")
    user.drag(user.cell(2, 3))
    user.slide("slip", 0)
    user.click("wall")
    user.drag(user.cell(0, 0))
    assert user.session.mdp.states[user.session.pinned] == (1, 2)
    assert user.report.sheet.facts == "0 steps from (2, 3)"
    user.drag(user.cell(1, 2), user.cell(1, 3), user.cell(2, 3))
    assert user.session.pinned is None and user.report.sheet.facts == "0 steps from the start"


def test_a_refused_edit_costs_no_other_edit_and_is_never_saved(start):
    user = start("GridWorld", map=["S.G", ".C."])
    user.session.paint([(1, 2)], "wall")
    user.session.paint([(0, 0)], "wall")
    user.session.save()
    user.look()
    for mdp in user.session.mdp, open_problem("problem-1.txt").unwrapped.mdp:
        assert ["".join(row) for row in mdp.layout.tiles] == ["S.G", ".C#"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from(["S.G", "SS.", "...", "SC#"]),
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from(list(BRUSHES))), max_size=6),
)
def test_whatever_the_brushes_allow_is_a_model_that_saves_as_itself(row, strokes):
    draft = Draft.of(grid_world([row]))
    for column, brush in strokes:
        with contextlib.suppress(ValueError):
            draft = draft.painted([(0, column)], brush, -2.0)
    assert fingerprint(grid_world(draft.text())) == fingerprint(draft.build())


def test_an_undo_that_overtakes_the_engine_stands(start, monkeypatch):
    user, solving = start("GridWorld4x3"), queue.Queue()
    session, undone = user.session, threading.Event()

    def slow(mdp, progress):
        solving.put(mdp.discount)
        while mdp.discount == 0.5 and not undone.is_set():
            progress(1.0)
        undone.wait(30)
        return ozgym.solve(mdp)

    monkeypatch.setattr(engine, "solve", slow)
    for discount in 0.5, 0.6:
        session.begin_edit()
        session.set_value("discount", discount)
        session.tick(0.0)
        assert solving.get(timeout=30) == discount
    session.undo()
    undone.set()
    user.look()
    assert session.value_of("discount") == session.mdp.discount == 0.5
