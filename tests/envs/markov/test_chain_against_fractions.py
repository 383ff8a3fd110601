"""Random small chains, often reducible or periodic, beside the same answers in exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ozgym import MarkovChain
from tests.agents import oracle

MILD = [1, 2, 7]
STIFF = [1, 3, Fraction(1, 10**9), Fraction(1, 10**20)]


@st.composite
def matrices(draw, weights):
    size = draw(st.integers(1, 6))
    row = st.dictionaries(st.integers(0, size - 1), st.sampled_from(weights), min_size=1, max_size=3)
    rows = [draw(row) for _ in range(size)]
    return [[Fraction(row.get(to, 0)) / sum(row.values()) for to in range(size)] for row in rows]


def floats(exact):
    return np.array(exact, dtype=float)


def unit(size, place):
    return [Fraction(state == place) for state in range(size)]


def reach(matrix):
    return np.linalg.matrix_power((floats(matrix) > 0) | np.eye(len(matrix), dtype=bool), len(matrix))


@given(matrices(STIFF))
@settings(max_examples=150)
def test_structure(matrix):
    chain, size, ahead = MarkovChain(floats(matrix)), len(matrix), reach(matrix)
    classes = sorted({tuple(np.flatnonzero(row)) for row in ahead & ahead.T})
    assert chain.classes() == list(map(list, classes))
    assert chain.final_classes() == [list(each) for each in classes if ahead[each[0]].sum() == len(each)]
    powers = [np.linalg.matrix_power(floats(matrix) > 0, steps) for steps in range(size * size + 1)]
    for state in range(size):
        assert chain.period_of(state) == math.gcd(
            *(n for n, power in enumerate(powers) if power[state, state])
        )
    assert chain.is_regular == powers[-1].all()


@given(matrices(STIFF))
@settings(max_examples=100)
def test_the_long_run_has_every_entry_right(matrix):
    chain, size = MarkovChain(floats(matrix)), len(matrix)
    limit = floats([oracle.gain_and_bias(matrix, unit(size, state))[0] for state in range(size)]).T
    assert_allclose([chain.long_run_distribution(state) for state in range(size)], limit, rtol=1e-12)
    finals = chain.final_classes()
    assert_allclose(chain.stationary_distributions(), [limit[each[0]] for each in finals], rtol=1e-12)
    assert_allclose(
        chain.absorption_probabilities().T, [limit[:, each].sum(1) for each in finals], rtol=1e-12
    )


@given(matrices(STIFF), st.data())
@settings(max_examples=100)
def test_hitting_and_visiting_have_every_entry_right(matrix, data):
    chain, size = MarkovChain(floats(matrix)), len(matrix)
    targets = data.draw(st.sets(st.integers(0, size - 1), min_size=1, max_size=2))
    stopped = [[0] * size if state in targets else row for state, row in enumerate(matrix)]
    at_target = [Fraction(state in targets) for state in range(size)]
    assert_allclose(
        chain.hitting_probabilities(targets), floats(oracle.totals(stopped, at_target)), rtol=1e-12
    )
    steps = oracle.totals(stopped, [1 - mark for mark in at_target])
    assert_allclose(chain.hitting_times(targets), floats(steps), rtol=1e-12)
    visits = floats([oracle.totals(matrix, unit(size, state)) for state in range(size)]).T
    assert_allclose([chain.expected_visits(state) for state in range(size)], visits, rtol=1e-12)
    assert_allclose(chain.absorption_times(), visits[:, chain.transient_states()].sum(axis=1), rtol=1e-12)


@given(matrices(STIFF), st.sampled_from([0, 0.5, 0.999999, 1 - 2**-52]))
def test_discounted_values(matrix, discount):
    rewards = list(range(len(matrix)))
    exact = oracle.solved(oracle.identity_minus(matrix, Fraction(discount)), rewards)
    assert_allclose(MarkovChain(floats(matrix), rewards=rewards).values(discount), floats(exact), rtol=1e-12)


@given(matrices(MILD), st.data())
def test_totals_gains_and_biases(matrix, data):
    rewards = [Fraction(data.draw(st.integers(-2, 2))) for _ in matrix]
    chain = MarkovChain(floats(matrix), rewards=floats(rewards))
    assert_allclose(chain.gain_and_bias(), floats(oracle.gain_and_bias(matrix, rewards)), atol=1e-11)
    totals = oracle.totals(matrix, rewards)
    if oracle.UNDEFINED in totals:
        with pytest.raises(ValueError, match="no meaning") as caught:
            chain.values()
        assert caught.value.states.tolist() == [
            s for s, total in enumerate(totals) if total is oracle.UNDEFINED
        ]
    else:
        assert_allclose(chain.values(), floats(totals), atol=1e-11)


@given(matrices(STIFF), st.integers(0, 12))
@settings(max_examples=50)
def test_a_number_of_steps(matrix, steps):
    chain, rewards = MarkovChain(floats(matrix)), np.arange(len(matrix))
    powers = [floats(np.linalg.matrix_power(np.array(matrix, object), n)) for n in range(steps + 1)]
    assert_allclose(chain.power(steps).toarray(), powers[-1], rtol=1e-12)
    assert_allclose(chain.distribution(0, steps), powers[-1][0], rtol=1e-12)
    values = sum(0.5**n * power @ rewards for n, power in enumerate(powers[:-1]))
    assert_allclose(chain.values(0.5, steps, rewards), values, rtol=1e-12)
