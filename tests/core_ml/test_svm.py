import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import scale

from core_ml import SVC

pytestmark = pytest.mark.filterwarnings("error")
POINTS, SIDES = np.array([[0, 0], [-1, -1], [2, 2], [3, 3]]), np.array([-1, -1, 1, 1])


def duality_gap(model, X, y):
    """How far the primal objective is above the dual one, as a share: 0 proves both optimal."""
    options = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
    u = model.dual_coef_[0]
    assert abs(u.sum()) < 1e-5 * abs(u).sum()
    assert ((u * y[model.support_] > 0) & (abs(u) <= model.C * (1 + 1e-12))).all()
    K = pairwise_kernels(X, model.support_vectors_, metric=model.kernel, filter_params=True, **options)
    norm = u @ K[model.support_] @ u
    primal = norm / 2 + model.C * np.maximum(0, 1 - y * model.decision_function(X)).sum()
    return abs(primal - (abs(u).sum() - norm / 2)) / primal


@pytest.mark.parametrize("C", [0.25, 1, 1e6])
def test_four_points(C):
    model = SVC(kernel="linear", C=C).fit(POINTS, SIDES)
    assert_allclose(model.coef_, [[0.5, 0.5]])
    assert_allclose(model.intercept_, [-1])
    assert model.support_.tolist() == [0, 2]
    assert_allclose(model.dual_coef_, [[-0.25, 0.25]])
    hinge = np.maximum(0, 1 - SIDES * model.decision_function(POINTS))
    assert (model.coef_**2).sum() / 2 + C * hinge.sum() == pytest.approx(0.25, abs=1e-6)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_digits])
@pytest.mark.parametrize("options", [{"kernel": "linear"}, {"kernel": "poly", "coef0": 1}, {"kernel": "rbf"}])
def test_agrees_with_scikit_learn(load, options):
    X, y = (array[:600] for array in load(return_X_y=True))
    X = scale(X) + 0.5
    ours, theirs = SVC(tol=1e-7, **options).fit(X, y), svm.SVC(tol=1e-7, break_ties=True, **options).fit(X, y)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)
    assert ours.support_.tolist() == theirs.support_.tolist()
    assert ours.n_support_.tolist() == theirs.n_support_.tolist()
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-3)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)
    assert (ours.predict(X) == theirs.predict(X)).all()


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.sampled_from([20, 300, 1200]),
    kernel=st.sampled_from(["linear", "poly", "rbf"]),
    coef0=st.sampled_from([0, 2]),
    C=st.sampled_from([0.01, 1, 100]),
    decimals=st.sampled_from([0, 6]),
)
def test_the_duality_gap_closes_even_with_duplicates(seed, n_rows, kernel, coef0, C, decimals):
    X, y = make_moons(n_rows, noise=0.3, random_state=seed)
    X, y = X.round(decimals), 2 * y - 1
    assert duality_gap(SVC(kernel=kernel, C=C, gamma=0.7, coef0=coef0, tol=1e-6).fit(X, y), X, y) < 1e-4


def test_more_rows_on_the_margin_than_a_working_set_holds():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3200, 8)), rng.choice([-1, 1], 3200)
    model = SVC(C=10, gamma=2.0).fit(X, y)
    assert len(model.support_) > 3000
    assert duality_gap(model, X, y) < 0.01


def test_raw_columns_need_no_scaling():
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear", gamma=1.0).fit(X, 2 * y - 1)
    assert duality_gap(model, X, 2 * y - 1) < 1e-4


@pytest.mark.parametrize("unit", [1e3, 1e9])
def test_the_widest_margin_in_huge_units(unit):
    model = SVC(kernel="linear").fit(np.column_stack([POINTS * unit, [1e-9, 0, 0, 2e-9]]), SIDES)
    assert_allclose(model.coef_[0, :2] * unit, [0.5, 0.5], rtol=1e-6)


@pytest.mark.parametrize("n_rows", [100, 1000])
def test_a_huge_useless_column_does_not_hide_a_small_telling_one(n_rows):
    rng = np.random.default_rng(0)
    y = np.resize([-1, 1], n_rows)
    X = np.column_stack([rng.normal(size=n_rows) * 1e9, y + rng.uniform(-0.5, 0.5, n_rows)])
    model = SVC(kernel="linear").fit(X, y)
    assert model.score(X, y) == 1
    X[:, 0] /= 1e6
    assert model.coef_[0, 1] == pytest.approx(SVC(kernel="linear").fit(X, y).coef_[0, 1], rel=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_large_offset_changes_nothing(kernel):
    X, y = make_moons(200, noise=0.2, random_state=0)
    X = (X + 1e9) - 1e9
    near, far = (SVC(kernel=kernel, gamma=1.0, tol=1e-8).fit(X + offset, y) for offset in (0, 1e9))
    assert_allclose(far.decision_function(X + 1e9), near.decision_function(X), atol=1e-5)


def test_clusters_far_apart_keep_their_fine_structure():
    X, y = make_moons(200, noise=0.2, random_state=0)
    X = (X + 1e9) - 1e9
    near, far = (X + gap * (np.arange(200) % 2)[:, None] for gap in (64, 1e9))
    scores = [SVC(gamma=1.0, tol=1e-8).fit(table, y).decision_function(table) for table in (near, far)]
    assert_allclose(*scores, atol=1e-5)


@pytest.mark.parametrize("n_rows", [200, 3000])
@pytest.mark.parametrize("wild", [(999_999_999, 0, 0), (1e12, 1e12, -1e12)])
def test_a_wild_row_on_the_right_side_costs_nothing(wild, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    X, y = X[:, :3], X.sum(axis=1) > 0
    model = SVC(kernel="linear").fit(np.vstack([X, wild]), np.append(y, True))
    assert_allclose(model.coef_, SVC(kernel="linear", tol=1e-6).fit(X, y).coef_, atol=1e-4)


def test_a_polynomial_suits_any_units_but_warns_where_an_offset_takes_its_digits():
    X = np.random.default_rng(0).normal(size=(200, 4))
    X, y = X[:, :3], X.sum(axis=1) > 0
    expected = SVC(kernel="poly", tol=1e-6).fit(X, y).decision_function(X)
    for unit in 1e-120, 1e120:
        found = SVC(kernel="poly", tol=1e-6).fit(X * unit, y).decision_function(X * unit)
        assert_allclose(found, expected, atol=1e-3)
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        SVC(kernel="poly").fit(X + 1e12, y)


def test_weights_act_as_copies():
    X, y = make_moons(100, noise=0.3, random_state=0)
    copies = np.random.default_rng(0).integers(0, 4, 100)
    weighted = SVC(tol=1e-9, class_weight={0: 2}).fit(X, y, copies)
    repeated = SVC(tol=1e-9).fit(X.repeat(copies * (2 - y), axis=0), y.repeat(copies * (2 - y)))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-6)


def test_predictions_follow_the_decision_function_even_where_votes_tie():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.choice(["a", "b", "c"], 60)
    model, grid = SVC(C=10).fit(X, y), rng.normal(size=(2000, 2))
    scores = model.decision_function(grid)
    assert (scores.round() == 1).all(axis=1).any()
    assert (model.predict(grid) == model.classes_[scores.argmax(axis=1)]).all()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_cap_warns(kernel):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        SVC(kernel=kernel, max_iter=3).fit(*make_moons(200, noise=0.3, random_state=0))


@pytest.mark.parametrize("options", [{"C": 0}, {"kernel": "sigmoid"}, {"gamma": "big"}, {"degree": 0}])
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SVC(**options).fit(POINTS, SIDES)
