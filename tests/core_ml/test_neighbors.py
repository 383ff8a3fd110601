import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

from core_ml import KNeighborsClassifier, KNeighborsRegressor
from core_ml.neighbors.search import NeighborSearch

METRICS = {"euclidean": "euclidean", "manhattan": "cityblock"}
# Few columns are searched by the k-d tree, and many by the scan.
WIDTHS = [1, 3, 20]


def assert_finds_the_nearest(X, queries, k, metric="euclidean"):
    model = KNeighborsRegressor(k, metric=metric).fit(X, np.zeros(len(X)))
    distances, rows = model.kneighbors(queries)
    table = cdist(queries, X, METRICS[metric])
    np.testing.assert_allclose(distances, np.sort(table)[:, :k], rtol=1e-13)
    np.testing.assert_allclose(np.take_along_axis(table, rows, 1), distances, rtol=1e-13)
    assert all(len(set(row)) == k for row in rows)


def test_a_large_offset_does_not_hide_the_nearest_point():
    for padding in (0, 20):
        X = 1e9 + np.pad([[0.0], [1], [10], [11]], [(0, 0), (0, padding)])
        query = 1e9 + np.pad([[10.75]], [(0, 0), (0, padding)])
        distances, rows = KNeighborsClassifier(1).fit(X, [0, 1, 2, 3]).kneighbors(query)
        assert (rows.item(), distances.item()) == (3, 0.25)


def test_a_true_tie_gets_one_answer_in_every_row_order():
    for order in itertools.permutations([(-1, "A"), (1, "B"), (3, "B")]):
        x, labels = zip(*order, strict=True)
        model = KNeighborsClassifier(1).fit(np.c_[list(x)], labels)
        assert model.predict([[0]]) == "A"
        assert model.predict_proba([[0]]).tolist() == [[0.5, 0.5]]


def test_many_copies_of_a_point_all_vote():
    X, y = np.repeat([[1, 1], [5, 5]], [1000, 5], axis=0), np.repeat([0, 1, 0], [100, 900, 5])
    shares = KNeighborsClassifier().fit(X, y).predict_proba([[5, 5], [1, 1], [5, 5]])
    assert shares.tolist() == [[1, 0], [0.1, 0.9], [1, 0]]


@given(st.integers(0, 999), st.sampled_from([1, 2, 6]), st.integers(1, 9), st.sampled_from(list(METRICS)))
@settings(max_examples=60)
def test_tied_points_share_the_last_places(seed, width, k, metric):
    random = np.random.default_rng(seed)
    X, y, query = random.integers(0, 4, (90, width)), random.integers(0, 3, 90), random.integers(0, 4, width)
    lengths = (np.abs(X - query) ** (1 if metric == "manhattan" else 2)).sum(axis=1)
    last = np.sort(lengths)[k - 1]
    share = Fraction(int(k - (lengths < last).sum()), int((lengths == last).sum()))
    votes = [
        (int((lengths[y == c] < last).sum()) + share * int((lengths[y == c] == last).sum())) / k
        for c in range(3)
    ]

    classifier = KNeighborsClassifier(k, metric=metric).fit(X, y)
    assert classifier.predict_proba([query])[0].tolist() == [float(vote) for vote in votes]
    assert classifier.kneighbors([query])[1][0].tolist() == lengths.argsort(kind="stable")[:k].tolist()
    assert KNeighborsRegressor(k, metric=metric).fit(X, y).predict([query]) == pytest.approx(
        votes[1] + 2 * votes[2]
    )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize(
    "distort",
    [
        pytest.param(lambda X: X, id="plain"),
        pytest.param(lambda X: X + 1e12, id="offset"),
        pytest.param(lambda X: X * 1e-80, id="tiny"),
        pytest.param(lambda X: X * 1e80, id="huge"),
        pytest.param(lambda X: X + 1e9 * (X[:, :1] > 0), id="far apart"),
        pytest.param(lambda X: X * np.where(X[:, :1] > 2.3, 1e40, 1), id="outliers"),
        pytest.param(lambda X: X.round() * np.logspace(-9, 9, X.shape[1]), id="eighteen orders"),
        pytest.param(lambda X: 1 + np.spacing(1.0) * (3 * X).round(), id="one float apart"),
    ],
)
def test_the_search_is_exact(distort, width, metric):
    points = distort(np.random.default_rng(0).normal(size=(800, width)))
    assert_finds_the_nearest(points[:700], points[700:], 7, metric)


@pytest.mark.parametrize("n_rows, width, n_queries", [(5000, 500, 40), (3000, 2, 1500), (600, 12, 700)])
def test_work_cut_into_slabs_tiles_and_threads_is_all_done(n_rows, width, n_queries):
    points = np.random.default_rng(1).normal(size=(n_rows + n_queries, width))
    assert_finds_the_nearest(points[:n_rows], points[n_rows:], 3)


@pytest.mark.parametrize("dimensions, uses_a_tree", [(2, True), (12, False)])
def test_a_tree_is_used_where_many_columns_hold_few_dimensions(dimensions, uses_a_tree):
    random = np.random.default_rng(0)
    points = random.normal(size=(6100, dimensions)) @ random.normal(size=(dimensions, 12))
    assert (NeighborSearch(points).tree is not None) == uses_a_tree
    assert_finds_the_nearest(points[:6000], points[6000:], 3)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_diabetes])
def test_it_agrees_with_scikit_learn_on_real_data(load, p, weights):
    X, y = load(return_X_y=True)
    kinds = (KNeighborsRegressor, neighbors.KNeighborsRegressor, "predict")
    if load is not load_diabetes:
        kinds = (KNeighborsClassifier, neighbors.KNeighborsClassifier, "predict_proba")
    ours = kinds[0](weights=weights, p=p).fit(X[::2], y[::2])
    theirs = kinds[1](weights=weights, p=p, algorithm="kd_tree").fit(X[::2], y[::2])
    np.testing.assert_allclose(getattr(ours, kinds[2])(X), getattr(theirs, kinds[2])(X), atol=1e-9)


def test_a_point_is_not_its_own_neighbour_even_among_copies():
    X = [[0], [0], [0], [0], [5]]
    distances, rows = KNeighborsRegressor(2).fit(X, range(5)).kneighbors()
    assert rows.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    assert distances[:, 0].tolist() == [0, 0, 0, 0, 5]


@pytest.mark.parametrize(
    "options, queries, cause",
    [
        ({"n_neighbors": 4}, [[0.0]], "more than the n_samples = 3"),
        ({"n_neighbors": 0}, [[0.0]], "n_neighbors must be"),
        ({"metric": "cosine"}, [[0.0]], "metric must be"),
        ({"p": 3}, [[0.0]], "p must be"),
        ({"n_neighbors": 1}, [[np.nan]], "NaN"),
        ({"n_neighbors": 1}, [[1e200]], "change its units"),
    ],
)
def test_bad_input_names_its_cause(options, queries, cause):
    with pytest.raises(ValueError, match=cause):
        KNeighborsClassifier(**options).fit([[0], [1], [2]], [0, 1, 1]).predict(np.array(queries))
