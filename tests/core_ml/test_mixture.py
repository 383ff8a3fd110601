import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from core_ml import GaussianMixture

pytestmark = pytest.mark.filterwarnings("error")
both_shapes = pytest.mark.parametrize("shape", ["full", "diag"])


@both_shapes
def test_one_component_is_the_maximum_likelihood_gaussian(shape):
    X = np.random.default_rng(0).normal(size=(40_000, 3)) @ [[1, 2, 0], [0, 1, 0], [3, 0, 1]]
    model = GaussianMixture(covariance_type=shape, reg_covar=0).fit(X)
    covariance = np.cov(X.T, bias=True)
    np.testing.assert_allclose(model.means_[0], X.mean(axis=0))
    np.testing.assert_allclose(
        model.covariances_[0], covariance if shape == "full" else covariance.diagonal()
    )


@both_shapes
def test_densities_and_responsibilities_follow_bayes_rule(shape):
    X = make_blobs(30_000, 6, cluster_std=5, random_state=0)[0]
    model = GaussianMixture(3, covariance_type=shape, random_state=0).fit(X)
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    joint = np.transpose(
        [np.log(w) + multivariate_normal(mean, spread).logpdf(X) for w, mean, spread in parts]
    )
    np.testing.assert_allclose(model.score_samples(X), logsumexp(joint, axis=1))
    np.testing.assert_allclose(model.predict_proba(X), softmax(joint, axis=1), atol=1e-12)
    assert model.predict(X).tolist() == joint.argmax(axis=1).tolist()
    assert (np.diff(model.lower_bounds_) > 0).all()


@both_shapes
def test_it_agrees_with_scikit_learn_on_iris(shape):
    X, options = (
        load_iris().data,
        {"covariance_type": shape, "reg_covar": 1e-6, "tol": 1e-10, "max_iter": 999},
    )
    ours, theirs = (
        kind(3, random_state=0, **options).fit(X) for kind in (GaussianMixture, mixture.GaussianMixture)
    )
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    assert (ours.aic(X), ours.bic(X)) == pytest.approx((theirs.aic(X), theirs.bic(X)))


def test_on_raw_wine_it_is_at_least_as_likely_as_scikit_learns():
    X = load_wine().data
    ours, theirs = (kind(3, random_state=0).fit(X) for kind in (GaussianMixture, mixture.GaussianMixture))
    assert ours.score(X) >= theirs.score(X)


@both_shapes
def test_clusters_in_a_tiny_column_are_found_beside_a_huge_one(shape):
    random = np.random.default_rng(0)
    labels = np.arange(400) % 2
    X = np.c_[1e9 * random.normal(size=400), 1e-9 * (10 * labels + random.normal(size=400))]
    model = GaussianMixture(2, covariance_type=shape, random_state=0)
    assert adjusted_rand_score(labels, model.fit_predict(X)) == 1


@both_shapes
def test_an_offset_changes_only_the_means(shape):
    X = (make_blobs(300, 2, random_state=1)[0] * 64).round() / 64
    plain, moved = (GaussianMixture(3, covariance_type=shape, random_state=0).fit(X + b) for b in (0, 1e9))
    np.testing.assert_allclose(moved.covariances_, plain.covariances_, atol=1e-6)
    assert moved.score(X + 1e9) == pytest.approx(plain.score(X))


def test_a_repeated_column_in_large_units_gets_the_variance_floor():
    x = 1e7 * np.random.default_rng(0).normal(size=200)
    log_determinant = np.log(2 * x.var()) + np.log(1e-6)
    expected = -np.log(2 * np.pi) - log_determinant / 2 - 1 / 2
    assert GaussianMixture().fit(np.c_[x, x]).score(np.c_[x, x]) == pytest.approx(expected)


@both_shapes
def test_too_few_distinct_rows_give_a_warning_or_without_a_floor_an_error(shape):
    X = np.c_[[0, 0, 0, 5, 5]]
    with pytest.warns(ConvergenceWarning, match="1 of the 3 components"):
        model = GaussianMixture(3, covariance_type=shape, random_state=0).fit(X)
    assert sorted(model.weights_) == pytest.approx([0, 0.4, 0.6])
    assert np.isfinite(model.score(X))
    with pytest.raises(ValueError, match="collapsed"):
        GaussianMixture(2, covariance_type=shape, reg_covar=0).fit(X)


@both_shapes
def test_samples_have_the_fitted_moments(shape):
    model = GaussianMixture(2, covariance_type=shape, random_state=0).fit(load_iris().data)
    rows, labels = model.sample(60_000)
    np.testing.assert_allclose(np.bincount(labels) / 60_000, model.weights_, atol=0.01)
    for component, covariance in enumerate(model.covariances_):
        drawn = rows[labels == component]
        np.testing.assert_allclose(drawn.mean(axis=0), model.means_[component], atol=0.02)
        np.testing.assert_allclose(
            np.cov(drawn.T), covariance if shape == "full" else np.diag(covariance), atol=0.02
        )


def test_anomaly_scores_rise_with_the_distance_and_stay_finite():
    model = GaussianMixture(2, random_state=0).fit(load_iris().data)
    scores = model.anomaly_score(model.means_[0] + np.c_[[0, 10, 1e6, 1e50]])
    assert (np.diff(scores) > 0).all()
    assert np.isfinite(scores).all()


def test_it_warns_at_its_cap():
    with pytest.warns(ConvergenceWarning, match="max_iter = 2"):
        assert not GaussianMixture(3, max_iter=2, tol=0, random_state=0).fit(load_iris().data).converged_
