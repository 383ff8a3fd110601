import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist
from sklearn import manifold
from sklearn.datasets import load_breast_cancer, make_swiss_roll

from core_ml import Isomap

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "X",
    [
        make_swiss_roll(500, random_state=0)[0],
        load_breast_cancer().data[:150],
        np.random.default_rng(0).normal(size=(700, 25)),
    ],
    ids=["roll", "cancer", "no manifold"],
)
def test_it_agrees_with_scikit_learn(X):
    ours, theirs = (kind(n_neighbors=9).fit(X[20:]) for kind in (Isomap, manifold.Isomap))
    np.testing.assert_allclose(ours.dist_matrix_, theirs.dist_matrix_, rtol=1e-9)
    np.testing.assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-6)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-4)


@pytest.mark.parametrize("n_landmarks", [None, 20])
def test_a_roll_comes_out_flat(n_landmarks):
    X, angle = make_swiss_roll(1200, random_state=0)
    arc_length = (angle * np.hypot(1, angle) + np.arcsinh(angle)) / 2
    flat = Isomap(n_neighbors=10, n_landmarks=n_landmarks).fit_transform(X)
    assert procrustes(flat, np.c_[arc_length, X[:, 1]])[2] < 0.005


@pytest.mark.parametrize("scale, offset", [(1, 0), (1, 1e9), (1e-60, 0), (1e90, 0)])
def test_a_line_with_repeated_points_keeps_its_distances_in_one_dimension(scale, offset):
    x = np.repeat(np.arange(120.0), 2)[:, None]
    flat = Isomap().fit_transform(x * scale + offset) / scale
    np.testing.assert_allclose(pdist(flat), pdist(x), atol=1e-9)
    assert not flat[:, 1].any()


def test_a_circle_keeps_both_of_its_equal_dimensions():
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    assert procrustes(Isomap(n_neighbors=2).fit_transform(circle), circle)[2] < 1e-12


def test_separate_pieces_are_joined_where_they_come_closest():
    x = np.add.outer([100.0, 0, 30, 55], [0, 1, 3]).reshape(-1, 1)
    with pytest.warns(UserWarning, match="4 separate pieces"):
        model = Isomap(n_neighbors=2).fit(x)
    np.testing.assert_allclose(model.dist_matrix_, abs(x - x.T))


def test_identical_rows_all_land_at_the_origin():
    assert not Isomap().fit_transform(np.ones((250, 2))).any()


def test_too_many_rows_are_refused_with_the_way_out():
    with pytest.raises(ValueError, match=r"80\.0 GB.*n_landmarks to at most 4,000"):
        Isomap().fit(np.zeros((100_000, 1)))
