import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import ozgym
from ozgym import MarkovChain, problems

OZ = [[0, 0.5, 0.5], [0.25, 0.5, 0.25], [0.25, 0.25, 0.5]]
WEATHER = ["nice", "rain", "snow"]
TWO_ENDINGS = {
    "a": {"a": 0.25, "b": 0.25, "c": 0.5},
    "b": {"a": 0.5, "e": 0.5},
    "c": {"d": 1},
    "d": {"c": 1},
    "e": {"e": 1},
}
OZ_FORMS = {
    "lists": lambda: MarkovChain(OZ, WEATHER),
    "float32": lambda: MarkovChain(np.array(OZ, np.float32), WEATHER),
    "fortran": lambda: MarkovChain(np.asfortranarray(OZ), WEATHER),
    "csc": lambda: MarkovChain(sparse.csc_matrix(OZ), WEATHER),
    "repeats and zeros": lambda: MarkovChain(
        sparse.csr_array(
            (
                [0.5, 0, 0.25, 0.25, 0.25, 0.5, 0.25, 0.25, 0.25, 0.5],
                [2, 0, 1, 1, 0, 1, 2, 0, 1, 2],
                [0, 4, 7, 10],
            )
        ),
        WEATHER,
    ),
    "dict": lambda: MarkovChain(
        {s: dict(zip(WEATHER, r, strict=True)) for s, r in zip(WEATHER, OZ, strict=True)}
    ),
    "frame": lambda: MarkovChain(pd.DataFrame(OZ, WEATHER, WEATHER)[WEATHER[::-1]]),
    "frame of named columns": lambda: MarkovChain(pd.DataFrame(OZ, columns=WEATHER)),
    "ready-made": problems.oz_weather,
}


@pytest.mark.parametrize("form", OZ_FORMS)
def test_the_land_of_oz_in_every_form(form):
    oz = OZ_FORMS[form]()
    assert list(oz.states) == WEATHER and oz.matrix.nnz == 8 and oz.is_regular
    assert_allclose(oz.stationary_distribution(), [0.2, 0.4, 0.4])
    assert_allclose(oz.distribution("nice", steps=2), [0.25, 0.375, 0.375])
    assert_allclose(oz.hitting_times("snow"), [8 / 3, 10 / 3, 0])
    assert_allclose(oz.return_times(), [5, 2.5, 2.5])
    assert_allclose(oz.limit("rain"), [0.2, 0.4, 0.4])


def test_the_professor_is_late_one_day_in_four():
    assert_allclose(problems.tardy_professor().stationary_distribution(), [0.75, 0.25])


def test_gamblers_ruin():
    game = problems.gamblers_ruin()
    assert game.absorbing_states() == [0, 10]
    assert game.hitting_probabilities(10)[5] == pytest.approx(0.883636, abs=1e-6)
    assert problems.gamblers_ruin(win=0.8).limit()[10] == pytest.approx(0.999024, abs=1e-6)
    assert game.absorption_times()[5] == pytest.approx(19.181818, abs=1e-6)
    assert problems.gamblers_ruin(100, 100).absorption_times()[100] == pytest.approx(500)
    assert game.expected_visits()[1:5].sum() == pytest.approx(4.763636, abs=1e-6)
    assert game.values(rewards=dict.fromkeys(range(1, 5), 1))[5] == pytest.approx(4.763636, abs=1e-6)


def test_a_hopeless_gambler_keeps_every_digit():
    chances = problems.gamblers_ruin(1, 299, win=0.25).hitting_probabilities(300)
    assert_allclose(chances, [(3**dollars - 1) / (3**300 - 1) for dollars in range(301)], rtol=1e-12)


def test_the_coupon_collector():
    album = problems.coupon_collector()
    assert album.hitting_times(20)[0] == pytest.approx(71.954793, abs=1e-6)
    assert_allclose([album.distribution(steps=n)[20] for n in (67, 103)], [0.500073, 0.902096], atol=1e-6)


