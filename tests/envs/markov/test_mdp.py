"""Every constructor builds the same model, and refuses a wrong one by name."""

import copy
import enum
import pickle
from itertools import repeat

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import ozgym
from ozgym import MDP, Outcome

STATES, ACTIONS = ["safe", "risky", "dead"], ["blue", "red"]
BLUE = [[0.9, 0.1, 0], [0.9, 0, 0.1], [0, 0, 1]]
RED = [[0, 1, 0], [0, 0.9, 0.1], [0, 0, 1]]
DENSE = np.stack([BLUE, RED], axis=1)
PAY = np.array([1.0, 2.0, 0.0])
LABELS = {"states": STATES, "actions": ACTIONS}
TERMS = {"discount": 1, "terminal": ["dead"], "start": "safe"}


def moves(state, action):
    return list(zip(STATES, DENSE[STATES.index(state), ACTIONS.index(action)], strict=True))


def reward(state):
    return PAY[STATES.index(state)]


def outcomes(state, action):
    return [Outcome(p, to, reward(state), to == "dead") for to, p in moves(state, action)]


PER_TRANSITION = np.broadcast_to(PAY[:, None, None], DENSE.shape)
BUILDERS = {
    "functions": lambda: MDP.from_functions(STATES, ACTIONS, reward, moves, **TERMS),
    "functions giving dicts": lambda: MDP.from_functions(
        STATES, lambda _: ACTIONS, reward, lambda s, a: dict(moves(s, a)), **TERMS
    ),
    "explore": lambda: MDP.explore("safe", ACTIONS, outcomes, discount=1),
    "dense": lambda: MDP.from_arrays(DENSE, PAY, **LABELS, **TERMS),
    "dense, rewards by pair": lambda: MDP.from_arrays(DENSE, np.c_[PAY, PAY], **LABELS, **TERMS),
    "dense, rewards by transition": lambda: MDP.from_arrays(DENSE, PER_TRANSITION, **LABELS, **TERMS),
    "sparse": lambda: MDP.from_arrays(sparse.coo_matrix(DENSE.reshape(6, 3)), PAY, **LABELS, **TERMS),
    "sparse rewards": lambda: MDP.from_arrays(
        sparse.csr_array(DENSE.reshape(6, 3)),
        sparse.csr_array(PER_TRANSITION.reshape(6, 3)),
        **LABELS,
        **TERMS,
    ),
    "matrices": lambda: MDP.from_matrices([BLUE, RED], PAY.tolist(), **LABELS, **TERMS),
    "sparse matrices": lambda: MDP.from_matrices(
        [sparse.csc_array(BLUE), sparse.csr_matrix(RED)], [PER_TRANSITION[:, 0]] * 2, **LABELS, **TERMS
    ),
    "table": lambda: MDP.from_table({s: {a: outcomes(s, a) for a in ACTIONS} for s in STATES}, **TERMS),
    "environment": lambda: MDP.from_env(gym.make("ozgym/SafeRiskyDead-v0"), discount=1),
}


@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
def test_every_constructor_gives_the_same_values(build):
    mdp = build()
    assert (mdp.states, mdp.actions, mdp.start.tolist()) == (STATES, ACTIONS, [1, 0, 0])
    best = ozgym.solve(mdp)
    assert best.values == pytest.approx([120, 110, 0], abs=1e-6)
    assert best.action_at("safe") == "blue"
    assert ozgym.evaluate(mdp, {"safe": "red", "risky": "red"}).values == pytest.approx([21, 20, 0])


@given(st.integers(1, 5), st.integers(1, 4), st.integers(0, 2**32))
def test_a_model_gives_back_the_arrays_it_was_built_from(n_states, n_actions, seed):
    rng = np.random.default_rng(seed)
    weights = rng.random((n_states, n_actions, n_states)) * (
        rng.random((n_states, n_actions, n_states)) < 0.6
    )
    weights[..., 0] += 0.01
    chances, rewards = weights / weights.sum(-1, keepdims=True), rng.normal(size=weights.shape)
    by_action = list(chances.swapaxes(0, 1)), list(rewards.swapaxes(0, 1))
    for mdp in MDP.from_arrays(chances, rewards, discount=0.5), MDP.from_matrices(*by_action, discount=0.5):
        assert mdp.transitions.toarray() == pytest.approx(chances.reshape(-1, n_states))
        assert mdp.expected_rewards == pytest.approx((chances * rewards).sum(-1))
        assert mdp.dynamics.probabilities.size == np.count_nonzero(chances)


