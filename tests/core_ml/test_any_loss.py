import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from sklearn import linear_model, svm
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from core_ml import DivergenceError, LinearClassifier, LinearRegressor, losses

pytestmark = pytest.mark.filterwarnings("error")
CANCER = scale(load_breast_cancer().data)[:, :8], 2 * load_breast_cancer().target - 1
DIABETES = load_diabetes(return_X_y=True, scaled=False)


def test_loss_values():
    margins = np.array([-2, 0, 0.5, 3])
    assert losses.squared(1, margins).tolist() == [4.5, 0.5, 0.125, 2]
    assert losses.absolute(1, margins).tolist() == [3, 1, 0.5, 2]
    assert losses.hinge(-1, -margins).tolist() == [3, 1, 0.5, 0]
    assert losses.zero_one(1, margins).tolist() == [1, 1, 0, 0]
    assert_allclose(losses.logistic(1, [-1000, 0, 40]), [1000, np.log(2), np.exp(-40)])
    assert (losses.l1([3, -4]), losses.l2([3, -4])) == (7, 12.5)
    with pytest.raises(ValueError, match=r"labels -1 and \+1, not 0"):
        losses.hinge([0, 1], [1, 1])


@pytest.mark.parametrize("loss", [losses.squared, losses.absolute, losses.hinge, losses.logistic])
def test_loss_gradients_match_differences(loss):
    y, score = np.tile([-1, 1], 20), np.random.default_rng(0).normal(0, 2, 40)
    assert_allclose(
        loss.gradient(y, score), (loss(y, score + 1e-6) - loss(y, score - 1e-6)) / 2e-6, atol=1e-7
    )


@pytest.mark.parametrize("penalty", [losses.l1, losses.l2])
@pytest.mark.parametrize("weight", [-2.0, 0.3])
def test_penalty_gradients_and_proximal_steps(penalty, weight):
    assert penalty.gradient(weight) == pytest.approx((penalty(weight + 1e-6) - penalty(weight - 1e-6)) / 2e-6)
    best = min(np.arange(-300, 300) / 100, key=lambda v: 0.5 * penalty(v) + (v - weight) ** 2 / 2)
    assert penalty.proximal(weight, 0.5) == pytest.approx(best, abs=0.005)


def objective(model, X, y):
    penalty = model.alpha * getattr(losses, model.penalty)(model.coef_) if model.penalty else 0
    return getattr(losses, model.loss)(y, X @ model.coef_.ravel() + model.intercept_).mean() + penalty


def linear_program(X, y, loss, prices):
    """The least mean hinge or absolute loss plus ``prices · |w|``, with every variable split by sign."""
    A = np.column_stack([X, np.ones(len(y)), np.eye(len(y))])
    costs = [y > 0, y < 0] if loss == "hinge" else np.ones((2, len(y)))
    return linprog(
        np.hstack([prices, 0, costs[0] / len(y), prices, 0, costs[1] / len(y)]),
        A_eq=np.hstack([A, -A]),
        b_eq=y,
    ).fun


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    shape=st.sampled_from([(60, 3), (12, 20)]),
    loss=st.sampled_from(["hinge", "absolute"]),
    alpha=st.sampled_from([0, 0.001, 0.1]),
    orders=st.sampled_from([0, 9]),
    whole_numbers=st.booleans(),
)
def test_kinked_losses_match_a_linear_program(seed, shape, loss, alpha, orders, whole_numbers):
    warnings.filterwarnings("ignore", "the best coefficients are not unique")
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=shape).round(0 if whole_numbers else 9), np.resize([-1.0, 1.0], shape[0])
    X[:, 0] += y
    units = np.logspace(-orders, orders, shape[1])
    model = LinearClassifier(loss, "l1", alpha=alpha).fit((X + 100) * units, y)
    expected = linear_program(X, y, loss, np.minimum(alpha / units, 100))
    assert objective(model, (X + 100) * units, y) <= expected + 1e-8


def test_absolute_loss_is_median_regression():
    X, y = DIABETES
    ours = LinearRegressor("absolute", "l1", alpha=0.2).fit(X, y)
    theirs = linear_model.QuantileRegressor(alpha=0.1).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-5)
    assert (ours.coef_ == 0).any()


def test_absolute_loss_with_a_ridge_is_support_vector_regression():
    X, y = scale(DIABETES[0]), DIABETES[1]
    theirs = svm.SVR(kernel="linear", epsilon=0, C=1 / (0.01 * len(y)), tol=1e-8).fit(X, y)
    assert_allclose(LinearRegressor("absolute", "l2").fit(X, y).coef_, theirs.coef_[0], atol=1e-4)


@pytest.mark.parametrize("outlier", [1e3, 1e12])
def test_absolute_loss_ignores_an_outlier(outlier):
    x = np.arange(9.0)
    model = LinearRegressor("absolute").fit(x[:, None], np.where(x == 4, outlier, 2 * x + 1))
    assert_allclose([model.coef_[0], model.intercept_], [2, 1], rtol=1e-6)


def test_an_even_count_has_no_one_median():
    with pytest.warns(UserWarning, match="not unique"):
        model = LinearRegressor("absolute", fit_intercept=False).fit(np.ones((4, 1)), [1, 2, 4, 9])
    assert 2 <= model.coef_[0] <= 4