def test_mean_steps_through_a_small_graph():
    moves = {1: [2, 3], 2: [3, 4, 5], 3: [2, 4, 5], 4: [2, 6], 5: [3, 6], 6: [6]}
    chain = MarkovChain({state: dict.fromkeys(onward, 1 / len(onward)) for state, onward in moves.items()})
    assert_allclose(chain.hitting_times(6), [6, 5, 5, 3.5, 3.5, 0])
    assert_allclose(chain.hitting_times([4, 5]), [2.5, 1.5, 1.5, 0, 0, np.inf])


def test_a_reducible_periodic_chain():
    chain = MarkovChain(TWO_ENDINGS)
    assert chain.classes() == [["a", "b"], ["c", "d"], ["e"]]
    assert chain.final_classes() == [["c", "d"], ["e"]]
    assert (chain.transient_states(), chain.absorbing_states()) == (["a", "b"], ["e"])
    assert [chain.period_of(state) for state in "ace"] == [1, 2, 1]
    assert (chain.period, chain.is_irreducible, chain.is_regular) == (2, False, False)
    assert_allclose(chain.stationary_distributions(), [[0, 0, 0.5, 0.5, 0], [0, 0, 0, 0, 1]])
    assert_allclose(chain.absorption_probabilities()[:2], [[0.8, 0.2], [0.4, 0.6]])
    assert_allclose(chain.absorption_times(), [2, 2, 0, 0, 0])
    assert chain.hitting_times("e")[0] == np.inf
    assert_allclose(chain.long_run_distribution("a"), [0, 0, 0.4, 0.4, 0.2])
    assert_allclose(chain.limit("e"), [0, 0, 0, 0, 1])
    with pytest.raises(ValueError, match="'c' has period 2; long_run_distribution"):
        chain.limit("a")
    with pytest.raises(ValueError, match=r"2 final classes; use stationary_distributions\(\)"):
        chain.stationary_distribution()


def test_values_at_discount_1_may_be_infinite_or_undefined():
    chain = MarkovChain(TWO_ENDINGS)
    assert_allclose(chain.values(rewards={"a": 1, "b": 1}), [2, 2, 0, 0, 0])
    assert_array_equal(chain.values(rewards={"c": 1, "d": -2}), [-np.inf] * 4 + [0])
    with pytest.raises(ValueError, match=r"no meaning from states \['a', 'b'\]"):
        chain.values(rewards={"c": 1, "e": -1})
    with pytest.raises(ValueError, match=r"no meaning from states \['a', 'b', 'c', 'd'\]"):
        chain.values(rewards={"c": 1, "d": -1})
    with pytest.raises(ValueError, match="no rewards"):
        chain.values()


def test_an_astronomical_number_of_steps_keeps_its_phase_and_its_sum():
    chain = MarkovChain(TWO_ENDINGS)
    assert_array_equal(chain.distribution("c", 10**30 + 1), [0, 0, 0, 1, 0])
    assert_allclose(problems.oz_weather().power(10**30).toarray(), [[0.2, 0.4, 0.4]] * 3, rtol=1e-14)
    slow = MarkovChain([[1, 1e-20], [0, 1]])
    assert slow.distribution(0, 10**10)[1] == pytest.approx(1e-10, rel=1e-9)
    assert slow.distribution(0, 10**20)[0] == pytest.approx(math.exp(-1), rel=1e-9)


def test_powers_of_a_long_cycle_stay_sparse():
    size = 50_000
    cycle = MarkovChain(sparse.eye_array(size, format="csr")[np.roll(np.arange(size), -1)])
    assert cycle.period == size
    assert_array_equal(cycle.power(1001).indices, (np.arange(size) + 1001) % size)
    assert cycle.distribution(7, steps=100).argmax() == 107