def one_row(row):
    """A model whose state "b" has this row for action "go"."""
    rows = np.eye(len(row))
    rows[1] = row
    states = list("abcdefghijk")[: len(row)]
    return MDP.from_matrices([rows], np.zeros(len(row)), states=states, actions=["go"], discount=0.9)


@pytest.mark.parametrize("row", [(0.7, 0.2, 0.1), np.float32([1 / 3] * 3), (0.9, 0.1, 1 - 0.9 - 0.1)])
def test_rounding_is_accepted_and_taken_out(row):
    assert sum(o.probability for o in one_row(row).outcomes("b", "go")) == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((0.5, 0.4), "sum to 0.9"),
        ((1.1, -0.1), "negative"),
        ((np.nan, 1), "NaN"),
        ((np.inf, 0), "sum to inf"),
    ],
)
def test_a_bad_row_is_named(row, cause):
    with pytest.raises(ValueError, match=f"state 'b', action 'go': .*{cause}"):
        one_row(row)


def from_functions(actions=ACTIONS, pay=reward, transition=moves, states=STATES, **terms):
    return MDP.from_functions(states, actions, pay, transition, **TERMS | terms)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: from_functions(transition=lambda s, a: [("gone", 1)]), "'safe', action 'blue'.*'gone'"),
        (lambda: from_functions(transition=lambda s, a: "risky"), "'safe', action 'blue'"),
        (lambda: from_functions(transition=lambda s, a: []), "'safe', action 'blue'.*sum to 0"),
        (lambda: from_functions(pay=lambda s: np.nan), "'safe', action 'blue'.*nan"),
        (
            lambda: from_functions(transition=lambda s, a: repeat((s, 0))),
            "'safe', action 'blue': over 2,000,000",
        ),
        (lambda: from_functions(pay=lambda s: None), "'safe'.*not a number"),
        (lambda: from_functions(actions=lambda s: ACTIONS * (s == "safe")), "'risky' has no legal action"),
        (lambda: from_functions(actions=lambda s: ["red", "red"]), "'safe', action 'red': defined twice"),
        (lambda: from_functions(states=[*STATES, "safe"]), "'safe' is listed twice"),
        (lambda: from_functions(states=[]), "at least one state"),
        (lambda: from_functions(states=[["safe"]]), "hashable"),
        (lambda: from_functions(discount=1.01), "discount"),
        (lambda: from_functions(discount=np.nan), "discount"),
        (lambda: from_functions(start="save"), "did you mean 'safe'"),
        (lambda: from_functions(start={"safe": 0.5}), "start distribution.*sum to 0.5"),
        (lambda: from_functions(terminal=["alive"]), "no state 'alive'"),
        (lambda: MDP.from_arrays(np.stack([BLUE, RED]), PAY, discount=1), r"\(S, A, S\).*from_matrices"),
        (lambda: MDP.from_arrays(DENSE, PAY, terminal=[0, 0, 1], discount=1), "give a mask as bools"),
        (lambda: MDP.from_arrays(DENSE, PAY, states=set(STATES), discount=1), "a set has no order"),
        (lambda: MDP.explore("safe", ACTIONS, outcomes, discount=1, terminal=["daed"]), "'daed'.*names none"),
        (lambda: MDP.explore(["safe"], ACTIONS, outcomes, discount=1), "one hashable state"),
        (lambda: MDP.from_arrays(DENSE, [1, 2], discount=1), "rewards must have shape"),
        (lambda: MDP.from_arrays(DENSE, PAY, legal=[True], discount=1), "legal must have shape"),
        (lambda: MDP.from_arrays(DENSE, PAY, states="ab", discount=1), "2 state labels were given for 3"),
        (lambda: MDP.from_matrices([BLUE, [[1]]], PAY, discount=1), "one S x S matrix per action"),
        (lambda: MDP.from_matrices([[[1, 0], [1]]], PAY, discount=1), "rectangular"),
        (lambda: MDP.from_table([[[(1, 5, 0, False)]]], discount=1), "state 0, action 0.*no next state 5"),
        (lambda: MDP.from_table([[[(1, 0)]]], discount=1), "state 0, action 0.*is not"),
        (lambda: MDP.explore(0, ["on"], lambda s, a: None, discount=1), "state 0, action 'on'"),
    ],
)
def test_a_wrong_model_is_refused_with_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_the_discount_is_required():
    with pytest.raises(TypeError, match="discount"):
        MDP.from_arrays(DENSE, PAY)


