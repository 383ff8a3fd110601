import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import linear_model
from sklearn.datasets import load_diabetes, load_digits, load_linnerud, load_wine

from core_ml import BayesianLinearRegression, Lasso, LeastSquaresClassifier, LinearRegression, Ridge

pytestmark = pytest.mark.filterwarnings("error")
DIABETES = load_diabetes(return_X_y=True, scaled=False)


def exact_ridge(X, y, alpha=0):
    """The intercept and weights, from the normal equations in rational arithmetic."""
    A = np.vectorize(Fraction)(np.column_stack([np.ones(len(X)), X, y]))
    system = (A.T @ A)[:-1]
    for j in range(len(system)):
        system[j, j] += Fraction(alpha) if j else 0
    for j in range(len(system)):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    return system[:, -1].astype(float)


def parameters(model):
    return np.append(model.intercept_, model.coef_)


def test_three_points():
    model = LinearRegression().fit([[0], [1], [2]], [1, 1, 4])
    assert_allclose(parameters(model), [0.5, 1.5])
    assert_allclose(
        LinearRegression(fit_intercept=False).fit([[1, 0], [1, 1], [1, 2]], [1, 1, 4]).coef_, [0.5, 1.5]
    )


def test_statistics_of_a_line_match_scipy():
    x, y = DIABETES[0][:, 2], DIABETES[1]
    model, line = LinearRegression().fit(x[:, None], y), stats.linregress(x, y)
    assert_allclose(
        [model.standard_errors_[0], model.intercept_standard_error_, model.r_, model.r_squared_],
        [line.stderr, line.intercept_stderr, line.rvalue, line.rvalue**2],
    )


def test_weighted_standard_errors_match_the_textbook_formula():
    X, y = DIABETES
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = LinearRegression().fit(X, y, weights)
    A = np.column_stack([np.ones(len(X)), X])
    variance = weights @ (y - model.predict(X)) ** 2 / (np.count_nonzero(weights) - 11)
    expected = np.sqrt(variance * np.linalg.inv(A.T * weights @ A).diagonal())
    assert_allclose(np.append(model.intercept_standard_error_, model.standard_errors_), expected, rtol=1e-7)
    assert model.r_squared_ == pytest.approx(model.score(X, y, weights))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("data", [DIABETES, load_linnerud(return_X_y=True)], ids=["one target", "three"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (LinearRegression(), linear_model.LinearRegression()),
        (Ridge(30), linear_model.Ridge(30)),
        (Lasso(3), linear_model.Lasso(3, tol=1e-14, max_iter=100_000)),
    ],
    ids=["plain", "ridge", "lasso"],
)
def test_agrees_with_scikit_learn(ours, theirs, data, fit_intercept):
    weights = np.random.default_rng(0).uniform(0, 2, len(data[0]))
    for model in (ours, theirs):
        model.set_params(fit_intercept=fit_intercept).fit(*data, sample_weight=weights)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6)
    assert_allclose(ours.predict(data[0]), theirs.predict(data[0]), rtol=1e-7)


@pytest.mark.parametrize("degree", [2, 3, 4])
def test_a_polynomial_in_raw_years(degree):
    years = np.arange(1960.0, 2021)
    X = years[:, None] ** np.arange(1, degree + 1)
    y = np.round(150 * np.exp((1960 - years) / 30) + np.random.default_rng(0).normal(0, 9, len(years)))
    assert_allclose(parameters(LinearRegression().fit(X, y)), exact_ridge(X, y), rtol=1e-6)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.sampled_from([3, 30]),
    powers=st.lists(st.integers(-9, 9), min_size=1, max_size=5),
    offset=st.sampled_from([0, 1e3, 1e9]),
    alpha=st.sampled_from([1e-12, 1, 1e6]),
)
def test_ridge_is_exact_at_any_scale_and_offset(seed, n_rows, powers, offset, alpha):
    rng = np.random.default_rng(seed)
    X, y = (
        (rng.normal(size=(n_rows, len(powers))) + offset) * 10.0 ** np.array(powers),
        rng.normal(size=n_rows),
    )
    assert_allclose(
        Ridge(alpha).fit(X, y).coef_ * X.std(0), exact_ridge(X, y, alpha)[1:] * X.std(0), atol=1e-6
    )


def test_values_one_float_apart():
    X = np.array([[1e9], [np.nextafter(1e9, 2e9)]] * 3)
    y = [0, 1, 0.1, 1.1, -0.1, 0.9]
    assert_allclose(LinearRegression().fit(X, y).predict(X[:2]), [0, 1], atol=1e-12)


