import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning

from core_ml import KMeans

pytestmark = pytest.mark.filterwarnings("error")

DISTORTIONS = {
    "plain": lambda X: X,
    "offset": lambda X: X + 1e9,
    "tiny": lambda X: X * 1e-80,
    "huge": lambda X: X * 1e80,
    "far apart": lambda X: X + 1e9 * (X[:, :1] > 0),
    "outliers": lambda X: X * np.where(X[:, :1] > 2.3, 1e40, 1),
    "eighteen orders": lambda X: X * np.logspace(-9, 9, X.shape[1]),
    "ties": lambda X: (3 * X).round(),
}


def test_one_step_by_hand():
    X = [(-1, -1), (-1, 2), (2, -3), (3, 1), (4, -1)]
    model = KMeans(2, init=[(3, 1), (4, -1)], max_iter=1).fit(X)
    np.testing.assert_allclose(model.cluster_centers_, [(1 / 3, 2 / 3), (3, -2)])


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_large_offset_costs_nothing(init):
    model = KMeans(2, init=init, random_state=0).fit(1e9 + np.c_[[0, 1, 10, 11]])
    assert sorted(model.cluster_centers_[:, 0] - 1e9) == [0.5, 10.5]
    assert model.inertia_ == 1


@pytest.mark.parametrize("init", ["k-means++", "random", [[9], [1], [-4]]])
@pytest.mark.parametrize("low, high", [(0, 5), (0.1, 0.7), (1, np.nextafter(1, 2))])
@pytest.mark.parametrize("seed", range(3))
def test_fewer_distinct_rows_than_clusters_gives_a_warning_and_no_nan(low, high, init, seed):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        model = KMeans(3, init=init, random_state=seed).fit(np.c_[[low, low, low, high, high]])
    assert set(model.cluster_centers_[:, 0]) == {low, high}
    assert model.inertia_ == 0


def test_a_tie_goes_to_the_lower_index():
    model = KMeans(3, init=[[2], [0], [4]]).fit([[0], [2], [4]])
    assert model.predict([[1], [3]]).tolist() == [0, 0]


def test_a_centre_that_wins_no_rows_is_put_to_use():
    model = KMeans(3, init=[[0], [10], [200]]).fit([[0], [1], [10], [11], [20], [21]])
    assert sorted(model.cluster_centers_[:, 0]) == [0.5, 10.5, 20.5]


def test_a_distant_row_does_not_stop_the_others_from_settling():
    X = np.random.default_rng(0).normal(size=(500, 2))
    alone = KMeans(5, init=X[:5]).fit(X)
    beside = KMeans(6, init=[*X[:5], [1e12, 0]]).fit([*X, [1e12, 0]])
    assert beside.inertia_ == pytest.approx(alone.inertia_, rel=1e-3)


@given(
    st.integers(0, 999), st.sampled_from(list(DISTORTIONS)), st.sampled_from([1, 3, 18]), st.integers(1, 9)
)
@settings(max_examples=120)
def test_it_ends_with_rows_at_their_nearest_centre_and_centres_at_their_mean(seed, distortion, width, k):
    random = np.random.default_rng(seed)
    X, weights = DISTORTIONS[distortion](random.normal(size=(300, width))), random.uniform(0.1, 2, 300)
    model = KMeans(k, tol=0, random_state=seed).fit(X, sample_weight=weights)

    distances = cdist(X, model.cluster_centers_)
    np.testing.assert_allclose(distances[np.arange(300), model.labels_], distances.min(axis=1), rtol=1e-13)
    np.testing.assert_allclose(model.transform(X), distances, rtol=1e-13)
    assert model.predict(X).tolist() == model.labels_.tolist()
    assert model.inertia_ == pytest.approx(weights @ distances.min(axis=1) ** 2, rel=1e-12, abs=0)
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_, rel=1e-12, abs=0)
    for label, centre in enumerate(model.cluster_centers_):
        rows = model.labels_ == label
        error = np.average(X[rows] - centre, axis=0, weights=weights[rows])
        assert (abs(error) <= 1e-10 * np.ptp(X, axis=0) + abs(np.spacing(centre))).all()


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_digits])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_the_same_seed_finds_what_scikit_learn_finds(load, init):
    X = load().data
    X += np.random.default_rng(0).uniform(0, 1e-3, X.shape)  # scikit-learn leaves exact ties to rounding
    ours, theirs = (
        kind(7, init=init, n_init=2, tol=0, random_state=1).fit(X) for kind in (KMeans, cluster.KMeans)
    )
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.labels_.tolist() == theirs.labels_.tolist()


def test_threads_and_hundreds_of_centres_follow_plain_lloyd():
    X = np.random.default_rng(0).normal(size=(20_000, 8))
    with pytest.warns(ConvergenceWarning, match="max_iter = 4"):
        ours = KMeans(300, init=X[:300], max_iter=4).fit(X)
    theirs = cluster.KMeans(300, init=X[:300], max_iter=4).fit(X)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)


def test_restarts_keep_the_best():
    X = load_wine().data
    inertias = [KMeans(9, init="random", n_init=runs, random_state=0).fit(X).inertia_ for runs in (1, 4, 30)]
    assert inertias[0] >= inertias[1] >= inertias[2] < inertias[0]


def test_a_row_without_weight_is_labelled_but_moves_nothing():
    model = KMeans(2, random_state=0).fit([[0], [2], [10], [1000]], sample_weight=[1, 3, 1, 0])
    assert model.cluster_centers_[model.labels_, 0].tolist() == [1.5, 1.5, 10, 10]


@pytest.mark.parametrize("bad, cause", [(np.nan, "NaN"), (np.inf, "infinity"), (1e200, "change its units")])
def test_a_number_that_cannot_be_measured_is_refused(bad, cause):
    X = np.array([[0.0], [1.0], [bad]])
    with pytest.raises(ValueError, match=cause):
        KMeans(2).fit(X)
    with pytest.raises(ValueError, match=cause):
        KMeans(2).fit(X[:2]).predict(X)


@pytest.mark.parametrize("options", [{"n_clusters": 4}, {"init": [[0, 0]]}, {"init": "best"}, {"n_init": 0}])
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KMeans(**{"n_clusters": 1, **options}).fit([[0], [1], [2]])
