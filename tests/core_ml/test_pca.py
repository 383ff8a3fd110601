from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import decomposition
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from core_ml import PCA

pytestmark = pytest.mark.filterwarnings("error")


def precise_variances(X):
    """The covariance's eigenvalues by Jacobi rotations, in hundred-digit arithmetic."""
    with localcontext(prec=100):
        centred = np.vectorize(Decimal)(X)
        centred -= centred.sum(axis=0) / len(X)
        for _ in range(10):
            for i, j in zip(*np.triu_indices(X.shape[1], 1), strict=True):
                a, b = centred[:, i].copy(), centred[:, j].copy()
                if a @ b:
                    ratio = (b @ b - a @ a) / (2 * (a @ b))
                    tangent = (1 / (abs(ratio) + (1 + ratio**2).sqrt())).copy_sign(ratio)
                    cosine = 1 / (1 + tangent**2).sqrt()
                    centred[:, i], centred[:, j] = (a - b * tangent) * cosine, (a * tangent + b) * cosine
        return sorted((float(column @ column) / (len(X) - 1) for column in centred.T), reverse=True)


def test_a_large_offset_costs_nothing():
    X = 1e9 + np.array([(6, 8), (-6, -8), (4, -3), (-4, 3)])
    model = PCA().fit(X)
    np.testing.assert_allclose(model.explained_variance_, [200 / 3, 50 / 3], rtol=1e-14)
    np.testing.assert_allclose(model.components_, [(0.6, 0.8), (0.8, -0.6)], rtol=1e-14)
    np.testing.assert_allclose(model.transform(X), [(10, 0), (-10, 0), (0, 5), (0, -5)], atol=1e-14)


@pytest.mark.parametrize("n_rows", [4, 30])
@pytest.mark.parametrize(
    "scales", [[1, 1e-9, 1e9, 1e-4, 1e4], [1e-9, 1e-9, 1, 1e9, 1e9], [1, 1e3, 1e-3, 1, 10]]
)
def test_every_variance_is_right_however_much_the_columns_differ(scales, n_rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 5)) @ random.normal(size=(5, 5)) * scales
    k = min(n_rows - 1, 5)
    np.testing.assert_allclose(PCA(k).fit(X).explained_variance_, precise_variances(X)[:k], rtol=1e-8)
    white = PCA(k, whiten=True).fit_transform(X)
    np.testing.assert_allclose(white.var(axis=0, ddof=1), 1, rtol=1e-5)


def test_nearly_collinear_columns_keep_their_small_variance():
    x, wiggle = np.random.default_rng(0).normal(size=(2, 50))
    X = np.c_[x, x + 1e-10 * wiggle]
    np.testing.assert_allclose(PCA().fit(X).explained_variance_, precise_variances(X), rtol=1e-4)


def test_whitening_does_not_blow_up_rounding_error():
    x = np.random.default_rng(0).normal(size=50)
    white = PCA(whiten=True).fit_transform(np.c_[x, 3 * x, np.full(50, 0.1)])
    assert white.var(axis=0, ddof=1) == pytest.approx([1, 0, 0])


@given(st.integers(0, 999), st.integers(2, 12), st.integers(1, 12), st.integers(1, 12))
@settings(max_examples=80)
def test_reconstruction_loses_just_the_variance_left_out(seed, n_rows, n_columns, k):
    X = np.random.default_rng(seed).normal(5, size=(n_rows, n_columns))
    k = min(k, *X.shape)
    model = PCA(k).fit(X)
    singular = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert ((X - model.reconstruct(X)) ** 2).sum() == pytest.approx((singular[k:] ** 2).sum())
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(k), atol=1e-9)


@pytest.mark.parametrize(
    "X",
    [load_wine().data, load_breast_cancer().data, load_digits().data, load_digits().data[:30]],
    ids=["wine", "cancer", "digits", "few digits"],
)
@pytest.mark.parametrize("n_components", [2, 12, 0.9, 0.9999999])
@pytest.mark.parametrize("whiten", [False, True])
def test_it_agrees_with_scikit_learn_on_real_data(X, n_components, whiten):
    ours = PCA(n_components, whiten=whiten).fit(X)
    theirs = decomposition.PCA(n_components, whiten=whiten, svd_solver="full").fit(X)
    for name in ("mean_", "explained_variance_", "explained_variance_ratio_", "singular_values_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8)
    scores = theirs.transform(X)
    np.testing.assert_allclose(ours.transform(X), scores, atol=1e-5)
    np.testing.assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-5)


def test_a_table_large_enough_for_threads():
    X = np.random.default_rng(0).normal(size=(9_000, 90)) * np.linspace(1, 9, 90)
    ours, theirs = PCA(4).fit(X), decomposition.PCA(4).fit(X)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-8)


def test_equal_variances_are_reported_as_not_unique():
    with pytest.warns(UserWarning, match="0 and 1 .* not unique"):
        PCA(1).fit([(1, 0), (-1, 0), (0, 1), (0, -1)])


def test_blank_pixels_have_no_variance_and_raise_no_warning():
    assert (PCA().fit(load_digits().data).explained_variance_ == 0).sum() == 3


def test_constant_data_have_no_variance_and_no_nan():
    model = PCA(whiten=True).fit(np.full((4, 2), 0.1))
    assert model.explained_variance_ratio_.tolist() == [0, 0]
    assert model.reconstruct([[3, 4]]).tolist() == [[0.1, 0.1]]


@pytest.mark.parametrize("n_components", [0, 3, 1.0, "mle"])
def test_an_impossible_number_of_components_is_refused(n_components):
    with pytest.raises(ValueError, match="from 1 to 2"):
        PCA(n_components).fit(np.eye(3)[:, :2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_order_in_memory_does_not_matter(dtype):
    rows = (np.random.default_rng(0).normal(size=(30_001, 20)) * np.arange(1, 21) + 1e5).astype(dtype)
    by_row, by_column = (PCA(3).fit_transform(X) for X in (rows, np.asfortranarray(rows)))
    np.testing.assert_allclose(by_column, by_row, atol=1e-8)
