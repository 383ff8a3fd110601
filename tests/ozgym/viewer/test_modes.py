from copy import copy

import gymnasium as gym
import numpy as np
import pytest

import ozgym
from agents.learning.rules import LEARNERS
from ozgym.sources import open_agent, open_chain, open_problem
from ozgym.viewer.activities.playing import Duel
from ozgym.viewer.equations import bellman


def test_value_iteration_goes_one_backup_a_step_within_its_bound(start):
    user = start("GridWorld4x3")
    mdp, values = user.session.mdp, np.zeros(11)
    for sweep in range(1, 6):
        user.press("n")
        values = (mdp.expected_rewards + 0.9 * (mdp.transitions @ values).reshape(11, 4)).max(axis=1)
        assert user.scene.values == pytest.approx(values)
        assert f"sweep {sweep} · error bound" in user.report.sheet.facts
    bounds, errors = (np.array(curve)[:, 1] for curve in user.report.chart.curves.values())
    assert (bounds >= errors).all()


def test_policy_iteration_shows_each_policy_with_its_own_values_and_then_stops(start):
    user = start("GridWorld4x3")
    user.press("a n")
    policy = user.scene.chosen.argmax(axis=1)
    assert user.scene.values == pytest.approx(ozgym.evaluate(user.session.mdp, policy).values)
    user.press("Space")
    for _ in range(8):
        user.wait(0.5)
    assert "converged" in user.report.sheet.facts and not user.session.running
    assert user.scene.values == pytest.approx(user.report.reference.scene.values, abs=1e-6)


def test_running_keeps_to_the_speed_and_pausing_stops_it(start):
    user = start("GridWorld4x3")
    user.press("Tab Space")
    for _ in range(10):
        user.wait(0.1)
    user.press("Space")
    user.wait(5)
    assert user.session.answer.steps == 101


@pytest.mark.parametrize("method", LEARNERS)
def test_each_learner_is_the_real_one_and_is_scored_exactly(start, method):
    user = start("GridWorld4x3")
    user.session.set_mode("learn")
    user.session.set_method(method)
    user.session.step(700)
    user.look()
    env = open_problem("GridWorld4x3")
    agent = LEARNERS[method](env, seed=0).learn(700)
    best, score = ozgym.solve(env), ozgym.evaluate(env, agent)
    assert np.array_equal(user.scene.q_values, agent.q_values)
    assert user.report.chart.curves["exact regret"][-1] == pytest.approx((700, score.regret), abs=1e-6)
    assert np.array_equal(user.scene.mistakes, best.q_values[range(11), agent.policy] < best.values - 1e-5)
    assert user.report.sheet.visits.sum() == 700


def test_the_exploration_slider_reaches_the_learner(start):
    def share_of_best_action(exploration):
        user = start(ozgym.MDP.from_arrays(np.ones((1, 2, 1)), [[1, -1]], discount=0.0))
        user.click("Learn")
        user.slide("exploration", exploration)
        user.session.step(2000)
        user.look()
        return user.session._engine.activities["q-learning"].agent.visits[0, 0] / 2000

    assert share_of_best_action(0.02) > 0.99
    assert share_of_best_action(1) == pytest.approx(0.5, abs=0.05)


def test_q_learning_learns_from_the_players_moves(start):
    user = start("GridWorld4x3", slip=0)
    user.click("Play")
    user.slide("step_size", 1)
    user.press("↑ ↑ → → → → " * 2)
    q_values, index = user.scene.q_values, user.session.mdp.state_index
    assert (q_values[index((0, 3)), 1], q_values[index((0, 2)), 1]) == (1, 0.9)
    assert np.count_nonzero(q_values) == 2
    assert user.scene.agent == index((2, 0))


def test_enter_takes_only_legal_actions(start):
    user = start("GamblersRuin")
    user.click("Play")
    user.press("Enter ← Enter")
    assert user.session.answer.steps == 2


def test_a_game_of_tic_tac_toe_by_mouse_ends_and_is_counted(start):
    user = start("TicTacToe")
    user.click("Play")
    user.press(str(user.scene.move + 1))
    assert "That square is taken." in user.texts
    while user.scene.move is not None:
        board, painter = user.session.mdp.states[user.scene.agent], user.controls.screen.painters[0]
        free = next(i for i, mark in enumerate(board) if mark == "." and i != user.scene.move)
        user.drag(painter._squares(painter.boards[0][1])[free].center)
    assert user.report.sheet.facts in ("won 0 · drawn 0 · lost 1", "won 0 · drawn 1 · lost 0")