def test_a_terminal_state_pays_once_and_is_left_out_of_the_default_start():
    mdp = MDP.from_functions(
        "ab", ["go"], {"a": 1, "b": 5}.get, lambda *_: [("b", 1)], discount=1, terminal="b"
    )
    assert mdp.start.tolist() == [1, 0]
    assert mdp.outcomes("b", "go") == [Outcome(1, "b", 5, True)]
    assert ozgym.solve(mdp).values.tolist() == [6, 5]


def test_integer_labels_are_not_taken_for_indices():
    mdp = MDP.from_functions(
        [2, 1, 0], [7], float, lambda s, _: [(s - 1, 1)], discount=1, terminal=[0], start=2
    )
    assert (mdp.state_index(2), mdp.start.tolist(), mdp.terminal.tolist()) == (0, [1, 0, 0], [0, 0, 1])
    assert ozgym.solve(mdp).value_of(2) == 3


@pytest.mark.parametrize("terminal", [(0, 3), [(0, 3)], {(0, 3)}, lambda cell: cell[1] == 3])
def test_a_search_stops_at_a_terminal_state_however_it_is_given(terminal):
    def walk(cell, _):
        return [Outcome(1, (0, cell[1] + 1), -1)]

    mdp = MDP.explore((0, 0), ["on"], walk, discount=1, terminal=terminal, max_states=9)
    assert ozgym.solve(mdp).values.tolist() == [-3, -2, -1, 0]


@pytest.mark.parametrize(
    "terminal",
    [
        3,
        np.int64(3),
        [3],
        iter([3]),
        np.array([3]),
        lambda state: state == 3,
        (False, False, False, True),
        np.arange(4) == 3,
        pd.Series({3: True, 0: False}),
        {0: False, 3: True},
    ],
)
def test_terminal_states_may_be_given_in_any_natural_form(terminal):
    mdp = MDP.from_functions(
        range(4), ["on"], float, lambda s, _: [(s + 1, 1)], discount=1, terminal=terminal
    )
    assert mdp.terminal.tolist() == [False, False, False, True]


def test_bool_labels_are_not_taken_for_a_mask(tmp_path):
    mdp = MDP.explore(False, ["a"], lambda *_: [Outcome(0.5, True, 1), Outcome(0.5, False, 1)], discount=0.9)
    mdp.save(tmp_path / "coin")
    for model in mdp, MDP.load(tmp_path / "coin"), MDP.from_env(ozgym.MDPEnv(mdp), discount=0.9):
        assert ozgym.solve(model).values == pytest.approx([10, 10])


def test_sets_are_sorted_and_an_enum_is_a_list():
    def stay(state, _):
        return [(state, 1)]

    mdp = MDP.from_functions(set("qwertyuiop"), lambda _: set("asdfgh"), len, stay, discount=0)
    assert (mdp.states, mdp.actions) == (sorted("qwertyuiop"), sorted("asdfgh"))
    colours = enum.Enum("Colour", ACTIONS)
    assert MDP.from_functions("a", colours, len, stay, discount=0).actions == list(colours)


