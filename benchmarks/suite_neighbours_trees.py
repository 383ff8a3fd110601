"""Nearest neighbours and decision trees, beside scikit-learn's fastest setting and faiss.

Neighbours are timed against the quickest of scikit-learn's exact searches; the note compares the predictions.
Trees are grown in full, and the note compares their scores on as many new rows. Each time is the least of up
to 30, after a call that warms up; a peer's fit of over half a second is timed once.
"""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np
from sklearn import neighbors, tree
from sklearn.base import is_classifier
from sklearn.datasets import make_classification, make_friedman1

import core_ml
from benchmarks.harness import Row, best_time
from benchmarks.means import with_means

SHAPES = [(1_000, 5), (1_000, 50), (100_000, 5), (100_000, 50)]
quick_time = partial(best_time, repeats=30, budget=0.5)


def run() -> Iterator[Row]:
    return with_means(all_rows(), ["neighbours", "tree"])


def all_rows() -> Iterator[Row]:
    for n_rows, n_columns in SHAPES:
        yield from neighbour_rows(n_rows, n_columns, "euclidean", n_queries=min(n_rows, 5_000))
    for n_rows, n_columns in SHAPES[1:]:
        yield from neighbour_rows(n_rows, n_columns, "manhattan", n_queries=500)
    yield from neighbour_rows(100_000, 12, "euclidean", n_queries=1_000, n_dimensions=3)
    for shape in SHAPES:
        yield from tree_rows("DecisionTreeClassifier", "gini", *shape)
    for shape in [*SHAPES[:3], (30_000, 50)]:
        yield from tree_rows("DecisionTreeClassifier", "entropy", *shape)
        yield from tree_rows("DecisionTreeRegressor", "squared_error", *shape)
    yield from tree_rows("DecisionTreeClassifier", "gini", 20_000, 200, ones=0.05)


def labelled(n_rows: int, n_columns: int) -> tuple[Any, Any]:
    return make_classification(
        n_rows, n_columns, n_informative=min(n_columns, 20), n_redundant=0, n_classes=3, random_state=0
    )


def neighbour_rows(
    n_rows: int, n_columns: int, metric: str, n_queries: int, n_dimensions: int = 0
) -> Iterator[Row]:
    """Fitting is timed with predicting too, since a search can put its preparation in either."""
    X, y = labelled(n_rows + n_queries, n_columns)
    if n_dimensions:
        X = X[:, :n_dimensions] @ np.random.default_rng(0).normal(size=(n_dimensions, n_columns))
    X, y, queries = X[:n_rows], y[:n_rows], X[n_rows:]
    what = f"5 neighbours, {metric}, {n_queries:,} queries in {n_rows:,} x {n_columns}"
    what += f" of rank {n_dimensions}" if n_dimensions else ""

    def times(model: Any) -> tuple[float, float]:
        fit = quick_time(lambda: model.fit(X, y))
        predict = quick_time(lambda: model.predict(queries))
        return predict, fit + predict

    ours = core_ml.KNeighborsClassifier(metric=metric)
    our_times = times(ours)
    # A tree is hopeless in many columns, and would take minutes to show it.
    algorithms = ["brute", "kd_tree"] if n_columns < 20 else ["brute"]
    peers = {
        f"scikit-learn {algorithm}, n_jobs={n_jobs}": neighbors.KNeighborsClassifier(
            metric=metric, algorithm=algorithm, n_jobs=n_jobs
        )
        for algorithm in algorithms
        for n_jobs in ([1, -1] if algorithm == "kd_tree" else [-1])
    }
    peer_times = {name: times(model) for name, model in peers.items()}
    found = ours.kneighbors(queries, return_distance=False)
    for index, step in enumerate(["predict", "fit and predict"]):
        name = min(peers, key=lambda name: peer_times[name][index])
        note = f"{(peers[name].predict(queries) == ours.predict(queries)).mean():.1%} same predictions"
        yield Row(f"{what}: {step}", our_times[index], name, peer_times[name][index], 2, note)

    def flat_search() -> Any:
        index = faiss.IndexFlat(n_columns, faiss.METRIC_L2 if metric == "euclidean" else faiss.METRIC_L1)
        index.add(X.astype(np.float32))
        return index.search(queries.astype(np.float32), 5)[1]

    note = f"faiss is single precision and does not vote; {(flat_search() == found).mean():.2%} same"
    yield Row(
        f"{what}: fit and predict", our_times[1], "faiss flat index", quick_time(flat_search), None, note
    )


def tree_rows(name: str, criterion: str, n_rows: int, n_columns: int, ones: float = 0) -> Iterator[Row]:
    ours, peer = (getattr(module, name)(criterion=criterion, random_state=0) for module in (core_ml, tree))
    if is_classifier(ours):
        X, y = labelled(2 * n_rows, n_columns)
    else:
        X, y = make_friedman1(2 * n_rows, n_columns, noise=1.0, random_state=0)
    if ones:
        X = np.float64(np.quantile(X, 1 - ones, axis=0) < X)
    training, unseen = (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:])

    started = time.perf_counter()
    peer.fit(*training)
    peer_fit = time.perf_counter() - started
    if peer_fit < 0.5:  # one timing of a long fit is enough
        peer_fit = quick_time(lambda: peer.fit(*training))
    our_fit = quick_time(lambda: ours.fit(*training))

    what = f"tree by {criterion}, {n_rows:,} x {n_columns}" + (f" of {ones:.0%} ones" if ones else "")
    note = f"held-out score {ours.score(*unseen):.3f}, theirs {peer.score(*unseen):.3f}"
    yield Row(f"{what}: fit", our_fit, "scikit-learn", peer_fit, 2, note)
    our_predict, peer_predict = (quick_time(partial(model.predict, unseen[0])) for model in (ours, peer))
    yield Row(f"{what}: predict", our_predict, "scikit-learn", peer_predict, 2)