def test_collinear_columns_warn_and_get_the_shortest_weights():
    rng = np.random.default_rng(0)
    celsius, other = rng.normal(20, 1, 50), rng.normal(size=50)
    X = np.column_stack([celsius, 1.8 * celsius + 32, np.full(50, 0.1), other * 1e-15])
    with pytest.warns(UserWarning, match="only 2 of the 4 columns"):
        model = LinearRegression().fit(X, 4.24 * celsius + other + rng.normal(0, 1e-9, 50))
    assert_allclose(model.coef_, [1, 1.8, 0, 1e15], rtol=1e-7)
    assert np.isinf(model.standard_errors_).tolist() == [True, True, True, False]
    assert model.intercept_standard_error_ == np.inf


def test_a_ridge_shares_equally_between_huge_duplicates():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 2))[:, [0, 0, 1]] * [1e9, 1e9, 1], rng.normal(size=40)
    assert_allclose(parameters(Ridge().fit(X, y)), exact_ridge(X, y, 1), rtol=1e-8)


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 50)), rng.normal(size=20)
    with pytest.warns(UserWarning, match="not unique"):
        model = LinearRegression().fit(X, y)
    assert_allclose(model.coef_, np.linalg.pinv(X - X.mean(0), rtol=1e-10) @ y, atol=1e-10)
    assert_allclose(Ridge().fit(X, y).coef_, linear_model.Ridge().fit(X, y).coef_)


def test_a_long_table_with_a_collinear_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2)) @ [[1, 0, 1], [0, 1, 1]]
    y = X[:, 0] + rng.normal(size=len(X))
    with pytest.warns(UserWarning, match="not unique"):
        assert_allclose(LinearRegression().fit(X, y).coef_, linear_model.LinearRegression().fit(X, y).coef_)


def test_bad_values_are_named():
    with pytest.raises(ValueError, match=r"column 1 of X varies by about 5e\+199"):
        LinearRegression().fit([[0, 0], [1, 1e200]], [0, 1])
    with pytest.raises(ValueError, match="NaN"):
        Lasso(1e9).fit(*DIABETES).predict(np.full((1, 10), np.nan))
    with pytest.raises(ValueError, match="alpha"):
        Ridge(-1).fit(*DIABETES)


@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_least_squares_classifier_matches_scikit_learn(load):
    X, y = load(return_X_y=True)
    expected = linear_model.RidgeClassifier(2).fit(X, y).decision_function(X)
    assert_allclose(LeastSquaresClassifier(2).fit(X, y).decision_function(X), expected, atol=1e-8)


def test_least_squares_classifier_thresholds_a_regression_at_one_half():
    X, y = DIABETES[0], DIABETES[1] > 140
    assert (
        LeastSquaresClassifier().fit(X, y).predict(X) == (LinearRegression().fit(X, y).predict(X) > 0.5)
    ).all()


def assert_lasso_optimal(model, X, y):
    """At the minimum each column pulls exactly as hard as the penalty, or less if its weight is 0."""
    residual, centred = y - model.predict(X), X - X.mean(0)
    pull, slack = centred.T @ residual / len(y), 1e-8 * X.std(0) * y.std()
    excess = np.where(
        model.coef_ == 0, abs(pull) - model.alpha, abs(pull - model.alpha * np.sign(model.coef_))
    )
    assert (excess <= slack).all()


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    shape=st.sampled_from([(100, 6), (30, 20), (10, 40)]),
    shared=st.sampled_from([0, 3, 1000]),
    orders=st.sampled_from([0, 9]),
    alpha=st.sampled_from([1e-5, 0.01, 1]),
)
def test_lasso_reaches_its_optimum(seed, shape, shared, orders, alpha):
    warnings.filterwarnings("ignore", "the best coefficients are not unique")
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) + shared * rng.normal(size=(shape[0], 1))
    y = X[:, 0] - X[:, 1] + rng.normal(size=len(X))
    X *= np.logspace(-orders, orders, shape[1])
    assert_lasso_optimal(Lasso(alpha).fit(X, y), X, y)


def test_lasso_with_a_faint_penalty_on_raw_years_nears_least_squares():
    years = np.arange(1960.0, 2021)
    X, y = years[:, None] ** [1, 2, 3], np.sin(years / 20)
    assert_allclose(Lasso(1e-14).fit(X, y).coef_, exact_ridge(X, y)[1:], rtol=1e-5)