@pytest.mark.parametrize("start", [(0.25, 0.75, 0), pd.Series({"risky": 0.75, "safe": 0.25})])
def test_data_frames_and_tuples_serve_as_arrays(start):
    rewards = pd.DataFrame({"blue": PAY, "red": -PAY}, index=STATES)
    mdp = MDP.from_matrices([pd.DataFrame(BLUE), RED], rewards, discount=0.9, start=start, **LABELS)
    assert (mdp.start.tolist(), mdp.expected_rewards[1].tolist()) == ([0.25, 0.75, 0], [2, -2])


def test_pandas_tables_are_read_by_their_labels():
    blue, red = (pd.DataFrame(rows, STATES, STATES) for rows in (BLUE, RED))
    mdp = MDP.from_matrices(
        [blue, red.iloc[::-1]], pd.Series(PAY, STATES).iloc[::-1], actions=ACTIONS, **TERMS
    )
    assert mdp.states == STATES
    assert mdp.transitions[:4].toarray() == pytest.approx(DENSE.reshape(6, 3)[:4])
    assert mdp.expected_rewards[:, 0].tolist() == [1, 2, 0]


def test_an_endless_search_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"found 1,001 states.*limit is 1,000.*max_states="):
        MDP.explore(0, ["on"], lambda s, _: [Outcome(1, s + 1)], discount=0.9, max_states=1000)


def test_a_table_adds_repeats_and_terminates_by_outcome():
    table = {
        0: {0: [(1 / 3, 0, 0, False), (1 / 3, 0, -3, False), (1 / 3, 1, 12, True)]},
        1: {0: [(1, 0, 5, False)]},
    }
    mdp = MDP.from_table(table, discount=0.9, start=0)
    assert ozgym.solve(mdp).values == pytest.approx([15 / 2, 47 / 4], abs=1e-6)
    envs = ozgym.MDPVectorEnv(mdp, 200)
    envs.reset(seed=0)
    assert set(envs.step(np.zeros(200, int))[1]) == {0, -3, 12}


def test_a_model_is_immutable_and_shares_nothing_with_its_input():
    matrix = sparse.csr_array(DENSE.reshape(6, 3))
    mdp = MDP.from_arrays(matrix, PAY, discount=0.9)
    matrix.data[:] = 0
    assert mdp.transitions[0, 0] == 0.9
    with pytest.raises(AttributeError, match="immutable"):
        mdp.discount = 0.5
    for model in mdp, pickle.loads(pickle.dumps(mdp)), copy.deepcopy(mdp):
        for array in *model.dynamics, model.legal, model.start, model.expected_rewards:
            assert not array.flags.writeable
    assert (mdp.with_discount(0.5).discount, mdp.discount) == (0.5, 0.9)


def lake_with(**changes):
    lake = gym.make("FrozenLake-v1")
    vars(lake.unwrapped).update(changes)
    return lake


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make("Blackjack-v1"), "no transition table"),
        (lambda: lake_with(P=0.3), "no transition table"),
        (lambda: lake_with(observation_space=gym.spaces.Discrete(16, start=1)), "Discrete from 0"),
        (lambda: lake_with(action_space=gym.spaces.Discrete(3)), "be the keys of its table"),
        (lambda: lake_with(step=print), "FrozenLakeEnv may change rewards"),
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
        (lambda: Doubled(gym.make("FrozenLake-v1")), "Doubled may change rewards"),
        (lambda: Doubled(gym.make("ozgym/LandOfOz-v0")), "Doubled may change rewards"),
    ],
)
def test_an_environment_that_its_table_does_not_describe_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        MDP.from_env(make(), discount=0.9)
    with pytest.raises(ValueError, match=message):
        ozgym.solve(make(), discount=0.9)


def test_slippery_cliff_walking_keeps_both_rewards_of_one_transition():
    mdp = MDP.from_env(gym.make("CliffWalkingSlippery-v1"), discount=1)
    assert {o.reward for o in mdp.outcomes(36, "up") if o.state == 36} == {-1, -100}
