import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

import core_ml
from core_ml import LogisticRegression
from core_ml.linear.exponential import exp_negative, log_one_plus

pytestmark = pytest.mark.filterwarnings("error")


def noisy_classes(seed, n_rows, n_columns, n_classes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    scores = X @ rng.normal(size=(n_columns, n_classes)) / np.sqrt(n_columns)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def objective(model, X, y):
    penalty = model.l1_ratio * abs(model.coef_).sum() + (1 - model.l1_ratio) * (model.coef_**2).sum() / 2
    return log_loss(y, model.predict_proba(X), normalize=False) + penalty / model.C


def assert_optimal(model, X, y, tol=1e-4):
    """At the minimum, the pull of the data on each weight is what its penalty can hold."""
    errors = ((y[:, None] == model.classes_) - model.predict_proba(X))[:, -len(model.coef_) :]
    pull = errors.T @ (X - X.mean(0)) - (1 - model.l1_ratio) / model.C * model.coef_
    lasso = model.l1_ratio / model.C
    excess = np.where(model.coef_ == 0, abs(pull) - lasso, abs(pull - lasso * np.sign(model.coef_)))
    assert (excess <= tol * (len(y) * X.std(0) + np.sqrt(len(y) / model.C))).all()
    assert_allclose(errors.mean(0), 0, atol=tol)


def test_raw_units_with_a_large_offset():
    X, y = np.repeat([[1_000_000], [1_001_000]], 4, axis=0), [1, 0, 0, 0, 1, 1, 1, 0]
    model = LogisticRegression(C=np.inf).fit(X, y)
    assert_allclose(model.predict_proba(X[[0, 4]])[:, 1], [1 / 4, 3 / 4], rtol=1e-10)
    assert_allclose(
        [model.coef_[0, 0], model.intercept_[0]], [np.log(9) / 1000, -2001 * np.log(3)], rtol=1e-10
    )
    assert log_loss(y, model.predict_proba(X)) == pytest.approx(0.5623351446, abs=1e-10)


def test_values_one_float_apart():
    X, y = np.repeat([[1.0], [np.nextafter(1, 2)]], 4, axis=0), [1, 0, 0, 0, 1, 1, 1, 0]
    assert_allclose(LogisticRegression(C=np.inf).fit(X, y).predict_proba(X[[0, 4]])[:, 1], [1 / 4, 3 / 4])


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_agrees_with_scikit_learn_on_raw_data(load):
    X, y = (array[:600] for array in load(return_X_y=True))
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    for ours in LogisticRegression(), LogisticRegression(tol=1e-10):
        assert objective(ours.fit(X, y), X, y) <= objective(theirs, X, y) * (1 + ours.tol)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_allclose(ours.predict_log_proba(X), np.log(ours.predict_proba(X)), atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options", [{"l1_ratio": 1}, {"l1_ratio": 0.5, "fit_intercept": False}, {"class_weight": "balanced"}]
)
def test_penalties_and_weights_agree_with_scikit_learn(n_classes, options):
    X, y = noisy_classes(0, 200, 8, n_classes)
    weights = np.random.default_rng(1).integers(0, 3, len(y))
    ours = LogisticRegression(C=0.1, **options).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(C=0.1, solver="saga", tol=1e-10, max_iter=10_000, **options)
    assert_allclose(ours.coef_, theirs.fit(X, y, weights).coef_, atol=1e-6)
    assert ((ours.coef_ == 0) == (theirs.coef_ == 0)).all()


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    shape=st.sampled_from([(150, 4), (3000, 12), (30, 40)]),
    n_classes=st.integers(2, 3),
    shared=st.sampled_from([0, 100]),
    orders=st.sampled_from([0, 9]),
    C=st.sampled_from([0.01, 1, 1000]),
    l1_ratio=st.sampled_from([0, 0.5, 1]),
)
def test_reaches_its_optimum_at_any_scale(seed, shape, n_classes, shared, orders, C, l1_ratio):
    warnings.filterwarnings("ignore", "the best coefficients are not unique")
    X, y = noisy_classes(seed, *shape, n_classes)
    X = (X + shared * X[:, :1] + 1e4) * np.logspace(-orders, orders, shape[1])
    assert_optimal(LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y), X, y)


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"C": np.inf}])
@pytest.mark.parametrize("n_rows, n_classes", [(200, 2), (200, 3), (8000, 2)])
@pytest.mark.parametrize("wild", [(999_999_999, 0, 0), (1e12, 0, 0), (1e9, 1e9, -1e9)])
def test_a_wild_row_on_the_right_side_costs_nothing(wild, n_rows, n_classes, options):
    X, y = noisy_classes(0, n_rows, 3, n_classes)
    tame = LogisticRegression(**options).fit(X, y)
    model = LogisticRegression(**options).fit(np.vstack([X, wild]), np.append(y, tame.predict([wild])))
    assert_allclose(model.predict_proba(X), tame.predict_proba(X), atol=1e-3)


def test_a_wild_row_on_the_wrong_side_silences_its_column():
    X, y = noisy_classes(0, 200, 3, 2)
    wrong = 1 - LogisticRegression().fit(X, y).predict([[1e9, 0, 0]])
    model = LogisticRegression().fit(np.vstack([X, [1e9, 0, 0]]), np.append(y, wrong))
    without = LogisticRegression().fit(X[:, 1:], y)
    assert_allclose(model.predict_proba(X), without.predict_proba(X[:, 1:]), atol=1e-3)


