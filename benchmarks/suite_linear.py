"""Least squares, ridge, lasso, logistic regression and SVM, beside scikit-learn.

Each fit is timed against the quickest of scikit-learn's solvers at its default tolerance, leaving out any
that ends more than 0.1% above our objective. The note compares the two objectives. Each time is the
least of up to nine, after a call that warms up. A kernel SVM on 100,000 rows would take scikit-learn minutes,
so those stop at 10,000.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import linear_model, svm
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels

import core_ml
from benchmarks.harness import Row, best_time
from benchmarks.means import with_means

SHAPES = [(1_000, 5), (1_000, 200), (100_000, 5), (100_000, 50), (100_000, 200)]
SVM_SHAPES = [(1_000, 5), (1_000, 200), (10_000, 5), (10_000, 50)]
# BLAS threads spin for a while after their work, which would slow whatever is timed next.
PAUSE = 0.1


@dataclass(frozen=True)
class Contest:
    """``classes`` is 0 for regression. ``target`` is the least ratio we aim for."""

    name: str
    ours: Any
    peers: dict[str, Any]
    objective: Callable[[Any, np.ndarray, np.ndarray], float]
    shapes: list[tuple[int, int]]
    classes: int = 0
    target: float = 0.8
    convert: Callable[[np.ndarray], Any] = np.asarray


def make_data(n_rows: int, n_columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Columns of unit variance that share three hidden causes; a noisy target that uses a few of them."""
    rng = np.random.default_rng(n_rows + n_columns)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 3)) @ rng.normal(
        0, 0.5, (3, n_columns)
    )
    X /= X.std(axis=0)
    used = max(4, n_columns // 5)
    scores = X[:, :used] @ rng.normal(0, 3 / np.sqrt(used), (used, max(classes, 1)))
    noisy = scores + rng.gumbel(size=scores.shape)
    return X, noisy.argmax(axis=1) if classes else noisy[:, 0]


def as_frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def as_single(X: np.ndarray) -> np.ndarray:
    return X.astype(np.float32)


def squared_error(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return np.square(y - model.predict(X)).sum() + getattr(model, "alpha", 0) * np.square(model.coef_).sum()


def lasso_objective(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return np.square(y - model.predict(X)).mean() / 2 + model.alpha * np.abs(model.coef_).sum()


def logistic_objective(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    penalty = np.abs(model.coef_).sum() if model.l1_ratio else np.square(model.coef_).sum() / 2
    return model.C * log_loss(y, model.predict_proba(X), normalize=False) + penalty


def svm_objective(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    if hasattr(model, "coef_"):
        norm = np.square(model.coef_).sum()
    else:
        K = pairwise_kernels(
            model.support_vectors_,
            metric=model.kernel,
            gamma=1 / (X.shape[1] * X.var()),
            **({"coef0": model.coef0} if model.kernel == "poly" else {}),
        )
        norm = model.dual_coef_[0] @ K @ model.dual_coef_[0]
    return norm / 2 + model.C * np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X)).sum()


def error_rate(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return 1 - model.score(X, y)


def contests() -> Iterator[Contest]:
    exact = {"LinearRegression": linear_model.LinearRegression(), "Ridge(0)": linear_model.Ridge(0)}
    yield Contest("least squares", core_ml.LinearRegression(), exact, squared_error, SHAPES)
    ridges = {solver: linear_model.Ridge(solver=solver) for solver in ("cholesky", "lsqr")}
    yield Contest("ridge", core_ml.Ridge(), ridges, squared_error, SHAPES)
    yield Contest("ridge, data frame", core_ml.Ridge(), ridges, squared_error, SHAPES[::3], convert=as_frame)
    yield Contest("ridge, float32", core_ml.Ridge(), ridges, squared_error, SHAPES[::3], convert=as_single)
    lassos = {"descent": linear_model.Lasso(0.05), "precompute": linear_model.Lasso(0.05, precompute=True)}
    yield Contest("lasso", core_ml.Lasso(0.05), lassos, lasso_objective, SHAPES)

    logistics: list[tuple[str, dict[str, Any], tuple[str, ...], list[tuple[int, int]], int]] = [
        ("logistic", {}, ("lbfgs", "newton-cholesky"), SHAPES, 2),
        ("logistic, 5 classes", {}, ("lbfgs", "newton-cg"), SHAPES[:4], 5),
        ("logistic, L1", {"C": 0.1, "l1_ratio": 1}, ("liblinear",), SHAPES[:4], 2),
    ]
    for name, options, solvers, shapes, classes in logistics:
        peers = {solver: linear_model.LogisticRegression(solver=solver, **options) for solver in solvers}
        yield Contest(
            name, core_ml.LogisticRegression(**options), peers, logistic_objective, shapes, classes, 2
        )

    for kernel, shapes in [("rbf", SVM_SHAPES), ("poly", SVM_SHAPES[:3]), ("linear", SVM_SHAPES[:3])]:
        peers = {"libsvm": svm.SVC(kernel=kernel, coef0=1, cache_size=1000)}
        if kernel == "linear":
            peers["liblinear"] = svm.LinearSVC(loss="hinge")
        yield Contest(
            f"SVM, {kernel}", core_ml.SVC(kernel=kernel, coef0=1), peers, svm_objective, shapes, 2, 2
        )
    peers = {"liblinear": svm.LinearSVC(loss="hinge")}
    yield Contest("SVM, linear", core_ml.SVC(kernel="linear"), peers, svm_objective, SHAPES[2:4], 2, 2)
    yield Contest("SVM, rbf, 5 classes", core_ml.SVC(), {"libsvm": svm.SVC()}, error_rate, SHAPES[:2], 5, 2)


def timed(work: Callable[[], object]) -> float:
    time.sleep(PAUSE)
    return best_time(work, repeats=9, budget=0.15)


def compete(contest: Contest, n_rows: int, n_columns: int) -> Iterator[Row]:
    X, y = make_data(n_rows, n_columns, contest.classes)
    X = contest.convert(X)
    ours = timed(partial(contest.ours.fit, X, y))
    reached = contest.objective(contest.ours, X, y)
    results = []
    for name, peer in contest.peers.items():
        seconds = timed(partial(peer.fit, X, y))
        excess = contest.objective(peer, X, y) / reached - 1
        results.append((excess > 1e-3, seconds, name, excess))
    _, theirs, name, excess = min(results)

    what, peer = f"{contest.name}, {n_rows:,} x {n_columns}", contest.peers[name]
    note = f"peer's {'error rate' if contest.objective is error_rate else 'objective'} {excess:+.0e} of ours"
    yield Row(f"{what}: fit", ours, f"scikit-learn, {name}", theirs, contest.target, note)
    method = "predict_proba" if hasattr(contest.ours, "predict_proba") else "predict"
    rows = X[:2000] if name == "libsvm" else X
    ours, theirs = (timed(partial(getattr(model, method), rows)) for model in (contest.ours, peer))
    yield Row(f"{what}: {method}, {len(rows):,} rows", ours, "scikit-learn", theirs, contest.target)


def run() -> Iterator[Row]:
    warnings.simplefilter("ignore")  # liblinear warns at its cap; the note shows what that costs
    rows = (row for contest in contests() for shape in contest.shapes for row in compete(contest, *shape))
    yield from with_means(rows, ["logistic", "SVM"])