def test_lasso_warns_of_duplicates_and_of_its_cap():
    X, y = DIABETES
    with pytest.warns(UserWarning, match="not unique"):
        model = Lasso().fit(X[:, [2, 2, 3]], y)
    assert_lasso_optimal(model, X[:, [2, 2, 3]], y)
    with pytest.warns(UserWarning, match="max_iter"):
        Lasso(max_iter=1).fit(X, y)


def test_the_bayesian_map_is_ridge():
    assert_allclose(
        parameters(BayesianLinearRegression(7, noise_variance=50).fit(*DIABETES)),
        parameters(linear_model.Ridge(7).fit(*DIABETES)),
    )


@pytest.mark.parametrize("n_rows", [4, 40])
def test_bayesian_prediction_is_gaussian_conditioning(n_rows):
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(n_rows, 6)), rng.normal(size=n_rows), rng.normal(size=(5, 6))
    model = BayesianLinearRegression(2, noise_variance=3, fit_intercept=False).fit(X, y)
    gain = 1.5 * X.T @ np.linalg.inv(1.5 * X @ X.T + 3 * np.eye(n_rows))
    covariance = 1.5 * (np.eye(6) - gain @ X)
    mean, std = model.predict(new, return_std=True)
    assert_allclose(model.sigma_, covariance, atol=1e-12)
    assert_allclose(mean, new @ gain @ y)
    assert_allclose(std**2, 3 + (new @ covariance @ new.T).diagonal())
    assert_allclose(model.predict_interval(new, 0.9), stats.norm.interval(0.9, mean, std))


def test_bayesian_intervals_cover_when_the_noise_is_learned():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(1500):
        X = rng.normal(size=(6, 2))
        y = 50 + 7 * (X @ rng.normal(size=2) + rng.normal(size=6))
        low, high = BayesianLinearRegression().fit(X[:5], y[:5]).predict_interval(X[5:], 0.9)
        covered.append(low[0] <= y[5] <= high[0])
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_predictive_spread_about_a_mean_that_falls_between_two_floats():
    X, y = np.array([[0.0], [2], [0], [2], [2]]), [1, 2, 1.5, 3, 2]
    near, far = (BayesianLinearRegression().fit(Z, y).predict(Z, return_std=True) for Z in (X, X + 1e16))
    assert_allclose(far, near)


def with_a_wild_row(wild, n_columns=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    y = X @ [1, -2, 0.5, 0] + rng.normal(size=60)
    X[7, :n_columns] = wild
    return X, y


@pytest.mark.parametrize("n_columns", [2, 4])
def test_lasso_moves_weights_together_when_none_can_move_alone(n_columns):
    X, y = with_a_wild_row(999_999_999, n_columns)
    assert_allclose(Lasso(1e-7).fit(X, y).coef_, Ridge(0).fit(X, y).coef_, atol=1e-4)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso(), BayesianLinearRegression()])
def test_a_row_too_wild_for_a_float_is_reported(model):
    with pytest.warns(UserWarning) as caught:
        model.fit(*with_a_wild_row(1e18))
    assert any("too few digits" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(11_003, 3), (1_001, 50), (90_001, 47)])
def test_single_precision_tables_are_scored_in_double(shape, order):
    X = np.asarray(np.random.default_rng(0).normal(size=shape), np.float32, order)
    for y in (X[:200].sum(axis=1) + 3, X[:200, :1] + 3):
        model = Ridge().fit(X[:200], y)
        assert_allclose(
            model.predict(X), X.astype(float) @ model.coef_.T + model.intercept_, atol=1e-12, strict=True
        )


@pytest.mark.parametrize("size", [1e8, 1e9, 1e11])
@pytest.mark.parametrize("alpha", [0.1, 0.001])
@pytest.mark.parametrize("seed", range(6))
def test_lasso_finds_durations_in_timestamps(size, alpha, seed):
    rng = np.random.default_rng(seed)
    start, durations = np.hsplit(rng.normal(size=(40, 4)), [1])
    y = durations @ [-2, 0.5, 1] + rng.normal(size=40)
    mild, raw = (np.hstack([unit * start, unit * start + durations]) for unit in (1e4, size))
    assert_allclose(Lasso(alpha).fit(raw, y).coef_, Lasso(alpha).fit(mild, y).coef_, atol=1e-3)