@pytest.mark.parametrize("row", [[0.7, 0.2, 0.1], np.full(3, 1 / 3, np.float32), [0.9, 0.1, 1 - 0.9 - 0.1]])
def test_rounding_in_a_row_is_taken_out(row):
    matrix = MarkovChain([row] * 3).matrix
    assert_allclose(matrix.sum(axis=1), 1, rtol=1e-15)
    assert matrix.data.min() > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 0], [0.5, 0.4]], "ab"), "state 'b'.*sum to 0.9"),
        (([[1, 0], [1.1, -0.1]], "ab"), "state 'b'.*negative"),
        (([[1, 0], [np.nan, 1]], "ab"), "state 'b'.*NaN"),
        (([[1, 0], [np.inf, 0]], "ab"), "state 'b'.*sum to inf"),
        (([[1, 0], [0, 0]], "ab"), "state 'b'.*sum to 0"),
        ((np.transpose(OZ),), "transpose"),
        (([[1, 0]],), "square"),
        (([[1, 0], [1]],), "square array of numbers"),
        (([],), "not empty"),
        ((OZ, "ab"), "2 state labels were given for 3"),
        ((OZ, "aab"), "'a' is listed twice"),
        (({"a": {"b": 1}},), "'a' leads to 'b', which has no row"),
        (({"a": [1]},), "must be {next state: chance}"),
        (({"a": {"a": "often"}},), "chances must be numbers"),
        ((pd.DataFrame(OZ, WEATHER, ["snow", "rain", "Nice"]),), "same states"),
        ((OZ, WEATHER, [1, 2]), "rewards must have shape"),
        ((OZ, WEATHER, [1, np.nan, 2]), "reward of state 'rain'"),
        ((OZ, WEATHER, {"hail": 1}), "no state 'hail'"),
        ((sparse.csr_array(([1.0, 1.0], [0, 7], [0, 1, 2]), shape=(2, 2)),), "ind"),
    ],
)
def test_a_bad_chain_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain(*arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda oz: oz.distribution("rainy"), "did you mean 'rain'"),
        (lambda oz: oz.distribution(0), "no state 0"),
        (lambda oz: oz.distribution([0.5, 0.5]), "needs shape"),
        (lambda oz: oz.distribution(steps=-1), "steps must be a whole number"),
        (lambda oz: oz.power(1.5), "steps must be a whole number"),
        (lambda oz: oz.hitting_times(["rain", "hail"]), "no state 'hail'"),
        (lambda oz: oz.values(1.1, rewards=[1, 2, 3]), "discount"),
        (lambda oz: oz.simulate(10**12), "OZGYM_MAX_ENTRIES"),
        (lambda oz: oz.simulate(5, seed=-1), "seed must be"),
        (lambda _: problems.gamblers_ruin(win=2), "win must be a chance"),
        (lambda _: problems.coupon_collector(10**12), "OZGYM_MAX_ENTRIES"),
    ],
)
def test_a_bad_argument_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(problems.oz_weather())


def test_a_chain_cannot_be_changed_through_its_input_or_its_answers():
    given = sparse.csr_array(OZ)
    chain = MarkovChain(given)
    given.data[:] = 0
    chain.stationary_distribution()[:] = 0
    assert_allclose(chain.stationary_distribution(), [0.2, 0.4, 0.4])
    with pytest.raises(AttributeError, match="immutable"):
        chain.discount = 0.5
    with pytest.raises(ValueError, match="read-only"):
        chain.matrix.indices[0] = 99


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda chain: pickle.loads(pickle.dumps(chain))])
def test_a_used_chain_can_be_copied(clone):
    chain = MarkovChain(TWO_ENDINGS, rewards={"a": 1}, start="b", discount=0.5)
    visits = chain.expected_visits()
    assert_array_equal(clone(chain).expected_visits(), visits)
    assert_array_equal(clone(chain).values(), chain.values())


@pytest.mark.parametrize("make", [problems.safe_risky_dead, problems.grid_world_4x3, problems.land_of_oz])
def test_the_chain_of_a_policy_has_its_values(make):
    mdp = make()
    best = ozgym.solve(mdp)
    for policy in best, best.policy, best.optimal_actions:
        chain = mdp.chain(policy)
        assert list(chain.states)[: mdp.n_states] == list(mdp.states)
        assert_allclose(chain.values()[: mdp.n_states], best.values, atol=1e-5)
