import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier, DummyRegressor

import core_ml
from core_ml import bias_variance_decomposition, estimate_bernoulli, estimate_gaussian


def peak_and_spread(grid, log_density):
    density = np.exp(log_density - log_density.max())
    return grid[density.argmax()], np.sqrt(np.cov(grid, aweights=density, ddof=0))


def test_bernoulli_maximum_likelihood():
    estimate = estimate_bernoulli([True] * 20 + [False] * 80)
    assert (estimate.value, estimate.standard_error) == pytest.approx((0.2, 0.04))
    assert str(estimate) == "0.2 ± 0.04"


@pytest.mark.parametrize(("sample", "prior"), [([1, 1, 0], (2, 5)), ([1, 1], (1, 1)), ([0, 0], (1, 3))])
def test_bernoulli_map_is_the_peak_of_the_posterior(sample, prior):
    grid = np.linspace(1e-9, 1 - 1e-9, 100_001)
    posterior = stats.beta.logpdf(grid, *prior) + stats.binom.logpmf(sum(sample), len(sample), grid)
    estimate = estimate_bernoulli(sample, prior)
    assert (estimate.value, estimate.standard_error) == pytest.approx(
        peak_and_spread(grid, posterior), abs=1e-5
    )


def test_gaussian_estimates_survive_a_large_offset():
    estimate = estimate_gaussian(1e9 + np.array([0, 1, 10, 11]))
    assert (estimate.mean.value, estimate.variance.value) == (1e9 + 5.5, 25.25)
    unbiased = estimate_gaussian([0, 1, 10, 11], unbiased=True)
    assert unbiased.mean.standard_error == pytest.approx(stats.sem([0, 1, 10, 11]))


def test_gaussian_standard_errors_match_the_spread_over_samples():
    estimates = [estimate_gaussian(sample) for sample in np.random.default_rng(0).normal(3, 2, (2000, 100))]
    for parameter in ([e.mean for e in estimates], [e.variance for e in estimates]):
        claimed = np.mean([e.standard_error for e in parameter])
        assert np.std([e.value for e in parameter]) == pytest.approx(claimed, rel=0.05)


def test_gaussian_map_is_the_peak_of_the_posterior():
    sample, grid = np.array([4.0, 6.0, 8.0]), np.linspace(-5, 15, 200_001)
    posterior = stats.norm.logpdf(grid, 1, np.sqrt(2)) + stats.norm.logpdf(sample[:, None], grid, 3).sum(
        axis=0
    )
    mean = estimate_gaussian(sample, prior=(1, 2), variance=9).mean
    assert (mean.value, mean.standard_error) == pytest.approx(peak_and_spread(grid, posterior), abs=1e-4)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=6))
def test_kl_divergence_matches_scipy(counts):
    p, q = np.array([(1, 1), *counts]).T
    assert core_ml.kl_divergence(p / p.sum(), q / q.sum()) == pytest.approx(stats.entropy(p, q))


def test_gaussian_kl_divergence_matches_integration_and_survives_a_change_of_axes():
    p, q = stats.norm(1, 2), stats.norm(-1, 3)
    expected = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -30, 30)[0]
    assert core_ml.gaussian_kl_divergence(1, 4, -1, 9) == pytest.approx(expected)
    A = np.array([[2, 1], [-1, 3]])
    mixed = A @ [1, 1], A * 4 @ A.T, A @ [-1, 1], A * [9, 4] @ A.T
    assert core_ml.gaussian_kl_divergence(*mixed) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: estimate_bernoulli([0, 2]), "item 1 is 2"),
        (lambda: estimate_bernoulli([]), "at least one"),
        (lambda: estimate_gaussian([1, np.nan]), "not nan"),
        (lambda: estimate_gaussian([1]), "variance="),
        (lambda: core_ml.kl_divergence([0.5, 0.4], [0.5, 0.5]), "in p must sum to 1"),
        (lambda: core_ml.kl_divergence([1], [0.5, 0.5]), "same outcomes"),
        (lambda: core_ml.gaussian_kl_divergence(0, 1, 0, 0), "variance_q must be positive"),
        (lambda: core_ml.gaussian_kl_divergence([0, 0], [[1, 1], [0, 1]], [0, 0], np.eye(2)), "symmetric"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_mean_has_the_textbook_bias_and_variance():
    def draw(rng):
        return np.zeros((8, 1)), rng.normal(1, 2, 8)

    parts = bias_variance_decomposition(DummyRegressor(), draw, [[0]], [4], rounds=1000, seed=0)
    assert parts.bias == pytest.approx(9, rel=0.05)
    assert parts.variance == pytest.approx(4 / 8, rel=0.1)
    assert parts.error == pytest.approx(parts.bias + parts.variance)


def test_straying_helps_a_classifier_where_it_is_usually_wrong():
    guesser, training = DummyClassifier(strategy="stratified"), (np.zeros((100, 1)), ["a"] * 80 + ["b"] * 20)
    right, wrong = (
        bias_variance_decomposition(guesser, training, [[0]] * 50, [truth] * 50, seed=0) for truth in "ab"
    )
    assert (right.bias, right.variance) == pytest.approx((0, 0.2), abs=0.03)
    assert (wrong.bias, wrong.variance) == pytest.approx((1, -0.2), abs=0.03)
    assert (right.predictions == wrong.predictions).all()


def test_a_penalty_trades_variance_for_bias_on_a_data_frame():
    frame = load_iris(as_frame=True).data
    X, y = frame.iloc[:, :3], frame.iloc[:, 3]
    loose, tight = (
        bias_variance_decomposition(core_ml.Ridge(alpha), (X[::15], y[::15]), X, y, rounds=30, seed=0)
        for alpha in (1e-6, 10)
    )
    assert loose.variance > tight.variance
    assert loose.bias < tight.bias


@pytest.mark.parametrize("estimate", [estimate_bernoulli, estimate_gaussian])
@pytest.mark.parametrize("prior", [2, (1, 2, 3)])
def test_a_prior_is_a_pair(estimate, prior):
    with pytest.raises(ValueError, match="pair of numbers"):
        estimate([0, 1, 1], prior)
