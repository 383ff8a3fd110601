"""k-means, PCA, Gaussian mixtures and Isomap, beside scikit-learn's fastest setting and faiss.

Each fit is timed against the quickest of scikit-learn's solvers, from the same seed; the note compares what
the two reach. Each time is the least of up to 30, after a call that warms up.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np
import pandas as pd
from scipy.spatial import procrustes
from sklearn import cluster, decomposition, manifold, mixture
from sklearn.datasets import make_blobs, make_swiss_roll
from sklearn.exceptions import ConvergenceWarning

import core_ml
from benchmarks.harness import Row, best_time
from benchmarks.means import with_means

SHAPES = [(1_000, 3), (1_000, 50), (100_000, 3), (100_000, 50)]
quick_time = partial(best_time, repeats=30, budget=0.4)


def run() -> Iterator[Row]:
    warnings.simplefilter("ignore", ConvergenceWarning)  # on noise, both libraries reach their 300 steps
    return with_means(all_rows(), ["k-means"])


def all_rows() -> Iterator[Row]:
    for shape in SHAPES:
        yield from kmeans_rows("blobs", blobs(*shape, n_blobs=32))
        yield from kmeans_rows("noise", np.random.default_rng(0).normal(size=shape))
    for shape in [*SHAPES, (5_000, 784), (400, 4_096)]:
        yield from pca_rows(blobs(*shape, n_blobs=32))
    yield from pca_rows(pd.DataFrame(blobs(100_000, 50, n_blobs=32)), ", data frame")
    for shape in SHAPES:
        yield from mixture_rows(blobs(*shape, n_blobs=5), "full")
    yield from mixture_rows(blobs(100_000, 50, n_blobs=5), "diag")
    for shape in [(1_000, 3), (1_000, 50), (3_000, 3)]:
        yield from isomap_rows(swiss_roll(*shape))
    roll, landmarked = swiss_roll(100_000, 3), core_ml.Isomap(n_neighbors=10, n_landmarks=50)
    note = "scikit-learn would need 80 GB for its distances"
    yield Row("Isomap, 50 landmarks, 100,000 x 3: fit", quick_time(lambda: landmarked.fit(roll)), note=note)


def blobs(n_rows: int, n_columns: int, n_blobs: int) -> Any:
    return make_blobs(n_rows, n_columns, centers=n_blobs, cluster_std=3.0, random_state=0)[0]


def swiss_roll(n_rows: int, n_columns: int) -> Any:
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(n_columns, 3))).Q
    return make_swiss_roll(n_rows, random_state=0)[0] @ rotation.T


def race(
    what: str, X: Any, ours: Any, peers: dict[str, Any], use: str, quality: Any, target: float
) -> list[Row]:
    """Rows for ``fit`` and for the method ``use``, against the peer that fits soonest."""
    what = f"{what}, {len(X):,} x {X.shape[1]:,}"
    our_fit, our_use = quick_time(lambda: ours.fit(X)), quick_time(lambda: getattr(ours, use)(X))
    fits = {name: quick_time(partial(peer.fit, X)) for name, peer in peers.items()}
    name = min(fits, key=fits.__getitem__)
    peer_use = quick_time(lambda: getattr(peers[name], use)(X))
    return [
        Row(f"{what}: fit", our_fit, f"scikit-learn {name}", fits[name], target, quality(peers[name])),
        Row(f"{what}: {use}", our_use, "scikit-learn", peer_use, target),
    ]


def kmeans_rows(kind: str, X: Any, k: int = 32) -> Iterator[Row]:
    """The same seed gives both libraries the same k-means++ start."""
    ours = core_ml.KMeans(k, random_state=0)
    peers = {name: cluster.KMeans(k, algorithm=name, random_state=0) for name in ("lloyd", "elkan")}

    def quality(peer: Any) -> str:
        steps = f"{ours.n_iter_} steps, theirs {peer.n_iter_}"
        return f"inertia {ours.inertia_ / peer.inertia_:.5f} of theirs; {steps}"

    rows = race(f"k-means, k = {k}, {kind}", X, ours, peers, "predict", quality, 2)
    yield from rows

    # faiss has no test of convergence, so it gets as many steps as we took, and all the rows.
    peer = faiss.Kmeans(
        X.shape[1], k, niter=ours.n_iter_, min_points_per_centroid=1, max_points_per_centroid=len(X)
    )
    seconds = quick_time(lambda: peer.train(X.astype(np.float32)))
    inertia = peer.assign(X.astype(np.float32))[0].sum(dtype=float)
    note = f"inertia {ours.inertia_ / inertia:.5f} of theirs; faiss is single precision, from a random start"
    yield Row(rows[0].what, rows[0].ours, "faiss", seconds, None, note)


def pca_rows(X: Any, form: str = "") -> list[Row]:
    k = min(10, X.shape[1] - 1)
    solvers = ["covariance_eigh"] if len(X) > X.shape[1] else []
    solvers += ["arpack", "randomized"] if X.size < 5_000_000 else []
    ours = core_ml.PCA(k)
    peers = {name: decomposition.PCA(k, svd_solver=name, random_state=0) for name in solvers}

    def quality(peer: Any) -> str:
        return (
            f"variance kept {ours.explained_variance_.sum() / peer.explained_variance_.sum():.5f} of theirs"
        )

    return race(f"PCA, {k} components{form}", X, ours, peers, "transform", quality, 0.8)


def mixture_rows(X: Any, shape: str, k: int = 5) -> list[Row]:
    ours = core_ml.GaussianMixture(k, covariance_type=shape, random_state=0)
    peers = {"k-means start": mixture.GaussianMixture(k, covariance_type=shape, random_state=0)}

    def quality(peer: Any) -> str:
        return f"log-likelihood {ours.score(X):.4f}, theirs {peer.score(X):.4f}"

    return race(f"mixture of {k}, {shape}", X, ours, peers, "predict", quality, 0.8)


def isomap_rows(X: Any) -> list[Row]:
    ours = core_ml.Isomap(n_neighbors=10)
    peers = {"Dijkstra": manifold.Isomap(n_neighbors=10, path_method="D", eigen_solver="arpack")}

    def quality(peer: Any) -> str:
        return f"the embeddings differ by {procrustes(ours.embedding_, peer.embedding_)[2] ** 0.5:.0e}"

    return race("Isomap", X, ours, peers, "transform", quality, 0.8)
