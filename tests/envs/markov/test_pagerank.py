import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from ozgym import MarkovChain, pagerank


def surfer(links, damping, jump):
    totals = links.sum(axis=1, keepdims=True)
    follow = np.where(totals > 0, links / np.where(totals > 0, totals, 1), jump)
    return MarkovChain(damping * follow + (1 - damping) * jump)


def test_three_links_among_ten_thousand_pages():
    links = sparse.coo_array(([1, 1, 1], ([0, 1, 2], [1, 2, 3])), shape=(10_000, 10_000))
    weights = np.r_[1, 37 / 20, 1029 / 400, 25493 / 8000, np.ones(9_996)]
    assert_allclose(pagerank(links), weights / (80036873 / 8000), rtol=1e-9)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 0.85, 0.99, 1 - 1e-9]), st.booleans())
def test_ranks_are_the_surfers_stationary_distribution(seed, damping, personal):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 30)
    links = rng.integers(1, 4, (size, size)) * (rng.random((size, size)) < rng.choice([1, 2, 6]) / size)
    jump = np.eye(size)[rng.integers(size)] if personal else np.full(size, 1 / size)
    ranks = pagerank(links, damping, jump=jump if personal else None)
    assert np.abs(ranks - surfer(links, damping, jump).stationary_distribution()).sum() <= 1e-12


@pytest.mark.parametrize("tol", [1e-2, 1e-5, 1e-9])
def test_the_error_is_within_tol_on_a_cycle_against_the_order_of_the_pages(tol):
    links = np.roll(np.eye(200), -1, axis=1)
    exact = 0.95 ** (-np.arange(200) % 200)
    assert np.abs(pagerank(links, 0.95, jump=0, tol=tol) - exact / exact.sum()).sum() <= tol


def test_the_scale_of_a_pages_weights_does_not_matter():
    links = np.array([[0, 1, 3], [1, 0, 0], [1, 1, 0]])
    assert_allclose(pagerank(links * np.array([[1e-310], [1e300], [1]])), pagerank(links))


@pytest.mark.parametrize(
    ("links", "options", "message"),
    [
        ([[0, 1], [-1, 0]], {}, "page 1"),
        ([[0, 1], [np.nan, 0]], {}, "page 1"),
        ([[0, 1, 1]], {}, "square"),
        ([[1]], {"damping": 1}, "damping"),
        ([[1]], {"tol": 0}, "tol"),
        ([[1]], {"jump": 3}, "no page 3"),
    ],
)
def test_bad_input_is_refused(links, options, message):
    with pytest.raises(ValueError, match=message):
        pagerank(links, **options)