@pytest.mark.parametrize(
    ("loss", "penalty", "peer"),
    [
        ("hinge", "l2", svm.SVC(kernel="linear", C=100 / 569, tol=1e-8)),
        ("logistic", "l2", linear_model.LogisticRegression(C=100 / 569, solver="newton-cholesky", tol=1e-10)),
        ("squared", "l2", linear_model.Ridge(5.69)),
        ("squared", "l1", linear_model.Lasso(0.01, tol=1e-12, max_iter=100_000)),
        ("squared", None, linear_model.LinearRegression()),
    ],
)
def test_pairings_reduce_to_the_named_models(loss, penalty, peer):
    assert_allclose(
        LinearClassifier(loss, penalty).fit(*CANCER).coef_[0], peer.fit(*CANCER).coef_.ravel(), atol=1e-4
    )


def test_separable_heights():
    X, y = np.array([[64], [69], [72]]), np.array([-1, 1, 1])
    with pytest.warns(UserWarning, match="not unique"):
        assert objective(LinearClassifier("hinge", None).fit(X, y), X, y) == 0
    with pytest.warns(ConvergenceWarning, match="no minimum"):
        LinearClassifier("logistic", None).fit(X, y)


def test_a_circle_is_linear_in_the_squared_radius():
    points = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    inside = np.hypot(*(points - [0.5, 0]).T) < 1
    X = np.column_stack([points, (points**2).sum(axis=1)])
    assert LinearClassifier(alpha=1e-8).fit(X, inside).score(X, inside) == 1


def test_each_class_is_set_against_the_rest():
    X, y = load_iris(return_X_y=True)
    expected = [LinearClassifier().fit(X, y == k).decision_function(X) for k in range(3)]
    assert_allclose(LinearClassifier().fit(X, y).decision_function(X).T, expected, atol=1e-12)


def test_the_zero_one_loss_is_refused_with_the_reason():
    with pytest.raises(ValueError, match="no gradient"):
        LinearClassifier("zero_one").fit(*CANCER)


def test_stochastic_descent_in_raw_units_converges_or_says_it_diverged():
    model = LinearRegressor(fit_intercept=False)
    assert model.fit([[100]], [200]).coef_[0] == pytest.approx(2)
    assert model.set_params(step=5e-5, batch_size=1).fit([[100]], [200]).coef_[0] == pytest.approx(2)
    with pytest.raises(DivergenceError):
        model.set_params(step=0.01).fit([[100]], [200])
    with pytest.raises(DivergenceError):
        model.set_params(penalty="l1", max_iter=5).fit([[100]], [200])


def test_proximal_descent_finds_the_exact_zeros():
    X, y = CANCER[0][:, [0, 1, 4, 5]], CANCER[1]
    exact = LinearClassifier("logistic", "l1", alpha=0.15).fit(X, y)
    descended = LinearClassifier("logistic", "l1", alpha=0.15, step=2).fit(X, y)
    assert_allclose(descended.coef_, exact.coef_, rtol=1e-6)
    assert (descended.coef_ == 0).any()


def test_a_loss_of_ones_own():
    class LogCosh(losses.Loss):
        def __call__(self, y, prediction):
            return np.log(np.cosh(prediction - y))

        def gradient(self, y, prediction):
            return np.tanh(prediction - y)

    X, y = CANCER[0][:, :2], CANCER[1]
    expected = minimize(lambda p: LogCosh()(y, X @ p[:2] + p[2]).mean(), np.zeros(3)).x
    assert_allclose(LinearRegressor(LogCosh(), step=0.5).fit(X, y).coef_, expected[:2], atol=1e-4)
    with pytest.raises(ValueError, match="pass step="):
        LinearRegressor(LogCosh()).fit(X, y)


@pytest.mark.parametrize(
    "model, y",
    [
        (LinearClassifier(alpha=100), [0, 0, 1, 1]),
        (LinearRegressor("absolute", "l2", alpha=100), [0, 1, 5, 6]),
    ],
)
def test_an_open_intercept_is_reported(model, y):
    with pytest.warns(UserWarning, match="the intercept can move"):
        model.fit([[0], [1], [2], [3]], y)


@pytest.mark.parametrize("seed", range(8))
def test_a_wild_row_never_falls_short_of_the_margin(seed):
    """A weight too small for the other rows to notice would put it there."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 4))
    y = np.sign(X @ [1, -2, 0.5, 0] + rng.normal(size=60))
    X[7, 0] = 1e12
    assert y[7] * LinearClassifier().fit(X, y).decision_function(X)[7] > 1 - 1e-6


def test_l1_with_a_wild_row_in_several_columns():
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = X @ [1, -2, 1]
    X[7], y[7] = 999_999_999, 0
    assert_allclose(LinearRegressor("absolute", "l1").fit(X, y).coef_, [1, -2, 1], atol=1e-6)


def test_copies_of_a_column_are_reported_under_a_slight_l1_penalty():
    x, noise = np.random.default_rng(0).normal(size=(2, 61))
    with pytest.warns(UserWarning, match="not unique"):
        model = LinearRegressor("absolute", "l1", alpha=1e-7).fit(np.column_stack([x, x]), x + noise / 100)
    assert np.abs(model.coef_).sum() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("model", [LinearRegressor("absolute", "l1"), LinearClassifier("hinge", "l1")])
def test_l1_finds_a_duration_in_two_timestamps(model):
    rng = np.random.default_rng(0)
    start, duration = rng.normal(size=(2, 60))
    y = np.sign(duration + rng.normal(size=60) / 2)
    mild, raw = (np.column_stack([size * start, size * start + duration]) for size in (1e3, 1e9))
    expected = model.fit(mild, y).coef_
    assert_allclose(model.fit(raw, y).coef_, expected, rtol=1e-3)
