"""Simulating a chain, fitting one, and random text, which does both."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from envs.markov import simulation
from ozgym import MarkovChain, TextGenerator, problems

TEXT = "The cat sat on the mat. The dog sat on the cat. A bird sang"


def test_simulated_moves_follow_the_matrix():
    rng = np.random.default_rng(0)
    matrix = rng.dirichlet(np.ones(12), 12) * (rng.random((12, 12)) < 0.6) + np.roll(np.eye(12), 1, 1) / 9
    matrix /= matrix.sum(axis=1, keepdims=True)
    path = MarkovChain(matrix).simulate(400_000, seed=0)
    counts = np.bincount(path[:-1] * 12 + path[1:], minlength=144).reshape(12, 12)
    assert not counts[matrix == 0].any()
    expected = counts.sum(axis=1, keepdims=True) * matrix
    assert stats.chisquare(counts[matrix > 0], expected[matrix > 0], ddof=11).pvalue > 0.001


@pytest.mark.parametrize("zero", [0, 10])
def test_an_impossible_move_is_never_made(zero):
    path = MarkovChain([np.insert(np.full(10, 0.1), zero, 0)] * 11, start=5).simulate(10_000, seed=0)
    assert set(path.tolist()) == set(range(11)) - {zero}


def test_runs_start_independently_from_the_start_distribution():
    oz, start = problems.oz_weather(), {"nice": 0.9, "snow": 0.1}
    paths = oz.simulate(2, start, seed=1, runs=40_000)
    assert paths.shape == (40_000, 3)
    for step in range(3):
        assert_allclose(np.bincount(paths[:, step]) / 40_000, oz.distribution(start, step), atol=0.01)


def test_a_seed_fixes_the_paths_however_the_work_is_divided(monkeypatch):
    oz = problems.oz_weather()
    paths = oz.simulate(50, seed=3, runs=4)
    monkeypatch.setattr(simulation, "STEPS_PER_CALL", 7)
    assert_array_equal(oz.simulate(50, seed=3, runs=4), paths)
    assert not np.array_equal(oz.simulate(50, seed=4, runs=4), paths)
    assert oz.walk(50, seed=3) == [oz.states[index] for index in paths[0]]
    assert oz.walk(0, "snow") == ["snow"]


@pytest.mark.parametrize(
    ("rule", "last_row"), [("absorb", [0, 0, 0, 1]), ("restart", [1, 0, 0, 0]), ("uniform", [0.25] * 4)]
)
def test_fitting_counts_moves_and_has_a_rule_for_dead_ends(rule, last_row):
    chain = MarkovChain.fit("abacabd", dead_ends=rule)
    assert list(chain.states) == list("abcd")
    assert_allclose(chain.matrix.toarray(), [[0, 2 / 3, 1 / 3, 0], [0.5, 0, 0, 0.5], [1, 0, 0, 0], last_row])
    with pytest.raises(ValueError, match="no state 'z'"):
        chain.walk(3, "z")


@pytest.mark.parametrize(
    "sequences", [("ab", "cd"), ([["a", "b"], ["c", "d"]],), (np.array([[0, 1], [2, 3]]),)]
)
def test_separate_sequences_are_not_joined(sequences):
    chain = MarkovChain.fit(*sequences)
    assert_array_equal(chain.matrix.toarray(), np.eye(4)[[1, 1, 3, 3]])
    assert_array_equal(chain.start, [0.5, 0, 0.5, 0])


def test_a_higher_order_has_tuples_for_states():
    chain = MarkovChain.fit("aabaab", "ba", "b", order=2)
    assert list(chain.states) == [("a", "a"), ("a", "b"), ("b", "a")]
    assert_array_equal(chain.matrix.toarray(), np.eye(3)[[1, 2, 0]])


def test_smoothing_and_states_that_were_never_seen():
    chain = MarkovChain.fit("aab", states="bac", smoothing=1)
    assert_allclose(chain.matrix.toarray(), [[1 / 3] * 3, [0.4, 0.4, 0.2], [1 / 3] * 3])


@pytest.mark.parametrize("kind", [np.int8, np.int32, np.uint8, float])
def test_fitting_recovers_the_chain_that_was_simulated(kind):
    oz = problems.oz_weather()
    fitted = MarkovChain.fit((oz.simulate(50_000, seed=0) * 60).astype(kind))
    assert list(fitted.states) == [0, 60, 120]
    assert_allclose(fitted.matrix.toarray(), oz.matrix.toarray(), atol=0.015)


@pytest.mark.parametrize(
    ("sequences", "options", "message"),
    [
        ((), {}, "needs a sequence"),
        (("ab",), {"order": 3}, "at least 4 items"),
        (("ab",), {"order": 0}, "order must be"),
        ((5,), {}, "int is not a sequence"),
        (([1.0, np.nan],), {}, "gap"),
        (([{1}, {2}],), {}, "hashable"),
        (("ab",), {"states": "a"}, "no state 'b'"),
        (("ab",), {"smoothing": -1}, "smoothing"),
        (("ab",), {"dead_ends": "stop"}, "dead_ends"),
    ],
)
def test_fitting_refuses_bad_input(sequences, options, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain.fit(*sequences, **options)


def test_random_text_follows_the_text_and_restarts_at_a_capital():
    source = TEXT.split()
    words = TextGenerator(TEXT).generate(500, seed=0).split()
    assert len(words) == 500 and words[0][0].isupper()
    restarts = {("sang", "The"), ("sang", "A")}
    assert set(pairwise(words)) == set(pairwise(source)) | restarts
    triples = set(zip(source, source[1:], source[2:], strict=False))
    assert all(run in triples or "sang" in run for run in zip(words, words[1:], words[2:], strict=False))


def test_random_text_goes_on_from_a_start():
    writer = TextGenerator(TEXT)
    assert writer.generate(6, "Then my dog sat", seed=0) == "Then my dog sat on the"
    assert writer.generate(20, seed=1) == writer.generate(20, seed=1)
    assert TextGenerator("abcabc", order=1, letters=True).generate(7, "b") == "bcabcab"
    with pytest.raises(ValueError, match="'the dog' does not occur"):
        writer.generate(start="the dog")
    with pytest.raises(ValueError, match="at least 2 words"):
        writer.generate(start="The")
    with pytest.raises(ValueError, match="more than 2 words; this has 2"):
        TextGenerator("Too short")