def test_no_line_of_play_beats_the_solved_agent(start):
    world = start("TicTacToe").session.answer.world

    def play_on(duel):
        for square in duel.replies if duel.move is not None else []:
            branch = copy(duel)
            branch.choose(square)
            play_on(branch)

    duel = Duel(world, "against-the-optimum")
    for _ in range(10):
        play_on(duel)
        duel._begin()
    assert duel.results["won"] == 0 < duel.results["drawn"] < duel.results["lost"]


def test_a_saved_agent_is_shown_until_the_map_is_no_longer_its_own(start):
    env = open_problem("GridWorld4x3")
    agent = ozgym.QLearning(env, seed=1).learn(300)
    agent.save("agent.npz")
    user = start(env, open_agent("agent.npz", env))
    assert np.array_equal(user.scene.chosen.argmax(axis=1), agent.policy)
    score = ozgym.evaluate(env, agent)
    assert user.scene.values == pytest.approx(score.values)
    assert user.scene.q_values == pytest.approx(score.q_values)
    user.click("wall")
    user.drag(user.cell(1, 1))
    user.drag(user.cell(2, 1))  # as many states as before, but other ones
    assert "other walls" in user.report.note and user.scene.chosen is None
    user.press("z z")
    assert np.array_equal(user.scene.chosen.argmax(axis=1), agent.policy)


def test_a_stable_baselines3_model_is_shown(start):
    from stable_baselines3 import PPO

    env = gym.make("ozgym/GridWorld4x3-v0")
    model = PPO("MlpPolicy", env, gamma=0.9, seed=0, device="cpu")
    model.save("model.zip")
    user = start(env, open_agent("model.zip", env))
    assert np.array_equal(
        user.scene.chosen.argmax(axis=1), model.predict(np.arange(11), deterministic=True)[0]
    )


def test_probability_flows_through_the_land_of_oz(start):
    user = start(open_chain("LandOfOz"))
    user.press("n n")
    assert user.scene.values == pytest.approx([0.25, 0.375, 0.375])
    assert user.report.reference.scene.values == pytest.approx([0.2, 0.4, 0.4])
    before = user.canvas.array()
    user.wait(0.3)
    assert not np.array_equal(before, user.canvas.array())
    user.drag(user.controls.screen.painters[0]._box(2).center)
    assert user.scene.values.tolist() == [0, 0, 1]


def test_where_episodes_end_the_flow_is_set_beside_the_mean_visits(start):
    user = start("GridWorld", map=["S.+"], slip=0.25)
    user.click("Flow")
    assert user.report.reference.scene.values == pytest.approx([2, 2, 1])


def test_pointing_at_a_state_fills_in_its_equation(start):
    user = start("GridWorld4x3")
    user.press("n")
    user.point(user.cell(0, 2))
    assert "0.8×(0 + 0.9×1) + 0.1×(0 + 0.9×0) + 0.1×(0 + 0.9×0) = 0.72" in user.texts
    user.point(user.cell(0, 2, panel=1))
    assert "The best gives 0.8478; state (0, 2) shows 0.8478." in user.texts


@pytest.mark.parametrize("name", ["Blackjack", "Inventory", "SafeRiskyDead", "Cliff5x5"])
def test_equations_add_up_to_the_q_values(name):
    best = ozgym.solve(open_problem(name))
    for state in range(0, best.mdp.n_states, 2):
        totals = [line.total for line in bellman(best.mdp, best.values, state, most_actions=99).lines]
        assert totals == pytest.approx(best.q_values[state, best.mdp.legal[state]])


@pytest.mark.parametrize("name", ["GridWorld4x3", "FrozenLake", "RiverSwim", "TardyProfessor"])
def test_a_flow_equation_gives_the_next_steps_probability(start, name):
    user = start(name)
    user.click("Flow")
    user.press("n n n n n n")
    said = []
    for state in range(user.session.mdp.n_states):
        user.session.pinned = state
        user.look()
        said += [float(text.split()[2].rstrip(",;")) for text in user.texts if text.startswith("In all")]
    user.press("n")
    assert said == pytest.approx(user.scene.values, rel=1e-3)


def test_a_board_does_not_pass_off_visits_as_a_value(start):
    user = start("TicTacToe")
    user.press("Tab o v v v n")
    assert user.session.view == "visits"
    assert not [text for text in user.texts if text.startswith("worth")]
    assert {"0 visits", "1 visit"} & set(user.texts)
