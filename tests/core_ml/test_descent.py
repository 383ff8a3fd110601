import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning

from core_ml import DivergenceError, gradient_descent

pytestmark = pytest.mark.filterwarnings("error")


def squared_error(w, X, y):
    return np.mean((X @ w - y) ** 2) / 2


def squared_error_gradient(w, X, y):
    return X.T @ (X @ w - y) / len(y)


def fit_line(X, y, **options):
    return gradient_descent(
        squared_error, np.zeros(len(X[0])), squared_error_gradient, data=(X, y), **options
    )


@pytest.mark.parametrize("step", [0.1, None])
@pytest.mark.parametrize("gradient", [None, lambda p: [4 * p[0] ** 3 + 2 * (p[0] - 1), 4 * p[1] ** 3 + 1]])
def test_a_quartic(step, gradient):
    result = gradient_descent(
        lambda p: p[0] ** 4 + p[1] ** 4 + (p[0] - 1) ** 2 + p[1], [0, 0], gradient, step=step
    )
    assert result.converged
    assert_allclose(result.x, [0.589755, -0.629961], atol=1e-6)


@pytest.mark.parametrize("side", [-1, 1])
def test_the_start_picks_one_of_two_minima(side):
    result = gradient_descent(lambda p: p[0] ** 4 + p[1] ** 4 - 3 * p[0] * p[1], [side, side / 2])
    assert_allclose(result.x, side * np.sqrt(3) / 2, rtol=1e-7)


@settings(max_examples=40)
@given(height=st.integers(-12, 12), width=st.integers(-6, 6), level=st.sampled_from([0, 1e3]))
def test_the_default_step_suits_any_units(height, width, level):
    target, curvature = np.array([1, -2]) * 10.0**width, np.array([1, 7]) * 10.0**height
    result = gradient_descent(
        lambda x: level + curvature @ (x - target) ** 2, [0, 0], lambda x: 2 * curvature * (x - target)
    )
    assert_allclose(result.x, target, rtol=1e-6)


def test_the_default_step_copes_with_raw_columns():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X = np.column_stack([np.ones(len(X)), X[:, :3]])
    assert_allclose(fit_line(X, y).x, np.linalg.lstsq(X, y)[0], rtol=1e-6)


def test_too_large_a_step_is_reported_with_its_path():
    with pytest.raises(DivergenceError, match=r"step below 0\.01") as caught:
        fit_line([[100]], [200], step=0.01, batch_size=1, keep_path=True)
    assert_allclose(caught.value.path[:4, 0], [0, 200, -19600, 1940600])
    assert_allclose(fit_line([[100]], [200]).x, 2)


def test_the_edge_of_stability_is_two_over_the_curvature():
    assert fit_line([[100]], [200], step=1.99e-4).converged
    with pytest.raises(DivergenceError, match="rose"):
        fit_line([[100]], [200], step=2.001e-4)


def test_a_function_with_no_minimum():
    with pytest.raises(DivergenceError, match="no minimum"):
        gradient_descent(lambda x: x, 0.0, lambda x: 1.0)


def test_a_decaying_step_follows_its_schedule():
    result = gradient_descent(
        lambda x: x, 0, lambda x: 1, step=6, decay=1, max_iterations=3, tol=0, keep_path=True
    )
    assert result.path.tolist() == [0, -6, -9, -11]


def test_the_cap_warns():
    with pytest.warns(ConvergenceWarning, match="5 of at most 5"):
        assert not fit_line([[1]], [1], step=0.01, max_iterations=5).converged


@pytest.mark.parametrize("batch_size", [1, 7])
def test_batches_near_the_least_squares_fit_and_repeat_with_a_seed(batch_size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 2))
    y = X @ [1, -2] + rng.normal(size=50)
    options = {"step": 0.1, "decay": 0.5, "batch_size": batch_size, "max_iterations": 60, "tol": 0, "seed": 1}
    result = fit_line(X, y, keep_path=True, **options)
    assert_allclose(result.x, np.linalg.lstsq(X, y)[0], atol=0.03)
    assert len(result.path) == 1 + 60 * np.ceil(50 / batch_size)
    assert (result.x == fit_line(X, y, **options).x).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": -1}, "positive"),
        ({"batch_size": 1}, "need a step"),
        ({"step": 1, "batch_size": 0}, "at least 1"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit_line([[1]], [1], **options)


def test_a_gradient_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"shape \(1,\), but the point has shape \(2,\)"):
        gradient_descent(lambda x: x @ x, [1, 1], lambda x: [1])


def test_a_steep_coordinate_does_not_excuse_a_gentle_one():
    def function(point):
        return (1e9 * (point[0] - 1)) ** 2 + (point[1] - 3) ** 2

    def gradient(point):
        return [2e18 * (point[0] - 1), 2 * (point[1] - 3)]

    assert_allclose(gradient_descent(function, [0, 1], gradient).x, [1, 3])
    with pytest.warns(ConvergenceWarning, match="may not be a minimum"):
        assert not gradient_descent(function, [0, 1], gradient, step=4e-19).converged