def test_more_columns_than_rows_are_separable_for_any_number_of_classes():
    with pytest.warns(UserWarning) as caught:
        LogisticRegression(C=np.inf).fit(*noisy_classes(0, 100, 150, 3))
    assert any("separable" in str(warning.message) for warning in caught)


def test_more_parameters_than_a_hessian_could_hold():
    X, y = noisy_classes(0, 60, 1500, 3)
    assert_optimal(LogisticRegression().fit(X, y), X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_without_a_penalty_raw_powers_fit_as_well_as_centred_ones(n_classes):
    X, y = noisy_classes(0, 500, 1, n_classes)
    years, powers = np.round(2000 + 10 * X), [1, 2, 3, 4]
    raw, centred = years**powers, ((years - 2000) / 10) ** powers
    expected = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(centred, y)
    assert_allclose(
        LogisticRegression(C=np.inf).fit(raw, y).predict_proba(raw),
        expected.predict_proba(centred),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[64], [69], [72]], [-1, 1, 1]),
        ([[0], [0], [1], [1]], [0, 1, 1, 1]),
        load_iris(return_X_y=True),
        load_breast_cancer(return_X_y=True),
    ],
    ids=["wholly", "in part", "one class of three", "thirty columns"],
)
def test_separable_classes_have_no_minimum_and_the_fit_says_so(X, y):
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert model.score(X, y) >= 0.75
    LogisticRegression(C=1e6).fit(X, y)


@pytest.mark.parametrize("options", [{"C": np.inf}, {"l1_ratio": 1}])
def test_duplicate_columns_warn(options):
    X, y = noisy_classes(0, 200, 2, 2)
    with pytest.warns(UserWarning, match="not unique"):
        doubled = LogisticRegression(**options).fit(X[:, [0, 0, 1]], y)
    assert_allclose(doubled.coef_[0, :2].sum(), LogisticRegression(**options).fit(X, y).coef_[0, 0])


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"fit_intercept": False}])
def test_constant_columns_leave_the_class_shares(options):
    model = LogisticRegression(**options).fit(np.zeros((4, 2)), [0, 1, 1, 1])
    assert model.predict_proba([[0, 0]])[0, 1] == pytest.approx(0.75 if model.fit_intercept else 0.5)


def test_a_stronger_l1_penalty_leaves_more_exact_zeros():
    X, y = load_breast_cancer(return_X_y=True)
    zeros = [(LogisticRegression(C=C, l1_ratio=1).fit(X, y).coef_ == 0).sum() for C in (100, 1, 0.001, 1e-9)]
    assert zeros[0] < zeros[1] < zeros[2] < zeros[3] == 30


def test_the_cap_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        LogisticRegression(max_iter=2).fit(*load_wine(return_X_y=True))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_far_from_the_data(n_classes):
    X, y = noisy_classes(0, 200, 3, n_classes)
    model, far = LogisticRegression().fit(X, y), X * np.logspace(0, 6, 200)[:, None]
    scores = model.decision_function(far)
    expected = expit(np.outer(scores, [-1, 1])) if n_classes == 2 else softmax(scores, axis=1)
    assert_allclose(model.predict_proba(far), expected, rtol=1e-12, atol=1e-300)
    assert (model.predict(far) == expected.argmax(axis=1)).all()


@given(st.floats(-700, 0), st.floats(0, 1))
def test_series_match_the_library_functions(x, small):
    assert exp_negative(x) == pytest.approx(np.exp(x), rel=2e-13, abs=0)
    assert log_one_plus(small) == pytest.approx(np.log1p(small), rel=1e-15, abs=1e-300)


def test_odds():
    female_64, male_69, male_72 = core_ml.log_odds_to_probability(
        np.array([-1, 1, 1]) * (0.5 * np.array([64, 69, 72]) - 33)
    )
    assert female_64 * male_69 * male_72 == pytest.approx(0.569349, abs=1e-6)
    assert core_ml.log_odds_to_probability(0.5 * 67 - 33) == pytest.approx(0.622459, abs=1e-6)
    assert core_ml.probability_to_odds([0, 0.75, 1]).tolist() == [0, 3, np.inf]
    assert core_ml.odds_to_probability([0, 3, np.inf]).tolist() == [0, 0.75, 1]
    assert core_ml.probability_to_log_odds(0.75) == pytest.approx(np.log(3))
    with pytest.raises(ValueError, match=r"a probability must be from 0 to 1, not 1\.5"):
        core_ml.probability_to_odds([0.5, 1.5])


def test_l1_weights_that_can_shift_for_all_classes_are_reported():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))
    y = np.digitize(X[:, 0] + rng.normal(size=200) / 2, [-1, 0, 1])
    with pytest.warns(UserWarning, match="shift together"):
        model = LogisticRegression(l1_ratio=1).fit(X, y)
    best = objective(model, X, y)
    model.coef_ = model.coef_ + 0.1
    assert objective(model, X, y) == pytest.approx(best)


def test_balancing_leaves_out_a_class_with_no_weight():
    X, y = load_iris(return_X_y=True)
    model = LogisticRegression(class_weight="balanced").fit(X, y, sample_weight=y > 0)
    assert model.classes_.tolist() == [1, 2]
